// Symbolic interval arithmetic: 2 * i + k is in [k, 2 * (n - 1) + k] for i in [0, n - 1].
//
// It is conservative. It treats operands as independent, so the bounds need not be reached.
#pragma once

#include "tir/arith/value_range.h"
#include "tir/rewrite.h"

namespace stridegen::tir {

// A closed interval. An unknown bound is an undefined Expr.
struct Interval {
  Expr low;
  Expr high;
};
using Intervals = ExprMap<Interval>;

// Apply an operation to two bounds that may be unknown. If one is, apply_to_both gives unknown, and
// apply_to_known gives the other.
Expr apply_to_both(Op op, const Expr& a, const Expr& b);
Expr apply_to_known(Op op, const Expr& a, const Expr& b);

// Bounds an index expression while the variables in `varying` range over their intervals, and loads
// give any value. The bounds mention neither, and are not simplified.
Interval interval_of(const Expr& expr, const Intervals& varying);
// The smallest and the largest of the constants that a load of a table may read. Both are unknown
// if a constant subscript is out of range.
Interval table_range(const Expr& access);
// Adds an interval for each range's variable to `outer`. An extent may use earlier variables.
Intervals intervals_of(const Ranges& ranges, Intervals outer = {});

}  // namespace stridegen::tir
