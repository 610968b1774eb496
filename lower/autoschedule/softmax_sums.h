// Recognises attention, however its steps are spelled: a sum whose terms are weighted by a softmax
// of scores.
#pragma once

#include "lower/autoschedule/rules.h"

namespace stridegen::lower {

// A run of stages whose result is made of these reductions over one range of keys:
//
//   peak = max[key](score);  total = sum[key](weight);  sum = sum[key](weight * value)
//   where weight = exp(score - shift)
struct SoftmaxSum {
  std::vector<Stage> stages;
  Range keys;
  Expr score;  // it has one reduction, `product`
  Expr product;
  Expr value;
  // The placeholders that the next two are in terms of.
  Var peak = make_var("peak", Scalar::f32);
  Var total = make_var("total", Scalar::f32);
  Var sum = make_var("sum", Scalar::f32);
  Expr shift;
  Expr result;  // of the last stage
};

// Nothing unless the stages from `first` on have that form, and only the last is needed afterwards.
std::optional<SoftmaxSum> find_softmax_sum(const RuleContext& context, size_t first);

}  // namespace stridegen::lower
