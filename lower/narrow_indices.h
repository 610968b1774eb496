#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// A shader's body with its index arithmetic given a width.
struct SizedBody {
  Stmt body;
  Stmts lets;    // for the host: the 64-bit copies of its variables that the body reads
  Expr is_safe;  // for the host: no value of type `index` in the body needs more than 32 bits
};

// What depends on wide data becomes i64; all the rest stays `index`.
[[nodiscard]] SizedBody narrow_indices(const Stmt& body);
// Everything becomes i64, which is always safe.
[[nodiscard]] SizedBody widen_indices(const Stmt& body);

}  // namespace stridegen::lower
