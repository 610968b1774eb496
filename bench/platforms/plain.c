#include "plain.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* A compiler makes use of `restrict` only on parameters, so each loop nest is a function of them.
 */

static void matmul(const float* restrict a, const float* restrict b, float* restrict c) {
  memset(c, 0, sizeof(float) * SIDE * SIDE);
  for (int i = 0; i < SIDE; ++i) {
    for (int p = 0; p < SIDE; ++p) {
      for (int j = 0; j < SIDE; ++j) c[i * SIDE + j] += a[i * SIDE + p] * b[p * SIDE + j];
    }
  }
}

static void softmax(const float* restrict x, float* restrict y) {
  for (int i = 0; i < ROWS; ++i, x += COLUMNS, y += COLUMNS) {
    float peak = x[0];
    float total = 0;
    for (int j = 0; j < COLUMNS; ++j) peak = x[j] > peak ? x[j] : peak;
    for (int j = 0; j < COLUMNS; ++j) y[j] = expf(x[j] - peak);
    for (int j = 0; j < COLUMNS; ++j) total += y[j];
    const float scale = 1 / total;
    for (int j = 0; j < COLUMNS; ++j) y[j] *= scale;
  }
}

static void layernorm(const float* restrict x, const float* restrict gain,
                      const float* restrict bias, float* restrict y) {
  for (int i = 0; i < ROWS; ++i, x += COLUMNS, y += COLUMNS) {
    float mean = 0;
    float squares = 0;
    for (int j = 0; j < COLUMNS; ++j) mean += x[j];
    mean /= COLUMNS;
    for (int j = 0; j < COLUMNS; ++j) squares += (x[j] - mean) * (x[j] - mean);
    const float scale = 1 / sqrtf(squares / COLUMNS + 1e-5F);
    for (int j = 0; j < COLUMNS; ++j) y[j] = (x[j] - mean) * scale * gain[j] + bias[j];
  }
}

static void linear(const float* restrict x, const float* restrict w, float* restrict y) {
  for (int j = 0; j < FEATURES; ++j, w += HIDDEN) {
    float sum = 0;
    for (int p = 0; p < HIDDEN; ++p) sum += x[p] * w[p];
    y[j] = sum;
  }
}

static void depthwise(const float* restrict x, const float* restrict w, const float* restrict bias,
                      float* restrict y) {
  static float padded[MAP + 2][MAP + 2];
  for (int c = 0; c < CHANNELS; ++c, w += 9) {
    for (int i = 0; i < MAP; ++i, x += MAP) memcpy(&padded[i + 1][1], x, sizeof(float) * MAP);
    for (int i = 0; i < MAP; ++i, y += MAP) {
      for (int j = 0; j < MAP; ++j) {
        float sum = bias[c];
        for (int tap = 0; tap < 9; ++tap) sum += padded[i + tap / 3][j + tap % 3] * w[tap];
        y[j] = sum < 0 ? 0 : sum > 6 ? 6 : sum;
      }
    }
  }
}

static void gaussian(const uint8_t* restrict x, uint8_t* restrict y) {
  static uint16_t line[WIDTH + 4];
  for (int i = 0; i < HEIGHT; ++i, y += WIDTH) {
    const uint8_t* rows[5];
    for (int tap = 0; tap < 5; ++tap) {
      const int row = i + tap - 2;
      rows[tap] = x + WIDTH * (row < 0 ? 0 : row >= HEIGHT ? HEIGHT - 1 : row);
    }
    for (int j = 0; j < WIDTH; ++j)
      line[j + 2] = rows[0][j] + 4 * (rows[1][j] + rows[3][j]) + 6 * rows[2][j] + rows[4][j];
    line[0] = line[1] = line[2];
    line[WIDTH + 3] = line[WIDTH + 2] = line[WIDTH + 1];
    for (int j = 0; j < WIDTH; ++j) {
      const uint16_t sum =
          line[j] + 4 * (line[j + 1] + line[j + 3]) + 6 * line[j + 2] + line[j + 4] + 128;
      y[j] = sum >> 8;
    }
  }
}

static void gray(const uint8_t* restrict x, uint8_t* restrict y) {
  for (int i = 0; i < HEIGHT * WIDTH; ++i)
    y[i] = (77 * x[3 * i] + 150 * x[3 * i + 1] + 29 * x[3 * i + 2] + 128) >> 8;
}

static void planar(const uint8_t* restrict x, const float* restrict mean,
                   const float* restrict scale, float* restrict y) {
  const int pixels = SQUARE * SQUARE;
  for (int i = 0; i < pixels; ++i) {
    for (int c = 0; c < 3; ++c) y[c * pixels + i] = ((float)x[3 * i + c] - mean[c]) * scale[c];
  }
}

static void jacobi(const double (*restrict u)[GRID], double (*restrict v)[GRID]) {
  memcpy(v[0], u[0], sizeof u[0]);
  memcpy(v[GRID - 1], u[GRID - 1], sizeof u[0]);
  for (int i = 1; i < GRID - 1; ++i) {
    v[i][0] = u[i][0];
    v[i][GRID - 1] = u[i][GRID - 1];
    for (int j = 1; j < GRID - 1; ++j)
      v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
  }
}

/* In strips of eight rows, so that each cache line of the result is fetched at most twice. */
static void transpose(const float (*restrict x)[GRID], float (*restrict y)[GRID]) {
  for (int strip = 0; strip < GRID; strip += 8) {
    for (int j = 0; j < GRID; ++j) {
      for (int i = strip; i < strip + 8; ++i) y[j][i] = x[i][j];
    }
  }
}

void plain_matmul(void* const* data) { matmul(data[0], data[1], data[2]); }
void plain_softmax(void* const* data) { softmax(data[0], data[1]); }
void plain_layernorm(void* const* data) { layernorm(data[0], data[1], data[2], data[3]); }
void plain_linear_1_token(void* const* data) { linear(data[0], data[1], data[2]); }
void plain_depthwise3x3_nchw(void* const* data) { depthwise(data[0], data[1], data[2], data[3]); }
void plain_gaussian_5x5(void* const* data) { gaussian(data[0], data[1]); }
void plain_rgb_to_gray(void* const* data) { gray(data[0], data[1]); }
void plain_rgb_to_planar_float(void* const* data) { planar(data[0], data[1], data[2], data[3]); }
void plain_jacobi_2d(void* const* data) { jacobi(data[0], data[1]); }
void plain_transpose(void* const* data) { transpose(data[0], data[1]); }
