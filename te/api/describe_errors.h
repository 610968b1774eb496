// Runs the checker for the C++ API. This is a separate translation unit because <stridegen/te.h>
// and te/module.h declare some of the same names.
#pragma once

#include <string>

namespace stridegen::te {

// What the parser and the checker find in `source`, each error with its line; "" if nothing.
std::string describe_errors(const std::string& source);

}  // namespace stridegen::te
