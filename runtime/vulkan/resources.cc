// Creates Vulkan buffers and images.
#include "runtime/vulkan/resources.h"

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/device.h"
#include "runtime/failure.h"
#include "runtime/vulkan/pipelines.h"

namespace stridegen::runtime::vulkan {
namespace {

struct ImageFormat {
  int64_t dtype;
  int64_t channels;
  VkFormat vulkan;
  uint32_t spirv;  // SPIR-V's Image Format.
};

constexpr int64_t kF32 = kDLFloat + 256 * 32;
constexpr int64_t kI32 = kDLInt + 256 * 32;
constexpr int64_t kU32 = kDLUInt + 256 * 32;

constexpr std::array<ImageFormat, 12> kImageFormats = {{
    {kF32, 1, VK_FORMAT_R32_SFLOAT, 3},
    {kF32, 4, VK_FORMAT_R32G32B32A32_SFLOAT, 1},
    {kDLFloat + 256 * 16, 1, VK_FORMAT_R16_SFLOAT, 9},
    {kDLFloat + 256 * 16, 4, VK_FORMAT_R16G16B16A16_SFLOAT, 2},
    {kI32, 1, VK_FORMAT_R32_SINT, 24},
    {kI32, 4, VK_FORMAT_R32G32B32A32_SINT, 21},
    {kU32, 1, VK_FORMAT_R32_UINT, 33},
    {kU32, 4, VK_FORMAT_R32G32B32A32_UINT, 30},
    {kDLInt + 256 * 8, 1, VK_FORMAT_R8_SINT, 29},
    {kDLInt + 256 * 8, 4, VK_FORMAT_R8G8B8A8_SINT, 23},
    {kDLUInt + 256 * 8, 1, VK_FORMAT_R8_UINT, 39},
    {kDLUInt + 256 * 8, 4, VK_FORMAT_R8G8B8A8_UINT, 32},
}};

VkFormat format_of(const sg_memory_info& form) {
  for (const ImageFormat& format : kImageFormats) {
    if (format.dtype == form.dtype && format.channels == form.channels) return format.vulkan;
  }
  refuse_image_type(form);
}

}  // namespace

Buffer make_buffer(const Connection& vk, MemoryPool& pool, VkDeviceSize bytes, Purpose purpose,
                   const MakeRoom& make_room) {
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = bytes,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  Buffer buffer;
  buffer.bytes = bytes;
  buffer.handle = vk.make(vk.vkCreateBuffer, "vkCreateBuffer", info, vk.vkDestroyBuffer);
  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(vk.device, buffer.handle.get(), &needs);
  buffer.memory = pool.allocate(needs, purpose, make_room);
  check_allocation(vk.vkBindBufferMemory(vk.device, buffer.handle.get(), buffer.memory.memory(),
                                         buffer.memory.offset()),
                   "vkBindBufferMemory", bytes);
  buffer.mapped = buffer.memory.mapped();
  return buffer;
}

VkExtent3D extent_of(const sg_memory_info& form) {
  return {static_cast<uint32_t>(form.extent[0]), static_cast<uint32_t>(form.extent[1]),
          static_cast<uint32_t>(form.extent[2])};
}

Image make_image(const Connection& vk, MemoryPool& pool, const sg_memory_info& form,
                 const MakeRoom& make_room) {
  const VkFormat format = format_of(form);
  VkFormatProperties offered{};
  vk.vkGetPhysicalDeviceFormatProperties(vk.physical_device, format, &offered);
  if ((offered.optimalTilingFeatures & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT) == 0) {
    refuse_image_format(form);
  }
  VkImageUsageFlags usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                            VK_IMAGE_USAGE_TRANSFER_DST_BIT;
  // Without this it can still be read, and a shader that writes it is refused for its features.
  if ((offered.optimalTilingFeatures & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT) != 0) {
    usage |= VK_IMAGE_USAGE_STORAGE_BIT;
  }
  const VkImageCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
      .imageType = form.kind == SG_MEMORY_IMAGE_3D ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
      .format = format,
      .extent = extent_of(form),
      .mipLevels = 1,
      .arrayLayers = 1,
      .samples = VK_SAMPLE_COUNT_1_BIT,
      .tiling = VK_IMAGE_TILING_OPTIMAL,
      .usage = usage};
  Image image;
  image.handle = vk.make(vk.vkCreateImage, "vkCreateImage", info, vk.vkDestroyImage);
  VkMemoryRequirements needs{};
  vk.vkGetImageMemoryRequirements(vk.device, image.handle.get(), &needs);
  image.memory = pool.allocate(needs, Purpose::kImage, make_room);
  check_allocation(vk.vkBindImageMemory(vk.device, image.handle.get(), image.memory.memory(),
                                        image.memory.offset()),
                   "vkBindImageMemory", needs.size);
  return image;
}

Owned<VkImageView> make_image_view(const Connection& vk, VkImage image,
                                   const sg_memory_info& form) {
  const VkImageViewCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
      .image = image,
      .viewType = form.kind == SG_MEMORY_IMAGE_3D ? VK_IMAGE_VIEW_TYPE_3D : VK_IMAGE_VIEW_TYPE_2D,
      .format = format_of(form),
      .subresourceRange = kWholeImage};
  return vk.make(vk.vkCreateImageView, "vkCreateImageView", info, vk.vkDestroyImageView);
}

// Follows the binding's variable to its OpTypeImage. The numbers are the SPIR-V specification's.
sg_memory_info image_form_at(const sg_shader& shader, uint32_t binding) {
  enum : uint32_t {
    kTypeInt = 21,
    kTypeFloat = 22,
    kTypeImage = 25,
    kTypePointer = 32,
    kVariable = 59,
    kDecorate = 71
  };
  constexpr uint32_t kHeaderWords = 5;
  constexpr uint32_t kBindingDecoration = 33;
  constexpr uint32_t kDim3d = 2;

  const std::vector<uint32_t> words = words_of(shader);
  std::unordered_map<uint32_t, std::span<const uint32_t>> types;
  uint32_t variable = 0;
  for (size_t at = kHeaderWords; at < words.size(); at += std::max(words[at] >> 16U, 1U)) {
    const auto op = std::span(words).subspan(at);
    const uint32_t code = op[0] & 0xFFFFU;
    if (code == kDecorate && op[2] == kBindingDecoration && op[3] == binding) variable = op[1];
    if (code == kTypeInt || code == kTypeFloat || code == kTypeImage || code == kTypePointer) {
      types[op[1]] = op;
    }
    if (code != kVariable || op[2] != variable) continue;

    const auto image = types.at(types.at(op[1])[3]);
    const auto texel = types.at(image[2]);
    const int64_t kind = image[3] == kDim3d ? SG_MEMORY_IMAGE_3D : SG_MEMORY_IMAGE_2D;
    const auto* format = std::ranges::find(kImageFormats, image[8], &ImageFormat::spirv);
    if (format != kImageFormats.end()) return {kind, 0, {}, format->channels, format->dtype, 0};
    if ((texel[0] & 0xFFFFU) == kTypeFloat) return {kind, 0, {}, 4, kF32, 0};
    return {kind, 0, {}, 4, texel[3] != 0 ? kI32 : kU32, 0};
  }
  return {SG_MEMORY_IMAGE_2D, 0, {}, 4, kF32, 0};  // The optimiser dropped it, so any will do.
}

}  // namespace stridegen::runtime::vulkan
