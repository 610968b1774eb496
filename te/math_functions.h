// The reference value of each math function (exp, log and so on), and the error that the language
// allows a kernel in it. Constant folding and the reference evaluator both use them.
#pragma once

#include "tir/op.h"
#include "tir/target.h"

namespace stridegen::te {

// A result may be off by the sum of the two.
struct ErrorBound {
  double ulps = 0;
  double absolute = 0;
};

// A function of one argument ignores `y`.
struct MathFunction {
  // `value` is a generic lambda, so that one formula serves both precisions.
  template <class Value>
  constexpr MathFunction(tir::Op function, Value value,
                         ErrorBound (*bound)(tir::Device device, double x, double y))
      : op(function), in_double(value), in_long_double(value), error_bound(bound) {}

  tir::Op op;
  double (*in_double)(double x, double y);
  long double (*in_long_double)(long double x, long double y);
  ErrorBound (*error_bound)(tir::Device device, double x, double y);
};

// `op` is one of the language's functions, and has the class math_function.
const MathFunction& math_function(tir::Op op);

}  // namespace stridegen::te
