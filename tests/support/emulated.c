/* Calls a library's kernels for emulator.cc, which is on its standard input and output. It is built
 * for Linux, for Windows and for WASI. */
#include <stdio.h>
#include <stdlib.h>
#include <stridegen/runtime.h>
#include <string.h>
#include <unistd.h>

#include "emulated_protocol.h"

#define PAGE_BYTES 4096

typedef const sg_signature* (*Getter)(void);

/* ---- What differs between the systems ---- */

#ifdef _WIN32
#include <fcntl.h>
#include <windows.h>

static HMODULE library;
static sg_context* threaded;

static int start(const char* path) {
  _setmode(STDIN_FILENO, _O_BINARY);
  _setmode(STDOUT_FILENO, _O_BINARY);
  SetErrorMode(SEM_NOGPFAULTERRORBOX);
  library = LoadLibraryA(path);
  return library != NULL && sg_context_create("cpu", &threaded) == SG_OK &&
         sg_context_set_threads(threaded, 3) == SG_OK;
}

static const sg_signature* signature_of(const char* name) {
  return ((Getter)(void*)GetProcAddress(library, name))();
}

static char* map_guarded(size_t bytes) {
  char* data = (char*)VirtualAlloc(NULL, bytes + 2 * PAGE_BYTES, MEM_RESERVE, PAGE_NOACCESS);
  if (data == NULL) abort();
  if (bytes > 0 && !VirtualAlloc(data + PAGE_BYTES, bytes, MEM_COMMIT, PAGE_READWRITE)) abort();
  return data + PAGE_BYTES;
}

static void unmap_guarded(char* data, size_t bytes) {
  VirtualFree(data - PAGE_BYTES, 0, MEM_RELEASE);
}

#elif defined(__wasi__)
/* The kernels are linked in, and the host looks them up among the module's exports. */
__attribute__((import_module("host"), import_name("call_export"))) const sg_signature* signature_of(
    const char* name);

static int start(const char* path) { return 1; }

/* Nothing can be protected here. The guards are filled with a pattern, which shows only writes. */
#define GUARD_BYTE ((char)0xC3)

static char* map_guarded(size_t bytes) {
  char* data = aligned_alloc(PAGE_BYTES, bytes + 2 * PAGE_BYTES);
  if (data == NULL) abort();
  memset(data, GUARD_BYTE, bytes + 2 * PAGE_BYTES);
  return data + PAGE_BYTES;
}

static void unmap_guarded(char* data, size_t bytes) {
  for (int at = 0; at < PAGE_BYTES; ++at) {
    if (data[-1 - at] != GUARD_BYTE || data[bytes + at] != GUARD_BYTE) abort();
  }
  free(data - PAGE_BYTES);
}

#else
#include <dlfcn.h>
#include <sys/mman.h>

static void* library;

static int start(const char* path) {
  library = dlopen(path, RTLD_NOW);
  if (library == NULL) fprintf(stderr, "%s\n", dlerror());
  return library != NULL;
}

static const sg_signature* signature_of(const char* name) {
  return ((Getter)dlsym(library, name))();
}

static char* map_guarded(size_t bytes) {
  char* data = mmap(NULL, bytes + 2 * PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) abort();
  if (bytes > 0 && mprotect(data + PAGE_BYTES, bytes, PROT_READ | PROT_WRITE)) abort();
  return data + PAGE_BYTES;
}

static void unmap_guarded(char* data, size_t bytes) {
  munmap(data - PAGE_BYTES, bytes + 2 * PAGE_BYTES);
}
#endif

/* ---- The context's services: the runtime's on Windows, with its threads ---- */

static int64_t scratch_bytes;

static void* acquire_scratch(sg_context* ctx, int64_t bytes) {
  scratch_bytes += bytes;
#ifdef _WIN32
  return threaded->services->acquire_scratch(threaded, bytes);
#else
  return (uint64_t)bytes <= SIZE_MAX ? aligned_alloc(64, bytes) : NULL;
#endif
}

static void release_scratch(sg_context* ctx, void* scratch) {
#ifdef _WIN32
  threaded->services->release_scratch(threaded, scratch);
#else
  free(scratch);
#endif
}

static void parallel_for(sg_context* ctx, int64_t count, sg_task task, void* closure) {
#ifdef _WIN32
  threaded->services->parallel_for(threaded, count, task, closure);
#else
  for (int64_t worker = ctx->threads; worker-- > 0;) {
    task(closure, count * worker / ctx->threads, count * (worker + 1) / ctx->threads, worker);
  }
#endif
}

