// The support code behind --tvm-ffi: it calls a kernel under tvm-ffi's packed convention.
//
// The caller passes no sg_context, and the library must load without stridegen's runtime. So each
// call builds a context on its stack, with services of its own: scratch memory from the C library,
// and a parallel_for on POSIX threads.
//
// The build does not compile this file. tvm_ffi.sh compiles it to tvm_ffi.ll, which is checked in
// and which emit_host_code links into the module. That one IR serves both x86-64 and AArch64 Linux,
// so the C library's functions are declared here, with types that are the same on both.
//
// Every name at file scope starts with sg_, which no kernel's name may.
#include <stddef.h>
#include <stridegen/abi.h>

typedef uint64_t sg_thread;  // pthread_t, which is never 0

void* aligned_alloc(size_t alignment, size_t bytes);
void free(void* memory);
void* dlsym(void* library, const char* name);
int sched_getaffinity(int process, size_t mask_bytes, void* mask);
int __sched_cpucount(size_t mask_bytes, const void* mask);  // what CPU_COUNT expands to
int pthread_create(sg_thread* thread, const void* attributes, void* (*run)(void*), void* argument);
int pthread_join(sg_thread thread, void** result);

enum {
  SG_CACHE_LINE_BYTES = 64,
  SG_CHUNKS_PER_THREAD = 8,  // so that a thread that starts late still finds work
  SG_MAX_CORES = 4096,
  SG_MAX_PARAMETERS = 64,        // limits::parameters
  SG_TVM_FFI_TENSOR = 70,        // kTVMFFITensor, the kind of a reference-counted Tensor object
  SG_TVM_FFI_OBJECT_BYTES = 24,  // the object's header, which its DLTensor follows
};

static int64_t sg_min(int64_t a, int64_t b) { return a < b ? a : b; }

// ---- parallel_for ----
//
// A fork-join loop with dynamic scheduling: workers claim chunks of iterations from one atomic
// counter. Threads last for one loop only, so none outlives a call, a fork or a dlclose.

typedef struct sg_loop {
  int64_t next_iteration;  // the first that no worker has claimed; accessed atomically
  int64_t iterations;
  int64_t max_workers;
  sg_task task;
  void* closure;
} sg_loop;

typedef struct sg_worker {
  sg_loop* loop;
  int64_t number;  // the calling thread is worker 0
} sg_worker;

static void* sg_run_worker(void* argument);

// Starts the worker on a new thread, if a core and an iteration are left for it. Returns 0 if it
// does not start; the other workers then do its share.
static sg_thread sg_start_worker(sg_worker* worker) {
  const sg_loop* loop = worker->loop;
  const int64_t unclaimed =
      loop->iterations - __atomic_load_n(&loop->next_iteration, __ATOMIC_RELAXED);
  if (worker->number >= sg_min(unclaimed, loop->max_workers)) return 0;
  sg_thread thread;
  return pthread_create(&thread, NULL, sg_run_worker, worker) == 0 ? thread : 0;
}

// Workers form a binary tree: each starts its two children, runs chunks, and joins the children.
// Threads thus start in parallel, and a short loop is over before many have started.
static void* sg_run_worker(void* argument) {
  const sg_worker* self = argument;
  sg_loop* loop = self->loop;
  sg_worker left = {loop, 2 * self->number + 1};
  sg_worker right = {loop, 2 * self->number + 2};
  const sg_thread left_thread = sg_start_worker(&left);
  const sg_thread right_thread = sg_start_worker(&right);

  const int64_t iterations = loop->iterations;
  const int64_t chunk = iterations / (loop->max_workers * SG_CHUNKS_PER_THREAD) + 1;
  for (;;) {
    const int64_t begin = __atomic_fetch_add(&loop->next_iteration, chunk, __ATOMIC_RELAXED);
    if (begin >= iterations) break;
    loop->task(loop->closure, begin, sg_min(begin + chunk, iterations), self->number);
  }

  if (left_thread != 0) pthread_join(left_thread, NULL);
  if (right_thread != 0) pthread_join(right_thread, NULL);
  return NULL;
}

static void sg_parallel_for(sg_context* ctx, int64_t iterations, sg_task task, void* closure) {
  _Alignas(SG_CACHE_LINE_BYTES) sg_loop loop = {0, iterations, ctx->threads, task, closure};
  sg_worker caller = {&loop, 0};
  sg_run_worker(&caller);
}

// ---- The context ----

static void* sg_acquire_scratch(sg_context* ctx, int64_t bytes) {
  (void)ctx;
  return aligned_alloc(SG_CACHE_LINE_BYTES, (size_t)bytes);
}

static void sg_release_scratch(sg_context* ctx, void* scratch) {
  (void)ctx;
  free(scratch);
}

// Version 1 has no set_error, so kernels write their messages straight into ctx->error.
static const sg_services sg_own_services = {.version = 1,
                                            .acquire_scratch = sg_acquire_scratch,
                                            .release_scratch = sg_release_scratch,
                                            .parallel_for = sg_parallel_for};

// The number of cores that the calling thread may run on.
static int32_t sg_usable_cores(void) {
  uint64_t mask[SG_MAX_CORES / 64];
  return sched_getaffinity(0, sizeof mask, mask) == 0 ? __sched_cpucount(sizeof mask, mask) : 1;
}

// ---- The calling convention ----

// tvm-ffi's Any has the layout of sg_value and the same numbers for its kinds, so only a Tensor
// object needs converting.
static sg_value sg_unwrap_tensor(sg_value value) {
  if (value.kind != SG_TVM_FFI_TENSOR) return value;
  const void* tensor = (const char*)value.as.tensor + SG_TVM_FFI_OBJECT_BYTES;
  return (sg_value){.kind = SG_VALUE_TENSOR, .as.tensor = tensor};
}

static const char* sg_exception_name(sg_status status) {
  if (status == SG_ERR_ARGS || status == SG_ERR_DTYPE) return "TypeError";
  return status == SG_ERR_MEMORY ? "MemoryError" : "ValueError";
}

// Sets tvm-ffi's pending exception. Its function is looked up at run time, so that the library
// also loads in a process without tvm-ffi.
__attribute__((cold)) static void sg_raise(sg_status status, const char* message) {
  typedef void (*setter)(const char* exception, const char* message);
  const setter set_raised = (setter)dlsym(NULL /* RTLD_DEFAULT */, "TVMFFIErrorSetRaisedFromCStr");
  if (set_raised != NULL) set_raised(sg_exception_name(status), message);
}

// Each exported __tvm_ffi_NAME calls this with its kernel's packed entry point. Returns 0, or -1
// with an exception pending.
__attribute__((noinline)) int sg_tvm_ffi_call(
    sg_status (*packed)(sg_context* ctx, const sg_value* args, int32_t count), const sg_value* args,
    int32_t count, sg_value* result) {
  // A kernel refuses a count past the limit without reading any argument.
  sg_value values[SG_MAX_PARAMETERS];
  for (int64_t i = 0; i < sg_min(count, SG_MAX_PARAMETERS); ++i) {
    values[i] = sg_unwrap_tensor(args[i]);
  }

  // An initialiser would clear the whole message buffer on every call.
  sg_context ctx;
  ctx.error[0] = '\0';
  ctx.services = &sg_own_services;
  ctx.device_type = kDLCPU;
  ctx.device_id = 0;
  ctx.threads = sg_usable_cores();

  const sg_status status = packed(&ctx, values, count);
  if (status != SG_OK) {
    sg_raise(status, ctx.error);
    return -1;
  }
  *result = (sg_value){0};  // None
  return 0;
}
