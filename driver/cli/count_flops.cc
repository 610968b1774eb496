// Multiplies the operations of each statement's value by the trip counts of its loops.
#include "driver/cli/count_flops.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tir/rewrite.h"

namespace stridegen::driver::cli {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

double flops_of(const tir::Expr& node) {
  using enum tir::Op;
  if (!tir::is_float(node.scalar())) return 0;
  switch (node.op()) {
    case constant:
    case variable:
    case load:
    case cast:
    case bitcast:
    case select: return 0;
    case fma: return 2;
    default: return 1;
  }
}

// A range that depends on an outer index counts at that index's middle value.
double flops_in_loops(const tir::Ranges& ranges, const tir::Expr& body, double more_for_each,
                      Symbols symbols) {
  double iterations = 1;
  for (const tir::Range& range : ranges) {
    const std::optional<int64_t> extent = symbols.value_of(range.extent);
    if (!extent) return unknown;
    iterations *= static_cast<double>(std::max<int64_t>(*extent, 0));
    symbols.set(range.var, *extent / 2, "");
  }
  double each = more_for_each;
  tir::walk(body, [&](const tir::Expr& node) {
    if (node.op() != tir::Op::reduce) {
      each += flops_of(node);
      return true;
    }
    if (sorts(node->reducer)) each = unknown;
    each += flops_in_loops(ranges_of(node), node[0], is_float(node[0].scalar()) ? 1 : 0, symbols);
    return false;
  });
  return iterations * each;
}

}  // namespace

std::optional<double> count_flops(const te::Kernel& kernel, const Symbols& symbols) {
  double flops = 0;
  for (const te::Statement& statement : kernel.body) {
    if (const auto* define = std::get_if<te::Define>(&statement)) {
      flops += flops_in_loops(define->ranges, define->value, 0, symbols);
    } else if (const auto* update = std::get_if<te::Update>(&statement)) {
      const bool adds = update->reducer && is_float(update->value.scalar());
      flops += flops_in_loops(update->ranges, update->value, adds ? 1 : 0, symbols);
    } else if (std::holds_alternative<te::Call>(statement)) {
      flops = unknown;
    }
  }
  return std::isnan(flops) ? std::nullopt : std::optional(flops);
}

}  // namespace stridegen::driver::cli
