#include "tir/arith/value_range.h"

#include <algorithm>
#include <bit>

namespace stridegen::tir {
namespace {

// Wider than any type, for a result about which nothing is known.
constexpr ValueRange unbounded = {-(Wide{1} << 100), Wide{1} << 100};

ValueRange sum_of(const ValueRange& a, const ValueRange& b) {
  return {a.low + b.low, a.high + b.high};
}

ValueRange negated(const ValueRange& a) { return {-a.high, -a.low}; }

ValueRange magnitude_of(const ValueRange& a) {
  return {std::max({a.low, -a.high, Wide{0}}), std::max(-a.low, a.high)};
}

ValueRange product_of(const ValueRange& a, const ValueRange& b) {
  if (a.high > INT64_MAX || b.high > INT64_MAX) return unbounded;
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

// (a + rounding) >> count
ValueRange shifted_right(const ValueRange& a, Wide count, Wide rounding = 0) {
  return {(a.low + rounding) >> count, (a.high + rounding) >> count};
}

ValueRange saturated(const ValueRange& a, Scalar type) {
  return {std::clamp(a.low, lowest(type), highest(type)),
          std::clamp(a.high, lowest(type), highest(type))};
}

ValueRange of_binary(Op op, Scalar type, const ValueRange& a, const ValueRange& b) {
  const bool by_constant = b.low == b.high;
  const bool is_count = by_constant && b.low >= 0 && b.low < std::min(bits(type), 60);
  switch (op) {
    case Op::add:
    case Op::widening_add: return sum_of(a, b);
    case Op::sub: return sum_of(a, negated(b));
    case Op::mul:
    case Op::widening_mul: return product_of(a, b);
    case Op::saturating_add: return saturated(sum_of(a, b), type);
    case Op::saturating_sub: return saturated(sum_of(a, negated(b)), type);
    case Op::average: return shifted_right(sum_of(a, b), 1);
    case Op::rounding_average: return shifted_right(sum_of(a, b), 1, 1);
    case Op::rounding_shr:
      return is_count && b.low > 0 ? shifted_right(a, b.low, Wide{1} << (b.low - 1)) : unbounded;
    case Op::mul_high: return shifted_right(product_of(a, b), bits(type));
    case Op::abs_diff: return magnitude_of(sum_of(a, negated(b)));
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::div:
      if (by_constant && b.low > 0) return {floor_div(a.low, b.low), floor_div(a.high, b.low)};
      return a.low >= 0 && b.low >= 0 ? ValueRange{0, a.high} : unbounded;
    case Op::mod: return {std::min<Wide>(0, b.low + 1), std::max<Wide>(0, b.high - 1)};
    case Op::bit_and:
      if (a.low < 0 && b.low < 0) return unbounded;
      return {0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Op::bit_or:
    case Op::bit_xor: {
      Wide ones = 0;
      while (ones < std::max({a.high, b.high, ~a.low, ~b.low})) ones = 2 * ones + 1;
      return {a.low >= 0 && b.low >= 0 ? 0 : ~ones, ones};
    }
    case Op::shl:
      return is_count ? ValueRange{a.low * (Wide{1} << b.low), a.high * (Wide{1} << b.low)}
                      : unbounded;
    case Op::shr:
      if (by_constant && b.low >= 0 && b.low < 64) return shifted_right(a, b.low);
      return hull(a, {0, 0});
    default: return unbounded;
  }
}

// popcount or clz. A negative operand may have every bit set.
ValueRange of_bit_count(Op op, Scalar type, const ValueRange& a) {
  const Wide width = bits(type);
  if (a.low < 0) return {0, width};
  const auto length = [](Wide value) { return Wide{std::bit_width(static_cast<uint64_t>(value))}; };
  if (op == Op::clz) return {width - length(a.high), width - length(a.low)};
  return {std::min<Wide>(a.low, 1), length(a.high)};
}

// For a blend, a * t + b * (total - t) with 0 <= t <= total. Its two weights are not independent,
// so it lies between total * a and total * b.
std::optional<ValueRange> of_blend(const Expr& sum, RangeAnalysis& of) {
  if (sum[0].op() != Op::mul || sum[1].op() != Op::mul) return std::nullopt;
  for (size_t order = 0; order < 8; ++order) {
    const Expr& first = sum[order / 4];
    const Expr& second = sum[1 - order / 4];
    const Expr& weight = first[order % 2];
    const Expr& rest = second[order / 2 % 2];
    const auto total =
        rest.op() == Op::sub && rest[1] == weight ? as_integer(rest[0]) : std::nullopt;
    if (!total || of(weight).low < 0 || of(weight).high > *total) continue;
    return product_of(hull(of(first[1 - order % 2]), of(second[1 - order / 2 % 2])),
                      {*total, *total});
  }
  return std::nullopt;
}

}  // namespace

ValueRange range_of_type(Scalar type) { return {lowest(type), highest(type)}; }

ValueRange hull(const ValueRange& a, const ValueRange& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

ValueRange RangeAnalysis::operator()(const Expr& expr) {
  if (const auto constant = as_integer(expr)) return {*constant, *constant};
  if (expr.scalar() == Scalar::boolean) return {0, 1};
  if (const auto known = knowledge_ ? knowledge_(expr) : std::nullopt) return *known;
  if (has_class(expr.op(), OpClass::leaf, OpClass::load)) return range_of_type(expr.scalar());
  if (const auto found = found_.find(expr); found != found_.end()) return found->second;
  const ValueRange exact = without_wrapping(expr);
  return found_[expr] = exact.fits(expr.scalar()) ? exact : range_of_type(expr.scalar());
}

ValueRange RangeAnalysis::without_wrapping(const Expr& expr) {
  RangeAnalysis& of = *this;
  if (const auto blend = expr.op() == Op::add ? of_blend(expr, of) : std::nullopt) return *blend;
  switch (expr.op()) {
    case Op::cast: return is_float(expr[0].scalar()) ? unbounded : of(expr[0]);
    case Op::saturating_cast: return saturated(of(expr[0]), expr.scalar());
    case Op::neg: return negated(of(expr[0]));
    case Op::abs: return magnitude_of(of(expr[0]));
    case Op::popcount:
    case Op::clz: return of_bit_count(expr.op(), expr.scalar(), of(expr[0]));
    case Op::select: return hull(of(expr[1]), of(expr[2]));
    case Op::reduce: return of_reduction(expr);
    case Op::broadcast:
    case Op::deinterleave:
    case Op::interleave:
    case Op::shuffle: {
      ValueRange all = of(expr[0]);
      for (const Expr& operand : expr->operands) all = hull(all, of(operand));
      return all;
    }
    default:
      using enum OpClass;
      if (expr->operands.size() != 2 ||
          !has_class(expr.op(), arithmetic, shift, bitwise, fixed_point))
        return unbounded;
      const ValueRange left = of(expr[0]);
      return of_binary(expr.op(), expr.scalar(), left, of(expr[1]));
  }
}

// A sum's range also holds each of its partial sums.
ValueRange RangeAnalysis::of_reduction(const Expr& reduction) {
  const Reducer reducer = reduction->reducer;
  if (reducer != Reducer::sum && reducer != Reducer::max && reducer != Reducer::min)
    return unbounded;
  const ValueRange term = (*this)(reduction[0]);
  ValueRange count = {1, 1};
  for (const Range& range : ranges_of(reduction)) {
    const ValueRange extent = (*this)(range.extent);
    count = product_of(count, {std::max<Wide>(extent.low, 0), std::max<Wide>(extent.high, 0)});
  }
  if (reducer == Reducer::sum) return product_of(term, {0, count.high});
  return count.low > 0 ? term : hull(term, (*this)(identity(reducer, reduction.scalar())));
}

ValueRange value_range(const Expr& expr) { return RangeAnalysis()(expr); }

}  // namespace stridegen::tir
