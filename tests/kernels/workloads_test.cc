// Everyday kernels under their automatic schedules, at sizes around the edges of tiles.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

Sizes mkn(int64_t m, int64_t k, int64_t n) { return {{"m", m}, {"k", k}, {"n", n}}; }
Sizes hw(int64_t h, int64_t w) { return {{"h", h}, {"w", w}}; }

constexpr const char* product = R"(
  kernel product(A: f32[m, k] strided, B: f32[k, n] strided, out C: f32[m, n] strided) {
    C[i, j] = sum[p < k](A[i, p] * B[p, j])
  })";

TEST(Workloads, MatmulTakesAnyViews) {
  expect_all_right(product, {mkn(1, 1, 1), mkn(1, 37, 50), mkn(41, 19, 1), mkn(5, 0, 7),
                             mkn(0, 3, 2), mkn(12, 16, 32), mkn(25, 13, 35)});
}

TEST(Workloads, LargeMatmulCrossesItsPanels) {
  expect_all_right(product, {mkn(101, 531, 67), mkn(3, 1100, 300), mkn(541, 3, 1030)}, Data::coarse,
                   3);
  expect_all_right(product, {mkn(40, 90, 50)}, Data::fine, 2);
}

TEST(WorkloadsOnCpu, LargeWeightsMeetAFewRows) {
  expect_all_right(R"(
    kernel layer(X: f32[m, k], W: f16[k, n], Bias: f32[n], out Y: f32[m, n]) {
      Y[i, j] = max(sum[p < k](X[i, p] * f32(W[p, j])) + Bias[j], 0)
    })",
                   {mkn(7, 515, 3091), mkn(9, 515, 3091), mkn(3, 43, 2048)}, Data::coarse, 1);
}

TEST(Workloads, ContractionsTakeCastsBatchesAndEpilogues) {
  expect_all_right(R"(
    kernel quantised(A: u8[m, k], B: i8[n, k], Shift: i32[n], out C: i8[m, n]) {
      C[i, j] = i8(clamp((sum[p < k](i32(A[i, p]) * i32(B[j, p])) + Shift[j]) >> 9, -128, 127))
    }
    kernel batched(A: f16[3, m, k] strided, B: f16[3, k, n], out C: f16[3, m, n]) {
      C[b, i, j] = f16(tanh(sum[p < k](f32(A[b, i, p]) * f32(B[b, p, j])) / 8))
    }
    kernel gram(A: f64[k, n], out C: f64[n, n]) { C[i, j] = sum[p < k](A[p, i] * A[p, j]) }
    kernel nibbles(W: u8[m, k], Scale: bf16[m], X: f32[2 * k], out Y: f32[m]) {
      let Whole[i < m, p < 2 * k] = f32(select(p % 2 == 0, W[i, p / 2] & 15, W[i, p / 2] >> 4)) - 7
      let Z[i < m] = sum[p < 2 * k](Whole[i, p] * X[p]) * f32(Scale[i])
      Y[i] = Z[i] / (1 + exp(-abs(Z[i])))
    })",
                   {mkn(1, 2, 1), mkn(13, 35, 19)}, Data::coarse, 4);
}

TEST(Workloads, ContractionsFillWholeTiles) {
  expect_all_right(R"(
    kernel biased(A: f32[m, k] strided, B: f32[k, n] strided, Bias: f32[n], out C: f32[m, n]) {
      C[i, j] = max(sum[p < k](A[i, p] * B[p, j]) + Bias[j], 0)
    }
    kernel linear(A: f32[m, k], W: f32[n, k], out C: f32[m, n]) {
      C[i, j] = sum[p < k](W[j, p] * A[i, p])
    }
    kernel counts(A: i32[m, k], B: u32[k, n], out C: i32[m, n]) {
      C[i, j] = sum[p < k](i32(B[p, j]) * (A[i, p] + 1))
    })",
                   {mkn(64, 32, 64)}, Data::coarse, 2);
}

