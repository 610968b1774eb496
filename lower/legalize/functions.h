// The math functions as vector code, for expand_functions. The coefficients are weighted minimax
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

// In functions_f64.cc. Each takes the call.
Expr exp_in_f64(const Expr& call, const Capabilities& capabilities);
Expr log_in_f64(const Expr& call, const Capabilities& capabilities);
Expr tanh_in_f64(const Expr& call, const Capabilities& capabilities);
Expr erf_in_f64(const Expr& call, const Capabilities& capabilities);
Expr sin_in_f64(const Expr& call, const Capabilities& capabilities);
Expr cos_in_f64(const Expr& call, const Capabilities& capabilities);
Expr pow_in_f64(const Expr& call, const Capabilities& capabilities);

// ---- Steps that both types share ----

// Whether Op::scale can be used on this value.
bool scales_in_one_step(const Expr& x, const Capabilities& capabilities);
// (1 + excess) * 2^n by that instruction, or exactly 0. Intel's processors take over a hundred
// cycles for a product that underflows, as it would for each masked score of -inf in a softmax.
Expr scaled_unless_zero(const Expr& is_zero, const Expr& excess, const Expr& n);

// Add C's special cases to the logarithm of a positive, finite x, and to |x|^y.
Expr with_special_logarithms(const Expr& x, const Expr& logarithm);
Expr with_special_powers(const Expr& x, const Expr& y, const Expr& size);

// Makes pow(x, 1) exactly x and pow(x, 2) exactly x * x, whether or not y is a constant.
Expr with_low_powers(const Expr& x, const Expr& y, const Expr& power);

// sin x or cos x, where |x| = quarters * pi / 2 + rest, from the sine and cosine of the rest. With
// `has_libm`, a large x goes to the C library.
Expr sine_by_quadrant(Op op, const Expr& x, const Expr& quarters, const Expr& sine,
                      const Expr& cosine, bool has_libm);

inline Expr mul_add(const Expr& a, const Expr& b, const Expr& c) {
  return apply(Op::mul_add, {a, b, c});
}
Expr is_infinite(const Expr& x);
// Lowest power first.
Expr polynomial(const Expr& x, const std::vector<long double>& coefficients);

}  // namespace stridegen::lower
