// The CPU peers that are linked into the harness. Each returns a call that computes the operation
// on these tensors, which must outlive it, or an empty call if the peer has no way to.
#pragma once

#include <string>

#include "bench/harness/race.h"
#include "bench/harness/tensor.h"

namespace stridegen::bench {

[[nodiscard]] Call plain_peer(const std::string& operation, const Tensors& tensors);
[[nodiscard]] Call openblas_peer(const std::string& operation, const Tensors& tensors);
[[nodiscard]] Call onednn_peer(const std::string& operation, const Tensors& tensors);

[[nodiscard]] std::string openblas_version();
[[nodiscard]] std::string onednn_version();

// Parts of the plain peer, which also do for OpenBLAS what BLAS cannot.
[[nodiscard]] Call plain_matmul(const Tensors& tensors);
[[nodiscard]] Call plain_conv(const Tensors& tensors);
void add_bias_then_gelu(float* row, const float* bias, int64_t count);

}  // namespace stridegen::bench
