// Filters a picture of three channels at full width, and then drops the unwanted pixels. See
// passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

constexpr int channels = 3;
// With fewer loads, their shuffles cost less than the extra arithmetic.
constexpr size_t min_loads = 4;
constexpr Wide max_step = 4;

// The constant that the column is multiplied by, in the first subscript that has it; otherwise 0.
Wide step_of(const Expr& value, const Var& column) {
  Wide step = 0;
  walk(value, [&](const Expr& node) {
    const auto stride = node.type() == Scalar::index ? stride_along(node, column) : std::nullopt;
    if (stride && step == 0) step = as_integer(abs(*stride)).value_or(0);
    return !stride && step == 0;
  });
  return step;
}

// The value with `dense` in place of `step * column`. It still has the column if that is used in
// any other way.
Expr at_full_width(const Expr& value, const Var& column, Wide step, const Var& dense) {
  return Rewriter([&](const Expr& node, Rewriter& self) {
    if (!contains(node, column)) return node;
    const auto stride = node.type() == Scalar::index ? stride_along(node, column) : std::nullopt;
    const Wide factor = stride ? as_integer(*stride).value_or(1) : 1;
    if (factor % step != 0) return self.children(node);
    return substitute(node, {{column, 0}}) + dense * static_cast<int64_t>(factor / step);
  })(value);
}

// Only every step-th column was proved to be in bounds. An affine subscript between two of those is
// too, and any other is clamped.
Expr within_bounds(const Expr& value, const Var& dense) {
  return rewrite_up(value, [&](const Expr& node) {
    if (node.op() != Op::load || !contains(node, dense)) return node;
    Exprs indices = indices_of(node);
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      if (!stride_along(indices[axis], dense) || contains(predicate_of(node), dense))
        indices[axis] = clamp(indices[axis], 0, node->buffer->shape[axis] - 1);
    }
    return load(node->buffer, indices, predicate_of(node) && all_positive(node->buffer->shape));
  });
}

std::optional<Stage> split_off_filter(Stage& stage, const Facts& facts) {
  const size_t rank = stage.axes.size();
  if (rank < 2 || !is_integer(stage.axes.back().extent, channels) || stage.value->has_reduction ||
      bytes(stage.value.scalar()) > 2 || !is_rectangular(stage.axes, {}))
    return std::nullopt;
  const Range column = stage.axes[rank - 2];
  const Wide step = step_of(stage.value, column.var);
  const auto loads = std::ranges::count_if(loads_of(stage), [&](const Expr& each) {
    return contains(each, column.var) && contains(each, stage.axes.back().var);
  });
  if (step < 2 || step > max_step || std::cmp_less(loads, std::max<size_t>(min_loads, 2 * step)))
    return std::nullopt;
  Ranges axes = stage.axes;
  const auto factor = static_cast<int64_t>(step);
  Range& dense = axes[rank - 2] = {make_var(column.var->name), factor * (column.extent - 1) + 1};
  const Expr value = at_full_width(stage.value, column.var, step, dense.var);
  if (contains(value, column.var)) return std::nullopt;
  Stage filter =
      make_temporary_stage(stage.name + "_full_width", axes,
                           simplify(within_bounds(value, dense.var), facts.with(axes)), stage.span);
  filter.condition = stage.condition;
  stage.value =
      substitute(load(filter.target, variables_of(axes)), {{dense.var, factor * column.var}});
  stage.is_nameable = false;
  return filter;
}

}  // namespace

StageGraph subsample_last(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) {
    if (const auto filter = split_off_filter(stage, graph.facts)) add_temporary(graph, *filter);
  });
  return graph;
}

}  // namespace stridegen::lower
