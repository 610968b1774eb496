// Better messages for syntax errors that come from the habits of other languages.
//
// The parser calls these only after it has failed, so they cannot reject a valid program. They
// match patterns in the tokens around the failure, and where they can, they show the user's own
// code as it should be written:
//
//   Y[i, j] = X[i][j]      subscripts share one pair of brackets; write `X[i, j]`
#pragma once

#include <span>
#include <string>

#include "te/parse/lexer.h"

namespace stridegen::te {

// The message for an unexpected token at position `at`, or "" if no pattern matches.
std::string advice_for_syntax(std::span<const Token> tokens, size_t at);

// The message for a definition with a subscript that is not a plain index variable, such as
// `Y[2 * i] = ...`. `target` is the position of the tensor's name.
std::string advice_for_partial_definition(std::span<const Token> tokens, size_t target);

}  // namespace stridegen::te
