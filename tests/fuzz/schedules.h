#pragma once

#include <string>

#include "tests/fuzz/draft.h"

namespace stridegen::fuzz {

// A schedule for some of the kernel's stages, as source text; perhaps "". It is legal, unless the
// program takes that risk.
std::string generate_schedule(const Kernel& kernel);

}  // namespace stridegen::fuzz
