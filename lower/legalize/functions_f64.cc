// The f64 functions for the CPU, by the same methods as those for f32: range reduction and minimax
// polynomials. pow, sin and cos carry some steps in double-double arithmetic.
#include <cmath>
#include <numbers>

#include "lower/legalize/functions.h"
#include "lower/legalize/range_reduction.h"

namespace stridegen::lower {
namespace {

using std::numbers::ln2_v;
using std::numbers::log2e_v;

constexpr int fraction_bits = 52;
constexpr int exponent_bias = 1023;

// ---- Double-double arithmetic ----

// The unevaluated sum of a double and a much smaller one.
struct Pair {
  Expr high;
  Expr low;
};

// Dekker's exact sum, for an `a` that is 0 or has at least the exponent of `b`.
Pair exact_sum(const Expr& a, const Expr& b) {
  const Expr sum = a + b;
  return {sum, (a - sum) + b};
}

// The product and its rounding error. Without a fused multiply-add, the factors are cut into halves
// whose products are exact, except for the negligible one of the two lower halves.
Pair exact_product(const Expr& a, const Expr& b, const Capabilities& capabilities) {
  const Expr product = a * b;
  if (capabilities.has_fma) return {product, mul_add(a, b, -product)};
  const auto halves = [](const Expr& x) {
    const Expr upper = bitcast(Scalar::f64, bits_of(x) & -(int64_t{1} << 27));
    return Pair{upper, x - upper};
  };
  const Pair x = halves(a);
  const Pair y = halves(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

Pair multiply(const Pair& a, const Pair& b, const Capabilities& capabilities) {
  const Pair product = exact_product(a.high, b.high, capabilities);
  return {product.high, mul_add(a.high, b.low, mul_add(a.low, b.high, product.low))};
}

// ---- exp and log ----

// (1 + excess) * 2^n, where n has twice the exponent's bias. Without an instruction for it, it
// multiplies by two normal doubles, so overflow and gradual underflow need no special case.
Expr scaled(const Expr& excess, const Rounded& n, const Capabilities& capabilities) {
  if (scales_in_one_step(excess, capabilities)) return apply(Op::scale, {excess + 1, n.value});
  const Expr first = shift_left(n.biased, fraction_bits - 1) & (int64_t{0x7FF} << fraction_bits);
  const Expr second = shift_left(n.biased, fraction_bits) - first;
  return (excess + 1) * bitcast(Scalar::f64, first) * bitcast(Scalar::f64, second);
}

// log2 x to about 65 bits, from log m = 2 atanh(s) = 2 s + 2 s^3 / 3 + ..., s = (m - 1) / (m + 1).
Pair precise_log2(const Expr& x, const Capabilities& capabilities) {
  const auto [m, n] = split_exponent(x);
  const auto pair = [&](long double high, long double low) {
    return Pair{real(x, high), real(x, low)};
  };
  const Pair divisor = exact_sum(real(x, 1), m);
  const Expr inverse = 1 / divisor.high;
  const Expr estimate = (m - 1) * inverse;
  const Pair back = multiply({estimate, real(x, 0)}, divisor, capabilities);
  const Pair s = {estimate, (m - 1 - back.high - back.low) * inverse};
  const Pair square = multiply(s, s, capabilities);
  const Expr later_terms =
      square.high *
      polynomial(square.high, {0.3999999999999998, 0.28571428571443813, 0.22222222217798107,
                               0.18181818843017988, 0.1538455848453913, 0.13336262850351469,
                               0.11675803383195121, 0.11981653038257879});
  const Pair two_thirds = pair(0x1.5555555555555p-1, 0x1.5555555555555p-55);
  const Pair series = exact_sum(two_thirds.high, later_terms + two_thirds.low);
  const Pair cubic = multiply(multiply(square, s, capabilities), series, capabilities);
  Pair logarithm = exact_sum(s.high + s.high, cubic.high);
  logarithm.low = logarithm.low + (s.low + s.low + cubic.low);
  const Pair fraction =
      multiply(logarithm, pair(0x1.71547652B82FEp0, 0x1.777D0FFDA0D24p-56), capabilities);
  const Pair sum = exact_sum(n, fraction.high);
  return {sum.high, sum.low + fraction.low};
}

// ---- sin, cos and tan ----

// size - quarters * pi / 2, rounded once. The first three parts of pi / 2 have 33 bits, so their
// multiples are exact.
Expr minus_multiple_of_half_pi(const Expr& size, const Expr& quarters) {
  Expr rest = mul_add(quarters, real(size, -0x1.921FB544p0), size);
  Expr lost = quarters * real(size, -0x1.B839A252049C1p-104);
  for (const long double part : {0x1.0B4611A6p-34L, 0x1.3198A2Ep-69L}) {
    const Pair sum = exact_sum(rest, quarters * real(size, -part));
    rest = sum.high;
    lost = lost + sum.low;
  }
  return rest + lost;
}

Expr sin_or_cos(Op op, const Expr& x) {
  const Expr size = abs(x);
  const Rounded quarters = round_product(size, 2 / std::numbers::pi_v<long double>, 0);
  const Expr rest = minus_multiple_of_half_pi(size, quarters.value);
  const Expr square = rest * rest;
  const Expr sine = mul_add(
      rest * square,
      polynomial(square, {-0.16666666666666632, 0.00833333333332246, -0.00019841269829818913,
                          2.7557313689620537e-06, -2.505075703761316e-08, 1.5896700278253758e-10}),
      rest);
  const Expr cosine = polynomial(
      square, {1, -0.5, 0.0416666666666666, -0.0013888888888874459, 2.480158728965269e-05,
               -2.755731439305514e-07, 2.0875727880311388e-09, -1.1359846628466974e-11});
  return sine_by_quadrant(op, x, quarters.biased, sine, cosine, true);
}

}  // namespace

Expr expm1_near_zero_in_f64(const Expr& r) {
  const Expr curve =
      polynomial(r, {0.5, 0.16666666666666677, 0.041666666666666685, 0.008333333333321428,
                     0.001388888888887293, 0.00019841269886631237, 2.480158735048694e-05,
                     2.755724370266005e-06, 2.7557250339831137e-07, 2.5109214276815753e-08,
                     2.0922316530791852e-09});
  return mul_add(r * r, curve, r);
}

Expr exp_in_f64(const Expr& call, const Capabilities& capabilities) {
  // At the lower bound, the powers of two that `scaled` builds are 0. See scaled_unless_zero.
  const Expr lowest = real(call, -2 * exponent_bias * ln2_v<long double>);
  const Expr x = clamp(call[0], lowest, real(call, 710));
  const Rounded n = round_product(x, log2e_v<long double>, 2 * exponent_bias);
  const Expr excess = expm1_near_zero_in_f64(minus_multiple_of_ln2(x, n.value));
  return scales_in_one_step(x, capabilities)
             ? scaled_unless_zero(lt(x, real(x, -746)), excess, n.value)
             : scaled(excess, n, capabilities);
}

Expr exp2_in_f64(const Expr& call, const Capabilities& capabilities) {
  const Expr x = clamp(call[0], real(call, -2 * exponent_bias), real(call, 1024));
  const Rounded n = round_with_bias(x, 2 * exponent_bias);
  const Expr f = x - n.value;  // from -1/2 to 1/2
  const Expr excess =
      f * polynomial(f, {0.6931471805599453, 0.24022650695910122, 0.055504108664820265,
                         0.009618129107596855, 0.0013333558146750133, 0.00015403530454054684,
                         1.5252733505646298e-05, 1.3215436662007229e-06, 1.0178197338080652e-07,
                         7.07356556943717e-09, 4.4347961880581177e-10});
  return scales_in_one_step(x, capabilities) ? scaled_unless_zero(lt(x, -1076), excess, n.value)
                                             : scaled(excess, n, capabilities);
}

// tanh x = t / (t + 2), for t = e^(2 x) - 1. From 20 on it rounds to 1.
Expr tanh_in_f64(const Expr& call, const Capabilities& /*unused*/) {
  const Expr twice = 2 * min(abs(call[0]), real(call, 20));
  const Rounded n = round_product(twice, log2e_v<long double>, exponent_bias);
  const Expr scale = bitcast(Scalar::f64, shift_left(n.biased, fraction_bits));
  const Expr t =
      mul_add(expm1_near_zero_in_f64(minus_multiple_of_ln2(twice, n.value)), scale, scale - 1);
  return with_sign_of(abs(t / (t + 2)), call[0]);
}

Expr erf_in_f64(const Expr& call, const Capabilities& /*unused*/) {
  const Expr& x = call[0];
  const Expr size = abs(x);
  // |x| < 1
  const Expr near = mul_add(
      size,
      polynomial(x * x, {0.12837916709551256, -0.37612638903183476, 0.11283791670943444,
                         -0.026866170643060287, 0.005223977605988322, -0.0008548325931352729,
                         0.0001205529379626967, -1.4924718552034718e-05, 1.6447225974599815e-06,
                         -1.6207129435253917e-07, 1.3714791712449477e-08, -7.786956156955303e-10}),
      size);
  // The fourth root of erfc, for 1 <= |x| <= 5.95; past that erf rounds to 1.
  const Expr root =
      polynomial(min(size, real(x, 5.95)) - 2,
                 {0.26152240610282074,     -0.28886201113320953,    0.09913446629285784,
                  0.006896920539683794,    -0.012226189050683102,   0.0015647448592586495,
                  0.0007508335426835946,   -0.00021932846980058897, -1.7777373009168972e-05,
                  1.3916258696069864e-05,  -5.793143121711335e-07,  -5.490171403600628e-07,
                  6.590445147925364e-08,   1.613651520214217e-08,   -3.4835517697375776e-09,
                  -3.182712956617256e-10,  1.3944394623877455e-10,  -2.5366324591410866e-12,
                  -3.5547351554382318e-12, 5.179899559952385e-13,   -2.3529816834241366e-14});
  const Expr square = root * root;
  return with_sign_of(select(lt(size, 1), near, mul_add(-square, square, real(x, 1))), x);
}

Expr sin_in_f64(const Expr& call, const Capabilities& /*unused*/) {
  return sin_or_cos(Op::sin, call[0]);
}

Expr cos_in_f64(const Expr& call, const Capabilities& /*unused*/) {
  return sin_or_cos(Op::cos, call[0]);
}

Expr tan_in_f64(const Expr& call, const Capabilities& /*unused*/) {
  const Expr size = abs(call[0]);
  const Rounded quarters = round_product(size, 2 / std::numbers::pi_v<long double>, 0);
  const Expr rest = minus_multiple_of_half_pi(size, quarters.value);
  const Expr square = rest * rest;
  const Expr curve =
      polynomial(square, {0.33333333333332776, 0.13333333333414604, 0.05396825392667718,
                          0.021869489608795624, 0.008863219166759395, 0.003592289060680255,
                          0.001454758045629316, 0.0005950645483974684, 0.00022238004882756465,
                          0.00013652554900015664, -2.638667261792139e-05, 8.945313958091315e-05,
                          -4.487713562619083e-05, 2.0863425991038105e-05});
  return tangent_by_quadrant(call[0], quarters.biased, mul_add(rest * square, curve, rest), true);
}

// |x|^y as 2^(y log2 |x|). In base 2 every step is exact where the result and x are powers of two.
Expr pow_in_f64(const Expr& call, const Capabilities& capabilities) {
  const Expr x = abs(call[0]);
  const Expr& y = call[1];
  Pair log2 = precise_log2(x, capabilities);
  log2.high = select(eq(x, 0), real(x, -HUGE_VAL), select(lt(x, real(x, HUGE_VAL)), log2.high, x));
  const Pair t = multiply(log2, {y, real(x, 0)}, capabilities);
  // Beyond this the result is 0 or infinite, and the low part may be NaN.
  const Expr limit = real(x, 1100);
  const Expr bounded = clamp(t.high, real(x, -1100), limit);
  const Rounded n = round_product(bounded, 1, 2 * exponent_bias);
  const Expr fraction = bounded - n.value + select(lt(abs(t.high), limit), t.low, real(x, 0));
  const Expr size =
      scaled(expm1_near_zero_in_f64(fraction * real(x, ln2_v<long double>)), n, capabilities);
  return with_low_powers(call[0], y, with_special_powers(call[0], y, size));
}

}  // namespace stridegen::lower
