// The online form of softmax's denominator, by blocks. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"

namespace stridegen::lower {
namespace {

// A block stays in L1 between its two passes.
constexpr int64_t block_terms = 4096;
// A shorter row stays in the cache whole, where the rows rule also saves computing exp twice.
constexpr int64_t min_long_row = 1 << 20;

// Whether `peak` is the maximum of a long row, and `total` sums exp(term - peak) over that row.
bool is_softmax_pair(const Stage& peak, const Stage& total) {
  const Expr& maximum = peak.value;
  const Expr sum = main_reduction(total);
  if (maximum.op() != Op::reduce || maximum->reducer != Reducer::max || maximum[0]->has_reduction ||
      !sum.defined() || sum->reducer != Reducer::sum || ranges_of(maximum).size() != 1 ||
      peak.axes.size() != total.axes.size() || peak.condition != total.condition ||
      !is_rectangular(all_ranges(peak), {}) || reads(Step(peak), peak.target) ||
      extents_of(all_ranges(peak)) != extents_of(all_ranges(total)))
    return false;
  const auto terms = as_integer(ranges_of(maximum)[0].extent);
  if (terms ? *terms < min_long_row : !peak.axes.empty()) return false;
  const Expr term = substitute(sum[0], pair_up(loops_of(total), loops_of(peak)));
  return term.op() == Op::exp && term[0] == maximum[0] - load(peak.target, peak.indices);
}

// Adds the two stages for the blocks, and makes the pair combine their results.
void split_into_blocks(StageGraph& graph, Stage& peak, Stage& total) {
  const auto [term_index, terms] = ranges_of(peak.value)[0];
  const Scalar type = peak.value.scalar();
  const Range block = {make_var("block"), ceil_div(terms, block_terms)};
  const Range inside = {term_index, min(block_terms, terms - block.var * block_terms)};
  const Expr term = substitute(peak.value[0], {{term_index, block.var * block_terms + term_index}});
  Ranges axes = peak.axes;
  axes.push_back(block);
  const auto add = [&](const std::string& name, Reducer reducer, const Expr& each) {
    Stage stage =
        make_temporary_stage(name + "_blocks", axes, reduce(reducer, {inside}, each), peak.span);
    stage.condition = peak.condition;
    add_temporary(graph, stage);
    return load(stage.target, variables_of(axes));
  };
  const Expr own_peak = add(peak.name, Reducer::max, term);
  // A block that is all -inf must add 0, and not NaN. If the whole row is, its scale is NaN.
  const Expr shift =
      select(eq(own_peak, identity(Reducer::max, type)), make_float(0, type), own_peak);
  const Op exp = type == Scalar::f32 ? Op::exp_nonpositive : Op::exp;
  const Expr own_total = add(total.name, Reducer::sum, apply(exp, {term - shift}));

  const Expr scale = apply(Op::exp, {own_peak - load(peak.target, peak.indices)});
  const Expr sum = substitute(reduce(Reducer::sum, {block}, scale * own_total),
                              pair_up(variables_of(peak.axes), variables_of(total.axes)));
  total.value = substitute(total.value, {{main_reduction(total), with_fresh_reductions(sum)}});
  peak.value = with_fresh_reductions(reduce(Reducer::max, {block}, own_peak));
  peak.is_nameable = total.is_nameable = false;
}

}  // namespace

StageGraph online_softmax(StageGraph graph) {
  const std::set<std::string> attached = attached_stages(graph);
  std::vector<Step> steps = std::exchange(graph.steps, {});
  for (size_t i = 0; i < steps.size(); ++i) {
    auto* peak = std::get_if<Stage>(&steps[i]);
    auto* total = i + 1 < steps.size() ? std::get_if<Stage>(&steps[i + 1]) : nullptr;
    if (is_automatic_definition(peak, attached) && is_automatic_definition(total, attached) &&
        is_softmax_pair(*peak, *total))
      split_into_blocks(graph, *peak, *total);
    graph.steps.push_back(steps[i]);
  }
  return graph;
}

}  // namespace stridegen::lower
