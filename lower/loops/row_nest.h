// A vectorized loop over a row, in a form that can be cut at any element.
#pragma once

#include "lower/stage.h"
#include "tir/arith/polynomial.h"

namespace stridegen::lower {

// A serial loop over vectors, with one store inside and any prefetches before it.
struct RowNest {
  Ranges unrolled;
  Range lane;       // the first vectorized loop, which the serial loop continues
  Ranges channels;  // any further vectorized loops
  Stmts body;       // in terms of `lane.var`, which stands for the position in the whole row
  Expr length;      // of the row

  [[nodiscard]] const Store& store() const { return *body.back().as<Store>(); }
  // The part of the row in which the store's predicate can be true.
  [[nodiscard]] Expr stored_length() const;
  // A version of the body for the elements from `start` on, as vectorized loops.
  [[nodiscard]] Stmt vector_at(const Stmt& version, const Expr& start, const Expr& lanes) const;
};

// Nothing unless the body depends on the serial loop and the lane only through their position.
std::optional<RowNest> as_row_nest(const For& outer, const Facts& facts);

// Narrows [first, end) to the positions at which the slack is at least 0. Returns false unless it
// is linear in the position, or in one quotient of such a function.
bool restrict_to(const Polynomial& slack, const Var& position, Expr& first, Expr& end);

}  // namespace stridegen::lower
