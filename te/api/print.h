// Syntax back to .te text, which parses to the same syntax.
#pragma once

#include <string>

#include "te/syntax.h"

namespace stridegen::te::syntax {

std::string to_source(const Expr& expr);
std::string to_source(const File& file);

}  // namespace stridegen::te::syntax
