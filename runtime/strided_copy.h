// Copies between two strided arrangements of one shape, and the loop nest that they share.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/thread_pool.h"
#include "runtime/view.h"

namespace stridegen::runtime {

// The loop nest that visits each element of two strided views, `a` and `b`, in increasing order of
// a's addresses. Axes are fused where possible, and those that are contiguous in both views become
// the run: the block of bytes that one iteration copies. Offsets and strides are in bytes.
struct LoopNest {
  struct Loop {
    int64_t extent = 1;
    int64_t a_stride = 0;  // Never negative.
    int64_t b_stride = 0;
  };

  LoopNest(const Shape& shape, const Extents& a_strides, const Extents& b_strides);

  // Removes a loop, by default the innermost. Gives a loop of one iteration if there is none.
  Loop take_loop(size_t index = 0);
  [[nodiscard]] int64_t iterations() const;

  // Calls visit(a_offset, b_offset) for the iterations [begin, end).
  template <class Visit>
  void for_each(int64_t begin, int64_t end, const Visit& visit) const {
    Extents index{};
    int64_t a = a_start;
    int64_t b = b_start;
    for (int64_t rest = begin, i = 0; rest != 0; rest /= loops[i++].extent) {
      index[i] = rest % loops[i].extent;
      a += index[i] * loops[i].a_stride;
      b += index[i] * loops[i].b_stride;
    }
    for (int64_t iteration = begin; iteration < end; ++iteration) {
      visit(a, b);
      for (size_t i = 0; i < depth; ++i) {
        const int64_t step = index[i] + 1 < loops[i].extent ? 1 : -index[i];
        index[i] += step;
        a += step * loops[i].a_stride;
        b += step * loops[i].b_stride;
        if (step == 1) break;
      }
    }
  }

  std::array<Loop, SG_MAX_RANK> loops;  // Innermost first.
  size_t depth = 0;
  int64_t run_bytes;
  int64_t a_start = 0;  // From the element with all indices 0.
  int64_t b_start = 0;
};

struct HostView {
  std::byte* first;  // The element with all indices 0.
  Extents strides;   // In bytes.
};

// Nothing needs to be aligned. The two must not overlap.
void strided_copy(const Shape& shape, const HostView& from, const HostView& to, ThreadPool& pool,
                  int threads);

}  // namespace stridegen::runtime
