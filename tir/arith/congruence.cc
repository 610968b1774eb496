// Congruence (modulus-remainder) analysis: finds m and r such that an index is m * k + r.
//
// This is abstract interpretation over the expression, starting from constants and from facts such
// as n % 4 == 0. With that fact, 2 * n + 8 * i + 3 is 8 * k + 3. The results prove that accesses
// are aligned, fold remainders, and decide some equalities. On overflow the answer is "unknown".
#include <algorithm>

#include "tir/arith/facts.h"

namespace stridegen::tir {
namespace {

constexpr Congruence unknown;

Congruence normalized(Wide modulus, Wide remainder) {
  constexpr Wide max_magnitude = Wide{1} << 62;
  if (modulus > max_magnitude || remainder > max_magnitude || remainder < -max_magnitude)
    return unknown;
  return {modulus, modulus == 0 ? remainder : floor_mod(remainder, modulus)};
}

Congruence sum(Congruence a, Congruence b) {
  return normalized(gcd(a.modulus, b.modulus), a.remainder + b.remainder);
}

Congruence product(Congruence a, Congruence b) {
  return normalized(
      gcd(a.modulus * b.modulus, gcd(a.modulus * b.remainder, b.modulus * a.remainder)),
      a.remainder * b.remainder);
}

// The strongest congruence that holds for a value that is either `a` or `b`.
Congruence join(Congruence a, Congruence b) {
  return normalized(gcd(gcd(a.modulus, b.modulus), a.remainder - b.remainder), a.remainder);
}

Congruence analyse(const Expr& expr, const Facts& facts, int& steps_left) {
  if (--steps_left < 0 || expr.type() != Scalar::index) return unknown;
  if (expr.op() == Op::constant) return normalized(0, expr->integer);
  Congruence best = unknown;
  for (const auto* fact = facts.last(); fact != nullptr; fact = fact->earlier.get()) {
    if (fact->congruence.modulus == 1 || fact->subject != expr) continue;
    if (fact->congruence.modulus == 0) return fact->congruence;
    if (fact->congruence.modulus > best.modulus) best = fact->congruence;
  }
  if (best.modulus != 1) return normalized(best.modulus, best.remainder);

  const auto operand = [&](size_t i) { return analyse(expr[i], facts, steps_left); };
  const Congruence minus_one = {0, -1};
  switch (expr.op()) {
    case Op::add: return sum(operand(0), operand(1));
    case Op::sub: return sum(operand(0), product(operand(1), minus_one));
    case Op::neg: return product(operand(0), minus_one);
    case Op::mul: return product(operand(0), operand(1));
    case Op::min:
    case Op::max: return join(operand(0), operand(1));
    case Op::select: return join(operand(1), operand(2));
    case Op::div:
    case Op::mod: {
      const Wide divisor = as_integer(expr[1]).value_or(0);
      if (divisor <= 0) return unknown;
      const Congruence dividend = operand(0);
      const bool divides = dividend.modulus % divisor == 0;
      if (expr.op() == Op::mod) {
        return divides ? normalized(0, floor_mod(dividend.remainder, divisor))
                       : normalized(gcd(dividend.modulus, divisor), dividend.remainder);
      }
      return divides
                 ? normalized(dividend.modulus / divisor, floor_div(dividend.remainder, divisor))
                 : unknown;
    }
    default: return unknown;
  }
}

}  // namespace

Congruence Facts::congruence(const Expr& expr) const {
  int steps_left = 200;
  return analyse(expr, *this, steps_left);
}

int64_t Facts::alignment(const Expr& expr, int64_t limit) const {
  const Congruence known = congruence(expr);
  return static_cast<int64_t>(gcd(gcd(known.modulus, known.remainder), limit));
}

}  // namespace stridegen::tir
