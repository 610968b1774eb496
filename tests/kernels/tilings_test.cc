// The tiler's candidates, each against the evaluator. The cost model would choose few of them for
// calls this small, so seeds choose them at random.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

// Each level gets seeds of its own, so that together they try many more tilings.
void expect_each_tiling_right(const std::string& source, const std::vector<Sizes>& sizes,
                              int seeds = 4, int views = 1) {
  uint64_t first = 0;
  for (const std::string& level : target_options().cpus) {
    for (const char letter : level) first = (first * 31 + static_cast<uint64_t>(letter)) % 10'007;
  }
  for (int i = 1; i <= seeds; ++i) {
    const uint64_t seed = first + i;
    SCOPED_TRACE("tiling seed " + std::to_string(seed));
    for (const LoadedKernel& kernel : compiled(source, seed).kernels())
      expect_right_on_views(kernel, sizes, Data::coarse, views);
  }
}

const std::vector<Sizes> product_sizes = {{{"m", 13}, {"n", 70}, {"k", 53}},
                                          {{"m", 1}, {"n", 3}, {"k", 5}},
                                          {{"m", 8}, {"n", 32}, {"k", 0}}};

TEST(Tilings, ProductsOnAnyView) {
  expect_each_tiling_right(R"(
    kernel f(A: f32[m, k] strided, B: f32[k, n] strided, Bias: f32[n], out Y: f32[m, n] strided) {
      Y[i, j] = max(sum[p < k](A[i, p] * B[p, j]) + Bias[j], 0)
    })",
                           product_sizes, 8, 4);
}

TEST(Tilings, AnyTermAndReducerWithReuse) {
  expect_each_tiling_right(R"(
    kernel tropical(A: f64[m, k], B: f64[n, k], out Y: f64[m, n]) {
      Y[i, j] = min[p < k](abs(A[i, p]) + 2 * B[j, p])
    }
    kernel bytes(A: u8[m, k], B: i8[n, k], out Y: i32[m, n]) {
      Y[i, j] = sum[p < k](i32(A[i, p]) * i32(B[j, p]))
    }
    kernel update_form(A: f32[k, m], B: f32[k, n], inout Y: f32[m, n]) {
      update[p < k, i < m, j < n] Y[i, j] += A[p, i] * B[p, j]
    })",
                           product_sizes);
}

// The matrix is large enough for the variant that takes a tile's rows from far apart.
TEST(Tilings, LargeMatrixTimesVector) {
  expect_all_right(R"(
    kernel f(W: f32[m, k], X: f32[k], inout Y: f32[m]) { Y[i] = Y[i] + sum[p < k](W[i, p] * X[p]) })",
                   {{{"m", 1013}, {"k", 530}}}, Data::coarse, 1);
}

TEST(Tilings, TriangularAndBandedRanges) {
  expect_each_tiling_right(R"(
    kernel lower(A: f32[m, m], B: f32[m, n], out Y: f32[m, n]) {
      Y[i, j] = sum[p < i + 1](A[i, p] * B[p, j])
    }
    kernel upper(A: f32[m, m], B: f32[m, n], out Y: f32[m, n]) {
      Y[i, j] = sum[t < m - i](A[i, i + t] * B[i + t, j])
    }
    kernel band(A: f32[m, m], B: f32[m, n], out Y: f32[m, n]) {
      Y[i, j] = max[p < m](select(p <= i + 2 && i - p < 9, A[i, p] + B[p, j], -inf))
    }
    kernel masked(A: f32[m, n], out Y: f32[m, m]) {
      Y[i, j] = select(j <= i, sum[p < n](A[i, p] * A[j, p]), -1)
    }
    kernel shared_keys(Q: f32[m, 3, n], K: f32[m, n], out Y: f32[3, m, m]) {
      Y[h, i, j] = select(j <= i && i < j + 20, sum[p < n](Q[i, h, p] * K[j, p]), -1)
    })",
                           {{{"m", 37}, {"n", 19}}, {{"m", 1}, {"n", 1}}});
}

// What a guard excludes must not reach the sum, even as a product with 0.
TEST(Tilings, ExcludedTermsMayBeInfinite) {
  constexpr int64_t n = 40;
  std::vector<long double> upper_is_infinite;
  std::vector<double> sums;
  for (int64_t i = 0; i < n * n; ++i) {
    const int64_t row = i / n;
    upper_is_infinite.push_back(i % n > row ? INFINITY : 1);
    sums.push_back(static_cast<double>(2 * (row + 1)));
  }
  const View y = random(f32, {n, n});
  expect_right(compiled(R"(
    kernel f(A: f32[m, m], B: f32[m, n], out Y: f32[m, n]) {
      Y[i, j] = sum[p < i + 1](A[i, p] * B[p, j])
    })")["f"],
               {filled(f32, {n, n}, upper_is_infinite), uniform(f32, {n, n}, 2), y});
  expect_numbers(y, sums);
}

