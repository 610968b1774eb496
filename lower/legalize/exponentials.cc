// exp and the functions that are built from it, for f32, by range reduction and minimax
// polynomials.
#include <cmath>
#include <numbers>

#include "lower/legalize/functions.h"
#include "lower/legalize/range_reduction.h"

namespace stridegen::lower {
namespace {

using std::numbers::ln2_v;
using std::numbers::log2e_v;

struct Exponential {
  Expr excess;  // e^x = (1 + excess) * 2^n
  Expr n;
  Expr biased;  // its low bits are n + bias
};

// e^r - 1 for |r| <= ln 2 / 2. It uses Estrin's scheme, since a loop of these is bound by latency.
Expr excess_of(const Expr& r) {
  const Expr square = r * r;
  const Expr curve = mul_add(square, polynomial(r, {0.0418839678, 0.00830099266}),
                             polynomial(r, {0.499992996, 0.166672453}));
  return mul_add(square, curve, r);
}

// Writes x as n ln 2 + r.
Exponential split_exponential(const Expr& x, int bias) {
  const auto [n, biased] = round_product(x, log2e_v<long double>, bias);
  return {excess_of(minus_multiple_of_ln2(x, n)), n, biased};
}

// (1 + excess) * 2^n, where the low bits of `biased` are n + 254. It multiplies by two normal
// floats whose product is 2^n, so overflow and gradual underflow need no special case.
Expr scaled_in_two_steps(const Expr& excess, const Expr& biased) {
  const Expr first = shift_left(biased, 22) & 0x7F800000;
  const Expr second = shift_left(biased, 23) - first;
  const Expr scale = bitcast(Scalar::f32, first);
  return mul_add(excess, scale, scale) * bitcast(Scalar::f32, second);
}

// Below this argument, exp rounds to 0.
constexpr int last_nonzero = -104;

// The argument at which n + bias is 0, so that the power of two that is built from it is 0 too.
// That avoids an underflow, as scaled_unless_zero does.
Expr zero_scale(const Expr& x, int bias) { return real(x, -bias * ln2_v<long double>); }

// |x|^y in f64, since the logarithm's error is multiplied by y.
Expr power_in_f64(const Expr& size, const Expr& y) {
  const Expr x = cast(Scalar::f64, size);
  const Expr word = bits_of(x);
  constexpr int64_t sqrt_half = 0x3FE6A09E667F3BCD;
  const Expr scale = (word - sqrt_half) & -(int64_t{1} << 52);
  const Expr m = bitcast(Scalar::f64, word - scale);
  const Expr exponent =
      cast(Scalar::f64, shift_right(cast(Scalar::i32, shift_right(scale, 32)), 20));
  const Expr s = (m - 1) / (m + 1);
  std::vector<long double> atanh;
  for (int power = 1; power <= 13; power += 2) atanh.push_back(2 * log2e_v<long double> / power);
  Expr log2 = mul_add(s, polynomial(s * s, atanh), exponent);
  log2 = select(eq(x, 0), real(x, -HUGE_VAL), select(lt(x, real(x, HUGE_VAL)), log2, x));

  const Expr t = clamp(log2 * cast(Scalar::f64, y), real(x, -200), real(x, 200));
  const Expr shifter = real(x, 0x1.8p52L + 1023);
  const Expr shifted = t + shifter;
  std::vector<long double> taylor = {1};
  for (int power = 1; power <= 8; ++power)
    taylor.push_back(taylor.back() * ln2_v<long double> / power);
  return cast(Scalar::f32, polynomial(t - (shifted - shifter), taylor) *
                               bitcast(Scalar::f64, shift_left(bits_of(shifted), 52)));
}

// |x|^y as 2^(y log2 |x|). In base 2 every step is exact where the result and x are powers of two.
Expr power_in_f32(const Expr& x, const Expr& y) {
  const Expr log2 =
      select(eq(x, 0), real(x, -HUGE_VAL), select(lt(x, real(x, HUGE_VAL)), finite_log2(x), x));
  const Expr t = clamp(log2 * y, real(x, -151), real(x, 129));
  const auto [n, biased] = round_with_bias(t, 254);
  return scaled_in_two_steps(excess_of((t - n) * real(x, ln2_v<long double>)), biased);
}

}  // namespace

bool scales_in_one_step(const Expr& x, const Capabilities& capabilities) {
  return capabilities.scales_floats &&
         x.lanes() * bytes(x.scalar()) % capabilities.vector_bytes == 0;
}

Expr scaled_unless_zero(const Expr& is_zero, const Expr& excess, const Expr& n) {
  return apply(Op::scale, {select(is_zero, real(excess, 0), excess + 1), n});
}

Expr exp_of(const Expr& x, const Capabilities& capabilities) {
  if (scales_in_one_step(x, capabilities)) {
    const auto [excess, n, biased] = split_exponential(min(x, real(x, 89)), 0);
    return scaled_unless_zero(lt(x, real(x, last_nonzero)), excess, n);
  }
  const auto [excess, n, biased] =
      split_exponential(clamp(x, zero_scale(x, 254), real(x, 89)), 254);
  return scaled_in_two_steps(excess, biased);
}

// The same results as exp_of with less work: nothing overflows, so one factor of 2^n can be a
// constant.
Expr nonpositive_exp_of(const Expr& x, const Capabilities& capabilities) {
  if (scales_in_one_step(x, capabilities)) {
    const auto [excess, n, biased] = split_exponential(x, 0);
    return scaled_unless_zero(lt(x, real(x, last_nonzero)), excess, n);
  }
  constexpr int lift = 32;
  const auto [excess, n, biased] = split_exponential(max(x, zero_scale(x, 127 + lift)), 127 + lift);
  const Expr drop = real(x, std::ldexp(1, -lift));
  return mul_add(excess, drop, drop) * bitcast(Scalar::f32, shift_left(biased, 23));
}

Expr exp2_of(const Expr& call, const Capabilities& capabilities) {
  // At the lower bound, the powers of two that scaled_in_two_steps builds are 0.
  const Expr x = clamp(call[0], real(call, -254), real(call, 128));
  const auto [n, biased] = round_with_bias(x, 254);
  const Expr f = x - n;  // from -1/2 to 1/2
  const Expr excess = f * polynomial(f, {0.6931472, 0.24022648, 0.05550337, 0.009618443,
                                         0.0013397529, 0.00015350067});
  return scales_in_one_step(x, capabilities) ? scaled_unless_zero(lt(x, -151), excess, n)
                                             : scaled_in_two_steps(excess, biased);
}

Expr tanh_of(const Expr& x) {
  const Expr size = abs(x);
  const Expr square = x * x;
  // |x| < 0.625
  const Expr near = mul_add(
      size * square,
      polynomial(square, {-0.333332807, 0.133314416, -0.0537397154, 0.020639088, -0.00570498779}),
      size);
  const auto [excess, n, biased] = split_exponential(min(size + size, real(x, 20)), 127);
  const Expr scale = bitcast(Scalar::f32, shift_left(biased, 23));
  const Expr far = 1 - 2 / mul_add(excess, scale, scale + 1);
  return with_sign_of(abs(select(lt(size, real(x, 0.625)), near, far)), x);
}

Expr erf_of(const Expr& x) {
  const Expr size = abs(x);
  // |x| < 1
  const Expr near = mul_add(size,
                            polynomial(x * x, {0.128379166, -0.37612626, 0.112835854, -0.0268538129,
                                               0.00518832961, -0.000801021, 7.85391167e-05}),
                            size);
  // The fourth root of erfc, for 1 <= |x| <= 4; past that erf rounds to 1.
  const Expr root = polynomial(min(size, real(x, 4)) - 2,
                               {0.261521995, -0.288866043, 0.0991355628, 0.00693519926,
                                -0.0121959792, 0.00150244648, 0.000703011989, -0.000176576737});
  const Expr square = root * root;
  return with_sign_of(select(lt(size, 1), near, mul_add(-square, square, real(x, 1))), x);
}

Expr pow_of(const Expr& x, const Expr& y, const Capabilities& capabilities) {
  return with_special_powers(
      x, y, capabilities.is_gpu() ? power_in_f32(abs(x), y) : power_in_f64(abs(x), y));
}

Expr with_special_powers(const Expr& x, const Expr& y, const Expr& size) {
  const Expr half = y * real(y, 0.5);
  const Expr is_whole = eq(apply(Op::round, {y}), y);
  const Expr is_odd = is_whole && lt(0, abs(apply(Op::round, {half}) - half));
  const Expr value = select(is_odd, with_sign_of(abs(size), x), size);
  const Expr has_no_root = lt(x, 0) && !is_infinite(x) && !is_whole;
  const Expr is_one = eq(y, 0) || eq(x, 1) || (eq(x, -1) && is_infinite(y));
  return select(is_one, real(x, 1),
                select(has_no_root || is_nan(x) || is_nan(y), real(x, NAN), value));
}

}  // namespace stridegen::lower
