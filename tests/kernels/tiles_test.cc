// Fusion by tiles, sliding windows and window sums. An odd tiling seed makes the tiles tiny, so
// that a small call has several tasks and steps.
#include <gmock/gmock.h>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::vector<Sizes> sizes = {{{"h", 23}, {"w", 45}, {"r", 3}},
                                  {{"h", 5}, {"w", 130}, {"r", 9}},
                                  {{"h", 3}, {"w", 3}, {"r", 0}}};

std::string explained(const std::string& source) {
  return driver::explain(source, target_options());
}

// No intermediate is stored whole, and the results are right with tiles of any size.
void expect_fused_and_right(const std::string& source, Location location = Location::current()) {
  const std::string report = explained(source);
  EXPECT_THAT(report, HasSubstr("rule tiles"));
  EXPECT_THAT(report, Not(HasSubstr("stored whole")));
  for (const uint64_t seed : {0, 3})
    expect_right_on_views(compiled(source, seed)["f"], sizes, Data::coarse, 3, location);
}

const std::string blur = R"(
  kernel f(X: i32[h, w], out Y: i32[h, w]) {
    let Row[y < h, x < w] = sum[t < 5](X[y, clamp(x + t - 2, 0, w - 1)] * i32(t + 1))
    Y[y, x] = sum[t < 5](Row[clamp(y + t - 2, 0, h - 1), x] * i32(t + 2))
  })";

TEST(TilesOnCpu, AStencilChainOnAnyView) {
  expect_fused_and_right(replaced(blur, "[h, w]", "[h, w] strided"));
}

TEST(TilesOnCpu, DownsamplingWithAReflectedBorder) {
  expect_fused_and_right(R"(
    def reflect(i, n) = select(i < 0, -i, select(i >= n, 2 * n - 2 - i, i))
    kernel f(X: u16[h, w, 3], out Y: u16[(h + 1) / 2, (w + 1) / 2, 3]) {
      let Row[y < h, x < (w + 1) / 2, c < 3] = sum[t < 5](X[y, reflect(2 * x + t - 2, w), c])
      Y[y, x, c] = sum[t < 5](Row[reflect(2 * y + t - 2, h), x, c])
    })");
}

TEST(TilesOnCpu, ShrinkingThreeChannelsWithEachKindOfBorder) {
  const std::string source = R"(
    kernel f(X: u8[h, w, 3], out Y: u8[h, (w + 2) / 3, 3]) {
      Y[y, x, c] = u8(sum[t < 7](u16(TAP)) / 7)
    })";
  for (const char* tap : {"X[y, clamp(3 * x + t - 3, 0, w - 1), c]", "X[y, (3 * x - t) % w, 2 - c]",
                          "select(0 <= 3 * x + t - 3 < w, X[y, 3 * x + t - 3, c], 9)"}) {
    EXPECT_THAT(explained(replaced(source, "TAP", tap)), HasSubstr("Y_full_width"));
    expect_right_on_views(compiled(replaced(source, "TAP", tap))["f"], sizes, Data::coarse, 1);
  }
}

TEST(TilesOnCpu, ContractionsAsProducersAndConsumers) {
  const std::string source = R"(
    kernel f(X: f32[h, w, 5], A: f32[5, r], K: f32[3, 3, r, 5], out Y: f32[h, w, 5]) {
      let T[y < h, x < w, o < r] = max(sum[c < 5](X[y, x, c] * A[c, o]), 0)
      Y[y, x, o] = sum[i < 3, j < 3, c < r](
          K[i, j, c, o] * select(1 <= y + i <= h && 1 <= x + j <= w, T[y + i - 1, x + j - 1, c], 0))
    })";
  EXPECT_THAT(explained(source), HasSubstr("T, Y_padded, Y: rule tiles"));
  for (const uint64_t seed : {0, 2, 3}) expect_right_on_views(compiled(source, seed)["f"], sizes);
}

// The intermediate would take 12 MiB, so the call runs the tiles at their real size.
TEST(TilesOnCpu, LargeChainOfConvolutions) {
  const std::string source = R"(
    kernel f(X: f32[c, h + 1, w], A: f32[k, c], B: f32[2, k, 2], out Y: f32[2, h, w]) {
      let T[o < k, y < h + 1, x < w] = max(sum[p < c](X[p, y, x] * A[o, p]), 0)
      Y[o, y, x] = sum[p < k, i < 2](T[p, y + i, x] * B[o, p, i])
    })";
  EXPECT_THAT(explained(source), HasSubstr("T, Y: rule tiles"));
  expect_all_right(source, {{{"h", 300}, {"w", 1500}, {"k", 7}, {"c", 1}}}, Data::coarse, 1);
}

