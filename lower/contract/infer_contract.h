#pragma once

#include "lower/stage.h"
#include "te/module.h"

namespace stridegen::lower {

// Throws CompileError for a kernel that makes too many calls, directly or not.
void check_call_counts(const te::Module& module);

// Binds the symbols, proves each subscript, view and call or makes it an entry condition, joins the
// callees' stages to the caller's, and applies the layouts.
//
// Leaves: stages over stored indices, whose loads are all in range once the contract has passed.
[[nodiscard]] Flow infer_contract(const te::Kernel& kernel, const Target& target);

}  // namespace stridegen::lower
