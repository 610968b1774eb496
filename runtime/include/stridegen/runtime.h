/* libstridegen_runtime: contexts for generated kernels, and tensors on their devices.
 *
 * Threads may share a context. A function that fails leaves its message in the context.
 * Valid C99; C++11 and later also get the owning wrappers at the end. */
#ifndef STRIDEGEN_RUNTIME_H_
#define STRIDEGEN_RUNTIME_H_

#include <stddef.h>

/* A generated header may have brought its own copy of the ABI, under the same guard. */
#include "abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Contexts ---- */

/* "cpu", "opencl", "vulkan", "vulkan:1". On failure *ctx holds the message and is still destroyed.
 */
sg_status sg_context_create(const char* device, sg_context** ctx);
/* Waits for the device, and frees the tensors that are left. NULL is ignored. */
void sg_context_destroy(sg_context* ctx);
/* The message of the calling thread's last failure in this context. */
const char* sg_context_error(const sg_context* ctx);
/* 0 restores the default: the cores that the process may use. SG_ERR_BUSY while a kernel that
 * depends on the number is running. */
sg_status sg_context_set_threads(sg_context* ctx, int threads);
/* Device calls only enqueue. sg_flush starts all of them, and sg_sync also waits for them. */
sg_status sg_flush(sg_context* ctx);
sg_status sg_sync(sg_context* ctx);

enum {
  SG_COUNT_ALLOCATIONS = 0,  /* tensors and scratch blocks obtained so far */
  SG_COUNT_COPIES = 1,       /* successful calls of sg_tensor_copy that had elements */
  SG_COUNT_BUILDS = 2,       /* OpenCL programs built from source, and Vulkan pipelines built */
  SG_COUNT_TENSOR_BYTES = 3, /* now held by tensors */
  SG_COUNT_SCRATCH_BYTES = 4 /* now held as scratch memory, in use or not */
};
/* -1 for an unknown counter. */
int64_t sg_context_count(const sg_context* ctx, int counter);

/* Only the runtime makes these, so fields may be added. The strings last for the visit. */
typedef struct sg_device_info {
  const char* name;          /* for sg_context_create: "vulkan:0" */
  const char* description;   /* the driver's words */
  const char* feature_names; /* `features`, for people */
  uint32_t features;         /* SG_FEATURE_* */
  DLDevice device;
} sg_device_info;
/* Visits the CPU, then each usable device. A missing or failing driver has no devices. */
void sg_list_devices(void (*visit)(void* closure, const sg_device_info* device), void* closure);

/* ---- Keeping built shaders between runs ---- */

/* What the context has built or imported, as bytes that the caller passes to free(). On failure
 * *bytes is NULL. */
sg_status sg_shader_cache_export(sg_context* ctx, void** bytes, size_t* size);

typedef enum sg_cache_outcome {
  SG_CACHE_ACCEPTED = 0,
  SG_CACHE_DAMAGED = 1, /* empty, cut short, changed, or no cache at all */
  SG_CACHE_FOREIGN = 2  /* from another device, driver or version of the format */
} sg_cache_outcome;
/* Adds a copy of exported bytes to the context's cache. Bytes that it cannot use are ignored, with
 * SG_OK, and shaders are then built as usual. `outcome`, which may be NULL, is set with SG_OK.
 * The bytes hold machine code: trust them as you would a library. */
sg_status sg_shader_cache_import(sg_context* ctx, const void* bytes, size_t size,
                                 sg_cache_outcome* outcome);

/* ---- Tensors ---- */

/* NULL if the kernel has no such parameter. */
const sg_param* sg_find_param(const sg_signature* kernel, const char* name);

/* The caller sets dtype, ndim and shape (the stored one). Allocates what the parameter needs or,
 * for NULL, compact 64-byte aligned memory with byte_offset 0. Sets data, device, byte_offset and
 * strides, which stay valid until the tensor is freed. */
