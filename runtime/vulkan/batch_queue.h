// Makes a Vulkan queue behave like an in-order stream. Commands are recorded into numbered
// batches, with barriers between those that share memory. A small ring of batches is reused, so
// memory stays flat.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/vulkan/connection.h"
#include "runtime/vulkan/pipelines.h"
#include "runtime/vulkan/resources.h"

namespace stridegen::runtime::vulkan {

class BatchQueue {
 public:
  // What one batch, and so one command, can have.
  static constexpr uint32_t kDescriptors = 1024;
  static constexpr uint32_t kScalarBytes = 64 << 10;

  BatchQueue(const Connection& vk, MemoryPool& pool) : vk_(vk), pool_(pool) {}
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  ~BatchQueue() { wait_quietly(open_batch()); }

  // Where to record one command, in a batch with room for one set of `descriptors` and for
  // `scalar_bytes`. `last_use` is what barriers() gave after the latest command that used any of
  // the same memory. If no barrier has been recorded since, one comes first.
  VkCommandBuffer next_command(uint32_t descriptors = 0, uint32_t scalar_bytes = 0,
                               uint64_t last_use = UINT64_MAX);
  [[nodiscard]] uint64_t barriers() const { return barriers_; }  // how many were recorded so far
  VkDescriptorSet allocate_set(VkDescriptorSetLayout layout, uint32_t descriptors);
  VkDescriptorBufferInfo store_scalars(std::span<const std::byte> scalars);
  // Both are skipped where the batch already has them bound.
  void bind(const Pipeline& pipeline, VkDescriptorSet set);

  // The number of the batch that is being recorded, or will be. The first is 1.
  [[nodiscard]] uint64_t open_batch() const { return open_; }

  void submit();
  // Submits unless that would make a long stream of small batches, since each submission costs a
  // discrete GPU tens of microseconds. After a wait, early batches have 1, 2, 4, ... commands.
  void submit_early();
  // Until that batch and all before it are done, and the host sees what they wrote.
  void wait(uint64_t batch);
  // The latest batch that is known to be done, with all before it. It does not wait, and leaves a
  // driver's error for `wait` to report.
  uint64_t poll() noexcept;
  // For destructors. If that loses work, the next `wait` fails.
  void wait_quietly(uint64_t batch) noexcept;

 private:
  struct Batch {
    Owned<VkCommandPool> command_pool;
    VkCommandBuffer commands = VK_NULL_HANDLE;
    Owned<VkDescriptorPool> descriptor_pool;
    Owned<VkFence> fence;
    Buffer scalars;          // Made on first use.
    uint64_t in_flight = 0;  // Its number, from submission until it is seen to be done.
  };

  // Of the open batch.
  struct Usage {
    uint32_t commands = 0;
    uint32_t descriptors = 0;
    VkDeviceSize scalar_bytes = 0;
    VkPipeline pipeline = VK_NULL_HANDLE;
    VkDescriptorSet set = VK_NULL_HANDLE;
  };

  Batch& current() { return *ring_[open_ % ring_.size()]; }
  [[nodiscard]] std::unique_ptr<Batch> make_batch() const;
  void begin();
  void await(Batch& batch);
  void barrier(VkPipelineStageFlags from_stages, VkAccessFlags from_access,
               VkPipelineStageFlags to_stages, VkAccessFlags to_access);

  const Connection& vk_;
  MemoryPool& pool_;
  std::array<std::unique_ptr<Batch>, 8> ring_;
  uint64_t open_ = 1;
  uint64_t barriers_ = 0;
  Usage used_;
  uint32_t early_commands_ = 1;  // the fewest for the next early submission
  bool lost_work_ = false;
};

}  // namespace stridegen::runtime::vulkan
