// The `run` command.
#pragma once

#include <functional>
#include <string_view>

#include "driver/cli/arguments.h"
#include "driver/cli/inputs.h"
#include "driver/cli/loaded_call.h"

namespace stridegen::driver::cli {

// Calls a kernel once, and saves, prints or verifies its outputs.
void run(const Invocation& invocation, std::string_view source);

// The same, except that `then` gets the loaded kernel instead of the outputs being printed.
using AfterFirstCall = std::function<void(const te::Kernel&, Inputs&, const LoadedCall&)>;
void run(const Invocation& invocation, std::string_view source, const AfterFirstCall& then);

}  // namespace stridegen::driver::cli
