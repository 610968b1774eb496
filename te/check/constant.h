#pragma once

#include "tir/expr.h"

namespace stridegen::te {

// Works out float arithmetic on constants, which building an expression never does. Each operation
// rounds to its type. What it cannot work out stays as it is.
tir::Expr fold_floats(const tir::Expr& expr);

}  // namespace stridegen::te
