// Interleaved channels and boundary conditions, at widths on both sides of each vector length.
#include <fmt/format.h>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

std::vector<Sizes> pictures(int64_t radius = 0) {
  std::vector<Sizes> sizes;
  for (const auto& [h, w] : {std::pair(1, 1), {2, 3}, {3, 19}, {2, 64}, {11, 69}, {2, 150}})
    sizes.push_back({{"h", h}, {"w", w}, {"r", radius}});
  return sizes;
}

TEST(Pixels, ChannelsAreInterleavedAndSeparated) {
  for (const auto& [type, channels] :
       {std::pair("u8", 3), {"u8", 4}, {"i16", 2}, {"f32", 3}, {"u8", 6}}) {
    expect_all_right(fmt::format("type T = {}\nconst C = {}\n", type, channels) + R"(
      kernel pack(X: T[C, h, w], out Y: T[h, w, C]) { Y[y, x, c] = X[c, y, x] }
      kernel swap(X: T[h, w, C], out Y: T[h, w, C]) { Y[y, x, c] = X[y, x, C - 1 - c] }
      kernel ends(X: T[h, w, C], out Y: T[h, w]) { Y[y, x] = max(X[y, x, 0], X[y, w - 1 - x, 1]) }
      kernel blend(X: T[h, w, C], Z: T[h, w, C], Gain: T[C], out Y: T[h, w, C]) {
        Y[y, x, c] = X[y, x, c] * Gain[c] + Z[y, x, c] * X[y, x, C - 1]
      }
      kernel mosaic(X: T[h, w + 1], out Y: T[h, w, C]) {
        Y[y, x, c] = select(c == 0, X[y, x], select((x + y + c) % 2 == 0, X[y, x + 1], 7))
      })",
                     pictures(), Data::coarse, 1);
  }
}

const std::pair<const char*, const char*> borders[] = {
    {"clamped", "X[y, clamp(i, 0, w - 1), c]"},
    {"reflected", "X[y, clamp(w - 1 - abs(w - 1 - abs(i)), 0, w - 1), c]"},
    {"mirrored",
     "X[y, clamp(select(i < 0, -1 - i, select(i >= w, 2 * w - 1 - i, i)), 0, w - 1), c]"},
    {"periodic", "X[y, i % w, c]"},
    {"shifted_periodic", "X[y, (i + w) % w, c]"},
    {"zero", "select(0 <= i < w, X[y, i, c], 0)"},
    {"negated_zero", "select(i < 0 || i >= w, 0, X[y, i, c])"},
};

std::string window_sums(const std::string& radius, int channels) {
  std::string source;
  for (const auto& [name, tap] : borders) {
    source += fmt::format(R"(
      def {0}_at(y, i, c) = {1}
      kernel {0}(r: i64, X: u8[h, w, {3}], out Y: i32[h, w, {3}]) {{
        require 0 <= r <= 50
        Y[y, x, c] = sum[d < 2, t < 2 * {2} + 1](i32({0}_at(max(y - d, 0), x + t - {2}, c)))
      }})",
                          name, tap, radius, channels);
  }
  return source;
}

TEST(Pixels, WindowsOfAnyRadiusOverInterleavedChannels) {
  const std::string source = R"(
    def mirrored(i) = clamp(w - 1 - abs(w - 1 - abs(i)), 0, w - 1)
    kernel erode(r: i64, X: u8[h, w, 3], out Y: u8[h, w, 3]) {
      Y[y, x, c] = min[a < 2 * r + 1, b < 2 * r + 1](X[clamp(y + a - r, 0, h - 1), mirrored(x + b - r), c])
    }
    kernel echo(r: i64, X: f32[h, w, 2], out Y: f32[h, w, 2]) {
      Y[y, x, c] = sum[b < 2 * r + 1](select(0 <= x + b - r < w, X[y, x + b - r, c], 0))
    })";
  for (const int64_t radius : {-1, 2, 9})
    expect_all_right(source, pictures(radius), Data::coarse, 1);
}

TEST(PixelsOnCpu, WhatChannelsShareIsNotStored) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(L: u8[h, w], out Y: u8[h, w, 3]) {
      let Luma[y < h, x < w] = 298 * (i32(L[y, x]) - 16)
      Y[y, x, c] = u8(clamp((Luma[y, x] + 900 * i32(c)) >> 8, 0, 255))
    })")["f"];
  EXPECT_EQ(expect_right(kernel, {random(u8, {3, 70}), random(u8, {3, 70, 3})}).scratch_bytes, 0);
}

