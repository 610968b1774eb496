// The `tune` command.
#pragma once

#include <string_view>

#include "driver/cli/arguments.h"

namespace stridegen::driver::cli {

// Times schedules for one call of a kernel, and prints the fastest if it beats the automatic one.
void tune(const Invocation& invocation, std::string_view source);

}  // namespace stridegen::driver::cli
