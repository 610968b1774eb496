// Peers of the llm, vision and quant families.
#include <bit>
#include <cmath>

#include "bench/peers/everyday/loops.h"

namespace stridegen::bench {
namespace {

constexpr int64_t hidden = 896;
constexpr int64_t features = 4864;

float widen(uint16_t bf16) { return std::bit_cast<float>(uint32_t{bf16} << 16); }

// Four rows at a time share each load of x.
void linear_bf16_1_token(In<float> x, In<uint16_t> w, Out<float> y) {
  for (int64_t j = 0; j < features; j += 4, w += 4 * hidden) {
    float a = 0;
    float b = 0;
    float c = 0;
    float d = 0;
    for (int64_t p = 0; p < hidden; ++p) {
      a += x[p] * widen(w[p]);
      b += x[p] * widen(w[hidden + p]);
      c += x[p] * widen(w[2 * hidden + p]);
      d += x[p] * widen(w[3 * hidden + p]);
    }
    y[j] = a;
    y[j + 1] = b;
    y[j + 2] = c;
    y[j + 3] = d;
  }
}

void rope_halves(In<float> x, In<float> cos, In<float> sin, Out<float> y) {
  for (int token = 0; token < 128; ++token, cos += 32, sin += 32) {
    for (int head = 0; head < 32; ++head, x += 64, y += 64) {
      for (int p = 0; p < 32; ++p) {
        y[p] = x[p] * cos[p] - x[p + 32] * sin[p];
        y[p + 32] = x[p + 32] * cos[p] + x[p] * sin[p];
      }
    }
  }
}

void residual_rmsnorm_two_outputs(In<float> x, In<float> skip, In<float> gain, Out<float> sum,
                                  Out<float> y) {
  for (int i = 0; i < 128; ++i, x += hidden, skip += hidden, sum += hidden, y += hidden) {
    float squares = 0;
    for (int j = 0; j < hidden; ++j) {
      sum[j] = x[j] + skip[j];
      squares += sum[j] * sum[j];
    }
    const float scale = 1 / std::sqrt(squares / hidden + 1e-6F);
    for (int j = 0; j < hidden; ++j) y[j] = sum[j] * scale * gain[j];
  }
}

void average_pool2x2(In<float> x, Out<float> y) {
  for (int row = 0; row < 256 * 14; ++row, x += 56, y += 14) {
    for (int i = 0; i < 14; ++i) {
      y[i] = (x[2 * i] + x[2 * i + 1] + x[28 + 2 * i] + x[29 + 2 * i]) * 0.25F;
    }
  }
}

void global_pool(In<float> x, Out<float> y) {
  for (int c = 0; c < 4 * 2048; ++c, x += 49) {
    float sum = 0;
    for (int i = 0; i < 49; ++i) sum += x[i];
    y[c] = sum / 49;
  }
}

void batchnorm_relu(In<float> x, In<float> gain, In<float> bias, In<float> mean, In<float> variance,
                    Out<float> y) {
  for (int c = 0; c < 512; ++c, x += 196, y += 196) {
    const float scale = gain[c] / std::sqrt(variance[c] + 1e-5F);
    for (int i = 0; i < 196; ++i) {
      const float value = (x[i] - mean[c]) * scale + bias[c];
      y[i] = value < 0 ? 0 : value;
    }
  }
}

void q8_matvec(In<float> x, In<int8_t> w, In<float> scale, Out<float> y) {
  for (int j = 0; j < features; ++j) {
    float partial_sums[32] = {};
    for (int block = 0; block < hidden / 32; ++block, w += 32, ++scale) {
      for (int p = 0; p < 32; ++p) partial_sums[p] += *scale * (w[p] * x[32 * block + p]);
    }
    float sum = 0;
    for (const float partial : partial_sums) sum += partial;
    y[j] = sum;
  }
}

}  // namespace

Call inference_peer(const std::string& name, const Tensors& tensors) {
  static const std::map<std::string, Loops> table = {
      {"linear_bf16_1_token", linear_bf16_1_token},
      {"rope_halves", rope_halves},
      {"residual_rmsnorm_two_outputs", residual_rmsnorm_two_outputs},
      {"average_pool2x2", average_pool2x2},
      {"global_pool", global_pool},
      {"batchnorm_relu", batchnorm_relu},
      {"q8_matvec", q8_matvec},
  };
  return Loops::find(table, name, tensors);
}

}  // namespace stridegen::bench
