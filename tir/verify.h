// The IR verifier, which runs between passes so that a bug is blamed on the pass that has it.
#pragma once

#include <string_view>
#include <vector>

#include "tir/stmt.h"

namespace stridegen::tir {

// Throws an InternalError that names `pass` unless types agree, each access has one index for each
// axis, and each variable is one of `given` or defined before its use.
void verify(const Stmt& stmt, const std::vector<Var>& given, std::string_view pass);

}  // namespace stridegen::tir
