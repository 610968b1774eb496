// The functions of <stridegen/runtime.h>. No exception leaves them.
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

#include "runtime/cache_format.h"
#include "runtime/context.h"
#include "runtime/drivers.h"
#include "runtime/failure.h"
#include "runtime/placement.h"
#include "runtime/tensor_copy.h"
#include "stridegen/runtime.h"

namespace stridegen::runtime {
namespace {

// Null for the CPU.
std::unique_ptr<Device> open_device(const char* name) {
  if (name == nullptr) fail(SG_ERR_NULL, "the device's name is NULL");
  std::string_view api = name;
  int index = 0;
  if (const size_t colon = api.find(':'); colon != std::string_view::npos) {
    const char* end = name + api.size();
    const auto parsed = std::from_chars(name + colon + 1, end, index);
    if (parsed.ec == std::errc() && parsed.ptr == end && index >= 0) api = api.substr(0, colon);
  }
  if (api == "cpu" && index == 0) return nullptr;
  if (api == "opencl") return open_opencl(index);
  if (api == "vulkan") return open_vulkan(index);
  fail(SG_ERR_DRIVER, "there is no device '", name,
       "'; the names are cpu, opencl, vulkan, opencl:N and vulkan:N");
}

template <class Open>
sg_status create_context(sg_context** result, const char* who, const Open& open) {
  if (result == nullptr) return SG_ERR_NULL;
  auto* ctx = new (std::nothrow) Context;
  *result = ctx;
  if (ctx == nullptr) return SG_ERR_MEMORY;
  return guarded(ctx, who, [&] {
    ctx->threads = usable_cores();
    ctx->device = open();
    const DLDevice id = ctx->device ? ctx->device->id() : DLDevice{kDLCPU, 0};
    ctx->device_type = id.device_type;
    ctx->device_id = id.device_id;
    ctx->device_features = ctx->device ? ctx->device->features() : 0;
  });
}

template <class Action>
sg_status with_context(sg_context* head, const char* who, const Action& action) {
  return guarded(head, who, [&] {
    Context* ctx = Context::from(head);
    if (ctx == nullptr) fail(SG_ERR_NULL, "the context must come from sg_context_create");
    if (ctx->device_type == Context::kNoDevice) fail(SG_ERR_DRIVER, "the context failed to open");
    if (ctx->device) {
      ctx->gate.pass([&] { action(*ctx); });
    } else {
      action(*ctx);
    }
  });
}

// NULL and zeroed contexts serve CPU kernels, so they also serve what needs no lasting state.
template <class Action>
sg_status with_any_context(sg_context* head, const char* who, const Action& action) {
  if (Context::from(head) != nullptr) return with_context(head, who, action);
  return guarded(head, who, [&] {
    Context plain;
    plain.device_type = kDLCPU;
    action(plain);
  });
}

void allocate(Context& ctx, DLTensor& tensor, const Shape& shape, const sg_param& param) {
  ctx.tensors.allocate(ctx.device.get(), tensor, shape,
                       choose_placement(shape, param, !ctx.device));
}

template <class Wrap>
sg_status wrap(sg_context* head, const char* who, DLDeviceType type, DLTensor* tensor,
               const Wrap& make_handle) {
  return with_context(head, who, [&](Context& ctx) {
    if (tensor == nullptr) fail(SG_ERR_NULL, "the tensor is NULL");
    if (ctx.device_type != type) {
      fail(SG_ERR_DEVICE, "the context must be on ", type == kDLOpenCL ? "OpenCL" : "Vulkan");
    }
    ctx.tensors.wrap(*ctx.device, *tensor, make_handle(*ctx.device));
  });
}

// A CPU context has no shaders, but takes the same calls, so that callers need not tell it apart.
std::string cache_identity(const Context& ctx) {
  return ctx.device ? ctx.device->cache_identity() : "cpu";
}

bool suits(Context& ctx, const DLTensor* tensor, const sg_param& param) {
  const Shape shape(tensor, "the tensor");
  const Placement wanted = choose_placement(shape, param, !ctx.device);
  const int32_t device_type =
      sg::is_host_memory(tensor->device) ? kDLCPU : tensor->device.device_type;
  if (device_type != (wanted.paged ? kDLExtDev : ctx.device_type)) return false;
  if (shape.empty()) return true;

  const View view(*tensor, shape, "the tensor");
  if (!strides_suit(view, param, wanted)) return false;
  auto address = static_cast<uintptr_t>(view.byte_offset);
  if (wanted.paged) {
    if (ctx.tensors.paged_rows(view) != wanted.rows) return false;
    uintptr_t any_row = 0;
    for (int64_t row = 0; row < wanted.rows; ++row) {
      any_row |= reinterpret_cast<uintptr_t>(static_cast<void**>(view.data)[row]) + address;
    }
    address = any_row;
  } else if (ctx.device) {
    const sg_memory_info memory = ctx.device->describe(view.data, view.name);
    if (memory.kind != wanted.memory.kind) return false;
    if (memory.kind != SG_MEMORY_BUFFER) return same_image_form(memory, wanted.memory);
  } else {
    address += reinterpret_cast<uintptr_t>(view.data);
  }
  const int64_t factor =
      checked_mul(std::max<int64_t>(param.offset_factor, 1), shape.element_bytes);
  return address % static_cast<uintptr_t>(param.align_bytes) == 0 &&
         view.byte_offset % factor == 0 &&
         (param.elem_offset == SG_NOT_CONSTANT || view.byte_offset == wanted.byte_offset);
}

}  // namespace
}  // namespace stridegen::runtime

