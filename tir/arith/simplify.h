// The simplifier for index arithmetic and conditions. It has no table of rewrite rules: it puts
// indices in polynomial normal form, and asks the prover about the rest. With 0 <= j < 4 and i < n:
//
//   (4 * i + j) / 4        ->  i
//   (4 * i + j) % 4        ->  j
//   8 * (e / 8) + e % 8    ->  e
//   min(i, n - 1)          ->  i
//   select(i < n, a, b)    ->  a
#pragma once

#include <functional>

#include "tir/arith/facts.h"
#include "tir/stmt.h"

namespace stridegen::tir {

// Puts index arithmetic in normal form, and removes the divisions, minima, selects and predicates
// that the facts decide. Other arithmetic is left as written.
Expr simplify(const Expr& expr, const Facts& facts = {});
Exprs simplify(const Exprs& exprs, const Facts& facts = {});

// Simplifies each expression under the facts that its enclosing loops and branches add. Also
// removes decided branches and empty loops, and replaces a loop of one iteration with its body.
Stmt simplify(const Stmt& stmt, const Facts& facts);

// Like map_children, but also passes `change` the facts that hold at each child.
Stmt map_children(const Stmt& stmt, const Facts& facts,
                  const std::function<Stmt(const Stmt&, const Facts&)>& change);

// The smallest provable constant upper bound on `expr`, if there is one up to `limit`.
std::optional<int64_t> constant_upper_bound(const Expr& expr, const Facts& facts, int64_t limit);

// Builds the condition that no index arithmetic in `expr` overflows 64 bits.
Expr stays_in_range(const Expr& expr);
// Builds the condition that `condition` holds, and that no comparison which decides it overflows.
Expr holds_without_overflow(const Expr& condition);

}  // namespace stridegen::tir
