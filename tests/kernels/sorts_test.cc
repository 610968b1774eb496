// sort and argsort: as networks, as selections of the first few, and whole.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* rows = R"(
  kernel first(X: TYPE[m, n] strided, out At: i32[m, k], out Y: TYPE[m, k] strided) {
    At[i, r] = i32(argsort[j < n](X[i, j])[r])
    Y[i, r] = sort[j < n](X[i, j])[r]
  })";

TEST(Sorts, EveryTypeIsStableWithNanLast) {
  for (const char* type : {"f32", "u8", "i16", "f16", "i64", "f64"}) {
    SCOPED_TRACE(type);
    expect_all_right(replaced(rows, "TYPE", type),
                     {{{"m", 2}, {"n", 0}, {"k", 0}},
                      {{"m", 3}, {"n", 1}, {"k", 1}},
                      {{"m", 3}, {"n", 45}, {"k", 45}},
                      {{"m", 2}, {"n", 300}, {"k", 290}},
                      {{"m", 2}, {"n", 777}, {"k", 5}}},
                     Data::edges, 2);
  }
}

TEST(Sorts, LiteralResults) {
  const LoadedKernel first = compiled(replaced(rows, "TYPE", "f32"))["first"];
  const View x = filled(f32, {1, 7}, {NAN, 2, 0.0, -INFINITY, -0.0, 2, INFINITY});
  const View at = random(i32, {1, 7});
  const View y = random(f32, {1, 7});
  expect_right(first, {x, at, y});
  expect_numbers(at, {3, 2, 4, 1, 5, 6, 0});
  expect_numbers(y, {-INFINITY, 0, 0, 2, 2, INFINITY, NAN});
  expect_refusal(first, "BOUNDS", "argsort", {x.slice(1, 0, 6), at, y});
}

TEST(Sorts, LargeRowsTakeWideDigits) {
  const LoadedKernel first = compiled(replaced(rows, "TYPE", "f32"))["first"];
  for (const Data data : {Data::fine, Data::coarse}) {
    expect_right_on_views(
        first, {{{"m", 1}, {"n", 9001}, {"k", 9001}}, {{"m", 3}, {"n", 20011}, {"k", 40}}}, data,
        1);
  }
  expect_right_on_views(first, {{{"m", 1}, {"n", 70001}, {"k", 69000}}}, Data::fine, 1);
  expect_right(first, {uniform(f32, {1, 5000}, 7), random(i32, {1, 3}), random(f32, {1, 3})});
}

constexpr const char* uses = R"(
  kernel median(X: f32[m, n], out Y: f32[n]) {
    require m > 0
    Y[j] = (sort[i < m](X[i, j])[(m - 1) / 2] + sort[i < m](X[i, j])[m / 2]) / 2
  }
  kernel largest_sum(X: i32[m, n], out Y: i32[m]) { Y[i] = sum[r < min(n, 3)](~sort[j < n](~X[i, j])[r]) }
  kernel padded(X: i32[n], out Y: i32[m]) { Y[r] = select(r < n, sort[j < n](X[j])[r], -1) }
  kernel running(X: i32[n], out Y: i32[n]) { Y[i] = sort[j <= i](X[j])[i / 2] }
  kernel ragged(Length: u8[m], X: i32[m, n], out Y: i32[m]) {
    Y[i] = let length = min(i64(Length[i]), n) in select(length > 0, sort[j < length](X[i, j])[length / 2], 0)
  }
  kernel ragged_whole(Length: u8[m], X: i32[m, n], out Y: i32[m, n]) {
    Y[i, r] = let length = min(i64(Length[i]), n) in select(r < length, sort[j < length](X[i, j])[r], 0)
  }
  kernel of_indices(out Y: i32[n]) { Y[i] = select(i > 0, sort[j < i](-i32(j))[i - 1], 0) }
  kernel gathered(Key: u8[n], X: f32[n], out Y: f32[n - 1]) { Y[r] = X[argsort[1 <= j < n](Key[j])[r]] }
  kernel nested(X: i32[m, n], out Y: i32[m]) {
    require n > 0
    Y[r] = sort[i < m](sort[j < n](X[i, j])[n / 2] + sum[j < n](X[i, j]))[r]
  })";