/* ---- The conversation ---- */

typedef struct {
  int64_t kind;   /* BLOCK_* */
  int64_t origin; /* the address in the other process */
  int64_t bytes;
  char* data;
} Block;

static void receive(void* data, int64_t bytes) {
  for (ssize_t count = 0; bytes > 0; bytes -= count, data = (char*)data + count) {
    count = read(STDIN_FILENO, data, bytes);
    if (count <= 0) _exit(0);
  }
}

static void reply(const void* data, int64_t bytes) {
  for (ssize_t count = 0; bytes > 0; bytes -= count, data = (const char*)data + count) {
    count = write(STDOUT_FILENO, data, bytes);
    if (count <= 0) _exit(1);
  }
}

static size_t room_for(const Block* block) {
  return (block->bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static Block receive_block(void) {
  Block block;
  receive(&block, 3 * sizeof(int64_t));
  block.data = map_guarded(room_for(&block));
  receive(block.data, block.bytes);
  return block;
}

/* The same place in this process, for an address in a block. Pages may be pointed at from their
 * guards. Any other word stays as it is. */
static int64_t moved(int64_t word, const Block* blocks, int64_t count) {
  for (const Block* block = blocks; block < blocks + count; ++block) {
    const int64_t padding = block->kind == BLOCK_PAGES ? PAGE_BYTES : 0;
    if (word >= block->origin - padding && word < block->origin + block->bytes + padding) {
      return (int64_t)(uintptr_t)block->data + (word - block->origin);
    }
  }
  return word;
}

/* Rewrites the block's pointers, which have 64 bits in the other process, as this one's. */
static void relocate(const Block* block, const Block* blocks, int64_t count) {
#define POINTER(word) ((void*)(uintptr_t)moved(word, blocks, count))
  if (block->kind == BLOCK_VALUES) {
    for (sg_value* value = (sg_value*)block->data; (char*)value < block->data + block->bytes;
         ++value) {
      if (value->kind == SG_VALUE_TENSOR) value->as.tensor = POINTER(value->as.integer);
    }
  } else if (block->kind == BLOCK_ROWS) {
    for (int64_t row = 0; row < block->bytes / 8; ++row) {
      int64_t word;
      memcpy(&word, block->data + 8 * row, 8);
      const void* own = POINTER(word);
      memset(block->data + 8 * row, 0, 8);
      memcpy(block->data + sizeof own * row, &own, sizeof own);
    }
  } else if (block->kind == BLOCK_TENSOR) {
    struct {
      int64_t data;
      DLDevice device;
      int32_t ndim;
      DLDataType dtype;
      int64_t shape, strides, byte_offset;
    } wide;
    memcpy(&wide, block->data, sizeof wide);
    const DLTensor own = {POINTER(wide.data),  wide.device,           wide.ndim,       wide.dtype,
                          POINTER(wide.shape), POINTER(wide.strides), wide.byte_offset};
    memcpy(block->data, &own, sizeof own);
  }
}

static void serve_call(void) {
  static const sg_services services = {1, acquire_scratch, release_scratch, parallel_for};
  int64_t count = 0;
  receive(&count, sizeof count);
  Block* blocks = calloc(count, sizeof(Block));
  for (int64_t i = 0; i < count; ++i) blocks[i] = receive_block();
  for (int64_t i = 0; i < count; ++i) relocate(&blocks[i], blocks, count);

  sg_context ctx = {.services = &services, .threads = 3};
  scratch_bytes = 0;
  const int64_t status = signature_of(blocks[0].data)
                             ->packed(&ctx, (const sg_value*)blocks[1].data,
                                      (int32_t)(blocks[1].bytes / sizeof(sg_value)));
  for (int64_t i = 0; i < count; ++i) {
    if (blocks[i].kind == BLOCK_PAGES) reply(blocks[i].data, blocks[i].bytes);
    unmap_guarded(blocks[i].data, room_for(&blocks[i]));
  }
  free(blocks);
  reply(&status, sizeof status);
  reply(&scratch_bytes, sizeof scratch_bytes);
  reply(ctx.error, sizeof ctx.error);
}

int main(int count, char** words) {
  const int64_t has_failed = !start(words[count - 1]);
  reply(&has_failed, sizeof has_failed);
  for (;;) serve_call();
}
