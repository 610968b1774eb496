// What the passes over sliding windows share.
#pragma once

#include "tir/arith/simplify.h"

namespace stridegen::lower {

// Whether the expression depends on the axis and the tap only through their sum.
inline bool slides(const tir::Expr& expr, const tir::Var& axis, const tir::Var& tap) {
  return contains(expr, axis) && simplify(substitute(expr, {{axis, axis + 1}})) ==
                                     simplify(substitute(expr, {{tap, tap + 1}}));
}

}  // namespace stridegen::lower
