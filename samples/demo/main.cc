// A tour: the same four kernels, on views, on the CPU and on each device.
//
//   stridegen_demo OUTPUT.png [INPUT.png]
#include <stridegen/array.h>

#include <algorithm>
#include <chrono>

#include "demo_cpu/blur.h"
#include "demo_cpu/matmul.h"
#include "demo_cpu/scale.h"
#include "demo_cpu/softmax.h"
#include "demo_opencl/blur.h"
#include "demo_opencl/matmul.h"
#include "demo_opencl/scale.h"
#include "demo_opencl/softmax.h"
#include "demo_vulkan/blur.h"
#include "demo_vulkan/matmul.h"
#include "demo_vulkan/scale.h"
#include "demo_vulkan/softmax.h"
#include "picture.h"
#include "sample.h"

using namespace sample;

namespace {

constexpr DLDataType kF32 = sg::dtype_of<float>();

// A signature lets one piece of code call a kernel for any target.
struct Target {
  const char* device;
  const sg_signature *blur, *softmax, *matmul, *scale;
};

// The best of a few runs, since the first builds a device's shaders.
template <class Work>
double milliseconds(const Work& work) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::milli> best = std::chrono::hours(1);
  for (int run = 0; run < 3; ++run) {
    const Clock::time_point start = Clock::now();
    work();
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  return best.count();
}

// Runs both, and checks the kernel's `result` against what the plain loops return.
template <class Kernel, class Loops>
void race(const char* title, const sg::Array& result, const Kernel& kernel, const Loops& loops) {
  Floats expected;
  const double kernel_time = milliseconds([&] {
    kernel();
    result.context().sync();
  });
  const double loops_time = milliseconds([&] { expected = loops(); });
  expect_close(title, result.to_vector<float>(), expected,
               1e-4 * *std::max_element(expected.begin(), expected.end()));
  std::printf("  %-52s %7.2f ms, plain loops %7.2f ms\n", title, kernel_time, loops_time);
}

// The middle half of each axis.
sg::Array crop(const sg::Array& picture) {
  const int64_t height = picture.shape()[0];
  const int64_t width = picture.shape()[1];
  return picture.slice(0, height / 4, height - height / 4).slice(1, width / 4, width - width / 4);
}

Bytes plain_blur(const Bytes& pixels, int64_t height, int64_t width) {
  constexpr int kTaps[] = {1, 4, 6, 4, 1};
  Bytes blurred(pixels.size());
  for (int64_t i = 0; i < height * width * 4; ++i) {
    int total = 128;
    for (int dy = 0; dy < 5; ++dy) {
      for (int dx = 0; dx < 5; ++dx) {
        const int64_t y = std::clamp<int64_t>(i / 4 / width + dy - 2, 0, height - 1);
        const int64_t x = std::clamp<int64_t>(i / 4 % width + dx - 2, 0, width - 1);
        total += kTaps[dy] * kTaps[dx] * pixels[(y * width + x) * 4 + i % 4];
      }
    }
    blurred[i] = total / 256;
  }
  return blurred;
}

sg::Array blur_a_crop(const sg::Context& ctx, const Target& target, const sg::Array& picture) {
  const sg::Array sharp = crop(ctx.is_cpu() ? picture : picture.copy(ctx));
  const sg::Array result = picture.copy(ctx, sg::Form::separated({1}));
  ctx.call(target.blur, sharp, crop(result));

  const int64_t height = sharp.shape()[0];
  const int64_t width = sharp.shape()[1];
  const sg::Array expected = picture.detach();
  const Bytes blurred = plain_blur(sharp.to_vector<uint8_t>(), height, width);
  crop(expected).copy_from({blurred.data(), sharp.shape()});
  expect_close("blur", result.to_vector<uint8_t>(), expected.to_vector<uint8_t>());
  std::printf("  blur of a %ldx%ld crop, with rows %ld bytes apart\n", width, height,
              sharp.tensor().strides[0]);
  return result.copy(picture.context());
}

void softmax_of_a_transpose(const sg::Context& ctx, const Target& target) {
  constexpr int64_t n = 1000;
  const Floats x = random_values(n * n, -8, 8);
  const sg::Array transposed = sg::Array::upload(ctx, {x.data(), {n, n}}).permute({1, 0});
  const sg::Array y(ctx, {n, n}, kF32);
  const auto loops = [&] {
    Floats rows(n * n);
    for (int64_t i = 0; i < n; ++i) {
      float peak = -INFINITY;
      float total = 0;
      for (int64_t j = 0; j < n; ++j) peak = std::max(peak, x[j * n + i]);
      for (int64_t j = 0; j < n; ++j) total += rows[i * n + j] = std::exp(x[j * n + i] - peak);
      for (int64_t j = 0; j < n; ++j) rows[i * n + j] /= total;
    }
    return rows;
  };
  race(
      "softmax of a transposed 1000x1000", y, [&] { ctx.call(target.softmax, transposed, y); },
      loops);
}

void matmul_of_views(const sg::Context& ctx, const Target& target) {
  constexpr int64_t n = 300;
  const Floats a = random_values(n * n);
  const Floats b = random_values(n * 2 * n);
  const sg::Array transposed = sg::Array::upload(ctx, {a.data(), {n, n}}).permute({1, 0});
  const sg::Array odd_columns =
      sg::Array::upload(ctx, {b.data(), {n, 2 * n}}).slice(1, 1, 2 * n, 2);
  const sg::Array c(ctx, {n, n}, kF32);
  const auto loops = [&] {
    Floats product(n * n);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t k = 0; k < n; ++k) {
        for (int64_t j = 0; j < n; ++j) product[i * n + j] += a[k * n + i] * b[(k * n + j) * 2 + 1];
      }
    }
    return product;
  };
  race(
      "matmul of a transposed and a sliced 300x300", c,
      [&] { ctx.call(target.matmul, transposed, odd_columns, c); }, loops);
}

