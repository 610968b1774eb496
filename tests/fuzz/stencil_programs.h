// Generates pipelines on pictures, which are fused by tiles: stencils, resampling, windows, scans
// and several outputs. Some have a schedule with sliding windows.
#pragma once

#include "tests/fuzz/programs.h"

namespace stridegen::fuzz {

Case generate_stencil_case(Choices& choices, tir::Device device);

}  // namespace stridegen::fuzz