// As in a Bayer mosaic: the top and bottom edges then affect only some lanes of a row.
TEST(Pixels, TheRowDependsOnTheParityOfTheColumn) {
  expect_all_right(R"(
    def left(x) = clamp(x - 1, 0, w - 1)
    kernel above(X: f32[h, w], out Y: f32[h, w]) { Y[y, x] = X[clamp(y - 1 + x % 2, 0, h - 1), left(x)] }
    kernel below(X: u8[h, w], out Y: u8[h, w]) { Y[y, x] = X[min(y + x % 2, h - 1), x] }
    kernel chosen(X: f32[h, w], out Y: f32[h, w]) { Y[y, x] = select(y + x % 2 >= 2, X[y, left(x)], 7) })",
                   pictures(), Data::coarse, 1);
}

TEST(Pixels, EachBoundaryConditionWithAConstantRadius) {
  for (const int channels : {1, 3})
    expect_all_right(window_sums("2", channels), pictures(), Data::coarse, 1);
}

TEST(Pixels, EachBoundaryConditionWithARunTimeRadius) {
  const std::string source =
      replaced(replaced(replaced(window_sums("r", 1), ", c]", "]"), ", 1]", "]"), ", c)", ")");
  for (const int64_t radius : {0, 5, 40})
    expect_all_right(source, pictures(radius), Data::coarse, 1);
}

// A gather takes a load for each lane, so it would show as a vector of subscripts.
TEST(PixelsOnCpu, NoVectorMeetsABoundaryCondition) {
  driver::Options options = target_options();
  options.emit = {driver::Emit::tir};
  options.tir_after = "vectorize";
  const std::string run_time =
      replaced(replaced(replaced(window_sums("r", 1), ", c]", "]"), ", 1]", "]"), ", c)", ")");
  for (const std::string& source : {window_sums("2", 3), run_time}) {
    const std::string ir = driver::compile(source, options)[0].bytes;
    EXPECT_NE(ir.find("for edge <"), std::string::npos);
    for (const char* gather : {"max(ramp(", "min(ramp(", "abs(ramp(", ") % x"})
      EXPECT_EQ(ir.find(gather), std::string::npos) << gather;
  }
}

// The last vector of a row may overlap the one before it only if that changes nothing.
TEST(Pixels, AStencilMayUpdateItsOutputOrRunInPlace) {
  const Library& library = compiled(R"(
    def near(x) = X[max(x - 1, 0)] + X[min(x + 1, n - 1)] + X[max(x - 2, 0)]
    kernel adds(X: u8[n], inout Y: u8[n]) { Y[x] = Y[x] + near(x) }
    kernel in_place(X: u8[n], Z: u8[n], out Y: u8[n]) { Y[x] = Z[x] + near(x) })");
  for (const int64_t n : {40, 101, 203}) {
    const View y = random(u8, {n});
    expect_right(library["adds"], {random(u8, {n}), y});
    expect_right(library["in_place"], {random(u8, {n}), y, y});
  }
}

TEST(Pixels, UpsamplingKeepsItsPhaseBesideABorder) {
  expect_all_right(R"(
    kernel f(X: u8[h, w], out Y: u8[h, 2 * w]) {
      Y[y, x] = u8((3 * i32(X[y, x / 2]) + i32(X[y, clamp(x / 2 - 1 + 2 * (x % 2), 0, w - 1)])
                    + i32(X[y, clamp((x - 3) / 2, 0, w - 1)]) + 2) / 5)
    })",
                   pictures(), Data::coarse, 1);
}

