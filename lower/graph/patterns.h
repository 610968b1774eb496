// A conservative form of value numbering. It finds the expressions that may have equal values, so
// that a choice that changes their bits, such as fusing or rounding, can be made once for all of
// them.
//
// An expression's pattern is a hash of its structure without its subscripts, with each `let` tensor
// replaced by its definition. So with `let S[i] = X[i] * s`, both S[j] and X[k] * s have one
// pattern. Unequal expressions may share a pattern too, which costs at most an extra rounding.
#pragma once

#include <map>

#include "lower/stage.h"

namespace stridegen::lower {

struct Pattern {
  uint64_t hash = 0;
  Op op = Op::constant;  // the outermost one
};

class Patterns {
 public:
  explicit Patterns(const std::vector<Step>& steps);

  // The pattern of a subexpression of the stage at this position.
  [[nodiscard]] Pattern of(size_t step, const Expr& expr) const { return found_[step].at(expr); }

 private:
  Pattern find(const Expr& expr, ExprMap<Pattern>& found);

  std::vector<ExprMap<Pattern>> found_;
  std::map<uint64_t, Pattern> definitions_;  // by buffer id
};

}  // namespace stridegen::lower
