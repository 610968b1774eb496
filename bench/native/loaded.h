// Contestants that come as shared libraries.
#pragma once

#include <stridegen/abi.h>

#include <string>
#include <vector>

#include "bench/native/call.h"

namespace stridegen::bench {

// A kernel in a library that stridegen made. The tensors must outlive it and its calls.
struct Kernel {
  std::string path;
  std::string name;
  std::vector<sg_value> arguments;
};

// The call throws the kernel's message if it refuses its arguments.
[[nodiscard]] Call load_kernel(const Kernel& kernel, sg_context* context);

// The most scratch memory that one call of a CPU kernel holds. Its stack does not count.
[[nodiscard]] int64_t peak_scratch_bytes(const Kernel& kernel, int threads);

// For a library that exports peer_bind and peer_run, as bench/runner/generated_peers.py describes.
[[nodiscard]] Call load_peer(const std::string& path, void* const* storage);

}  // namespace stridegen::bench
