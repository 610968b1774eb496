// expm1, sinh and cosh, for f32 and f64. All three work on a quarter of e^x, which is finite
// wherever their results are.
#include <cmath>
#include <numbers>

#include "lower/legalize/functions.h"
#include "lower/legalize/range_reduction.h"

namespace stridegen::lower {
namespace {

// e^r - 1 for |r| <= ln 2 / 2, with a small relative error.
Expr expm1_near_zero(const Expr& r) {
  if (is_double(r)) return expm1_near_zero_in_f64(r);
  return mul_add(r * r,
                 polynomial(r, {0.49999997, 0.16666546, 0.04166719, 0.008366299, 0.0013882667}), r);
}

// e^x / 4 = (1 + excess) * scale
struct Quarter {
  Expr excess;
  Expr scale;  // a power of two

  [[nodiscard]] Expr value() const { return mul_add(excess, scale, scale); }
  // (e^x - 1) / 4
  [[nodiscard]] Expr less_a_quarter() const {
    return mul_add(excess, scale, scale - real(scale, 0.25));
  }
};

// For an x of at least -40. It is capped where all three functions have overflowed.
Quarter quarter_of_exp(const Expr& x) {
  const Expr capped = min(x, real(x, is_double(x) ? 710.6 : 89.5));
  const Rounded n =
      round_product(capped, std::numbers::log2e_v<long double>, exponent_bias_of(x) - 2);
  return {expm1_near_zero(minus_multiple_of_ln2(capped, n.value)),
          bitcast(x.scalar(), shift_left(n.biased, fraction_bits_of(x)))};
}

// Whether expm1 x and sinh x round to x. A quarter of such an x may underflow.
Expr is_negligible(const Expr& x) { return lt(abs(x), real(x, 0x1p-60)); }

}  // namespace

Expr expm1_of(const Expr& call, const Capabilities& /*unused*/) {
  const Expr& x = call[0];
  return select(is_negligible(x), x, 4 * quarter_of_exp(max(x, real(x, -40))).less_a_quarter());
}

// 2 sinh x = t + t / (t + 1) for t = e^x - 1, in which nothing cancels.
Expr sinh_of(const Expr& call, const Capabilities& /*unused*/) {
  const Expr& x = call[0];
  const Expr t = quarter_of_exp(abs(x)).less_a_quarter();
  const Expr size = mul_add(t / (t + real(x, 0.25)), real(x, 0.5), t + t);
  return select(is_negligible(x), x, with_sign_of(size, x));
}

Expr cosh_of(const Expr& call, const Capabilities& capabilities) {
  const Expr& x = call[0];
  const Expr quarter = quarter_of_exp(abs(x)).value();
  const Expr sum = mul_add(quarter, real(x, 2), real(x, 0.125) / quarter);
  // A GPU's division is inexact, which must not move cosh 0 or take a result below 1.
  return capabilities.is_gpu() ? select(eq(x, 0) || lt(sum, 1), real(x, 1), sum) : sum;
}

}  // namespace stridegen::lower
