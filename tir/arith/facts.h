// What is known about index values at some point of a program: inequalities, which give each value
// an interval with symbolic ends, and congruences.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "tir/arith/polynomial.h"

namespace stridegen::tir {

// value = modulus * k + remainder for some k. A modulus of 0 is a constant, and 1 says nothing.
struct Congruence {
  Wide modulus = 1;
  Wide remainder = 0;
};

// A persistent list: adding to it leaves the original as it was, and copies are cheap.
class Facts {
 public:
  // What came of trying to prove a polynomial not negative.
  struct Attempt {
    bool is_proved = false;
    bool was_cut_short = true;  // it ran out of steps
    int steps = 0;
  };

  struct Fact {
    Expr subject;            // the newest atom of `nonnegative`, or what the other two are about
    Polynomial nonnegative;  // 0 if this fact is one of the other two
    Congruence congruence;
    bool is_true = false;  // the subject is a condition that holds
    bool is_contradictory = false;
    std::shared_ptr<const Fact> earlier;
    // Under this fact and the earlier ones. Most questions are asked many times.
    mutable std::unordered_map<Polynomial, Attempt, PolynomialHash> attempts;
  };

  [[nodiscard]] Facts with(const Expr& condition) const;
  [[nodiscard]] Facts with(const Ranges& ranges) const;
  [[nodiscard]] Facts with_range(const Var& var, const Expr& begin, const Expr& end) const;
  [[nodiscard]] Facts with_nonnegative(const Polynomial& p) const { return add(p, 3); }

  [[nodiscard]] bool proves(const Expr& condition) const;
  [[nodiscard]] bool proves_nonnegative(const Polynomial& p) const;
  [[nodiscard]] Congruence congruence(const Expr& expr) const;
  // The largest power of two, up to `limit`, known to divide the value.
  [[nodiscard]] int64_t alignment(const Expr& expr, int64_t limit) const;

  // The facts contradict each other: this point is never reached.
  [[nodiscard]] bool is_contradictory() const { return last_ && last_->is_contradictory; }
  [[nodiscard]] const Fact* last() const { return last_.get(); }

 private:
  [[nodiscard]] Facts add(const Polynomial& p, int consequences) const;
  [[nodiscard]] Facts add(Fact fact) const;
  [[nodiscard]] Facts with_comparison(const Expr& comparison) const;

  std::shared_ptr<const Fact> last_;
};

// A condition on entry values alone under which `facts` imply `p >= 0`: true if none is needed,
// false if none is found. Entry values are the variables whose ids are at most `last_entry_id`.
// The condition is exact where p and the facts are affine. `entry_facts` is the part of `facts`
// that holds everywhere.
Expr derive_condition(const Polynomial& p, const Facts& facts, const Facts& entry_facts,
                      uint64_t last_entry_id);

// The operands of && (or of || under a !) and so on, with each ! moved onto a comparison.
Expr push_negation(const Expr& condition);

}  // namespace stridegen::tir
