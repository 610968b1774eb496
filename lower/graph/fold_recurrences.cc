// Chooses the storage of general scans. See passes.h.
#include <algorithm>
#include <bit>

#include "lower/graph/passes.h"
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

// Gives the scan a new tensor of this shape. `moved` maps the old one's subscripts to its own.
void move_to(Stage& scan, const Exprs& shape, const std::function<Exprs(const Exprs&)>& moved,
             StageGraph& graph) {
  const Buffer old = scan.target;
  scan.target = make_buffer({.name = old->name,
                             .element = old->element,
                             .shape = shape,
                             .align_bytes = old->align_bytes});
  scan.indices = moved(scan.indices);
  const Buffer fresh = scan.target;
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr) continue;
    *stage = map_expressions(
        *stage, [&](const Expr& expr) { return redirect_loads(expr, old, fresh, moved); });
  }
  std::ranges::replace(graph.temporaries, old, fresh);
}

bool fold(Stage& scan, StageGraph& graph) {
  const auto axis = static_cast<size_t>(std::ranges::find(scan.axes, scan.ordered[0], &Range::var) -
                                        scan.axes.begin());
  const std::optional<int64_t> steps = live_steps(scan, axis, graph);
  if (!steps || as_integer(scan.axes[axis].extent).value_or(INT32_MAX) <= *steps) return false;
  Exprs shape = scan.target->shape;
  shape[axis] = *steps;
  move_to(
      scan, shape,
      [&](Exprs indices) {
        indices[axis] = indices[axis] % *steps;
        return indices;
      },
      graph);
  graph.notes.push_back(fmt::format("{} keeps only its last {} steps", scan.name, *steps));
  return true;
}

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
  const auto [line, lines] = scan.axes[axis];
  const Range block = {make_var(line->name + "_block"), ceil_div(lines, lanes)};
  const Range lane = {make_var(line->name + "_lane"), lanes};
  const auto split = [&](Exprs items, const Expr& outer, const Expr& inner) {
    items.erase(items.begin() + static_cast<ptrdiff_t>(axis));
    items.insert(items.begin(), outer);
    items.push_back(inner);
    return items;
  };
  const Exprs shape = split(scan.target->shape, max(block.extent, 0), lanes);
  move_to(
      scan, shape,
      [&](const Exprs& indices) {
        return split(indices, indices[axis] / lanes, indices[axis] % lanes);
      },
      graph);
  scan = with_substitution(scan, {{line / lanes, block.var},
                                  {line % lanes, lane.var},
                                  {line, min(block.var * lanes + lane.var, lines - 1)}});
  scan.axes.erase(scan.axes.begin() + static_cast<ptrdiff_t>(axis));
  scan.axes.insert(scan.axes.begin(), block);
  scan.axes.push_back(lane);
  graph.notes.push_back(fmt::format("{} is stored in blocks of {} lines along {}, one in each lane",
                                    scan.name, lanes, line->name));
}

}  // namespace

StageGraph fold_recurrences(StageGraph graph, const Target& target) {
  for (Step& step : graph.steps) {
    auto* scan = std::get_if<Stage>(&step);
    if (scan == nullptr || scan->kind != Stage::Kind::recurrence || !scan->is_temporary ||
        scan->is_materialized || scan->indices != variables_of(scan->axes) || !fold(*scan, graph) ||
        target.is_gpu())
      continue;
    if (const auto axis = axis_for_lanes(*scan)) put_in_lanes(*scan, *axis, graph);
  }
  return graph;
}

}  // namespace stridegen::lower
