// Lifts the language's wrapping integers to the type `index`, whose algebra is that of the
// mathematical integers. An operation is lifted only if it provably does not wrap. Otherwise it
// stays inside a cast, which the prover treats as an unknown.
//
//   i64(u8(B[i]) / 16) + j  ->  index(B[i]) / 16 + j
//   i64(B[i] + 1) + j       ->  index(B[i] + 1) + j       as the u8 addition may wrap
#pragma once

#include <functional>

#include "lower/stage.h"

namespace stridegen::lower {

// Says whether an exact value is within a type's range.
using RangeTest = std::function<bool(const Expr& value, Scalar type)>;

class Lifter {
 public:
  explicit Lifter(RangeTest fits) : fits_(std::move(fits)) {}

  // An index expression with the same value. A u64 of 2^63 or more comes out negative.
  Expr value(const Expr& expr);
  // The same modulo 2^64. It equals the value wherever it is itself proved to be in range.
  Expr subscript(const Expr& expr);
  // The condition with the operands of its integer comparisons lifted, so that it can become a
  // fact.
  Expr condition(const Expr& expr);

 private:
  Expr unchecked(const Expr& expr);
  Expr ring_operand(const Expr& expr);
  bool is_exact(const Expr& expr);

  RangeTest fits_;
  Substitution values_;
  Substitution unchecked_;
  Substitution conditions_;
};

}  // namespace stridegen::lower
