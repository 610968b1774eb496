// What the index algebra is tested against: a plain evaluator, and random expressions for it.
#pragma once

#include <algorithm>
#include <random>
#include <stdexcept>
#include <vector>

#include "tir/print.h"

namespace stridegen::tir {

// Values of variables.
struct Point {
  std::vector<std::pair<Var, Wide>> values;

  [[nodiscard]] Point with(const Var& var, Wide value) const {
    Point more = *this;
    more.values.emplace_back(var, value);
    return more;
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const auto& [var, value] : values) all += " " + var->name + "=" + to_string(value);
    return all;
  }

  // It shares no arithmetic with the library. An index is exact, and other integers wrap.
  Wide operator()(const Expr& expr) const {
    const Wide value = exact(expr);
    const Scalar type = expr.scalar();
    if (type == Scalar::index) return value;
    if (type == Scalar::boolean) return value != 0;
    const Wide size = Wide{1} << bits(type);
    const Wide low_bits = value & (size - 1);
    return is_signed(type) && low_bits >= size / 2 ? low_bits - size : low_bits;
  }

 private:
  static Wide rounded_down(Wide a, Wide b) {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
  }

  [[nodiscard]] Wide exact(const Expr& expr) const {
    if (expr.op() == Op::constant) return expr->integer;
    for (const auto& [var, value] : values) {
      if (var->id == expr->id) return value;
    }
    if (expr->operands.empty()) throw std::logic_error("no value for " + to_string(expr));
    const Wide a = (*this)(expr[0]);
    if (expr.op() == Op::select) return (*this)(expr[a != 0 ? 1 : 2]);
    const Wide b = expr->operands.size() > 1 ? (*this)(expr[1]) : 0;
    const bool shifts_out = b < 0 || b >= bits(expr.scalar());
    const auto overflows = [](Wide value) { return value < INT64_MIN || value > INT64_MAX; };
    switch (expr.op()) {
      case Op::cast: return a;
      case Op::add: return a + b;
      case Op::sub: return a - b;
      case Op::mul: return a * b;
      case Op::div: return rounded_down(a, b);
      case Op::mod: return b == 0 ? 0 : a - b * rounded_down(a, b);
      case Op::neg: return -a;
      case Op::abs: return a < 0 ? -a : a;
      case Op::min: return a < b ? a : b;
      case Op::max: return a < b ? b : a;
      case Op::shl: return shifts_out ? 0 : a * (Wide{1} << b);
      case Op::shr: return a >> (shifts_out ? 100 : b);
      case Op::bit_and:
      case Op::logical_and: return a & b;
      case Op::bit_or:
      case Op::logical_or: return a | b;
      case Op::bit_xor: return a ^ b;
      case Op::bit_not: return ~a;
      case Op::logical_not: return a == 0;
      case Op::eq: return a == b;
      case Op::ne: return a != b;
      case Op::lt: return a < b;
      case Op::le: return a <= b;
      case Op::add_overflows: return overflows(a + b);
      case Op::sub_overflows: return overflows(a - b);
      case Op::mul_overflows: return overflows(a * b);
      default: throw std::logic_error("cannot evaluate " + to_string(expr));
    }
  }
};

using Points = std::vector<Point>;

// Each of `points` with each value from `begin` up to `end`, which is left out.
inline Points spread(const Points& points, const Var& var, const Expr& begin, const Expr& end) {
  Points all;
  for (const Point& point : points) {
    for (Wide value = point(begin), last = point(end); value < last; ++value) {
      all.push_back(point.with(var, value));
    }
  }
  return all;
}

inline Points spread(Points points, const Ranges& ranges) {
  for (const Range& range : ranges) points = spread(points, range.var, 0, range.extent);
  return points;
}

// Operands are generated inside braces, which fixes their order on every compiler.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }

  template <class Item>
  Item pick(const std::vector<Item>& items) {
    return items[engine_() % items.size()];
  }

  Expr affine(const Exprs& vars, int steepest = 3) {
    Expr sum = between(-4, 4);
    for (const Var& var : vars) {
      if (!one_in(3)) sum = sum + var * between(-steepest, steepest);
    }
    return sum;
  }

  Expr index(const Exprs& vars, int depth) {
    if (depth == 0) return one_in(4) ? Expr(between(-3, 8)) : pick(vars);
    const auto part = [&] { return index(vars, between(0, depth - 1)); };
    const auto divisor = [&] { return pick<int>({2, 2, 3, 4, 4, 6, 8, -2, 0}); };
    switch (between(0, 10)) {
      case 0: return apply(pick<Op>({Op::neg, Op::abs}), {part()});
      case 1: return apply(Op::select, {condition(vars, depth - 1), part(), part()});
      case 2: return apply(Op::add, {apply(Op::mul, {part(), divisor()}), part()});
      case 3: return affine(vars, 4);
      case 4:
      case 5:
      case 6: {
        const Op op = pick<Op>({Op::div, Op::mod});
        return apply(op, {index(vars, depth - 1), one_in(4) ? part() : Expr(divisor())});
      }
      case 7: {
        const Exprs split = {part(), one_in(3) ? pick(vars) : Expr(divisor())};
        return split[0] / split[1] * split[1] + split[0] % split[1];
      }
      default: {
        const Op op = pick<Op>({Op::add, Op::sub, Op::mul, Op::min, Op::max});
        return apply(op, {index(vars, depth - 1), part()});
      }
    }
  }

  Expr condition(const Exprs& vars, int depth) {
    if (depth > 0 && one_in(4)) {
      const Op op = pick<Op>({Op::logical_and, Op::logical_or});
      const Expr both = apply(op, {condition(vars, depth - 1), condition(vars, depth - 1)});
      return one_in(3) ? !both : both;
    }
    const Op op = pick<Op>({Op::lt, Op::lt, Op::le, Op::le, Op::eq, Op::ne});
    return apply(op, {index(vars, depth), index(vars, between(0, depth))});
  }

  // Of a type of up to 32 bits, from `vars` of any such types.
  Expr wrapping(Scalar type, const Exprs& vars, int depth) {
    if (depth == 0) {
      if (!one_in(3)) return cast(type, pick(vars));
      return make_int(pick<int>({0, 1, 2, 3, 7, 15, 100, 255, -1, -128, 32767}), type);
    }
    const auto part = [&] { return wrapping(type, vars, between(0, depth - 1)); };
    switch (between(0, 7)) {
      case 0: return cast(type, wrapping(narrow_type(), vars, depth - 1));
      case 1: return apply(Op::select, {apply(Op::lt, {part(), part()}), part(), part()});
      case 2: return apply(pick<Op>({Op::neg, Op::abs, Op::bit_not}), {part()});
      default: {
        const Op op = pick<Op>({Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::min, Op::max,
                                Op::shl, Op::shr, Op::bit_and, Op::bit_or, Op::bit_xor});
        return apply(op, {part(), part()});
      }
    }
  }

  Scalar narrow_type() {
    return pick<Scalar>(
        {Scalar::i8, Scalar::u8, Scalar::i16, Scalar::u16, Scalar::i32, Scalar::u32});
  }

 private:
  std::mt19937 engine_;
};

}  // namespace stridegen::tir
