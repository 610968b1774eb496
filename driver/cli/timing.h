// Timing a loaded kernel, for `bench` and `tune`.
#pragma once

#include <string>

#include "driver/cli/loaded_call.h"

namespace stridegen::driver::cli {

// The seconds that this many calls take, until the device has finished them.
double time_round(const LoadedCall& loaded, int64_t calls);

// A number of calls that takes at least this long.
int64_t calls_in_round(const LoadedCall& loaded, double seconds);

// "1.25 ms"
std::string duration_text(double seconds);

}  // namespace stridegen::driver::cli
