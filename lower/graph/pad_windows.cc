// Takes boundary conditions out of large windows, by storing a padded copy first. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "lower/graph/windows.h"

namespace stridegen::lower {
namespace {

// Whether a load in the expression is guarded, or has a subscript that is not linear in a tap.
bool has_border(const Expr& expr, const Exprs& taps) {
  return std::ranges::any_of(find_all(expr, Op::load), [&](const Expr& access) {
    const auto is_bent = [&](const Expr& index) {
      return std::ranges::any_of(taps, [&](const Var& tap) { return !stride_along(index, tap); });
    };
    return contains_any(predicate_of(access), taps) ||
           std::ranges::any_of(indices_of(access), is_bent);
  });
}

// Whether these subscripts have a tap along the rows of a picture. The rows rule then keeps only
// one padded row at a time.
bool slides_along_rows(const Stage& stage, const Exprs& indices) {
  const size_t rank = stage.axes.size();
  const size_t from_last = rank > 2 && has_channels(stage.axes.back().extent) ? 2 : 1;
  return rank > from_last && indices[rank - from_last] != stage.axes[rank - from_last].var;
}

// If the part of the term slides along two axes or more, or along the rows, and uses no other tap,
// replaces it with a load and returns the stage that stores it.
std::optional<Stage> store_padded(Stage& stage, const Expr& part) {
  Ranges axes = stage.axes;
  Exprs indices = variables_of(axes);
  Substitution at_first_tap;
  for (const Range& tap : ranges_of(main_reduction(stage))) {
    if (!contains(part, tap.var)) continue;
    const auto along = std::ranges::find_if(
        axes, [&](const Range& axis) { return slides(part, axis.var, tap.var); });
    if (along == axes.end() || indices[along - axes.begin()] != along->var) return std::nullopt;
    along->extent = along->extent + tap.extent - 1;
    indices[along - axes.begin()] = along->var + tap.var;
    at_first_tap[tap.var] = 0;
  }
  const bool uses_all_axes =
      std::ranges::all_of(axes, [&](const Range& axis) { return contains(part, axis.var); });
  if (!uses_all_axes || (at_first_tap.size() < 2 && !slides_along_rows(stage, indices)))
    return std::nullopt;
  Stage padded = make_temporary_stage(stage.name + "_padded", axes, substitute(part, at_first_tap),
                                      stage.span);
  padded.condition = stage.condition && all_positive(extents_of(all_ranges(stage)));
  const Expr reduction = main_reduction(stage);
  const Expr term = substitute(reduction[0], {{part, load(padded.target, indices)}});
  stage.value = substitute(stage.value,
                           {{reduction, reduce(reduction->reducer, ranges_of(reduction), term)}});
  stage.is_nameable = false;
  return padded;
}

}  // namespace

StageGraph pad_windows(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) {
    const Expr reduction = main_reduction(stage);
    if (!reduction.defined() || reduction[0]->has_reduction ||
        !is_rectangular(all_ranges(stage), {}))
      return;
    const Exprs taps = variables_of(ranges_of(reduction));
    walk(reduction[0], [&](const Expr& part) {
      if (part.op() != Op::load && part.op() != Op::select) return true;
      const auto padded = has_border(part, taps) ? store_padded(stage, part) : std::nullopt;
      if (padded) add_temporary(graph, *padded);
      return false;
    });
  });
  return graph;
}

}  // namespace stridegen::lower
