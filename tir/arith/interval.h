// The values that an expression can take.
#pragma once

#include "tir/rewrite.h"

namespace stridegen::tir {

struct ValueRange {
  Wide low = 0;
  Wide high = 0;
};

// From types and constants alone, for any integer type, allowing for wrapping.
ValueRange value_range(const Expr& expr);

// Both ends are included; one that is unknown is undefined.
struct Interval {
  Expr low;
  Expr high;
};
using Intervals = ExprMap<Interval>;

// For ends that may be unknown. The first is unknown if either is, and the second ignores such a
// one.
Expr apply_to_both(Op op, const Expr& a, const Expr& b);
Expr apply_to_known(Op op, const Expr& a, const Expr& b);

// Of an index expression, as the given variables and any data take all their values. The ends hold
// none of those. They are not simplified.
Interval interval_of(const Expr& expr, const Intervals& varying);
// The smallest and the largest of the constants that a load of a table may read. Both are unknown
// if a constant subscript is out of range.
Interval table_range(const Expr& access);
// Each range's variable, within what the ranges before it allow.
Intervals intervals_of(const Ranges& ranges, Intervals outer = {});

}  // namespace stridegen::tir
