// Equal expressions have equal values, and every accumulator keeps the bound of a long sum.
#include <algorithm>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

// The evaluator allows each use of a value its own error, so these results are checked by hand.
std::vector<double> results_of(const LoadedKernel& kernel, const Arguments& arguments) {
  const Outcome outcome = call_without_reference(kernel, arguments);
  EXPECT_EQ(outcome.status, SG_OK) << outcome.message;
  EXPECT_EQ(outcome.failure, "");
  return arguments.back().view()->numbers();
}

// In each row, Y is never positive, and somewhere 0.
void expect_peaks_at_zero(const std::string& term, const std::string& width, Scalar type) {
  const std::string direct = R"(
    def term(i, j) = TERM
    kernel twice(s: f32, X: T[m, WIDTH], W: T[d], out Y: T[m, WIDTH]) {
      let Peak[i < m] = max(max[j < WIDTH](term(i, j)), -60000)
      Y[i, j] = term(i, j) - Peak[i]
    }
    kernel named(s: f32, X: T[m, WIDTH], W: T[d], out Y: T[m, WIDTH]) {
      let S[i < m, j < WIDTH] = term(i, j)
      Y[i, j] = S[i, j] - max[p < WIDTH](S[i, p])
    }
    kernel mixed(s: f32, X: T[m, WIDTH], W: T[d], out Y: T[m, WIDTH]) {
      let S[i < m, j < WIDTH] = term(i, j)
      Y[i, j] = term(i, j) - max[p < WIDTH](S[i, p])
    })";
  const std::string source = "type T = " + to_string(type) + "\n" +
                             replaced(replaced(direct, "TERM", term), "WIDTH", width);
  const int64_t length = width == "n" ? 37 : std::stoi(width);
  for (const LoadedKernel& kernel : compiled(source).kernels()) {
    const std::vector<double> found = results_of(
        kernel, {1.7, random(type, {9, length}, Form::compact, Data::fine),
                 random(type, {70}, Form::compact, Data::fine), random(type, {9, length})});
    for (auto row = found.begin(); row != found.end(); row += length)
      EXPECT_EQ(*std::max_element(row, row + length), 0) << kernel.definition->name << ": " << term;
  }
}

TEST(Accuracy, NoTermExceedsItsMaximum) {
  expect_peaks_at_zero("X[i, j] * s", "4", f32);
  expect_peaks_at_zero("X[i, j] * s + 0.3", "n", f32);
  expect_peaks_at_zero("sum[k < d](sqrt(abs(X[i, j] + W[k])))", "n", f32);
  expect_peaks_at_zero("X[i, j] / 3", "n", f16);
}

TEST(Accuracy, EqualSumsAreEqualUnderAScheduleForOtherLoops) {
  const LoadedKernel twice = compiled(R"(
    kernel twice(X: f32[m, n], W: f32[d], out Y: f32[m, n]) {
      let S[i < m, j < n] = sum[k < d](sqrt(abs(X[i, j] + W[k])))
      Y[i, j] = sum[k < d](sqrt(abs(X[i, j] + W[k]))) - S[i, j]
    }
    schedule twice on cpu { Y.parallel(i) }
    schedule twice on gpu { Y.bind(i, block_x) })")["twice"];
  EXPECT_EQ(results_of(twice, {random(f32, {3, 5}, Form::compact, Data::fine),
                               random(f32, {700}, Form::compact, Data::fine), random(f32, {3, 5})}),
            std::vector<double>(15));
}

TEST(Accuracy, OneInstanceOfASumEqualsThatOfItsFamily) {
  const std::string source = R"(
    def dot(i, j) = sum[p < d](Q[i, p] * K[j, p])
    kernel best(Q: f32[m, d], K: f32[n, d], out Y: f32[m]) {
      let Peak[i < m] = max[j < n](dot(i, j))
      let At[i < m] = argmax[j < n](dot(i, j))
      Y[i] = dot(i, At[i]) - Peak[i]
    }
    kernel first(Q: f32[m, d], K: f32[n, d], out S: f32[m, n], out Y: f32[m]) {
      S[i, j] = dot(i, j)
      Y[i] = dot(i, 0) - S[i, 0]
    })";
  const View q = random(f32, {9, 67}, Form::compact, Data::fine);
  const View k = random(f32, {33, 67}, Form::compact, Data::fine);
  const Library& library = compiled(source);
  EXPECT_EQ(results_of(library["best"], {q, k, random(f32, {9})}), std::vector<double>(9));
  EXPECT_EQ(results_of(library["first"], {q, k, random(f32, {9, 33}), random(f32, {9})}),
            std::vector<double>(9));
  expect_all_right(source, {{{"m", 3}, {"n", 2}, {"d", 0}}});
}

