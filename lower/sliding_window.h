// Sliding windows and folded storage, for `slide_at` and for the automatic fusion by tiles.
//
// Each iteration of a loop needs some rows of a producer. It computes only those that the iteration
// before did not need. They are kept in a ring buffer, which has room for all that one iteration
// needs, so a new row never replaces one that is still to be read.
#pragma once

#include "tir/arith/interval.h"

namespace stridegen::lower {

// The first of the `needed` rows that the ring does not hold yet. It holds those that were needed
// `before`, unless this is the first iteration.
tir::Expr first_new_row(const tir::Interval& needed, const tir::Interval& before,
                        const tir::Expr& is_first_iteration);

// A power of two that is at least this count, and at least 1.
tir::Expr ring_size(const tir::Expr& rows);

// Where a row lies in a ring of that size.
tir::Expr place_in_ring(const tir::Expr& row, const tir::Expr& size);

// Pads each row of a tile to an odd number of cache lines, so that a column does not map to one
// cache set.
tir::Exprs with_padded_rows(tir::Exprs shape, tir::Scalar element);

}  // namespace stridegen::lower
