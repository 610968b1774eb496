// The evaluator's numbers. None of this arithmetic is shared with the compiler.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "tir/type.h"

namespace stridegen::te {

// A number, and how far from it the language lets a kernel's result lie: sums may be reordered,
// products may fuse, and functions have error bounds. Its type is known from where it stands.
struct Estimate {
  // The smallest error that is not 0. It marks a value that need not match bit for bit: a zero of
  // either sign, a NaN with any payload, or an overflow that a wider intermediate might avoid.
  static constexpr double tiny_error = std::numeric_limits<double>::denorm_min();
  // Any result will do, as after a comparison that rounding errors could decide either way.
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  uint64_t bits = 0;  // as in memory, zero-extended
  double error = 0;   // absolute; for an integer or a bool, 0 or `unbounded`

  [[nodiscard]] bool is_known() const { return error != unbounded; }
};

inline constexpr Estimate unknown_value = {0, Estimate::unbounded};

Estimate from_integer(tir::Wide number, tir::Scalar type);  // wraps; for integer types and bool
tir::Wide to_integer(Estimate value, tir::Scalar type);
Estimate from_real(long double number, tir::Scalar type);  // nearest even; for float types
double to_real(Estimate value, tir::Scalar type);          // for any type

// The distance between the float type's neighbouring values, at this magnitude.
double spacing(double magnitude, tir::Scalar type);
double min_normal(tir::Scalar type);
double greatest_finite(tir::Scalar type);

// Whether `got` is a result that the language allows where the evaluator found `expected`.
bool allows(Estimate expected, Estimate got, tir::Scalar type);

std::string to_string(Estimate value, tir::Scalar type);

}  // namespace stridegen::te
