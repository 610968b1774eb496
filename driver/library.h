// Compiled kernels in this process, ready to call.
#pragma once

#include <stridegen/abi.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "driver/failure.h"

namespace stridegen::driver {

// The kernels call an extern that nothing defines.
class MissingExtern : public Failure {
 public:
  using Failure::Failure;
};

// The code stays loaded for as long as any copy of this lives.
class Library {
 public:
  // Both throw Failure.
  static Library from_object(std::string_view object);
  // The file is read at once, and may change afterwards.
  static Library from_shared(const std::filesystem::path& path);

  // The address of something that the library exports, or null.
  [[nodiscard]] void* find(const std::string& name) const { return find_(name); }
  // Null if there is no kernel of this C name.
  [[nodiscard]] const sg_signature* kernel(const std::string& name) const;
  [[nodiscard]] std::vector<const sg_signature*> kernels() const;

 private:
  std::function<void*(const std::string&)> find_;  // owns the code
  std::vector<std::string> names_;
};

}  // namespace stridegen::driver
