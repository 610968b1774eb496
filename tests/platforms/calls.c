/* Calls the kernels of calls.te with no runtime, and prints what must be the same on each platform.
 * That is in calls.txt. */
#include "calls.h"

#include <stdio.h>

static sg_context ctx;

static DLTensor reals(void* data, int bits, int rank, int64_t* shape, int64_t* strides) {
  const DLTensor tensor = {data, {kDLCPU, 0}, rank, {kDLFloat, bits, 1}, shape, strides, 0};
  return tensor;
}

static void show(sg_status status, double result) {
  if (status == SG_OK) {
    printf("%.3f\n", result);
  } else {
    printf("%d %s\n", status, ctx.error);
  }
}

static void pass_scalars(void) {
  double y = 0;
  int64_t one = 1;
  DLTensor out = reals(&y, 64, 1, &one, NULL);
  for (int call = 0; call < 2; ++call) {
    const sg_status status = mix(&ctx, -1, call ? 1e20F : 0.5F, 65535, 0.25, true, -5000000000, 200,
                                 -300, 0.125F, 4000000000U, -7, true, -20000, &out);
    show(status, y);
  }
}

static void pass_views(void) {
  static float a[70 * 70];
  static float c[70 * 70];
  for (int i = 0; i < 70 * 70; ++i) a[i] = (float)(i % 7);
  int64_t shape[] = {70, 70};
  int64_t transposed[] = {1, 70};
  int64_t reversed[] = {-70, -1};
  DLTensor left = reals(a, 32, 2, shape, transposed);
  DLTensor right = reals(a + 70 * 70 - 1, 32, 2, shape, reversed);
  DLTensor out = reals(c, 32, 2, shape, NULL);
  const sg_status status = product(&ctx, &left, &right, &out);
  show(status, c[5 * 70 + 2]);
  show(product(&ctx, &out, &right, &out), 0);
  left.dtype.code = kDLInt;
  show(product(&ctx, &left, &right, &out), 0);
  left.ndim = 1;
  show(product(&ctx, &left, &right, &out), 0);
}

static void ask_for_scratch(void) {
  float x = 1;
  float y = 0;
  int64_t lengths[] = {100, INT64_C(1) << 58};
  int64_t broadcast = 0;
  DLTensor out = reals(&y, 32, 0, NULL, NULL);
  for (int call = 0; call < 2; ++call) {
    DLTensor in = reals(&x, 32, 1, &lengths[call], &broadcast);
    const sg_status status = mirrored_sums(&ctx, &in, &out);
    show(status, y);
  }
}

/* The first two rows are ties that rounding twice gets wrong. */
static void use_the_math_library(void) {
  double x[3][3] = {{1 + 0x1p-30, 0x1p-53 - 0x1p-83, 1 + 0x1p-52},
                    {1 + 0x1p-20, 0x1p-24 - 0x1p-44, 1 + 0x1p-23},
                    {1e22, 0, 0}};
  double y[3][3];
  int64_t shape[] = {3, 3};
  DLTensor in = reals(x, 64, 2, shape, NULL);
  DLTensor out = reals(y, 64, 2, shape, NULL);
  const sg_status status = hard(&ctx, &in, &out);
  show(status, (y[0][0] - 1) * 0x1p52);
  show(status, (y[1][1] - 1) * 0x1p23);
  show(status, y[2][2] * 1e9);
}

static void read_a_signature(void) {
  const sg_signature* kernel = product_signature();
  const sg_param* last = &kernel->params[kernel->param_count - 1];
  printf("%s %s %d %d %s\n", kernel->name, last->name, last->rank, (int)last->align_bytes,
         last->declaration);
  show(kernel->packed(&ctx, NULL, 0), 0);
}

int main(void) {
  pass_scalars();
  pass_views();
  ask_for_scratch();
  use_the_math_library();
  read_a_signature();
  return 0;
}
