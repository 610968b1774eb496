/* The binary interface between generated kernels, their callers and the runtime.
 *
 * Objects outlive the generator that made them, so these layouts only grow: a new field takes a
 * reserved slot or goes at the end of a versioned struct. Valid C99 and C++11. */
#ifndef STRIDEGEN_ABI_H_
#define STRIDEGEN_ABI_H_

#include <stdint.h>

/* The user's own DLPack, which may be newer, wins over the copy beside this file. */
#if defined(__has_include)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif
#ifndef DLPACK_DLPACK_H_
#include "dlpack.h"
#endif

/* Kernels call snprintf, which Microsoft's C library exports only from this part. */
#ifdef _MSC_VER
#pragma comment(lib, "legacy_stdio_definitions")
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define SG_ABI_VERSION 1
#define SG_SERVICES_VERSION 3
#define SG_ERROR_BYTES 1024
#define SG_MAX_RANK 12
/* DLPack's type code for bool, which its headers before 0.8 lack. */
#define SG_DL_BOOL 6

typedef enum sg_status {
  SG_OK = 0,
  SG_ERR_ARGS = 1,     /* a packed call has the wrong number or kind of arguments */
  SG_ERR_NULL = 2,     /* a tensor, its shape or its data is NULL */
  SG_ERR_RANK = 3,     /* the rank differs from the declared one */
  SG_ERR_DTYPE = 4,    /* code, bits or lanes differ */
  SG_ERR_DEVICE = 5,   /* another device, or a buffer for an image */
  SG_ERR_SHAPE = 6,    /* an extent is negative or differs from the declared one */
  SG_ERR_STRIDE = 7,   /* a stride differs from the declared one */
  SG_ERR_OFFSET = 8,   /* byte_offset breaks elem_offset or offset_factor, or splits an element */
  SG_ERR_ALIGN = 9,    /* the first element is not aligned as declared */
  SG_ERR_OVERLAP = 10, /* a written buffer may share memory with itself or another argument */
  SG_ERR_REQUIRE = 11, /* a `require` is false */
  SG_ERR_BOUNDS = 12,  /* a subscript or view would leave its buffer or allocation */
  SG_ERR_LIMIT = 13,   /* a size overflows, or the device or processor lacks what is needed */
  SG_ERR_MEMORY = 14,  /* an allocation failed */
  SG_ERR_DRIVER = 15,  /* no such device, or OpenCL or Vulkan reported an error */
  SG_ERR_BUSY = 16     /* sg_context_set_threads and a running kernel met in one context */
} sg_status;

typedef struct sg_services sg_services;

/* A zeroed context is valid for CPU kernels: one thread, malloc, and the message in `error`. */
typedef struct sg_context {
  char error[SG_ERROR_BYTES];  /* the last failure's message, NUL-terminated */
  const sg_services* services; /* NULL in a zeroed context */
  int32_t device_type;         /* a DLDeviceType; 0 counts as kDLCPU */
  int32_t device_id;
  int32_t threads;          /* an upper bound on parallel_for's workers; 0 counts as 1 */
  uint32_t device_features; /* SG_FEATURE_* */
  void* reserved[5];
} sg_context;

/* ---- Signatures: what a kernel takes ---- */

enum { SG_PARAM_SCALAR = 0, SG_PARAM_IN = 1, SG_PARAM_OUT = 2, SG_PARAM_INOUT = 3 };
enum { SG_SCOPE_GLOBAL = 0, SG_SCOPE_TEXTURE = 1, SG_SCOPE_PAGED = 2 };

/* In sg_param: a stride or an offset that is not a declared constant. */
#define SG_NOT_CONSTANT INT64_MIN

typedef struct sg_param {
  const char* name;
  int32_t kind; /* SG_PARAM_* */
  DLDataType dtype;
  int32_t rank;            /* of the stored shape, which the caller's DLTensor has */
  int32_t scope;           /* SG_SCOPE_*; never SG_SCOPE_TEXTURE on the CPU */
  int32_t channels;        /* elements in a texel: 4 or 1 */
  int32_t separator_count; /* a new physical axis starts at each of these stored axes */
  const int32_t* separators;
  const int64_t* strides; /* NULL if none are declared, else each constant or SG_NOT_CONSTANT */
  int64_t elem_offset;    /* a constant or SG_NOT_CONSTANT */
  int64_t offset_factor;
  int64_t align_bytes;
  const char* declaration; /* as source text, for people */
  void* reserved[4];
} sg_param;

