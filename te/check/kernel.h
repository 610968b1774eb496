// Checks the parameters and statements of one kernel.
#pragma once

#include <functional>

#include "te/check/scope.h"

namespace stridegen::te {

// Finds the kernel that a `call` names. Throws AlreadyReported if that has errors.
using FindCallee = std::function<std::shared_ptr<const Kernel>(const syntax::KernelName&, Scope&)>;

// `outer` has a template's arguments, and `name` includes them. Throws a CompileError with every
// independent error, and returns null if only a callee has errors.
std::shared_ptr<Kernel> check_kernel(const syntax::Kernel& source, const std::string& name,
                                     const Scope& outer, const FindCallee& find_callee);

}  // namespace stridegen::te
