// From NAME=VALUE words to a value for each of a kernel's parameters.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "driver/cli/arguments.h"
#include "driver/cli/host_array.h"
#include "driver/symbols.h"
#include "te/module.h"

namespace stridegen::driver::cli {

struct Input {
  // A bool is 0 or 1, and a u64 travels as its bits. An `out` buffer starts with random data too,
  // so that an element which the kernel skips cannot pass for a zero.
  std::variant<int64_t, double, HostArray> value;
  std::string file;  // of an array that is not random
};

struct Inputs {
  Symbols symbols;
  std::vector<Input> params;
};

// These throw UsageError and Failure.

const te::Kernel& choose_kernel(const te::Module& module, const std::string& name);
Inputs gather_inputs(const te::Kernel& kernel, const CallOptions& options);
// Only the symbols, with small sizes where the user gives none.
Symbols example_symbols(const te::Kernel& kernel, const CallOptions& options);

}  // namespace stridegen::driver::cli
