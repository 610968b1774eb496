// The language's functions, listed from the table of operations, so that a new row is tested
// without an edit to any test.
#pragma once

#include <string>
#include <vector>

#include "tir/expr.h"

namespace stridegen::test {

// exp, log and the others whose results are approximate.
std::vector<tir::OpInfo> math_functions();

// The remaining functions whose arguments may all be of the number type `type`: min, floor, isnan
// and so on.
std::vector<tir::OpInfo> basic_functions(tir::Scalar type);

// Source text such as "pow(a, b)". `arguments` is cut or repeated to fit the function's arity.
std::string call_of(const tir::OpInfo& function, const std::vector<std::string>& arguments);

}  // namespace stridegen::test
