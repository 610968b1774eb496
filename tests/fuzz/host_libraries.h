// For the modes that call their kernels directly, and so cannot use a device or an emulator.
#pragma once

#include <stdexcept>

#include "tests/fuzz/modes.h"
#include "tests/support/library.h"

namespace stridegen::fuzz {

// Compiles the source for each target. `flag` names the mode, for the error.
inline std::vector<test::Library> host_libraries(const std::string& source,
                                                 const Settings& settings,
                                                 const std::string& flag) {
  std::vector<test::Library> libraries;
  for (const std::string& target : settings.targets) {
    const driver::Options options = test::options_for(target);
    if (options.device != tir::Device::cpu || !options.triple.empty())
      throw std::runtime_error(flag + " is for this machine's CPU");
    libraries.emplace_back(source, options);
  }
  return libraries;
}

}  // namespace stridegen::fuzz
