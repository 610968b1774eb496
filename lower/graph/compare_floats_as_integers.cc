// Computes f32 max and min reductions on order-preserving integer keys. See passes.h.
#include "lower/graph/integer_keys.h"
#include "lower/graph/passes.h"

namespace stridegen::lower {

Expr reduce_integer_keys(const Expr& node) {
  if (node.scalar() != Scalar::f32 ||
      (node->reducer != Reducer::max && node->reducer != Reducer::min))
    return node;
  // Maps a float's bits to an integer of the same order, by flipping the magnitude of a negative
  // one. The map is its own inverse.
  const auto ordered = [](const Expr& word) {
    return word ^ (apply(Op::shr, {word, make_int(31, word.type())}) & INT32_MAX);
  };
  // For max, the keys are biased so that -inf is INT32_MIN, the reducer's identity. Negative NaNs
  // then wrap around to the top, beside the positive ones, so every NaN wins. For min it is the
  // mirror image.
  constexpr int nans_of_one_sign = 0x7FFFFF;
  const int bias = node->reducer == Reducer::max ? -nans_of_one_sign : nans_of_one_sign;
  const Expr term = ordered(bitcast(Scalar::i32, node[0])) + bias;
  return bitcast(Scalar::f32, ordered(reduce(node->reducer, ranges_of(node), term) - bias));
}

StageGraph compare_floats_as_integers(StageGraph graph) {
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr || stage->is_user_scheduled) continue;
    if (const Expr reduction = main_reduction(*stage); reduction.defined())
      stage->value = substitute(stage->value, {{reduction, reduce_integer_keys(reduction)}});
  }
  return graph;
}

}  // namespace stridegen::lower
