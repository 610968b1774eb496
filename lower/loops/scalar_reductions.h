#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Plain loops for the reductions that a statement's own expressions still hold.
Stmt with_reductions_as_loops(const Stmt& stmt);

}  // namespace stridegen::lower
