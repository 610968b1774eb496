// The range reductions that the exponentials and the logarithms share, for f32 and for f64.
#pragma once

#include "lower/legalize/passes.h"

namespace stridegen::lower {

inline bool is_double(const Expr& x) { return x.scalar() == Scalar::f64; }
inline int fraction_bits_of(const Expr& x) { return is_double(x) ? 52 : 23; }
inline int exponent_bias_of(const Expr& x) { return is_double(x) ? 1023 : 127; }

// ---- Exponentials ----

// A whole number, as a float and in the low bits of an integer.
struct Rounded {
  Expr value;
  Expr biased;  // its low bits are value + bias
};

// Rounds to a whole number, by adding 1.5 * 2^23, or 1.5 * 2^52 for f64.
Rounded round_with_bias(const Expr& a, int bias);
// The same for a * factor.
Rounded round_product(const Expr& a, long double factor, int bias);

// ln 2 in two parts. The first has so few bits that its multiples are exact.
long double ln2_high(const Expr& like);
long double ln2_low(const Expr& like);

// x - n ln 2 for a whole n, by Cody and Waite's method.
Expr minus_multiple_of_ln2(const Expr& x, const Expr& n);

// ---- Logarithms ----

// x = m * 2^n, with sqrt(1/2) <= m < sqrt(2).
struct Mantissa {
  Expr m;
  Expr n;
};

// For a positive, finite x.
Mantissa split_exponent(const Expr& x);
// The same with less work, for an x that is not subnormal.
Mantissa split_normal_exponent(const Expr& x);

}  // namespace stridegen::lower
