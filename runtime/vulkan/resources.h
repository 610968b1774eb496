// Buffers and images with their memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/vulkan/connection.h"
#include "runtime/vulkan/memory_pool.h"

namespace stridegen::runtime::vulkan {

struct Buffer {
  MemoryPool::Allocation memory;
  Owned<VkBuffer> handle;
  VkDeviceSize bytes = 0;
  std::byte* mapped = nullptr;  // As `memory` has it.
};

Buffer make_buffer(const Connection& vk, MemoryPool& pool, VkDeviceSize bytes, Purpose purpose,
                   const MakeRoom& make_room);

struct Image {
  MemoryPool::Allocation memory;
  Owned<VkImage> handle;
};

inline constexpr VkImageSubresourceRange kWholeImage{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

VkExtent3D extent_of(const sg_memory_info& form);
// In the layout UNDEFINED.
Image make_image(const Connection& vk, MemoryPool& pool, const sg_memory_info& form,
                 const MakeRoom& make_room);
Owned<VkImageView> make_image_view(const Connection& vk, VkImage image, const sg_memory_info& form);

// The kind, dtype and channels of an image that the shader accepts at this binding.
sg_memory_info image_form_at(const sg_shader& shader, uint32_t binding);

}  // namespace stridegen::runtime::vulkan
