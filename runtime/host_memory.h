// Aligned blocks of host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace stridegen::runtime {

inline constexpr int64_t kCacheLineBytes = 64;

class HostBlock {
 public:
  HostBlock() = default;
  // Never null, even for 0 bytes, and not initialised. Fails with SG_ERR_MEMORY.
  explicit HostBlock(int64_t bytes, int64_t align_bytes = kCacheLineBytes);

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] int64_t bytes() const { return data_ ? bytes_ : 0; }

 private:
  struct Delete {
    std::align_val_t alignment;
    void operator()(std::byte* data) const { ::operator delete(data, alignment); }
  };
  std::unique_ptr<std::byte, Delete> data_;
  int64_t bytes_ = 0;
};

// The size to which a scratch block grows: up to an eighth more than asked, so that a size that
// creeps up from call to call seldom allocates.
int64_t with_room_to_grow(int64_t bytes);

}  // namespace stridegen::runtime
