// Generates chains of stages around contractions, as in attention or a perceptron, which are fused
// by blocks of rows. The general generator seldom comes upon these.
#pragma once

#include "tests/fuzz/programs.h"

namespace stridegen::fuzz {

Case generate_chain_case(Choices& choices, tir::Device device);

}  // namespace stridegen::fuzz
