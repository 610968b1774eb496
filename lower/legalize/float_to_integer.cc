// Casts of f32 vectors to integers on x86, whose conversions give the lowest i32 for NaN and for
// any value out of range. A saturating pack then needs only the upper clamp. The rounding, the zero
// point and the clamp of a quantisation, u8(clamp(round(x) + 128, 0, 255)), are folded in.
#include <cmath>

#include "lower/legalize/passes.h"
#include "tir/instruction_selection.h"

namespace stridegen::lower {
namespace {

// A constant that is a whole number, and small enough for f32 to add exactly to any 16-bit one.
std::optional<Wide> as_small_whole_number(const Expr& expr) {
  constexpr double largest = 0x1p20;
  const Expr scalar = as_scalar(expr);
  if (scalar.op() != Op::constant) return std::nullopt;
  const long double value = scalar->real;
  if (std::trunc(value) != value || std::abs(value) > largest) return std::nullopt;
  return static_cast<Wide>(value);
}

struct WithConstant {
  Expr operand;
  Wide constant = 0;
};

// The operands of a commutative operation, if one of them is such a constant.
std::optional<WithConstant> split_off_constant(const Expr& node) {
  for (const size_t side : {1, 0}) {
    if (const auto constant = as_small_whole_number(node[side]))
      return WithConstant{node[1 - side], *constant};
  }
  return std::nullopt;
}

// clamp(value + offset, low, high), where `value` is first made whole. NaN gives 0.
struct Quantization {
  Expr value;
  Wide low = 0;
  Wide high = 0;
  Wide offset = 0;
};

Quantization as_quantization(Scalar to, const Expr& value) {
  Quantization found = {value, lowest(to), highest(to)};
  while (found.value.op() == Op::min || found.value.op() == Op::max) {
    const auto bound = split_off_constant(found.value);
    if (!bound) break;
    (found.value.op() == Op::min ? found.high : found.low) =
        std::clamp(bound->constant, found.low, found.high);
    found.value = bound->operand;
  }
  std::optional<WithConstant> sum;
  if (found.value.op() == Op::add) sum = split_off_constant(found.value);
  if (found.value.op() == Op::sub) {
    if (const auto constant = as_small_whole_number(found.value[1]))
      sum = {found.value[0], -*constant};
  }
  if (sum && sum->operand.op() == Op::round) {
    found.value = sum->operand;
    found.offset = sum->constant;
  }
  return found;
}

// The conversion for a value, which does its outermost `round` too, and that conversion's operand.
std::pair<Op, Expr> conversion_for(const Expr& value) {
  if (value.op() == Op::round) return {Op::round_or_lowest, value[0]};
  return {Op::truncate_or_lowest, value};
}

Expr to_narrow_integer(Scalar to, const Expr& value) {
  const auto [whole, low, high, offset] = as_quantization(to, value);
  const auto [conversion, x] = conversion_for(whole);
  const Expr top = real(x, static_cast<long double>(high - offset));
  const Expr bottom = real(x, static_cast<long double>(low - offset));
  Expr clamped = select(lt(top, x), top, x);
  // Adding a negative offset to the lowest i32 would wrap.
  if (low > lowest(to) || offset < 0) clamped = select(lt(bottom, clamped), clamped, bottom);
  Expr result = convert(conversion, Scalar::i32, clamped);
  result = result + make_int(offset, result.type());
  if (low != 0) result = select(is_nan(x), 0, result);
  return convert(Op::saturating_cast, to, result);
}

Expr to_i32(const Expr& value) {
  const auto [conversion, x] = conversion_for(value);
  const Expr converted = convert(conversion, Scalar::i32, x);
  // Inverting the lowest i32 gives the highest.
  const Expr too_large = select(le(real(x, 0x1p31), x), make_int(-1, converted.type()), 0);
  return select(is_nan(x), 0, converted ^ too_large);
}

}  // namespace

Expr by_x86_conversion(const Expr& node, const Capabilities& capabilities) {
  const Scalar to = node.scalar();
  if (node.op() != Op::cast || !is_integer(to) || (bits(to) > 16 && to != Scalar::i32) ||
      instruction_for(convert(Op::truncate_or_lowest, Scalar::i32, node[0]), capabilities) ==
          nullptr)
    return {};
  return to == Scalar::i32 ? to_i32(node[0]) : to_narrow_integer(to, node[0]);
}

}  // namespace stridegen::lower