namespace rt = stridegen::runtime;

sg_status sg_context_create(const char* device, sg_context** ctx) {
  return rt::create_context(ctx, "sg_context_create", [&] { return rt::open_device(device); });
}

sg_status sg_context_from_opencl(void* queue, sg_context** ctx) {
  return rt::create_context(ctx, "sg_context_from_opencl", [&] {
    if (queue == nullptr) rt::fail(SG_ERR_NULL, "the queue is NULL");
    return rt::adopt_opencl(queue);
  });
}

sg_status sg_context_from_vulkan(const sg_vulkan_device* device, sg_context** ctx) {
  return rt::create_context(ctx, "sg_context_from_vulkan", [&] {
    if (device == nullptr || device->instance == nullptr || device->physical_device == nullptr ||
        device->device == nullptr || device->queue == nullptr) {
      rt::fail(SG_ERR_NULL, "the instance, physical device, device and queue must not be NULL");
    }
    return rt::adopt_vulkan(*device);
  });
}

void sg_context_destroy(sg_context* ctx) { delete rt::Context::from(ctx); }

const char* sg_context_error(const sg_context* ctx) {
  if (ctx == nullptr) return "there is no context, or no memory for one";
  const rt::Context* context = rt::Context::from(ctx);
  return context != nullptr ? context->messages.get(*ctx) : ctx->error;
}

sg_status sg_context_set_threads(sg_context* ctx, int threads) {
  return rt::with_context(ctx, "sg_context_set_threads", [&](rt::Context& context) {
    if (threads < 0 || threads > rt::ThreadPool::kMaxThreads) {
      rt::fail(threads < 0 ? SG_ERR_ARGS : SG_ERR_LIMIT, "the number of threads must be from 0 to ",
               rt::ThreadPool::kMaxThreads, ", but is ", threads);
    }
    context.set_thread_count(threads > 0 ? threads : rt::usable_cores());
  });
}

sg_status sg_flush(sg_context* ctx) {
  return rt::with_any_context(ctx, "sg_flush", [](rt::Context& context) {
    if (context.device) context.device->flush();
  });
}

