// Contestants that come as shared libraries.
#pragma once

#include <stridegen/abi.h>

#include <vector>

#include "bench/harness/job.h"
#include "bench/harness/race.h"
#include "bench/harness/tensor.h"

namespace stridegen::bench {

// Calls a kernel's typed entry point, and throws its message if it refuses.
[[nodiscard]] Call load_kernel(const Entrant& entrant, sg_context* context,
                               const std::vector<DLTensor>& arguments);

// The most scratch memory that one call of a CPU kernel holds. Its stack does not count.
[[nodiscard]] int64_t peak_scratch_bytes(const Entrant& entrant, int threads,
                                         const std::vector<DLTensor>& arguments);

[[nodiscard]] Call load_peer(const Entrant& entrant, const Tensors& tensors);

}  // namespace stridegen::bench
