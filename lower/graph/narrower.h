// Rewrites integer expressions in narrower types, for narrow_arithmetic.
//
// Sums, products, bitwise operations and left shifts are modular: their low bits depend only on
// their operands' low bits. They may be done in any type that holds the bits that are wanted, even
// if a step overflows. Other operations need their operands' exact values. Nothing is done in a
// narrower type than its operands already have, since truncating a vector costs shuffles.
#pragma once

#include <map>

#include "lower/stage.h"
#include "tir/arith/value_range.h"

namespace stridegen::lower {

class Narrower {
 public:
  // With `keeps_factors`, a product remains a multiplication, so that `pack` can find its `left`
  // and `right` factors.
  Narrower(RangeAnalysis ranges, bool keeps_factors)
      : ranges_(std::move(ranges)), keeps_factors_(keeps_factors) {}

  // The same value in the same type, for an expression of any type. Subscripts stay as they are.
  Expr rewrite(const Expr& expr);

  // The same value in an integer type that is no wider than its own.
  Expr narrowed(const Expr& expr);

  // Like `narrowed`, but honours `keeps_factors` for a product at the root.
  Expr narrowed_root(const Expr& value);

  ValueRange range_of(const Expr& expr) { return ranges_(expr); }

 private:
  // ---- narrower.cc ----
  Expr narrow(const Expr& expr);
  Expr narrow_cast(const Expr& expr);
  Expr narrow_reduction(const Expr& reduction);
  Expr with_narrow_factors(const Expr& term);
  Expr in_common_type(const Expr& expr);
  Expr low_bits(const Expr& expr, Scalar type);
  Expr modular_operation(const Expr& expr, Scalar type);
  int operand_bits(const Expr& expr);
  Scalar type_for(const Expr& expr);
  Scalar common_type(const Exprs& values, ValueRange range);

  // ---- fixed_point_idioms.cc. Each returns an undefined Expr if the pattern is not there. ----
  Expr as_widening(const Expr& expr, Scalar type);
  Expr as_accumulated(const Expr& sum, const Expr& term, Scalar type);
  Expr as_fixed_point_shift(const Expr& expr);
  Expr as_float_quotient(const Expr& expr);
  Expr as_abs_diff(const Expr& expr);
  Expr as_saturating(Scalar to, const Expr& value);
  bool cannot_wrap(const Expr& expr, Op op);
  bool is_available_as(const Expr& expr, Scalar type);

  RangeAnalysis ranges_;
  bool keeps_factors_;
  Substitution rewritten_;
  Substitution narrowed_;
  ExprMap<int> operand_bits_;
  std::map<Scalar, Substitution> low_bits_;
  std::map<std::pair<uint64_t, Scalar>, Buffer> tables_;  // the narrow copies, by the original's id
};

// Whether this is one of the language's integers, as opposed to an index.
inline bool is_data_integer(const Expr& expr) {
  return is_integer(expr.scalar()) && expr.scalar() != Scalar::index;
}

}  // namespace stridegen::lower
