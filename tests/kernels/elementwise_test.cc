// The tiler's candidates for stages without a reduction, and `hoist`.
#include <gmock/gmock.h>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::vector<Sizes> sizes = {
    {{"m", 7}, {"n", 150}}, {{"m", 70}, {"n", 3}}, {{"m", 0}, {"n", 9}}};

std::string explained(const std::string& source) {
  return driver::explain(source, target_options());
}

// With the cost model's choice, and with others at random.
void expect_each_tiling_right(const std::string& source, Location location = Location::current()) {
  for (const uint64_t seed : {0, 1, 2, 3})
    expect_right_on_views(compiled(source, seed)["f"], sizes, Data::coarse, 2, location);
}

TEST(ElementwiseOnCpu, WhatRowsOrColumnsShareIsHoisted) {
  for (const char* source : {
           R"(kernel f(A: f32[m, 4], B: f32[n, 4], out Y: f32[m, n]) {
             Y[i, j] = min(A[i, 2], B[j, 2]) - (B[j, 2] - B[j, 0]) * (B[j, 3] - B[j, 1])
           })",
           R"(kernel f(X: f32[m, n], V: f32[m], out Y: f32[m, n]) {
             Y[i, j] = X[i, j] * exp(V[i])
           })",
           R"(kernel f(X: u8[m, n, 3], out Y: u8[m, n, 3]) {
             Y[y, x, c] = u8(f32(X[y, x, c]) * floor(8 / sqrt(f32(x + 1))))
           })",
           R"(kernel f(X: i32[m, n], G: i32[n], out Y: i32[m, n]) {
             Y[i, j] = X[i, j] + select(j > 0, 100 / G[j - 1], 0)
           })"}) {
    EXPECT_THAT(explained(source), HasSubstr(".hoist(")) << source;
    expect_each_tiling_right(source);
  }
}

TEST(ElementwiseOnCpu, APlainBroadcastIsNotHoisted) {
  EXPECT_THAT(
      explained("kernel f(X: f32[m, n], B: f32[n], out Y: f32[m, n]) { Y[i, j] = X[i, j] + B[j] }"),
      Not(HasSubstr("hoist")));
}

TEST(ElementwiseOnCpu, AScheduleMayHoist) {
  const std::string source = R"(
    kernel f(X: i32[m, n], G: i32[n], H: i32[m], inout Y: i32[m, n]) {
      Y[i, j] = Y[i, j] + X[i, j] * (99 / G[j]) + 77 % H[i]
    }
    schedule f on cpu {
      Y.split(i, io, ii, 5).split(j, jo, ji, 32).split(ji, jv, jl, 8).reorder(io, jo, ii, jv, jl)
       .vectorize(jl).hoist(jo)
    })";
  driver::Options options = target_options();
  options.emit = {driver::Emit::loops};
  EXPECT_THAT(driver::compile(source, options)[0].bytes, HasSubstr("Y_invariants"));
  expect_right_on_views(compiled(source)["f"], sizes);
  expect_error(replaced(source, "hoist(jo)", "hoist(j)"), 0, "no loop named j");
}

TEST(ElementwiseOnCpu, VectorsFollowAColumnMajorOutput) {
  const std::string source = R"(
    kernel f(X: i32[m, n] strides(1, m), out Y: i32[m, n] strides(1, m)) {
      Y[i, j] = X[i, j] * i32(i + 2 * j)
    })";
  EXPECT_THAT(explained(source), HasSubstr("vectorized ii"));
  expect_each_tiling_right(source);
}

TEST(ElementwiseOnCpu, AShortAxisOfTablesIsUnrolled) {
  const std::string source = R"(
    const C: i32[5] = [0, 1, -1, 2, -2]
    kernel f(U: i32[m, n], V: i32[m, n], R: i32[m, n], out Y: i32[5, m, n]) {
      Y[q, y, x] = R[y, x] * (C[q] * U[y, x] + V[y, x] * U[y, x])
    })";
  EXPECT_THAT(explained(source), HasSubstr(".unroll(q)"));
  expect_each_tiling_right(source);
}

// The arithmetic wraps for the last two shifts, which only the general variant takes.
TEST(ElementwiseOnCpu, AShiftOfAnySize) {
  const std::string source = R"(
    kernel f(s: i64, X: u8[m, n], out Y: u8[m, n], out Z: i32[m]) {
      Y[y, x] = select(0 <= x + s < n, X[y, x + s], 7) + X[y, clamp(x * s - 1, 0, n - 1)]
      Z[y] = sum[x < n](i32(Y[y, (x + s) % n]) * i32(x))
    })";
  for (const std::string& own : {source, replaced(source, "Y[y, (", "X[0, (")}) {
    for (const int64_t shift :
         {int64_t{0}, int64_t{-5}, int64_t{1} << 30, INT64_MAX - 20, INT64_MIN})
      expect_right_on_views(compiled(own)["f"], {{{"m", 3}, {"n", 70}, {"s", shift}}});
  }
}

TEST(ElementwiseOnCpu, ValuesOfAPixelShareItsLoop) {
  const std::string source = R"(
    kernel f(X: f32[m, n, 3], out Y: f32[m, n, 3]) {
      let High[y < m, x < n] = max[c < 3](X[y, x, c])
      let Range[y < m, x < n] = High[y, x] - min[c < 3](X[y, x, c])
      Y[y, x, c] = select(c == 0, High[y, x], select(c == 1, Range[y, x], X[y, x, c]))
    })";
  expect_each_tiling_right(source);
  const View picture = random(f32, {5, 37, 3});
  expect_right(compiled(source)["f"], {picture, picture});
}

}  // namespace
}  // namespace stridegen::test
