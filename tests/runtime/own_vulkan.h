// An application's own Vulkan device, with no optional feature, for the runtime to adopt.
#pragma once

#include <vulkan/vulkan.h>

#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "stridegen/runtime.h"

namespace stridegen::runtime_test {

class OwnVulkan {
 public:
  struct Buffer {
    VkBuffer handle;
    uint32_t* words;
  };

  OwnVulkan() {
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo instance_info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                             .pApplicationInfo = &application};
    check(vkCreateInstance(&instance_info, nullptr, &instance_));
    uint32_t one = 1;
    check(vkEnumeratePhysicalDevices(instance_, &one, &physical_));
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                             .queueCount = 1,
                                             .pQueuePriorities = &priority};
    const VkDeviceCreateInfo device_info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                         .queueCreateInfoCount = 1,
                                         .pQueueCreateInfos = &queue_info};
    check(vkCreateDevice(physical_, &device_info, nullptr, &device_));
    vkGetDeviceQueue(device_, 0, 0, &queue_);
    const VkCommandPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    check(vkCreateCommandPool(device_, &pool_info, nullptr, &pool_));
    description = {instance_, physical_, device_, queue_};
  }
  OwnVulkan(const OwnVulkan&) = delete;
  OwnVulkan& operator=(const OwnVulkan&) = delete;

  ~OwnVulkan() {
    vkQueueWaitIdle(queue_);
    for (VkBuffer each : buffers_) vkDestroyBuffer(device_, each, nullptr);
    for (VkImage each : images_) vkDestroyImage(device_, each, nullptr);
    for (VkDeviceMemory each : memories_) vkFreeMemory(device_, each, nullptr);
    vkDestroyCommandPool(device_, pool_, nullptr);
    vkDestroyDevice(device_, nullptr);
    vkDestroyInstance(instance_, nullptr);
  }

  // Mapped and zeroed.
  Buffer buffer(VkDeviceSize bytes) {
    const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                  .size = bytes,
                                  .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                           VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer& made = buffers_.emplace_back();
    check(vkCreateBuffer(device_, &info, nullptr, &made));
    VkMemoryRequirements needs{};
    vkGetBufferMemoryRequirements(device_, made, &needs);
    VkDeviceMemory memory = allocate(needs, VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    check(vkBindBufferMemory(device_, made, memory, 0));
    void* mapped = nullptr;
    check(vkMapMemory(device_, memory, 0, bytes, 0, &mapped));
    return {made, static_cast<uint32_t*>(std::memset(mapped, 0, bytes))};
  }

  // In the layout GENERAL, and filled with one colour.
  VkImage image(VkFormat format, uint32_t width, uint32_t height, const VkClearColorValue& colour) {
    const VkImageCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = format,
        .extent = {width, height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkImage& made = images_.emplace_back();
    check(vkCreateImage(device_, &info, nullptr, &made));
    VkMemoryRequirements needs{};
    vkGetImageMemoryRequirements(device_, made, &needs);
    check(vkBindImageMemory(device_, made, allocate(needs, 0), 0));
    const VkImageMemoryBarrier to_general{
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .image = made,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    submit([&](VkCommandBuffer commands) {
      vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                           VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, nullptr, 0, nullptr, 1,
                           &to_general);
      vkCmdClearColorImage(commands, made, VK_IMAGE_LAYOUT_GENERAL, &colour, 1,
                           &to_general.subresourceRange);
    });
    return made;
  }

  // Does not wait.
  void submit(const std::function<void(VkCommandBuffer)>& record) {
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = pool_,
                                           .commandBufferCount = 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    check(vkAllocateCommandBuffers(device_, &info, &commands));
    const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkBeginCommandBuffer(commands, &begin));
    record(commands);
    check(vkEndCommandBuffer(commands));
    const VkSubmitInfo work{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands};
    check(vkQueueSubmit(queue_, 1, &work, VK_NULL_HANDLE));
  }

  void wait() { check(vkQueueWaitIdle(queue_)); }

  sg_vulkan_device description{};

 private:
  static void check(VkResult result) {
    if (result < 0) throw std::runtime_error("Vulkan reported " + std::to_string(result));
  }

  VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties offered{};
    vkGetPhysicalDeviceMemoryProperties(physical_, &offered);
    VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                              .allocationSize = needs.size};
    while ((needs.memoryTypeBits >> info.memoryTypeIndex & 1U) == 0 ||
           (offered.memoryTypes[info.memoryTypeIndex].propertyFlags & flags) != flags) {
      ++info.memoryTypeIndex;
    }
    check(vkAllocateMemory(device_, &info, nullptr, &memories_.emplace_back()));
    return memories_.back();
  }

  VkInstance instance_ = VK_NULL_HANDLE;
  VkPhysicalDevice physical_ = VK_NULL_HANDLE;
  VkDevice device_ = VK_NULL_HANDLE;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::vector<VkBuffer> buffers_;
  std::vector<VkImage> images_;
  std::vector<VkDeviceMemory> memories_;
};

}  // namespace stridegen::runtime_test
