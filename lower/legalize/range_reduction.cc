#include "lower/legalize/range_reduction.h"

#include <cmath>
#include <numbers>

#include "lower/legalize/functions.h"

namespace stridegen::lower {
namespace {

Expr shifter_for(const Expr& a, int bias) {
  return real(a, std::ldexp(1.5L, fraction_bits_of(a)) + bias);
}

Mantissa split_f32(const Expr& x) {
  constexpr int sqrt_half = 0x3F3504F3;
  const Expr word = bitcast(Scalar::i32, x);
  const Expr exponent = shift_right(word - sqrt_half, 23);
  return {bitcast(Scalar::f32, word - shift_left(exponent, 23)), cast(Scalar::f32, exponent)};
}

// AVX2 can neither convert 64-bit integers nor shift their sign, so the exponent is read with a
// bias, and is placed in the fraction of 2^52. `offset` is what to subtract from that.
Mantissa split_f64(const Expr& x, const Expr& offset) {
  constexpr int64_t one = int64_t{1023} << 52;
  constexpr int64_t sqrt_half = 0x3FE6A09E667F3BCD;
  const Expr word = bits_of(x);
  const Expr biased = shift_right(word + (one - sqrt_half), 52);
  return {bitcast(Scalar::f64, word - shift_left(biased, 52) + one),
          bitcast(Scalar::f64, biased | bits_of(real(x, 0x1p52))) - offset};
}

constexpr long double f64_offset = 0x1p52L + 1023;

}  // namespace

Rounded round_with_bias(const Expr& a, int bias) {
  const Expr shifter = shifter_for(a, bias);
  const Expr shifted = a + shifter;
  return {shifted - shifter, bits_of(shifted)};
}

Rounded round_product(const Expr& a, long double factor, int bias) {
  const Expr shifter = shifter_for(a, bias);
  const Expr shifted = mul_add(a, real(a, factor), shifter);
  return {shifted - shifter, bits_of(shifted)};
}

long double ln2_high(const Expr& like) { return is_double(like) ? 0x1.62E42FEFA2p-1 : 0.693359375; }

long double ln2_low(const Expr& like) {
  return is_double(like) ? 0x1.9EF35793C7673p-41
                         : std::numbers::ln2_v<long double> - ln2_high(like);
}

Expr minus_multiple_of_ln2(const Expr& x, const Expr& n) {
  return mul_add(n, real(x, -ln2_low(x)), mul_add(n, real(x, -ln2_high(x)), x));
}

Mantissa split_exponent(const Expr& x) {
  const int lift = is_double(x) ? 54 : 24;
  const Expr is_tiny = lt(x, real(x, std::ldexp(1.0L, 1 - exponent_bias_of(x))));
  const Expr normal = select(is_tiny, x * real(x, std::ldexp(1.0L, lift)), x);
  if (is_double(x))
    return split_f64(normal, select(is_tiny, real(x, f64_offset + lift), real(x, f64_offset)));
  const auto [m, n] = split_f32(normal);
  return {m, n - select(is_tiny, real(x, lift), real(x, 0))};
}

Mantissa split_normal_exponent(const Expr& x) {
  return is_double(x) ? split_f64(x, real(x, f64_offset)) : split_f32(x);
}

}  // namespace stridegen::lower
