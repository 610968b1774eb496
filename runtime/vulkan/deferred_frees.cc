#include "runtime/vulkan/deferred_frees.h"

#include <algorithm>
#include <new>
#include <utility>

namespace stridegen::runtime::vulkan {

void DeferredFrees::add(TensorObjects objects, uint64_t last_batch) noexcept {
  if (last_batch > done_batch_ || !entries_.empty()) destroy_through(queue_.poll());
  if (last_batch <= done_batch_) return;
  try {
    entries_.emplace_back();
  } catch (const std::bad_alloc&) {
    queue_.wait_quietly(last_batch);
    return;
  }
  const VkDeviceSize bytes = objects.buffer.memory.bytes() + objects.image.memory.bytes();
  entries_.back() = {last_batch, bytes, std::move(objects)};
  bytes_ += bytes;
}

void DeferredFrees::collect() noexcept {
  if (!entries_.empty()) destroy_through(queue_.poll());
}

void DeferredFrees::shrink_to(VkDeviceSize bytes) {
  collect();
  while (bytes_ > bytes) {
    const uint64_t oldest = std::ranges::min_element(entries_, {}, &Entry::last_batch)->last_batch;
    queue_.wait(oldest);
    destroy_through(oldest);
  }
}

void DeferredFrees::destroy_through(uint64_t done_batch) noexcept {
  if (done_batch <= done_batch_) return;
  done_batch_ = done_batch;
  std::erase_if(entries_, [&](const Entry& entry) { return entry.last_batch <= done_batch; });
  bytes_ = 0;
  for (const Entry& entry : entries_) bytes_ += entry.bytes;
}

}  // namespace stridegen::runtime::vulkan
