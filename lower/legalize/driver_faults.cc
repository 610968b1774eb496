// Operations that some OpenCL or Vulkan driver gets wrong, written so that none does.
#include <cmath>

#include "lower/legalize/passes.h"

namespace stridegen::lower {
namespace {

bool is_zero(const Expr& value) { return value.op() == Op::constant && value->real == 0; }
bool has_zero_operand(const Expr& node) { return is_zero(node[0]) || is_zero(node[1]); }

// lavapipe (Mesa 22.3) takes x - x, x * 0 and 0 / x for 0 even where they are `precise`, and x / 0
// for undefined.
Expr unfoldable(const Expr& node) {
  const Op op = node.op();
  if (op == Op::sub ? node[0] != node[1] : !has_zero_operand(node)) return node;
  const Expr& value = node[is_zero(node[0]) ? 1 : 0];
  const Expr sign = bitcast(node.scalar(), bits_of(node[0]) ^ bits_of(node[1]));
  const Expr magnitude =
      bits_of(value) & make_int(highest(bits_of(value).scalar()) / 2, bits_of(value).type());
  const Expr infinity = bits_of(real(value, HUGE_VAL));
  const Expr is_number =
      op == Op::div ? lt(0, magnitude) && le(magnitude, infinity) : lt(magnitude, infinity);
  const Expr size = real(value, op == Op::div && !is_zero(node[0]) ? HUGE_VAL : 0);
  return select(is_number, with_sign_of(size, sign), real(value, NAN));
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

// Oclgrind 21.10 takes a 64-bit integer to f32 by way of f64. With the bits that f64 lacks folded
// into one, that rounds only once.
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

Expr avoid_driver_faults(const Expr& node, Device device) {
  const Op op = node.op();
  if (device == Device::opencl && op == Op::cast) return rounded_once(node);
  if (device != Device::vulkan) return node;
  if (op == Op::cast) return widened_with_zeros(node);
  if (op == Op::fma && has_zero_operand(node)) return unfoldable(node[0] * node[1]) + node[2];
  const bool may_fold = op == Op::sub || op == Op::mul || op == Op::div;
  return may_fold && is_float(node.scalar()) ? unfoldable(node) : node;
}

}  // namespace stridegen::lower
