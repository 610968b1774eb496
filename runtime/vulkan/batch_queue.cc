#include "runtime/vulkan/batch_queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/failure.h"

namespace stridegen::runtime::vulkan {
namespace {

// Enough to amortise the cost of a submission, and few enough that the device starts early.
constexpr uint32_t kCommandsPerBatch = 128;

constexpr VkPipelineStageFlags kOurStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kOurWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kOurAccesses =
    kOurWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

VkCommandBuffer BatchQueue::next_command(uint32_t descriptors, uint32_t scalar_bytes,
                                         uint64_t last_use) {
  if (used_.commands == kCommandsPerBatch || used_.descriptors + descriptors > kDescriptors ||
      used_.scalar_bytes + scalar_bytes > kScalarBytes) {
    submit();
  }
  if (used_.commands == 0) {
    begin();
    // On an adopted queue, the earlier work may be the caller's, at any stage.
    barrier(VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_ACCESS_MEMORY_WRITE_BIT, kOurStages,
            kOurAccesses);
  } else if (last_use >= barriers_) {
    barrier(kOurStages, kOurWrites, kOurStages, kOurAccesses);
  }
  ++used_.commands;
  return current().commands;
}

VkDescriptorSet BatchQueue::allocate_set(VkDescriptorSetLayout layout, uint32_t descriptors) {
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = current().descriptor_pool.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  check(vk_.vkAllocateDescriptorSets(vk_.device, &info, &set), "vkAllocateDescriptorSets");
  used_.descriptors += descriptors;
  return set;
}

VkDescriptorBufferInfo BatchQueue::store_scalars(std::span<const std::byte> scalars) {
  Buffer& buffer = current().scalars;
  if (buffer.mapped == nullptr) {
    // Making room could submit the batch in the middle of a command.
    buffer = make_buffer(vk_, pool_, kScalarBytes, Purpose::kHostBuffer, {});
  }
  const VkDeviceSize offset = used_.scalar_bytes;
  std::memcpy(buffer.mapped + offset, scalars.data(), scalars.size());
  used_.scalar_bytes =
      round_up(static_cast<int64_t>(offset + scalars.size()),
               static_cast<int64_t>(vk_.properties.limits.minStorageBufferOffsetAlignment));
  return {buffer.handle.get(), offset, scalars.size()};
}

void BatchQueue::bind(const Pipeline& pipeline, VkDescriptorSet set) {
  VkCommandBuffer commands = current().commands;
  if (std::exchange(used_.pipeline, pipeline.handle.get()) != pipeline.handle.get()) {
    vk_.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
  }
  if (std::exchange(used_.set, set) != set) {
    vk_.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(), 0,
                                1, &set, 0, nullptr);
  }
}

void BatchQueue::submit() {
  if (used_.commands == 0) return;
  barrier(kOurStages, kOurWrites, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
          VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
  // Closed first: a batch that fails is dropped, and the next starts afresh.
  Batch& batch = current();
  const uint64_t number = open_++;
  used_ = {};

  check(vk_.vkEndCommandBuffer(batch.commands), "vkEndCommandBuffer");
  check(vk_.vkResetFences(vk_.device, 1, &batch.fence.get()), "vkResetFences");
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &batch.commands};
  check(vk_.vkQueueSubmit(vk_.queue, 1, &info, batch.fence.get()), "vkQueueSubmit");
  batch.in_flight = number;
}

void BatchQueue::submit_early() {
  if (used_.commands < early_commands_) return;
  early_commands_ *= 2;
  submit();
}

void BatchQueue::wait(uint64_t batch) {
  if (batch + 1 >= open_) early_commands_ = 1;
  if (batch >= open_) submit();
  for (const std::unique_ptr<Batch>& each : ring_) {
    if (each && each->in_flight <= batch) await(*each);
  }
  if (std::exchange(lost_work_, false)) {
    fail(SG_ERR_DRIVER, "Vulkan reported an error for earlier calls, while memory was being freed");
  }
}

uint64_t BatchQueue::poll() noexcept {
  for (uint64_t number = open_ - std::min<uint64_t>(open_ - 1, ring_.size()); number < open_;
       ++number) {
    Batch& batch = *ring_[number % ring_.size()];
    if (batch.in_flight == 0) continue;
    if (vk_.vkGetFenceStatus(vk_.device, batch.fence.get()) != VK_SUCCESS) return number - 1;
    batch.in_flight = 0;
  }
  return open_ - 1;
}

void BatchQueue::wait_quietly(uint64_t batch) noexcept {
  if (guarded(nullptr, "", [&] { wait(batch); }) == SG_OK) return;
  lost_work_ = true;
  vk_.vkQueueWaitIdle(vk_.queue);
}

std::unique_ptr<BatchQueue::Batch> BatchQueue::make_batch() const {
  auto batch = std::make_unique<Batch>();
  const VkCommandPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                          .queueFamilyIndex = vk_.queue_family};
  batch->command_pool =
      vk_.make(vk_.vkCreateCommandPool, "vkCreateCommandPool", pool_info, vk_.vkDestroyCommandPool);
  const VkCommandBufferAllocateInfo commands_info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = batch->command_pool.get(),
      .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
      .commandBufferCount = 1};
  check(vk_.vkAllocateCommandBuffers(vk_.device, &commands_info, &batch->commands),
        "vkAllocateCommandBuffers");

  const std::array<VkDescriptorPoolSize, 3> sizes = {{
      {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kDescriptors},
      {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, kDescriptors},
      {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, kDescriptors},
  }};
  const VkDescriptorPoolCreateInfo descriptors_info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
      .maxSets = kCommandsPerBatch,
      .poolSizeCount = static_cast<uint32_t>(sizes.size()),
      .pPoolSizes = sizes.data()};
  batch->descriptor_pool = vk_.make(vk_.vkCreateDescriptorPool, "vkCreateDescriptorPool",
                                    descriptors_info, vk_.vkDestroyDescriptorPool);
  const VkFenceCreateInfo fence_info{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  batch->fence = vk_.make(vk_.vkCreateFence, "vkCreateFence", fence_info, vk_.vkDestroyFence);
  return batch;
}

void BatchQueue::begin() {
  std::unique_ptr<Batch>& slot = ring_[open_ % ring_.size()];
  if (!slot) slot = make_batch();
  await(*slot);
  check(vk_.vkResetCommandPool(vk_.device, slot->command_pool.get(), 0), "vkResetCommandPool");
  check(vk_.vkResetDescriptorPool(vk_.device, slot->descriptor_pool.get(), 0),
        "vkResetDescriptorPool");
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vk_.vkBeginCommandBuffer(slot->commands, &info), "vkBeginCommandBuffer");
}

void BatchQueue::await(Batch& batch) {
  if (batch.in_flight == 0) return;
  check(vk_.vkWaitForFences(vk_.device, 1, &batch.fence.get(), VK_TRUE, UINT64_MAX),
        "vkWaitForFences");
  batch.in_flight = 0;
}

void BatchQueue::barrier(VkPipelineStageFlags from_stages, VkAccessFlags from_access,
                         VkPipelineStageFlags to_stages, VkAccessFlags to_access) {
  ++barriers_;
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, from_access, to_access};
  vk_.vkCmdPipelineBarrier(current().commands, from_stages, to_stages, 0, 1, &memory, 0, nullptr, 0,
                           nullptr);
}

}  // namespace stridegen::runtime::vulkan
