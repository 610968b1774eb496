// Peers of the views family. They know the strides, which the kernels learn only when called.
#include "bench/peers/everyday/loops.h"

namespace stridegen::bench {
namespace {

constexpr int64_t pixels = 224 * 224;

void nhwc_to_nchw_rgb(In<float[pixels][3]> x, Out<float[3][pixels]> y) {
  for (int64_t b = 0; b < 8; ++b) {
    for (int64_t i = 0; i < pixels; ++i) {
      for (int64_t c = 0; c < 3; ++c) y[b][c][i] = x[b][i][c];
    }
  }
}

void fortran_stencil(In<double[1002]> u, Out<double[1000]> v) {
  for (int64_t j = 0; j < 1000; ++j) {
    for (int64_t i = 0; i < 1000; ++i) {
      v[j][i] = 0.25 * (u[j + 1][i] + u[j + 1][i + 2] + u[j][i + 1] + u[j + 2][i + 1]);
    }
  }
}

void record_fields(In<float[4]> records, Out<float> energy) {
  for (int64_t i = 0; i < 250'000; ++i) {
    const float* r = records[i];
    energy[i] = 0.5F * r[3] * (r[0] * r[0] + r[1] * r[1] + r[2] * r[2]);
  }
}

void stereo_channel_power(In<int16_t[1024][2]> x, Out<float> y) {
  for (int64_t i = 0; i < 1000; ++i) {
    float sum = 0;
    for (int64_t j = 0; j < 1024; ++j) sum += static_cast<float>(x[i][j][0]) * x[i][j][0];
    y[i] = sum;
  }
}

}  // namespace

Call views_peer(const std::string& name, const Tensors& tensors) {
  static const std::map<std::string, Loops> table = {
      {"nhwc_to_nchw_rgb", nhwc_to_nchw_rgb},
      {"fortran_stencil", fortran_stencil},
      {"record_fields", record_fields},
      {"stereo_channel_power", stereo_channel_power},
  };
  return Loops::find(table, name, tensors);
}

}  // namespace stridegen::bench
