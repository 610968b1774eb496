// Computes a separable window in two passes. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "lower/graph/windows.h"

namespace stridegen::lower {
namespace {

// For fewer taps along either side, storing the first pass costs more than it saves.
constexpr Wide min_taps = 5;

bool is_long(const Exprs& extents) {
  return as_integer(product(extents)).value_or(min_taps) >= min_taps;
}

// Takes one sliding range of the reduction for a second pass, and returns the stage for the first.
std::optional<Stage> split_off_first_pass(Stage& stage, const Expr& reduction) {
  Ranges ranges = ranges_of(reduction);
  Expr term = reduction[0];
  for (; term.op() == Op::reduce && term->reducer == reduction->reducer; term = Expr(term[0])) {
    for (const Range& range : ranges_of(term)) ranges.push_back(range);
  }
  // A short float sum is unrolled wherever it is written, so that equal ones round alike.
  const bool is_short_float_sum =
      is_float(term.scalar()) && reduction->reducer != Reducer::max &&
      reduction->reducer != Reducer::min &&
      as_integer(product(extents_of(ranges))).value_or(INT32_MAX) <= max_unrolled_terms;
  if (gives_index(reduction->reducer) || term->has_reduction || is_short_float_sum ||
      !is_rectangular(ranges, variables_of(stage.axes)))
    return std::nullopt;
  for (size_t tap = ranges.size(); tap-- > 0;) {
    const Range& window = ranges[tap];
    Ranges others = ranges;
    others.erase(others.begin() + static_cast<ptrdiff_t>(tap));
    const auto along = std::ranges::find_if(
        stage.axes, [&](const Range& axis) { return slides(term, axis.var, window.var); });
    if (along == stage.axes.end() || !is_long({window.extent}) || !is_long(extents_of(others)))
      continue;
    Ranges axes = stage.axes;
    axes[along - stage.axes.begin()].extent = along->extent + window.extent - 1;
    Stage first = make_temporary_stage(
        stage.name + "_first_pass", axes,
        reduce(reduction->reducer, others, substitute(term, {{window.var, 0}})), stage.span);
    first.condition = stage.condition && lt(0, along->extent) && lt(0, window.extent);
    const Expr column =
        substitute(load(first.target, variables_of(axes)), {{along->var, along->var + window.var}});
    stage.value =
        substitute(stage.value, {{reduction, reduce(reduction->reducer, {window}, column)}});
    stage.is_nameable = false;
    return first;
  }
  return std::nullopt;
}

}  // namespace

StageGraph separate_windows(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) {
    if (!is_rectangular(stage.axes, {})) return;
    for (const Expr& reduction : outer_reductions(stage.value)) {
      if (const auto first = split_off_first_pass(stage, reduction)) add_temporary(graph, *first);
    }
  });
  return graph;
}

}  // namespace stridegen::lower
