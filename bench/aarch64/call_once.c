// Calls one kernel on 64 rows, so that an emulator can count its instructions.
// Usage: call_once KERNEL ROW_LENGTH. With any other name it calls nothing.
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

enum { rows = 64, max_length = 64 };

int main(int argc, char** argv) {
  static float matrix[rows * max_length];
  static float vector[max_length];
  static float result[rows * max_length];
  int64_t shape[2] = {rows, argc == 3 ? strtol(argv[2], NULL, 10) : -1};
  if (shape[1] < 0 || shape[1] > max_length) return 2;
  const DLDataType f32 = {kDLFloat, 32, 1};
  DLTensor a = {.data = matrix, .device = {kDLCPU, 0}, .ndim = 2, .dtype = f32, .shape = shape};
  DLTensor x = {.data = vector, .device = a.device, .ndim = 1, .dtype = f32, .shape = shape + 1};
  DLTensor y = {.data = result, .device = a.device, .ndim = 1, .dtype = f32, .shape = shape};
  if (strcmp(argv[1], "matvec") == 0) return matvec(NULL, &a, &x, &y);
  if (strcmp(argv[1], "matvec_int8") == 0) {
    a.dtype = x.dtype = (DLDataType){kDLInt, 8, 1};
    y.dtype = (DLDataType){kDLInt, 32, 1};
    return matvec_int8(NULL, &a, &x, &y);
  }
  y.ndim = 2;
  return strcmp(argv[1], "softmax") == 0 ? softmax(NULL, &a, &y) : 0;
}
