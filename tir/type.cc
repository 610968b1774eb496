#include "tir/type.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include "tir/diagnostic.h"

namespace stridegen::tir {
namespace {

enum Code : uint8_t { signed_code = 0, unsigned_code = 1, float_code = 2, handle_code = 3 };
constexpr int bfloat_code = 4;
constexpr int bool_code = 6;

struct Row {
  const char* name;
  int code;
  int bits;
  int precision = 0;  // significant bits of a float
};

constexpr std::array<Row, 15> rows = {{
    {"bool", bool_code, 8},
    {"i8", signed_code, 8},
    {"i16", signed_code, 16},
    {"i32", signed_code, 32},
    {"i64", signed_code, 64},
    {"u8", unsigned_code, 8},
    {"u16", unsigned_code, 16},
    {"u32", unsigned_code, 32},
    {"u64", unsigned_code, 64},
    {"f16", float_code, 16, 11},
    {"bf16", bfloat_code, 16, 8},
    {"f32", float_code, 32, 24},
    {"f64", float_code, 64, 53},
    {"index", signed_code, 64},
    {"handle", handle_code, 64},
}};

const Row& row(Scalar type) { return rows.at(static_cast<size_t>(type)); }

int largest_exponent(Scalar type) { return (1 << (bits(type) - row(type).precision - 1)) - 1; }

}  // namespace

bool is_float(Scalar type) { return row(type).precision != 0; }
bool is_half(Scalar type) { return is_float(type) && bits(type) == 16; }
bool is_signed(Scalar type) { return row(type).code == signed_code; }
bool is_unsigned(Scalar type) { return row(type).code == unsigned_code; }
bool is_integer(Scalar type) { return is_signed(type) || is_unsigned(type); }
int bits(Scalar type) { return row(type).bits; }
int bytes(Scalar type) { return bits(type) / 8; }
int type_code(Scalar type) { return row(type).code; }

int64_t packed_type(Scalar type, int lanes) {
  return type_code(type) | bits(type) << 8 | lanes << 16;
}

Scalar integer_type(int bits, bool is_signed) {
  const auto* found = std::ranges::find_if(rows, [&](const Row& each) {
    return each.bits == bits && each.code == (is_signed ? signed_code : unsigned_code);
  });
  expect(found != rows.end(), "no integer type has this width");
  return static_cast<Scalar>(found - rows.begin());
}

Wide lowest(Scalar type) { return is_signed(type) ? -(Wide{1} << (bits(type) - 1)) : 0; }

Wide highest(Scalar type) {
  return type == Scalar::boolean ? 1 : lowest(type) + (Wide{1} << bits(type)) - 1;
}

Wide wrap(Wide value, Scalar type) {
  if (type == Scalar::boolean) return value != 0 ? 1 : 0;
  const Wide modulus = Wide{1} << bits(type);
  const Wide low_bits = value & (modulus - 1);
  return low_bits > highest(type) ? low_bits - modulus : low_bits;
}

double round_to(long double value, Scalar type) {
  if (!std::isfinite(value) || value == 0) return static_cast<double>(value);
  const int largest = largest_exponent(type);
  const int unit = std::max(std::ilogb(value), 1 - largest) - (row(type).precision - 1);
  const long double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
  if (rounded != 0 && std::ilogb(rounded) > largest) return value > 0 ? HUGE_VAL : -HUGE_VAL;
  return static_cast<double>(rounded);
}

uint64_t float_bits(double value, Scalar type) {
  if (type == Scalar::f64) return std::bit_cast<uint64_t>(value);
  auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == Scalar::f32) return single;
  if (type == Scalar::bf16) return single >> 16;
  const uint32_t sign = (single >> 16) & 0x8000;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7E00 : 0x7C00);
  // Scaled so that f16's exponents, subnormal ones too, land on f32's.
  return sign | (std::bit_cast<uint32_t>(static_cast<float>(std::abs(value) * 0x1p-112)) >> 13);
}

std::string to_string(Scalar type) { return row(type).name; }

std::string to_string(Type type) {
  return type.is_vector() ? fmt::format("{}x{}", row(type.scalar).name, type.lanes)
                          : to_string(type.scalar);
}

std::string to_string(Wide value) { return fmt::format("{}", value); }

std::optional<Scalar> scalar_named(std::string_view name) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto type = static_cast<Scalar>(i);
    if (name == rows.at(i).name && type != Scalar::index && type != Scalar::handle) return type;
  }
  return std::nullopt;
}

}  // namespace stridegen::tir
