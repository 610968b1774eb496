#pragma once

#include <string>

#include "tests/fuzz/draft.h"

namespace stridegen::fuzz {

// A legal schedule for some of the kernel's stages, as source text; perhaps "".
std::string draw_schedule(const Kernel& kernel);

}  // namespace stridegen::fuzz