TEST(TilesOnCpu, AMirrorOfAnyRadiusHasAPlainInterior) {
  const std::string source = R"(
    def mirror(i, n) = select(i < 0, -i, select(i >= n, 2 * n - 2 - i, i))
    kernel f(r: i64, X: f32[h, w], out Y: f32[h, w + 2 * r]) {
      require 0 <= r < w
      Y[y, x] = X[y, mirror(x - r, w)]
    })";
  driver::Options options = target_options();
  options.emit = {driver::Emit::tir};
  EXPECT_THAT(driver::compile(source, options)[0].bytes, Not(HasSubstr("shuffle(X[")));
  expect_right_on_views(compiled(source)["f"], sizes);
}

TEST(TilesOnCpu, ACostVolumeReadsAPaddedCopy) {
  const std::string source = R"(
    kernel f(A: f32[r, h, w], B: f32[r, h, w], out Y: f32[3, 5, h, w]) {
      Y[i, j, y, x] = sum[k < r](
          A[k, y, x] * select(1 <= y + i <= h && 2 <= x + j < w + 2, B[k, y + i - 1, x + j - 2], 0))
    })";
  EXPECT_THAT(explained(source), HasSubstr("Y_padded"));
  expect_right_on_views(compiled(source)["f"], sizes, Data::coarse, 1);
}

TEST(TilesOnCpu, AWindowThatStartsAtItsOwnRowSlidesToo) {
  const std::string source = R"(
    kernel f(X: i32[h + 4, w + 4], out Y: i32[h, w]) {
      let Row[y < h + 4, x < w] = sum[t < 5](X[y, x + t] * i32(t + 1))
      Y[y, x] = sum[t < 5](Row[y + t, x])
    })";
  expect_fused_and_right(source);
  driver::Options options = target_options();
  options.emit = {driver::Emit::loops};
  EXPECT_THAT(driver::compile(source, options)[0].bytes, HasSubstr("let Row_y_first"));
}

TEST(TilesOnCpu, Upsampling) {
  expect_fused_and_right(R"(
    kernel f(X: f32[h, w], out Y: f32[2 * h, 2 * w]) {
      let Row[y < h, x < 2 * w] = X[y, x / 2] * 3 + X[y, min((x + 1) / 2, w - 1)]
      Y[y, x] = Row[y / 2, x] + Row[min((y + 1) / 2, h - 1), x]
    })");
}

TEST(TilesOnCpu, TwoOutputsOfOneProducer) {
  expect_fused_and_right(R"(
    kernel f(X: i32[h + 2, w + 4], out Dx: i32[h, w], out Dy: i32[h, w]) {
      let Soft[y < h + 2, x < w + 2] = sum[t < 3](X[y, x + t] * i32(t + 2))
      Dx[y, x] = sum[t < 3](Soft[y + t, x + 2] - Soft[y + t, x])
      Dy[y, x] = sum[t < 3](Soft[y + 2, x + t] - Soft[y, x + t])
    })");
}

TEST(TilesOnCpu, AScanKeepsOnlyTheStepsThatAreRead) {
  expect_fused_and_right(R"(
    kernel f(X: f32[h, w], Decay: f32[w, 16], out Y: f32[h, w]) {
      let State[t < h, i < w, s < 16] scan(t, f32) =
          X[t, i] + select(t > 1, Decay[i, s] / 64 * State[t - 2, i, s], 0)
      Y[t, i] = sum[s < 16](State[t, i, s])
    })");
}

TEST(TilesOnCpu, ScansDownAndUpRunOnAStripOfColumns) {
  expect_fused_and_right(R"(
    kernel f(X: i32[h, w], out Y: i32[h, w]) {
      let Down[y < h, x < w] scan(y, i32) = X[y, x] + select(y > 0, 3 * Down[y - 1, x], 0)
      let Up[y < h, x < w] scan(y, i32) = Down[h - 1 - y, x] - select(y > 0, Up[y - 1, x], 0)
      Y[y, x] = Up[h - 1 - y, x]
    })");
}

TEST(TilesOnCpu, StagesOfCalledKernels) {
  expect_fused_and_right(replaced(blur, "kernel f", "kernel blur") + R"(
    kernel f(X: i32[h, w], out Y: i32[h, w]) {
      let Once: i32[h, w]
      call blur(X, Once)
      call blur(Once, Y)
    })");
}

TEST(TilesOnCpu, AWindowOfRunTimeSize) {
  expect_fused_and_right(R"(
    kernel f(r: i64, X: u8[h, w], out Y: u8[h, w]) {
      require 0 <= r <= 50
      let Row[y < h, x < w] = max[t < 2 * r + 1](X[y, clamp(x + t - r, 0, w - 1)])
      Y[y, x] = max[t < 2 * r + 1](Row[clamp(y + t - r, 0, h - 1), x])
    })");
}

