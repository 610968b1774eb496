// The picture of `explain --svg`.
#pragma once

#include <string>

#include "driver/symbols.h"
#include "te/module.h"

namespace stridegen::driver {

// An SVG picture of each buffer parameter's physical memory, with the logical index in each cell.
std::string draw_buffers(const te::Kernel& kernel, const Symbols& symbols);

}  // namespace stridegen::driver
