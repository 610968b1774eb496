// macOS and iOS.
#include <dlfcn.h>
#include <mach-o/getsect.h>
#include <unistd.h>

#include "runtime/os/os.h"

namespace stridegen::runtime::os {

int64_t available_cores() { return sysconf(_SC_NPROCESSORS_ONLN); }

// The system's own futex is a private interface before macOS 14.4, which the C++ library may use.
void sleep_if_equal(std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }
void wake_all(std::atomic<uint32_t>& word) { word.notify_all(); }

void prefer_huge_pages(void* /*data*/, size_t /*bytes*/) {}

// Vulkan is no part of the system. An application may bring the loader or MoltenVK alone, as a
// library or a framework. The Vulkan SDK and Homebrew install them where dlopen does not look.
std::vector<const char*> loader_names(Api api) {
  if (api == Api::kOpenCl) return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
  return {"libvulkan.1.dylib",
          "@rpath/vulkan.framework/vulkan",
          "libMoltenVK.dylib",
          "@rpath/MoltenVK.framework/MoltenVK",
          "/usr/local/lib/libvulkan.1.dylib",
          "/opt/homebrew/lib/libvulkan.1.dylib",
          "/opt/homebrew/lib/libMoltenVK.dylib"};
}

// Meta-loaders such as volk give their pointer variables the names of the functions.
void* function_in_process(const char* name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  Dl_info file{};
  if (found == nullptr || dladdr(found, &file) == 0) return nullptr;
  unsigned long code_bytes = 0;
  const uint8_t* code =
      getsegmentdata(static_cast<const mach_header_64*>(file.dli_fbase), "__TEXT", &code_bytes);
  const uintptr_t offset = reinterpret_cast<uintptr_t>(found) - reinterpret_cast<uintptr_t>(code);
  return offset < code_bytes ? found : nullptr;
}

void keeping_new_libraries(const std::function<void()>& load) { load(); }

}  // namespace stridegen::runtime::os
