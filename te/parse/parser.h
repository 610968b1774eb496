// Parses .te text into the syntax tree of te/syntax.h.
#pragma once

#include <string_view>

#include "te/syntax.h"

namespace stridegen::te {

// Both throw CompileError.
syntax::File parse_file(std::string_view text);
// Text from outside the file, such as a -D value: its nodes have no position.
syntax::Expr parse_expression(std::string_view text);

}  // namespace stridegen::te
