// The steady state of unrolled and vectorized code: the iterations, away from a tensor's edges, in
// which its predicates are true and its boundary conditions have no effect.
//
// A boundary condition is a piecewise subscript: a min or max (clamped), an abs (reflected), a
// remainder (periodic) or a select. In the steady state each is one of its pieces. The piece is a
// guess, on which only speed depends, since the conditions for it are tested.
//
// Each condition is kept as its slack: a polynomial that is at least 0 exactly where the condition
// holds, such as `n - 1 - i` for `i < n`.
#pragma once

#include "lower/stage.h"
#include "tir/arith/polynomial.h"

namespace stridegen::lower {

// Whether this is a loop that becomes straight-line code.
bool is_straight_line(const For* nest);

// The condition that each of the polynomials is at least 0.
Expr all_nonnegative(const std::vector<Polynomial>& slacks);

class SteadyState {
 public:
  struct Options {
    // A vectorized loop whose variable stays in the slacks, so that they describe single lanes.
    // Boundary conditions that do not depend on it are left alone.
    Var lane;
    // Also leaves alone the predicates without `lane`. Every slack then depends on `lane`.
    bool keeps_uniform_conditions = false;
    // Steers the guesses to the piece of the row in which this holds; see `other_piece`.
    Expr likely = make_bool(true);
  };
  SteadyState(const Stmt& stmt, const Facts& facts, Options options);

  // The statement as it is in the steady state.
  [[nodiscard]] Stmt simplified(const Stmt& stmt) const;

  // Whether the slack is provably negative in only a few iterations at the edge.
  [[nodiscard]] bool has_thin_edge(const Polynomial& slack) const;

  // The steady state is where each of these is at least 0.
  std::vector<Polynomial> slacks;
  bool saves_masks = false;    // some condition differs from lane to lane
  bool saves_gathers = false;  // some boundary condition does
  // The opposite of the first guess that no bound supported, as at the seam of a concatenation.
  // Undefined if there was none.
  Expr other_piece;

 private:
  [[nodiscard]] bool varies_by_lane(const Expr& expr) const;
  [[nodiscard]] std::optional<bool> is_mostly_nonnegative(const Expr& value) const;
  bool guess_nonnegative(const Expr& value, bool otherwise);
  bool add_condition(const Expr& nonnegative);
  bool add_comparison(const Expr& comparison);
  void predict_predicate(const Expr& predicate, bool is_of_store);
  void predict_side(const Expr& condition, std::optional<bool> is_likely = std::nullopt);
  [[nodiscard]] bool is_plainer(const Expr& first, const Expr& second) const;
  void predict_interior(const Expr& index);
  Expr interior_piece(const Expr& node);

  Options options_;
  Facts facts_;  // inside the loops, for an element that is stored
  Ranges straight_line_;
  Exprs unrolled_;  // the variables of those that are unrolled
  Ranges serial_;
  Exprs extents_;         // the upper bounds in the predicates
  Substitution simpler_;  // what the conditions and the subscripts become
};

}  // namespace stridegen::lower
