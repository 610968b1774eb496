// Chooses a memory type for each buffer and image, and lets small ones share a VkDeviceMemory,
// since a driver may allow as few as 4,096 of those and is slow to make them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <optional>

#include "runtime/vulkan/connection.h"
#include "runtime/vulkan/free_ranges.h"

namespace stridegen::runtime::vulkan {

// Each has blocks of its own, so bufferImageGranularity never applies.
enum class Purpose : uint8_t { kDeviceBuffer, kHostBuffer, kImage };

// Frees what it can, which may take a wait for the device. May be empty.
using MakeRoom = std::function<void()>;

class MemoryPool {
  struct Block;

 public:
  // A range of a block, which goes back to the pool with this object.
  class Allocation {
   public:
    Allocation() = default;
    Allocation(MemoryPool& pool, Block& block, VkDeviceSize offset, VkDeviceSize bytes)
        : pool_(&pool), block_(&block), offset_(offset), bytes_(bytes) {}
    Allocation(Allocation&& other) noexcept { *this = std::move(other); }
    Allocation& operator=(Allocation&& other) noexcept;
    ~Allocation();

    [[nodiscard]] VkDeviceMemory memory() const { return block_->memory.get(); }
    [[nodiscard]] VkDeviceSize offset() const { return offset_; }
    [[nodiscard]] VkDeviceSize bytes() const { return bytes_; }
    // Always set for kHostBuffer; for kDeviceBuffer only where the host reads it at full speed.
    [[nodiscard]] std::byte* mapped() const {
      return block_->mapped != nullptr ? block_->mapped + offset_ : nullptr;
    }

   private:
    MemoryPool* pool_ = nullptr;
    Block* block_ = nullptr;
    VkDeviceSize offset_ = 0;
    VkDeviceSize bytes_ = 0;
  };

  explicit MemoryPool(const Connection& vk) : vk_(vk) {}
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool() = default;

  // From the best type of memory that has room. Calls `make_room` before it settles for less.
  Allocation allocate(const VkMemoryRequirements& needs, Purpose purpose,
                      const MakeRoom& make_room);

 private:
  struct Block {
    Owned<VkDeviceMemory> memory;
    VkDeviceSize bytes;
    uint32_t type;
    Purpose purpose;
    bool is_shared;
    std::byte* mapped;
    FreeRanges ranges;

    [[nodiscard]] bool serves(uint32_t wanted_type, Purpose wanted_purpose) const {
      return is_shared && type == wanted_type && purpose == wanted_purpose;
    }
  };

  // These leave the reason in `failure` when they give nothing.
  std::optional<Allocation> allocate_from(uint32_t type, const VkMemoryRequirements& needs,
                                          Purpose purpose, VkResult& failure);
  Block* add_block(uint32_t type, VkDeviceSize bytes, Purpose purpose, bool is_shared,
                   VkResult& failure);
  void give_back(Block& block, VkDeviceSize offset, VkDeviceSize bytes) noexcept;

  const Connection& vk_;
  std::list<Block> blocks_;
};

}  // namespace stridegen::runtime::vulkan
