// The ways into OpenCL and Vulkan. In a build without one of them, its functions fail.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/device.h"
#include "runtime/os/os.h"

namespace stridegen::runtime {

// The lists are in the order of device ids, with GPUs first. The wrap functions give a handle,
// the same one each time for one object.

std::vector<DeviceSummary> list_opencl_devices();
std::unique_ptr<Device> open_opencl(int index);
std::unique_ptr<Device> adopt_opencl(void* queue);
void* wrap_opencl(Device& device, void* memory);

std::vector<DeviceSummary> list_vulkan_devices();
std::unique_ptr<Device> open_vulkan(int index);
std::unique_ptr<Device> adopt_vulkan(const sg_vulkan_device& device);
void* wrap_vulkan(Device& device, uint64_t object, const sg_memory_info& form);

// A function of the process itself, or else of the API's loader, which is loaded for good. The
// process comes first because its own loader made the queues that it hands us, and because tools
// such as Oclgrind work by preloading.
void* driver_function(os::Api api, const char* name);

}  // namespace stridegen::runtime
