#include "bench/native/loaded.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "bench/native/library.h"

namespace stridegen::bench {
namespace {

template <size_t>
using TensorPointer = const DLTensor*;

template <size_t... Index>
Call bind_typed(const Kernel& kernel, sg_context* context) {
  const auto function =
      Library(kernel.path).find<sg_status(sg_context*, TensorPointer<Index>...)>(kernel.name);
  return [function, context, tensors = std::array{kernel.arguments[Index].as.tensor...}] {
    if (function(context, tensors[Index]...) != SG_OK) throw std::runtime_error(context->error);
  };
}

Call bind_packed(const Kernel& kernel, sg_context* context) {
  const auto signature =
      Library(kernel.path).find<const sg_signature*()>(kernel.name + "_signature");
  return [function = signature()->packed, context, arguments = kernel.arguments] {
    if (function(context, arguments.data(), std::ssize(arguments)) != SG_OK) {
      throw std::runtime_error(context->error);
    }
  };
}

// A context that claims several threads, runs their tasks one after another, and counts scratch.
struct CountingContext : sg_context {
  std::vector<int64_t> held_bytes = {0};  // the running sum over the live allocations
  int64_t peak_bytes = 0;

  static void* acquire(sg_context* context, int64_t bytes) {
    auto& self = *static_cast<CountingContext*>(context);
    self.held_bytes.push_back(self.held_bytes.back() + bytes);
    self.peak_bytes = std::max(self.peak_bytes, self.held_bytes.back());
    return std::aligned_alloc(64, (bytes / 64 + 1) * 64);
  }

  static void release(sg_context* context, void* scratch) {
    if (scratch == nullptr) return;
    static_cast<CountingContext*>(context)->held_bytes.pop_back();
    std::free(scratch);
  }

  static void run(sg_context* /*context*/, int64_t count, sg_task task, void* closure) {
    if (count > 0) task(closure, 0, count, 0);
  }
};

}  // namespace

// Two or three tensors go through the typed entry point, as from a C program: that covers the
// cases that take nanoseconds. The packed entry point serves any other list of arguments.
Call load_kernel(const Kernel& kernel, sg_context* context) {
  const auto is_tensor = [](const sg_value& value) { return value.kind == SG_VALUE_TENSOR; };
  if (std::ranges::all_of(kernel.arguments, is_tensor)) {
    if (kernel.arguments.size() == 2) return bind_typed<0, 1>(kernel, context);
    if (kernel.arguments.size() == 3) return bind_typed<0, 1, 2>(kernel, context);
  }
  return bind_packed(kernel, context);
}

int64_t peak_scratch_bytes(const Kernel& kernel, int threads) {
  const sg_services services = {.version = 1,  // later versions add nothing that is needed here
                                .acquire_scratch = CountingContext::acquire,
                                .release_scratch = CountingContext::release,
                                .parallel_for = CountingContext::run};
  CountingContext context{};
  context.services = &services;
  context.threads = threads;
  load_kernel(kernel, &context)();
  return context.peak_bytes;
}

Call load_peer(const std::string& path, void* const* storage) {
  const Library library(path);
  library.find<void(void* const*)>("peer_bind")(storage);
  return [run = library.find<int()>("peer_run")] {
    if (run() != 0) throw std::runtime_error("the peer refused its arguments");
  };
}

}  // namespace stridegen::bench
