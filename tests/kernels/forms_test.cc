// The forms that the checker turns into others: ranges with two ends, local names, lists, means,
// slices with steps and as arguments, and templates. The evaluator sees them only after that, so
// each also has a test with literal results.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* ranges = R"(
  kernel window(r: i64, X: i32[n] strided, out Y: i32[n]) {
    require 0 <= r < 100 && n > 0
    let Padded[-r <= i < n + r] = X[clamp(i, 0, n - 1)]
    Y[i] = sum[-r <= d <= r](Padded[i + d])
  }
  kernel ends(X: i32[n], out Y: i32[5]) {
    require n > 3
    Y[k] = [sum[j <= 2](X[j]), sum[0 < j <= 2](X[j]), sum[1 < j < n](X[j]),
            i32(argmax[2 <= j < n](X[j])), i32(argmin[3 <= j < 3](X[j]))][k]
  }
  kernel shifted(X: i32[n], out Y: i32[n], out Z: i32[2]) {
    require n > 1
    let P[-2 <= x < n] = i32(x)
    update[-1 <= x <= 0] P[x] += X[x + 1]
    let Tail = P[0:]
    let Same = P
    Y[i] = Tail[i]
    Z[k] = Same[k - 2]
  }
  kernel upper(A: f32[n, n] strided, B: f32[n, m], out Y: f32[n, m]) {
    Y[i, k] = sum[i <= j < n](A[i, j] * B[j, k])
  }
  kernel sparse(Start: i32[m + 1], Value: f32[n], out Y: f32[m]) {
    Y[i] = sum[max(Start[i], 0) <= p < min(i64(Start[i + 1]), n)](Value[p])
  })";

TEST(Forms, RangesHaveTwoEnds) {
  expect_all_right(ranges, {{{"n", 4}, {"m", 1}, {"r", 0}}, {{"n", 45}, {"m", 21}, {"r", 7}}},
                   Data::small, 6);
  const Library& library = compiled(ranges);
  const View x = vector_of(i32, {10, 20, 30, 50, 40});
  const View y = random(i32, {5});
  const View z = random(i32, {2});
  expect_right(library["window"], {1, x, y});
  expect_numbers(y, {40, 60, 100, 120, 130});
  expect_right(library["shifted"], {x, y, z});
  expect_numbers(y, {20, 1, 2, 3, 4});
  expect_numbers(z, {-2, 9});
  expect_right(library["ends"], {x, y});
  expect_numbers(y, {60, 50, 120, 3, 2});
}

constexpr const char* lists = R"(
  kernel product(A: f32[n, 2] strided, B: f32[n, 2], out Y: f32[n, 2]) {
    Y[i, part] = let a = A[i, 0] in let b = A[i, 1] in
                 [a * B[i, 0] - b * B[i, 1], a * B[i, 1] + b * B[i, 0]][part]
  }
  kernel chosen(which: i64, X: u8[n], out Y: i16[n]) {
    Y[i] = [-7, i16(X[i]), 300][which] + [1, 2, 3, 4, 5][X[i] % 5]
  }
  kernel twice(A: u8[n], X: i32[n], out Y: i32[n]) {
    Y[i] = select(i64([A[i], 7][i & 1]) < n, X[i64([A[i], 7][i & 1])], 3)
  }
  kernel guarded(X: f32[n], out Y: f32[n]) {
    Y[i] = let before = X[i - 1] in [0, before][min(i, 1)]
  })";

TEST(Forms, AListEvaluatesOnlyItsChosenItem) {
  expect_all_right(lists, {{{"n", 0}, {"which", 0}}, {{"n", 37}, {"which", 1}}}, Data::coarse, 6);
  const LoadedKernel chosen = compiled(lists)["chosen"];
  const View y = random(i16, {3});
  expect_right(chosen, {2, vector_of(u8, {0, 4, 7}), y});
  expect_numbers(y, {301, 305, 303});
  for (const int which : {-1, 3})
    expect_refusal(chosen, "BOUNDS", "which", {which, random(u8, {3}), y});
  expect_error("kernel f(At: u8[n], out Y: f32[n]) { Y[i] = [1, 2][At[i]] }", 1, "range clamp");
  expect_error("kernel f(At: u8[n], out Y: f32[n]) { Y[i] = [1][At[i]] }", 1, "range clamp");
}

