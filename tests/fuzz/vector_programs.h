// Generates the programs that the vector layer is for: pixels, borders, fixed-point arithmetic,
// small tables and quantised products. The general generator seldom comes upon these.
#pragma once

#include "tests/fuzz/programs.h"

namespace stridegen::fuzz {

Case generate_vector_case(Choices& choices, tir::Device device);

}  // namespace stridegen::fuzz
