#include "runtime/vulkan/free_ranges.h"

#include <algorithm>
#include <bit>

namespace stridegen::runtime::vulkan {

std::optional<uint64_t> FreeRanges::take(uint64_t bytes, uint64_t alignment) {
  free_.reserve(std::bit_ceil(taken_ + 2));  // So that giving back needs no memory.
  for (auto range = free_.begin(); range != free_.end(); ++range) {
    const uint64_t offset = (range->begin + alignment - 1) / alignment * alignment;
    if (offset > range->end || range->end - offset < bytes) continue;
    const Range before{range->begin, offset};
    range->begin = offset + bytes;
    if (range->begin == range->end) range = free_.erase(range);
    if (before.begin < before.end) free_.insert(range, before);
    ++taken_;
    return offset;
  }
  return std::nullopt;
}

void FreeRanges::give_back(uint64_t offset, uint64_t bytes) noexcept {
  Range freed{offset, offset + bytes};
  auto next = std::ranges::lower_bound(free_, offset, {}, &Range::begin);
  if (next != free_.end() && next->begin == freed.end) {
    freed.end = next->end;
    next = free_.erase(next);
  }
  if (next != free_.begin() && (next - 1)->end == freed.begin) {
    (next - 1)->end = freed.end;
  } else {
    free_.insert(next, freed);
  }
  --taken_;
}

}  // namespace stridegen::runtime::vulkan
