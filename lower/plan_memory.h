#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// Static memory planning. Hoists all scratch memory, each thread's included, into one request
// before the first write, so that running out of memory is a refusal. Buffers whose live ranges are
// disjoint share storage.
//
//   global A: f32[n] ... global B: f32[m] ...
//   ->  let s = scratch(4 * n + 4 * m)  let A = advance(s, 0)  let B = advance(s, 4 * n) ...
//
// Leaves: no Allocate of global or texture scope. All functions have their parameters.
[[nodiscard]] Lowered plan_memory(Lowered lowered, const Target& target);

}  // namespace stridegen::lower
