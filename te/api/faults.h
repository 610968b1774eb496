// Apart from the API's own files, as <stridegen/te.h> and te/module.h use some of the same names.
#pragma once

#include <string>

namespace stridegen::te {

// What the parser and the checker find in `source`, each fault with its line; "" if nothing.
std::string describe_faults(const std::string& source);

}  // namespace stridegen::te
