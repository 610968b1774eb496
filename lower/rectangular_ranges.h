// If-conversion for ranges: a triangular range becomes a rectangular one, and a guard on its term.
// guard_bounds.h turns the guard back into bounds, once the loops have been tiled.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// The stage's reduction in that form. Undefined if a range depends on data or on another range, or
// if a load would be out of bounds for the added terms.
//
//   [i < m] sum[p < i + 1](A[i, p])  ->  sum[p < m](select(p < i + 1, A[i, p], 0))
[[nodiscard]] Expr with_rectangular_ranges(const Stage& stage, const Facts& facts);

}  // namespace stridegen::lower
