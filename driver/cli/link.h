// Links shared libraries with the system C compiler.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/cli/files.h"
#include "driver/compile.h"

namespace stridegen::driver::cli {

// Links the object that was compiled with these options into a shared library in `folder`, with $CC
// or else cc, and returns its path. No shell is involved. Throws Failure.
std::filesystem::path link_shared(const std::string& object, const Options& options,
                                  const std::vector<std::string>& more_arguments,
                                  const TemporaryFolder& folder);

// The files that these arguments may make the linker read: a plain word, one inside -Wl, or in an
// @FILE, and what -l finds in a -L folder. Not all of them need exist.
std::vector<std::filesystem::path> linked_files(const std::vector<std::string>& arguments);

}  // namespace stridegen::driver::cli
