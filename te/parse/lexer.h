// Splits .te text into tokens.
#pragma once

#include <string_view>
#include <vector>

#include "tir/diagnostic.h"

namespace stridegen::te {

struct Token {
  enum Kind : uint8_t { name, integer, real, string, sign, end };
  Kind kind = end;
  std::string_view text;
  Span span;
  size_t partner = 0;  // of a `[`: the position of its `]`, or 0
};

// The last token is an `end`, and the spans count from `first_offset`. Throws CompileError.
std::vector<Token> tokenize(std::string_view text, uint32_t first_offset = 0);

}  // namespace stridegen::te
