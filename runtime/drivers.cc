#include "runtime/drivers.h"

#include <string>

#include "runtime/failure.h"

namespace stridegen::runtime {
namespace {

[[noreturn, maybe_unused]] void left_out(const char* api) {
  fail(SG_ERR_DRIVER, "this runtime was built without ", api);
}

}  // namespace

#if defined(STRIDEGEN_HAS_OPENCL) || defined(STRIDEGEN_HAS_VULKAN)
void* driver_function(os::Api api, const char* name) {
  if (void* function = os::function_in_process(name)) return function;
  std::string errors;
  for (const char* loader : os::loader_names(api)) {
    std::string error;
    if (void* library = os::load_library(loader, error)) {
      void* function = os::function_in_library(library, name);
      if (function == nullptr) fail(SG_ERR_DRIVER, loader, " lacks ", name);
      return function;
    }
    errors += text(errors.empty() ? "" : "; ", error);
  }
  fail(SG_ERR_DRIVER, "cannot load the driver's loader: ", errors);
}
#endif

#ifndef STRIDEGEN_HAS_OPENCL
std::vector<DeviceSummary> list_opencl_devices() { return {}; }
std::unique_ptr<Device> open_opencl(int /*index*/) { left_out("OpenCL"); }
std::unique_ptr<Device> adopt_opencl(void* /*queue*/) { left_out("OpenCL"); }
void* wrap_opencl(Device& /*device*/, void* /*memory*/) { left_out("OpenCL"); }
#endif

#ifndef STRIDEGEN_HAS_VULKAN
std::vector<DeviceSummary> list_vulkan_devices() { return {}; }
std::unique_ptr<Device> open_vulkan(int /*index*/) { left_out("Vulkan"); }
std::unique_ptr<Device> adopt_vulkan(const sg_vulkan_device& /*device*/) { left_out("Vulkan"); }
void* wrap_vulkan(Device& /*device*/, uint64_t /*object*/, const sg_memory_info& /*form*/) {
  left_out("Vulkan");
}
#endif

}  // namespace stridegen::runtime
