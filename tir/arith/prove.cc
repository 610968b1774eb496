// Proves polynomial inequalities `p >= 0` by variable elimination, as Fourier-Motzkin does.
//
// The prover takes the newest atom of p, which is usually the innermost loop's variable, and writes
// p as `factor * atom + rest`. If the factor is not negative, p is smallest at the atom's lower
// bound, and otherwise at its upper bound. It substitutes that bound, which holds only older atoms,
// and repeats until a constant is left. For example, to show that i * n + j < m * n, given
// 0 <= i < m and 0 <= j < n:
//
//   m*n - i*n - j - 1 >= 0     j has the factor -1, so take j = n - 1
//   m*n - i*n - n     >= 0     i has the factor -n, and n > 0, so take i = m - 1
//   0                 >= 0     proved
//
// An atom's bounds come from the facts or from its own operation: 0 <= x % k < k for a positive k,
// min(a, b) <= a, a case split for a select, and so on. Where there are several, the prover tries
// each and backtracks. A budget of steps bounds the search, and running out means "not proved".
//
// The same search derives preconditions (derive_condition). It then eliminates only the atoms that
// are unknown at the kernel's entry, and returns the inequality that is left as the condition.
#include <algorithm>
#include <span>

#include "tir/arith/facts.h"
#include "tir/arith/interval.h"
#include "tir/rewrite.h"

namespace stridegen::tir {
namespace {

const Expr& proved() {
  static const Expr value = make_bool(true);
  return value;
}

const Expr& unproved() {
  static const Expr value = make_bool(false);
  return value;
}

// Whether one fact implies `p >= 0` directly, by differing from it only in the constant. This is
// tested first, since the search could use up its budget on other facts.
bool is_stated(const Polynomial& p, const Facts& facts) {
  const auto variable_part = [](const Polynomial& each) {
    return std::span(each.terms()).subspan(each.constant_term() != 0 ? 1 : 0);
  };
  for (const auto* fact = facts.last(); fact != nullptr; fact = fact->earlier.get()) {
    if (fact->subject == p.newest_atom() &&
        fact->nonnegative.constant_term() <= p.constant_term() &&
        std::ranges::equal(variable_part(fact->nonnegative), variable_part(p))) {
      return true;
    }
  }
  return false;
}

class Prover {
 public:
  explicit Prover(int steps) : steps_left_(steps) {}
  Prover(int steps, uint64_t last_entry_id)
      : steps_left_(steps), last_entry_id_(last_entry_id), derives_(true) {}

  // Returns a condition that implies `given >= 0`. Unless the prover derives preconditions, that is
  // the constant true (proved) or false (not proved).
  Expr sufficient(const Polynomial& given, const Facts& facts) {
    if (const auto constant = given.as_constant()) return *constant >= 0 ? proved() : unproved();
    if (derives_ || facts.last() == nullptr || steps_left_ <= 0) return search(given, facts);
    // A cache hit costs as many steps as the search did, so no answer depends on earlier queries.
    Facts::Attempt& known = facts.last()->attempts[given];
    if (known.was_cut_short ? known.steps != steps_left_ : known.steps > steps_left_) {
      const int before = steps_left_;
      const bool is_proved = is_true(search(given, facts));
      known = {is_proved, steps_left_ < 0, before - std::max(steps_left_, 0)};
    } else {
      steps_left_ -= known.steps + (known.was_cut_short ? 1 : 0);
    }
    return known.is_proved ? proved() : unproved();
  }

  // Like `sufficient`, under `inner`, which extends `outer`. The goal also holds vacuously where
  // one of the added facts is false, as when a loop is empty, so the condition allows for that too.
  Expr sufficient_within(const Polynomial& p, const Facts& inner, const Facts& outer) {
    if (inner.is_contradictory()) return proved();
    Expr direct = sufficient(p, inner);
    if (!derives_ || is_true(direct)) return direct;
    Expr unreached = unproved();
    for (const auto* fact = inner.last(); fact != outer.last(); fact = fact->earlier.get()) {
      if (fact->nonnegative.as_constant() || !is_entry_value(fact->subject)) continue;
      if (outer.proves_nonnegative(fact->nonnegative)) continue;
      unreached = nonnegative_condition(-fact->nonnegative - 1) || unreached;
    }
    // `unreached` alone is no useful precondition: it would refuse every call that does any work.
    return is_false(direct) ? direct : unreached || direct;
  }

 private:
  Expr search(const Polynomial& given, const Facts& facts) try {
    if (--steps_left_ < 0) return unproved();
    const Polynomial p = given.tightened();
    if (is_stated(p, facts)) return proved();
    if (!derives_) return eliminate(p.newest_atom(), p, facts);
    const Exprs atoms = p.atoms();
    const auto inner = std::find_if(atoms.rbegin(), atoms.rend(),
                                    [&](const Expr& atom) { return !is_entry_value(atom); });
    if (inner != atoms.rend()) return eliminate(*inner, p, facts);
    if (facts.proves_nonnegative(p)) return proved();
    return facts.proves_nonnegative(-p - 1) ? unproved() : nonnegative_condition(p);
  } catch (const TooComplex&) {
    return unproved();
  }

