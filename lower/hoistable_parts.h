// Loop-invariant code motion across a loop nest: finds what `hoist` computes ahead of the loops.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// The largest parts of the stage's innermost expression that vary along some of `axes` but not all,
// and cost more to compute again than to load from a tile. Vectors run along `vector_axis`, if it
// is defined.
//
//   [i, j] Y[i, j] = X[i, j] * exp(A[j]) / sqrt(B[i])  ->  exp(A[j]), sqrt(B[i])
Exprs hoistable_parts(const Stage& stage, const Exprs& axes, const Var& vector_axis,
                      const Facts& facts);

}  // namespace stridegen::lower
