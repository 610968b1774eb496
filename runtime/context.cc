// The services that generated kernels call.
#include "runtime/context.h"

#include "runtime/failure.h"

namespace stridegen::runtime {
namespace {

// Only a Context points to these services.
Context& self(sg_context* ctx) { return *static_cast<Context*>(ctx); }

Device& device_of(sg_context* ctx) {
  if (!self(ctx).device) fail(SG_ERR_DEVICE, "the context must be on a device, but is not");
  return *self(ctx).device;
}

void* acquire_scratch(sg_context* ctx, int64_t bytes) {
  void* scratch = nullptr;
  guarded(ctx, "scratch memory", [&] { scratch = self(ctx).scratch.acquire(bytes); });
  return scratch;
}

void release_scratch(sg_context* ctx, void* scratch) {
  if (scratch != nullptr) self(ctx).scratch.release();
}

void parallel_for(sg_context* ctx, int64_t count, sg_task task, void* closure) {
  self(ctx).pool.parallel_for(ctx->threads, count, task, closure);
}

sg_status describe_memory(sg_context* ctx, const char* kernel, const char* param, void* handle,
                          sg_memory_info* info) {
  return guarded(ctx, kernel, [&] { *info = device_of(ctx).describe_bindable(handle, param); });
}

sg_status acquire_memory(sg_context* ctx, const char* kernel, const sg_memory_info* wanted,
                         void** handle) {
  *handle = nullptr;
  return guarded(ctx, kernel, [&] { *handle = device_of(ctx).acquire_scratch(*wanted); });
}

void release_memory(sg_context* ctx, void* handle) {
  if (self(ctx).device) self(ctx).device->release_scratch(handle);
}

sg_status prepare(sg_context* ctx, const sg_shader* shader, int64_t loop_turns) {
  return guarded(ctx, shader->kernel, [&] { device_of(ctx).prepare(*shader, loop_turns); });
}

sg_status launch(sg_context* ctx, const sg_shader* shader, void* const* handles,
                 const void* scalars, const int64_t* groups) {
  if (groups[0] <= 0 || groups[1] <= 0 || groups[2] <= 0) return SG_OK;
  const sg_status status = guarded(ctx, shader->kernel, [&] {
    device_of(ctx).launch(*shader, handles, static_cast<const std::byte*>(scalars),
                          {groups[0], groups[1], groups[2]});
  });
  // Any other status would promise that the kernel has written nothing.
  return status == SG_OK ? SG_OK : SG_ERR_DRIVER;
}

constexpr sg_services kServices = {SG_ABI_VERSION, acquire_scratch, release_scratch,
                                   parallel_for,   describe_memory, acquire_memory,
                                   release_memory, prepare,         launch};

}  // namespace

Context::Context() : sg_context{} {
  services = &kServices;
  device_type = kNoDevice;
  threads = 1;
}

Context* Context::from(sg_context* head) {
  return head != nullptr && head->services == &kServices ? static_cast<Context*>(head) : nullptr;
}

const Context* Context::from(const sg_context* head) { return from(const_cast<sg_context*>(head)); }

}  // namespace stridegen::runtime
