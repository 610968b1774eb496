#include "lower/contract/exact.h"

#include "tir/arith/interval.h"

namespace stridegen::lower {
namespace {

// Whether the operation commutes with reduction modulo 2^n: +, -, * and a left shift.
bool is_ring_operation(const Expr& expr) {
  const Op op = expr.op();
  const Wide count = op == Op::shl ? as_integer(expr[1]).value_or(-1) : -1;
  const bool shifts_by_scalar =
      op == Op::shl && !as_integer(expr[1]) && !as_integer(expr[0]) && !expr[1]->reads_memory;
  return op == Op::add || op == Op::sub || op == Op::mul || op == Op::neg || shifts_by_scalar ||
         (count >= 0 && count < std::min(bits(expr.scalar()), 62));
}

Expr opaque(const Expr& expr) { return cast(Scalar::index, expr); }

}  // namespace

// Whether value() gives the expression's true value. Only for a u64 can it fail to.
bool Lifter::is_exact(const Expr& expr) {
  return expr.scalar() != Scalar::u64 || value_range(expr).high <= INT64_MAX ||
         fits_(value(expr), Scalar::u64);
}

// Nested ring operations wrap as a whole, so only the outermost needs a test of its range. Any
// other operand is lifted with its own test.
Expr Lifter::ring_operand(const Expr& expr) {
  return is_ring_operation(expr) ? unchecked(expr) : value(expr);
}

// The operation on lifted operands, without testing that the result fits its type. Undefined if the
// index algebra has no such operation.
Expr Lifter::unchecked(const Expr& expr) {
  if (const auto found = unchecked_.find(expr); found != unchecked_.end()) return found->second;
  const Op op = expr.op();
  const Wide constant = expr->operands.size() == 2 ? as_integer(expr[1]).value_or(-1) : -1;
  Expr result;
  if (op == Op::bit_and && as_integer(expr[0]) && !as_integer(expr[1])) {
    result = unchecked(expr[1] & expr[0]);
  } else if (is_ring_operation(expr) && op == Op::shl && !as_integer(expr[1])) {
    result = ring_operand(expr[0]) * opaque(apply(Op::shl, {make_int(1, expr.type()), expr[1]}));
  } else if (is_ring_operation(expr)) {
    result = op == Op::shl ? ring_operand(expr[0]) * (int64_t{1} << constant)
                           : apply(op, map_each(expr->operands, [&](const Expr& operand) {
                                     return ring_operand(operand);
                                   }));
  } else if (op == Op::select) {
    const Expr test = condition(expr[0]);
    const Expr if_true = value(expr[1]);
    result = select(test, if_true, value(expr[2]));
  } else if (op == Op::cast && is_integer(expr[0].scalar())) {
    result = value(expr[0]);
  } else if (op == Op::bit_and && constant >= 0 && constant < INT64_MAX &&
             (constant & (constant + 1)) == 0) {
    result = ring_operand(expr[0]) % static_cast<int64_t>(constant + 1);
    if (!fits_(result.op() == Op::mod ? result[0] : result, Scalar::i64)) result = {};
  } else if (op == Op::bit_and && is_signed(expr.scalar()) && as_integer(expr[1]) && constant < 0 &&
             constant > INT32_MIN) {
    // Clears the bits of ~constant: a whole run of low ones, or at most all of them.
    const auto cleared = static_cast<int64_t>(~constant);
    const Expr whole = value(expr[0]);
    result = (cleared & (cleared + 1)) == 0 ? whole / (cleared + 1) * (cleared + 1)
             : fits_(whole, Scalar::u64)    ? clamp(opaque(expr), 0, whole)
                                            : Expr();
  } else if (op == Op::shr && constant >= 0 && constant < 62 && is_exact(expr[0])) {
    result = value(expr[0]) / (int64_t{1} << constant);
  } else if (has_class(op, OpClass::arithmetic) && is_exact(expr[0]) &&
             is_exact(expr->operands.back())) {
    result = apply(op, map_each(expr->operands, [&](const Expr& each) { return value(each); }));
  }
  return unchecked_[expr] = result;
}

Expr Lifter::value(const Expr& expr) {
  if (expr.scalar() == Scalar::index) return expr;
  if (const auto found = values_.find(expr); found != values_.end()) return found->second;
  Expr result = unchecked(expr);
  if (result.defined()) {
    const Op op = expr.op();
    // Among the other operations, only dividing the lowest value by -1 can overflow.
    const bool may_wrap =
        is_ring_operation(expr) || op == Op::abs || (op == Op::cast && bits(expr.scalar()) < 64) ||
        (op == Op::div && is_signed(expr.scalar()) && value_range(expr[1]).low < 0 &&
         !fits_(value(expr[1]), Scalar::u64) && !fits_(value(expr[0]), Scalar::u64));
    if (may_wrap && !fits_(result, expr.scalar())) result = {};
  }
  return values_[expr] = result.defined() ? result : opaque(expr);
}

Expr Lifter::subscript(const Expr& expr) {
  return bits(expr.scalar()) == 64 && is_ring_operation(expr) ? unchecked(expr) : value(expr);
}

Expr Lifter::condition(const Expr& expr) {
  if (const auto found = conditions_.find(expr); found != conditions_.end()) return found->second;
  Expr result = expr;
  if (has_class(expr.op(), OpClass::logical)) {
    result = map_children(expr, [&](const Expr& operand) { return condition(operand); });
  } else if (is_comparison(expr.op()) && is_integer(expr[0].scalar()) && is_exact(expr[1])) {
    const Expr left = value(expr[0]);
    const Expr lifted = apply(expr.op(), {left, value(expr[1])});
    if (is_exact(expr[0])) {
      result = lifted;
    } else if (expr.op() == Op::lt || expr.op() == Op::le) {
      // A u64 of 2^63 or more lifts to a negative index, and must fail the test.
      result = le(0, left) && lifted;
    }
  }
  return conditions_[expr] = result;
}

}  // namespace stridegen::lower
