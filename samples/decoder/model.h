// A small language model with made-up weights, and its decoder step in plain loops.
#pragma once

#include <algorithm>

#include "sample.h"

namespace sample {

// The first three are the constants of decoder.te.
constexpr int64_t kHeads = 8, kKvHeads = 2, kHeadSize = 32;
constexpr int64_t kWidth = kHeads * kHeadSize, kKvWidth = kKvHeads * kHeadSize;
constexpr int64_t kHidden = 352, kVocabulary = 500, kLayers = 2;

struct Matrix {
  Matrix(int64_t rows, int64_t columns)
      : rows(rows), columns(columns), values(random_values(rows * columns, -0.1, 0.1)) {}

  Floats operator*(const Floats& x) const {
    Floats y(rows);
    for (int64_t i = 0; i < rows; ++i) y[i] = dot(&values[i * columns], x.data(), columns);
    return y;
  }

  int64_t rows, columns;
  Floats values;
};

// `values` holds what the 4-bit weights stand for.
struct PackedMatrix : Matrix {
  PackedMatrix(int64_t rows, int64_t columns)
      : Matrix(rows, columns),
        packed(random_values<uint8_t>(rows * columns / 2, 0, 256)),
        scales(random_values(rows * columns / 32, -0.015, 0.015)) {
    for (size_t i = 0; i < values.size(); ++i) {
      const int weight = (i % 2 == 0 ? packed[i / 2] % 16 : packed[i / 2] / 16) - 8;
      values[i] = weight * scales[i / 32];
    }
  }

  Bytes packed;
  Floats scales;
};

struct Layer {
  Floats attention_gain = random_values(kWidth, 0.5, 1.5);
  Matrix qkv{kWidth + 2 * kKvWidth, kWidth};
  Matrix attention_out{kWidth, kWidth};
  Floats forward_gain = random_values(kWidth, 0.5, 1.5);
  PackedMatrix forward_in{2 * kHidden, kWidth};
  PackedMatrix forward_out{kWidth, kHidden};
};

struct Model {
  Matrix words{kVocabulary, kWidth};  // both the embedding and the output projection
  Layer layers[kLayers];
  Floats final_gain = random_values(kWidth, 0.5, 1.5);
};

class PlainDecoder {
 public:
  explicit PlainDecoder(const Model& model) : model_(model) {}

  // The state after the last layer.
  Floats step(int64_t token) {
    const auto word = model_.words.values.begin() + token * kWidth;
    Floats x(word, word + kWidth);
    for (int64_t i = 0; i < kLayers; ++i) {
      add(x, attend(model_.layers[i], caches_[i], x));
      add(x, feed_forward(model_.layers[i], x));
    }
    return x;
  }

  Floats logits(const Floats& x) const { return model_.words * normalised(x, model_.final_gain); }

 private:
  static void add(Floats& x, const Floats& change) {
    for (size_t i = 0; i < x.size(); ++i) x[i] += change[i];
  }

  static Floats normalised(Floats x, const Floats& gain) {
    const float scale = 1 / std::sqrt(dot(x.data(), x.data(), kWidth) / kWidth + 1e-5F);
    for (size_t i = 0; i < x.size(); ++i) x[i] *= scale * gain[i];
    return x;
  }

  static void rotate(float* head, int64_t position) {
    constexpr int64_t kHalf = kHeadSize / 2;
    for (int64_t p = 0; p < kHalf; ++p) {
      const double angle = position * std::pow(10000.0, -static_cast<double>(p) / kHalf);
      const double first = head[p], second = head[p + kHalf];
      head[p] = first * std::cos(angle) - second * std::sin(angle);
      head[p + kHalf] = second * std::cos(angle) + first * std::sin(angle);
    }
  }

  // The cache holds each token's keys, then its values.
  static Floats attend(const Layer& layer, Floats& cache, const Floats& x) {
    const int64_t position = std::ssize(cache) / (2 * kKvWidth);
    Floats qkv = layer.qkv * normalised(x, layer.attention_gain);
    for (int64_t h = 0; h < kHeads + kKvHeads; ++h) rotate(&qkv[h * kHeadSize], position);
    cache.insert(cache.end(), qkv.begin() + kWidth, qkv.end());
    Floats joined;
    for (int64_t h = 0; h < kHeads; ++h) {
      const float* keys = &cache[h / (kHeads / kKvHeads) * kHeadSize];
      const Floats mixed = attention(&qkv[h * kHeadSize], keys, keys + kKvWidth, kHeadSize,
                                     position + 1, 2 * kKvWidth);
      joined.insert(joined.end(), mixed.begin(), mixed.end());
    }
    return layer.attention_out * joined;
  }

  static Floats feed_forward(const Layer& layer, const Floats& x) {
    const Floats both = layer.forward_in * normalised(x, layer.forward_gain);
    Floats hidden(kHidden);
    for (int64_t j = 0; j < kHidden; ++j) {
      hidden[j] = both[j] / (1 + std::exp(-both[j])) * both[kHidden + j];
    }
    return layer.forward_out * hidden;
  }

  const Model& model_;
  Floats caches_[kLayers];
};

}  // namespace sample
