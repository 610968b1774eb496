// Workarounds for operations that some OpenCL or Vulkan driver miscompiles.
#include <cmath>

#include "lower/legalize/passes.h"
#include "tir/rewrite.h"

namespace stridegen::lower {
namespace {

Expr magnitude_of(const Expr& value) {
  const Expr word = bits_of(value);
  return word & make_int(highest(word.scalar()) / 2, word.type());
}

// The condition that the driver's compiler sees a constant zero here. It folds more constants than
// stridegen does, so for a constant expression the test is left in the code for it to fold.
Expr is_known_zero(const Expr& value) {
  if (value.op() == Op::constant) return make_bool(value->real == 0, value.lanes());
  bool is_fixed = true;
  walk(value, [&](const Expr& part) {
    is_fixed = is_fixed && part.op() != Op::variable && part.op() != Op::load;
    return is_fixed;
  });
  return is_fixed ? eq(magnitude_of(value), 0) : make_bool(false, value.lanes());
}

bool may_have_zero_operand(const Expr& node) {
  return !is_false(is_known_zero(node[0]) || is_known_zero(node[1]));
}

// The result of x * 0, 0 / x, x / 0 or x - x, built with integer operations. `value` is x, and
// `size` is the result's magnitude unless that is NaN.
Expr from_bits(const Expr& node, const Expr& value, long double size) {
  const Expr sign = bitcast(node.scalar(), bits_of(node[0]) ^ bits_of(node[1]));
  const Expr magnitude = magnitude_of(value);
  const Expr infinity = bits_of(real(value, HUGE_VAL));
  const Expr is_number =
      node.op() == Op::div ? lt(0, magnitude) && le(magnitude, infinity) : lt(magnitude, infinity);
  return select(is_number, with_sign_of(real(value, size), sign), real(value, NAN));
}

// Vulkan defines an f32 division only for divisors up to 2^126. NVIDIA multiplies by the
// reciprocal, which past that is flushed to 0, so that x / x is 0 and inf / x is NaN. Such operands
// are scaled down first.
Expr with_divisor_in_range(const Expr& node) {
  constexpr double max_divisor = 0x1p126;
  const Expr& divisor = node[1];
  if (node.op() != Op::div || node.scalar() != Scalar::f32 ||
      (divisor.op() == Op::constant && std::abs(divisor->real) <= max_divisor))
    return node;
  const Expr scale =
      select(lt(real(node, max_divisor), abs(divisor)), real(node, 0.25), real(node, 1));
  return node[0] * scale / (divisor * scale);
}

// lavapipe (Mesa 22.3) folds x - x, x * 0 and 0 / x to 0 even where they are `precise`, which loses
// NaN and the sign of zero. It also treats x / 0 as undefined.
Expr unfoldable(const Expr& node) {
  if (node.op() == Op::sub) return node[0] == node[1] ? from_bits(node, node[0], 0) : node;
  Expr plain = with_divisor_in_range(node);
  if (!may_have_zero_operand(node)) return plain;
  const Expr by_zero = from_bits(node, node[0], node.op() == Op::div ? HUGE_VAL : 0);
  return select(is_known_zero(node[0]), from_bits(node, node[1], 0),
                select(is_known_zero(node[1]), by_zero, plain));
}

// lavapipe (Mesa 22.3) compares a sign-extended int with a constant as if it were unsigned, so the
// value is offset and extended with zeros instead.
Expr widened_with_zeros(const Expr& node) {
  const Expr& value = node[0];
  const bool is_narrow =
      bits(value.scalar()) < 64 || (value.scalar() == Scalar::index && value.op() != Op::variable);
  if ((node.scalar() != Scalar::i64 && node.scalar() != Scalar::u64) ||
      !is_signed(value.scalar()) || !is_narrow)
    return node;
  constexpr int64_t offset = int64_t{1} << 31;
  return cast(node.scalar(), cast(Scalar::u32, value) ^ offset) - offset;
}

// Mesa 26 makes one conversion of f64(f32(x)), which loses the rounding. It does not look through
// an operation on the bits, here one that changes only the payload of a NaN.
Expr widened_as_rounded(const Expr& node) {
  const Expr& value = node[0];
  if (node.scalar() != Scalar::f64 || value.op() == Op::load) return node;
  return cast(Scalar::f64, bitcast(Scalar::f32, bits_of(value) | cast(Scalar::u32, is_nan(value))));
}

// lavapipe (Mesa 22.3) loses the sign of zero in trunc, and leaves a large double's fraction.
Expr truncated_by_floor(const Expr& node) {
  return with_sign_of(apply(Op::floor, {abs(node[0])}), node[0]);
}

// Oclgrind 21.10 converts a 64-bit integer to f32 by way of f64, which rounds twice. Collapsing the
// bits that f64 lacks into a sticky bit makes the first conversion exact.
Expr rounded_once(const Expr& node) {
  const Expr& value = node[0];
  if (node.scalar() != Scalar::f32 ||
      (value.scalar() != Scalar::i64 && value.scalar() != Scalar::u64))
    return node;
  constexpr int64_t lost = 0x7FF;
  const Expr is_large =
      le(int64_t{1} << 53, cast(Scalar::u64, is_signed(value.scalar()) ? abs(value) : value));
  return cast(Scalar::f32,
              select(is_large && ne(value & lost, 0), (value & ~lost) | (lost + 1), value));
}

}  // namespace

Expr avoid_driver_bugs(const Expr& node, Device device) {
  const Op op = node.op();
  if (device == Device::opencl && op == Op::cast) return rounded_once(node);
  if (device != Device::vulkan) return node;
  if (op == Op::cast)
    return is_float(node[0].scalar()) ? widened_as_rounded(node) : widened_with_zeros(node);
  if (op == Op::trunc) return truncated_by_floor(node);
  if (op == Op::fma && may_have_zero_operand(node)) return unfoldable(node[0] * node[1]) + node[2];
  const bool may_fold = op == Op::sub || op == Op::mul || op == Op::div;
  return may_fold && is_float(node.scalar()) ? unfoldable(node) : node;
}

}  // namespace stridegen::lower
