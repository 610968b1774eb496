#include "runtime/drivers.h"

#include <dlfcn.h>
#include <link.h>

#include <new>
#include <set>
#include <string>

#include "runtime/failure.h"

namespace stridegen::runtime {
namespace {

// Meta-loaders such as volk give their pointer variables the names of the functions.
bool is_function(void* address) {
  Dl_info object{};
  void* entry = nullptr;
  if (dladdr1(address, &object, &entry, RTLD_DL_SYMENT) == 0 || entry == nullptr) return false;
  return ELF64_ST_TYPE(static_cast<const ElfW(Sym)*>(entry)->st_info) == STT_FUNC;
}

std::set<std::string> loaded_libraries() {
  std::set<std::string> paths;
  // No exception may pass through dl_iterate_phdr, which is C and holds the loader's lock.
  const auto add = [](dl_phdr_info* library, size_t /*size*/, void* found) noexcept {
    try {
      static_cast<std::set<std::string>*>(found)->insert(library->dlpi_name);
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  if (dl_iterate_phdr(add, &paths) != 0) throw std::bad_alloc();
  return paths;
}

[[noreturn, maybe_unused]] void left_out(const char* api) {
  fail(SG_ERR_DRIVER, "this runtime was built without ", api);
}

}  // namespace

void* driver_function(const char* library, const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function != nullptr && is_function(function)) return function;
  void* loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  if (loaded == nullptr) fail(SG_ERR_DRIVER, "cannot load the driver's loader: ", dlerror());
  function = dlsym(loaded, name);
  if (function == nullptr) fail(SG_ERR_DRIVER, library, " lacks ", name);
  return function;
}

void keeping_new_libraries(const std::function<void()>& load) {
  const std::set<std::string> before = loaded_libraries();
  load();
  for (const std::string& path : loaded_libraries()) {
    if (!before.contains(path)) dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  }
}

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
