// Prints a line on the first device of an API, so that a test can tell that it has the driver and
// the limits that it asked for: describe_device opencl|vulkan
#include <CL/cl.h>
#include <stridegen/runtime.h>
#include <vulkan/vulkan_core.h>

#include <iostream>
#include <string>

namespace {

bool print_opencl_limits() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  size_t invocations = 0;
  if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != CL_SUCCESS ||
      clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof invocations, &invocations,
                      nullptr) != CL_SUCCESS) {
    return false;
  }
  std::cout << "invocations=" << invocations << "\n";
  return true;
}

bool print_vulkan_limits() {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice device = VK_NULL_HANDLE;
  uint32_t count = 1;
  if (vkCreateInstance(&info, nullptr, &instance) != VK_SUCCESS ||
      vkEnumeratePhysicalDevices(instance, &count, &device) < 0 || count == 0) {
    return false;
  }
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  reinterpret_cast<PFN_vkGetPhysicalDeviceProperties2>(
      vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceProperties2"))(device, &all);
  const VkPhysicalDeviceLimits& limits = all.properties.limits;
  std::cout << "invocations=" << limits.maxComputeWorkGroupInvocations
            << " shared_bytes=" << limits.maxComputeSharedMemorySize
            << " buffers=" << limits.maxPerStageDescriptorStorageBuffers
            << " range_bytes=" << limits.maxStorageBufferRange << "\n";
  vkDestroyInstance(instance, nullptr);
  return true;
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) return 2;
  std::string name = words[1] + std::string(":0");
  sg_list_devices(
      [](void* wanted, const sg_device_info* device) {
        if (*static_cast<std::string*>(wanted) == device->name)
          std::cout << device->description << ": " << device->feature_names << ": ";
      },
      &name);
  return (name == "opencl:0" ? print_opencl_limits() : print_vulkan_limits()) ? 0 : 1;
}
