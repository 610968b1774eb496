// Fusion across contractions and scans, by blocks of rows. A call this small would not be fused, so
// a tiling seed forces it, and an odd one also makes the blocks short.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr uint64_t short_blocks = 1;
constexpr uint64_t usual_blocks = 2;

// The source's kernels, each of which must have been given to the blocks rule.
const Library& fused(const std::string& source, uint64_t seed) {
  driver::Options options = target_options();
  options.emit = {driver::Emit::explain};
  options.tiling_seed = seed;
  const std::string report = driver::compile(source, options)[0].bytes;
  const Library& library = compiled(source, seed);
  const auto groups = (report.size() - replaced(report, "rule blocks", "rule block").size());
  EXPECT_EQ(groups, library.kernels().size()) << report;
  return library;
}

// SCORE is an expression of the dot product DOT, and TERMS is the range of a row's reductions.
std::string attention(const std::string& score, const std::string& terms = "n",
                      const std::string& views = "") {
  std::string source = R"(
    kernel f(Q: f32[m, 4, k] VIEWS, K: f32[n, 2, k] VIEWS, V: f32[n, 2, k] VIEWS,
             out Y: f32[m, 4, k] VIEWS) {
      let S[h < 4, i < m, j < n] = SCORE
      let Peak[h < 4, i < m] = max[j < TERMS](S[h, i, j])
      let E[h < 4, i < m, j < n] = exp(S[h, i, j] - Peak[h, i])
      let Total[h < 4, i < m] = sum[j < TERMS](E[h, i, j])
      Y[i, h, p] = sum[j < TERMS](E[h, i, j] * V[j, h / 2, p]) / Total[h, i]
    })";
  source = replaced(replaced(replaced(source, "SCORE", score), "TERMS", terms), "VIEWS", views);
  return replaced(source, "DOT", "sum[p < k](Q[i, h, p] * K[j, h / 2, p]) * 0.125");
}

const std::string causal = attention("select(j <= i, DOT, -inf)");

const std::vector<Sizes> sizes = {{{"m", 37}, {"n", 37}, {"k", 5}},
                                  {{"m", 17}, {"n", 12}, {"k", 9}},
                                  {{"m", 3}, {"n", 3}, {"k", 1}}};

TEST(FusionOnCpu, AttentionOnAnyView) {
  expect_right_on_views(fused(attention("DOT", "n", "strided"), short_blocks)["f"], sizes,
                        Data::coarse, 4);
}

TEST(FusionOnCpu, AttentionWithEachKindOfMask) {
  // The last two leave rows with no scores at all, whose results are NaN.
  for (const std::string& source :
       {causal, attention("DOT", "min(i + 1, n)"),
        attention("select(j <= i && i - j < 6, DOT, -inf)"),
        attention("select(j <= i + n - m, DOT, -inf)"), attention("select(j < i, DOT, -inf)")}) {
    SCOPED_TRACE(source);
    expect_right_on_views(fused(source, short_blocks)["f"], sizes, Data::coarse, 1);
  }
  expect_right_on_views(fused(causal, usual_blocks)["f"], {{{"m", 70}, {"n", 70}, {"k", 3}}},
                        Data::coarse, 1);
}

// A masked weight is 0, and 0 times infinity is NaN, so such a value reaches the rows before it
// too.
TEST(FusionOnCpu, AnInfiniteValueBehindTheMaskIsNotSkipped) {
  const View v = uniform(f32, {40, 2, 1}, 1);
  v.slice(0, 39, 1).assign(uniform(f32, {1, 2, 1}, INFINITY).elements());
  const View y = random(f32, {40, 4, 1});
  const Outcome outcome = call_without_reference(
      fused(causal, short_blocks)["f"], {random(f32, {40, 4, 1}), random(f32, {40, 2, 1}), v, y});
  EXPECT_EQ(outcome.failure, "");
  expect_numbers(y.slice(0, 0, 39), std::vector<double>(size_t{39} * 4, NAN));
}

TEST(FusionOnCpu, MaskedZerosCountInAMinimumAndAMaximum) {
  expect_all_right(R"(
    kernel f(A: f32[n, n], V: f32[n, k], out Y: f32[n, k], out Low: f32[n], out High: f32[n]) {
      let S[i < n, j < n] = select(j <= i, exp(A[i, j]), 0)
      Y[i, p] = sum[j < n](S[i, j] * V[j, p])
      Low[i] = min[j < n](S[i, j])
      High[i] = max[j < n](select(j <= i, -S[i, j], 0))
    })",
                   {{{"n", 40}, {"k", 19}}}, Data::coarse, 1);
}

TEST(FusionOnCpu, ContractionsAsProducersAndConsumers) {
  const Library& library = fused(R"(
    kernel perceptron(X: f32[m, k], W: f32[n, k], U: f32[k, n], out Y: f32[m, k]) {
      let H[i < m, j < n] = max(sum[p < k](X[i, p] * W[j, p]), 0)
      Y[i, p] = X[i, p] + sum[j < n](H[i, j] * U[p, j])
    }
    kernel best(X: f64[m, k], W: f64[k, n], out Y: f64[m]) {
      Y[i] = max[j < n](sum[p < k](X[i, p] * W[p, j]))
    }
    kernel two_outputs(X: f32[m, k], W: f32[n, k], out Peak: f32[m], out Y: f32[m]) {
      let S[i < m, j < n] = sum[p < k](X[i, p] * W[j, p])
      Peak[i] = max[j < n](S[i, j])
      Y[i] = sum[j < n](abs(S[i, j] - Peak[i]))
    })",
                                 short_blocks);
  for (const LoadedKernel& kernel : library.kernels())
    expect_right_on_views(kernel, {sizes[0], sizes[1], {{"m", 2}, {"n", 0}, {"k", 3}}},
                          Data::coarse, 1);
}

