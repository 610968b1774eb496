// Keeps a recurrence's recent values in registers (predictive commoning), so that no step waits for
// the store of the one before.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// `nest` is a scan's serial loop, which writes each element once. It is returned as it is unless
// its body is straight-line code that loads what was stored a few iterations earlier.
//
//   for x < n { S[x] = X[x] + select(x > 0, S[x - 1], 0) }
//   ->  for x < min(1, n) { carry[0] = X[x] + 0;  S[x] = carry[0];  carry[1] = carry[0] }
//       for 1 <= x < n { carry[0] = X[x] + carry[1];  S[x] = carry[0];  carry[1] = carry[0] }
[[nodiscard]] Stmt carry_in_registers(const For& nest);

}  // namespace stridegen::lower
