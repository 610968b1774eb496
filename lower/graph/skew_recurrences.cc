// Loop skewing for general scans. See recurrence_passes.h.
#include <algorithm>

#include "lower/graph/recurrence_passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether each read of the scan is a small constant number of diagonals behind `from`.
bool reads_behind(const Stage& reader, const Buffer& scan, const Exprs& from, Wide least,
                  const Facts& facts) {
  constexpr Wide max_lag = 7;
  return std::ranges::all_of(loads_of(reader), [&](const Expr& read) {
    if (read->buffer != scan) return true;
    const auto lag = as_integer(simplify(from[0] + from[1] - read[0] - read[1], facts));
    return lag && least <= *lag && *lag <= max_lag;
  });
}

bool can_skew(const Stage& scan, const StageGraph& graph) {
  // A shorter diagonal does not pay for a step of its own.
  constexpr Wide min_extent = 32;
  const auto is_short = [&](const Range& axis) {
    return as_integer(axis.extent).value_or(min_extent) < min_extent;
  };
  if (scan.axes.size() != 2 || scan.ordered.size() != 2 || scan.value->has_reduction ||
      std::ranges::any_of(scan.axes, is_short) ||
      !reads_behind(scan, scan.target, scan.indices, 1, graph.facts))
    return false;
  const Exprs last = {scan.axes[0].extent - 1, scan.axes[1].extent - 1};
  return std::ranges::all_of(graph.steps, [&](const Step& step) {
    const auto* other = std::get_if<Stage>(&step);
    if (other == nullptr) return !reads(step, scan.target);
    return other == &scan ||
           (!writes(step, scan.target) && reads_behind(*other, scan.target, last, 0, graph.facts));
  });
}

// `i == 0` as `i <= 0`, and the like. Loop partitioning peels the borders that inequalities
// describe.
Expr with_inequalities(const Expr& value, const Facts& facts) {
  return rewrite_up(value, [&](const Expr& node) {
    if ((node.op() != Op::eq && node.op() != Op::ne) || node[0].type() != Scalar::index)
      return node;
    for (const auto& [low, high] : {std::pair(node[0], node[1]), {node[1], node[0]}}) {
      if (facts.proves(le(low, high))) return node.op() == Op::eq ? le(high, low) : lt(low, high);
    }
    return node;
  });
}

void skew(Stage& scan, StageGraph& graph) {
  const Range first = scan.axes[0];
  const Range second = scan.axes[1];
  const Range diagonal = {make_var("diagonal"), first.extent + second.extent - 1};
  const Range along = {make_var(first.var->name), first.extent};
  const Buffer old = scan.target;
  scan.target = reshape_temporary(graph, old, {max(diagonal.extent, 0), old->shape[0]},
                                  [](const Exprs& at) { return Exprs{at[0] + at[1], at[0]}; });
  scan.value = with_inequalities(scan.value, graph.facts.with(scan.axes));
  const Expr other = diagonal.var - along.var;
  scan.condition = scan.condition && all_positive(extents_of(scan.axes));
  scan.predicate = le(0, other) && lt(other, second.extent);
  scan.value = guard_loads(substitute(scan.value, {{first.var, along.var}, {second.var, other}}),
                           scan.predicate);
  scan.axes = {diagonal, along};
  scan.indices = variables_of(scan.axes);
  scan.ordered = {diagonal.var};
  graph.notes.push_back(scan.name + " is computed and stored by anti-diagonals");
}

}  // namespace

StageGraph skew_recurrences(StageGraph graph) {
  for (Step& step : graph.steps) {
    if (auto* scan = std::get_if<Stage>(&step);
        is_private_recurrence(scan) && can_skew(*scan, graph))
      skew(*scan, graph);
  }
  return graph;
}

}  // namespace stridegen::lower
