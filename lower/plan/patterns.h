// Finds the expressions that may be one and the same, so that a choice that changes their bits,
// such as fusing or rounding, can be made once for all of them.
//
// An expression's pattern is its structure without its subscripts, with each `let` tensor replaced
// by its definition. Equal expressions have equal patterns, however they are spelled. Some unequal
// ones do too, which is harmless.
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

  // Of a part of the stage at this position.
  [[nodiscard]] Pattern of(size_t step, const Expr& expr) const { return found_[step].at(expr); }

 private:
  Pattern find(const Expr& expr, ExprMap<Pattern>& found);

  std::vector<ExprMap<Pattern>> found_;
  std::map<uint64_t, Pattern> definitions_;  // by buffer id
};

}  // namespace stridegen::lower
