// The reference for `sort` and `argsort`: a stable sort with NaN last, which also tells how far
// rounding errors in the keys could change each result.
#pragma once

#include <vector>

#include "te/evaluate/value.h"

namespace stridegen::te::reference {

class SortedKeys {
 public:
  SortedKeys(std::vector<Estimate> keys, tir::Scalar type);  // of a compute type

  [[nodiscard]] int64_t size() const { return std::ssize(keys_); }
  [[nodiscard]] Estimate key_at(int64_t rank) const;
  [[nodiscard]] Estimate index_at(int64_t rank) const;

 private:
  [[nodiscard]] double number_at(int64_t rank) const;

  std::vector<Estimate> keys_;
  tir::Scalar type_;
  std::vector<int64_t> order_;
  double error_ = 0;  // the largest of any key. No rank's key can move further than that
};

}  // namespace stridegen::te::reference
