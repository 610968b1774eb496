// A DLTensor whose fields have been checked, with its strides in bytes.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "stridegen/abi.h"

namespace stridegen::runtime {

using Extents = std::array<int64_t, SG_MAX_RANK>;

inline bool operator==(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

// The product of non-negative extents. Fails if it overflows, unless one is 0.
int64_t element_count(std::span<const int64_t> extents);

struct Shape {
  // Reads only dtype, ndim and shape. `name` is the tensor's in a message.
  Shape(const DLTensor* tensor, const char* name);

  [[nodiscard]] std::span<const int64_t> extents() const { return {extent.data(), rank}; }
  [[nodiscard]] bool empty() const { return bytes == 0; }
  // Row-major, in bytes.
  [[nodiscard]] Extents compact_strides() const;
  [[nodiscard]] std::string to_string() const;

  DLDataType dtype{};
  size_t rank = 0;
  Extents extent{};
  int64_t element_bytes = 0;
  int64_t bytes = 0;  // Of all the elements.
};

// The bytes [low, high) that hold all elements, counted from the first element.
struct Reach {
  Reach(const Shape& shape, const Extents& byte_strides);

  int64_t low = 0;
  int64_t high = 0;
};

// Whether each stride, from the smallest up, steps over all that the smaller ones reach. If so, no
// two elements share memory.
bool strides_nest(const Shape& shape, const Extents& byte_strides);

// Of a tensor with elements.
struct View {
  View(const DLTensor& tensor, const Shape& checked, const char* tensor_name);

  [[nodiscard]] bool is_compact() const;

  const char* name;
  Shape shape;
  Extents strides;  // In bytes; 0 on an axis of extent 1.
  Reach reach;
  void* data;
  int64_t byte_offset;
  DLDevice device;
};

}  // namespace stridegen::runtime
