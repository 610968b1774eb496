// A fused QKV projection with a LoRA update, whose outputs are column blocks of one array.
#include <stridegen/array.h>

#include "lora.h"
#include "sample.h"

using namespace sample;

int main() try {
  constexpr int64_t kTokens = 19, kWidth = 96, kSize = 40, kRank = 4;
  constexpr float kAlpha = 0.25;
  const Floats x = random_values(kTokens * kWidth);
  const Floats w = random_values((3 * kSize + kRank) * kWidth);
  const Floats up = random_values(kSize * kRank);

  const sg::Context ctx(SAMPLE_DEVICE);
  const sg::Array qkv(ctx, {kTokens, 3, kSize}, sg::dtype_of<float>());
  qkv_lora(ctx, sg::Array::upload(ctx, {x.data(), {kTokens, kWidth}}),
           sg::Array::upload(ctx, {w.data(), {3 * kSize + kRank, kWidth}}),
           sg::Array::upload(ctx, {up.data(), {kSize, kRank}}), kAlpha, qkv.at(1, 0), qkv.at(1, 1),
           qkv.at(1, 2));

  Floats expected;
  for (int64_t token = 0; token < kTokens; ++token) {
    Floats all(3 * kSize + kRank);
    for (size_t j = 0; j < all.size(); ++j)
      all[j] = dot(&x[token * kWidth], &w[j * kWidth], kWidth);
    for (int64_t j = 0; j < kSize; ++j)
      all[j] += kAlpha * dot(&all[3 * kSize], &up[j * kRank], kRank);
    expected.insert(expected.end(), all.begin(), all.end() - kRank);
  }
  expect_close("Q, K and V", qkv.to_vector<float>(), expected, 1e-4);
  std::puts("Q, K and V match plain loops.");
} catch (const std::exception& failure) {
  return report(failure);
}
