// Vectors of 64-bit indices in 32 bits, under conditions that are tested at run time.
#pragma once

#include <map>
#include <optional>

#include "lower/stage.h"

namespace stridegen::lower {

inline bool is_wide_vector(const Expr& expr) {
  return expr.lanes() > 1 && (expr.scalar() == Scalar::index || expr.scalar() == Scalar::i64);
}

// Whether the expression multiplies or divides such vectors, which is slow or goes lane by lane.
bool has_slow_wide_arithmetic(const Expr& expr);

// An index as a vector of i32, with bounds on its lanes that are known before the data are read.
struct Narrowed {
  Expr value;
  Expr low;
  Expr high;
};

// Computes vectors of 64-bit indices in 32 bits, and collects the conditions under which that gives
// the same values.
class IndexNarrower {
 public:
  // Nothing if the index has an operation that cannot be narrowed.
  std::optional<Narrowed> operator()(const Expr& index);

  // The low 32 bits, for which sums and products may wrap. Undefined if there is no such form.
  Expr low_bits(const Expr& index, int depth = 0);

  // For a comparison of two indices. Other expressions stay as they are.
  Expr comparison(const Expr& node);

  // For a cast of the loops' indices to a float or a narrower integer. Other expressions stay as
  // they are.
  Expr conversion(const Expr& node);

  // Drops each clamp of a coordinate that is rounded from a float, and assumes that it would have
  // no effect, as in a picture's interior. Must come before any index is narrowed.
  Expr without_clamps(const Expr& value);

  // The condition may be a scalar, or a vector that must be true in all lanes.
  void assume(const Expr& condition);

  [[nodiscard]] Expr assumptions() const;

 private:
  std::optional<Narrowed> narrow(const Expr& index);

  std::optional<Narrowed> converted(const Expr& from);

  std::optional<Narrowed> with_lanes_moved(const Expr& index);

  // What is assumed of a float that an index is rounded from: its least and greatest value.
  ExprMap<std::pair<Expr, Expr>> interiors_;
  ExprMap<std::optional<Narrowed>> done_;
  Expr scalar_conditions_ = make_bool(true);
  std::map<int, Expr> lane_conditions_;  // by their number of lanes
};

}  // namespace stridegen::lower
