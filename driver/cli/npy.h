// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "driver/cli/host_array.h"

namespace stridegen::driver::cli {

// Reads versions 1 to 3, in C or Fortran order and either byte order. NumPy has no bf16, and saves
// that of ml_dtypes as two opaque bytes, so those are bf16 here. Throws Failure.
HostArray parse_npy(std::string_view file);

std::string format_npy(const HostArray& array);

}  // namespace stridegen::driver::cli
