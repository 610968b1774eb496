// The CPU's loops for a stage that sorts.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// The rows are divided among threads.
Stmt build_cpu_sort(const Stage& stage, const Capabilities& capabilities);

}  // namespace stridegen::lower
