// Loads object files into the running process, so that calling a kernel needs no linker.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace stridegen::targets {

class LinkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An object's code stays loaded for as long as this lives. Two objects may define the same names.
class LoadedObject {
 public:
  // What the object imports comes from the process: the C library, and the libraries that were
  // loaded with RTLD_GLOBAL. Throws LinkError, which reads "undefined symbol: NAME" if one is
  // absent.
  explicit LoadedObject(std::string_view object);
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;
  ~LoadedObject();

  // The address of something that the object exports, or null.
  [[nodiscard]] void* find(const std::string& name) const;

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

// The names that an ELF object or shared library for this machine exports. Throws LinkError for any
// other bytes.
std::vector<std::string> exported_names(std::string_view file);

}  // namespace stridegen::targets
