// Maps numbers to unsigned integers of the same order, with NaN last, and back.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// With `merges_zeros`, 0 and -0 get one key, so that a stable sort keeps their order.
Expr to_key(const Expr& value, bool merges_zeros);
// The inverse without `merges_zeros`. All NaNs come back as one.
Expr from_key(const Expr& key, Scalar type);

}  // namespace stridegen::lower
