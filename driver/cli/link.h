#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/cli/files.h"

namespace stridegen::cli {

// Links an object into a shared library in `folder`, with $CC or else cc, and returns its path.
// No shell is involved. Throws Failure.
std::filesystem::path link_shared(const std::string& object,
                                  const std::vector<std::string>& more_arguments,
                                  const TemporaryFolder& folder);

}  // namespace stridegen::cli
