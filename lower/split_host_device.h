#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// Outlines the code that runs elsewhere than on the calling thread. On the CPU, each outermost
// parallel loop becomes a task for the thread pool:
//
//   function f() { parallel i < n { ... } }
//   ->  task f() { for begin <= i < end { ... } }     called by: run f over n
//
// On a GPU, each function becomes a shader and its call a launch. Unless 32-bit indices are always
// enough, there is a second shader with 64-bit indices for the other calls.
//
// Leaves: on a GPU, all that can fail, the building of shaders included, precedes the first launch.
[[nodiscard]] Lowered split_host_device(Lowered lowered, const Target& target);

}  // namespace stridegen::lower
