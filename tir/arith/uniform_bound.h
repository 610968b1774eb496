// Upper bounds that hold in every iteration of some loops, such as the height of a sliding window.
// Interval arithmetic cannot find these, since the two ends of a window move together.
#pragma once

#include "tir/arith/facts.h"

namespace stridegen::tir {

// An upper bound on the index expression that mentions none of `varying`, which may have any
// values from 0 up. Undefined if none is found. Given `required`, a bound that is not a constant
// must mention that variable.
//
//   min(y + r, h - 1) - max(y - r, 0), with y varying  ->  min(2 * r, h - 1)
Expr uniform_upper_bound(const Expr& expr, const Exprs& varying, const Var& required = {});

// Rewrites each select that always picks the smaller side, or always the larger, as a min or a max.
// A reflected subscript then has tight intervals.
//
//   select(i < 0, -i, i)  ->  max(-i, i)
Expr with_selects_as_extrema(const Expr& index, const Facts& facts);

}  // namespace stridegen::tir
