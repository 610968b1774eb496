// log, log2 and log1p, for f32 and f64. Each writes its argument as (1 + f) * 2^n, and approximates
// log(1 + f).
#include <cmath>
#include <numbers>

#include "lower/legalize/functions.h"
#include "lower/legalize/range_reduction.h"

namespace stridegen::lower {
namespace {

// log(1 + f) + small, for sqrt(1/2) <= 1 + f < sqrt(2). `small` may be undefined, for 0.
Expr log_near_one(const Expr& f, const Expr& small = {}) {
  if (!is_double(f)) {
    const Expr curve =
        polynomial(f, {-0.499999881, 0.333333254, -0.250015885, 0.200019911, -0.166089907,
                       0.141814336, -0.132433787, 0.129071817, -0.0762422383});
    return small.defined() ? mul_add(f * f, curve, small) + f : mul_add(f * f, curve, f);
  }
  // log(1 + f) = 2 s + s * rest, and 2 s = f - s * f. So the division's error only enters a small
  // term.
  const Expr s = f / (f + 2);
  const Expr rest = s * s *
                    polynomial(s * s, {0.6666666666666735, 0.3999999999940987, 0.28571428743492067,
                                       0.22222198455341075, 0.1818357070501868, 0.15313880639214536,
                                       0.14797717456897053});
  return small.defined() ? f + mul_add(s, rest - f, small) : mul_add(s, rest - f, f);
}

// log((1 + f) * 2^n)
Expr natural_logarithm(const Expr& f, const Expr& n) {
  return mul_add(n, real(f, ln2_high(f)), log_near_one(f, n * real(f, ln2_low(f))));
}

// Adds C's special cases to the logarithm of a positive, finite x. Each select has one comparison,
// since LLVM turns `0 < x && x < inf` into nine integer instructions.
Expr with_special_logarithms(const Expr& x, const Expr& logarithm) {
  const Expr of_positive = select(lt(x, real(x, HUGE_VAL)), logarithm, x);
  return select(eq(x, 0), real(x, -HUGE_VAL), select(lt(x, 0), real(x, NAN), of_positive));
}

}  // namespace

Expr finite_log2(const Expr& x) {
  const auto [m, n] = split_exponent(x);
  return mul_add(log_near_one(m - 1), real(x, std::numbers::log2e_v<long double>), n);
}

Expr log_of(const Expr& call, const Capabilities& /*unused*/) {
  const auto [m, n] = split_exponent(call[0]);
  return with_special_logarithms(call[0], natural_logarithm(m - 1, n));
}

Expr log2_of(const Expr& call, const Capabilities& /*unused*/) {
  return with_special_logarithms(call[0], finite_log2(call[0]));
}

// The rounded sum 1 + x only chooses n. Then f = x / 2^n + (1 / 2^n - 1), which loses none of the
// digits of x.
Expr log1p_of(const Expr& call, const Capabilities& /*unused*/) {
  const Expr& x = call[0];
  const Expr sum = x + 1;
  const auto [m, n] = split_normal_exponent(sum);
  const Expr exponent_step = bits_of(sum) - bits_of(m);
  const auto scaled = [&](const Expr& value) {
    return bitcast(x.scalar(), bits_of(value) - exponent_step);
  };
  // 4 / 2^n is a normal number for every n, and 1 / 2^n is not.
  const Expr f = scaled(x) + mul_add(scaled(real(x, 4)), real(x, 0.25), real(x, -1));
  // Only -0 lacks the sign of x by now.
  return with_special_logarithms(sum, with_sign_of(natural_logarithm(f, n), x));
}

}  // namespace stridegen::lower
