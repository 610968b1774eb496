// The scalar and vector types of the IR, and the ranges, rounding and encodings of their values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stridegen::tir {

// A 128-bit integer for constant folding. It holds any value of any integer type, and small sums.
__extension__ using Wide = __int128;

enum class Scalar : uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  // An exact integer: where it is compared or divided, it is known to fit in 64 bits. Only this
  // type enters the index algebra, as the language's own integers wrap.
  index,
  // Memory: an address on the CPU, an opaque object on a device.
  handle,
};

struct Type {
  Scalar scalar = Scalar::index;
  int lanes = 1;

  Type() = default;
  Type(Scalar element, int lane_count = 1) : scalar(element), lanes(lane_count) {}
  bool operator==(const Type&) const = default;

  [[nodiscard]] Type with(Scalar other) const { return {other, lanes}; }
  [[nodiscard]] bool is_vector() const { return lanes > 1; }
};

bool is_float(Scalar type);
bool is_half(Scalar type);  // f16 or bf16
bool is_signed(Scalar type);
bool is_unsigned(Scalar type);
bool is_integer(Scalar type);
int bits(Scalar type);  // in memory: 8 for bool
int bytes(Scalar type);
Scalar integer_type(int bits, bool is_signed);

// Of an integer type or bool.
Wide lowest(Scalar type);
Wide highest(Scalar type);
Wide wrap(Wide value, Scalar type);

// The nearest value of a float type, ties to even.
double round_to(long double value, Scalar type);
// The bits in memory of a value that the float type holds exactly.
uint64_t float_bits(double value, Scalar type);

// DLPack's type code.
int type_code(Scalar type);
// A DLDataType read as one integer. An image's type has no lanes.
int64_t packed_type(Scalar type, int lanes = 1);

std::string to_string(Scalar type);
std::string to_string(Type type);
std::string to_string(Wide value);
// One of the language's types.
std::optional<Scalar> scalar_named(std::string_view name);

}  // namespace stridegen::tir
