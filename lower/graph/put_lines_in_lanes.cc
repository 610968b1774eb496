// Vectorizes a general scan across its independent lines. See recurrence_passes.h.
#include <algorithm>

#include "lower/graph/recurrence_passes.h"

namespace stridegen::lower {
namespace {

// Whether vectors along the axis would wait for each other, or gather the scan's own elements.
bool resists_vectors(const Stage& scan, size_t axis) {
  const Var& var = scan.axes[axis].var;
  bool gathers = false;
  for (const Expr& read : loads_of(scan)) {
    if (read->buffer != scan.target) continue;
    walk(read[axis], [&](const Expr& node) {
      const Op op = node.op();
      const bool scatters = op == Op::div || op == Op::mod ||
                            has_class(op, OpClass::shift, OpClass::bitwise, OpClass::load);
      gathers = gathers || (scatters && contains(node, var));
      return true;
    });
  }
  return gathers || is_among(var, scan.ordered);
}

// The axis of independent lines that should go into the vector lanes instead, if there is one.
std::optional<size_t> axis_for_lanes(const Stage& scan) {
  size_t last = scan.axes.size() - 1;
  while (last > 0 && has_channels(scan.axes[last].extent)) --last;
  if (scan.value->has_reduction || !resists_vectors(scan, last)) return std::nullopt;
  const auto is_line = [&](size_t axis) {
    return std::ranges::all_of(loads_of(scan), [&](const Expr& read) {
      return read->buffer != scan.target || read[axis] == scan.axes[axis].var;
    });
  };
  for (size_t axis = last; axis-- > 0;) {
    const auto& [var, extent] = scan.axes[axis];
    if (!is_among(var, scan.ordered) && is_line(axis) && !has_channels(extent)) return axis;
  }
  return std::nullopt;
}

// The lanes past the last line repeat it, so that no access needs a mask.
void put_in_lanes(Stage& scan, size_t axis, StageGraph& graph) {
  constexpr int64_t lanes = 16;
  const Range line = scan.axes[axis];
  const Range block = {make_var(line.var->name + "_block"), ceil_div(line.extent, lanes)};
  const Range lane = {make_var(line.var->name + "_lane"), lanes};
  const auto split = [&]<class Item>(std::vector<Item> items, const Item& outer,
                                     const Item& inner) {
    items.erase(items.begin() + static_cast<ptrdiff_t>(axis));
    items.insert(items.begin(), outer);
    items.push_back(inner);
    return items;
  };
  // The scan's own reads are of its own line, and other stages may read any.
  const auto moved = [&](const Exprs& indices) {
    const Expr& index = indices[axis];
    return index == line.var ? split(indices, block.var, lane.var)
                             : split(indices, index / lanes, index % lanes);
  };
  const Buffer old = scan.target;
  scan.target =
      reshape_temporary(graph, old, split(old->shape, max(block.extent, 0), lane.extent), moved);
  scan.indices = moved(scan.indices);
  scan = with_substitution(scan, {{line.var, min(block.var * lanes + lane.var, line.extent - 1)}});
  scan.axes = split(scan.axes, block, lane);
  scan.has_lines_in_lanes = true;
  graph.notes.push_back(fmt::format("{} is stored in blocks of {} lines along {}, one in each lane",
                                    scan.name, lanes, line.var->name));
}

}  // namespace

StageGraph put_lines_in_lanes(StageGraph graph) {
  for (Step& step : graph.steps) {
    auto* scan = std::get_if<Stage>(&step);
    if (!is_private_recurrence(scan) || scan->indices == variables_of(scan->axes)) continue;
    if (const auto axis = axis_for_lanes(*scan)) put_in_lanes(*scan, *axis, graph);
  }
  return graph;
}

}  // namespace stridegen::lower