enum { SG_VALUE_INT = 1, SG_VALUE_BOOL = 2, SG_VALUE_FLOAT = 3, SG_VALUE_TENSOR = 7 };

/* A packed argument. An integer must fit its parameter (a u64 travels as its bits), and may stand
 * for a float. */
typedef struct sg_value {
  int32_t kind; /* SG_VALUE_* */
  int32_t reserved;
  union {
    int64_t integer; /* also bool */
    double real;
    const DLTensor* tensor;
  } as;
} sg_value;

/* What a device must offer. */
enum {
  SG_FEATURE_INT64 = 1 << 0,
  SG_FEATURE_FLOAT64 = 1 << 1,
  SG_FEATURE_STORAGE_8BIT = 1 << 2,
  SG_FEATURE_STORAGE_16BIT = 1 << 3,
  SG_FEATURE_IMAGES = 1 << 4,
  SG_FEATURE_IMAGE_3D_WRITES = 1 << 5,
  SG_FEATURE_EXTENDED_IMAGE_FORMATS = 1 << 6, /* Vulkan: one-channel 8- and 16-bit storage images */
  SG_FEATURE_FLOAT32_SPECIALS = 1 << 7,       /* NaN, infinities and signed zeros are kept */
  SG_FEATURE_FLOAT64_SPECIALS = 1 << 8,
  SG_FEATURE_INTEGER_DOT_PRODUCT = 1 << 9 /* Vulkan: shaderIntegerDotProduct */
};

typedef struct sg_signature {
  uint32_t version;    /* SG_ABI_VERSION when the kernel was generated */
  int32_t device_type; /* kDLCPU, kDLOpenCL or kDLVulkan */
  const char* name;
  uint32_t features; /* SG_FEATURE_*, over all the kernel's shaders */
  int32_t param_count;
  const sg_param* params;
  sg_status (*packed)(sg_context* ctx, const sg_value* args, int32_t count);
  void* reserved[4];
} sg_signature;

/* ---- Services: what a kernel asks of its context. Callers need none of this. ---- */

enum { SG_MEMORY_BUFFER = 0, SG_MEMORY_IMAGE_2D = 2, SG_MEMORY_IMAGE_3D = 3 };

/* An allocation on a device. An image holds its tensor's elements in row-major order. */
typedef struct sg_memory_info {
  int64_t kind;      /* SG_MEMORY_* */
  int64_t bytes;     /* of a buffer */
  int64_t extent[3]; /* of an image, in texels: width, height, depth (1 in 2-D) */
  int64_t channels;  /* of an image: 4 or 1 */
  int64_t dtype;     /* of an image's elements: DLPack's code + 256 * bits */
  int64_t flags;     /* SG_MEMORY_FLAG_*, which only the runtime sets */
} sg_memory_info;

/* Memory that the caller made may be unfit for some uses, which `check_memory` then refuses. */
enum {
  SG_MEMORY_FLAG_SHARED = 1 << 0,      /* another handle may name the same bytes */
  SG_MEMORY_FLAG_PARTIAL_WORD = 1 << 1 /* a buffer that ends inside a 32-bit word */
};

/* What a call does with one tensor's memory. */
typedef struct sg_memory_use {
  const char* name;
  void* handle;          /* NULL for none */
  int32_t writes;        /* 0 or 1 */
  int32_t updates_words; /* 0 or 1: its 8- or 16-bit elements are accessed in 32-bit words */
} sg_memory_use;

/* A shader may reach only so many bytes of a buffer. A view that ends past those is bound through
 * a window: a handle for the part of the buffer from `start` on. While it is held, the same
 * buffer and start give the same handle, by which a kernel tells that it runs in place. */
typedef struct sg_memory_view {
  sg_memory_info info; /* of the whole allocation */
  void* window;        /* NULL if none is needed; else the kernel passes it to `release_memory` */
  int64_t start;       /* a multiple of SG_WINDOW_ALIGN_BYTES, and 0 without a window */
} sg_memory_view;

#define SG_WINDOW_ALIGN_BYTES 256

/* On Vulkan, binding i of set 0: a storage buffer, a sampled image or a storage image. */
enum { SG_BINDING_BUFFER = 0, SG_BINDING_READ_IMAGE = 1, SG_BINDING_WRITE_IMAGE = 2 };

/* Vulkan takes this many bytes of scalars as push constants. A longer block goes, whole, into a
 * storage buffer at binding `binding_count`. */
#define SG_PUSH_CONSTANT_BYTES 128
/* On Vulkan the block of scalars starts with uint32_t[4], which `launch` fills with the first
 * workgroup of each dispatch, so that it can cut a grid that is past the device's limit. */
