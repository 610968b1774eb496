#include "lower/graph/data_ranges.h"

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Larger bounds would seldom allow a narrower type.
constexpr int64_t max_bound = 1 << 16;

std::optional<ValueRange> range_of_variable(const Var& var, const Facts& facts) {
  const Expr value = cast(Scalar::index, var);
  const auto above = constant_upper_bound(value, facts, max_bound);
  const auto below = above ? constant_upper_bound(-value, facts, max_bound) : std::nullopt;
  if (!below) return std::nullopt;
  const ValueRange range = {-*below, *above};
  return range.fits(var.scalar()) ? std::optional(range) : std::nullopt;
}

std::optional<ValueRange> range_of_load(const Expr& access, const BufferRanges& buffers) {
  if (const auto found = buffers.find(access->buffer->id); found != buffers.end())
    return found->second;
  const Interval values = access->buffer->scope == Scope::table ? table_range(access) : Interval();
  if (!values.low.defined()) return std::nullopt;
  return ValueRange{values.low->integer, values.high->integer};
}

}  // namespace

RangeAnalysis data_ranges(const Facts& facts, const BufferRanges& buffers) {
  return RangeAnalysis([facts, &buffers, found = ExprMap<std::optional<ValueRange>>()](
                           const Expr& expr) mutable -> std::optional<ValueRange> {
    if (expr.op() != Op::variable && expr.op() != Op::load) return std::nullopt;
    const auto [entry, is_new] = found.try_emplace(expr);
    if (is_new) {
      entry->second =
          expr.op() == Op::load ? range_of_load(expr, buffers) : range_of_variable(expr, facts);
    }
    return entry->second;
  });
}

}  // namespace stridegen::lower
