// sin, cos and tan. All reduce the argument by multiples of pi / 2 in the same way, so a kernel
// that needs two of them for one angle pays little more than for one.
#include <array>
#include <cmath>
#include <numbers>

#include "lower/legalize/functions.h"

namespace stridegen::lower {
namespace {

constexpr long double half_pi = std::numbers::pi_v<long double> / 2;

// An angle as quarters * pi / 2 + rest.
struct Reduced {
  Expr quarters;  // a u32, of which only the two low bits count
  Expr rest;      // an f32 of magnitude 0.8 at most
};

// Cody and Waite's reduction. `parts` add up to pi / 2, and the multiples of all but the last are
// subtracted exactly, or nearly so.
Reduced reduce_cody_waite(const Expr& angle, const std::vector<long double>& parts) {
  const Expr shifter = real(angle, angle.scalar() == Scalar::f32 ? 0x1.8p23 : 0x1.8p52);
  const Expr shifted = mul_add(angle, real(angle, 1 / half_pi), shifter);
  const Expr quarters = shifted - shifter;
  Expr rest = angle;
  for (const long double part : parts) rest = mul_add(quarters, real(angle, -part), rest);
  return {cast(Scalar::u32, bits_of(shifted)), cast(Scalar::f32, rest)};
}

// The 64 bits of 1 / (2 pi) that follow the first `skipped` ones, for `skipped` from -32 to 127.
std::array<Expr, 2> bits_of_inverse_two_pi(const Expr& skipped) {
  constexpr std::array<int64_t, 7> words = {0,          0x28BE60DB, 0x9391054A, 0x7F09D5F4,
                                            0x7D4D3770, 0x36D8A566, 0x4F10E410};
  const Expr position = skipped + 32;
  const auto word = [&](size_t further) {
    Expr chosen = make_int(words.at(further), position.type());
    for (size_t first = 1; first + 2 < words.size(); ++first)
      chosen =
          select(le(static_cast<int>(32 * first), position), words.at(first + further), chosen);
    return chosen;
  };
  const Expr shift = position & 31;
  const auto window = [&](size_t further) {
    // In two steps, since a shift by 32 is undefined.
    const Expr next = apply(Op::shr_in_range, {shift_right(word(further + 1), 1), 31 - shift});
    return apply(Op::shl_in_range, {word(further), shift}) | next;
  };
  return {window(0), window(1)};
}

// Payne and Hanek's reduction to -pi...pi, in 32-bit integers, for a `size` of 1 or more. The
// argument is mantissa * 2^exponent, so the first `exponent` bits of 1 / (2 pi) contribute only
// whole periods.
Expr reduce_payne_hanek(const Expr& size) {
  const Expr word = bits_of(size);
  const Expr mantissa = (word & 0x7FFFFF) | 0x800000;
  const auto [high, low] = bits_of_inverse_two_pi(shift_right(word, 23) - 150);
  // In units of 2^-32 periods, so that whole periods wrap away. A byte times the mantissa fits in a
  // word.
  Expr phase = mantissa * high;
  for (const int position : {8, 16, 24})
    phase = phase + shift_right(mantissa * (shift_right(low, 32 - position) & 0xFF), position);
  const Expr angle =
      cast(Scalar::f32, cast(Scalar::i32, phase)) * real(size, 4 * half_pi * 0x1p-32L);
  return select(is_infinite(size), real(size, NAN), angle);
}

// Without f64, which a device may lack. The remainder's error is small in absolute terms only.
Reduced reduced_on_device(const Expr& size) {
  const Expr angle =
      apply(Op::select_rare, {lt(real(size, 0x1p16), size), reduce_payne_hanek(size), size});
  constexpr long double high = 0x1.92p0L;
  constexpr long double middle = 0x1.FCp-12L;
  return reduce_cody_waite(angle, {high, middle, half_pi - high - middle});
}

// A fused multiply-add does not round its product, so each part can have all 24 bits.
Reduced reduced_on_cpu(const Expr& size, const Capabilities& capabilities) {
  if (capabilities.has_fma)
    return reduce_cody_waite(size, {0x1.921FB6p0L, -0x1.777A5Cp-25L, -0x1.EE59DAp-50L});
  return reduce_cody_waite(cast(Scalar::f64, size), {0x1.921FB544p0L, 0x1.0B4611A626331p-34L});
}

Reduced reduced(const Expr& x, const Capabilities& capabilities) {
  return capabilities.is_gpu() ? reduced_on_device(abs(x)) : reduced_on_cpu(abs(x), capabilities);
}

// Further out, the CPU's reduction needs more digits of pi than it has, and libm has them.
Expr or_by_libm(Op op, const Expr& x, const Expr& value) {
  return apply(Op::select_rare, {lt(real(x, 0x1p19), abs(x)), apply(op, {x}), value});
}

Expr sin_or_cos(Op op, const Expr& x, const Capabilities& capabilities) {
  const auto [quarters, rest] = reduced(x, capabilities);
  // |rest| <= 0.8. The cosine is 1 plus what is never positive, so no result exceeds 1.
  const Expr square = rest * rest;
  const Expr sine = mul_add(
      rest * square, polynomial(square, {-0.166666538, 0.00833207089, -0.00019503053}), rest);
  const Expr cosine = polynomial(square, {1, -0.5, 0.0416666158, -0.00138865097, 2.43676877e-05});
  return sine_by_quadrant(op, x, quarters, sine, cosine, !capabilities.is_gpu());
}

}  // namespace

Expr sine_by_quadrant(Op op, const Expr& x, const Expr& quarters, const Expr& sine,
                      const Expr& cosine, bool has_libm) {
  // cos x is sin(|x| + pi / 2), and sin x is sin |x| with the sign of x.
  const int width = bits(x.scalar());
  const Expr quadrant = op == Op::cos ? quarters + 1 : quarters;
  const Expr negated = shift_left(quadrant, width - 2);
  const Expr signs = op == Op::cos ? negated : negated ^ bits_of(x);
  const Expr value =
      bitcast(x.scalar(), bits_of(select(eq(quadrant & 1, 0), sine, cosine)) ^
                              (signs & make_int(Wide{1} << (width - 1), signs.type())));
  return has_libm ? or_by_libm(op, x, value) : value;
}

Expr tangent_by_quadrant(const Expr& x, const Expr& quarters, const Expr& tangent, bool has_libm) {
  const Expr of_size = select(eq(quarters & 1, 0), tangent, -1 / tangent);
  const Expr value = bitcast(x.scalar(), bits_of(of_size) ^ (bits_of(x) ^ bits_of(abs(x))));
  return has_libm ? or_by_libm(Op::tan, x, value) : value;
}

Expr tan_of(const Expr& call, const Capabilities& capabilities) {
  const auto [quarters, rest] = reduced(call[0], capabilities);
  const Expr square = rest * rest;
  const Expr curve = polynomial(square, {0.33333355, 0.13332425, 0.054087278, 0.021139223,
                                         0.011210037, -0.0003886752, 0.0046136854});
  return tangent_by_quadrant(call[0], quarters, mul_add(rest * square, curve, rest),
                             !capabilities.is_gpu());
}

Expr sin_of(const Expr& x, const Capabilities& capabilities) {
  return sin_or_cos(Op::sin, x, capabilities);
}

Expr cos_of(const Expr& x, const Capabilities& capabilities) {
  return sin_or_cos(Op::cos, x, capabilities);
}

}  // namespace stridegen::lower
