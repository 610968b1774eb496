// Generates sorts and selections of rows that are long enough for each algorithm. The general
// generator's rows are mostly short.
#pragma once

#include "tests/fuzz/programs.h"

namespace stridegen::fuzz {

Case generate_sort_case(Choices& choices, tir::Device device);

}  // namespace stridegen::fuzz
