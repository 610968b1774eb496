// Shared libraries that are chosen at run time: the runtime, kernels and generated peers.
#pragma once

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace stridegen::bench {

// Never unloaded, since threads that it started may outlive this object.
class Library {
 public:
  explicit Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw std::runtime_error(dlerror());
  }

  template <typename Function>
  [[nodiscard]] Function* find(const std::string& name) const {
    void* address = dlsym(handle_, name.c_str());
    if (address == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
};

}  // namespace stridegen::bench
