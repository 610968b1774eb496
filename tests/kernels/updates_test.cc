// Updates, scans and tables.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* patches = R"(
  kernel put_column(New: f16[m], at: i64, inout Grid: f16[m, n] strided) { update[i < m] Grid[i, at] = New[i] }
  kernel stamp(X: i8[2, w], at: i64, inout Grid: i8[m, n] strided) { update[y < 2, x < w] Grid[m - 1 - y, at + x] += X[y, x] }
  kernel trim(X: i32[m, n], out Y: i32[m, n], out Z: i32[n]) {
    let Edge[j < n] = X[m - 1, j]
    update Edge[n / 2] = -1
    Y[i, j] = X[i, j]
    update[i < min(m, n)] Y[i, n - 1 - i] += Edge[i]
    Z[j] = Y[0, j]
    update[j < (n + 2) / 3] Z[3 * j] = 5
  }
  kernel first_zeroed(X: i32[n], out Y: i32[n]) { Y[i] = X[i]  update Y[0] = 0 })";

TEST(Updates, OnlyTheNamedElementsChange) {
  expect_all_right(patches, {{{"m", 2}, {"n", 1}, {"w", 1}, {"at", 0}},
                             {{"m", 21}, {"n", 45}, {"w", 37}, {"at", 8}}});
}

TEST(Updates, BoundsAreCheckedUnlessTheLoopIsEmpty) {
  const LoadedKernel put_column = compiled(patches)["put_column"];
  for (const int64_t at : {int64_t{-1}, int64_t{6}, int64_t{1} << 32}) {
    expect_refusal(put_column, "BOUNDS", "Grid", {random(f16, {3}), at, random(f16, {3, 6})});
    expect_right(put_column, {random(f16, {0}), at, random(f16, {0, 6})});
  }
  expect_refusal(compiled(patches)["stamp"], "BOUNDS", "Grid",
                 {random(i8, {2, 4}), 3, random(i8, {3, 6})});
}

constexpr const char* collisions = R"(
  kernel tally(X: u8[m, n] strided, out Count: i32[256]) {
    Count[v] = 0
    update[i < m, j < n] Count[X[i, j]] += 1
  }
  kernel narrow_tally(X: u16[m, n], inout Bytes: u8[7] strided, inout Halves: i16[5], inout Wide: i64[3]) {
    update[i < m, j < n] Bytes[X[i, j] % 7] += u8(X[i, j] >> 8)
    update[i < m, j < n] Halves[X[i, j] % 5] += i16(X[i, j])
    update[i < m, j < n] Wide[(i + j) % 3] += i64(X[i, j]) << 30
  }
  kernel last_wins(At: i32[m, n] strided, inout Y: i32[11], inout Z: u8[n]) {
    update[i < m, j < n] Y[At[i, j] % 5 * 2] = i32(j * m + i)
    update[i < m, j < n] Z[j / 2] = u8(At[i, j])
  }
  kernel pool(Row: i8[m], X: f32[m, n], inout Y: f32[6, n]) {
    update[i < m, j < n] Y[clamp(Row[i], 0, 5), j] += X[i, j]
  })";

TEST(Updates, CollidingWritesActAsIfInOrder) {
  for (const Data data : {Data::coarse, Data::small}) {
    expect_all_right(collisions,
                     {{{"m", 0}, {"n", 3}}, {{"m", 2}, {"n", 3}}, {{"m", 23}, {"n", 41}}}, data, 8);
  }
}

constexpr const char* extremes = R"(
  kernel peaks(At: u8[n], X: TYPE[n] strided, inout Y: TYPE[7] strided, inout Z: TYPE[2]) {
    update[i < n] Y[At[i] % 7] max= X[i]
    update[i < n, k < 2] Z[k] min= X[i]
  })";

TEST(Updates, MaxAndMinPassNanOn) {
  for (const char* type : {"f32", "i32", "u32", "i8", "f16", "i64"}) {
    SCOPED_TRACE(type);
    for (const Data data : {Data::edges, Data::coarse})
      expect_all_right(replaced(extremes, "TYPE", type), {{{"n", 0}}, {{"n", 9}}, {{"n", 300}}},
                       data, 3);
  }
}

TEST(Updates, LargeMaxUsesPrivateCopies) {
  expect_all_right(replaced(extremes, "TYPE", "f32"), {{{"n", 70000}}}, Data::fine, 2);
}

TEST(Updates, LargeCollidingWritesAreSharedAmongThreads) {
  expect_all_right(collisions, {{{"m", 613}, {"n", 517}}}, Data::coarse, 2);
}

