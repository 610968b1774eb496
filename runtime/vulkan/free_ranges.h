// Tracks which bytes of one block of memory are free, and hands them out first fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace stridegen::runtime::vulkan {

class FreeRanges {
 public:
  // The first `take` needs no memory, so a block that is made for it never stays empty.
  explicit FreeRanges(uint64_t bytes) : free_{{0, bytes}} { free_.reserve(2); }

  // The offset of a range of `bytes`, which is not 0, if there is room.
  std::optional<uint64_t> take(uint64_t bytes, uint64_t alignment);
  // A range that `take` gave.
  void give_back(uint64_t offset, uint64_t bytes) noexcept;
  [[nodiscard]] bool all_free() const { return taken_ == 0; }

 private:
  struct Range {
    uint64_t begin;
    uint64_t end;
  };

  // In order, and never adjacent, so there is at most one more than `taken_`.
  std::vector<Range> free_;
  size_t taken_ = 0;
};

}  // namespace stridegen::runtime::vulkan
