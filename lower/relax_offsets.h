#pragma once

#include "te/module.h"

namespace stridegen::lower {

// Gives each elem_offset(0) parameter of the module's own kernels a free offset that keeps its
// alignment.
//
//   X: f32[n] elem_offset(0) align(64)  ->  X: f32[n] offset_factor(16) align(64)
[[nodiscard]] te::Module relax_offsets(const te::Module& module);

}  // namespace stridegen::lower
