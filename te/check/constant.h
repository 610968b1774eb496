// Float arithmetic at compile time.
#pragma once

#include <optional>
#include <vector>

#include "tir/expr.h"

namespace stridegen::te {

struct FloatResult {
  long double wide = 0;  // of the operands as they are given
  double rounded = 0;    // as f64 arithmetic gives it
};
// Nothing for an operation that is not one on floats. A test gives 0 or 1.
std::optional<FloatResult> float_result(tir::Op op, const std::vector<long double>& operands);

// Works out float arithmetic on typed constants, which building an expression never does. Each
// operation rounds to its type. What it cannot work out stays as it is.
tir::Expr fold_floats(const tir::Expr& expr);

}  // namespace stridegen::te