TEST(WorkloadsOnCpu, ThinProductsTakeTilesOfEachWidth) {
  std::vector<Sizes> sizes;
  for (const int n : {3, 8, 9, 32, 33, 48, 49, 65, 96, 97}) sizes.push_back(mkn(19, 23, n));
  expect_all_right(R"(
    kernel product(A: f32[m, k] strided, B: f32[k, n], out C: f32[m, n]) {
      C[i, j] = sum[p < k](A[i, p] * B[p, j])
    })",
                   sizes, Data::coarse, 2);
}

constexpr const char* row_kernels = R"(
  kernel log_softmax(X: f32[h, w] strided, out Y: f32[h, w] strided) {
    let Top[y < h] = max[x < w](X[y, x])
    let Mass[y < h] = sum[x < w](exp(X[y, x] - Top[y]))
    Y[y, x] = X[y, x] - Top[y] - log(Mass[y])
  }
  kernel softmax(X: f32[h, w] strided, out Y: f32[h, w]) {
    let Top[y < h] = max[x < w](X[y, x])
    let Weight[y < h, x < w] = exp(X[y, x] - Top[y])
    Y[y, x] = Weight[y, x] / sum[u < w](Weight[y, u])
  }
  kernel standardise(X: f32[h, w] strided, Gain: f32[w], out Y: f32[h, w], out Mean: f32[h]) {
    Mean[y] = sum[x < w](X[y, x]) / f32(w)
    let Off[y < h, x < w] = X[y, x] - Mean[y]
    let Scale[y < h] = rsqrt(sum[x < w](Off[y, x] * Off[y, x]) / f32(w) + 0.5)
    Y[y, x] = Off[y, x] * Scale[y] * Gain[x]
  })";

TEST(Workloads, RowReductionsFuseWithTheirNeighbours) {
  expect_all_right(row_kernels, {hw(1, 1), hw(2, 300), hw(33, 17), hw(3, 0)});
}

TEST(Workloads, RowsOfWholeVectorsKeepOrRepeatTheirTerms) {
  expect_all_right(row_kernels, {hw(3, 64), hw(2, 1024), hw(2, 1028)}, Data::coarse, 2);
}

TEST(Workloads, SoftmaxTakesMasksAndTermsFarApart) {
  std::vector<long double> scores;
  for (const long double odd : {-HUGE_VALL, HUGE_VALL, 0.0L + NAN, 1e30L, -1e30L, 1.0L}) {
    for (int x = 0; x < 45; ++x) scores.push_back(x % 11 == 3 ? odd : -3 * x);
  }
  expect_right(compiled(row_kernels)["softmax"],
               {filled(f32, {6, 45}, scores), random(f32, {6, 45})});
}

TEST(WorkloadsOnCpu, TheLargestOfScaledTermsHasWeightOne) {
  const LoadedKernel weigh = compiled(R"(
    kernel weigh(X: f32[n], out Y: f32[n]) { Y[x] = exp(X[x] * 0.3 - max[u < n](X[u] * 0.3)) })")
      ["weigh"];
  const View weights = random(f32, {3});
  ASSERT_EQ(call(weigh, {vector_of(f32, {1e12, 7e12, -INFINITY}), weights}).status, SG_OK);
  expect_numbers(weights, {0, 1, 0});
}

TEST(WorkloadsOnCpu, TermsPastTheRangeOfAMaximumMayExceedIt) {
  expect_all_right(R"(
    kernel past(w: i64, X: f32[n], out Y: f32[n]) {
      let Top[] = max[j < w](X[j] + 40 * f32(j))
      Y[j] = exp(X[j] + 40 * f32(j) - Top[]) + sum[k < w - j](X[k])
    })",
                   {{{"n", 3}, {"w", 1}}});
}

