/* Runs under qemu-aarch64, and calls a library's kernels for emulator.cc, which is on its input. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <stridegen/abi.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  int64_t origin; /* the address in the other process */
  int64_t bytes;
  char* data;
} Block;

static int64_t page_bytes;
static int64_t scratch_bytes;

static void receive(void* data, int64_t bytes) {
  for (ssize_t count = 0; bytes > 0; bytes -= count, data = (char*)data + count) {
    count = read(STDIN_FILENO, data, bytes);
    if (count <= 0) _exit(0);
  }
}

static void reply(const void* data, int64_t bytes) {
  for (ssize_t count = 0; bytes > 0; bytes -= count, data = (const char*)data + count) {
    count = write(STDIN_FILENO, data, bytes);
    if (count <= 0) _exit(1);
  }
}

static int64_t room_for(const Block* block) {
  return (block->bytes + page_bytes - 1) / page_bytes * page_bytes;
}

static Block receive_block(void) {
  Block block;
  receive(&block.origin, sizeof block.origin);
  receive(&block.bytes, sizeof block.bytes);
  char* mapped =
      mmap(NULL, room_for(&block) + 2 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  block.data = mapped + page_bytes;
  if (mapped == MAP_FAILED) abort();
  if (block.bytes > 0 && mprotect(block.data, room_for(&block), PROT_READ | PROT_WRITE)) abort();
  receive(block.data, block.bytes);
  return block;
}

/* A word that points into a block is taken for a pointer. Pages may be pointed at from their
 * guards. */
static int64_t moved(int64_t word, const Block* blocks, int64_t descriptors, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t padding = i < descriptors ? 0 : page_bytes;
    if (word >= blocks[i].origin - padding && word < blocks[i].origin + blocks[i].bytes + padding) {
      return (int64_t)blocks[i].data + (word - blocks[i].origin);
    }
  }
  return word;
}

static void* acquire_scratch(sg_context* ctx, int64_t bytes) {
  (void)ctx;
  scratch_bytes += bytes;
  return aligned_alloc(64, bytes);
}

static void release_scratch(sg_context* ctx, void* scratch) {
  (void)ctx;
  free(scratch);
}

/* Runs the workers serially, in reverse order. */
static void parallel_for(sg_context* ctx, int64_t count, sg_task task, void* closure) {
  for (int64_t worker = ctx->threads; worker-- > 0;) {
    task(closure, count * worker / ctx->threads, count * (worker + 1) / ctx->threads, worker);
  }
}

static void serve_call(void* library) {
  static const sg_services services = {SG_ABI_VERSION, acquire_scratch, release_scratch,
                                       parallel_for};
  int64_t descriptors = 0;
  int64_t pages = 0;
  receive(&descriptors, sizeof descriptors);
  receive(&pages, sizeof pages);
  const int64_t count = descriptors + pages;
  Block* blocks = calloc(count + 1, sizeof(Block));
  for (int64_t i = 0; i <= count; ++i) blocks[i] = receive_block();
  for (int64_t i = 0; i < descriptors; ++i) {
    int64_t* words = (int64_t*)blocks[i].data;
    for (int64_t at = 0; at < blocks[i].bytes / 8; ++at)
      words[at] = moved(words[at], blocks, descriptors, count);
  }

  const sg_signature* (*signature)(void) = dlsym(library, blocks[count].data);
  sg_context ctx = {.services = &services, .threads = 3};
  scratch_bytes = 0;
  const int64_t status = signature()->packed(&ctx, (const sg_value*)blocks[0].data,
                                             (int32_t)(blocks[0].bytes / sizeof(sg_value)));
  reply(&status, sizeof status);
  reply(&scratch_bytes, sizeof scratch_bytes);
  reply(ctx.error, sizeof ctx.error);
  for (int64_t i = descriptors; i < count; ++i) reply(blocks[i].data, blocks[i].bytes);
  for (int64_t i = 0; i <= count; ++i)
    munmap(blocks[i].data - page_bytes, room_for(&blocks[i]) + 2 * page_bytes);
  free(blocks);
}

int main(int count, char** words) {
  page_bytes = sysconf(_SC_PAGESIZE);
  void* library = count == 2 ? dlopen(words[1], RTLD_NOW) : NULL;
  const int64_t has_failed = library == NULL;
  if (has_failed) fprintf(stderr, "%s\n", dlerror());
  reply(&has_failed, sizeof has_failed);
  for (;;) serve_call(library);
}
