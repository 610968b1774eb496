#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// What compare_floats_as_integers makes of one reduction.
Expr reduce_integer_keys(const Expr& node);

}  // namespace stridegen::lower
