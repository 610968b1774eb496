#include "bench/native/loaded.h"

#include <stdexcept>

#include "bench/native/library.h"

namespace stridegen::bench {
namespace {

template <size_t>
using TensorPointer = const DLTensor*;

template <size_t... Index>
Call bind_typed(const Library& library, const std::string& name, const DLTensor* tensors,
                sg_context* context) {
  const auto function = library.find<sg_status(sg_context*, TensorPointer<Index>...)>(name);
  return [function, context, tensors] {
    if (function(context, &tensors[Index]...) != SG_OK) throw std::runtime_error(context->error);
  };
}

}  // namespace

Call load_kernel(const std::string& path, const std::string& name,
                 std::span<const DLTensor> tensors, sg_context* context) {
  const Library library(path);
  if (tensors.size() == 2) return bind_typed<0, 1>(library, name, tensors.data(), context);
  if (tensors.size() == 3) return bind_typed<0, 1, 2>(library, name, tensors.data(), context);
  if (tensors.size() == 4) return bind_typed<0, 1, 2, 3>(library, name, tensors.data(), context);
  throw std::runtime_error(name + " must take two to four tensors");
}

Call load_peer(const std::string& path, void* const* storage) {
  const Library library(path);
  library.find<void(void* const*)>("peer_bind")(storage);
  return [run = library.find<int()>("peer_run")] {
    if (run() != 0) throw std::runtime_error("the peer refused its arguments");
  };
}

}  // namespace stridegen::bench
