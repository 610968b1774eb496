// Storage folding for general scans. See recurrence_passes.h.
#include <algorithm>
#include <bit>

#include "lower/graph/recurrence_passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// How many steps along `axis` must be kept, if that is a small constant.
std::optional<int64_t> live_steps(const Stage& scan, size_t axis, const StageGraph& graph) {
  constexpr Wide max_lag = 63;
  Wide longest = 0;
  for (const Step& step : graph.steps) {
    const auto* stage = std::get_if<Stage>(&step);
    if (stage != &scan &&
        (writes(step, scan.target) || (stage == nullptr && reads(step, scan.target))))
      return std::nullopt;
    if (stage == nullptr) continue;
    const Expr newest = stage == &scan ? scan.axes[axis].var : scan.axes[axis].extent - 1;
    for (const Expr& read : loads_of(*stage)) {
      if (read->buffer != scan.target) continue;
      const std::optional<Wide> lag = as_integer(simplify(newest - read[axis], graph.facts));
      if (!lag || *lag < 0 || *lag > max_lag) return std::nullopt;
      longest = std::max(longest, *lag);
    }
  }
  return std::bit_ceil(static_cast<uint64_t>(longest + 1));
}

void fold(Stage& scan, StageGraph& graph) {
  const auto axis = static_cast<size_t>(std::ranges::find(scan.axes, scan.ordered[0], &Range::var) -
                                        scan.axes.begin());
  const std::optional<int64_t> steps = live_steps(scan, axis, graph);
  if (!steps || as_integer(scan.axes[axis].extent).value_or(INT32_MAX) <= *steps) return;
  const auto in_ring = [&](Exprs indices) {
    indices[axis] = indices[axis] % *steps;
    return indices;
  };
  const Buffer whole = scan.target;
  Exprs shape = whole->shape;
  shape[axis] = *steps;
  scan.target = reshape_temporary(graph, whole, shape, in_ring);
  scan.indices = in_ring(scan.indices);
  graph.notes.push_back(fmt::format("{} keeps only its last {} steps", scan.name, *steps));
}

}  // namespace

StageGraph fold_recurrences(StageGraph graph) {
  for (Step& step : graph.steps) {
    if (auto* scan = std::get_if<Stage>(&step); is_private_recurrence(scan)) fold(*scan, graph);
  }
  return graph;
}

}  // namespace stridegen::lower
