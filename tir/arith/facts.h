// The context for symbolic reasoning about indices: what is known at one point of a program.
//
// Facts come from loop ranges, branch conditions and the kernel's entry checks. Each is a
// polynomial inequality `p >= 0`, a congruence, or some other condition that is known to hold.
// Bounds checking and the simplifier then ask what follows from them:
//
//   Facts facts = Facts().with_range(i, 0, n).with(eq(n % 4, 0));   // 0 <= i < n, 4 divides n
//   facts.proves(lt(i / 4, n))       // true
//   facts.proves(lt(i + 1, n))       // false
//   facts.alignment(2 * n, 64)       // 8
//
// The prover is sound but incomplete: `false` means "not proved", never "disproved". It reasons
// over the integers, so it handles only the type `index`, whose arithmetic does not wrap.
//
// facts.cc records facts, prove.cc proves inequalities, and congruence.cc answers questions of
// divisibility.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "tir/arith/polynomial.h"

namespace stridegen::tir {

// value = modulus * k + remainder for some integer k. A modulus of 0 means that the value is the
// constant `remainder`, and a modulus of 1 means that nothing is known.
struct Congruence {
  Wide modulus = 1;
  Wide remainder = 0;
};

// A persistent list: adding to it leaves the original as it was, and copies are cheap.
class Facts {
 public:
  // The memoised result of one attempt to prove `p >= 0`.
  struct Attempt {
    bool is_proved = false;
    bool was_cut_short = true;  // it ran out of steps
    int steps = 0;
  };

  struct Fact {
    // What the fact is about. For an inequality, it is the newest atom of `nonnegative`.
    Expr subject;
    Polynomial nonnegative;  // is at least 0; the polynomial 0 if the fact is not an inequality
    Congruence congruence;   // of the subject
    bool is_true = false;    // the subject is a condition that holds
    bool is_contradictory = false;
    std::shared_ptr<const Fact> earlier;
    // A cache of the queries made under this fact and the earlier ones. Most queries repeat.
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
  [[nodiscard]] Facts add(const Polynomial& p, int depth_left) const;
  [[nodiscard]] Facts add(Fact fact) const;
  [[nodiscard]] Facts with_comparison(const Expr& comparison) const;

  std::shared_ptr<const Fact> last_;
};

// Derives a precondition: a condition that can be checked once, at the kernel's entry, and under
// which `facts` imply `p >= 0`. For example, with 0 <= i < n, the access X[i + 2] into X: f32[m]
// needs m - (i + 2) - 1 >= 0, which gives n <= 0 || n + 1 < m.
//
// The result mentions only entry values: the variables whose ids are at most `last_entry_id`. It is
// true if no condition is needed, and false if none is found. It is the weakest such condition
// where p and the facts are affine. `entry_facts` is the part of `facts` that holds in the whole
// kernel.
Expr derive_condition(const Polynomial& p, const Facts& facts, const Facts& entry_facts,
                      uint64_t last_entry_id);

// One step of De Morgan's laws: !(a && b) becomes !a || !b, and !(a || b) becomes !a && !b.
Expr push_negation(const Expr& condition);

}  // namespace stridegen::tir
