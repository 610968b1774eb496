// Range analysis: constant bounds on the values of an integer expression. For example, i32(x) + 1
// is in [1, 256] for an x of type u8. The bounds of a vector hold for each of its lanes.
//
// It is conservative. It treats operands as independent, so the bounds need not be reached.
#pragma once

#include <functional>
#include <optional>

#include "tir/rewrite.h"

namespace stridegen::tir {

struct ValueRange {
  Wide low = 0;
  Wide high = 0;

  [[nodiscard]] bool fits(Scalar type) const {
    return lowest(type) <= low && high <= highest(type);
  }
  bool operator==(const ValueRange&) const = default;
};

ValueRange range_of_type(Scalar type);

// The smallest range that holds both.
ValueRange hull(const ValueRange& a, const ValueRange& b);

// A memoised analysis. A result that may wrap gets the whole range of its type.
class RangeAnalysis {
 public:
  // Gives what the caller knows about a load, a variable or a reduction's extent, if anything.
  using Knowledge = std::function<std::optional<ValueRange>(const Expr&)>;
  explicit RangeAnalysis(Knowledge knowledge = nullptr) : knowledge_(std::move(knowledge)) {}

  ValueRange operator()(const Expr& expr);

  // The range over the unbounded integers, as if the outermost operation could not wrap.
  ValueRange without_wrapping(const Expr& expr);

 private:
  ValueRange of_reduction(const Expr& reduction);

  Knowledge knowledge_;
  ExprMap<ValueRange> found_;
};

// For a single query, in which loads and variables may have any value of their type.
ValueRange value_range(const Expr& expr);

}  // namespace stridegen::tir