sg_status sg_tensor_alloc(sg_context* ctx, DLTensor* tensor, const sg_param* for_use_as);
/* The same for `axis_separators(separators...) scope(scope)`, where scope is an SG_SCOPE_*. In an
 * image, a last axis of extent 4 is one RGBA texel. */
sg_status sg_tensor_alloc_separated(sg_context* ctx, DLTensor* tensor, int scope,
                                    const int32_t* separators, int separator_count);
/* Frees an allocated tensor or lets go of a wrapped one, and clears `data`. Calls that use it may
 * still be in flight. */
void sg_tensor_free(sg_context* ctx, DLTensor* tensor);
/* Equal shapes and types, any strides, each on the host or on the context's device. The two may
 * overlap. Complete when it returns. */
sg_status sg_tensor_copy(sg_context* ctx, const DLTensor* from, const DLTensor* to);
/* Whether the tensor's memory already has the form that sg_tensor_alloc would give it for `param`,
 * or one as good. */
int sg_tensor_suits(sg_context* ctx, const DLTensor* tensor, const sg_param* param);

/* ---- The caller's own device and memory ---- */

/* `queue` is an in-order cl_command_queue, which the context retains. */
sg_status sg_context_from_opencl(void* queue, sg_context** ctx);

/* Zero it, then fill it in. The handles must outlive the context. */
typedef struct sg_vulkan_device {
  void* instance;        /* VkInstance, of Vulkan 1.1 or later */
  void* physical_device; /* VkPhysicalDevice */
  void* device;          /* VkDevice */
  void* queue;           /* VkQueue, which can compute */
  uint32_t queue_family;
  uint32_t features;                    /* SG_FEATURE_* that `device` was created with */
  void (*get_instance_proc_addr)(void); /* NULL for the system loader's */
  void* reserved[4];
} sg_vulkan_device;
sg_status sg_context_from_vulkan(const sg_vulkan_device* device, sg_context** ctx);

/* These set only `data` and `device`; the rest of the tensor is the caller's. Free it when done. */

/* `memory` is a cl_mem buffer or image, which the tensor retains. */
sg_status sg_tensor_wrap_opencl(sg_context* ctx, DLTensor* tensor, void* memory);
/* A VkBuffer of `bytes` bytes with storage usage, and with transfer usage for sg_tensor_copy. */
sg_status sg_tensor_wrap_vulkan_buffer(sg_context* ctx, DLTensor* tensor, uint64_t buffer,
                                       int64_t bytes);
/* A VkImage in the layout GENERAL, with sampled and storage usage, and with transfer usage for
 * sg_tensor_copy. `form` gives its kind, extent, channels and dtype. */
sg_status sg_tensor_wrap_vulkan_image(sg_context* ctx, DLTensor* tensor, uint64_t image,
                                      const sg_memory_info* form);