TEST(FusionOnCpu, ScansAlongRows) {
  const Library& library = fused(R"(
    kernel chain(X: f32[m, n + 1] strided, out Y: f32[m, n]) {
      let Fast[i < m, t < n + 1] scan(t, f32) = X[i, t] + select(t > 0, 0.5 * Fast[i, t - 1], 0)
      let Slow[i < m, t < n + 1] scan(t, f32) =
          Fast[i, n - t] - X[i, t] + select(t > 1, 0.25 * Slow[i, t - 2], 0)
      Y[i, t] = Slow[i, t + 1] - Slow[i, t]
    }
    kernel alone(X: i16[2, m, n], out Y: i16[2, m, n]) {
      let S[c < 2, i < m, t < n] scan(t, i16) = max(X[c, i, t], select(t > 0, S[c, i, t - 1] - 9, 0))
      Y[c, i, t] = S[c, i, t]
    })",
                                 usual_blocks);
  for (const LoadedKernel& kernel : library.kernels())
    expect_right_on_views(kernel, sizes, Data::coarse, 3);
  const View x = random(i16, {2, 40, 21});
  expect_right(library["alone"], {x, x});
}

// The online form works on blocks of 4,096 terms.
TEST(FusionOnCpu, OnlineSoftmaxKeepsMaskedAndInfiniteResults) {
  const std::string source = R"(
    kernel f(X: f32[n], out Peak: f32[], out Total: f32[]) {
      Peak[] = max[j < n](X[j])
      Total[] = sum[j < n](exp(X[j] - Peak[]))
    })";
  EXPECT_NE(driver::explain(source, target_options()).find("Total_blocks"), std::string::npos);
  expect_right_on_views(compiled(source)["f"], {{{"n", 9000}}, {{"n", 5}}, {{"n", 0}}}, Data::fine,
                        1);
  const auto expect_for = [&](long double fill, long double last, double peak, double total) {
    std::vector<long double> values(9000, fill);
    values.back() = last;
    const View found_peak = random(f32, {});
    const View found_total = random(f32, {});
    call_without_reference(compiled(source)["f"],
                           {filled(f32, {9000}, values), found_peak, found_total});
    expect_numbers(found_peak, {peak});
    expect_numbers(found_total, {total});
  };
  expect_for(-INFINITY, -500, -500, 1);
  expect_for(-INFINITY, -INFINITY, -INFINITY, NAN);
  expect_for(1, INFINITY, INFINITY, NAN);
  expect_for(-INFINITY, NAN, NAN, NAN);
  expect_for(300, 300, 300, 9000);
}

// A block's queries are read only by that block, but its values are read by all the others.
TEST(FusionOnCpu, OutputMayReplaceAnyInput) {
  const LoadedKernel kernel = fused(R"(
    kernel f(Q: f32[n, k], V: f32[n, k], out Y: f32[n, k]) {
      let S[i < n, j < n] = tanh(sum[p < k](Q[i, p] * V[j, p]))
      let Z[i < n, p < k] = sum[j < n](S[i, j] * V[j, p])
      Y[i, p] = Z[i, p] / max[q < k](abs(Z[i, q]) + 1)
    })",
                                    short_blocks)["f"];
  const View q = random(f32, {40, 6});
  expect_right(kernel, {q, random(f32, {40, 6}), q});
  const View v = random(f32, {40, 6});
  expect_right(kernel, {random(f32, {40, 6}), v, v});
}

// With equal scores, a row's result is the mean of the values up to it.
TEST(FusionOnCpu, LargeAttentionTakesScratchInProportionToItsLength) {
  const auto scratch_for = [](int64_t n) {
    std::vector<long double> values;
    std::vector<double> means;
    for (int64_t j = 0; j < n; ++j) {
      values.insert(values.end(), 2, 2 * j);
      means.insert(means.end(), 4, static_cast<double>(j));
    }
    const View y = random(f32, {n, 4, 1});
    const Outcome outcome = call_without_reference(
        compiled(causal)["f"], {uniform(f32, {n, 4, 1}, 1), uniform(f32, {n, 2, 1}, 1),
                                filled(f32, {n, 2, 1}, values), y});
    EXPECT_EQ(outcome.failure, "");
    expect_numbers(y, means);
    return outcome.scratch_bytes;
  };
  const int64_t for_short = scratch_for(1024);
  EXPECT_GT(for_short, 0);
  EXPECT_LE(scratch_for(2048), 2 * for_short);
}

TEST(Fusion, MaskedAttentionOnStridedTensorsHasBothVersions) {
  expect_all_right(R"(
    kernel attend(Q: f32[2 * g, m, d] strided, K: f32[g, m, d] strided, out Y: f32[2 * g, m, d] strided) {
      let S[h < 2 * g, i < m, j < m] = select(j <= i, sum[p < d](Q[h, i, p] * K[h / 2, j, p]), -inf)
      let Peak[h < 2 * g, i < m] = max[j < m](S[h, i, j])
      let E[h < 2 * g, i < m, j < m] = exp(S[h, i, j] - Peak[h, i])
      Y[h, i, p] = sum[j < m](E[h, i, j] * K[h / 2, j, p])
    })",
                   {{{"g", 1}, {"m", 70}, {"d", 5}}}, Data::coarse, 16);
}

}  // namespace
}  // namespace stridegen::test
