// Carries the language's wrapping integers into the exact index algebra, where that is right.
#pragma once

#include <functional>

#include "lower/stage.h"

namespace stridegen::lower {

// Says whether an exact value is within a type's range.
using RangeTest = std::function<bool(const Expr& value, Scalar type)>;

class Lifter {
 public:
  explicit Lifter(RangeTest fits) : fits_(std::move(fits)) {}

  // An index expression of the same value. What may wrap stays inside an opaque cast. A u64 past
  // 2^63 comes out negative.
  Expr value(const Expr& expr);
  // The same modulo 2^64, so equal to the value wherever it is itself shown to be in range.
  Expr subscript(const Expr& expr);
  // With its integer comparisons made on exact values, for the facts.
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
