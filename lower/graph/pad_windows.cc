// Takes boundary conditions out of filters and convolutions, by storing a padded copy first. See
// passes.h.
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

// Whether the filter is horizontal: a tap moves a picture's column subscript. The rows rule then
// keeps only one padded row at a time.
bool is_horizontal(const Stage& stage, const Substitution& moved) {
  const size_t rank = stage.axes.size();
  const size_t from_last = rank > 2 && has_channels(stage.axes.back().extent) ? 2 : 1;
  return rank > from_last && moved.contains(stage.axes[rank - from_last].var);
}

// The stage's axes that only shift the part along a later axis, as the displacements of a cost
// volume do. They read the same elements again, as a filter's taps do.
Ranges shifts_in(const Stage& stage, const Expr& part) {
  Ranges shifts;
  for (auto axis = stage.axes.begin(); axis != stage.axes.end(); ++axis) {
    const auto is_shifted = [&](const Range& later) { return slides(part, later.var, axis->var); };
    if (std::any_of(axis + 1, stage.axes.end(), is_shifted)) shifts.push_back(*axis);
  }
  return shifts;
}

// The part's loops in the order of its subscripts, so that the copy has the input's layout.
void sort_as_stored(Ranges& loops, const Expr& part) {
  const Exprs indices = indices_of(find_all(part, Op::load)[0]);
  std::ranges::stable_sort(loops, {}, [&](const Range& loop) {
    return std::ranges::find_if(indices, [&](const Expr& e) { return contains(e, loop.var); });
  });
}

// Replaces a part of the term with a load from a padded copy, and returns the stage that stores the
// copy. That pays for a filter over two axes or more, for a horizontal one, and for a convolution
// of floats, which would otherwise copy each element once for each tap.
std::optional<Stage> store_padded(Stage& stage, const Expr& part) {
  const Expr reduction = main_reduction(stage);
  Ranges axes = stage.axes;
  Ranges channels;
  Substitution at_first_tap;
  Substitution moved;
  const Ranges shifts = shifts_in(stage, part);
  std::erase_if(axes, [&](const Range& axis) { return is_among(axis.var, variables_of(shifts)); });
  Ranges taps = ranges_of(reduction);
  taps.insert(taps.end(), shifts.begin(), shifts.end());
  for (const Range& tap : taps) {
    if (!contains(part, tap.var)) continue;
    const auto along = std::ranges::find_if(
        axes, [&](const Range& axis) { return slides(part, axis.var, tap.var); });
    if (along == axes.end()) {
      channels.push_back(tap);
    } else if (moved.try_emplace(along->var, along->var + tap.var).second) {
      along->extent = along->extent + tap.extent - 1;
      at_first_tap[tap.var] = 0;
    } else {
      return std::nullopt;
    }
  }
  std::erase_if(axes, [&](const Range& axis) { return !contains(part, axis.var); });
  if (channels.empty() && axes.size() == stage.axes.size()) {
    if (moved.size() < 2 && !is_horizontal(stage, moved)) return std::nullopt;
  } else if (!shifts.empty()) {
    axes.insert(axes.end(), channels.begin(), channels.end());
    sort_as_stored(axes, part);
  } else if (moved.size() >= 2 && is_float(part.scalar()) && channels.size() == 1 &&
             has_operand_reuse(stage.axes, reduction)) {
    axes.push_back(channels[0]);
    sort_as_stored(axes, part);
  } else {
    return std::nullopt;
  }
  const Exprs indices = substitute(variables_of(axes), moved);
  Stage padded = make_temporary_stage(stage.name + "_padded", axes, substitute(part, at_first_tap),
                                      stage.span);
  padded.condition = stage.condition && all_positive(extents_of(all_ranges(stage)));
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
    walk(reduction[0], [&](const Expr& part) {
      if (part.op() != Op::load && part.op() != Op::select) return true;
      Exprs taps = variables_of(shifts_in(stage, part));
      for (const Range& tap : ranges_of(reduction)) taps.push_back(tap.var);
      const auto padded = has_border(part, taps) ? store_padded(stage, part) : std::nullopt;
      if (padded) add_temporary(graph, *padded);
      return false;
    });
  });
  return graph;
}

}  // namespace stridegen::lower
