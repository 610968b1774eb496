// Calls for the schedule variants that need a rare size or view. kernels.variants checks that they
// are reached, so a change to a variant's condition may need a change to these sizes.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

constexpr const char* product = R"(
  kernel f(A: f32[m, k], B: f32[k, n], out Y: f32[m, n]) { Y[i, j] = sum[p < k](A[i, p] * B[p, j]) })";

// In order: in_place, narrow, three_vectors, packed, dots and rows.
TEST(VariantsOnCpu, ProductsOfEachShape) {
  expect_all_right(product,
                   {{{"m", 5}, {"n", 21}, {"k", 19}},
                    {{"m", 11}, {"n", 7}, {"k", 19}},
                    {{"m", 11}, {"n", 41}, {"k", 19}},
                    {{"m", 11}, {"n", 61}, {"k", 19}},
                    {{"m", 11}, {"n", 2}, {"k", 19}},
                    {{"m", 2}, {"n", 21}, {"k", 19}}},
                   Data::coarse, 1);
}

// few_rows needs 1,024 columns for each of the three threads. Equal terms spare the evaluator.
TEST(VariantsOnCpu, LargeProductWithFewRows) {
  const View y = random(f32, {9, 3075});
  const Outcome outcome = call_without_reference(
      compiled(product)["f"], {uniform(f32, {9, 515}, 2), uniform(f32, {515, 3075}, 0.25), y});
  EXPECT_EQ(outcome.failure, "");
  expect_numbers(y, std::vector<double>(size_t{9} * 3075, 257.5));
}

// Intel's processors take transposed_short for the first call, but not for the second, which has
// under 16 rows. Otherwise AVX2 takes transposed_lines if the output starts on a cache line.
TEST(VariantsOnCpu, TransposeIntoNarrowAlignedRows) {
  expect_all_right("kernel f(X: f32[m, n], out Y: f32[n, m] align(64)) { Y[j, i] = X[i, j] }",
                   {{{"m", 32}, {"n", 45}}, {{"m", 32}, {"n", 13}}}, Data::fine, 1);
}

// Each rule that has a dense variant and one for any strides, on both kinds of view.
TEST(VariantsOnCpu, StridedStencilsScansAndUpdates) {
  const Library& library = compiled(R"(
    kernel stencil(X: f32[m, n] strided, out Y: f32[m, n]) {
      let H[i < m, j < n] = sum[k < 5](X[i, clamp(j + k - 2, 0, n - 1)])
      Y[i, j] = sum[k < 5](H[clamp(i + k - 2, 0, m - 1), j])
    }
    kernel scans(X: f32[m, n] strided, out Y: f32[m, n]) {
      let A[i < m, j < n] scan(j, f32) = X[i, j] + select(j > 0, A[i, j - 1], 0)
      let B[i < m, j < n] scan(i, f32) = A[i, j] + select(i > 0, B[i - 1, j], 0)
      Y[i, j] = B[i, j]
    }
    kernel one_scan(X: f32[m, n] strided, out Y: f32[m, n]) {
      let S[i < m, j < n] scan(i, f32) = X[i, j] + select(i > 0, S[i - 1, j], 0)
      Y[i, j] = S[i, j]
    }
    kernel scatter(X: f32[m, n] strided, inout Y: f32[m, n]) {
      update[i < m, j < n] Y[i / 2, j] += X[i, j]
    }
    kernel rows(X: f32[m, n] strided, out Y: f32[m, n]) {
      let Top[i < m] = max[j < n](X[i, j])
      Y[i, j] = X[i, j] - Top[i]
    })");
  for (const LoadedKernel& kernel : library.kernels()) {
    for (const Form form : {Form::compact, Form::every_second, Form::transposed})
      expect_right(kernel, {random(f32, {19, 37}, form), random(f32, {19, 37})});
  }
}

TEST(VariantsOnDevices, TransposeOfWholeTiles) {
  expect_all_right("kernel f(X: f32[m, n], out Y: f32[n, m]) { Y[j, i] = X[i, j] }",
                   {{{"m", 64}, {"n", 96}}}, Data::fine, 1);
}

TEST(VariantsOnDevices, SoftmaxKeepsItsExponentialsInSharedMemory) {
  expect_all_right(R"(
    kernel f(X: f32[m, n] align(16), out Y: f32[m, n] align(16)) {
      let Sum[i < m] = sum[j < n](exp(X[i, j]))
      Y[i, j] = exp(X[i, j]) / Sum[i]
    })",
                   {{{"m", 3}, {"n", 132}}}, Data::fine, 1);
}

TEST(VariantsOnDevices, ThinProductReadsVec4s) {
  expect_all_right(R"(
    kernel f(A: f32[m, k] align(16), B: f32[n, k] align(16), out Y: f32[m, n]) {
      Y[i, j] = sum[p < k](A[i, p] * B[j, p])
    })",
                   {{{"m", 2}, {"n", 3}, {"k", 132}}}, Data::coarse, 1);
}

// long_columns: there are enough outputs for a thread each, but too many terms for one thread.
TEST(VariantsOnDevices, LargeColumnsAreSummedInChunks) {
  expect_all_right("kernel f(X: f32[k, n], out Y: f32[n]) { Y[j] = sum[p < k](X[p, j]) }",
                   {{{"n", 33}, {"k", 2100}}}, Data::coarse, 1);
  expect_all_right(product, {{{"m", 1}, {"n", 33}, {"k", 2100}}}, Data::coarse, 1);
}

}  // namespace
}  // namespace stridegen::test
