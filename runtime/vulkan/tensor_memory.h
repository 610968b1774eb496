// What a handle stands for on Vulkan: a buffer, an image or a window, and when it was last used.
#pragma once

#include <cstdint>
#include <utility>

#include "runtime/device.h"
#include "runtime/vulkan/batch_queue.h"
#include "runtime/vulkan/deferred_frees.h"

namespace stridegen::runtime::vulkan {

// A tensor's `data` points to one of these, and so does a window's handle.
struct Resource : Memory {
  Resource(BatchQueue& batches, DeferredFrees& frees) : queue(batches), deferred(frees) {
    handle = this;
  }
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  ~Resource() override {
    if (is_wrapped) {
      queue.wait_quietly(last_batch);  // The caller may destroy its object next.
    } else {
      deferred.add(std::move(own), last_batch);
    }
  }

  // By the command that is being recorded.
  void mark_used() {
    last_batch = queue.open_batch();
    last_use = queue.barriers();
  }

  // What holds the memory, and so the record of its uses.
  Resource& owner() { return parent != nullptr ? *parent : *this; }

  BatchQueue& queue;
  DeferredFrees& deferred;
  uint64_t last_batch = 0;
  uint64_t last_use = 0;  // as BatchQueue::barriers counted then
  bool is_wrapped = false;
  TensorObjects own;  // If it is wrapped, at most a view.
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize bytes = 0;
  VkImage image = VK_NULL_HANDLE;
  // A window has only these, and no parent while it is idle.
  Resource* parent = nullptr;
  VkDeviceSize offset = 0;
  int holders = 0;
};

}  // namespace stridegen::runtime::vulkan
