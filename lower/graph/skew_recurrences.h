// Loop skewing: runs a scan over two axes by anti-diagonals, whose elements are independent. That
// is the wavefront order of edit distance and time warping.
//
//   D[i, j] = f(D[i - 1, j], D[i, j - 1])
//   ->  D[d, i] = f(D[d - 1, i - 1], D[d - 1, i]) if 0 <= d - i < n
//
// It takes only the scans whose last elements alone are read, since fold_recurrences then keeps
// just a few diagonals. A batch of them has independent work already.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

[[nodiscard]] StageGraph skew_recurrences(StageGraph graph);

}  // namespace stridegen::lower
