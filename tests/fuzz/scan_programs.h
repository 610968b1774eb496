// Generates general scans, as in recurrent networks, filters, triangular solves and the tables of
// dynamic programming. The general generator's scans only read a constant distance back.
#pragma once

#include "tests/fuzz/programs.h"

namespace stridegen::fuzz {

Case generate_scan_case(Choices& choices, tir::Device device);

}  // namespace stridegen::fuzz
