#pragma once

#include <functional>

#include "tir/arith/facts.h"
#include "tir/stmt.h"

namespace stridegen::tir {

// Puts index arithmetic in normal form, and removes the divisions, minima, selects and predicates
// that the facts decide. Other arithmetic is left as written.
Expr simplify(const Expr& expr, const Facts& facts = {});
Exprs simplify(const Exprs& exprs, const Facts& facts = {});

// The same, under what loops and branches add; also removes those that the facts decide.
Stmt simplify(const Stmt& stmt, const Facts& facts);

// Like map_children, but tells `change` what holds at each child.
Stmt map_children(const Stmt& stmt, const Facts& facts,
                  const std::function<Stmt(const Stmt&, const Facts&)>& change);

// The least constant that the facts show to be at least `expr`, if one is at most `limit`.
std::optional<int64_t> constant_upper_bound(const Expr& expr, const Facts& facts, int64_t limit);

// Evaluating the index arithmetic in `expr` overflows nowhere.
Expr stays_in_range(const Expr& expr);
// The condition holds, and the comparisons that decide it overflow nowhere.
Expr holds_without_overflow(const Expr& condition);

}  // namespace stridegen::tir
