#include "te/syntax.h"

#include <algorithm>

#include "tir/limits.h"

namespace stridegen::te::syntax {

Expr make(Kind kind, std::string text, std::vector<Expr> operands, std::vector<Name> names,
          Span span) {
  int depth = 1;
  for (const Expr& operand : operands) {
    if (operand) depth = std::max(depth, operand->depth + 1);
  }
  if (depth > limits::nesting) {
    fail(span, "this expression nests more than {} operations deep", limits::nesting);
  }
  return std::make_shared<const Node>(
      Node{kind, std::move(text), std::move(operands), std::move(names), span, depth});
}

}  // namespace stridegen::te::syntax
