// A static count of float operations, for the GFLOP/s that `bench` prints.
#pragma once

#include <optional>

#include "driver/symbols.h"
#include "te/module.h"

namespace stridegen::driver::cli {

// The float operations in the source: one for each operator, function and term of a reduction, and
// two for an fma. Nothing where a range depends on data, or the kernel has a `call`.
std::optional<double> count_flops(const te::Kernel& kernel, const Symbols& symbols);

}  // namespace stridegen::driver::cli