TEST(PixelsOnCpu, SchedulesMayVectorizeTwoLoops) {
  expect_all_right(R"(
    kernel both(X: u8[h, w, 3] strided, out Y: u8[h, w, 3] strided) { Y[y, x, c] = X[y, x, 2 - c] + u8(c) }
    schedule both on cpu { Y.split(x, xo, xi, 16).vectorize(xi).vectorize(c) }
    kernel unrolled(X: u8[3, h, w], out Y: u8[h, w, 3]) { Y[y, x, c] = X[c, y, x] }
    schedule unrolled on cpu { Y.split(x, xo, xi, 16).vectorize(xi).unroll(c) }
    kernel turned(X: u8[w, h, 4], out Y: u8[h, w, 4]) { Y[y, x, c] = X[x, y, c] }
    schedule turned on cpu { Y.split(y, yo, yi, 4).split(x, xo, xi, 4).transpose(yi).vectorize(xi).vectorize(c) }
    kernel sums(X: u8[h, w, 4], out Y: i32[h, 4]) { Y[y, c] = sum[x < w](i32(X[y, x, c])) }
    schedule sums on cpu { Y.split(x, xo, xi, 8).reorder(xo, xi, c).vectorize(xi).vectorize(c) })",
                   pictures(), Data::coarse, 4);
  expect_error(R"(kernel f(X: u8[h, w], out Y: u8[h, w]) { Y[y, x] = X[y, x] }
                  schedule f on cpu { Y.split(y, yo, yi, 8).split(x, xo, xi, 64).vectorize(yi).vectorize(xi) })",
               2, "512 lanes together 256");
  expect_error(R"(kernel f(X: i32[4, w], out Y: i32[4, w]) {
                    let S[y < 4, x < w] scan(x, i32) = X[y, x] + select(x > 0, S[y, x - 1], 0)
                    Y[y, x] = S[y, x] }
                  schedule f on cpu { S.split(x, xo, xi, 8).vectorize(xi).vectorize(y) })",
               4, "vectorized already");
}

// Coarse coordinates take the fast path, also at the last pixel, where a word would end past the
// picture. The others include NaN, infinities and values that wrap when 1 is added.
TEST(Pixels, ResamplingReadsNeighboursTogether) {
  const std::string source = R"(
    def column(s, d) = clamp(i64(floor(s)) + d, 0, w - 1)
    kernel colour(X: u8[h, w, 3], S: f32[n], out Y: i32[h, n, 3]) {
      Y[y, x, c] = 3 * i32(X[y, column(9 * S[x], 0), c]) + i32(X[y, column(9 * S[x], 1), c])
    }
    kernel view(X: u8[h, w] strided, S: f32[n], out Y: i32[h, n]) {
      Y[y, x] = sum[d < 3](i32(d + 1) * i32(X[y, column(9 * S[x], d)]))
    }
    kernel warp(X: f32[h, w], S: f32[n], T: f32[n], out Y: f32[n]) {
      let Row[x < n] = clamp(i64(T[x]), 0, h - 1)
      Y[x] = X[Row[x], column(S[x] + f32(x), 0)] - X[Row[x], column(S[x] + f32(x), 1)]
    }
    kernel upsample(X: f32[h, w], out Y: f32[h, n]) {
      Y[y, x] = X[y, column(0.25 * f32(x) - 1, 0)] - 2 * X[y, column(0.25 * f32(x) - 1, 1)]
    }
    kernel zero_border(X: i16[h, w], S: f32[n], out Y: i16[h, n]) {
      Y[y, x] = select(0 <= i64(9 * S[x]) < w, X[y, i64(9 * S[x])], 7)
              + select(0 <= i64(9 * S[x]) + 1 < w, X[y, i64(9 * S[x]) + 1], 0)
    })";
  for (const Data data : {Data::coarse, Data::edges}) {
    expect_all_right(source, {{{"h", 3}, {"w", 13}, {"n", 70}}, {{"h", 1}, {"w", 1}, {"n", 64}}},
                     data, 2);
  }
}

// Whole vectors of the first call lie in the interior, where the clamps are dropped. The second
// call's are far outside, where a test for the interior must not read through a dropped clamp.
TEST(Pixels, TheInteriorOfAWarpNeedsNoClamps) {
  const Library& library = compiled(R"(
    def at(s, d) = clamp(i64(floor(s)) + d, 0, w - 1)
    kernel colour(X: u8[w, 3], S: f32[n], out Y: i32[n, 3]) {
      Y[x, c] = 3 * i32(X[at(S[x], 0), c]) + i32(X[at(S[x], 1), c])
    }
    kernel nested(X: f32[w], S: f32[n], out Y: f32[n]) {
      Y[x] = X[at(X[at(S[x], 0)], 0)] - X[at(X[at(S[x], 0)], 1)]
    })");
  for (const long double first : {-0.5L, 1e6L}) {
    std::vector<long double> places;
    for (int x = 0; x < 161; ++x) places.push_back(first + x / 8.0L);
    const View s = vector_of(f32, places);
    expect_right(library["colour"], {random(u8, {20, 3}), s, random(i32, {161, 3})});
    expect_right(library["nested"], {random(f32, {20}), s, random(f32, {161})});
  }
}

