// Proves `p >= 0` by removing atoms, newest first: each is replaced by a bound on the side that
// makes p smallest. What is left is a constant, or a condition on the values known at entry.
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

// One fact says as much. A search could spend all its steps on other facts first.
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

  // A condition that implies `given >= 0`.
  Expr sufficient(const Polynomial& given, const Facts& facts) {
    if (const auto constant = given.as_constant()) return *constant >= 0 ? proved() : unproved();
    if (derives_ || facts.last() == nullptr || steps_left_ <= 0) return search(given, facts);
    // A repeat is charged its steps again, so that no answer depends on what was asked before.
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

  // The same under `inner`, which adds to `outer`: it is also enough that an addition is false.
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
    // Alone it would refuse every call that does any work.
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

  bool holds(const Polynomial& p, const Facts& facts) {
    const bool derived = std::exchange(derives_, false);
    const bool result = is_true(sufficient(p, facts));
    derives_ = derived;
    return result;
  }

  Expr eliminate(const Expr& atom, const Polynomial& p, const Facts& facts) {
    const auto [factor, rest] = p.split(atom);
    // A fact about the very same product needs nothing known of its factors.
    for (const auto* fact = factor.as_constant() ? nullptr : facts.last(); fact != nullptr;
         fact = fact->earlier.get()) {
      if (fact->subject != atom || fact->nonnegative.split(atom).factor != factor) continue;
      Expr condition = sufficient(p - fact->nonnegative, facts);
      if (is_true(condition)) return condition;
      if (!is_false(condition)) return condition || by_sign(atom, factor, rest, facts);
    }
    return by_sign(atom, factor, rest, facts);
  }

  Expr by_sign(const Expr& atom, const Polynomial& factor, const Polynomial& rest,
               const Facts& facts) {
    if (holds(factor, facts)) return at_bound(atom, 1, factor, rest, facts);
    if (holds(-factor, facts)) return at_bound(atom, -1, factor, rest, facts);
    if (is_among(atom, factor.atoms())) return unproved();
    // Whatever the factor's sign, p is smallest at one of the two ends.
    Expr rising = at_bound(atom, 1, factor, rest, facts.with_nonnegative(factor));
    if (is_false(rising)) return rising;
    const Expr falling = at_bound(atom, -1, factor, rest, facts.with_nonnegative(-factor));
    if (!derives_ || !std::ranges::all_of(factor.atoms(),
                                          [&](const Expr& each) { return is_entry_value(each); })) {
      return rising && falling;
    }
    const Expr is_rising = nonnegative_condition(factor);
    return (!is_rising || rising) && (is_rising || falling);
  }

  // For `factor * atom + rest >= 0`, where `sign * factor >= 0`.
  Expr at_bound(const Expr& atom, Wide sign, const Polynomial& factor, const Polynomial& rest,
                const Facts& facts) {
    Expr result = unproved();
    const auto offer = [&](const Expr& condition) {
      if (!is_false(condition)) result = is_false(result) ? condition : result || condition;
      return is_true(result);
    };
    // From `sign * scale * atom + slack >= 0`, with `scale >= 1`.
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
      if (offer(through(scale, bound.rest))) return result;
    }

    const auto operand = [&](size_t i) { return Polynomial::of(atom[i]); };
    switch (atom.op()) {
      case Op::div:
      case Op::mod: {
        const Polynomial dividend = operand(0);
        const Polynomial divisor = operand(1);
        if (const auto constant = divisor.as_constant(); constant && *constant < 0) {
          const Expr mirrored = apply(atom.op(), {-atom[0], -atom[1]});
          offer(at(Polynomial::atom(mirrored) * (atom.op() == Op::div ? 1 : -1)));
          break;
        }
        // Both give 0 for a divisor of 0.
        const bool may_gain = !divisor.as_constant() || (sign > 0 && !factor.as_constant());
        const bool has_natural_divisor = may_gain && holds(divisor, facts);
        const bool is_least_remainder = sign > 0 && atom.op() == Op::mod;
        if (has_natural_divisor && (is_least_remainder || holds(dividend, facts)) &&
            offer(at(sign > 0 ? Polynomial() : dividend))) {
          break;
        }
        const Expr positive = sufficient(divisor - 1, facts);
        if (is_false(positive)) break;
        if (atom.op() == Op::div) {
          offer(positive && through(divisor, sign > 0 ? divisor - 1 - dividend : dividend));
        } else if (!offer(positive && at(sign > 0 ? Polynomial() : divisor - 1)) && sign < 0 &&
                   holds(dividend, facts)) {
          offer(at(dividend));
        }
        break;
      }
      case Op::min:
      case Op::max: {
        const Expr first = at(operand(0));
        if ((atom.op() == Op::max) == (sign > 0)) {
          if (!offer(first)) offer(at(operand(1)));
        } else if (!is_false(first)) {
          offer(first && at(operand(1)));
        }
        break;
      }
      case Op::abs:
        if (sign > 0 && offer(at(0))) break;
        offer(cases(le(0, atom[0]), factor * operand(0) + rest, rest - factor * operand(0), facts));
        break;
      case Op::select:
        offer(cases(atom[0], factor * operand(1) + rest, factor * operand(2) + rest, facts));
        break;
      default: {
        // The range of a wide type would give a condition that no call meets.
        constexpr Wide widest_useful = 1 << 16;
        const ValueRange range = value_range(atom);
        const Polynomial extreme = factor * (sign > 0 ? range.low : range.high) + rest;
        if (range.high - range.low < widest_useful) {
          offer(sufficient(extreme, facts));
        } else if (holds(extreme, facts)) {
          return proved();
        }
      }
    }
    return result;
  }

  Expr cases(const Expr& condition, const Polynomial& if_true, const Polynomial& if_false,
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
