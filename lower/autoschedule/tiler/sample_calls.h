// Sizes and strides are symbolic when a kernel is compiled, so the cost model prices each tiling at
// a sample of the calls that it may get. The sample is pseudo-random with a fixed seed, so that a
// compile is repeatable.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// A value for each of a stage's symbols and free strides.
class SampleCall {
 public:
  void set(const Var& var, double value) { values_[var] = value; }
  // The same call, with no size or stride above this one.
  [[nodiscard]] SampleCall capped(double limit) const;
  // The value of an index or a condition that is known on entry. True is 1.
  [[nodiscard]] double operator()(const Expr& expr) const { return evaluate(expr, 0); }

 private:
  [[nodiscard]] double evaluate(const Expr& expr, int depth) const;

  ExprMap<double> values_;
};

// Calls that meet `wanted` and are worth optimising: neither tiny, nor too large for memory. The
// first has compact tensors, and ordinary sizes or else the `estimates`. Empty only if `wanted` is
// not plain true.
std::vector<SampleCall> sample_calls(const Stage& stage, const Exprs& extents, const Facts& facts,
                                     const Exprs& free_strides,
                                     const Expr& wanted = make_bool(true),
                                     const Substitution& estimates = {});

}  // namespace stridegen::lower
