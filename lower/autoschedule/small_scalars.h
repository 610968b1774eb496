// Loop versioning for subscripts and guards that use an unbounded i64 scalar, such as a dilation or
// a shift. Their arithmetic could wrap, so the prover knows nothing about it, and each vector would
// be gathered or masked. In the calls whose scalars are small it cannot wrap.
//
//   Y[x] = X[clamp(index(i64(x) + shift), 0, w - 1)]
//   ->  if -2^30 <= shift <= 2^30 && w <= 2^30:  Y[x] = X[clamp(x + index(shift), 0, w - 1)]
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

struct SmallScalars {
  Stage stage;
  Expr condition;
};

// Nothing if no such arithmetic depends on the stage's loops.
std::optional<SmallScalars> with_small_scalars(const Stage& stage);

}  // namespace stridegen::lower