TEST(Accuracy, SharedSumIsComputedWhereALoopAroundOneUseIsEmpty) {
  expect_all_right(R"(
    def f(s, X, m) = 2 * sum[j < m](abs(X[j] + s)) + s
    kernel nested(A: f32[r, n], X: f32[m], out Y: f32[r]) { Y[i] = f(sum[k < n](A[i, k]), X, m) })",
                   {{{"r", 5}, {"n", 9}, {"m", 0}}, {{"r", 5}, {"n", 9}, {"m", 3}}});
}

TEST(Accuracy, DifferenceOfEqualProductsIsZero) {
  const LoadedKernel legs = compiled(R"(
    kernel legs(A: f32[n], B: f32[n], out Y: f32[n]) {
      let Square[i < n] = B[i] * B[i]
      Y[i] = sqrt(A[i] * A[i] - B[i] * B[i]) + abs(-B[i] * 0.3 + A[i] * 0.3) + abs(A[i] * A[i] - Square[i])
           + abs(-0.7 * A[i] * A[i] + 0.7 * B[i] * B[i])
    })")["legs"];
  const View a = random(f32, {99}, Form::compact, Data::fine);
  EXPECT_EQ(results_of(legs, {a, a, random(f32, {99})}), std::vector<double>(99));
}

TEST(Accuracy, DifferenceOfEqualSumsOfProductsIsZero) {
  const LoadedKernel rows = compiled(R"(
    def lerp(a, b, t) = a + (b - a) * t
    kernel rows(X: f32[2, n + 1], T: f32[n], out Y: f32[n]) {
      Y[i] = lerp(X[1, i], X[1, i + 1], T[i]) - lerp(X[0, i], X[0, i + 1], T[i])
    })")["rows"];
  const View x = random(f32, {2, 100}, Form::compact, Data::fine);
  x.slice(0, 1, 1).assign(x.slice(0, 0, 1).elements());
  EXPECT_EQ(results_of(rows, {x, random(f32, {99}, Form::compact, Data::fine), random(f32, {99})}),
            std::vector<double>(99));
}

TEST(Accuracy, DifferenceOfTheSameSquaresInAnotherOrderIsZero) {
  const LoadedKernel lengths = compiled(R"(
    def length(X0, X1) = X0 * X0 + X1 * X1
    kernel lengths(X: f32[4, n], out Y: f32[n]) {
      Y[i] = length(X[0, i], X[1, i]) - length(X[2, i], X[3, i])
    })")["lengths"];
  const View x = random(f32, {4, 99}, Form::compact, Data::fine);
  x.slice(0, 2, 2).assign(x.slice(0, 0, 2).reversed(0).elements());
  EXPECT_EQ(results_of(lengths, {x, random(f32, {99})}), std::vector<double>(99));
}

TEST(Accuracy, ComparisonOfHalvesSeesRoundedOperands) {
  const LoadedKernel same = compiled(R"(
    kernel same(X: f16[n], out Third: f16[n], out Y: bool[n]) {
      Third[i] = X[i] / 3
      Y[i] = X[i] / 3 == Third[i]
    })")["same"];
  EXPECT_EQ(results_of(same, {random(f16, {50}, Form::compact, Data::fine), random(f16, {50}),
                              random(boolean, {50})}),
            std::vector<double>(50, 1));
}

TEST(Accuracy, FmaRoundsOnce) {
  if (target_options().device == tir::Device::vulkan) return;  // which may split it
  const LoadedKernel low = compiled(
      "kernel low(A: f32[n], out Y: f32[n]) { Y[i] = fma(A[i], A[i], -(A[i] * A[i])) }")["low"];
  EXPECT_EQ(results_of(low, {uniform(f32, {21}, 1 + 0x1p-20L), random(f32, {21})}),
            std::vector<double>(21, 0x1p-40));
}

constexpr const char* scaled_sums = R"(
  kernel scaled(s: f32, A: f32[m, k], B: f32[k, n], G: f32[k], out Y: f32[m, n]) {
    Y[i, j] = sum[p < k](A[i, p] * B[p, j] * s * G[p] / 3)
  }
  kernel mean(X: f32[m, k], Weight: f32[k], out Y: f32[m]) {
    Y[i] = sum[p < k](X[i, p] * Weight[0] / f32(k))
  })";

TEST(Accuracy, FactorsMayLeaveASumThatStaysZeroWhenEmpty) {
  expect_all_right(scaled_sums,
                   {{{"m", 9}, {"k", 0}, {"n", 5}}, {{"m", 13}, {"k", 21}, {"n", 35}}});
}

void expect_within(const std::vector<double>& found, double wanted, double share) {
  for (const double each : found) EXPECT_NEAR(each, wanted, wanted * share);
}

