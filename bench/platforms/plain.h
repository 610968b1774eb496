/* The peers: plain C, written for the exact sizes of each workload. Each takes the data of its
 * kernel's tensors, in their order. */
#pragma once

enum {
  SIDE = 256, /* of the matrices of a product */
  ROWS = 256,
  COLUMNS = 1000,
  HIDDEN = 896,
  FEATURES = 4864,
  CHANNELS = 96,
  MAP = 56, /* the side of a feature map */
  HEIGHT = 1080,
  WIDTH = 1920,
  SQUARE = 640, /* the side of a network's input picture */
  GRID = 1000
};

void plain_matmul(void* const* data);
void plain_softmax(void* const* data);
void plain_layernorm(void* const* data);
void plain_linear_1_token(void* const* data);
void plain_depthwise3x3_nchw(void* const* data);
void plain_gaussian_5x5(void* const* data);
void plain_rgb_to_gray(void* const* data);
void plain_rgb_to_planar_float(void* const* data);
void plain_jacobi_2d(void* const* data);
void plain_transpose(void* const* data);
