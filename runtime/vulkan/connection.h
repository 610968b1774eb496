// A Vulkan 1.1 device, ours or the caller's, with its functions found at run time.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "stridegen/runtime.h"

namespace stridegen::runtime::vulkan {

// clang-format off
#define STRIDEGEN_VULKAN_INSTANCE_FUNCTIONS(X)                                                  \
  X(vkDestroyInstance) X(vkCreateDevice) X(vkDestroyDevice)                                     \
  X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkGetDeviceProcAddr)  \
  X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceFormatProperties)                        \
  X(vkGetPhysicalDeviceMemoryProperties) X(vkGetPhysicalDeviceProperties)                       \
  X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceQueueFamilyProperties)
#define STRIDEGEN_VULKAN_DEVICE_FUNCTIONS(X)                                                    \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory)                   \
  X(vkBeginCommandBuffer) X(vkBindBufferMemory) X(vkBindImageMemory) X(vkCmdBindDescriptorSets) \
  X(vkCmdBindPipeline) X(vkCmdCopyBuffer) X(vkCmdCopyBufferToImage) X(vkCmdCopyImageToBuffer)   \
  X(vkCmdDispatch) X(vkCmdPipelineBarrier) X(vkCmdPushConstants) X(vkCreateBuffer)              \
  X(vkCreateCommandPool) X(vkCreateComputePipelines) X(vkCreateDescriptorPool)                  \
  X(vkCreateDescriptorSetLayout) X(vkCreateFence) X(vkCreateImage) X(vkCreateImageView)         \
  X(vkCreatePipelineCache) X(vkCreatePipelineLayout) X(vkCreateShaderModule) X(vkDestroyBuffer) \
  X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout)            \
  X(vkDestroyFence) X(vkDestroyImage) X(vkDestroyImageView) X(vkDestroyPipeline)                \
  X(vkDestroyPipelineCache) X(vkDestroyPipelineLayout) X(vkDestroyShaderModule)                 \
  X(vkEndCommandBuffer) X(vkFreeMemory) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue)    \
  X(vkGetFenceStatus) X(vkGetImageMemoryRequirements) X(vkGetPipelineCacheData) X(vkMapMemory)  \
  X(vkMergePipelineCaches) X(vkQueueSubmit) X(vkQueueWaitIdle) X(vkResetCommandPool)            \
  X(vkResetDescriptorPool) X(vkResetFences) X(vkUpdateDescriptorSets) X(vkWaitForFences)
// clang-format on

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a declarator.
#define STRIDEGEN_MEMBER(name) PFN_##name name = nullptr;

// Fails with SG_ERR_DRIVER.
void check(VkResult result, const char* call);
// Fails with SG_ERR_MEMORY, where that is the cause.
void check_allocation(VkResult result, const char* call, VkDeviceSize bytes);

// An object of a device.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy)
      : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_ != nullptr) destroy_(device_, handle_, nullptr);
  }

  [[nodiscard]] const Handle& get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

struct Connection {
  static std::unique_ptr<Connection> open(int index);
  static std::unique_ptr<Connection> adopt(const sg_vulkan_device& theirs);

  // Fails in a child that was forked while another connection was open.
  Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // For the many vkCreate... functions of one shape.
  template <class Handle, class Info>
  Owned<Handle> make(VkResult(VKAPI_PTR* create)(VkDevice, const Info*,
                                                 const VkAllocationCallbacks*, Handle*),
                     const char* call, const Info& info,
                     typename Owned<Handle>::Destroy destroy) const {
    Handle handle = VK_NULL_HANDLE;
    check(create(device, &info, nullptr, &handle), call);
    return {device, handle, destroy};
  }

  STRIDEGEN_VULKAN_INSTANCE_FUNCTIONS(STRIDEGEN_MEMBER)
  STRIDEGEN_VULKAN_DEVICE_FUNCTIONS(STRIDEGEN_MEMBER)

  bool owns_handles = false;
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical_device = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  uint32_t queue_family = 0;
  int index = 0;
  uint32_t features = 0;  // SG_FEATURE_*, as enabled.
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  // All false unless VK_KHR_shader_float_controls is enabled.
  VkPhysicalDeviceFloatControlsProperties float_controls{};
  VkDeviceSize allocation_bytes = 0;
};

#undef STRIDEGEN_MEMBER

}  // namespace stridegen::runtime::vulkan
