// Turns a camera's NV12 frame into a network's input image, and checks each stage against plain
// loops. The stages are only enqueued: nothing waits until a result is read.
#include <stridegen/array.h>

#include <algorithm>

#include "camera.h"
#include "sample.h"

using namespace sample;

namespace {

constexpr int64_t kHeight = 360, kWidth = 600, kPitch = 640;  // of the frame
constexpr int64_t kSide = 224;                                // of the network's input

// A dim, noisy gradient. The rows of luma come first, then half as many of interleaved U, V.
Bytes make_frame() {
  Bytes frame = random_values<uint8_t>(kHeight * 3 / 2 * kPitch, 0, 30);
  for (int64_t i = 0; i < std::ssize(frame); ++i) {
    const int64_t y = i / kPitch, x = i % kPitch;
    frame[i] += y < kHeight ? (x + y) / 8 : 90 + x / 12;
  }
  return frame;
}

Bytes plain_nv12_to_rgb(const Bytes& frame) {
  Bytes rgb;
  for (int64_t y = 0; y < kHeight; ++y) {
    for (int64_t x = 0; x < kWidth; ++x) {
      const uint8_t* chroma = &frame[(kHeight + y / 2) * kPitch + x / 2 * 2];
      const int luma = 298 * (frame[y * kPitch + x] - 16) + 128;
      const int u = chroma[0] - 128, v = chroma[1] - 128;
      for (const int value : {luma + 409 * v, luma - 100 * u - 208 * v, luma + 516 * u}) {
        rgb.push_back(std::clamp(value >> 8, 0, 255));
      }
    }
  }
  return rgb;
}

// The new picture is smaller, so no neighbour falls outside the old one.
Bytes plain_resize(const Bytes& rgb) {
  Bytes resized(kSide * kSide * 3);
  for (int64_t i = 0; i < std::ssize(resized); ++i) {
    const int64_t y = i / 3 / kSide, x = i / 3 % kSide;
    double top = 0, left = 0;
    const double down = std::modf((y + 0.5) * kHeight / kSide - 0.5, &top);
    const double right = std::modf((x + 0.5) * kWidth / kSide - 0.5, &left);
    const uint8_t* upper = &rgb[static_cast<int64_t>(top * kWidth + left) * 3 + i % 3];
    const uint8_t* lower = upper + kWidth * 3;
    resized[i] = std::lround((1 - down) * ((1 - right) * upper[0] + right * upper[3]) +
                             down * ((1 - right) * lower[0] + right * lower[3]));
  }
  return resized;
}

Bytes plain_equalise(Bytes rgb) {
  int64_t counts[3][256] = {};
  for (size_t i = 0; i < rgb.size(); ++i) ++counts[i % 3][rgb[i]];
  for (auto& channel : counts) {
    for (int value = 1; value < 256; ++value) channel[value] += channel[value - 1];
  }
  for (size_t i = 0; i < rgb.size(); ++i) rgb[i] = counts[i % 3][rgb[i]] * 255 / (kSide * kSide);
  return rgb;
}

Floats plain_normalise(const Bytes& rgb) {
  constexpr float kMean[] = {0.485, 0.456, 0.406}, kDeviation[] = {0.229, 0.224, 0.225};
  Floats rgba(rgb.size() / 3 * 4);
  for (size_t i = 0; i < rgb.size(); ++i) {
    rgba[i / 3 * 4 + i % 3] = (rgb[i] / 255.0F - kMean[i % 3]) / kDeviation[i % 3];
  }
  return rgba;
}

}  // namespace

int main() try {
  const sg::Context ctx(SAMPLE_DEVICE);
  const Bytes frame = make_frame();
  const sg::Array planes =
      sg::Array::upload(ctx, {frame.data(), {kHeight * 3 / 2, kPitch}}).slice(1, 0, kWidth);
  const sg::Array luma = planes.slice(0, 0, kHeight);
  const sg::Array chroma =
      planes.slice(0, kHeight, kHeight * 3 / 2).reshape({kHeight / 2, kWidth / 2, 2});

  const sg::Form pitched = sg::Form::separated({1});
  const sg::Array rgb(ctx, {kHeight, kWidth, 3}, sg::dtype_of<uint8_t>(), pitched);
  const sg::Array resized(ctx, {kSide, kSide, 3}, sg::dtype_of<uint8_t>(), pitched);
  const sg::Array equalised(ctx, {kSide, kSide, 3}, sg::dtype_of<uint8_t>(), pitched);
  const sg::Array image(ctx, {1, kSide, kSide, 4}, sg::dtype_of<float>(),
                        sg::Form::for_use_as(normalise_signature(), "Y"));
  nv12_to_rgb(ctx, luma, chroma, rgb);
  resize(ctx, rgb, resized);
  equalise(ctx, resized, equalised);
  normalise(ctx, equalised, image);

  // Each reference starts from the kernels' own previous stage, since a resize may round either
  // way.
  const auto bytes = [](const sg::Array& array) { return array.to_vector<uint8_t>(); };
  expect_close("nv12_to_rgb", bytes(rgb), plain_nv12_to_rgb(frame));
  expect_close("resize", bytes(resized), plain_resize(bytes(rgb)), 1);
  expect_close("equalise", bytes(equalised), plain_equalise(bytes(resized)));
  expect_close("normalise", image.to_vector<float>(), plain_normalise(bytes(equalised)), 1e-5);
  std::puts("Every stage matches plain loops.");
} catch (const std::exception& failure) {
  return report(failure);
}
