// Loads in a tile of totals that hangs over the edge of its stage.
#pragma once

#include "lower/loops/loop_nest.h"

namespace stridegen::lower {

// Totals past the edge are never stored, so they may be made of any real elements. That spares a
// product's inner loop a test for each row, and lets the rows share one masked vector. `marker`
// stands for `condition` in the load's predicate.
//
//   A[i + r, p] if i + r < m && j + lane < n   ->   A[i + min(r, m - i - 1), p] if i < m && j < n
[[nodiscard]] Expr load_for_totals(const Expr& access, const Var& marker, const Expr& condition,
                                   const std::vector<Loop>& loops);

}  // namespace stridegen::lower
