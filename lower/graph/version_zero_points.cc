// A zero point is often passed as an i32, but in practice has a value of the type that it is
// subtracted from. Knowing that makes the difference fit 16 bits, and lets separate_zero_points
// represent zero padding as a byte that equals the zero point.
#include <algorithm>

#include "lower/graph/data_ranges.h"
#include "lower/graph/passes.h"
#include "lower/in_place.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// For `i32(byte) - scalar`, with a scalar that may be large: the condition that it is a byte too.
// Otherwise true.
Expr condition_for_byte_zero_point(const Expr& node, const StageGraph& graph,
                                   RangeAnalysis& ranges) {
  const bool is_difference = node.op() == Op::sub && node.scalar() == Scalar::i32 &&
                             node[0].op() == Op::cast && is_integer(node[0][0].scalar()) &&
                             bits(node[0][0].scalar()) == 8;
  if (!is_difference || !is_among(node[1], graph.params) || ranges(node).fits(Scalar::i16))
    return make_bool(true);
  const Scalar byte = node[0][0].scalar();
  const Expr zero = cast(Scalar::index, node[1]);
  return le(make_int(lowest(byte), Scalar::index), zero) &&
         le(zero, make_int(highest(byte), Scalar::index));
}

// The condition under which the stage's sum of products has narrower factors; true if there is
// none.
Expr likely_condition(const Stage& stage, const StageGraph& graph) {
  constexpr size_t min_taps = 4;
  const BufferRanges no_buffers;
  RangeAnalysis ranges = data_ranges(graph.facts, no_buffers);
  const Expr sum = main_reduction(stage);
  Expr condition = make_bool(true);
  size_t products = 0;
  for (const Expr& product : find_all(sum.defined() ? sum[0] : stage.value, Op::mul)) {
    for (const Expr& factor : product->operands) {
      // In a reduction, separate_zero_points deals with any zero point that has no padding.
      const bool is_padded = factor.op() == Op::select;
      if (sum.defined() && !is_padded) continue;
      for (const Expr& side : is_padded ? Exprs{factor[1], factor[2]} : Exprs{factor}) {
        const Expr own = condition_for_byte_zero_point(side, graph, ranges);
        products += is_true(own) ? 0 : 1;
        if (!contains(condition, own)) condition = condition && own;
      }
    }
  }
  return sum.defined() || products >= min_taps ? simplify(condition, graph.facts) : make_bool(true);
}

// Two stages in place of one cannot run in place, nor be computed inside another.
bool may_version(const Stage& stage, const StageGraph& graph) {
  const auto runs_in_place = [&](const InPlaceCandidate& pair) {
    return may_share_memory(pair.output, stage.target) && steps_allow_in_place(pair, graph);
  };
  return stage.kind == Stage::Kind::define && !reads(Step(stage), stage.target) &&
         std::ranges::none_of(graph.in_place_candidates, runs_in_place) &&
         !attached_stages(graph).contains(stage.name);
}

}  // namespace

StageGraph version_zero_points(StageGraph graph) {
  std::vector<Step> steps;
  for (const Step& step : graph.steps) {
    steps.push_back(step);
    const auto* stage = std::get_if<Stage>(&step);
    const Expr condition = stage != nullptr ? likely_condition(*stage, graph) : make_bool(true);
    if (as_integer(condition) || !may_version(*stage, graph)) continue;
    Stage likely = *stage;
    likely.is_materialized = true;
    Stage other = likely;
    likely.condition = stage->condition && condition;
    other.condition = stage->condition && !condition;
    steps.back() = likely;
    steps.emplace_back(other);
  }
  graph.steps = steps;
  return graph;
}

}  // namespace stridegen::lower