TEST(Tilings, ConvolutionsWithFusedAndDividedAxes) {
  expect_each_tiling_right(
      R"(
    kernel strided(X: f32[c, 2 * h + 1, 2 * w + 1], W: f32[k, c, 3, 3], out Y: f32[k, h, w]) {
      Y[o, y, x] = sum[p < c, i < 3, j < 3](X[p, 2 * y + i, 2 * x + j] * W[o, p, i, j])
    }
    kernel padded(X: f32[c, h, w], W: f32[k, c, 2, 2], out Y: f32[k, h, w]) {
      Y[o, y, x] = sum[p < c, i < 2, j < 2](
          select(y + i < h && x + j < w, X[p, y + i, x + j], 0) * W[o, p, i, j])
    }
    kernel transposed(X: f32[c, h, w], W: f32[c, k, 2, 2], out Y: f32[k, 2 * h, 2 * w]) {
      Y[o, y, x] = sum[p < c](X[p, y / 2, x / 2] * W[p, o, y % 2, x % 2])
    })",
      {{{"c", 6}, {"k", 7}, {"h", 5}, {"w", 19}}, {{"c", 1}, {"k", 2}, {"h", 9}, {"w", 1}}});
}

// A filter of 8 x 7 has too many taps for a packed block. Multiples of the last stride wrap.
TEST(Tilings, ConvolutionsWithRunTimeSizesAndGroups) {
  expect_each_tiling_right(
      R"(
    kernel any_filter(s: i64, X: f32[k, h, w], W: f32[5, k, a, b], out Y: f32[5, h, w]) {
      Y[o, y, x] = sum[c < k, i < a, j < b](W[o, c, i, j] *
          select(0 <= y * s + i - 1 < h && 0 <= x * s + j - 1 < w, X[c, y * s + i - 1, x * s + j - 1], 0))
    }
    kernel grouped(X: f32[3 * k, h + 1, w + 1], W: f32[3 * k, k, 2, 2], out Y: f32[3 * k, h, w]) {
      require k > 0
      Y[o, y, x] = sum[c < k, i < 2, j < 2](X[o / k * k + c, y + i, x + j] * W[o, c, i, j])
    }
    kernel depthwise(X: f32[h + 3, w + 3, k], W: f32[4, 4, k], out Y: f32[h, w, k]) {
      Y[y, x, c] = sum[i < 4, j < 4](X[y + i, x + j, c] * W[i, j, c])
    })",
      {{{"k", 11}, {"h", 5}, {"w", 19}, {"a", 3}, {"b", 2}, {"s", 2}},
       {{"k", 1}, {"h", 9}, {"w", 3}, {"a", 8}, {"b", 7}, {"s", 1}},
       {{"k", 2}, {"h", 6}, {"w", 5}, {"a", 2}, {"b", 3}, {"s", int64_t{1} << 62}}},
      3);
}

// The second size has a last group that is not whole.
TEST(Tilings, GroupsOfARunTimeLength) {
  expect_each_tiling_right(R"(
    kernel scales(g: i64, W: i8[n, k], S: f32[n, k], out Y: f32[n]) {
      require g > 0
      Y[j] = sum[p < k](f32(W[j, p]) * S[j, p / g])
    }
    kernel patches(X: f32[n, g, g, 3], W: f32[n, g * g * 3], out Y: f32[n, n]) {
      Y[t, o] = sum[e < g * g * 3](X[t, e / (g * 3), e / 3 % g, e % 3] * W[o, e])
    })",
                           {{{"n", 9}, {"k", 60}, {"g", 12}}, {{"n", 5}, {"k", 61}, {"g", 4}}});
}

TEST(Tilings, FieldsOfPackedBytesInEachSpelling) {
  const std::string source = R"(
    kernel one(W: u8[n, k, 16], X: i8[k, 32], out Y: i32[n]) {
      Y[j] = sum[b < k, p < 32]((i32(FIELD) - 8) * i32(X[b, p]))
    }
    kernel many(W: u8[n, k, 16], X: i8[m, k, 32], out Y: i32[m, n]) {
      Y[i, j] = sum[b < k, p < 32](i32(FIELD) * i32(X[i, b, p]))
    })";
  for (const char* field : {"select(p < 16, W[j, b, p] & 15, W[j, b, p - 16] >> 4)",
                            "W[j, b, p % 8] >> u8(2 * (p / 8)) & 3"})
    expect_each_tiling_right(replaced(source, "FIELD", field), {{{"m", 5}, {"n", 19}, {"k", 3}}},
                             2);
}

