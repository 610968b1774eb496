// Runs a kernel on the program's own Vulkan device, queue and buffer.
#include <stridegen/runtime.h>
#include <vulkan/vulkan.h>

#include <algorithm>

#include "sample.h"
#include "scale.h"

using namespace sample;

namespace {

void check(VkResult result) {
  if (result < VK_SUCCESS) throw std::runtime_error("Vulkan error " + std::to_string(result));
}

// ---- What a Vulkan program has anyway ----

struct Gpu {
  VkInstance instance{};
  VkPhysicalDevice physical_device{};
  VkDevice device{};
  VkQueue queue{};
  uint32_t queue_family = 0;
};

uint32_t find_compute_family(VkPhysicalDevice device) {
  VkQueueFamilyProperties families[16];
  uint32_t count = std::size(families);
  vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families);
  for (uint32_t i = 0; i < count; ++i) {
    if (families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) return i;
  }
  throw std::runtime_error("the device cannot compute");
}

Gpu open_gpu() {
  Gpu gpu;
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo instance{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                      .pApplicationInfo = &application};
  check(vkCreateInstance(&instance, nullptr, &gpu.instance));
  uint32_t count = 1;
  check(vkEnumeratePhysicalDevices(gpu.instance, &count, &gpu.physical_device));
  expect(count == 1, "there is a Vulkan device");
  gpu.queue_family = find_compute_family(gpu.physical_device);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = gpu.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  // A kernel's signature lists the features that it needs. This extension keeps NaN and infinities.
  const char* extension = VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME;
  const VkPhysicalDeviceFeatures features{
      .shaderInt64 = (vulkan_scale_signature()->features & SG_FEATURE_INT64) != 0};
  const VkDeviceCreateInfo device{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue,
                                  .enabledExtensionCount = 1,
                                  .ppEnabledExtensionNames = &extension,
                                  .pEnabledFeatures = &features};
  check(vkCreateDevice(gpu.physical_device, &device, nullptr, &gpu.device));
  vkGetDeviceQueue(gpu.device, gpu.queue_family, 0, &gpu.queue);
  return gpu;
}

struct MappedBuffer {
  VkBuffer handle{};
  VkDeviceMemory memory{};
  void* mapped = nullptr;
};

uint32_t find_mappable_memory(const Gpu& gpu, uint32_t allowed_types) {
  constexpr VkMemoryPropertyFlags kWanted =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties memory;
  vkGetPhysicalDeviceMemoryProperties(gpu.physical_device, &memory);
  for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const bool allowed = (allowed_types >> i & 1) != 0;
    if (allowed && (memory.memoryTypes[i].propertyFlags & kWanted) == kWanted) return i;
  }
  throw std::runtime_error("the device has no memory that the host can map");
}

MappedBuffer make_buffer(const Gpu& gpu, VkDeviceSize bytes) {
  MappedBuffer buffer;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = bytes,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
  check(vkCreateBuffer(gpu.device, &info, nullptr, &buffer.handle));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(gpu.device, buffer.handle, &needs);
  const VkMemoryAllocateInfo allocation{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size,
      .memoryTypeIndex = find_mappable_memory(gpu, needs.memoryTypeBits)};
  check(vkAllocateMemory(gpu.device, &allocation, nullptr, &buffer.memory));
  check(vkBindBufferMemory(gpu.device, buffer.handle, buffer.memory, 0));
  check(vkMapMemory(gpu.device, buffer.memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapped));
  return buffer;
}

// ---- What stridegen adds ----

// Sets the buffer's second `count` floats to three times its first.
void triple(const Gpu& gpu, VkBuffer buffer, int64_t count) {
  const sg::Context ctx(sg_vulkan_device{.instance = gpu.instance,
                                         .physical_device = gpu.physical_device,
                                         .device = gpu.device,
                                         .queue = gpu.queue,
                                         .queue_family = gpu.queue_family,
                                         .features = vulkan_scale_signature()->features});
  DLTensor x{.ndim = 1, .dtype = {kDLFloat, 32, 1}, .shape = &count};
  ctx.check(sg_tensor_wrap_vulkan_buffer(ctx, &x, reinterpret_cast<uint64_t>(buffer), 8 * count));
  DLTensor y = x;  // A view: the same handle at another offset.
  y.byte_offset = 4 * count;
  ctx.check(vulkan_scale(ctx.get(), 3, &x, &y));
  ctx.sync();
  sg_tensor_free(ctx, &x);
}

}  // namespace

int main() try {
  constexpr int64_t kCount = 1000;
  const Gpu gpu = open_gpu();
  const MappedBuffer buffer = make_buffer(gpu, 2 * kCount * sizeof(float));
  auto* floats = static_cast<float*>(buffer.mapped);

  Floats values = random_values(kCount);
  std::copy(values.begin(), values.end(), floats);
  triple(gpu, buffer.handle, kCount);
  const Floats result(floats + kCount, floats + 2 * kCount);

  vkDestroyBuffer(gpu.device, buffer.handle, nullptr);
  vkFreeMemory(gpu.device, buffer.memory, nullptr);
  vkDestroyDevice(gpu.device, nullptr);
  vkDestroyInstance(gpu.instance, nullptr);

  for (float& value : values) value *= 3;
  expect_close("scale", result, values, 1e-6);
  std::puts("The kernel ran on this program's own device, queue and buffer.");
} catch (const std::exception& failure) {
  return report(failure);
}
