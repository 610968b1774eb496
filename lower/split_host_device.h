#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// Outlines the code that runs elsewhere than on the calling thread. On the CPU, each outermost
// parallel loop becomes a task for the thread pool:
//
//   function f() { parallel i < n { ... } }
//   ->  task f() { for begin <= i < end { ... } }     called by: run f over n
//
// On a GPU, each function becomes a shader: see shaders/launch_shaders.h.
[[nodiscard]] Lowered split_host_device(Lowered lowered, const Target& target);

}  // namespace stridegen::lower
