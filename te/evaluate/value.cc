// Conversions between bit patterns and numbers, with software rounding for every float type, and
// the comparison of a result with its error bound.
#include "te/evaluate/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include "tir/diagnostic.h"

namespace stridegen::te {
namespace {

using tir::Scalar;

struct Format {
  int fraction_bits;
  int exponent_bits;

  [[nodiscard]] int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] uint64_t sign() const { return uint64_t{1} << (fraction_bits + exponent_bits); }
  [[nodiscard]] uint64_t unit() const { return uint64_t{1} << fraction_bits; }
  [[nodiscard]] uint64_t infinity() const { return sign() - unit(); }
};

Format format_of(Scalar type) {
  switch (type) {
    case Scalar::f16: return {10, 5};
    case Scalar::bf16: return {7, 8};
    case Scalar::f32: return {23, 8};
    case Scalar::f64: return {52, 11};
    default: throw InternalError("only a float type has a format");
  }
}

uint64_t encode_half(long double number, Format format) {
  const uint64_t sign = std::signbit(number) ? format.sign() : 0;
  if (std::isnan(number)) return sign | format.infinity() | format.unit() / 2;
  if (std::isinf(number)) return sign | format.infinity();
  if (number == 0) return sign;
  const int exponent = std::max(std::ilogb(number), 1 - format.bias());
  // The leading one, or a carry out of the fraction, adds itself to the exponent field.
  const auto significand = static_cast<uint64_t>(
      std::nearbyint(std::ldexp(std::fabs(number), format.fraction_bits - exponent)));
  const uint64_t magnitude = (exponent + format.bias() - 1) * format.unit() + significand;
  return sign | std::min(magnitude, format.infinity());
}

double decode_half(uint64_t bits, Format format) {
  const uint64_t magnitude = bits & (format.sign() - 1);
  const auto field = static_cast<int>(magnitude >> format.fraction_bits);
  const uint64_t significand = magnitude % format.unit() + (field > 0 ? format.unit() : 0);
  double number = std::ldexp(static_cast<double>(significand),
                             std::max(field, 1) - format.bias() - format.fraction_bits);
  if (magnitude >= format.infinity()) number = magnitude == format.infinity() ? INFINITY : NAN;
  return bits & format.sign() ? -number : number;
}

}  // namespace

Estimate from_integer(tir::Wide number, Scalar type) {
  if (type == Scalar::boolean) return {number != 0};
  return {static_cast<uint64_t>(number) & (~uint64_t{0} >> (64 - tir::bits(type)))};
}

tir::Wide to_integer(Estimate value, Scalar type) {
  switch (type) {
    case Scalar::boolean: return value.bits != 0;
    case Scalar::i8: return static_cast<int8_t>(value.bits);
    case Scalar::i16: return static_cast<int16_t>(value.bits);
    case Scalar::i32: return static_cast<int32_t>(value.bits);
    case Scalar::i64:
    case Scalar::index: return static_cast<int64_t>(value.bits);
    default: return value.bits;
  }
}

Estimate from_real(long double number, Scalar type) {
  switch (type) {
    case Scalar::f32: return {std::bit_cast<uint32_t>(static_cast<float>(number))};
    case Scalar::f64: return {std::bit_cast<uint64_t>(static_cast<double>(number))};
    default: return {encode_half(number, format_of(type))};
  }
}

double to_real(Estimate value, Scalar type) {
  switch (type) {
    case Scalar::f16:
    case Scalar::bf16: return decode_half(value.bits, format_of(type));
    case Scalar::f32: return std::bit_cast<float>(static_cast<uint32_t>(value.bits));
    case Scalar::f64: return std::bit_cast<double>(value.bits);
    default: return static_cast<double>(to_integer(value, type));
  }
}

double spacing(double magnitude, Scalar type) {
  constexpr uint64_t exponent_field = uint64_t{0x7FF} << 52;
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(magnitude) & exponent_field);
  return std::max(power, min_normal(type)) / static_cast<double>(format_of(type).unit());
}

double min_normal(Scalar type) {
  return type == Scalar::f16 ? 0x1p-14 : type == Scalar::f64 ? 0x1p-1022 : 0x1p-126;
}

double greatest_finite(Scalar type) { return to_real({format_of(type).infinity() - 1}, type); }

bool allows(Estimate expected, Estimate got, Scalar type) {
  if (!expected.is_known() || expected.bits == got.bits) return true;
  if (!tir::is_float(type)) return false;
  const double wanted = to_real(expected, type);
  const double found = to_real(got, type);
  if (std::isnan(wanted)) return std::isnan(found);
  if (expected.error == 0) return false;
  return wanted == found || std::fabs(wanted - found) <= expected.error;
}

std::string to_string(Estimate value, Scalar type) {
  if (!value.is_known()) return "anything";
  if (type == Scalar::boolean && value.bits <= 1) return value.bits ? "true" : "false";
  if (!tir::is_float(type)) {
    return tir::is_signed(type) ? std::to_string(static_cast<int64_t>(to_integer(value, type)))
                                : std::to_string(value.bits);
  }
  const double number = to_real(value, type);
  const std::string text = type == Scalar::f64 ? fmt::format("{}", number)
                                               : fmt::format("{}", static_cast<float>(number));
  return value.error > Estimate::tiny_error ? fmt::format("{} (within {:.3g})", text, value.error)
                                            : text;
}

}  // namespace stridegen::te