#ifdef __cplusplus
}

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace sg {

class Error : public std::runtime_error {
 public:
  Error(sg_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  sg_status status() const noexcept { return status_; }

 private:
  sg_status status_;
};

// Whether the processor can address such memory: ordinary, pinned by CUDA or ROCm, or managed.
inline bool is_host_memory(DLDevice device) noexcept {
  return device.device_type == kDLCPU || device.device_type == kDLCUDAHost ||
         device.device_type == kDLROCMHost || device.device_type == kDLCUDAManaged;
}

class Array;

// Shares one sg_context with its copies and its tensors, and passes for it in any C call.
class Context {
 public:
  using Array = sg::Array;

  explicit Context(const std::string& device = "cpu") {
    sg_context* made = nullptr;
    const sg_status status = sg_context_create(device.c_str(), &made);
    own(made, status);
  }
  explicit Context(const sg_vulkan_device& device) {
    sg_context* made = nullptr;
    const sg_status status = sg_context_from_vulkan(&device, &made);
    own(made, status);
  }
  static Context from_opencl(void* queue) {
    sg_context* made = nullptr;
    const sg_status status = sg_context_from_opencl(queue, &made);
    return {made, status};
  }

  sg_context* get() const noexcept { return handle_.get(); }
  operator sg_context*() const noexcept { return get(); }  // NOLINT(google-explicit-constructor)
  bool is_cpu() const noexcept { return handle_->device_type == kDLCPU; }

  // Throws the context's message unless the status is SG_OK: ctx.check(axpy(ctx, 2, &x, &y)).
  void check(sg_status status) const {
    if (status != SG_OK) throw Error(status, sg_context_error(get()));
  }
  void set_threads(int threads) const { check(sg_context_set_threads(get(), threads)); }
  void flush() const { check(sg_flush(get())); }
  void sync() const { check(sg_sync(get())); }
  void copy(const DLTensor& from, const DLTensor& to) const {
    check(sg_tensor_copy(get(), &from, &to));
  }
  int64_t count(int counter) const noexcept { return sg_context_count(get(), counter); }

  std::string export_shader_cache() const {
    void* bytes = nullptr;
    size_t size = 0;
    check(sg_shader_cache_export(get(), &bytes, &size));
    const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
    return {static_cast<const char*>(bytes), size};
  }
  sg_cache_outcome import_shader_cache(const std::string& bytes) const {
    sg_cache_outcome outcome = SG_CACHE_DAMAGED;
    check(sg_shader_cache_import(get(), bytes.data(), bytes.size(), &outcome));
    return outcome;
  }

  // Calls a kernel on scalars and Arrays. Defined in <stridegen/array.h>.
  template <class... Args>
  void call(const sg_signature* kernel, const Args&... args) const;

 private:
  Context(sg_context* made, sg_status status) { own(made, status); }
  void own(sg_context* made, sg_status status) {
    handle_.reset(made, sg_context_destroy);
    check(status);
  }

  std::shared_ptr<sg_context> handle_;
};

// Owns what sg_tensor_alloc gives, and keeps its context alive.
class Tensor {
 public:
  Tensor(Context ctx, std::vector<int64_t> shape, DLDataType dtype,
         const sg_param* for_use_as = nullptr)
      : ctx_(std::move(ctx)), shape_(std::move(shape)), tensor_(unplaced(dtype)) {
    ctx_.check(sg_tensor_alloc(ctx_, &tensor_, for_use_as));
  }
  Tensor(Context ctx, std::vector<int64_t> shape, DLDataType dtype, int scope,
         const std::vector<int32_t>& separators)
      : ctx_(std::move(ctx)), shape_(std::move(shape)), tensor_(unplaced(dtype)) {
    ctx_.check(sg_tensor_alloc_separated(ctx_, &tensor_, scope, separators.data(),
                                         static_cast<int>(separators.size())));
  }
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;
  Tensor(Tensor&& other) noexcept
      : ctx_(std::move(other.ctx_)), shape_(std::move(other.shape_)), tensor_(other.tensor_) {
    other.tensor_.data = nullptr;
  }
  Tensor& operator=(Tensor&& other) noexcept {
    std::swap(ctx_, other.ctx_);
    std::swap(shape_, other.shape_);
    std::swap(tensor_, other.tensor_);
    return *this;
  }
  ~Tensor() { sg_tensor_free(ctx_, &tensor_); }

  const DLTensor* get() const noexcept { return &tensor_; }
  const DLTensor& operator*() const noexcept { return tensor_; }
  const DLTensor* operator->() const noexcept { return &tensor_; }

 private:
  DLTensor unplaced(DLDataType dtype) {
    DLTensor tensor{};
    tensor.dtype = dtype;
    tensor.ndim = static_cast<int>(shape_.size());
    tensor.shape = shape_.data();
    return tensor;
  }

  Context ctx_;
  std::vector<int64_t> shape_;
  DLTensor tensor_;
};

}  // namespace sg
#endif

#endif /* STRIDEGEN_RUNTIME_H_ */
