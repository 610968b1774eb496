#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// Gives all scratch memory, that of each thread too, its place before the first write. Buffers
// whose lifetimes are disjoint share one.
//
// Leaves: no Allocate of global or texture scope. All functions have their parameters.
[[nodiscard]] Lowered plan_memory(Lowered lowered, const Target& target);

}  // namespace stridegen::lower
