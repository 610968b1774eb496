#include "tir/arith/interval.h"

#include <algorithm>

#include "tir/rewrite.h"

namespace stridegen::tir {
namespace {

ValueRange range_of_type(Scalar type) { return {lowest(type), highest(type)}; }

ValueRange range_within(const Expr& expr, int depth_left);

// The range over the unbounded integers, as if the outermost operation could not wrap.
ValueRange exact_range(const Expr& expr, int depth_left) {
  const auto operand = [&](size_t i) { return range_within(expr[i], depth_left - 1); };
  ValueRange any = range_of_type(expr.scalar());
  if (expr.op() == Op::cast) return is_float(expr[0].scalar()) ? any : operand(0);
  if (expr.op() == Op::broadcast) return operand(0);
  const bool is_select = expr.op() == Op::select;
  if (!is_select &&
      (expr->operands.size() != 2 || expr.op() == Op::load || expr[0].scalar() != expr.scalar())) {
    return any;
  }
  const ValueRange a = operand(is_select ? 1 : 0);
  const ValueRange b = operand(is_select ? 2 : 1);
  const bool by_constant = b.low == b.high;
  switch (expr.op()) {
    case Op::select: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    case Op::add: return {a.low + b.low, a.high + b.high};
    case Op::sub: return {a.low - b.high, a.high - b.low};
    case Op::mul: {
      if (a.high > INT64_MAX || b.high > INT64_MAX) return any;
      const auto [low, high] =
          std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::div:
      if (by_constant && b.low > 0) return {floor_div(a.low, b.low), floor_div(a.high, b.low)};
      return a.low >= 0 && b.low >= 0 ? ValueRange{0, a.high} : any;
    case Op::mod: return {std::min<Wide>(0, b.low + 1), std::max<Wide>(0, b.high - 1)};
    case Op::bit_and:
      if (a.low < 0 && b.low < 0) return any;
      return {0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
    case Op::bit_or:
    case Op::bit_xor: {
      Wide ones = 0;
      while (ones < std::max(a.high, b.high)) ones = 2 * ones + 1;
      return a.low >= 0 && b.low >= 0 ? ValueRange{0, ones} : any;
    }
    case Op::shl:
      if (!by_constant || b.low < 0 || b.low >= std::min(bits(expr.scalar()), 60)) return any;
      return {a.low * (Wide{1} << b.low), a.high * (Wide{1} << b.low)};
    case Op::shr:
      if (by_constant && b.low >= 0 && b.low < 64) return {a.low >> b.low, a.high >> b.low};
      return {std::min<Wide>(a.low, 0), std::max<Wide>(a.high, 0)};
    default: return any;
  }
}

ValueRange range_within(const Expr& expr, int depth_left) {
  if (const auto constant = as_integer(expr)) return {*constant, *constant};
  ValueRange any = range_of_type(expr.scalar());
  if (depth_left == 0 || expr.scalar() == Scalar::boolean) return any;
  const ValueRange exact = exact_range(expr, depth_left);
  return exact.low < any.low || exact.high > any.high ? any : exact;
}

class IntervalFinder {
 public:
  explicit IntervalFinder(const Intervals& varying) : found_(varying) {
    for (const auto& [var, interval] : varying) variables_.push_back(var);
  }

  Interval of(const Expr& expr) {
    if (const auto found = found_.find(expr); found != found_.end()) return found->second;
    const bool is_fixed = !expr->reads_memory && !contains_any(expr, variables_);
    return found_[expr] = is_fixed ? Interval{expr, expr} : of_varying(expr);
  }

 private:
  static bool is_point(const Interval& a) { return a.low.defined() && a.low == a.high; }

  static Interval scaled(Op op, const Interval& a, const Expr& factor) {
    const Expr at_low = apply_to_both(op, a.low, factor);
    const Expr at_high = apply_to_both(op, a.high, factor);
    if (const auto constant = as_integer(factor)) {
      return *constant >= 0 ? Interval{at_low, at_high} : Interval{at_high, at_low};
    }
    return {apply_to_both(Op::min, at_low, at_high), apply_to_both(Op::max, at_low, at_high)};
  }

  Interval of_varying(const Expr& expr) {
    switch (expr.op()) {
      case Op::neg: return scaled(Op::mul, of(expr[0]), -1);
      case Op::abs: {
        const Interval a = of(expr[0]);
        return {0, apply_to_both(Op::max, a.high, apply_to_both(Op::mul, a.low, -1))};
      }
      case Op::select: {
        const Interval a = of(expr[1]);
        const Interval b = of(expr[2]);
        return {apply_to_both(Op::min, a.low, b.low), apply_to_both(Op::max, a.high, b.high)};
      }
      case Op::quotient: return of(expr[0] / expr[1]);
      case Op::remainder: return of(expr[0] % expr[1]);
      case Op::add:
      case Op::sub:
      case Op::mul:
      case Op::div:
      case Op::mod:
      case Op::min:
      case Op::max: {
        const Interval a = of(expr[0]);
        return of_binary(expr.op(), a, of(expr[1]));
      }
      default: {
        const ValueRange range = value_range(expr);
        if (range.low < INT32_MIN || range.high > UINT32_MAX) return {};
        return {make_int(range.low, Scalar::index), make_int(range.high, Scalar::index)};
      }
    }
  }

  static Interval of_binary(Op op, const Interval& a, const Interval& b) {
    switch (op) {
      case Op::add: return {apply_to_both(op, a.low, b.low), apply_to_both(op, a.high, b.high)};
      case Op::sub: return {apply_to_both(op, a.low, b.high), apply_to_both(op, a.high, b.low)};
      case Op::min: return {apply_to_both(op, a.low, b.low), apply_to_known(op, a.high, b.high)};
      case Op::max: return {apply_to_known(op, a.low, b.low), apply_to_both(op, a.high, b.high)};
      case Op::mod:
        return {apply_to_both(Op::min, apply_to_both(Op::add, b.low, 1), 0),
                apply_to_both(Op::max, apply_to_both(Op::sub, b.high, 1), 0)};
      default:
        if (is_point(b)) return scaled(op, a, b.low);
        if (op == Op::div) {
          const Expr size = apply_to_both(Op::max, a.high, apply_to_both(Op::mul, a.low, -1));
          return {apply_to_both(Op::mul, size, -1), size};
        }
        if (is_point(a)) return scaled(op, b, a.low);
        if (!b.low.defined() || !b.high.defined()) return {};
        const Interval first = scaled(op, a, b.low);
        const Interval second = scaled(op, a, b.high);
        return {apply_to_both(Op::min, first.low, second.low),
                apply_to_both(Op::max, first.high, second.high)};
    }
  }

  Intervals found_;
  Exprs variables_;
};

}  // namespace

Expr apply_to_both(Op op, const Expr& a, const Expr& b) {
  return a.defined() && b.defined() ? apply(op, {a, b}) : Expr();
}

Expr apply_to_known(Op op, const Expr& a, const Expr& b) {
  return !a.defined() ? b : !b.defined() ? a : apply(op, {a, b});
}

ValueRange value_range(const Expr& expr) { return range_within(expr, 10); }

Interval interval_of(const Expr& expr, const Intervals& varying) {
  return IntervalFinder(varying).of(expr);
}

Interval table_range(const Expr& access) {
  const Buffer& table = access->buffer;
  Interval range;
  const auto number = [](const Expr& constant) {
    return is_float(constant.scalar()) ? constant->real
                                       : static_cast<long double>(constant->integer);
  };
  for (size_t position = 0; position < table->constants.size(); ++position) {
    bool is_read = true;
    Wide rest = position;
    for (size_t axis = table->rank(); axis-- > 0; rest /= table->shape[axis]->integer) {
      const Wide index = rest % table->shape[axis]->integer;
      is_read = is_read && as_integer(access[axis]).value_or(index) == index;
    }
    const Expr& value = table->constants[position];
    if (is_read && (!range.low.defined() || number(value) < number(range.low))) range.low = value;
    if (is_read && (!range.high.defined() || number(value) > number(range.high)))
      range.high = value;
  }
  return range;
}

Intervals intervals_of(const Ranges& ranges, Intervals outer) {
  for (const Range& range : ranges) {
    const Expr last = apply_to_both(Op::sub, interval_of(range.extent, outer).high, 1);
    outer[range.var] = {0, last};
  }
  return outer;
}

}  // namespace stridegen::tir