#define SG_GROUP_BASE_BYTES 16

/* One device entry point. On OpenCL its arguments are the bindings, then the scalars. */
typedef struct sg_shader {
  uint64_t code_id[2]; /* a hash of `code`. Addresses identify nothing: libraries get unloaded */
  const void* code;    /* OpenCL C, which several shaders may share, or SPIR-V */
  uint64_t code_bytes;
  const char* entry;  /* the OpenCL kernel's name; "main" in SPIR-V */
  const char* kernel; /* the name that starts a message */
  uint32_t features;  /* SG_FEATURE_* */
  uint32_t shared_bytes;
  uint32_t group_size[3];
  uint32_t binding_count;
  const uint8_t* bindings; /* SG_BINDING_* */
  uint32_t scalar_count;
  uint32_t scalar_bytes;       /* the whole block */
  const uint8_t* scalar_sizes; /* 4 or 8; each lies at the next multiple of its size */
} sg_shader;

/* Runs iterations [begin, end). No two calls that run at once have the same worker. */
typedef void (*sg_task)(void* closure, int64_t begin, int64_t end, int64_t worker);

/* A service that returns a failure has set ctx->error, starting with the kernel's name. Several
 * threads may call the runtime's services at once. */
struct sg_services {
  uint64_t version; /* SG_SERVICES_VERSION of the runtime, which says where the table ends */

  /* CPU. Scratch memory is 64-byte aligned, NULL on failure, and released in reverse order.
   * ctx->threads does not change while any is held. */
  void* (*acquire_scratch)(sg_context* ctx, int64_t bytes);
  void (*release_scratch)(sg_context* ctx, void* scratch);
  /* Calls `task` on disjoint ranges that together cover [0, count), and returns when all are done.
   * Each `worker` is at least 0 and below ctx->threads. Any worker may run any range, in any order:
   * one worker may run several ranges, or all of them, or none. */
  void (*parallel_for)(sg_context* ctx, int64_t count, sg_task task, void* closure);

  /* Devices. All but `launch` and `release_memory` are called before a kernel's first write. */
  sg_status (*describe_memory)(sg_context* ctx, const char* kernel, const char* param, void* handle,
                               sg_memory_info* info);
  /* Sizes may be 0, and still give a handle that can be bound. */
  sg_status (*acquire_memory)(sg_context* ctx, const char* kernel, const sg_memory_info* wanted,
                              void** handle);
  /* Launches that use the handle may still be in flight. NULL is ignored. */
  void (*release_memory)(sg_context* ctx, void* handle);
  /* Builds the shader once for each context, and refuses what the device cannot run.
   * `loop_iterations` bounds the loop iterations of one invocation. */
  sg_status (*prepare)(sg_context* ctx, const sg_shader* shader, int64_t loop_iterations);
  /* Enqueues a prepared shader after all earlier work. A NULL handle stands for a tensor without
   * elements, which the shader never touches. A grid with a 0 in it does nothing. */
  sg_status (*launch)(sg_context* ctx, const sg_shader* shader, void* const* handles,
                      const void* scalars, const int64_t groups[3]);

  /* From version 2. Sets ctx->error, and what sg_context_error gives the calling thread. */
  void (*set_error)(sg_context* ctx, const char* message);
  /* From version 2. Needed only where `describe_memory` gave flags. */
  sg_status (*check_memory)(sg_context* ctx, const char* kernel, const sg_memory_use* uses,
                            int64_t count);

  /* From version 3, as are the rest. As `describe_memory`, for a view that lies in the bytes
   * [first, end) of its buffer, which may be of any size. An image, or a range that is not inside
   * the buffer, gets no window. */
  sg_status (*describe_view)(sg_context* ctx, const char* kernel, const char* param, void* handle,
                             int64_t first, int64_t end, sg_memory_view* view);
  /* As `prepare`, but where that would return SG_ERR_LIMIT, sets *fits to 0 and returns SG_OK with
   * no message, so that the kernel can take other shaders. Otherwise it sets *fits to 1. */
  sg_status (*try_prepare)(sg_context* ctx, const sg_shader* shader, int64_t loop_iterations,
                           int32_t* fits);
  /* A buffer with a copy of `data`, whose hash is `id`. Shaders only read it. The context makes it
   * once, and owns it. */
  sg_status (*constant_memory)(sg_context* ctx, const char* kernel, const uint64_t id[2],
                               const void* data, int64_t bytes, void** handle);
};

#ifdef __cplusplus
}
#endif

#endif /* STRIDEGEN_ABI_H_ */