TEST(Updates, LargeSumLeavesANegativeZeroBesideItsTarget) {
  const LoadedKernel sum_all = compiled(R"(
    kernel sum_all(X: f32[n], inout Z: f32[2]) { update[i < n] Z[0] += X[i] })")["sum_all"];
  expect_right(sum_all, {random(f32, {70000}), vector_of(f32, {1, -0.0L})});
}

constexpr const char* scans = R"(
  kernel summed_area(X: i16[m, n] strided, out Y: i64[m, n]) {
    let Down[i < m, j < n] scan(i, i64) = select(i == 0, 0, Down[i - 1, j]) + i64(X[i, j])
    let Area[i < m, j < n] scan(j, i64) = select(j >= 1, Area[i, j - 1], 0) + Down[i, j]
    Y[i, j] = Area[i, j]
  }
  kernel echo(X: f32[m, n], out Y: f32[m, n]) {
    let S[i < m, t < n] scan(t, f32) = X[i, t] + select(t > 0, S[i, t - 1] / 4, 0) - select(t > 2, 0.5 * S[i, t - 3], 0)
    Y[i, t] = S[i, n - 1 - t]
  }
  kernel run_lengths(X: bool[n], out Y: u8[n]) {
    let Run[t < n] scan(t, u8) = select(X[t], 1 + select(t > 0, Run[t - 1], 0), 0)
    Y[t] = Run[t]
  })";

TEST(Updates, ScansRunAlongTheirAxis) {
  expect_all_right(
      scans,
      {{{"m", 1}, {"n", 1}}, {{"m", 4}, {"n", 0}}, {{"m", 2}, {"n", 3}}, {{"m", 19}, {"n", 70}}},
      Data::coarse, 8);
}

TEST(Updates, LargeScansAreLinear) {
  expect_all_right(scans, {{{"m", 300}, {"n", 700}}, {{"m", 2}, {"n", 70001}}}, Data::coarse, 1);
}

TEST(UpdatesOnCpu, ScanMayNotReadBeforeItsStart) {
  const std::string source =
      "kernel f(X: i32[n], out Y: i32[n]) { let S[t < n] scan(t, i32) = S[t - 2] ^ X[t]  Y[t] = "
      "S[t] }";
  try {
    const Library library(source, target_options());
    expect_refusal(library["f"], "BOUNDS", "S", {random(i32, {5}), random(i32, {5})});
  } catch (const CompileError&) {
    expect_error(source, 1, "S");
  }
}

constexpr const char* tables = R"(
  const WEIGHTS: f32[2, 3] = [0.25, 0.5, 0.25, -1, 0, 1]
  const DIGITS: u8[16] = [48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 97, 98, 99, 100, 101, 102,]
  const ODD: f16[3] = [inf, -0.0, 65504]
  const HUGE: i64[2] = [-9223372036854775808, 9223372036854775807]
  attributes paired = (layout(i -> i / 2, i % 2) pad_value(32))
  attributes sturdy = (align(16))
  kernel filter(X: f32[n + 2] sturdy strided, out Y: f32[m, n]) {
    Y[r, i] = sum[t < 3](WEIGHTS[r, t] * X[i + t]) + WEIGHTS[1, 0]
  }
  kernel hex(X: u8[n], out Y: u8[n] paired) { Y[i] = DIGITS[X[i] >> 4] }
  kernel extremes(out A: f16[n], out B: i64[n]) { A[i] = ODD[i % 3]  B[i] = HUGE[i & 1] })";

TEST(Updates, TablesReadLikeInputs) {
  expect_all_right(tables, {{{"m", 2}, {"n", 35}}, {{"m", 1}, {"n", 2}}}, Data::coarse, 6);
  const LoadedKernel filter = compiled(tables)["filter"];
  expect_refusal(filter, "BOUNDS", "WEIGHTS", {random(f32, {7}), random(f32, {3, 5})});
  expect_refusal(filter, "ALIGN", "X 16", {random(f32, {9}).slice(0, 2, 7), random(f32, {2, 5})});
}

TEST(Updates, TableValuesMayBeArithmeticOnConstants) {
  const Library& library = compiled(R"(
    const PI = 3.141592653589793
    const HALVES: f16[3] = [1.0 / 3, 0.5, -sqrt(2.0)]
    const SINGLES: f32[3] = [cos(PI / 8), select(1.0 < exp(0.5), 2.5, 0), f32(i8(2.5 * 3))]
    kernel f(out A: f32[3], out B: f32[3]) { A[i] = f32(HALVES[i])  B[i] = SINGLES[i] })");
  const View a = random(f32, {3});
  const View b = random(f32, {3});
  expect_right(library["f"], {a, b});
  expect_numbers(a, {0x1.554p-2, 0.5, -0x1.6ap0});
  expect_numbers(b, {0.92387953F, 2.5, 7});
  expect_error("const A: f32[1] = [1]\nconst B: f32[1] = [A[0]]", 2, "B constant");
}

