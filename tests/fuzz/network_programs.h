// Generates the layers of convolutional networks, in both layouts. Filter sizes, strides and groups
// are constants in some programs, and known only at run time in others.
#pragma once

#include "tests/fuzz/programs.h"

namespace stridegen::fuzz {

Case generate_network_case(Choices& choices, tir::Device device);

}  // namespace stridegen::fuzz
