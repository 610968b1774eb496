#include "bench/harness/loaded.h"

#include <algorithm>
#include <stdexcept>

#include "bench/harness/library.h"

namespace stridegen::bench {
namespace {

template <size_t>
using TensorPointer = const DLTensor*;

template <size_t... Index>
Call bind_kernel(const Entrant& entrant, sg_context* context, std::vector<DLTensor> arguments) {
  const auto kernel =
      Library(entrant.path).find<sg_status(sg_context*, TensorPointer<Index>...)>(entrant.name);
  return [kernel, context, arguments = std::move(arguments)] {
    if (kernel(context, &arguments[Index]...) != SG_OK) throw std::runtime_error(context->error);
  };
}

// A context that claims several threads, runs their tasks in a row, and keeps count of scratch.
struct CountingContext : sg_context {
  std::vector<Storage> held;
  std::vector<int64_t> totals;  // of the bytes asked for, up to each of `held`
  int64_t peak_bytes = 0;

  static void* acquire(sg_context* context, int64_t bytes) {
    auto& self = *static_cast<CountingContext*>(context);
    self.totals.push_back(bytes + (self.totals.empty() ? 0 : self.totals.back()));
    self.peak_bytes = std::max(self.peak_bytes, self.totals.back());
    return self.held.emplace_back(bytes + 1).bytes().data();
  }

  static void release(sg_context* context, void* scratch) {
    auto& self = *static_cast<CountingContext*>(context);
    if (scratch == nullptr) return;
    self.totals.pop_back();
    self.held.pop_back();
  }

  static void run(sg_context* /*context*/, int64_t count, sg_task task, void* closure) {
    if (count > 0) task(closure, 0, count, 0);
  }
};

}  // namespace

Call load_kernel(const Entrant& entrant, sg_context* context,
                 const std::vector<DLTensor>& arguments) {
  switch (arguments.size()) {
    case 2: return bind_kernel<0, 1>(entrant, context, arguments);
    case 3: return bind_kernel<0, 1, 2>(entrant, context, arguments);
    case 4: return bind_kernel<0, 1, 2, 3>(entrant, context, arguments);
    default: throw std::runtime_error("a kernel must take two to four tensors");
  }
}

int64_t peak_scratch_bytes(const Entrant& entrant, int threads,
                           const std::vector<DLTensor>& arguments) {
  const sg_services services = {.version = SG_ABI_VERSION,
                                .acquire_scratch = CountingContext::acquire,
                                .release_scratch = CountingContext::release,
                                .parallel_for = CountingContext::run};
  CountingContext context{};
  context.services = &services;
  context.threads = threads;
  load_kernel(entrant, &context, arguments)();
  return context.peak_bytes;
}

Call load_peer(const Entrant& entrant, const Tensors& tensors) {
  const Library library(entrant.path);
  std::vector<void*> storage;
  for (const Tensor& tensor : tensors) storage.push_back(tensor.storage());
  library.find<void(void* const*)>("peer_bind")(storage.data());
  return [run = library.find<int()>("peer_run")] {
    if (run() != 0) throw std::runtime_error("the peer refused its arguments");
  };
}

}  // namespace stridegen::bench
