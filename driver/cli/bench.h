// The `bench` command.
#pragma once

#include <string_view>

#include "driver/cli/arguments.h"

namespace stridegen::driver::cli {

// Calls a kernel again and again, and prints its time, GB/s and GFLOP/s.
void bench(const Invocation& invocation, std::string_view source);

}  // namespace stridegen::driver::cli
