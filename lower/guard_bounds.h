// Loop bound tightening: skips the iterations in which a guard is false for the whole loop nest.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

struct LoopBounds {
  Expr begin = 0;
  Expr end;
};

// Whether terms can move across the comparison without overflow. They can if it has only extents,
// loop variables, and constants and scalars that fit in 32 bits or are at most the loop's extent.
bool is_safe_to_rearrange(const Expr& comparison, const Range& loop, const Facts& facts);

// Narrows the range of `loop` to where the guard may hold for some iteration of the `inner` loops.
// The guard must still be tested within that range.
//
//   for p < k { for i < 6 { if p <= 6 * io + i ... } }   ->   for p < min(k, 6 * io + 6) ...
LoopBounds bounds_under_guard(const Range& loop, const Expr& guard, const Ranges& inner,
                              const Facts& facts);

}  // namespace stridegen::lower
