// The section on what a kernel stores, and how much scratch memory that takes.
#include <algorithm>
#include "lower/explain/sections.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// Simplifies a size from plan_memory for the usual call, in which no tensor is empty and every
// thread has work. Its guards against overflow and its rounding to cache lines are left out.
Expr readable_size(const Expr& size, const Facts& facts) {
  const Expr plain = rewrite_up(size, [](const Expr& node) {
    if (tests_overflow(node.op())) return make_bool(false);
    // The cost model's choice of a variant.
    if (node.op() == Op::lt && is_float(node[0].scalar())) return make_bool(true);
    if (node.op() == Op::min &&
        (as_integer(node[1]) > INT32_MAX || node[0] == field(Field::context_threads)))
      return node[0];
    if (node.op() == Op::min && as_integer(node[1]) && !find_all(node, Op::quotient).empty())
      return node[1];
    if (node.op() == Op::lt && is_integer(node[0], 0)) return make_bool(true);
    if (node.op() == Op::select && node[1] == field(Field::context_threads)) return node[1];
    const bool rounds = node.op() == Op::mul && node[0].op() == Op::div && node[0][1] == node[1] &&
                        node[0][0].op() == Op::add && node[0][0][1] == node[1] - 1;
    return rounds ? node[0][0][0] : node;
  });
  return simplify(plain, facts);
}

// In bytes: one size for each variant that obtains memory of its own.
Exprs scratch_sizes(const Stmt& entry_body, const Facts& facts) {
  Substitution lets;
  Expr on_device = 0;
  Exprs sizes;
  walk(entry_body, [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    if (let != nullptr && let->var.type() != Scalar::handle)
      lets[let->var] = substitute(let->value, lets);
    const auto* request = stmt.as<Request>();
    if (request == nullptr) return;
    const auto size_at = [&](size_t operand) {
      return readable_size(substitute(request->operands[operand], lets), facts);
    };
    if (request->service == Service::device_memory) on_device = on_device + size_at(1);
    if (request->service == Service::scratch && !is_among(size_at(0), sizes))
      sizes.push_back(size_at(0));
  });
  if (!is_integer(on_device, 0)) sizes.push_back(simplify(on_device));
  return sizes;
}

std::string storage_of(const Stage& stage, const Variant& variant) {
  const auto& at = stage.schedule.attachment;
  if (at && !stage.is_materialized && !at->loop.exists())
    return fmt::format("{} is kept in registers, for each row of {}", stage.name, at->consumer);
  if (at && !stage.is_materialized) {
    return fmt::format("{} is stored {}, in the loop {} of {}", stage.name,
                       at->slides ? "as a sliding window" : "a tile at a time", at->loop.name(),
                       at->consumer);
  }
  const bool is_tile = std::ranges::any_of(
      variant.tiles, [&](const Buffer& tile) { return may_share_memory(tile, stage.target); });
  if (is_tile && !variant.tile_bounds.empty()) {
    const bool slides = variant.parallel_loops < variant.shared_loops.size();
    return fmt::format("{} is stored {}", stage.name,
                       slides ? "as a sliding window" : "a tile at a time");
  }
  return fmt::format("{} is stored {}, as {}[{}]", is_tile ? stage.name : stage.target->name,
                     is_tile ? "a tile at a time" : "whole", to_string(stage.target->element),
                     to_string(stage.target->shape));
}

}  // namespace

void add_storage(Report& report, const StageGraph& graph, const Plan& plan, const Stmt& entry_body,
                 bool lists_variants) {
  report.line(1, "storage");
  std::vector<std::string> lines = graph.notes;
  for (const Group& group : plan) {
    const Variant* variant = typical_variant(group, graph);
    if (variant == nullptr) continue;
    for (const Stage& stage : variant->stages) {
      const std::string line = storage_of(stage, *variant);
      if (stage.is_temporary && std::ranges::count(lines, line) == 0) lines.push_back(line);
    }
  }
  for (const std::string& line : lines) report.line(2, line);

  const Exprs sizes = scratch_sizes(entry_body, graph.facts);
  constexpr size_t max_short_formula = 60;
  if (sizes.empty()) {
    report.line(2, "no scratch memory");
  } else if (sizes.size() == 1 && to_string(sizes[0]).size() <= max_short_formula) {
    report.line(2, "peak scratch memory, in bytes: " + to_string(sizes[0]));
  } else if (!lists_variants) {
    report.line(2, "the peak scratch memory has a long formula, which --variants gives");
  } else {
    report.line(2, "peak scratch memory, in bytes, by the variant that runs:");
    for (const Expr& size : sizes) report.line(3, to_string(size));
  }
}

}  // namespace stridegen::lower
