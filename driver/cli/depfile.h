// The file of `--depfile`, in the form that C compilers write for Make, Ninja and CMake.
#pragma once

#include "driver/cli/outputs.h"
#include "driver/report.h"

namespace stridegen::driver::cli {

// One rule: the object, or without one the first output, depends on the files of the sources.
std::string depfile(const std::vector<Output>& outputs, const Sources& sources);

// Whether the text has that form.
bool is_depfile(std::string_view text);

}  // namespace stridegen::driver::cli
