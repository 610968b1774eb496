// The passes that choose the order and the storage of general scans. They run in this order.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Whether the stage is a general scan whose storage is the compiler's to choose. It may be null.
inline bool is_private_recurrence(const Stage* stage) {
  return stage != nullptr && stage->kind == Stage::Kind::recurrence && stage->is_temporary &&
         !stage->is_materialized;
}

// Loop skewing: runs a scan over two axes by anti-diagonals, whose elements are independent. That
// is the wavefront order of edit distance and time warping. It takes only the scans whose last
// elements alone are read, since just a few diagonals are then kept. No other recurrence has a
// predicate.
//
//   D[i, j] = f(D[i - 1, j], D[i, j - 1])
//   ->  D[d, i] = f(D[d - 1, i - 1], D[d - 1, i]) if 0 <= d - i < n
[[nodiscard]] StageGraph skew_recurrences(StageGraph graph);

// Storage folding: a scan keeps only the steps that are still read, in a ring.
//
//   H[t, j] = f(H[t - 1, p]);  Y[j] = H[n - 1, j]
//   ->  H[t % 2, j] = f(H[(t - 1) % 2, p]);  Y[j] = H[(n - 1) % 2, j]
[[nodiscard]] StageGraph fold_recurrences(StageGraph graph);

// Stores a block of independent lines innermost, one for each vector lane, if the scan's last axis
// suits no vectors, as in a batch of FFTs or edit distances. A block may be mostly padding, so this
// takes only the scans that have been folded.
//
//   S[s % 2, b, i]  ->  S[b / 16, s % 2, i, b % 16]
[[nodiscard]] StageGraph put_lines_in_lanes(StageGraph graph);

}  // namespace stridegen::lower
