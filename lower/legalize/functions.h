// The f32 functions as vector code, for expand_functions. The coefficients are weighted minimax
// fits on the stated ranges, and nothing relies on a multiply-add being fused.
#pragma once

#include <vector>

#include "lower/legalize/passes.h"

namespace stridegen::lower {

// In exponentials.cc.
Expr exp_of(const Expr& x, const Capabilities& capabilities);
Expr nonpositive_exp_of(const Expr& x, const Capabilities& capabilities);
Expr log_of(const Expr& x);
Expr tanh_of(const Expr& x);
Expr erf_of(const Expr& x);
Expr pow_of(const Expr& x, const Expr& y, const Capabilities& capabilities);

// In sines.cc.
Expr sin_of(const Expr& x, const Capabilities& capabilities);
Expr cos_of(const Expr& x, const Capabilities& capabilities);

inline Expr mul_add(const Expr& a, const Expr& b, const Expr& c) {
  return apply(Op::mul_add, {a, b, c});
}
Expr is_infinite(const Expr& x);
// Lowest power first.
Expr polynomial(const Expr& x, const std::vector<long double>& coefficients);

}  // namespace stridegen::lower
