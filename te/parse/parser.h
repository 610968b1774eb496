// Parses .te text into the syntax tree of te/syntax.h.
#pragma once

#include <string_view>

#include "te/syntax.h"

namespace stridegen::te {

// Both throw CompileError. The spans count from `first_offset`.
syntax::File parse_file(std::string_view text, uint32_t first_offset = 0);
// Text from outside the file, such as a -D value: its nodes have no position.
syntax::Expr parse_expression(std::string_view text);

}  // namespace stridegen::te
