// Contestants that come as shared libraries.
#pragma once

#include <stridegen/abi.h>

#include <span>
#include <string>

#include "bench/native/call.h"

namespace stridegen::bench {

// A kernel in a library that stridegen made, called as from a C program. The tensors must outlive
// the call, which throws the kernel's message if it refuses them.
[[nodiscard]] Call load_kernel(const std::string& path, const std::string& name,
                               std::span<const DLTensor> tensors, sg_context* context);

// For a library that exports peer_bind and peer_run, as bench/runner/generated_peers.py describes.
[[nodiscard]] Call load_peer(const std::string& path, void* const* storage);

}  // namespace stridegen::bench
