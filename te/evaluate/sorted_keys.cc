#include "te/evaluate/sorted_keys.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stridegen::te::reference {

SortedKeys::SortedKeys(std::vector<Estimate> keys, tir::Scalar type)
    : keys_(std::move(keys)), type_(type), order_(keys_.size()) {
  for (const Estimate& key : keys_) error_ = std::max(error_, key.error);
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, [&](int64_t a, int64_t b) {
    if (!tir::is_float(type)) return to_integer(keys_[a], type) < to_integer(keys_[b], type);
    const double left = to_real(keys_[a], type);
    const double right = to_real(keys_[b], type);
    return left < right || (std::isnan(right) && !std::isnan(left));
  });
}

double SortedKeys::number_at(int64_t rank) const { return to_real(keys_[order_[rank]], type_); }

Estimate SortedKeys::key_at(int64_t rank) const {
  const double number = number_at(rank);
  const bool has_several_encodings = tir::is_float(type_) && (number == 0 || std::isnan(number));
  return {keys_[order_[rank]].bits,
          std::max(error_, has_several_encodings ? Estimate::tiny_error : 0)};
}

Estimate SortedKeys::index_at(int64_t rank) const {
  const auto could_swap_with = [&](int64_t other) {
    return other >= 0 && other < size() &&
           !(std::fabs(number_at(other) - number_at(rank)) > 2 * error_);
  };
  if (error_ > Estimate::tiny_error && (could_swap_with(rank - 1) || could_swap_with(rank + 1)))
    return unknown_value;
  return from_integer(order_[rank], tir::Scalar::i64);
}

}  // namespace stridegen::te::reference