TEST(Tilings, BlocksWithScalesAndPackedWeights) {
  expect_each_tiling_right(R"(
    kernel scaled(X: i8[m, k, 8], W: i8[n, k, 8], S: f32[n, k], out Y: f32[m, n]) {
      Y[i, j] = 1 + sum[b < k](S[j, b] * f32(sum[p < 8](i32(X[i, b, p]) * i32(W[j, b, p]))))
    }
    kernel panels(X: f32[m, k], W: f32[n, k] layout(j, p -> j / 16, p, j % 16), out Y: f32[m, n]) {
      Y[i, j] = sum[p < k](X[i, p] * W[j, p])
    }
    kernel blocks(X: f32[m, k, 16], W: f32[n, 16], out Y: f32[n, m, k]) {
      Y[j, i, b] = sum[p < 16](X[i, b, p] * W[j, p])
    })",
                           {{{"m", 7}, {"n", 35}, {"k", 5}}, {{"m", 2}, {"n", 3}, {"k", 0}}});
}

TEST(Tilings, ReductionsOfPixelsPlanesAndRows) {
  expect_each_tiling_right(R"(
    kernel channels(X: u8[h, w, 3] strided, out Y: u32[3]) {
      Y[c] = sum[y < h, x < w](u32(X[y, x, c]))
    }
    kernel planes(X: f32[k, h, w] strided, out Y: f32[k]) {
      Y[c] = sum[y < h](sum[x < w](X[c, y, x]))
    }
    kernel mix(X: f32[h, w, k], M: f32[k, k], out Y: f32[h, w, k]) {
      Y[y, x, c] = sum[j < k](M[c, j] * X[y, x, j])
    }
    kernel rows(X: f32[h, w, 16], out Y: f32[h, w]) { Y[y, x] = max[p < 16](X[y, x, p]) })",
                           {{{"h", 5}, {"w", 37}, {"k", 3}}, {{"h", 2}, {"w", 3}, {"k", 9}}}, 6, 3);
}

TEST(Tilings, ABlocksSumMayBeASubscript) {
  expect_each_tiling_right(R"(
    kernel f(X: i8[m, 3, k], W: i8[n, 3, k], L: f32[n, 3, 16], out Y: f32[m, n]) {
      let D[i < m, j < n, b < 3] = sum[p < k](i32(X[i, b, p]) * i32(W[j, b, p]))
      Y[i, j] = sum[b < 3](L[j, b, D[i, j, b] & 15])
    })",
                           product_sizes, 1);
}

