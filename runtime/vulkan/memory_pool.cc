#include "runtime/vulkan/memory_pool.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "runtime/failure.h"

namespace stridegen::runtime::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
// These need features or usages that the runtime does not ask for.
constexpr VkMemoryPropertyFlags kUnusable = VK_MEMORY_PROPERTY_PROTECTED_BIT |
                                            VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT |
                                            VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD;

// A new shared block is about as large as all the earlier ones together, within these bounds, so a
// small program holds little memory and a large one few blocks.
constexpr VkDeviceSize kSmallestBlock = VkDeviceSize{1} << 20;
constexpr VkDeviceSize kLargestBlock = VkDeviceSize{64} << 20;
// Anything larger gets a block of its own, which goes back to the driver when it is freed.
constexpr VkDeviceSize kLargestShared = kLargestBlock / 4;
// Neighbours share no cache line, and the usual alignments leave no gaps.
constexpr VkDeviceSize kGranule = 256;
// Of maxMemoryAllocationCount, for staging and scalars: tensors can still be used and copied.
constexpr size_t kBlocksKeptForHost = 16;

// The best first.
std::span<const VkMemoryPropertyFlags> preferences_for(Purpose purpose) {
  static constexpr VkMemoryPropertyFlags kForDeviceBuffers[] = {kLocal | kCached, kLocal, 0};
  static constexpr VkMemoryPropertyFlags kForHostBuffers[] = {kCached, kMappable};
  static constexpr VkMemoryPropertyFlags kForImages[] = {kLocal, 0};
  if (purpose == Purpose::kDeviceBuffer) return kForDeviceBuffers;
  if (purpose == Purpose::kHostBuffer) return kForHostBuffers;
  return kForImages;
}

}  // namespace