  [[nodiscard]] bool is_entry_value(const Expr& atom) const {
    return derives_ && atom->newest <= last_entry_id_ && !atom->reads_memory;
  }

  // Proves a side condition outright, even while a precondition is being derived.
  bool holds(const Polynomial& p, const Facts& facts) {
    const bool derived = std::exchange(derives_, false);
    const bool result = is_true(sufficient(p, facts));
    derives_ = derived;
    return result;
  }

  Expr eliminate(const Expr& atom, const Polynomial& p, const Facts& facts) {
    const auto [factor, rest] = p.split(atom);
    // If a fact holds the same product `factor * atom`, subtracting the fact removes the atom,
    // whatever the factor's sign.
    for (const auto* fact = factor.as_constant() ? nullptr : facts.last(); fact != nullptr;
         fact = fact->earlier.get()) {
      if (fact->subject != atom || fact->nonnegative.split(atom).factor != factor) continue;
      Expr condition = sufficient(p - fact->nonnegative, facts);
      if (is_true(condition)) return condition;
      if (!is_false(condition)) return condition || eliminate_by_sign(atom, factor, rest, facts);
    }
    return eliminate_by_sign(atom, factor, rest, facts);
  }

  // Chooses between the atom's lower and upper bound by the sign of its factor.
  Expr eliminate_by_sign(const Expr& atom, const Polynomial& factor, const Polynomial& rest,
                         const Facts& facts) {
    if (holds(factor, facts)) return substitute_bounds(atom, 1, factor, rest, facts);
    if (holds(-factor, facts)) return substitute_bounds(atom, -1, factor, rest, facts);
    if (is_among(atom, factor.atoms())) return unproved();
    // The sign is unknown, so prove both cases: p is smallest at one of the two bounds.
    Expr rising = substitute_bounds(atom, 1, factor, rest, facts.with_nonnegative(factor));
    if (is_false(rising)) return rising;
    const Expr falling = substitute_bounds(atom, -1, factor, rest, facts.with_nonnegative(-factor));
    if (!derives_ || !std::ranges::all_of(factor.atoms(),
                                          [&](const Expr& each) { return is_entry_value(each); })) {
      return rising && falling;
    }
    const Expr is_rising = nonnegative_condition(factor);
    return (!is_rising || rising) && (is_rising || falling);
  }

  // Proves `factor * atom + rest >= 0`, where `sign * factor >= 0`, by trying each lower bound of
  // the atom (sign 1) or each upper bound (sign -1).
  Expr substitute_bounds(const Expr& atom, Wide sign, const Polynomial& factor,
                         const Polynomial& rest, const Facts& facts) {
    Expr result = unproved();
    const auto add_alternative = [&](const Expr& condition) {
      if (!is_false(condition)) result = is_false(result) ? condition : result || condition;
      return is_true(result);
    };
    // Uses a bound of the form `sign * scale * atom + slack >= 0`, where `scale >= 1`.
    const auto through = [&](const Polynomial& scale, const Polynomial& slack) {
      return sufficient(scale * (rest + 1) - 1 - factor * sign * slack, facts);
    };
    const auto at = [&](const Polynomial& bound) {
      return sufficient(factor * bound + rest, facts);
    };

    for (const auto* fact = facts.last(); fact != nullptr; fact = fact->earlier.get()) {
      if (fact->subject != atom) continue;
      const auto bound = fact->nonnegative.split(atom);
      const Polynomial scale = bound.factor * sign;
      if (is_among(atom, scale.atoms()) || !holds(scale - 1, facts)) continue;
      if (add_alternative(through(scale, bound.rest))) return result;
    }

    const auto operand = [&](size_t i) { return Polynomial::of(atom[i]); };
    switch (atom.op()) {
      case Op::div:
      case Op::mod: {
        const Polynomial dividend = operand(0);
        const Polynomial divisor = operand(1);
        if (const auto constant = divisor.as_constant(); constant && *constant < 0) {
          const Expr mirrored = apply(atom.op(), {-atom[0], -atom[1]});
          add_alternative(at(Polynomial::atom(mirrored) * (atom.op() == Op::div ? 1 : -1)));
          break;
        }
        // Division and remainder by 0 both give 0, so these bounds need only `divisor >= 0`.
        const bool may_gain = !divisor.as_constant() || (sign > 0 && !factor.as_constant());
        const bool has_nonnegative_divisor = may_gain && holds(divisor, facts);
        const bool is_remainder_lower_bound = sign > 0 && atom.op() == Op::mod;
        if (has_nonnegative_divisor && (is_remainder_lower_bound || holds(dividend, facts)) &&
            add_alternative(at(sign > 0 ? Polynomial() : dividend))) {
          break;
        }
        const Expr positive = sufficient(divisor - 1, facts);
        if (is_false(positive)) break;
        if (atom.op() == Op::div) {
          add_alternative(positive &&
                          through(divisor, sign > 0 ? divisor - 1 - dividend : dividend));
        } else if (!add_alternative(positive && at(sign > 0 ? Polynomial() : divisor - 1)) &&
                   sign < 0 && holds(dividend, facts)) {
          add_alternative(at(dividend));
        }
        break;
      }
      case Op::min:
      case Op::max: {
        const Expr first = at(operand(0));
        if ((atom.op() == Op::max) == (sign > 0)) {
          if (!add_alternative(first)) add_alternative(at(operand(1)));
        } else if (!is_false(first)) {
          add_alternative(first && at(operand(1)));
        }
        break;
      }
      case Op::abs:
        if (sign > 0 && add_alternative(at(0))) break;
        add_alternative(split_cases(le(0, atom[0]), factor * operand(0) + rest,
                                    rest - factor * operand(0), facts));
        break;
      case Op::select:
        add_alternative(
            split_cases(atom[0], factor * operand(1) + rest, factor * operand(2) + rest, facts));
        break;
      default: {
        // Falls back on the range of the atom's type. A precondition that was derived from a large
        // range would be one that no call meets, so such a range is used only for an outright
        // proof.
        constexpr Wide max_useful_range = 1 << 16;
        const ValueRange range = value_range(atom);
        const Polynomial extreme = factor * (sign > 0 ? range.low : range.high) + rest;
        if (range.high - range.low < max_useful_range) {
          add_alternative(sufficient(extreme, facts));
        } else if (holds(extreme, facts)) {
          return proved();
        }
      }
    }
    return result;
  }

