#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// On the CPU, makes a task of each outermost parallel loop. On a device, makes a shader of each
// function with 32-bit indices and, unless those are always enough, one with 64 for the other
// calls.
//
// Leaves: all that can fail on a device, the building of shaders included, comes before the first
//         launch.
[[nodiscard]] Lowered split_host_device(Lowered lowered, const Target& target);

}  // namespace stridegen::lower