// Each long reduction here has several variants, and each of those obtains memory for its chunks.
TEST(Tilings, SeveralLongReductionsHaveTheirOwnChunks) {
  const Library& library = compiled(R"(
    kernel f(P: f32[n, d], out Low: f32[d], out High: f32[d]) {
      Low[c] = min[i < n](P[i, c])
      High[c] = max[i < n](P[i, c])
    })");
  for (const int64_t d : {1, 3, 4, 40}) {
    const View low = random(f32, {d});
    const View high = random(f32, {d});
    EXPECT_EQ(
        call_without_reference(library["f"], {uniform(f32, {140'000, d}, 2), low, high}).failure,
        "");
    expect_numbers(low, std::vector<double>(d, 2));
    expect_numbers(high, std::vector<double>(d, 2));
  }
}

// The last tile of short sums overlaps the one before, unless it would then add a bias twice.
TEST(Tilings, ShortSumsMayAddToTheirOutput) {
  const Library& library = compiled(R"(
    kernel plain(X: f32[m, n], out Y: f32[m]) { Y[i] = sum[j < n](X[i, j]) }
    kernel biased(X: f32[m, n], B: f32[m], out Y: f32[m]) { Y[i] = sum[j < n](X[i, j]) + B[i] })");
  for (const int64_t m : {3, 8, 13, 131}) {
    const View x = random(f32, {m, 49});
    const View y = random(f32, {m});
    expect_right(library["plain"], {x, y});
    expect_right(library["biased"], {x, y, y});
  }
}

TEST(Tilings, ShallowProducts) {
  expect_each_tiling_right(R"(
    kernel f(A: f32[m, 16], B: f32[n, 16], out Y: f32[m, n]) { Y[i, j] = sum[p < 16](A[i, p] * B[j, p]) })",
                           {{{"m", 13}, {"n", 37}}}, 6);
}

// The unsigned operand has a zero point, whose sums are computed inside the product's outer loop.
TEST(Tilings, ShallowProductsInsideAnotherStage) {
  expect_each_tiling_right(R"(
    kernel f(W: u8[m, n, 8], X: u16[n, 16], out Y: i32[m, n]) {
      Y[i, j] = sum[p < 8](i32(W[i, j, p]) * i32(X[j, p]))
    })",
                           {{{"m", 3}, {"n", 37}}}, 2);
}

TEST(Tilings, WindowsWithABorderInTheirTerm) {
  expect_each_tiling_right(R"(
    def at(y, x, c) = select(0 <= y < h && 0 <= x < w, X[y, x, c], 0)
    kernel convolution(X: f32[h, w, k], W: f32[n, 3, 3, k], out Y: f32[h, w, n]) {
      Y[y, x, o] = sum[i < 3, j < 3, c < k](at(y + i - 1, x + j - 1, c) * W[o, i, j, c])
    }
    kernel rows(X: f32[h, w] strided, W: f32[k], out Y: f32[h, w]) {
      Y[y, x] = sum[t < k](W[t] * X[y, clamp(x + t - k / 2, 0, w - 1)])
    })",
                           {{{"h", 5}, {"w", 37}, {"k", 5}, {"n", 18}},
                            {{"h", 1}, {"w", 2}, {"k", 7}, {"n", 1}},
                            {{"h", 2}, {"w", 3}, {"k", 0}, {"n", 2}}},
                           2, 2);
}

TEST(Tilings, SiblingReductionsShareALoopNest) {
  expect_each_tiling_right(R"(
    kernel columns(X: f32[m, n] strided, out Sum: f32[n], out Power: f32[n] strided, out Peak: f32[n]) {
      Sum[j] = sum[i < m](X[i, j])
      Power[j] = sum[i < m](X[i, j] * X[i, j]) - Sum[j]
      Peak[j] = max[i < m](X[i, j])
    }
    kernel range(X: i16[m, n] strided, out Y: i16[]) {
      Y[] = max[i < m, j < n](X[i, j]) - min[i < m, j < n](X[i, j])
    }
    kernel rows(X: f32[m, n] strided, W: f32[n], out Y: f32[m, n]) {
      Y[i, j] = X[i, j] * sum[p < n](X[i, p] * W[p]) + min[p < n](X[i, p])
    })",
                           {{{"m", 13}, {"n", 70}}, {{"m", 67}, {"n", 3}}, {{"m", 0}, {"n", 5}}}, 4,
                           3);
}

TEST(Tilings, ALargeProductBesideASumKeepsItsWidth) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(X: i16[n], out S: i64[], out P: i64[]) {
      S[] = sum[i < n](i64(X[i]))
      P[] = prod[i < n](i64(X[i]))
    })")["f"];
  std::vector<long double> numbers(200'000, 1);
  std::fill_n(numbers.begin(), 3, 2000);
  const View product = random(i64, {});
  expect_right(kernel, {vector_of(i16, numbers), random(i64, {}), product});
  expect_numbers(product, {8e9});
}

TEST(Tilings, RangesFromDataWithVectorsAcrossAnotherAxis) {
  const std::string source = R"(
    kernel f(X: f32[n, d], Start: i32[s + 1], out Y: f32[s, d]) {
      Y[i, j] = sum[t < Start[i + 1] - Start[i]](X[clamp(i64(Start[i]) + t, 0, n - 1), j])
    })";
  for (const uint64_t seed : {0, 1, 2, 5}) {
    for (const int64_t columns : {0, 3, 70}) {
      expect_right(compiled(source, seed)["f"],
                   {random(f32, {30, columns}), vector_of(i32, {0, 4, 4, 21, 19, 30}),
                    random(f32, {5, columns})});
    }
  }
}

TEST(Tilings, WeightsWithTheirChannelsFirst) {
  expect_each_tiling_right(R"(
    kernel f(X: f32[m + k - 1, n], W: f32[n, k], out Y: f32[m, n]) {
      Y[t, c] = sum[r < k](X[t + r, c] * W[c, r])
    })",
                           product_sizes);
}

TEST(Tilings, DataChoosesTheMatrix) {
  expect_each_tiling_right(R"(
    kernel f(X: f32[m, k], Choice: i32[m], W: f32[3, n, k], out Y: f32[m, n]) {
      Y[i, j] = sum[p < k](X[i, p] * W[clamp(i64(Choice[i]), 0, 2), j, p])
    })",
                           product_sizes, 8);
}

}  // namespace
}  // namespace stridegen::test