  // A case split: proves `if_true >= 0` under the condition, and `if_false >= 0` under its
  // negation.
  Expr split_cases(const Expr& condition, const Polynomial& if_true, const Polynomial& if_false,
                   const Facts& facts) {
    constexpr int cost = 8;
    steps_left_ -= cost;
    if (steps_left_ < 0) return unproved();
    const Expr first = sufficient_within(if_true, facts.with(condition), facts);
    return is_false(first) ? first
                           : first && sufficient_within(if_false, facts.with(!condition), facts);
  }

  int steps_left_;
  uint64_t last_entry_id_ = 0;
  bool derives_ = false;
};

bool proves_condition(const Facts& facts, const Expr& given, int& steps_left) try {
  const Expr condition = push_negation(given);
  if (as_integer(condition)) return is_true(condition);
  if (--steps_left < 0) return false;
  for (const auto* fact = facts.last(); fact != nullptr; fact = fact->earlier.get()) {
    if (fact->is_true && fact->subject == condition) return true;
  }
  const auto side = [&](size_t i) { return proves_condition(facts, condition[i], steps_left); };
  if (condition.op() == Op::logical_and) return side(0) && side(1);
  if (condition.op() == Op::logical_or) return side(0) || side(1);
  if (!is_comparison(condition.op()) || condition[0].type() != Scalar::index) return false;

  const Polynomial gap = Polynomial::of(condition[1]) - Polynomial::of(condition[0]);
  if (condition.op() == Op::lt) return facts.proves_nonnegative(gap - 1);
  if (condition.op() == Op::le) return facts.proves_nonnegative(gap);
  const Congruence known = facts.congruence(condition[1] - condition[0]);
  if (known.remainder != 0 || known.modulus == 0) {
    return (known.remainder == 0) == (condition.op() == Op::eq);
  }
  return condition.op() == Op::eq
             ? facts.proves_nonnegative(gap) && facts.proves_nonnegative(-gap)
             : facts.proves_nonnegative(gap - 1) || facts.proves_nonnegative(-gap - 1);
} catch (const TooComplex&) {
  return false;
}

}  // namespace

bool Facts::proves_nonnegative(const Polynomial& p) const {
  return is_contradictory() || is_true(Prover(150).sufficient(p, *this));
}

bool Facts::proves(const Expr& condition) const {
  int steps_left = 64;
  return is_contradictory() || proves_condition(*this, condition, steps_left);
}

Expr derive_condition(const Polynomial& p, const Facts& facts, const Facts& entry_facts,
                      uint64_t last_entry_id) try {
  if (facts.proves_nonnegative(p)) return proved();
  return Prover(4000, last_entry_id).sufficient_within(p, facts, entry_facts);
} catch (const TooComplex&) {
  return unproved();
}

}  // namespace stridegen::tir
