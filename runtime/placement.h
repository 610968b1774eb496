// Decides what memory a tensor needs in order to serve as a parameter, and where in it the
// elements lie. Allocates nothing.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/view.h"

namespace stridegen::runtime {

struct Placement {
  sg_memory_info memory{};  // On the host, a buffer.
  int64_t align_bytes = 0;  // Of a host block.
  int64_t data_offset =
      0;  // From a host block to `data`, or from a paged row's start to its entry.
  int64_t byte_offset = 0;
  Extents strides{};  // In bytes.

  // Paged memory only: the buffer holds `rows` rows, `row_pitch` bytes apart.
  bool paged = false;
  int64_t rows = 0;
  int64_t row_pitch = 0;
};

// The parameter that `axis_separators(separators) scope(scope)` declares for this shape. It points
// into `separators`.
sg_param param_for(const Shape& shape, int scope, std::span<const int32_t> separators);

Placement choose_placement(const Shape& shape, const sg_param& param, bool on_host);

// Whether a kernel takes these strides for the parameter, as far as the signature tells.
bool strides_suit(const View& view, const sg_param& param, const Placement& placement);

}  // namespace stridegen::runtime
