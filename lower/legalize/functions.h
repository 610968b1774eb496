// The math functions as vector code, for expand_functions. The coefficients are weighted minimax
// fits on the stated ranges, and nothing relies on a multiply-add being fused.
#pragma once

#include <vector>

#include "lower/legalize/passes.h"

namespace stridegen::lower {

// In exponentials.cc.
Expr exp_of(const Expr& x, const Capabilities& capabilities);
Expr nonpositive_exp_of(const Expr& x, const Capabilities& capabilities);
Expr exp2_of(const Expr& call, const Capabilities& capabilities);
Expr tanh_of(const Expr& x);
Expr erf_of(const Expr& x);
Expr pow_of(const Expr& x, const Expr& y, const Capabilities& capabilities);

// In sines.cc.
Expr sin_of(const Expr& x, const Capabilities& capabilities);
Expr cos_of(const Expr& x, const Capabilities& capabilities);
Expr tan_of(const Expr& call, const Capabilities& capabilities);

// In logarithms.cc, hyperbolics.cc, arcs.cc and hypot.cc. Each takes the call, in f32 or in f64.
Expr log_of(const Expr& call, const Capabilities& capabilities);
Expr log2_of(const Expr& call, const Capabilities& capabilities);
Expr log1p_of(const Expr& call, const Capabilities& capabilities);
Expr expm1_of(const Expr& call, const Capabilities& capabilities);
Expr sinh_of(const Expr& call, const Capabilities& capabilities);
Expr cosh_of(const Expr& call, const Capabilities& capabilities);
Expr asin_of(const Expr& call, const Capabilities& capabilities);
Expr acos_of(const Expr& call, const Capabilities& capabilities);
Expr atan_of(const Expr& call, const Capabilities& capabilities);
Expr atan2_of(const Expr& call, const Capabilities& capabilities);
Expr hypot_of(const Expr& call, const Capabilities& capabilities);

// In functions_f64.cc. Each takes the call.
Expr exp_in_f64(const Expr& call, const Capabilities& capabilities);
Expr exp2_in_f64(const Expr& call, const Capabilities& capabilities);
Expr tanh_in_f64(const Expr& call, const Capabilities& capabilities);
Expr erf_in_f64(const Expr& call, const Capabilities& capabilities);
Expr sin_in_f64(const Expr& call, const Capabilities& capabilities);
Expr cos_in_f64(const Expr& call, const Capabilities& capabilities);
Expr tan_in_f64(const Expr& call, const Capabilities& capabilities);
Expr pow_in_f64(const Expr& call, const Capabilities& capabilities);

// ---- Steps that both types share ----

// Whether Op::scale can be used on this value.
bool scales_in_one_step(const Expr& x, const Capabilities& capabilities);
// (1 + excess) * 2^n by that instruction, or exactly 0. Intel's processors take over a hundred
// cycles for a product that underflows, as it would for each masked score of -inf in a softmax.
Expr scaled_unless_zero(const Expr& is_zero, const Expr& excess, const Expr& n);

// e^r - 1 for |r| <= ln 2 / 2.
Expr expm1_near_zero_in_f64(const Expr& r);
// For a positive, finite x.
Expr finite_log2(const Expr& x);

// Adds C's special cases to |x|^y.
Expr with_special_powers(const Expr& x, const Expr& y, const Expr& size);

// Makes pow(x, 1) exactly x and pow(x, 2) exactly x * x, whether or not y is a constant.
Expr with_low_powers(const Expr& x, const Expr& y, const Expr& power);

// sin x or cos x, where |x| = quarters * pi / 2 + rest, from the sine and cosine of the rest. With
// `has_libm`, a large x goes to the C library.
Expr sine_by_quadrant(Op op, const Expr& x, const Expr& quarters, const Expr& sine,
                      const Expr& cosine, bool has_libm);
// The same for tan x, from the tangent of the rest.
Expr tangent_by_quadrant(const Expr& x, const Expr& quarters, const Expr& tangent, bool has_libm);

inline Expr mul_add(const Expr& a, const Expr& b, const Expr& c) {
  return apply(Op::mul_add, {a, b, c});
}
inline Expr is_infinite(const Expr& x) { return apply(Op::is_inf, {x}); }
// Lowest power first.
Expr polynomial(const Expr& x, const std::vector<long double>& coefficients);

}  // namespace stridegen::lower