TEST(Pixels, ChannelsAreMixedOnAnyView) {
  expect_all_right(R"(
    kernel f(P: f32[n, 3] strided, M: f32[3, 3] strided, out Y: f32[n, 3] strided) {
      Y[i, r] = sum[c < 3](M[r, c] * P[i, c])
    })",
                   {{{"n", 37}}});
}

// Without mask registers, a short row shifts its last register back, unless it may run in place.
TEST(Pixels, ShortRowsOfEachLength) {
  const Library& library = compiled(R"(
    kernel pool(X: f32[2 * h, 2 * w], out Y: f32[h, w]) {
      Y[y, x] = sum[i < 2, j < 2](X[2 * y + i, 2 * x + j])
    }
    kernel scale(X: f32[h, w], G: f32[h], out Y: f32[h, w]) { Y[y, x] = X[y, x] * G[y] })");
  for (const int64_t width : {3, 7, 8, 9, 14, 33, 64, 65}) {
    expect_right(library["pool"], {random(f32, {4, 2 * width}), random(f32, {2, width})});
    const View x = random(f32, {2, width});
    expect_right(library["scale"], {x, random(f32, {2}), x});
  }
}

TEST(Pixels, AHugeCoordinateReadsNothingWhereOneGatherGuardsAnother) {
  const Library& library = compiled(R"(
    def at(i) = i32(select(0 <= i < n, P[i], 3))
    kernel f(S: f32[n], P: u8[n], out Y: i32[n]) {
      Y[x] = select(at(i64(S[x]) - 1) < at(i64(S[x])), at(i64(S[x]) + 1), 3)
    })");
  expect_right(library["f"], {uniform(f32, {70}, -2e10), random(u8, {70}), random(i32, {70})});
}

TEST(Pixels, SeparableWindowsTakeTwoPasses) {
  const std::string source = R"(
    kernel erode(X: u8[h, w], out Y: u8[h, w]) {
      Y[y, x] = min[i < 5, j < 7](X[clamp(y + i - 2, 0, h - 1), clamp(x + j - 3, 0, w - 1)])
    }
    def padded(y, x) = select(0 <= y < h && 0 <= x < w, X[y, x], 0)
    kernel box(r: i64, X: f32[h, w], out Y: f32[h, w]) {
      require -1 <= r <= 50
      Y[y, x] = sum[i < 2 * r + 1](sum[j < 2 * r + 1](padded(y + i - r, x + j - r)))
    })";
  expect_all_right(source, pictures(2), Data::coarse, 1);
  expect_all_right(source, {{{"h", 2}, {"w", 3}, {"r", -1}}, {{"h", 2}, {"w", 0}, {"r", 1}}},
                   Data::coarse, 1);
}

TEST(Pixels, RotationsNearestNeighboursAndPairs) {
  expect_all_right(R"(
    kernel rotate(X: u8[h, w, 3], out Y: u8[w, h, 3]) { Y[y, x, c] = X[h - 1 - x, y, c] }
    kernel nearest(X: u8[h, w, 4], out Y: u8[w, h + 3, 4]) {
      Y[y, x, c] = X[min(y * h / w, h - 1), min(x * w / (h + 3), w - 1), c]
    }
    kernel pairs(X: f32[h, 2 * w], out Y: f32[h, 2 * w]) {
      Y[y, x] = select(x % 2 == 0, -X[y, x + 1], X[y, x - 1])
    })",
                   pictures(), Data::coarse, 1);
}

TEST(Pixels, ALargeWindowWithWeightsReadsAPaddedCopy) {
  expect_all_right(
      R"(
    kernel clamped(X: f32[h, w], K: f32[a, b], out Y: f32[h, w]) {
      Y[y, x] = sum[i < a, j < b](K[i, j] * X[clamp(y + i - a / 2, 0, h - 1), clamp(x + j - b / 2, 0, w - 1)])
    }
    kernel zero(X: u8[h, w], K: u8[a, b], out Y: u8[h, w]) {
      Y[y, x] = max[i < a, j < b](K[i, j] & select(0 <= y + i - 1 < h && 0 <= x + j - 2 < w, X[y + i - 1, x + j - 2], 0))
    })",
      {{{"h", 5}, {"w", 70}, {"a", 3}, {"b", 6}}, {{"h", 1}, {"w", 2}, {"a", 4}, {"b", 0}}},
      Data::coarse, 1);
}

}  // namespace
}  // namespace stridegen::test
