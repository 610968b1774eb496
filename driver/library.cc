// Loads an object with LLVM's in-memory linker, and a shared library with the system's loader.
#include "driver/library.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <memory>
#include <sstream>

#include "targets/llvm/jit.h"

namespace stridegen::driver {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_load(const std::string& what, const std::string& reason) {
  const size_t undefined = reason.find("undefined symbol");
  if (undefined == std::string::npos) give_up("cannot load {}: {}", what, reason);
  throw MissingExtern("cannot load the kernels: " + reason.substr(undefined));
}

// dlopen answers a path that it has seen with the library that it loaded then, even if the file has
// been replaced since. So this gives each file a spelling of its own, by writing its inode number
// in binary with "./" and "/", which lead nowhere. A copy elsewhere would lose the library's
// $ORIGIN.
std::string unique_spelling(const fs::path& path, ino_t inode) {
  std::string spelling = fs::absolute(path).parent_path().string() + "/";
  for (; inode != 0; inode /= 2) spelling += inode % 2 == 0 ? "/" : "./";
  return spelling + path.filename().string();
}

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
  struct stat status = {};
  std::ifstream file(path, std::ios::binary);
  if (!file || stat(path.c_str(), &status) != 0) cannot_load(path, std::strerror(errno));
  const std::string bytes = (std::ostringstream() << file.rdbuf()).str();
  Library library;
  library.names_ = targets::exported_names(bytes);  // also finds a file that is cut short
  // Every kernel's packed entry point has this message. Another library's functions may have names
  // that end in _signature too, and must not be called.
  if (bytes.find(": the number of arguments must be ") == std::string::npos)
    cannot_load(path, "it holds no kernel that stridegen made");
  void* handle = dlopen(unique_spelling(path, status.st_ino).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string reason = dlerror();
    const std::string own_name = unique_spelling(path, status.st_ino) + ": ";
    cannot_load(path, reason.substr(reason.starts_with(own_name) ? own_name.size() : 0));
  }
  library.find_ = [code = std::shared_ptr<void>(handle, dlclose)](const std::string& name) {
    return dlsym(code.get(), name.c_str());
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
