#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// Makes each function a shader, and its call a launch. The entry point first tries to build the
// tuned shaders that the call needs. If one is past the device's limits, or its 32-bit indices
// could overflow, the call runs the portable level, whose shaders also exist with 64-bit indices.
//
//   try_prepare f;  if shaders_fit { launch f } else { prepare f_portable;  launch f_portable }
//
// Leaves: all that can fail, the building of shaders included, precedes the first launch.
[[nodiscard]] Lowered launch_shaders(Lowered lowered, const Target& target);

}  // namespace stridegen::lower
