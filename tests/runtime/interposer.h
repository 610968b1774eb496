// Stands between the runtime and what it calls: operator new, OpenCL and Vulkan. The runtime looks
// for a driver's functions in the process first, so a program that links this needs no hook in it.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stridegen/runtime.h"

namespace stridegen::runtime_test {

struct Interposer {
  // Of the runtime's allocations and fallible driver calls, the one at which this reaches 0 fails.
  int64_t countdown = -1;
  const char* failed_call = nullptr;
  // Created or retained, less destroyed or released.
  int64_t live_objects = 0;
  // Makes Vulkan look like a small discrete GPU: no cached host memory, and short buffer ranges.
  bool small_gpu = false;
  int64_t buffer_copies = 0;
  int64_t barriers = 0;
  // For a small GPU: what it offers in place of the driver's own, where these are not 0.
  uint32_t buffer_range = 0;
  uint32_t buffers_in_a_shader = 0;
  uint32_t rounding_widths = 0;  // the bitwise or of those that may be declared to round to even
  VkShaderFloatControlsIndependence rounding_independence{};  // with `rounding_widths`
  uint32_t allocation_count = 0;
  // If not 0, the GPU has room for only so many bytes. Each of its memory types then has a twin in
  // the host's memory, with room for `host_bytes`.
  uint64_t local_bytes = 0;
  uint64_t host_bytes = 0;
  bool other_cache_uuid = false;
  // Changes the driver's version: on OpenCL, and on a small GPU.
  bool other_driver = false;
  // What OpenCL reports of a built kernel, where these are not 0.
  uint64_t kernel_group_size = 0;
  uint64_t kernel_local_bytes = 0;
  // Of vkCreateComputePipelines.
  int64_t builds_without_a_cache = 0;
};

inline constexpr uint32_t kSmallGpuBufferRange = 65536;

// Each thread has its own, so a driver's threads are never disturbed.
Interposer& interposer();

inline sg::Context open_with(const char* device, const Interposer& settings) {
  interposer() = settings;
  return sg::Context(device);
}

// The VkDeviceMemory that the thread holds. Only with `local_bytes` is any of it the host's.
struct MemoryHeld {
  int64_t objects = 0;
  uint64_t local_bytes = 0;
  uint64_t host_bytes = 0;
};
MemoryHeld memory_held();

// How often the runtime has called a driver's function on this thread.
int64_t calls_of(std::string_view function);

// The code of the thread's latest vkCreateShaderModule.
std::vector<uint32_t>& latest_spirv();
// The initial data of the thread's latest vkCreatePipelineCache.
std::string& latest_cache_data();

}  // namespace stridegen::runtime_test
