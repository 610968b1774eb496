// Turns the mask on one factor of a contraction into a guard on its whole term. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Larger than any loop variable. A loop of more iterations would take hours for each result.
constexpr int64_t no_bound = int64_t{1} << 40;

// The factor's mask, if it is one comparison of loop variables, as for a triangle. The factor is 0
// where that is false. Otherwise undefined.
Expr triangular_mask(const Expr& factor, const Stage& stage) {
  if (factor.op() != Op::select) return {};
  const auto is_zero = [](const Expr& value) {
    return value.op() == Op::constant && value->real == 0 && value->integer == 0;
  };
  if (!is_zero(factor[1]) && !is_zero(factor[2])) return {};
  const Expr mask = push_negation(is_zero(factor[2]) ? factor[0] : !factor[0]);
  const bool is_triangle = (mask.op() == Op::lt || mask.op() == Op::le) &&
                           mask[0].type() == Scalar::index && !mask->reads_memory &&
                           contains_any(mask, variables_of(stage.axes)) &&
                           contains_any(mask, variables_of(ranges_of(main_reduction(stage))));
  return is_triangle && is_among(mask[0], loops_of(stage)) && is_among(mask[1], loops_of(stage))
             ? mask
             : Expr();
}

// Appends the steps that look for NaN and infinities in the factor. Returns a variable that is 0 if
// there are none, and otherwise `no_bound`.
Var add_finiteness_test(StageGraph& graph, const Stage& stage, const Expr& factor) {
  Ranges used = all_ranges(stage);
  std::erase_if(used, [&](const Range& loop) { return !contains(factor, loop.var); });
  // An element times 0 is NaN if it is not finite, and so is the sum of those.
  const Expr zero = make_int(0, factor.type());
  Stage test = make_temporary_stage(
      stage.name + "_test", {}, with_fresh_reductions(reduce(Reducer::sum, used, factor * zero)),
      stage.span);
  test.condition = stage.condition && all_positive(extents_of(all_ranges(stage)));
  test.is_materialized = true;
  const Expr is_spoiled = apply(Op::is_nan, {load(test.target, {}, test.condition)});
  Var slack = make_var("slack");
  graph.temporaries.push_back(test.target);
  graph.steps.emplace_back(test);
  graph.steps.emplace_back(Stmt(Let{slack, select(is_spoiled, no_bound, 0)}));
  return slack;
}

void guard_term(StageGraph& graph, Stage& stage) {
  const Expr sum = main_reduction(stage);
  if (!sum.defined() || sum->reducer != Reducer::sum || sum[0].op() != Op::mul ||
      sum[0]->has_reduction || !has_operand_reuse(stage.axes, sum) ||
      !is_rectangular(all_ranges(stage), {}))
    return;
  for (size_t side = 0; side < 2; ++side) {
    Expr guard = triangular_mask(sum[0][side], stage);
    const Expr& other = sum[0][1 - side];
    // The test must take fewer steps than the sum does.
    const auto is_unused = [&](const Var& axis) { return !contains(other, axis); };
    if (!guard.defined() || std::ranges::none_of(variables_of(stage.axes), is_unused) ||
        !contains_any(other, variables_of(ranges_of(sum))))
      continue;
    if (is_float(sum.scalar()))
      guard = apply(guard.op(), {guard[0], guard[1] + add_finiteness_test(graph, stage, other)});
    const Expr guarded = select(guard, sum[0], make_int(0, sum.type()));
    stage.value = substitute(stage.value, {{sum, reduce(Reducer::sum, ranges_of(sum), guarded)}});
    return;
  }
}

}  // namespace

StageGraph skip_masked_terms(StageGraph graph) {
  for_each_automatic_definition(graph, [&](Stage& stage) { guard_term(graph, stage); });
  return graph;
}

}  // namespace stridegen::lower
