#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/device.h"
#include "runtime/device_gate.h"
#include "runtime/error_messages.h"
#include "runtime/scratch_pool.h"
#include "runtime/tensor_store.h"
#include "runtime/thread_pool.h"

namespace stridegen::runtime {

// What lies behind the fixed head that kernels see. Several threads may use it at once.
struct Context : sg_context {
  // The device type of a context whose creation failed, which no kernel accepts.
  static constexpr int32_t kNoDevice = -1;

  Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // Null for NULL and for a context that the caller zeroed.
  static Context* from(sg_context* head);
  static const Context* from(const sg_context* head);

  // `threads`, which another thread may be setting.
  [[nodiscard]] int thread_count() { return shared_threads().load(std::memory_order_relaxed); }
  // Fails with SG_ERR_BUSY while a kernel holds scratch memory, which it has sized by the count.
  void set_thread_count(int count);

  std::unique_ptr<Device> device;  // Null on the CPU. Used only inside `gate`.
  DeviceGate gate;
  TensorStore tensors;
  ScratchPool scratch;
  ThreadPool pool;
  ErrorMessages messages;
  std::atomic<int64_t> copies = 0;

 private:
  // In place of std::atomic_ref, which libc++ has only since version 19.
  std::atomic<int32_t>& shared_threads() {
    static_assert(sizeof(std::atomic<int32_t>) == sizeof threads);
    return reinterpret_cast<std::atomic<int32_t>&>(threads);
  }
};

}  // namespace stridegen::runtime
