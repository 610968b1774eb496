// A depthwise and a pointwise convolution, chained on RGBA images with no repacking between them.
#include <stridegen/array.h>

#include <algorithm>

#include "images.h"
#include "sample.h"

using namespace sample;

namespace {

// Neither channel count is a multiple of 4, so both images have padding.
constexpr int64_t kBatch = 2, kChannels = 6, kFeatures = 9, kHeight = 13, kWidth = 18;
constexpr int64_t kPixels = kHeight * kWidth;

// A tensor has the stored shape of its layout: n, c / 4, h | w, c % 4.
sg::Array make_image(const sg::Context& ctx, int64_t channels) {
  return {ctx,
          {kBatch, (channels + 3) / 4, kHeight, kWidth, 4},
          sg::dtype_of<float>(),
          sg::Form::for_use_as(to_image_signature(), "Y")};
}

Floats plain_depthwise(const Floats& x, const Floats& filters) {
  Floats result(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t plane = i / kPixels;
    for (int tap = 0; tap < 9; ++tap) {
      const int64_t row = i % kPixels / kWidth + tap / 3 - 1;
      const int64_t column = i % kWidth + tap % 3 - 1;
      if (row < 0 || row >= kHeight || column < 0 || column >= kWidth) continue;
      result[i] +=
          x[plane * kPixels + row * kWidth + column] * filters[plane % kChannels * 9 + tap];
    }
  }
  return result;
}

Floats plain_pointwise(const Floats& x, const Floats& weights) {
  Floats result;
  for (int64_t b = 0; b < kBatch; ++b) {
    for (int64_t o = 0; o < kFeatures; ++o) {
      for (int64_t pixel = 0; pixel < kPixels; ++pixel) {
        const float* channels = &x[b * kChannels * kPixels + pixel];
        result.push_back(
            std::max(dot(&weights[o * kChannels], channels, kChannels, kPixels), 0.0F));
      }
    }
  }
  return result;
}

}  // namespace

int main() try {
  const sg::Context ctx(SAMPLE_DEVICE);
  const Floats x = random_values(kBatch * kChannels * kPixels);
  const Floats filters = random_values(kChannels * 9);
  const Floats weights = random_values(kFeatures * kChannels);

  const sg::Array input = make_image(ctx, kChannels);
  const sg::Array filtered = make_image(ctx, kChannels);
  const sg::Array mixed = make_image(ctx, kFeatures);
  const sg::Array y(ctx, {kBatch, kFeatures, kHeight, kWidth}, sg::dtype_of<float>());
  to_image(ctx, sg::Array::upload(ctx, {x.data(), {kBatch, kChannels, kHeight, kWidth}}), input);
  depthwise(ctx, input, sg::Array::upload(ctx, {filters.data(), {kChannels, 3, 3}}), filtered);
  pointwise(ctx, filtered, sg::Array::upload(ctx, {weights.data(), {kFeatures, kChannels}}), mixed);
  from_image(ctx, mixed, y);

  expect_close("Y", y.to_vector<float>(), plain_pointwise(plain_depthwise(x, filters), weights),
               1e-4);
  std::puts("The convolutions on images match plain loops on NCHW.");
} catch (const std::exception& failure) {
  return report(failure);
}
