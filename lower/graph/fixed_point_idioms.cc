// Recognises the fixed-point operations of operations.def in ordinary integer arithmetic. Each
// pattern holds over the unbounded integers, so it applies only where range analysis shows that no
// step wraps.
#include <algorithm>
#include <bit>

#include "lower/graph/narrower.h"

namespace stridegen::lower {
namespace {

// The operand beside a constant one, and that constant.
struct WithConstant {
  Expr other;
  Wide constant = 0;
};

std::optional<WithConstant> split_constant(const Expr& expr, Op op) {
  for (size_t side = 0; expr.op() == op && side < 2; ++side) {
    if (const auto constant = as_integer(expr[side]))
      return WithConstant{expr[1 - side], *constant};
  }
  return std::nullopt;
}

// The count of a right shift or of a division by a power of two, which rounds down too. Otherwise
// 0.
int shift_count_of(const Expr& expr) {
  if (expr.op() != Op::shr && expr.op() != Op::div) return 0;
  const Wide by = as_integer(expr[1]).value_or(0);
  if (expr.op() == Op::shr) return by > 0 && by < bits(expr.scalar()) ? static_cast<int>(by) : 0;
  const auto divisor = static_cast<uint64_t>(by);
  return by > 0 && std::has_single_bit(divisor) ? std::countr_zero(divisor) : 0;
}

}  // namespace

bool Narrower::cannot_wrap(const Expr& expr, Op op) {
  return expr.op() == op && ranges_.without_wrapping(expr).fits(expr.scalar());
}

// Whether the value fits the type, and is computed in one that is no wider.
bool Narrower::is_available_as(const Expr& expr, Scalar type) {
  return ranges_(expr).fits(type) && bits(type_for(expr)) <= bits(type);
}

// A sum or product in `type`, of operands that have half its width.
Expr Narrower::as_widening(const Expr& expr, Scalar type) {
  if ((expr.op() != Op::add && expr.op() != Op::mul) || bits(type) == 8) return {};
  const auto is_accumulated = [&](const Expr& operand) {
    return as_accumulated(expr, operand, type).defined();
  };
  if (std::ranges::any_of(expr->operands, is_accumulated)) return {};
  // x86 has dot products of 16 bits only for signed lanes.
  const bool prefers_sign = bits(type) == 32 && is_signed(type);
  for (const bool has_sign : {prefers_sign, !prefers_sign}) {
    const Scalar half = integer_type(bits(type) / 2, has_sign);
    if (!is_available_as(expr[0], half) || !is_available_as(expr[1], half)) continue;
    return cast(type, apply(expr.op() == Op::add ? Op::widening_add : Op::widening_mul,
                            {cast(half, narrowed(expr[0])), cast(half, narrowed(expr[1]))}));
  }
  return {};
}

// Processors multiply 16-bit lanes and add them into 32 bits in one step. So a product in such a
// sum widens as it multiplies, even if it would fit 16 bits.
Expr Narrower::as_accumulated(const Expr& sum, const Expr& term, Scalar type) {
  return sum.op() == Op::add && term.op() == Op::mul && bits(type) == 32 ? as_widening(term, type)
                                                                         : Expr();
}

// Averages, rounding shifts and high multiplies.
Expr Narrower::as_fixed_point_shift(const Expr& expr) {
  const int count = shift_count_of(expr);
  if (count == 0) return {};
  const auto sum = split_constant(expr[0], Op::add);
  const bool rounds =
      sum && sum->constant == Wide{1} << (count - 1) && cannot_wrap(expr[0], Op::add);
  const Expr value = narrowed(rounds ? sum->other : expr[0]);
  // A widening operation's result may have been cast to the other signedness.
  const bool is_recast = value.op() == Op::cast && is_data_integer(value[0]) &&
                         bits(value[0].scalar()) == bits(value.scalar()) &&
                         value_range(value[0]).fits(value.scalar());
  const Expr& wide = is_recast ? value[0] : value;
  if (wide.op() == Op::widening_add && count == 1)
    return apply(rounds ? Op::rounding_average : Op::average, wide->operands);
  const int width = bits(value.scalar());
  if (rounds) {
    const bool gains = width <= 16 || width < bits(type_for(expr[0]));
    return gains && count < width ? apply(Op::rounding_shr, {value, count}) : Expr();
  }
  // No processor has a high multiply for bytes.
  if (wide.op() != Op::widening_mul || width == 16 || count < width / 2) return {};
  return apply(Op::shr, {apply(Op::mul_high, wide->operands), count - width / 2});
}

// A division by a constant, as in alpha blending, whose dividend is too large for a 16-bit high
// multiply. A 32-bit one takes several shuffles. (x + 1/2) / d is at least 1 / 2d from any integer,
// which for a small x is more than its rounding error in f32.
Expr Narrower::as_float_quotient(const Expr& expr) {
  constexpr Wide max_dividend = 1 << 21;
  if (expr.op() != Op::div) return {};
  const Wide divisor = as_integer(expr[1]).value_or(0);
  const ValueRange range = ranges_(expr[0]);
  if (divisor < 3 || divisor > max_dividend ||
      std::has_single_bit(static_cast<uint64_t>(divisor)) || range.low < 0 ||
      range.high <= UINT16_MAX || range.high > max_dividend)
    return {};
  const auto real = [](long double value) { return make_float(value, Scalar::f32); };
  const Expr middle = cast(Scalar::f32, cast(Scalar::i32, narrowed(expr[0]))) + real(0.5L);
  const Expr whole =
      convert(Op::truncate, Scalar::i32, middle * real(1.0L / static_cast<long double>(divisor)));
  return cast(common_type(expr->operands, ranges_(expr)), whole);
}

Expr Narrower::as_abs_diff(const Expr& expr) {
  const Expr& difference = expr[0];
  if (!cannot_wrap(difference, Op::sub)) return {};
  const Scalar type = common_type(difference->operands, ranges_(difference[0]));
  if (bits(type) >= bits(type_for(difference))) return {};
  return apply(Op::abs_diff,
               {cast(type, narrowed(difference[0])), cast(type, narrowed(difference[1]))});
}

// A value that is clamped to constants within a narrower type, and then cast to it.
Expr Narrower::as_saturating(Scalar to, const Expr& value) {
  if (bits(to) >= bits(value.scalar())) return {};
  Expr inner = value;
  std::optional<Wide> low;
  std::optional<Wide> high;
  for (int round = 0; round < 2; ++round) {
    for (const auto& [op, bound] : {std::pair(Op::min, &high), {Op::max, &low}}) {
      const auto parts = bound->has_value() ? std::nullopt : split_constant(inner, op);
      if (!parts) continue;
      *bound = parts->constant;
      inner = parts->other;
    }
  }
  const ValueRange range = ranges_(inner);
  const ValueRange bounds = {low.value_or(range.low), high.value_or(range.high)};
  if (range.fits(to) || bounds.low > bounds.high || !bounds.fits(to)) return {};
  const bool has_own_operands = (cannot_wrap(inner, Op::add) || cannot_wrap(inner, Op::sub)) &&
                                is_available_as(inner[0], to) && is_available_as(inner[1], to);
  Expr result = has_own_operands
                    ? apply(inner.op() == Op::add ? Op::saturating_add : Op::saturating_sub,
                            {cast(to, narrowed(inner[0])), cast(to, narrowed(inner[1]))})
                    : convert(Op::saturating_cast, to, narrowed(inner));
  if (low > lowest(to)) result = max(result, make_int(*low, to));
  if (high && high < highest(to)) result = min(result, make_int(*high, to));
  return result;
}

}  // namespace stridegen::lower
