// Peers of the imaging family.
#include <climits>
#include <cstdlib>

#include "bench/peers/everyday/loops.h"

namespace stridegen::bench {
namespace {

constexpr int64_t height = 1080;
constexpr int64_t width = 1920;

void rgb_to_gray(In<uint8_t> x, Out<uint8_t> y) {
  for (int64_t i = 0; i < height * width; ++i) {
    y[i] = (77 * x[3 * i] + 150 * x[3 * i + 1] + 29 * x[3 * i + 2] + 128) >> 8;
  }
}

void rgb_to_planar_float(In<uint8_t> x, In<float> mean, In<float> scale, Out<float> y) {
  constexpr int64_t pixels = 640 * 640;
  for (int64_t i = 0; i < pixels; ++i) {
    for (int64_t c = 0; c < 3; ++c) y[c * pixels + i] = (x[3 * i + c] - mean[c]) * scale[c];
  }
}

void lookup_table(In<uint8_t> x, In<uint8_t> table, Out<uint8_t> y) {
  for (int64_t i = 0; i < height * width; ++i) y[i] = table[x[i]];
}

void block_match(In<uint8_t[320]> now, In<uint8_t[336]> before, Out<int32_t[20]> best) {
  for (int64_t i = 0; i < 15; ++i) {
    for (int64_t j = 0; j < 20; ++j) {
      int min_cost = INT_MAX;
      for (int64_t v = 0; v < 16; ++v) {
        for (int64_t u = 0; u < 16; ++u) {
          int cost = 0;
          for (int64_t y = 16 * i; y < 16 * i + 16; ++y) {
#pragma GCC unroll 1  // left as a loop, it becomes one sum of absolute differences
            for (int64_t x = 0; x < 16; ++x) {
              cost += std::abs(now[y][16 * j + x] - before[v + y][16 * j + u + x]);
            }
          }
          if (cost < min_cost) {
            min_cost = cost;
            best[i][j] = 16 * v + u;
          }
        }
      }
    }
  }
}

float mix(float next, float last) { return 0.25F * next + 0.75F * last; }

void iir_blur(In<float[width]> x, Out<float[width]> y) {
  for (int64_t j = 0; j < width; ++j) y[0][j] = x[0][j];
  for (int64_t i = 1; i < height; ++i) {
    for (int64_t j = 0; j < width; ++j) y[i][j] = mix(x[i][j], y[i - 1][j]);
  }
  for (int64_t i = height - 2; i >= 0; --i) {
    for (int64_t j = 0; j < width; ++j) y[i][j] = mix(y[i][j], y[i + 1][j]);
  }
  // Four rows at a time hide the latency of the recurrence.
  for (auto* rows = y; rows < y + height; rows += 4) {
    for (int64_t j = 1; j < width; ++j) {
      for (int64_t k = 0; k < 4; ++k) rows[k][j] = mix(rows[k][j], rows[k][j - 1]);
    }
    for (int64_t j = width - 2; j >= 0; --j) {
      for (int64_t k = 0; k < 4; ++k) rows[k][j] = mix(rows[k][j], rows[k][j + 1]);
    }
  }
}

}  // namespace

Call imaging_peer(const std::string& name, const Tensors& tensors) {
  static const std::map<std::string, Loops> table = {
      {"rgb_to_gray", rgb_to_gray},   {"rgb_to_planar_float", rgb_to_planar_float},
      {"lookup_table", lookup_table}, {"block_match", block_match},
      {"iir_blur", iir_blur},
  };
  return Loops::find(table, name, tensors);
}

}  // namespace stridegen::bench
