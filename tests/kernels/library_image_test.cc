// The filters of std/image.te.
#include <algorithm>

#include "tests/kernels/formulas.h"

namespace stridegen::test {
namespace {

LoadedKernel filter(const std::string& instance) { return from_library("image", instance); }

// A result that is rounded to the nearest, from arithmetic with a small error of its own.
constexpr double rounding = 0.51;

TEST(Library, Resizing) {
  constexpr int64_t h = 6;
  constexpr int64_t w = 25;
  const View x = fine({h, w, 3}, Form::pitched, u8);
  const Elements in(x);
  for (const Shape& shape : {Shape{4, 11, 3}, Shape{13, 40, 3}}) {
    const View y = random(u8, shape);
    expect_right(filter("resize_nearest<u8, 3>"), {x, y});
    expect_formula<3>(y, 0, [&](int64_t i, int64_t j, int64_t c) {
      return in(i * h / shape[0], j * w / shape[1], c);
    });

    // The weight of an old pixel falls from 1 to 0 over the distance to its neighbour.
    const auto tent = [](double old_at, double new_at, double from, double to) {
      const double centre = std::clamp((new_at + 0.5) * from / to - 0.5, 0.0, from - 1);
      return std::max(1 - std::abs(centre - old_at), 0.0);
    };
    expect_right(filter("resize_bilinear<u8, 3>"), {x, y});
    expect_formula<3>(y, rounding, [&](int64_t i, int64_t j, int64_t c) {
      return sum(h * w, [&](int64_t p) {
        const int64_t row = p / w;
        return tent(row, i, h, shape[0]) * tent(p % w, j, w, shape[1]) * in(row, p % w, c);
      });
    });
  }
}

// `bell` gives the weight at a squared distance, up to a factor.
void expect_blur_of_radius_2(const View& x, const View& y, double (*bell)(double)) {
  const auto weight = [&](int64_t t) {
    return bell(std::pow(t / 5 - 2, 2) + std::pow(t % 5 - 2, 2));
  };
  expect_formula<3>(y, is_float(x.type) ? 1e-5 : rounding,
                    [&, in = Elements(x)](int64_t i, int64_t j, int64_t c) {
                      const auto term = [&](int64_t t) {
                        return weight(t) * in(mirrored(i + t / 5 - 2, x.shape[0]),
                                              mirrored(j + t % 5 - 2, x.shape[1]), c);
                      };
                      return sum(25, term) / sum(25, weight);
                    });
}

TEST(Library, Blurs) {
  for (const auto& [type, channels] : {std::pair(u8, 3), {f32, 1}}) {
    const std::string arguments = "<" + to_string(type) + ", " + std::to_string(channels) + ", 2>";
    for (const Shape& shape : {Shape{7, 40, channels}, Shape{2, 1, channels}}) {
      SCOPED_TRACE(arguments);
      const View x = fine(shape, Form::pitched, type);
      const View y = random(type, shape);
      expect_right(filter("box_blur" + arguments), {x, y});
      expect_blur_of_radius_2(x, y, [](double) { return 1.0; });
      expect_right(filter("gaussian_blur" + arguments), {1.5, x, y});
      expect_blur_of_radius_2(x, y, [](double squared) { return std::exp(-squared / 4.5); });
    }
  }
}

TEST(Library, Median) {
  const View x = fine({5, 40, 3}, Form::pitched, u8);
  const View y = random(u8, x.shape);
  expect_right(filter("median_blur<u8, 3, 1>"), {x, y});
  expect_formula<3>(y, 0, [in = Elements(x)](int64_t i, int64_t j, int64_t c) {
    Numbers taps(9);
    for (int t = 0; t < 9; ++t)
      taps[t] = in(repeated(i + t / 3 - 1, 5), repeated(j + t % 3 - 1, 40), c);
    std::ranges::sort(taps);
    return taps[4];
  });
}

// The references derive BT.601's matrices from the weights of red and blue.
TEST(Library, ColourConversions) {
  constexpr double red = 0.299;
  constexpr double blue = 0.114;
  constexpr double green = 1 - red - blue;
  const View x = random(u8, {5, 40, 3}, Form::last_reversed, Data::edges);
  const Elements in(x);
  const auto luma = [&](int64_t i, int64_t j) {
    return red * in(i, j, 0) + green * in(i, j, 1) + blue * in(i, j, 2);
  };

  const View gray = random(u8, {5, 40});
  expect_right(filter("rgb_to_gray"), {x, gray});
  expect_formula<2>(gray, rounding, luma);

  const View y = random(u8, x.shape);
  expect_right(filter("rgb_to_ycbcr"), {x, y});
  expect_formula<3>(y, rounding, [&](int64_t i, int64_t j, int64_t c) {
    return std::array{luma(i, j), 128 + (in(i, j, 2) - luma(i, j)) / (2 - 2 * blue),
                      128 + (in(i, j, 0) - luma(i, j)) / (2 - 2 * red)}[c];
  });
  expect_right(filter("ycbcr_to_rgb"), {x, y});
  expect_formula<3>(y, rounding, [&](int64_t i, int64_t j, int64_t c) {
    const double r = in(i, j, 0) + (in(i, j, 2) - 128) * (2 - 2 * red);
    const double b = in(i, j, 0) + (in(i, j, 1) - 128) * (2 - 2 * blue);
    return std::clamp(std::array{r, (in(i, j, 0) - red * r - blue * b) / green, b}[c], 0.0, 255.0);
  });
}

TEST(Library, ChannelsAndPlanes) {
  const View swapped = random(u8, {1, 2, 4});
  expect_right(filter("swap_red_blue<u8, 4>"),
               {filled(u8, {1, 2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}), swapped});
  expect_numbers(swapped, {3, 2, 1, 4, 7, 6, 5, 8});

  const View x = fine({5, 40, 3}, Form::pitched, u8);
  const View planes = fine({3, 5, 40});
  expect_right(filter("to_planes<f32, 3>"), {x, planes});
  expect_formula<3>(planes, 1e-6, [in = Elements(x)](int64_t c, int64_t i, int64_t j) {
    return in(i, j, c) / 255;
  });
  const View back = random(u8, x.shape);
  expect_right(filter("from_planes<f32, 3>"), {planes, back});
  expect_numbers(back, x.numbers());

  const View limited = random(u8, {1, 2, 3});
  expect_right(filter("from_planes<f32, 3>"),
               {filled(f32, {3, 1, 2}, {-1, 2, NAN, 0.25, 0.999, 0.001}), limited});
  expect_numbers(limited, {0, 0, 255, 255, 64, 0});
}

}  // namespace
}  // namespace stridegen::test
