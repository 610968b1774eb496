// What the sample programs share: made-up data, and the check of a result.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace sample {

using Floats = std::vector<float>;
using Bytes = std::vector<uint8_t>;

// Uniform between `low` and `high`, and the same in every run.
template <class T = float>
std::vector<T> random_values(int64_t count, double low = -1, double high = 1) {
  static std::mt19937 generator;
  std::uniform_real_distribution<double> draw(low, high);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(draw(generator));
  return values;
}

inline void expect(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("it is not so that " + claim);
}

template <class T>
void expect_close(const std::string& name, const std::vector<T>& actual,
                  const std::vector<T>& expected, double tolerance = 0) {
  expect(actual.size() == expected.size(), name + " has the expected size");
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!(std::abs(static_cast<double>(actual[i]) - expected[i]) <= tolerance)) {
      throw std::runtime_error(name + ": element " + std::to_string(i) + " is " +
                               std::to_string(actual[i]) + ", but should be " +
                               std::to_string(expected[i]));
    }
  }
}

inline float dot(const float* a, const float* b, int64_t count, int64_t b_step = 1) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += static_cast<double>(a[i]) * b[i * b_step];
  return static_cast<float>(total);
}

// One query's softmax attention over `tokens` keys and values, which lie `step` floats apart.
inline Floats attention(const float* query, const float* keys, const float* values, int64_t size,
                        int64_t tokens, int64_t step) {
  Floats weights(tokens);
  float total = 0;
  for (int64_t t = 0; t < tokens; ++t) {
    weights[t] = std::exp(dot(query, keys + t * step, size) / std::sqrt(static_cast<float>(size)));
    total += weights[t];
  }
  Floats mixed(size);
  for (int64_t p = 0; p < size; ++p)
    mixed[p] = dot(weights.data(), values + p, tokens, step) / total;
  return mixed;
}

// For main: the exit status after a failure.
inline int report(const std::exception& failure) {
  std::fprintf(stderr, "error: %s\n", failure.what());
  return 1;
}

}  // namespace sample