TEST(Workloads, ExtremesKeepEveryKindOfFloat) {
  expect_all_right(R"(
    const ODD: u32[10] = [0x7FC00000, 0xFFC00000, 0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF,
                          0x7F800000, 0xFF800000, 0x7F7FFFFF, 0xFF7FFFFF]
    kernel among(X: f32[10, w], out High: f32[10], out Low: f32[10]) {
      High[y] = max[x < w](select(x == w / 2, bitcast(f32, ODD[y]), -abs(X[y, x]) - 1))
      Low[y] = min[x < w](select(x == w / 2, bitcast(f32, ODD[y]), X[y, x]))
    })",
                   {{{"w", 0}}, {{"w", 1}}, {{"w", 7}}, {{"w", 300}}}, Data::coarse, 1);
}

TEST(Workloads, LargeRowsOutgrowTheCache) {
  expect_all_right(row_kernels, {hw(2, 67001), hw(700, 130)}, Data::coarse, 2);
}

TEST(WorkloadsOnCpu, BytesGoThroughWiderArithmeticUpToItsLimits) {
  std::string source;
  int count = 0;
  for (const char* value :
       {"(A + B + C) / 3", "(A * 128 + B * 128 + C) / 7", "(A * 129 + B * 128 + C) / 7",
        "(A * 128 - B * 128) / 5", "(A * 129 - B * 128) / 5", "clamp(3 * A - B - C, 0, 255)",
        "abs(A - C) * B >> 9", "select(A - B > 9, C << 7, 1) / 11", "(A << 9) / 13",
        "A * B / 255"}) {
    for (const char* type : {"u8", "i8"}) {
      for (const char* wide : {"i32", "u32"}) {
        std::string formula = replaced(value, "A", "@(X[y, x])");
        formula = replaced(replaced(formula, "B", "@(X[y, x + 1])"), "C", "@(X[y, x + 3])");
        source += replaced("kernel k" + std::to_string(count++) +
                               "(X: T[h, w + 3], out Y: T[h, w]) { Y[y, x] = T(" +
                               replaced(formula, "@", wide) + ") }\n",
                           "T", type);
      }
    }
  }
  source += "kernel gain(X: u8[h, w], out Y: u8[h, w]) { Y[y, x] = u8(f32(X[y, x]) * 1.25 - 9) }";
  for (const Data data : {Data::coarse, Data::edges})
    expect_all_right(source, {hw(3, 211)}, data, 1);
}

constexpr const char* convolutions = R"(
  kernel padded(X: f32[2, h, w, c], W: f32[3, 3, c, f], Bias: f32[f], out Y: f32[2, h, w, f]) {
    let Wide[b < 2, y < h + 2, x < w + 2, k < c] = select(0 < y <= h && 0 < x <= w, X[b, y - 1, x - 1, k], 0)
    Y[b, y, x, o] = clamp(sum[r < 3, s < 3, k < c](Wide[b, y + r, x + s, k] * W[r, s, k, o]) + Bias[o], 0, 6)
  }
  kernel planar(X: f32[c, 2 * h + 1, 2 * w + 1], W: f32[f, c, 3, 3], out Y: f32[f, h, w]) {
    Y[o, y, x] = sum[k < c, r < 3, s < 3](X[k, 2 * y + r, 2 * x + s] * W[o, k, r, s])
  }
  kernel depthwise(X: f32[h + 2, w + 2, c] strided, W: f32[3, 3, c], out Y: f32[h, w, c]) {
    Y[y, x, k] = sum[r < 3, s < 3](X[y + r, x + s, k] * W[r, s, k])
  })";

TEST(Workloads, ConvolutionsHandleTheirBorders) {
  expect_all_right(
      convolutions,
      {{{"h", 1}, {"w", 1}, {"c", 1}, {"f", 1}}, {{"h", 5}, {"w", 7}, {"c", 3}, {"f", 18}}},
      Data::coarse, 4);
}

TEST(Workloads, LargeConvolutionsFillTheirTiles) {
  expect_all_right(convolutions, {{{"h", 11}, {"w", 13}, {"c", 37}, {"f", 66}}}, Data::coarse, 1);
}

