// Computes an integer window sum as a difference of two prefix sums. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "lower/graph/windows.h"
#include "tir/arith/value_range.h"

namespace stridegen::lower {
namespace {

// Up to this many terms, adding them all is as fast.
constexpr int64_t max_direct_terms = 16;

// The prefix sums may wrap, since their differences are right modulo the size of their type. So 16
// bits are enough if the window's own sum fits in them.
Scalar type_of_prefixes(const Expr& sum, std::optional<int64_t> max_terms) {
  if (!max_terms || bits(sum.scalar()) <= 16) return sum.scalar();
  const ValueRange term = value_range(sum[0]);
  const ValueRange all = {std::min<Wide>(term.low, 0) * *max_terms, term.high * *max_terms};
  for (const Scalar type : {Scalar::u16, Scalar::i16, Scalar::i32}) {
    if (all.fits(type) && bits(type) < bits(sum.scalar())) return type;
  }
  return sum.scalar();
}

// Replaces the sum in the stage, and returns the scan that it then reads.
std::optional<Stage> split_off_prefixes(Stage& stage, const Expr& sum, const Facts& facts) {
  const Ranges ranges = ranges_of(sum);
  if (sum->reducer != Reducer::sum || !is_integer(sum.scalar()) || ranges.size() != 1 ||
      sum[0]->has_reduction || !is_rectangular(ranges, variables_of(stage.axes)))
    return std::nullopt;
  const auto& [tap, terms] = ranges[0];
  const auto along = std::ranges::find_if(
      stage.axes, [&](const Range& axis) { return slides(sum[0], axis.var, tap); });
  const auto max_terms = constant_upper_bound(terms, facts, 1 << 24);
  if (along == stage.axes.end() || has_channels(along->extent) ||
      max_terms.value_or(INT32_MAX) <= max_direct_terms)
    return std::nullopt;

  // Element 0 may hold anything, since it cancels in every difference.
  const Scalar type = type_of_prefixes(sum, max_terms);
  const auto position = static_cast<size_t>(along - stage.axes.begin());
  Ranges axes = stage.axes;
  axes[position].extent = along->extent + terms;
  const Expr term = substitute(sum[0], {{tap, 0}, {along->var, max(along->var - 1, 0)}});
  Stage scan = make_temporary_stage(stage.name + "_prefixes", axes, cast(type, term), stage.span);
  const Var& step = scan.axes[position].var;
  const Expr previous =
      load(scan.target, substitute(scan.indices, {{step, step - 1}}), lt(0, step));
  scan.value = scan.value + select(lt(0, step), previous, make_int(0, type));
  scan.kind = Stage::Kind::scan;
  scan.ordered = {step};
  scan.may_restart = true;
  scan.condition = simplify(stage.condition && lt(0, along->extent) && lt(0, terms), facts);

  const Expr has_terms = simplify(lt(0, terms), facts);
  const Expr before = load(scan.target, variables_of(axes), has_terms);
  const Expr window = substitute(before, {{along->var, along->var + terms}}) - before;
  const Expr result = cast(sum.scalar(), select(has_terms, window, make_int(0, type)));
  stage.value = substitute(stage.value, {{sum, result}});
  stage.is_nameable = false;
  return scan;
}

}  // namespace

StageGraph sum_windows_by_prefixes(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) {
    if (!is_rectangular(stage.axes, {})) return;
    for (const Expr& sum : outer_reductions(stage.value)) {
      if (const auto scan = split_off_prefixes(stage, sum, graph.facts))
        add_temporary(graph, *scan);
    }
  });
  return graph;
}

}  // namespace stridegen::lower
