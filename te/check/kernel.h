#pragma once

#include <map>

#include "te/check/scope.h"

namespace stridegen::te {

// Null for one that had errors.
using KernelsByName = std::map<std::string, std::shared_ptr<Kernel>>;

// Null after adding to `errors`.
std::shared_ptr<Kernel> check_kernel(const syntax::Kernel& source, Globals& globals,
                                     const KernelsByName& earlier, ErrorList& errors);

}  // namespace stridegen::te
