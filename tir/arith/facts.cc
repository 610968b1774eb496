// Records facts, in the form that the prover (prove.cc) needs.
//
// A condition is split into its conjuncts, and each comparison of indices becomes `p >= 0`. Such a
// fact is filed under the newest atom of p, its subject, and the prover uses it only as a bound on
// that atom. So what a fact implies about older atoms is derived here, to a small fixed depth:
//
//   0 <= i, i < n      also records  0 < n           (one step of Fourier-Motzkin elimination)
//   x <= min(a, b)     also records  x <= a, x <= b
//   3 <= x / 4         also records  12 <= x
//   n % 4 == 0         also records  a congruence for n
//
// A fact that is too complex is dropped, which is always safe.
#include "tir/arith/facts.h"

namespace stridegen::tir {

Expr push_negation(const Expr& condition) {
  if (condition.op() != Op::logical_not) return condition;
  const Expr& inner = condition[0];
  if (inner.op() == Op::logical_and) return !inner[0] || !inner[1];
  if (inner.op() == Op::logical_or) return !inner[0] && !inner[1];
  return condition;
}

Facts Facts::add(Fact fact) const {
  fact.is_contradictory = fact.is_contradictory || is_contradictory();
  fact.earlier = last_;
  Facts more;
  more.last_ = std::make_shared<const Fact>(std::move(fact));
  return more;
}

Facts Facts::add(const Polynomial& given, int depth_left) const try {
  const Polynomial p = given.tightened();
  if (const auto constant = p.as_constant()) {
    return *constant >= 0 ? *this
                          : add(Fact{.subject = make_bool(false), .is_contradictory = true});
  }
  const Expr subject = p.newest_atom();
  for (const Fact* fact = last(); fact != nullptr; fact = fact->earlier.get()) {
    if (fact->subject == subject && fact->nonnegative == p) return *this;
  }
  Facts more = add(Fact{.subject = subject, .nonnegative = p});
  if (depth_left == 0) return more;

  // x <= min(a, b) is x <= a and x <= b.
  for (const Expr& atom : p.atoms()) {
    if (atom.op() != Op::min && atom.op() != Op::max) continue;
    const auto [factor, rest] = p.split(atom);
    const auto constant = factor.as_constant();
    if (!constant || (*constant > 0) != (atom.op() == Op::min)) continue;
    for (const Expr& side : atom->operands) {
      more = more.add(factor * Polynomial::of(side) + rest, depth_left - 1);
    }
    break;
  }

  // Combines the new bound with each opposite bound on the same subject: 0 <= i < n gives 0 < n.
  const auto [factor, rest] = p.split(subject);
  const auto own = factor.as_constant();
  if (!own) return more;
  for (const Fact* fact = last(); fact != nullptr; fact = fact->earlier.get()) {
    if (fact->subject != subject) continue;
    const auto other = fact->nonnegative.split(subject);
    const Wide theirs = other.factor.as_constant().value_or(0);
    if (theirs == 0 || (theirs > 0) == (*own > 0)) continue;
    const Wide sign = *own > 0 ? 1 : -1;
    more = more.add(rest * (-sign * theirs) + other.rest * (sign * *own), depth_left - 1);
  }
  // A bound on a quotient is also a bound on its dividend.
  if (subject.op() == Op::div && as_integer(subject[1]).value_or(0) > 0) {
    const Wide divisor = *as_integer(subject[1]);
    const Polynomial dividend = Polynomial::of(subject[0]) - (*own > 0 ? 0 : divisor - 1);
    more = more.add(dividend * *own + rest * divisor, depth_left - 1);
  }
  return more;
} catch (const TooComplex&) {
  return *this;
}

Facts Facts::with_comparison(const Expr& comparison) const try {
  const Polynomial gap = Polynomial::of(comparison[1]) - Polynomial::of(comparison[0]);
  switch (comparison.op()) {
    case Op::lt: return with_nonnegative(gap - 1);
    case Op::le: return with_nonnegative(gap);
    case Op::ne:
      if (proves_nonnegative(gap)) return with_nonnegative(gap - 1);
      return proves_nonnegative(-gap) ? with_nonnegative(-gap - 1) : *this;
    default: break;
  }
  Facts more = with_nonnegative(gap).with_nonnegative(-gap);
  for (size_t side = 0; side < 2; ++side) {
    const Expr& value = comparison[side];
    const Expr& other = comparison[1 - side];
    if (value.op() == Op::mod && as_integer(value[1]).value_or(0) > 0 && as_integer(other)) {
      more = more.add(
          Fact{.subject = value[0], .congruence = {*as_integer(value[1]), *as_integer(other)}});
    } else if (const Congruence known = congruence(other);
               value.op() == Op::variable && known.modulus != 1) {
      more = more.add(Fact{.subject = value, .congruence = known});
    }
  }
  return more;
} catch (const TooComplex&) {
  return *this;
}

Facts Facts::with(const Expr& condition) const {
  if (condition.lanes() != 1) return *this;
  Facts more = *this;
  Exprs pending = {condition};
  for (int steps_left = 256; !pending.empty() && steps_left > 0; --steps_left) {
    const Expr part = push_negation(pending.back());
    pending.pop_back();
    if (part.op() == Op::logical_and) {
      pending.insert(pending.end(), {part[1], part[0]});
      continue;
    }
    if (is_true(part)) continue;
    if (part.op() == Op::logical_or) {
      if (more.proves(!part[0])) pending.push_back(part[1]);
      if (more.proves(!part[1])) pending.push_back(part[0]);
    } else if (is_comparison(part.op()) && part[0].type() == Scalar::index) {
      more = more.with_comparison(part);
    }
    more = more.add(Fact{.subject = part, .is_true = true, .is_contradictory = is_false(part)});
  }
  return more;
}

Facts Facts::with_range(const Var& var, const Expr& begin, const Expr& end) const {
  if (var.type() != Scalar::index) return *this;
  return with_comparison(le(begin, var)).with_comparison(lt(var, end));
}

Facts Facts::with(const Ranges& ranges) const {
  Facts more = *this;
  for (const Range& range : ranges) more = more.with_range(range.var, 0, range.extent);
  return more;
}

}  // namespace stridegen::tir
