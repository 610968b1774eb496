// Keeps the Vulkan objects of freed tensors until the batches that use them are done, so that
// freeing does not wait for the device.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/vulkan/batch_queue.h"
#include "runtime/vulkan/resources.h"

namespace stridegen::runtime::vulkan {

// What the runtime made for one tensor. What does not apply is empty.
struct TensorObjects {
  Buffer buffer;
  Image image;
  Owned<VkImageView> view;
};

class DeferredFrees {
 public:
  explicit DeferredFrees(BatchQueue& queue) : queue_(queue) {}

  // `last_batch` is the latest that uses them.
  void add(TensorObjects objects, uint64_t last_batch) noexcept;
  // Destroys those whose batches are done.
  void collect() noexcept;
  // The same, and waits for the oldest batches while more than `bytes` are left.
  void shrink_to(VkDeviceSize bytes);

 private:
  struct Entry {
    uint64_t last_batch = 0;
    VkDeviceSize bytes = 0;
    TensorObjects objects;
  };

  void destroy_through(uint64_t done_batch) noexcept;

  BatchQueue& queue_;
  std::vector<Entry> entries_;
  VkDeviceSize bytes_ = 0;
  uint64_t done_batch_ = 0;  // Every entry's is later.
};

}  // namespace stridegen::runtime::vulkan