sg_status sg_sync(sg_context* ctx) {
  return rt::with_any_context(ctx, "sg_sync", [](rt::Context& context) {
    if (!context.device) return;
    context.device->finish();
    context.gate.note_all_finished();
    context.gate.check_for_lost_work();
  });
}

int64_t sg_context_count(const sg_context* ctx, int counter) {
  const rt::Context* context = rt::Context::from(ctx);
  if (context == nullptr) return -1;
  const auto on_device = [&](int64_t (rt::Device::*count)() const) {
    int64_t value = 0;
    if (context->device) context->gate.pass_quietly([&] { value = (*context->device.*count)(); });
    return value;
  };
  switch (counter) {
    case SG_COUNT_ALLOCATIONS:
      return context->tensors.allocations() + context->scratch.allocations() +
             on_device(&rt::Device::scratch_allocations);
    case SG_COUNT_COPIES: return context->copies;
    case SG_COUNT_BUILDS: return on_device(&rt::Device::builds);
    case SG_COUNT_TENSOR_BYTES: return context->tensors.held_bytes();
    case SG_COUNT_SCRATCH_BYTES:
      return context->scratch.held_bytes() + on_device(&rt::Device::scratch_bytes);
    default: return -1;
  }
}

void sg_list_devices(void (*visit)(void* closure, const sg_device_info* device), void* closure) {
  const auto visit_all = [&](const char* api, DLDeviceType type, const auto& list) {
    rt::guarded(nullptr, api, [&] {
      int id = 0;
      for (const rt::DeviceSummary& summary : list()) {
        const std::string name = type == kDLCPU ? api : rt::text(api, ":", id);
        const std::string features = rt::feature_names(summary.features);
        const sg_device_info info{name.c_str(),
                                  summary.description.c_str(),
                                  features.c_str(),
                                  summary.features,
                                  {type, id++}};
        visit(closure, &info);
      }
    });
  };
  visit_all("cpu", kDLCPU, [] {
    return std::vector<rt::DeviceSummary>{{rt::text("usable cores: ", rt::usable_cores())}};
  });
  visit_all("opencl", kDLOpenCL, rt::list_opencl_devices);
  visit_all("vulkan", kDLVulkan, rt::list_vulkan_devices);
}

sg_status sg_shader_cache_export(sg_context* ctx, void** bytes, size_t* size) {
  if (bytes != nullptr) *bytes = nullptr;
  if (size != nullptr) *size = 0;
  return rt::with_any_context(ctx, "sg_shader_cache_export", [&](rt::Context& context) {
    if (bytes == nullptr || size == nullptr) {
      rt::fail(SG_ERR_NULL, "the places for the bytes and their size must not be NULL");
    }
    const std::string sealed = rt::seal_cache(rt::cache_identity(context),
                                              context.device ? context.device->export_cache() : "");
    *bytes = std::malloc(sealed.size());
    if (*bytes == nullptr) throw std::bad_alloc();
    *size = sealed.copy(static_cast<char*>(*bytes), sealed.size());
  });
}

sg_status sg_shader_cache_import(sg_context* ctx, const void* bytes, size_t size,
                                 sg_cache_outcome* outcome) {
  return rt::with_any_context(ctx, "sg_shader_cache_import", [&](rt::Context& context) {
    if (bytes == nullptr && size > 0) rt::fail(SG_ERR_NULL, "the bytes are NULL");
    rt::OpenedCache cache =
        rt::open_cache({static_cast<const char*>(bytes), size}, rt::cache_identity(context));
    if (cache.outcome == SG_CACHE_ACCEPTED && context.device &&
        !context.device->import_cache(cache.payload)) {
      cache.outcome = SG_CACHE_DAMAGED;
    }
    if (outcome != nullptr) *outcome = cache.outcome;
  });
}

const sg_param* sg_find_param(const sg_signature* kernel, const char* name) {
  if (kernel == nullptr || name == nullptr) return nullptr;
  for (int32_t i = 0; i < kernel->param_count; ++i) {
    if (std::strcmp(kernel->params[i].name, name) == 0) return &kernel->params[i];
  }
  return nullptr;
}