TEST(Accuracy, HalvesAreCarriedInF32) {
  const Library& library = compiled(R"(
    kernel running(X: f16[n], out Y: f16[n]) {
      let S[i < n] scan(i, f16) = X[i] + select(i > 0, S[i - 1], 0)
      Y[i] = S[i]
    }
    kernel laid_out(X: bf16[n], out Y: bf16[n]) {
      let S[i < n] scan(i, bf16) layout(i -> i % 4, i / 4) = X[i] + select(i > 0, S[i - 1], 0)
      Y[i] = S[i]
    }
    kernel count(At: u8[n] strided, inout Y: bf16[size]) { update[i < n] Y[At[i] % 2] += 1 })");
  const View sums = random(f16, {3000});
  expect_right(library["running"], {uniform(f16, {3000}, 1), sums});
  EXPECT_EQ(sums.numbers().back(), 3000);
  EXPECT_EQ(results_of(library["laid_out"], {uniform(bf16, {600}, 1), random(bf16, {600})}).back(),
            600);
  for (const int64_t size : {2, 5000}) {
    const View counts = uniform(bf16, {size}, -0.0L);
    expect_right(library["count"], {uniform(u8, {600}, 1, Form::every_second), counts});
    EXPECT_EQ(counts.numbers()[1], 600);
    EXPECT_TRUE(std::signbit(counts.numbers()[0]));
  }
}

TEST(Accuracy, LargeSumsOverShortRowsKeepTheirBound) {
  const Library& library = compiled(R"(
    kernel centred(X: f32[b, h, w, c] strided, out Y: f32[b, 2]) {
      let Sum[q < b] = sum[y < h, x < w, k < c](X[q, y, x, k])
      Y[q, p] = Sum[q] / f32(h * w * c)
    }
    kernel window(X: f32[m, h, w] strided, W: f32[h, w, n] strided, out Y: f32[m, n]) {
      Y[i, j] = sum[y < h, x < w](X[i, y, x] * W[y, x, j]) / f32(h * w)
    })");
  expect_within(
      results_of(library["centred"], {uniform(f32, {1, 1000, 1000, 3}, 0.7), random(f32, {1, 2})}),
      0.7, 1e-3);
  expect_within(results_of(library["window"], {uniform(f32, {3, 500'000, 2}, 0.7, Form::one_value),
                                               uniform(f32, {500'000, 2, 4}, 1, Form::one_value),
                                               random(f32, {3, 4})}),
                0.7, 1e-3);
}

TEST(Accuracy, LargeScatteredSumsKeepTheirBound) {
  const LoadedKernel bins = compiled(R"(
    kernel bins(X: f32[n] strided, At: u8[n] strided, inout Y: f32[size]) {
      update[i < n] Y[At[i] % 8] += X[i]
    })")["bins"];
  constexpr int64_t points = 600'000;
  for (const auto& [size, form] : {std::pair<int64_t, Form>{256, Form::compact},
                                   {256, Form::every_second},
                                   {200'000, Form::compact},
                                   {2 * points, Form::compact}}) {
    const std::vector<double> found =
        results_of(bins, {uniform(f32, {points}, 0.1, form), uniform(u8, {points}, 7, form),
                          uniform(f32, {size}, 1)});
    expect_within({found[7]}, 1 + 0.1 * points, 1e-3);
    EXPECT_EQ(std::ranges::count(found, 1), size - 1);
  }
}

TEST(Accuracy, LargeSumsKeepTheirBoundUnderAScheduleForOtherLoops) {
  const Library& library = compiled(R"(
    kernel rows(X: f32[m, n] strided, out Y: f32[m]) { Y[i] = sum[j < n](X[i, j]) }
    schedule rows on cpu { Y.parallel(i) }
    kernel bins(X: f32[m, n] strided, inout Y: f32[m, 2]) { update[i < m, j < n] Y[i, j % 2] += X[i, j] }
    schedule bins on cpu { Y.parallel(i) }
    schedule bins on gpu { Y.bind(i, block_x) }
    kernel fed(X: f32[m, n] strided, inout Y: f32[m, 2]) {
      let T[i < m, j < n] = abs(X[i, j])
      update[i < m, j < n] Y[i, j % 2] += T[i, j]
    }
    schedule fed on cpu { T.compute_at(Y, i) }
    schedule fed on gpu { T.compute_at(Y, i) })");
  constexpr int64_t terms = 1'200'000;
  const View tenths = uniform(f32, {2, terms}, 0.1, Form::one_value);
  expect_within(results_of(library["rows"], {tenths, random(f32, {2})}), 0.1 * terms, 1e-3);
  for (const char* name : {"bins", "fed"})
    expect_within(results_of(library[name], {tenths, uniform(f32, {2, 2}, 0)}), 0.05 * terms, 1e-3);
}

}  // namespace
}  // namespace stridegen::test
