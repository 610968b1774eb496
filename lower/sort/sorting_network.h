// A sort of a few keys as an expression without branches, which is vectorized like any other.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// The value of a `sort` or an `argsort`. Undefined if its length is not a constant that is short
// enough for a network to be the faster way.
Expr as_sorting_network(const Expr& sort);

}  // namespace stridegen::lower