MemoryPool::Allocation& MemoryPool::Allocation::operator=(Allocation&& other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(block_, other.block_);
  std::swap(offset_, other.offset_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

MemoryPool::Allocation::~Allocation() {
  if (pool_ != nullptr) pool_->give_back(*block_, offset_, bytes_);
}

MemoryPool::Allocation MemoryPool::allocate(const VkMemoryRequirements& needs, Purpose purpose,
                                            const MakeRoom& make_room) {
  uint32_t untried = needs.memoryTypeBits;
  VkResult failure = VK_SUCCESS;
  for (const VkMemoryPropertyFlags wanted : preferences_for(purpose)) {
    for (uint32_t index = 0; index < vk_.memory.memoryTypeCount; ++index) {
      const VkMemoryType& type = vk_.memory.memoryTypes[index];
      if ((untried >> index & 1U) == 0 || (type.propertyFlags & wanted) != wanted ||
          (type.propertyFlags & kUnusable) != 0 ||
          vk_.memory.memoryHeaps[type.heapIndex].size < needs.size) {
        continue;
      }
      untried &= ~(1U << index);
      const bool is_best = failure == VK_SUCCESS;
      std::optional<Allocation> found = allocate_from(index, needs, purpose, failure);
      if (!found && is_best) {
        if (make_room) make_room();
        blocks_.remove_if([](const Block& block) { return block.ranges.all_free(); });
        found = allocate_from(index, needs, purpose, failure);
      }
      if (found) return std::move(*found);
    }
  }
  if (failure == VK_ERROR_TOO_MANY_OBJECTS) {
    fail(SG_ERR_LIMIT, "the device allows only ", vk_.properties.limits.maxMemoryAllocationCount,
         " allocations; use views of fewer");
  }
  check_allocation(failure, "vkAllocateMemory", needs.size);
  fail(SG_ERR_MEMORY, "cannot allocate ", needs.size, " bytes: the device has no heap for them");
}

std::optional<MemoryPool::Allocation> MemoryPool::allocate_from(uint32_t type,
                                                                const VkMemoryRequirements& needs,
                                                                Purpose purpose,
                                                                VkResult& failure) {
  const bool is_shared = needs.size <= kLargestShared;
  const VkDeviceSize bytes =
      is_shared ? (needs.size + kGranule - 1) / kGranule * kGranule : needs.size;
  const auto take_from = [&](Block& block) -> std::optional<Allocation> {
    const std::optional<uint64_t> offset = block.ranges.take(bytes, needs.alignment);
    if (!offset) return std::nullopt;
    return Allocation(*this, block, *offset, bytes);
  };

  VkDeviceSize block_bytes = bytes;
  if (is_shared) {
    VkDeviceSize held = 0;
    for (Block& block : blocks_) {
      if (!block.serves(type, purpose)) continue;
      if (std::optional<Allocation> found = take_from(block)) return found;
      held += block.bytes;
    }
    const VkDeviceSize heap = vk_.memory.memoryHeaps[vk_.memory.memoryTypes[type].heapIndex].size;
    const VkDeviceSize usual =
        std::clamp(std::bit_ceil(std::max(held, bytes)), kSmallestBlock, kLargestBlock);
    block_bytes = std::max(bytes, std::min(usual, heap / 8));
  }
  // A heap that is nearly full may still have room for a smaller block.
  for (;; block_bytes = std::max(bytes, block_bytes / 2)) {
    if (Block* block = add_block(type, block_bytes, purpose, is_shared, failure)) {
      return take_from(*block);
    }
    if (block_bytes == bytes || failure == VK_ERROR_TOO_MANY_OBJECTS) return std::nullopt;
  }
}

MemoryPool::Block* MemoryPool::add_block(uint32_t type, VkDeviceSize bytes, Purpose purpose,
                                         bool is_shared, VkResult& failure) {
  const size_t kept = purpose == Purpose::kHostBuffer ? 0 : kBlocksKeptForHost;
  if (blocks_.size() + kept >= vk_.properties.limits.maxMemoryAllocationCount) {
    failure = VK_ERROR_TOO_MANY_OBJECTS;
    return nullptr;
  }
  const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .allocationSize = bytes,
                                  .memoryTypeIndex = type};
  VkDeviceMemory handle = VK_NULL_HANDLE;
  const VkResult result = vk_.vkAllocateMemory(vk_.device, &info, nullptr, &handle);
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY) {
    failure = result;
    return nullptr;
  }
  check_allocation(result, "vkAllocateMemory", bytes);
  Owned<VkDeviceMemory> memory(vk_.device, handle, vk_.vkFreeMemory);

  void* mapped = nullptr;
  const bool is_cached = (vk_.memory.memoryTypes[type].propertyFlags & kCached) == kCached;
  if (purpose == Purpose::kHostBuffer || (purpose == Purpose::kDeviceBuffer && is_cached)) {
    check_allocation(vk_.vkMapMemory(vk_.device, handle, 0, VK_WHOLE_SIZE, 0, &mapped),
                     "vkMapMemory", bytes);
  }
  return &blocks_.emplace_back(Block{std::move(memory), bytes, type, purpose, is_shared,
                                     static_cast<std::byte*>(mapped), FreeRanges(bytes)});
}

// Of the empty shared blocks of one kind the largest stays, so that a loop that allocates and frees
// a tensor does not ask the driver for memory each time.
void MemoryPool::give_back(Block& block, VkDeviceSize offset, VkDeviceSize bytes) noexcept {
  block.ranges.give_back(offset, bytes);
  if (!block.ranges.all_free()) return;
  const Block* surplus = &block;
  if (block.is_shared) {
    const auto other = std::ranges::find_if(blocks_, [&](const Block& each) {
      return &each != &block && each.serves(block.type, block.purpose) && each.ranges.all_free();
    });
    if (other == blocks_.end()) return;
    if (other->bytes < block.bytes) surplus = &*other;
  }
  blocks_.remove_if([&](const Block& each) { return &each == surplus; });
}

}  // namespace stridegen::runtime::vulkan
