#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Expands each reduction that is still nested in a statement's own expressions into a scalar loop
// before it. These are the reductions that no schedule arranges, such as one over a ragged range
// inside another.
//
//   Y[i] = sum[k < n](X[k])  ->  local a: f32[]  a = 0  for k < n { a = a + X[k] }  Y[i] = a
Stmt with_reductions_as_loops(const Stmt& stmt);

}  // namespace stridegen::lower
