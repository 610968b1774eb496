// A depthwise convolution with its channels last is vectorized along them. A checkpoint stores each
// channel's taps together, so without this copy every vector of weights would be a gather.
#include <algorithm>
#include <ranges>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"

namespace stridegen::lower {
namespace {

// The axis of the weights along which the stage's last axis runs, if it is not their last. Weights
// are read whole, in each step of the reduction, and are reused along another axis.
std::optional<size_t> axis_to_move(const Expr& access, const Stage& stage, const Exprs& terms) {
  const Buffer& buffer = access->buffer;
  const Exprs indices = indices_of(access);
  const auto found = std::ranges::find(indices, stage.axes.back().var);
  const auto reuses = [&](const Range& axis) {
    return !contains(access, axis.var) && !has_channels(axis.extent);
  };
  const auto is_whole = [&](size_t axis) {
    return is_integer(buffer->shape[axis], 1) ||
           std::ranges::any_of(all_ranges(stage), [&](const Range& loop) {
             return loop.var == indices[axis] && loop.extent == buffer->shape[axis];
           });
  };
  if (found == indices.end() || buffer->scope != Scope::global ||
      !contains_any(indices.back(), terms) || std::ranges::none_of(stage.axes, reuses) ||
      !std::ranges::all_of(std::views::iota(size_t{0}, indices.size()), is_whole))
    return std::nullopt;
  return found - indices.begin();
}

template <class Item>
std::vector<Item> with_axis_last(std::vector<Item> items, size_t axis) {
  const auto moved = items.begin() + static_cast<ptrdiff_t>(axis);
  std::rotate(moved, moved + 1, items.end());
  return items;
}

void transpose_weights_of(Stage& stage, StageGraph& graph) {
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined() || stage.axes.empty() || has_channels(stage.axes.back().extent) ||
      is_contraction(stage))
    return;
  const Exprs terms = variables_of(ranges_of(reduction));
  const Exprs loads = find_all(reduction[0], Op::load);
  const auto has_channels_last = [&](const Expr& access) {
    return access->buffer->rank() > 1 && indices_of(access).back() == stage.axes.back().var &&
           contains_any(access, terms);
  };
  if (std::ranges::none_of(loads, has_channels_last)) return;
  for (const Expr& access : loads) {
    const auto axis = axis_to_move(access, stage, terms);
    if (!axis || may_share_memory(access->buffer, stage.target)) continue;
    Ranges axes;
    for (const Expr& extent : access->buffer->shape)
      axes.push_back({make_var(fmt::format("i{}", axes.size())), extent});
    Stage copy =
        make_temporary_stage(access->buffer->name + "_transposed", with_axis_last(axes, *axis),
                             load(access->buffer, variables_of(axes)), stage.span);
    copy.condition = stage.condition && all_positive(extents_of(stage.axes));
    copy.is_materialized = true;
    add_temporary(graph, copy);
    const Expr moved =
        load(copy.target, with_axis_last(indices_of(access), *axis), predicate_of(access));
    stage.value = substitute(stage.value, {{access, moved}});
    stage.is_nameable = false;
  }
}

}  // namespace

StageGraph transpose_weights(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) { transpose_weights_of(stage, graph); });
  return graph;
}

}  // namespace stridegen::lower
