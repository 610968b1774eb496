// The CPU peers that are linked into the native library. Each returns a call that computes the
// operation on these tensors, which must outlive it, or an empty call if the peer has no way to.
#pragma once

#include <string>

#include "bench/native/call.h"
#include "bench/native/tensor.h"

namespace stridegen::bench {

[[nodiscard]] Call plain_peer(const std::string& operation, const Tensors& tensors);
[[nodiscard]] Call openblas_peer(const std::string& operation, const Tensors& tensors);
[[nodiscard]] Call onednn_peer(const std::string& operation, const Tensors& tensors);

// Loops for one case of the everyday suite, by its name. They run on one thread.
[[nodiscard]] Call imaging_peer(const std::string& name, const Tensors& tensors);
[[nodiscard]] Call numeric_peer(const std::string& name, const Tensors& tensors);
[[nodiscard]] Call views_peer(const std::string& name, const Tensors& tensors);
[[nodiscard]] Call inference_peer(const std::string& name, const Tensors& tensors);
[[nodiscard]] Call language_peer(const std::string& name, const Tensors& tensors);

[[nodiscard]] std::string openblas_version();
[[nodiscard]] std::string onednn_version();

// Parts of the plain peer, which also do for OpenBLAS what BLAS cannot.
[[nodiscard]] Call plain_matmul(const Tensors& tensors);
[[nodiscard]] Call plain_conv(const Tensors& tensors);
void add_bias_then_gelu(float* row, const float* bias, int64_t count);

}  // namespace stridegen::bench
