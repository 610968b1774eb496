// The language's operations on single values, each with the error that it allows.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "te/evaluate/value.h"
#include "tir/expr.h"
#include "tir/target.h"

namespace stridegen::te::reference {

using Operands = std::array<Estimate, 3>;

// The type in which values of this type are computed: f32 for f16 and bf16.
tir::Scalar compute_type(tir::Scalar type);
// From the bits of `type` to those of its compute type, and back with rounding.
Estimate widened(Estimate value, tir::Scalar type);
Estimate narrowed(Estimate value, tir::Scalar type);
// Widens the error bound of an f32 value to allow for a kernel that rounds it to `type`.
Estimate perhaps_rounded(Estimate value, tir::Scalar type);

// Any operation that needs all its operands. `from` is the first operand's type. Only a cast and a
// bitcast take or give an f16 or a bf16.
Estimate compute(tir::Op op, tir::Scalar type, tir::Scalar from, const Operands& operands,
                 tir::Device device);

// Widens the error bound of a sum's term to allow its factors to be reassociated, or hoisted out of
// the sum. A divisor is passed as its reciprocal.
Estimate perhaps_regrouped(Estimate term, const std::vector<double>& factors, tir::Scalar type);

// A reduction in progress. Its error bound holds for any order of the terms.
class Accumulator {
 public:
  Accumulator(tir::Reducer reducer, tir::Scalar type, tir::Device device);  // of a compute type

  void add(Estimate term);
  [[nodiscard]] Estimate result() const;

 private:
  void add_to_float_sum(Estimate term);
  void add_to_float_product(Estimate term);
  void add_candidate(Estimate term);
  [[nodiscard]] Estimate float_sum() const;
  [[nodiscard]] Estimate float_product() const;
  [[nodiscard]] Estimate rounded(double error) const;

  tir::Reducer reducer_;
  tir::Scalar type_;
  tir::Device device_;
  int64_t count_ = 0;
  bool known_ = true;

  Estimate best_;  // the result so far, but for float sums and products
  int64_t best_at_ = -1;
  double best_rival_ =
      -Estimate::unbounded;  // how far any other candidate could reach, errors included

  long double accumulator_ = 0;
  double magnitude_ = 0;     // of a sum's terms together; of a product's greatest partial result
  double smallest_ = 1;      // a product's least partial result
  double error_ = 0;         // that the terms bring along; relative in a product
  int quantum_ = INT32_MAX;  // each term of a sum is a multiple of two to this power
};

}  // namespace stridegen::te::reference
