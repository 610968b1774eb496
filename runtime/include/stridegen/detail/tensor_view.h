// Part of <stridegen/array.h>, which is the header to include: shapes, types and plain views.
#ifndef STRIDEGEN_DETAIL_TENSOR_VIEW_H_
#define STRIDEGEN_DETAIL_TENSOR_VIEW_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "stridegen/runtime.h"

namespace sg {

using Shape = std::vector<int64_t>;

inline constexpr DLDataType kF16 = {kDLFloat, 16, 1};
inline constexpr DLDataType kBF16 = {kDLBfloat, 16, 1};

template <class T>
constexpr DLDataType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return {SG_DL_BOOL, 8, 1};
  if (std::is_floating_point_v<T>) return {kDLFloat, 8 * sizeof(T), 1};
  return {std::is_signed_v<T> ? kDLInt : kDLUInt, 8 * sizeof(T), 1};
}

namespace detail {

template <class... Parts>
[[noreturn]] void fail(sg_status status, const Parts&... parts) {
  std::string message = "Array: ";
  const auto append = [&](const auto& part) {
    if constexpr (std::is_integral_v<std::decay_t<decltype(part)>>) {
      message += std::to_string(part);
    } else {
      message += part;
    }
  };
  (append(parts), ...);
  throw Error(status, message);
}

inline int64_t element_bytes(DLDataType dtype) {
  const int bits = dtype.bits * dtype.lanes;
  if (bits == 0 || bits % 8 != 0) fail(SG_ERR_DTYPE, "an element has ", bits, " bits");
  return bits / 8;
}

inline int64_t product(const Shape& shape, int64_t factor = 1) {
  for (const int64_t extent : shape) {
    if (extent < 0) fail(SG_ERR_SHAPE, "an extent must not be negative, but is ", extent);
  }
  if (std::count(shape.begin(), shape.end(), 0) > 0) return 0;
  for (const int64_t extent : shape) {
    if (factor > INT64_MAX / extent) fail(SG_ERR_LIMIT, "a size overflows 64 bits");
    factor *= extent;
  }
  return factor;
}

inline Shape compact_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  if (product(shape) == 0) return strides;
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace detail

// A DLTensor with its own shape and strides. It points to memory, and owns none.
class TensorView {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a DLTensor serves wherever a view does.
  TensorView(const DLTensor& tensor) : tensor_(tensor) {
    if (tensor.ndim < 0) detail::fail(SG_ERR_RANK, "a tensor has the rank ", tensor.ndim);
    if (tensor.ndim > 0 && tensor.shape == nullptr) detail::fail(SG_ERR_NULL, "a shape is NULL");
    arrange(Shape(tensor.shape, tensor.shape + tensor.ndim),
            tensor.strides ? Shape(tensor.strides, tensor.strides + tensor.ndim) : Shape());
  }
  // Of host memory, which is read-only if the pointer is to const. Strides count elements; none
  // means compact.
  TensorView(const void* data, DLDataType dtype, Shape shape, Shape strides = {})
      : tensor_{const_cast<void*>(data), {kDLCPU, 0}, 0, dtype, nullptr, nullptr, 0},
        read_only_(data != nullptr) {
    arrange(std::move(shape), std::move(strides));
  }
  template <class = void>  // So that a null pointer constant has one best match, the one above.
  TensorView(void* data, DLDataType dtype, Shape shape, Shape strides = {})
      : TensorView(static_cast<const void*>(data), dtype, std::move(shape), std::move(strides)) {
    read_only_ = false;
  }
  template <class T>
  TensorView(T* data, Shape shape, Shape strides = {})
      : TensorView(data, dtype_of<T>(), std::move(shape), std::move(strides)) {}
  TensorView(const TensorView& other) : TensorView(other.tensor_) { read_only_ = other.read_only_; }
  TensorView& operator=(const TensorView& other) {
    if (this == &other) return *this;
    arrange(other.shape_, other.strides_);
    tensor_ = other.tensor_;
    read_only_ = other.read_only_;
    point();
    return *this;
  }
  ~TensorView() = default;

  const DLTensor& tensor() const noexcept { return tensor_; }
  bool is_read_only() const noexcept { return read_only_; }

 private:
  friend class Array;

  void arrange(Shape shape, Shape strides) {
    detail::product(shape, detail::element_bytes(tensor_.dtype));
    if (strides.empty()) strides = detail::compact_strides(shape);
    if (strides.size() != shape.size()) {
      detail::fail(SG_ERR_RANK, "there are ", shape.size(), " extents, but ", strides.size(),
                   " strides");
    }
    shape_ = std::move(shape);
    strides_ = std::move(strides);
    point();
  }
  void point() noexcept {
    tensor_.ndim = static_cast<int>(shape_.size());
    tensor_.shape = shape_.data();
    tensor_.strides = strides_.data();
  }

  Shape shape_;
  Shape strides_;
  DLTensor tensor_;
  bool read_only_ = false;
};

}  // namespace sg

#endif  // STRIDEGEN_DETAIL_TENSOR_VIEW_H_
