/* Checks each workload's kernel against its peer in plain C, and times the two in turns. It prints
 * a line for each: the name, and the least seconds of the kernel and of the peer. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <stridegen/abi.h>
#include <string.h>
#include <time.h>

#ifdef _WIN32
#include <windows.h>
#endif

#include "plain.h"

enum { MAX_TENSORS = 4, ROUNDS = 25, PAGE_BYTES = 4096 };

/* The name of each workload, and its tensors' shapes. Its last tensor is the output. */
/* clang-format off */
#define WORKLOADS(X)                                                                           \
  X(matmul, {SIDE, SIDE}, {SIDE, SIDE}, {SIDE, SIDE})                                          \
  X(softmax, {ROWS, COLUMNS}, {ROWS, COLUMNS})                                                 \
  X(layernorm, {ROWS, COLUMNS}, {COLUMNS}, {COLUMNS}, {ROWS, COLUMNS})                         \
  X(linear_1_token, {1, HIDDEN}, {FEATURES, HIDDEN}, {1, FEATURES})                            \
  X(depthwise3x3_nchw, {1, CHANNELS, MAP, MAP}, {CHANNELS, 3, 3}, {CHANNELS},                  \
    {1, CHANNELS, MAP, MAP})                                                                   \
  X(gaussian_5x5, {HEIGHT, WIDTH}, {HEIGHT, WIDTH})                                            \
  X(rgb_to_gray, {HEIGHT, WIDTH, 3}, {HEIGHT, WIDTH})                                          \
  X(rgb_to_planar_float, {SQUARE, SQUARE, 3}, {3}, {3}, {3, SQUARE, SQUARE})                   \
  X(jacobi_2d, {GRID, GRID}, {GRID, GRID})                                                     \
  X(transpose, {GRID, GRID}, {GRID, GRID})

#define DECLARE(name, ...) const sg_signature* name##_signature(void);
#define ROW(name, ...) {name##_signature, plain_##name, {__VA_ARGS__}},
WORKLOADS(DECLARE)

static struct Workload {
  const sg_signature* (*signature)(void);
  void (*peer)(void* const*);
  int64_t shapes[MAX_TENSORS][4];
} workloads[] = {WORKLOADS(ROW)};
/* clang-format on */

static double now(void) {
#ifdef _WIN32
  LARGE_INTEGER ticks;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&rate);
  return (double)ticks.QuadPart / (double)rate.QuadPart;
#else
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
#endif
}

static size_t count_of(const DLTensor* tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->ndim; ++axis) count *= (size_t)tensor->shape[axis];
  return count;
}

/* Starts on a page, so that it meets the caches alike on each platform. It is never freed. */
static void* random_data(const DLTensor* tensor) {
  static uint32_t state = 1;
  char* block = malloc(count_of(tensor) * tensor->dtype.bits / 8 + PAGE_BYTES);
  void* data = block + -(uintptr_t)block % PAGE_BYTES;
  for (size_t at = 0; at < count_of(tensor); ++at) {
    state = state * 1664525 + 1013904223;
    const double real = state / 2147483648.0 - 1;
    if (tensor->dtype.bits == 8) ((uint8_t*)data)[at] = state >> 24;
    if (tensor->dtype.bits == 32) ((float*)data)[at] = (float)real;
    if (tensor->dtype.bits == 64) ((double*)data)[at] = real;
  }
  return data;
}

static double element(const DLTensor* tensor, const void* data, size_t at) {
  if (tensor->dtype.bits == 8) return ((const uint8_t*)data)[at];
  return tensor->dtype.bits == 32 ? ((const float*)data)[at] : ((const double*)data)[at];
}

static int agree(const DLTensor* output, const void* peers) {
  double largest = 0;
  for (size_t at = 0; at < count_of(output); ++at)
    largest = fmax(largest, fabs(element(output, peers, at)));
  for (size_t at = 0; at < count_of(output); ++at) {
    if (!(fabs(element(output, output->data, at) - element(output, peers, at)) <= 1e-4 * largest))
      return 0;
  }
  return 1;
}

/* Keeps its block between calls, as the runtime does. */
static void* acquire_scratch(sg_context* ctx, int64_t bytes) {
  static char* block;
  static int64_t held;
  (void)ctx;
  if (bytes > held) {
    free(block);
    block = malloc(bytes + PAGE_BYTES);
    held = bytes;
  }
  return block + -(uintptr_t)block % PAGE_BYTES;
}

static void release_scratch(sg_context* ctx, void* scratch) { (void)ctx, (void)scratch; }

static int race(struct Workload* workload) {
  const sg_signature* kernel = workload->signature();
  const int last = kernel->param_count - 1;
  DLTensor tensors[MAX_TENSORS];
  sg_value values[MAX_TENSORS];
  void* data[MAX_TENSORS];
  for (int i = 0; i <= last; ++i) {
    const sg_param* param = &kernel->params[i];
    tensors[i] =
        (DLTensor){NULL, {kDLCPU, 0}, param->rank, param->dtype, workload->shapes[i], NULL, 0};
    data[i] = tensors[i].data = random_data(&tensors[i]);
    values[i] = (sg_value){SG_VALUE_TENSOR, 0, {.tensor = &tensors[i]}};
  }
  data[last] = random_data(&tensors[last]);

  static const sg_services services = {1, acquire_scratch, release_scratch};
  static sg_context ctx = {.services = &services};
  double ours = 1e9;
  double peers = 1e9;
  for (int round = 0; round < ROUNDS; ++round) {
    const double start = now();
    if (kernel->packed(&ctx, values, last + 1) != SG_OK) return puts(ctx.error), 0;
    const double middle = now();
    workload->peer(data);
    peers = fmin(peers, now() - middle);
    ours = fmin(ours, middle - start);
  }
  if (!agree(&tensors[last], data[last])) return printf("%s is wrong\n", kernel->name), 0;
  printf("%s %.9f %.9f\n", kernel->name, ours, peers);
  return 1;
}

int main(void) {
  for (size_t i = 0; i < sizeof workloads / sizeof *workloads; ++i) {
    if (!race(&workloads[i])) return 1;
  }
  return 0;
}
