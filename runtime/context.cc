// The services that generated kernels call.
#include "runtime/context.h"

#include <tuple>

#include "runtime/failure.h"

namespace stridegen::runtime {
namespace {

// Only a Context points to these services.
Context& self(sg_context* ctx) { return *static_cast<Context*>(ctx); }

template <class Action>
sg_status with_device(sg_context* ctx, const char* kernel, const Action& action) {
  return guarded(ctx, kernel, [&] {
    if (!self(ctx).device) fail(SG_ERR_DEVICE, "the context must be on a device, but is not");
    self(ctx).gate.pass([&] { action(*self(ctx).device); });
  });
}

void* acquire_scratch(sg_context* ctx, int64_t bytes) {
  void* scratch = nullptr;
  guarded(ctx, "scratch memory", [&] { scratch = self(ctx).scratch.acquire(bytes); });
  return scratch;
}

void release_scratch(sg_context* ctx, void* scratch) {
  if (scratch != nullptr) self(ctx).scratch.release(scratch);
}

void parallel_for(sg_context* ctx, int64_t count, sg_task task, void* closure) {
  self(ctx).pool.parallel_for(self(ctx).thread_count(), count, task, closure);
}

sg_status describe_memory(sg_context* ctx, const char* kernel, const char* param, void* handle,
                          sg_memory_info* info) {
  return with_device(ctx, kernel,
                     [&](Device& device) { *info = device.describe_bindable(handle, param); });
}

sg_status acquire_memory(sg_context* ctx, const char* kernel, const sg_memory_info* wanted,
                         void** handle) {
  *handle = nullptr;
  return with_device(ctx, kernel,
                     [&](Device& device) { *handle = device.acquire_scratch(*wanted); });
}

void release_memory(sg_context* ctx, void* handle) {
  if (self(ctx).device && handle != nullptr)
    self(ctx).gate.pass_quietly([&] { self(ctx).device->release(handle); });
}

sg_status prepare(sg_context* ctx, const sg_shader* shader, int64_t loop_iterations) {
  return with_device(ctx, shader->kernel,
                     [&](Device& device) { device.prepare(*shader, loop_iterations).check(); });
}

sg_status launch(sg_context* ctx, const sg_shader* shader, void* const* handles,
                 const void* scalars, const int64_t* groups) {
  if (groups[0] <= 0 || groups[1] <= 0 || groups[2] <= 0) return SG_OK;
  const sg_status status = with_device(ctx, shader->kernel, [&](Device& device) {
    self(ctx).gate.note_launch();
    device.launch(*shader, handles, static_cast<const std::byte*>(scalars),
                  {groups[0], groups[1], groups[2]});
  });
  // Any other status would promise that the kernel has written nothing.
  return status == SG_OK ? SG_OK : SG_ERR_DRIVER;
}

void set_error(sg_context* ctx, const char* message) { self(ctx).messages.set(*ctx, message); }

sg_status check_memory(sg_context* ctx, const char* kernel, const sg_memory_use* uses,
                       int64_t count) {
  return with_device(
      ctx, kernel, [&](Device& device) { device.check_uses({uses, static_cast<size_t>(count)}); });
}

sg_status describe_view(sg_context* ctx, const char* kernel, const char* param, void* handle,
                        int64_t first, int64_t end, sg_memory_view* view) {
  *view = {};
  return with_device(ctx, kernel, [&](Device& device) {
    *view = device.describe_view(handle, param, first, end);
  });
}

sg_status try_prepare(sg_context* ctx, const sg_shader* shader, int64_t loop_iterations,
                      int32_t* fits) {
  *fits = 1;
  return with_device(ctx, shader->kernel, [&](Device& device) {
    if (device.prepare(*shader, loop_iterations)) *fits = 0;
  });
}

sg_status constant_memory(sg_context* ctx, const char* kernel, const uint64_t* id, const void* data,
                          int64_t bytes, void** handle) {
  *handle = nullptr;
  return with_device(ctx, kernel, [&](Device& device) {
    *handle = device.constant_buffer({id[0], id[1]}, static_cast<const std::byte*>(data), bytes);
  });
}

constexpr sg_services kServices = {
    SG_SERVICES_VERSION, acquire_scratch, release_scratch, parallel_for,   describe_memory,
    acquire_memory,      release_memory,  prepare,         launch,         set_error,
    check_memory,        describe_view,   try_prepare,     constant_memory};

}  // namespace

Context::Context() : sg_context{} {
  services = &kServices;
  device_type = kNoDevice;
  threads = 1;
}

Context::~Context() {
  // Closing an inherited device would wait for the parent's threads. The parent still owns it.
  if (gate.is_inherited()) std::ignore = device.release();
}

void Context::set_thread_count(int count) {
  if (count == thread_count()) return;
  const auto store = [&] { shared_threads().store(count, std::memory_order_relaxed); };
  if (!scratch.run_if_idle(store)) {
    fail(SG_ERR_BUSY, "the context is in use: a running kernel depends on the number of threads");
  }
}

Context* Context::from(sg_context* head) {
  return head != nullptr && head->services == &kServices ? static_cast<Context*>(head) : nullptr;
}

const Context* Context::from(const sg_context* head) { return from(const_cast<sg_context*>(head)); }

}  // namespace stridegen::runtime
