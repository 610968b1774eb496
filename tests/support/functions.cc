#include "tests/support/functions.h"

namespace stridegen::test {
namespace {

bool accepts(const tir::OpInfo& function, tir::Scalar type) {
  using enum tir::OperandTypes;
  switch (function.operands) {
    case anything: return function.op != tir::Op::select;  // its first argument is a bool
    case numbers: return true;
    case integers:
    case bits: return tir::is_integer(type);
    case floats: return tir::is_float(type);
    case bools: break;
  }
  return false;
}

}  // namespace

std::vector<tir::OpInfo> math_functions() {
  std::vector<tir::OpInfo> found;
  for (const tir::OpInfo& row : tir::operations) {
    if (row.is_function && tir::is_math_function(row.op)) found.push_back(row);
  }
  return found;
}

std::vector<tir::OpInfo> basic_functions(tir::Scalar type) {
  std::vector<tir::OpInfo> found;
  for (const tir::OpInfo& row : tir::operations) {
    if (row.is_function && !tir::is_math_function(row.op) && accepts(row, type))
      found.push_back(row);
  }
  return found;
}

std::string call_of(const tir::OpInfo& function, const std::vector<std::string>& arguments) {
  std::string text = std::string(function.spelling) + "(";
  for (int at = 0; at < function.arity; ++at)
    text += (at == 0 ? "" : ", ") + arguments[at % arguments.size()];
  return text + ")";
}

}  // namespace stridegen::test