constexpr const char* stencils = R"(
  kernel smooth(X: u8[h + 2, w + 2] strides(p, 1), out Y: u8[h, w] strides(q, 1)) {
    let Down[y < h, x < w + 2] = u16(X[y, x]) + 2 * u16(X[y + 1, x]) + u16(X[y + 2, x])
    Y[y, x] = u8((Down[y, x] + Down[y, x + 1] + Down[y, x + 2] + 6) / 12)
  }
  kernel edges(X: f32[h, w] strided, out Y: f32[h, w] strided) {
    let Across[y < h, x < w] = X[y, min(x + 1, w - 1)] - X[y, max(x - 1, 0)]
    Y[y, x] = abs(Across[max(y - 1, 0), x] + Across[y, x] + Across[min(y + 1, h - 1), x])
  }
  kernel transpose(X: u8[h, w], Z: f32[h, w], out Y: u8[w, h], out V: f32[w, h]) {
    Y[x, y] = X[y, x]
    V[x, y] = Z[h - 1 - y, x]
  })";

Sizes picture(int64_t h, int64_t w) { return {{"h", h}, {"w", w}, {"p", w + 9}, {"q", w + 1}}; }

TEST(Workloads, StencilsAndTransposesCoverTheirEdges) {
  expect_all_right(stencils, {picture(1, 1), picture(2, 33), picture(16, 16), picture(35, 67)});
}

TEST(Workloads, LargeStencilsAndTransposesCrossTheirTiles) {
  expect_all_right(stencils, {picture(263, 1037)}, Data::coarse, 3);
}

TEST(WorkloadsOnCpu, ExplainedSchedulesCanBePastedBack) {
  constexpr const char* several_reductions = R"(
    kernel row_sums(X: i32[m, n], out Y: i32[m]) { Y[i] = sum[j < n](X[i, j]) }
    kernel inlined(X: i32[m, n], out Y: i32[m]) {
      let Sum[i < m] = sum[j < n](X[i, j])
      let Squares[i < m] = sum[j < n](X[i, j] * X[i, j])
      Y[i] = Squares[i] - Sum[i]
    }
    kernel same_name(X: i32[m, n], out Y: i32[m]) {
      Y[i] = max[j < n](X[i, j]) + sum[j < n](X[i, j] * X[i, j] + 1)
    }
    kernel product_last(A: f32[m, k], B: f32[k, n], out C: f32[m, n]) {
      C[i, j] = sum[q < k](A[i, q]) + sum[p < k](A[i, p] * B[p, j])
    }
    kernel mean_product(A: f32[m, k], B: f32[k, n], out C: f32[m, n]) {
      C[i, j] = sum[p < k](A[i, p] * B[p, j] / 4)
    }
    kernel calls(X: i32[m, n], out Y: i32[m]) {
      let H: i32[m]
      call row_sums(X, H)
      Y[i] = max(H[i], 0)
    }
    kernel in_place(inout X: i32[m, n]) {
      let Sum[i < m] = sum[j < n](X[i, j])
      X[i, j] = X[i, j] - Sum[i]
    })";
  for (const std::string source :
       {product, row_kernels, convolutions, stencils, several_reductions}) {
    const std::string text = driver::explain(source, target_options());
    std::string schedules;
    for (size_t at = 0; (at = text.find("\nschedule ", at)) != std::string::npos; ++at) {
      schedules += text.substr(at, text.find("\n}", at) + 2 - at);
    }
    EXPECT_NE(schedules.find(".vectorize("), std::string::npos) << text;
    Sizes sizes = picture(19, 70);
    sizes.insert(sizes.end(), {{"m", 13}, {"k", 21}, {"n", 70}, {"c", 5}, {"f", 18}});
    expect_all_right(source + schedules, {sizes}, Data::coarse, 2);
  }
}

