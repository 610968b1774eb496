#pragma once

#include <cstdint>
#include <memory>

#include "runtime/device.h"
#include "runtime/host_memory.h"
#include "runtime/tensor_store.h"
#include "runtime/thread_pool.h"

namespace stridegen::runtime {

// What lies behind the fixed head that kernels see.
struct Context : sg_context {
  // The device type of a context whose creation failed, which no kernel accepts.
  static constexpr int32_t kNoDevice = -1;

  Context();

  // Null for NULL and for a context that the caller zeroed.
  static Context* from(sg_context* head);
  static const Context* from(const sg_context* head);

  std::unique_ptr<Device> device;  // Null on the CPU.
  TensorStore tensors;
  ScratchStack scratch;
  ThreadPool pool;
  int64_t copies = 0;
};

}  // namespace stridegen::runtime