sg_status sg_tensor_alloc(sg_context* ctx, DLTensor* tensor, const sg_param* for_use_as) {
  return rt::with_context(ctx, "sg_tensor_alloc", [&](rt::Context& context) {
    const rt::Shape shape(tensor, "the tensor");
    rt::allocate(context, *tensor, shape,
                 for_use_as != nullptr ? *for_use_as : rt::param_for(shape, SG_SCOPE_GLOBAL, {}));
  });
}

sg_status sg_tensor_alloc_separated(sg_context* ctx, DLTensor* tensor, int scope,
                                    const int32_t* separators, int separator_count) {
  return rt::with_context(ctx, "sg_tensor_alloc_separated", [&](rt::Context& context) {
    const rt::Shape shape(tensor, "the tensor");
    if (separator_count < 0) rt::fail(SG_ERR_ARGS, "the count of separators is ", separator_count);
    if (separator_count > 0 && separators == nullptr) {
      rt::fail(SG_ERR_NULL, "the separators are NULL");
    }
    rt::allocate(context, *tensor, shape,
                 rt::param_for(shape, scope, {separators, static_cast<size_t>(separator_count)}));
  });
}

void sg_tensor_free(sg_context* ctx, DLTensor* tensor) {
  rt::Context* context = rt::Context::from(ctx);
  if (context == nullptr || tensor == nullptr) return;
  if (context->device && !context->gate.is_inherited()) {
    context->gate.pass_quietly([&] { context->tensors.free(context->device.get(), *tensor); });
  } else {
    context->tensors.free(nullptr, *tensor);
  }
}

sg_status sg_tensor_copy(sg_context* ctx, const DLTensor* from, const DLTensor* to) {
  return rt::with_any_context(ctx, "sg_tensor_copy", [&](rt::Context& context) {
    if (context.device) context.gate.check_for_lost_work();
    rt::copy_tensor(context, from, to);
  });
}

int sg_tensor_suits(sg_context* ctx, const DLTensor* tensor, const sg_param* param) {
  bool result = false;
  rt::with_any_context(ctx, "sg_tensor_suits", [&](rt::Context& context) {
    result = param != nullptr && rt::suits(context, tensor, *param);
  });
  return result ? 1 : 0;
}

sg_status sg_tensor_wrap_opencl(sg_context* ctx, DLTensor* tensor, void* memory) {
  return rt::wrap(ctx, "sg_tensor_wrap_opencl", kDLOpenCL, tensor,
                  [&](rt::Device& device) { return rt::wrap_opencl(device, memory); });
}

sg_status sg_tensor_wrap_vulkan_buffer(sg_context* ctx, DLTensor* tensor, uint64_t buffer,
                                       int64_t bytes) {
  return rt::wrap(ctx, "sg_tensor_wrap_vulkan_buffer", kDLVulkan, tensor, [&](rt::Device& device) {
    if (bytes <= 0) rt::fail(SG_ERR_ARGS, "the buffer's size must be positive, but is ", bytes);
    return rt::wrap_vulkan(device, buffer, {SG_MEMORY_BUFFER, bytes, {}, 0, 0, 0});
  });
}

sg_status sg_tensor_wrap_vulkan_image(sg_context* ctx, DLTensor* tensor, uint64_t image,
                                      const sg_memory_info* form) {
  return rt::wrap(ctx, "sg_tensor_wrap_vulkan_image", kDLVulkan, tensor, [&](rt::Device& device) {
    if (form == nullptr) rt::fail(SG_ERR_NULL, "the image's form is NULL");
    if (form->kind == SG_MEMORY_BUFFER) rt::fail(SG_ERR_ARGS, "the form must be an image's");
    return rt::wrap_vulkan(device, image, *form);
  });
}