constexpr const char* means = R"(
  kernel rows(X: f32[m, n] strided, out Y: f32[m]) { Y[i] = mean[j < n](X[i, j]) }
  kernel halves(X: f16[m, n], out Y: f16[]) { Y[] = mean[i < m, j < n](X[i, j]) }
  kernel triangle(X: f32[n, n], out Y: f32[]) { Y[] = mean[i < n, j <= i](X[i, j]) })";

TEST(Forms, AMeanIsDividedBeforeItIsRounded) {
  expect_all_right(means, {{{"m", 2}, {"n", 0}}, {{"m", 9}, {"n", 41}}}, Data::coarse, 6);
  const View half = random(f16, {});
  expect_right(compiled(means)["halves"], {uniform(f16, {30, 30}, 1000), half});
  expect_numbers(half, {1000});
  const View single = random(f32, {});
  expect_right(compiled(means)["triangle"], {filled(f32, {2, 2}, {1, 100, 2, 9}), single});
  expect_numbers(single, {4});
}

constexpr const char* slices = R"(
  kernel copy(X: i32[n] strided, out Y: i32[n] strided) { Y[i] = X[i] }
  kernel negate(inout X: i32[n]) { X[i] = -X[i] }
  kernel reversed(X: i32[n] strided, out Y: i32[n]) { call copy(X[::-1], Y) }
  kernel stepped(step: i64, X: i32[n] strided, out Y: i32[2]) {
    let Up = X[1::step]
    let Down = X[n - 1:0:-2]
    Y[k] = [sum[i < (n - 2) / step + 1](Up[i]), sum[i < n / 2](Down[i] * i32(i + 1))][k]
  }
  kernel shift(inout X: i32[n] strided) {
    call copy(X[:n - 1], X[1:])
    call negate(X[::-2])
  })";

TEST(Forms, SlicesHaveAnyStepAndMayBeArguments) {
  expect_all_right(slices, {{{"n", 1}, {"step", 1}}, {{"n", 38}, {"step", 5}}}, Data::small, 8);
  const Library& library = compiled(slices);
  const View x = vector_of(i32, {1, 2, 3, 4, 5});
  const View y = random(i32, {5});
  const View two = random(i32, {2});
  expect_right(library["reversed"], {random(i32, {0}), random(i32, {0})});
  expect_right(library["reversed"], {x, y});
  expect_numbers(y, {5, 4, 3, 2, 1});
  expect_right(library["stepped"], {3, x, two});
  expect_numbers(two, {7, 11});
  for (const int step : {0, -1})
    expect_refusal(library["stepped"], "BOUNDS", "step", {step, x, two});
  expect_right(library["shift"], {x});
  expect_numbers(x, {-1, 1, -2, 3, -4});
}

TEST(Forms, ATemplateHasAnInstanceForEachUse) {
  const Library& library = compiled(R"(
    def scaled(x) = T(N) * x
    kernel repeat<T, N>(X: T[n], out Y: T[N * n]) { Y[i] = scaled(X[i / N]) }
    kernel twice_more<T, N>(X: T[n], out Y: T[2 * N * n]) { call repeat<T, 2 * N>(X, Y) }
    export bytes = repeat<u8, 3>
    kernel floats(X: f32[n], out Y: f32[2 * n]) { call twice_more<f32, 1>(X, Y) })");
  const View bytes = random(u8, {6});
  expect_right(library["bytes"], {vector_of(u8, {1, 100}), bytes});
  expect_numbers(bytes, {3, 3, 3, 44, 44, 44});
  const View floats = random(f32, {4});
  expect_right(library["floats"], {vector_of(f32, {0.5, 200}), floats});
  expect_numbers(floats, {1, 1, 400, 400});
}

}  // namespace
}  // namespace stridegen::test