void refuse_a_misaligned_view(const sg::Context& ctx, const Target& target) {
  const Floats values = random_values(100);
  const sg::Array x = sg::Array::upload(ctx, {values.data(), {100}});
  const sg::Array y(ctx, {99}, kF32);
  ctx.call(target.scale, 1.0F, x.slice(0, 0, 99), y);
  sg_status status = SG_OK;
  try {
    ctx.call(target.scale, 2.0F, x.slice(0, 1, 100), y);
  } catch (const sg::Error& refusal) {
    status = refusal.status();
    std::printf("  a misaligned view is refused:\n    %s\n", refusal.what());
  }
  expect(status == SG_ERR_ALIGN, "a misaligned view is refused");
  expect_close("the output after a refusal", y.to_vector<float>(),
               Floats(values.begin(), values.end() - 1));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) {
    std::fputs("usage: stridegen_demo OUTPUT.png [INPUT.png]\n", stderr);
    return 2;
  }
  const sg::Array picture = argc == 3 ? read_png(argv[2]) : make_test_card();
  const Target targets[] = {
      {"cpu", cpu_blur_signature(), cpu_softmax_signature(), cpu_matmul_signature(),
       cpu_scale_signature()},
      {"opencl", opencl_blur_signature(), opencl_softmax_signature(), opencl_matmul_signature(),
       opencl_scale_signature()},
      {"vulkan", vulkan_blur_signature(), vulkan_softmax_signature(), vulkan_matmul_signature(),
       vulkan_scale_signature()},
  };
  for (const Target& target : targets) {
    std::printf("%s\n", target.device);
    const sg::Context ctx(target.device);
    const sg::Array blurred = blur_a_crop(ctx, target, picture);
    if (ctx.is_cpu()) write_png(argv[1], blurred);
    softmax_of_a_transpose(ctx, target);
    matmul_of_views(ctx, target);
    refuse_a_misaligned_view(ctx, target);
  }
  std::printf("Every result matches plain loops. The blurred picture is %s\n", argv[1]);
} catch (const std::exception& failure) {
  return report(failure);
}
