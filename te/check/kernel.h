// Checks the parameters and statements of one kernel.
#pragma once

#include <map>

#include "te/check/scope.h"

namespace stridegen::te {

// A kernel that had errors maps to null.
using KernelsByName = std::map<std::string, std::shared_ptr<Kernel>>;

// Returns null if the kernel has errors, which are added to `errors`.
std::shared_ptr<Kernel> check_kernel(const syntax::Kernel& source, Globals& globals,
                                     const KernelsByName& earlier, ErrorList& errors);

}  // namespace stridegen::te
