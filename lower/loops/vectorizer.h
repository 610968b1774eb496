// Widens scalar expressions over one or more vectorized loops.
//
// The lanes are the loops' iterations in order, so the last loop varies fastest. Each subexpression
// is computed over only the loops that it uses, and is then spread over the others by a shuffle. So
// what a pixel's channels share is computed once for the pixel.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// The product of the loops' extents, which are constants.
int lanes_in(const Ranges& loops);

// The `s` for which an index is `first + s * lane` over the lanes of the loops, if there is one.
std::optional<Expr> stride_across(const Expr& index, const Ranges& loops);

// For an index that is no ramp over all the loops: the position of the loop to unroll.
size_t loop_to_unroll(const Expr& index, const Ranges& loops);

Ranges without_loop(Ranges loops, size_t position);

class Vectorizer {
 public:
  explicit Vectorizer(Ranges loops) : loops_(std::move(loops)) {}

  // The value in each lane. It stays a scalar if it is the same in all of them.
  Expr operator()(const Expr& expr) { return over(expr, loops_); }

  // The same as a vector, over some of the loops, among which are all that it uses.
  Expr vector_over(const Expr& expr, const Ranges& loops);

 private:
  [[nodiscard]] Ranges loops_used_by(const Expr& expr) const;
  Expr over(const Expr& expr, const Ranges& loops);
  Expr widen(const Expr& expr, const Ranges& used);
  Expr widen_load(const Expr& access, const Ranges& used);
  Expr unroll(const Expr& expr, const Ranges& used, size_t position);

  Ranges loops_;
  Substitution widened_;  // each expression over the loops that it uses
};

}  // namespace stridegen::lower
