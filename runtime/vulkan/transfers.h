// Copies between the host, buffers and images. Memory that the host cannot map is read and written
// through a staging buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "runtime/vulkan/tensor_memory.h"

namespace stridegen::runtime::vulkan {

class Transfers {
 public:
  Transfers(const Connection& vk, MemoryPool& pool, BatchQueue& queue, const MakeRoom& make_room)
      : vk_(vk), pool_(pool), queue_(queue), make_room_(make_room) {}

  // As Device has them: complete when they return.
  void write(Resource& to, std::span<const Rows> rows, const std::byte* host);
  void read(Resource& from, std::span<const Rows> rows, std::byte* host);
  void copy(Resource& to, std::span<const Rows> rows, Resource& from);
  void write_image(Resource& image, const sg_memory_info& form, const std::byte* host);
  void read_image(Resource& image, const sg_memory_info& form, std::byte* host);

  // Where to record a command that uses these, after all earlier work.
  VkCommandBuffer next_command(std::initializer_list<Resource*> resources);

 private:
  class BufferCopy;

  void finish() { queue_.wait(queue_.open_batch()); }
  const Buffer& staging_for(VkDeviceSize bytes);
  void trim_staging();

  const Connection& vk_;
  MemoryPool& pool_;
  BatchQueue& queue_;
  const MakeRoom& make_room_;
  Buffer staging_;
  uint64_t staging_batch_ = 0;
};

}  // namespace stridegen::runtime::vulkan