// Sums of 41 bytes need more than 8 bits, and their prefix sums wrap in 16.
TEST(TilesOnCpu, AnIntegerWindowSumHasNoLoopOverItsTerms) {
  const std::string box = R"(
    kernel f(r: i64, X: u8[h, w], out Y: i32[h, w]) {
      require 0 <= r <= 20
      Y[y, x] = sum[i < TERMS, j < TERMS](i32(X[clamp(y + i - r, 0, h - 1), clamp(x + j - r, 0, w - 1)]))
    })";
  for (const char* terms : {"2 * r + 1", "r", "17"}) {
    const std::string source = replaced(box, "TERMS", terms);
    EXPECT_THAT(explained(source), Not(HasSubstr("accumulate")));
    expect_fused_and_right(source);
    expect_right_on_views(compiled(source)["f"], {{{"h", 2}, {"w", 900}, {"r", 20}}}, Data::edges,
                          1);
  }
}

TEST(TilesOnCpu, InPlaceNoStageReadsWhatALaterOneHasOverwritten) {
  const std::string scan = R"(
    kernel f(X: i32[h, w], out Y: i32[h, w]) {
      let S[y < h, x < w] scan(x, i32) = X[h - 1 - y, x] + select(x > 0, S[y, x - 1], 0)
      Y[y, x] = S[y, x] * 3
    })";
  const std::string outputs = R"(
    kernel f(X: i32[h, w], out Y: i32[h, w], out Z: i32[h, w]) {
      Z[y, x] = X[SUBSCRIPTS]
      Y[y, x] = Z[y, x] + 1
    })";
  for (const std::string& source : {blur, scan, replaced(outputs, "SUBSCRIPTS", "max(y - 1, 0), x"),
                                    replaced(outputs, "SUBSCRIPTS", "y, w - 1 - x")}) {
    const LoadedKernel& kernel = compiled(source)["f"];
    Random random(1);
    Arguments arguments = make_arguments(*kernel.definition, {{"h", 70}, {"w", 100}},
                                         std::vector<Form>(3), Data::coarse, random);
    arguments[1] = arguments[0];
    expect_right(kernel, arguments);
  }
}

TEST(TilesOnCpu, AnEmptyOutputNeedsNoWindow) {
  const std::string source = R"(
    kernel f(r: i64, X: i32[h, w], out Y: i32[h, w]) {
      Y[y, x] = sum[t < r](select(y + t < h, X[y + t, x], 0))
    })";
  expect_right_on_views(compiled(source)["f"], {{{"h", 0}, {"w", 1000}, {"r", 1'000'000'000}}},
                        Data::coarse, 1);
}

TEST(TilesOnCpu, AConvolutionIsNotComputedUnderThePaddingOfTheNext) {
  const std::string source = R"(
    kernel f(X: f32[r, h + 2, w + 2], W: f32[r, r, 3, 3], out Y: f32[r, h, w]) {
      let T[o < r, y < h, x < w] = max(sum[c < r, i < 3, j < 3](X[c, y + i, x + j] * W[o, c, i, j]), 0)
      let P[c < r, y < h + 2, x < w + 2] = select(1 <= y <= h && 1 <= x <= w, T[c, y - 1, x - 1], 0)
      Y[o, y, x] = sum[c < r, i < 3, j < 3](P[c, y + i, x + j] * W[o, c, i, j])
    })";
  EXPECT_THAT(explained(source), HasSubstr("T is stored as a sliding window"));
  expect_right_on_views(compiled(source)["f"], {{{"h", 5}, {"w", 9}, {"r", 3}}}, Data::coarse, 1);
}

TEST(TilesOnCpu, SlideAtKeepsARingOfRows) {
  for (const char* schedule :
       {"Y.vectorize(x) Row.slide_at(Y, y)",
        "Y.split(y, yo, yi, 8).split(yi, step, yi, 3).parallel(yo) Row.slide_at(Y, step)",
        "Y.split(x, xo, xi, 16).reorder(xo, y, xi) Row.slide_at(Y, y).vectorize(x)"}) {
    const std::string source = blur + " schedule f on cpu { " + schedule + " }";
    EXPECT_THAT(explained(source), HasSubstr("Row is stored as a sliding window"));
    expect_right_on_views(compiled(source)["f"], sizes, Data::coarse, 1);
  }
  driver::Options options = target_options();
  options.emit = {driver::Emit::loops};
  const std::string rows =
      driver::compile(blur + " schedule f on cpu { Row.slide_at(Y, y) }", options)[0].bytes;
  EXPECT_THAT(rows, HasSubstr("% 8"));
}

TEST(TilesOnCpu, SlideAtRefusesALoopThatDoesNotAdvanceAlongOneAxis) {
  expect_error(blur + "\nschedule f on cpu { Y.parallel(y) Row.slide_at(Y, y) }", 0,
               "Row slide serial");
  expect_error(blur + "\nschedule f on cpu { Y.fuse(y, x, both) Row.slide_at(Y, both) }", 0,
               "several compute_at");
}

}  // namespace
}  // namespace stridegen::test
