// The extents of an array whose size is known.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tir/type.h"

namespace stridegen::driver {

using Shape = std::vector<int64_t>;

// Nothing where it passes 63 bits.
inline std::optional<int64_t> size_in_bytes(tir::Scalar type, const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t size = tir::bytes(type);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(size, extent, &size)) return std::nullopt;
  }
  return size;
}

// "f32[3, 5]"
inline std::string describe(tir::Scalar type, const Shape& shape) {
  return fmt::format("{}[{}]", tir::to_string(type), fmt::join(shape, ", "));
}

}  // namespace stridegen::driver