TEST(Updates, TableValuesMayBeFusedProductsAndBitPatterns) {
  const Library& library = compiled(R"(
    const HALVES: f16[3] = [bitcast(f16, u16(15872)), bitcast(f16, i16(-32767)), bitcast(f16, u16(31744))]
    const SINGLES: f32[3] = [fma(f32(4097), 4097, -16785408), bitcast(f32, i32(-1069547520)),
                             f32(bitcast(bf16, u16(16256)))]
    kernel f(out A: f32[3], out B: f32[3]) { A[i] = f32(HALVES[i])  B[i] = SINGLES[i] })");
  const View a = random(f32, {3});
  const View b = random(f32, {3});
  expect_right(library["f"], {a, b});
  expect_numbers(a, {1.5, -0x1p-24, HUGE_VAL});
  expect_numbers(b, {1, -3, 1});
}

TEST(Updates, TablesHoldAnyFloat) {
  for (const char* type : {"f32", "f64"}) {
    expect_all_right(replaced(R"(
      const ODD: @[5] = [inf, -inf, nan, 1e-42, -0.0]
      kernel f(out Y: @[n]) { Y[i] = ODD[i % 5] })",
                              "@", type),
                     {{{"n", 11}}}, Data::coarse, 1);
  }
}

TEST(Updates, TextureIsNeverATarget) {
  expect_error(
      "kernel f(out Y: u8[4, 4] axis_separators(1) scope(texture)) {\nY[i, j] = 1\nupdate Y[1, 1] "
      "+= 1 }",
      3, "Y");
}

TEST(UpdatesOnCpu, SubscriptThatCouldLeaveItsBufferIsAnError) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"update[i < n] Z[At[i]] += 1", "Z clamp"},
      {"let T[i < n] = X[At[i]]", "X clamp"},
      {"let T[i < n] = Six[u8(At[i])]", "Six"},
      {"let T[i < n] = Six[At[i] % 7]", "Six"},
      {"let T[i < 7] = Six[i]", "Six"},
      {"update Z[0] = Six[-1]", "Six"},
      {"update Z[0] = PAIR[2]", "PAIR"},
      {"let T[i < n] = select(At[i] < 6, Six[At[i]], 0)", "Six"}};
  for (const auto& [statement, words] : mistakes) {
    expect_error(replaced("const PAIR: f32[2] = [3, 4]\nkernel f(X: f32[n], At: i32[n], Six: "
                          "f32[6], inout Z: f32[n]) {\n@\nupdate Z[0] = 0 }",
                          "@", statement),
                 3, words);
  }
}

TEST(Scans, ScansInBothDirectionsShareALoopInOrder) {
  expect_all_right(R"(
    kernel f(X: i32[m, n], out A: i32[m, n] strided, out C: i32[m, n] strided) {
      let P[y < m, x < n] scan(x, i32) = X[y, x] + select(x > 0, P[y, x - 1], 0)
      let B[y < m, x < n] scan(y, i32) = P[y, x] + select(y > 0, B[y - 1, x], 0)
      let Q[y < m, x < n] scan(x, i32) = B[y, x] + select(x > 0, Q[y, x - 1], 0)
      A[y, x] = Q[y, x] + P[y, x]
      C[y, x] = A[y, x] - B[y, x]
    })",
                   {{{"m", 5}, {"n", 131}}});
}

TEST(Scans, AnExclusiveScanFillsItsMargins) {
  expect_all_right(R"(
    kernel offsets(X: i32[n], out Y: i32[n + 1] strided) {
      let S[i < n] scan(i, i32) = X[i] + select(i > 0, S[i - 1], 0)
      Y[i] = select(i > 0, S[i - 1], 0)
    }
    kernel table(X: u8[m, n] strided, out Y: i32[m + 2, n + 1] strided) {
      let Row[y < m, x < n] scan(x, i32) = i32(X[y, x]) + select(x > 0, Row[y, x - 1], 0)
      let All[y < m, x < n] scan(y, i32) = Row[y, x] + select(y > 0, All[y - 1, x], 0)
      Y[y, x] = select(y >= 2 && x > 0, All[y - 2, x - 1], i32(y - x))
    })",
                   {{{"m", 5}, {"n", 131}}, {{"m", 0}, {"n", 3}}, {{"m", 2}, {"n", 0}}});
}

}  // namespace
}  // namespace stridegen::test