TEST(Sorts, ASortMayStandWhereverAValueCan) {
  expect_all_right(uses, {{{"m", 1}, {"n", 1}}, {{"m", 20}, {"n", 13}}}, Data::small, 1);
}

TEST(Sorts, AGuardOnTheRankDoesNotRepeatTheSort) {
  const LoadedKernel whole = compiled(uses)["ragged_whole"];
  expect_scratch_under(
      expect_right(whole, {vector_of(u8, {200}), random(i32, {1, 200}), random(i32, {1, 200})}),
      40000);
}

TEST(Sorts, AWindowIsPaddedOnlyToItsOwnLength) {
  const LoadedKernel rolling = compiled(R"(
    kernel rolling(X: f32[n], out Y: f32[n]) {
      Y[i] = let low = max(i - 3, 0) in let high = min(i + 4, n) in sort[low <= j < high](X[j])[(high - low) / 2]
    })")["rolling"];
  expect_scratch_under(expect_right(rolling, {random(f32, {1000}), random(f32, {1000})}), 150000);
}

TEST(Sorts, TwoRanksOfTheSameKeysShareOneSort) {
  const std::string report = driver::explain(
      "kernel f(X: f32[n], out Y: f32[]) { Y[] = sort[j < n](X[j])[n / 2] + sort[k < n](X[k])[0] }",
      target_options());
  EXPECT_NE(report.find("Y_keys"), std::string::npos);
  EXPECT_EQ(report.find("Y_keys_2"), std::string::npos);
}

// A network that sorts every sequence of zeros and ones sorts everything.
TEST(Sorts, ShortNetworksSortEverySequenceOfBits) {
  for (const int n : {2, 3, 5, 7, 9}) {
    const LoadedKernel bits = compiled(replaced(R"(
      kernel bits(out Y: u8[1 << N, N], out At: i32[1 << N, N]) {
        Y[i, r] = sort[j < N](u8(i >> j & 1))[r]
        At[i, r] = i32(argsort[j < N](u8(i >> j & 1))[r])
      })",
                                                "N", std::to_string(n)))["bits"];
    expect_right(bits, {random(u8, {1 << n, n}), random(i32, {1 << n, n})});
  }
}

TEST(Sorts, AMedianFilterIsOneLoopNest) {
  const std::string source = R"(
    kernel median(X: TYPE[h, w] strided, out Y: TYPE[h, w]) {
      Y[y, x] = sort[k < SIDE * SIDE](X[clamp(y + k / SIDE - 1, 0, h - 1), clamp(x + k % SIDE - 1, 0, w - 1)])[SIDE * SIDE / 2]
    })";
  for (const auto& [type, side] : {std::pair("u8", "3"), {"f32", "3"}, {"u8", "5"}})
    expect_all_right(replaced(replaced(source, "TYPE", type), "SIDE", side),
                     {{{"h", 5}, {"w", 71}}}, Data::edges, 3);
  const LoadedKernel median =
      compiled(replaced(replaced(source, "TYPE", "u8"), "SIDE", "3"))["median"];
  expect_scratch_under(expect_right(median, {random(u8, {40, 100}), random(u8, {40, 100})}), 1000);
}

TEST(Sorts, MisuseIsALocatedError) {
  const std::string source = "kernel f(At: i32[n], X: f32[n], out Y: f32[n]) {\n Y[i] = VALUE }";
  for (const auto& [value, words] : std::vector<std::pair<std::string, std::string>>{
           {"sort[j < n](X[j])[At[i]]", "sort range clamp"},
           {"sort[j < n](X[j])[i + 1]", "sort range"},
           {"sort[j < n](X[j])[j]", "j declared"},
           {"sort[j < n](X[j])", "rank"},
           {"sum[k <= i](sort[j < n](X[j] * X[k])[0])", "keys k let"}}) {
    SCOPED_TRACE(value);
    expect_error(replaced(source, "VALUE", value), 2, words);
  }
}

}  // namespace
}  // namespace stridegen::test