TEST(Workloads, AttentionReadsSlicesOfOnePackedTensor) {
  const LoadedKernel attend = compiled(R"(
    kernel attend(Q: f32[g, t, d] strided, K: f32[g, t, d] strided, V: f32[g, t, d] strided,
                  out O: f32[g, t, d] strided) {
      let Score[a < g, i < t, j < t] = select(j > i, -inf, sum[p < d](Q[a, i, p] * K[a, j, p]) / sqrt(f32(d)))
      let Top[a < g, i < t] = max[j < t](Score[a, i, j])
      let Weight[a < g, i < t, j < t] = exp(Score[a, i, j] - Top[a, i])
      let Mass[a < g, i < t] = sum[j < t](Weight[a, i, j])
      O[a, i, p] = sum[j < t](Weight[a, i, j] / Mass[a, i] * V[a, j, p])
    })")["attend"];
  const View packed = random(f32, {19, 6, 12}).permuted({1, 0, 2});
  expect_right(attend, {packed.slice(0, 0, 2), packed.slice(0, 2, 2), packed.slice(0, 4, 2),
                        random(f32, {19, 2, 12}).permuted({1, 0, 2})});
}

TEST(Workloads, RowOfAReductionThatTurnsOutEmpty) {
  expect_all_right(R"(
    kernel f(X: i32[n, m], out Y: i32[n]) {
      let T[i < n] = i32(argmax[r < min(i - i, m)](X[i, r]))
      Y[i] = T[i]
    })",
                   {{{"n", 5}, {"m", 3}}});
}

TEST(Workloads, WideInputWhoseOnlyUseFoldsAway) {
  expect_all_right("kernel f(X: u64[n], p: i64, out Y: u8[n]) { Y[i] = (u8(X[i]) + u8(p)) >> 8 }",
                   {{{"n", 5}}}, Data::coarse, 1);
}

TEST(Workloads, StageThatTheContractLeavesNoElements) {
  expect_all_right(R"(
    kernel f(X: u8[n, k] strided, V: u8[n], out Y: u8[n, k]) {
      let T[i < n, j < k] = X[i, j]
      update[i < n] T[i + k, 0] = V[i]
      Y[i, j] = T[i, j]
    })",
                   {{{"n", 0}, {"k", 3}}}, Data::coarse, 1);
}

TEST(Workloads, StrideThatIsAnotherLoopsIndex) {
  expect_all_right(R"(
    kernel f(X: f32[n, k], out Y: f32[n]) {
      Y[i] = max[r < 128](select(i * r < k, X[i, i * r], 1))
    }
    kernel g(X: f32[n * k], W: f32[n, k], out Y: f32[n]) { Y[i] = max[r < k](X[i * r] + W[i, r]) }
    kernel h(A: f32[n, k], B: f32[n * k], out Y: f32[n, n]) {
      Y[i, j] = sum[r < k](A[i, r] * B[j * r])
    })",
                   {{{"n", 5}, {"k", 64}}}, Data::coarse, 1);
}

TEST(Workloads, SumOfTheRowThatASymbolNames) {
  expect_all_right("kernel f(X: f32[n + 1, n] strided, out Y: f32[]) { Y[] = sum[r < n](X[n, r]) }",
                   {{{"n", 37}}});
}

TEST(Workloads, GuardedSumOfAScalar) {
  expect_all_right(R"(
    kernel f(X: i32[], out Y: i32[m]) {
      let T[i < m] layout(a -> a / 2, a % 2) = sum[r < 8](X[])
      Y[i] = T[i]
    })",
                   {{{"m", 5}}}, Data::coarse, 1);
}

TEST(Workloads, RangeThatDividesByAnIndex) {
  expect_all_right("kernel f(X: i32[m], out Y: i32[n, m]) { Y[i, j] = sum[r < j / (i + 1)](X[r]) }",
                   {{{"m", 9}, {"n", 4}}}, Data::coarse, 1);
}

}  // namespace
}  // namespace stridegen::test
