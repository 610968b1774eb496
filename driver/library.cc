// Loads an object with LLVM's in-memory linker, and a shared library with the system's loader.
#include "driver/library.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

#include "targets/llvm/emit.h"
#include "targets/llvm/jit.h"

namespace stridegen::driver {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_load(const std::string& what, const std::string& reason) {
  const size_t undefined = reason.find("undefined symbol");
  if (undefined == std::string::npos) give_up("cannot load {}: {}", what, reason);
  throw MissingExtern("cannot load the kernels: " + reason.substr(undefined));
}

// A shared library that is loaded from a copy in memory. Given the file itself, dlopen would answer
// with an earlier build of that path, and writing over the file would crash the process.
class PrivateCopy {
 public:
  PrivateCopy(const fs::path& original, const std::string& bytes)
      : descriptor_(memfd_create("stridegen-kernels", MFD_CLOEXEC)),
        path_(fmt::format("/proc/{}/fd/{}", fs::read_symlink("/proc/self").string(), descriptor_)) {
    if (descriptor_ < 0 || !(std::ofstream(path_, std::ios::binary) << bytes << std::flush)) {
      const std::string reason = std::strerror(errno);
      close(descriptor_);
      cannot_load(original, reason);
    }
    // Libraries that lie beside the original are found only from there, so it loads them.
    const bool has_neighbours = bytes.find("$ORIGIN") != std::string::npos;
    void* finder = has_neighbours ? dlopen(fs::absolute(original).c_str(), RTLD_LAZY) : nullptr;
    handle_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
    const std::string reason = handle_ == nullptr ? dlerror() : "";
    if (finder != nullptr) dlclose(finder);
    if (handle_ != nullptr) return;
    close(descriptor_);
    cannot_load(original, reason);
  }
  PrivateCopy(const PrivateCopy&) = delete;
  PrivateCopy& operator=(const PrivateCopy&) = delete;
  ~PrivateCopy() {
    dlclose(handle_);
    // If the library stays loaded, the descriptor stays open, so that no other gets its path.
    if (dlopen(path_.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr) close(descriptor_);
  }

  [[nodiscard]] void* find(const std::string& name) const { return dlsym(handle_, name.c_str()); }

 private:
  int descriptor_;
  std::string path_;
  void* handle_ = nullptr;
};

}  // namespace

Library Library::from_object(std::string_view object) try {
  Library library;
  library.names_ = targets::exported_names(object);
  library.find_ = [code = std::make_shared<targets::LoadedObject>(object)](
                      const std::string& name) { return code->find(name); };
  return library;
} catch (const targets::LinkError& error) {
  cannot_load("the kernels", error.what());
}

Library Library::from_shared(const fs::path& path) try {
  const std::ifstream file(path, std::ios::binary);
  if (!file) cannot_load(path, std::strerror(errno));
  const std::string bytes = (std::ostringstream() << file.rdbuf()).str();
  Library library;
  library.names_ = targets::exported_names(bytes);  // also finds a file that is cut short
  // Another library's functions may have names that end in _signature too, and must not be called.
  if (bytes.find(targets::wrong_count_message) == std::string::npos)
    cannot_load(path, "it holds no kernel that stridegen made");
  library.find_ = [code = std::make_shared<PrivateCopy>(path, bytes)](const std::string& name) {
    return code->find(name);
  };
  return library;
} catch (const targets::LinkError& error) {
  cannot_load(path, error.what());
}

const sg_signature* Library::kernel(const std::string& name) const {
  const std::string getter = name + "_signature";
  if (std::ranges::count(names_, getter) == 0) return nullptr;
  return reinterpret_cast<const sg_signature* (*)()>(find(getter))();
}

std::vector<const sg_signature*> Library::kernels() const {
  std::vector<const sg_signature*> all;
  for (const std::string& name : names_) {
    if (const sg_signature* signature = kernel(name)) all.push_back(signature);
  }
  return all;
}

}  // namespace stridegen::driver
