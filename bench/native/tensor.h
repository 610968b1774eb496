// A view of host memory that the runner owns, and that all contestants of a case share.
#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace stridegen::bench {

class Tensor {
 public:
  explicit Tensor(const DLTensor& tensor)
      : first_(static_cast<std::byte*>(tensor.data) + tensor.byte_offset),
        element_bytes_(tensor.dtype.bits / 8),
        shape_(tensor.shape, tensor.shape + tensor.ndim),
        strides_(tensor.strides, tensor.strides + tensor.ndim) {}

  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }
  [[nodiscard]] const std::vector<int64_t>& strides() const { return strides_; }  // in elements
  [[nodiscard]] int64_t extent(size_t axis) const { return shape_[axis]; }
  [[nodiscard]] int64_t stride(size_t axis) const { return strides_[axis]; }

  [[nodiscard]] int64_t element_count() const {
    int64_t count = 1;
    for (const int64_t extent : shape_) count *= extent;
    return count;
  }

  template <typename T = float>
  [[nodiscard]] T* first() const {
    return reinterpret_cast<T*>(first_);
  }

  // Only for a compact tensor.
  [[nodiscard]] std::span<std::byte> bytes() const {
    return {first_, static_cast<size_t>(element_count() * element_bytes_)};
  }

 private:
  std::byte* first_;
  int64_t element_bytes_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
};

using Tensors = std::vector<Tensor>;

}  // namespace stridegen::bench
