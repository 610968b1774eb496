#include "tir/arith/interval.h"

#include <algorithm>

#include "tir/rewrite.h"

namespace stridegen::tir {
namespace {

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
