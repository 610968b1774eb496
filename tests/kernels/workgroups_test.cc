// The algorithms in which a GPU's workgroup cooperates, at sizes that reach each of their variants
// and each way of dividing the threads.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

// Makes small products take large tiles, and split their sums.
constexpr uint64_t test_sizes = 1;

std::vector<Sizes> matrices(const std::vector<std::pair<int64_t, int64_t>>& shapes) {
  std::vector<Sizes> all;
  for (const auto& [m, n] : shapes) all.push_back({{"m", m}, {"n", n}});
  return all;
}

TEST(WorkgroupsOnDevices, FusedRowsOfAnyLength) {
  const LoadedKernel softmax = compiled(R"(
    kernel f(X: f32[m, n] align(16), out Y: f32[m, n] align(16)) {
      let Peak[i < m] = max[j < n](X[i, j])
      let Sum[i < m] = sum[j < n](exp(X[i, j] - Peak[i]))
      Y[i, j] = exp(X[i, j] - Peak[i]) / Sum[i]
    })")["f"];
  expect_right_on_views(
      softmax,
      matrices({{70, 1}, {70, 4}, {35, 7}, {35, 32}, {5, 132}, {3, 1001}, {1, 4096}, {1, 4100}}),
      Data::fine, 1);
  const View both = random(f32, {9, 260});
  expect_launches(expect_right(softmax, {both, both}), 1);
}

TEST(WorkgroupsOnDevices, FusedRowsOfHalvesWithAResultThatReadsTheRow) {
  const LoadedKernel norm = compiled(R"(
    kernel f(X: f16[m, n] align(16), G: f16[n] align(16), out Y: f16[m, n] align(16)) {
      require n > 0
      let Scale[i < m] = sum[j < n](f32(X[i, j]) * f32(X[i, j])) + f32(X[i, 0])
      Y[i, j] = f16(f32(X[i, j]) * Scale[i] * f32(G[j]))
    })")["f"];
  expect_right_on_views(norm, matrices({{5, 8}, {3, 520}, {3, 77}}), Data::coarse, 1);
}

TEST(WorkgroupsOnDevices, FusedRowsStoreWhatLaterStagesOrTheCallerNeed) {
  const LoadedKernel norm = compiled(R"(
    kernel f(X: f32[m, n] align(16), R: f32[m, n] align(16), out H: f32[m, n] align(16), out Sum: f32[m],
             out Y: f32[m, n] align(16)) {
      H[i, j] = X[i, j] + R[i, j]
      Sum[i] = sum[j < n](H[i, j] * H[i, j])
      Y[i, j] = H[i, j] * Sum[i]
    })")["f"];
  for (const int64_t length : {132, 77}) {
    const auto matrix = [&] { return random(f32, {5, length}); };
    const View x = matrix();
    expect_launches(expect_right(norm, {x, matrix(), matrix(), random(f32, {5}), matrix()}), 1);
    expect_right(norm, {x, matrix(), x, random(f32, {5}), matrix()});
  }
}

TEST(WorkgroupsOnDevices, FusedRowsInPlaceReadTheOldRow) {
  const LoadedKernel mirror = compiled(R"(
    kernel f(X: f32[m, n], out Y: f32[m, n]) {
      let E[i < m, j < n] = tanh(X[i, j]) * erf(X[i, j]) * exp(X[i, j])
      let Sum[i < m] = sum[j < n](E[i, j])
      Y[i, j] = E[i, n - 1 - j] + Sum[i]
    })")["f"];
  const View both = random(f32, {3, 301});
  expect_right(mirror, {both, both});
  expect_launches(expect_right(mirror, {random(f32, {3, 301}), both}), 1);
}

TEST(WorkgroupsOnDevices, RowsThatReadOtherRowsAreNotFusedInPlace) {
  const LoadedKernel project = compiled(R"(
    kernel f(X: f32[m, n], out Y: f32[m, n]) {
      let S[i < m] = sum[j < n](X[i, j] * X[0, j])
      Y[i, j] = X[i, j] - S[i]
    })")["f"];
  const View both = random(f32, {40, 301});
  EXPECT_GT(expect_right(project, {both, both}).launches, 1);
  expect_launches(expect_right(project, {random(f32, {40, 301}), both}), 1);
}

TEST(WorkgroupsOnDevices, AProductThroughATable) {
  expect_all_right(R"(
    kernel f(A: u8[m, 40], B: u8[40, n], T: i32[511], out Y: i32[m, n]) {
      Y[i, j] = sum[p < 40](T[i64(A[i, p]) + i64(B[p, j])])
    })",
                   matrices({{9, 11}}), Data::coarse, 1);
}

TEST(WorkgroupsOnDevices, ReductionsAlongRowsAndColumns) {
  const std::string source = R"(
    kernel rows(X: T[m, n] align(16), out Y: R[m]) { Y[i] = sum[j < n](R(X[i, j])) }
    kernel columns(X: T[n, m] align(16), out Y: R[m]) { Y[i] = max[j < n](R(X[j, i])) })";
  const std::vector<Sizes> sizes =
      matrices({{40, 9}, {19, 48}, {8, 160}, {3, 131}, {1, 4112}, {2, 4099}});
  expect_all_right("type T = f32\ntype R = f32\n" + source, sizes, Data::coarse, 1);
  expect_all_right("type T = i8\ntype R = i32\n" + source, sizes, Data::coarse, 1);
}

TEST(WorkgroupsOnDevices, FusedRowsWithBoolsAnd64BitValues) {
  expect_all_right(R"(
    kernel f(X: f32[m, n] align(16), out Y: f32[m, n] align(16)) {
      let Any[i < m] = any[j < n](X[i, j] > 1)
      let Best[i < m] = argmin[j < n](X[i, j])
      Y[i, j] = select(X[i, j] > 1 || !Any[i], f32(Best[i]), 0)
    })",
                   matrices({{9, 4}, {3, 260}, {3, 77}}), Data::coarse, 1);
}

TEST(WorkgroupsOnDevices, ProductsInTilesOfEachShape) {
  const Library& library = compiled(R"(
    kernel plain(A: f32[m, k] align(16), B: f32[k, n] align(16), out Y: f32[m, n] align(16)) {
      Y[i, j] = sum[p < k](A[i, p] * B[p, j])
    }
    kernel turned(A: i8[k, m] align(16), B: u8[n, k] align(16), C: i32[n], inout Y: i32[m, n] align(16)) {
      Y[i, j] = max(sum[p < k](i32(A[p, i]) * i32(B[j, p])) + C[j], Y[i, j])
    }
    kernel farthest(A: f32[m, k] strides(k + 1, 1), B: f32[n, k] strides(3 * k, 3), out Y: f32[m, n]) {
      Y[i, j] = max[p < k](abs(A[i, p] - B[j, p]))
    })",
                                    test_sizes);
  for (const LoadedKernel& kernel : library.kernels()) {
    expect_right_on_views(kernel,
                          {{{"m", 132}, {"n", 68}, {"k", 4}},
                           {{"m", 68}, {"n", 12}, {"k", 36}},
                           {{"m", 36}, {"n", 68}, {"k", 20}},
                           {{"m", 4}, {"n", 132}, {"k", 36}},
                           {{"m", 65}, {"n", 9}, {"k", 35}}},
                          Data::coarse, 1);
  }
}

TEST(WorkgroupsOnDevices, ProductsOfBytesByDotProducts) {
  const std::string source = R"(
    kernel f(A: LEFT[m, k], B: RIGHT, out Y: i32[m, n]) { Y[i, j] = sum[p < k](i32(A[i, p]) * i32(ELEMENT)) })";
  for (const auto& [left, right, element] : {std::array{"i8", "i8[n, k]", "B[j, p]"},
                                             {"u8", "i8[k, n]", "B[p, j]"},
                                             {"u8", "u8[n, k]", "B[j, p]"}}) {
    const LoadedKernel kernel = compiled(replaced(
        replaced(replaced(source, "LEFT", left), "RIGHT", right), "ELEMENT", element))["f"];
    expect_right_on_views(kernel,
                          {{{"m", 9}, {"n", 20}, {"k", 80}},
                           {{"m", 35}, {"n", 9}, {"k", 68}},
                           {{"m", 9}, {"n", 9}, {"k", 7}}},
                          Data::edges, 1);
  }
}

TEST(WorkgroupsOnDevices, TablesPastADevicesConstantMemory) {
  std::string numbers = "0";
  for (int i = 1; i < 20000; ++i) numbers += ", " + std::to_string(i % 251 - 125);
  for (const char* type : {"f32", "i8", "f16"}) {
    const std::string source = replaced("const T: TYPE[20000] = [" + numbers + R"(]
      kernel f(X: u16[n], out Y: TYPE[n]) { Y[i] = T[X[i] % 20000] })",
                                        "TYPE", type);
    expect_right_on_views(compiled(source)["f"], {{{"n", 300}}}, Data::coarse, 1);
  }
}

TEST(WorkgroupsOnDevices, ProductsTooSmallForTilesAreReductions) {
  expect_all_right(R"(
    kernel rows(A: f32[m, k] align(16), B: f32[n, k] align(16), out Y: f32[m, n]) { Y[i, j] = sum[p < k](A[i, p] * B[j, p]) }
    kernel columns(A: f32[m, k], B: f32[k, n] align(16), out Y: f32[m, n]) { Y[i, j] = sum[p < k](A[i, p] * B[p, j]) })",
                   {{{"m", 1}, {"n", 4}, {"k", 4100}}, {{"m", 1}, {"n", 4}, {"k", 4101}}},
                   Data::coarse, 1);
}

// Past the last term, a tile holds copies of that term, which must not be added.
TEST(WorkgroupsOnDevices, AnInfinityInTheLastTermStaysOne) {
  const LoadedKernel product = compiled(
      "kernel f(A: f32[m, k], B: f32[k, n], out Y: f32[m, n]) { Y[i, j] = sum[p < k](A[i, p] * "
      "B[p, j]) }")["f"];
  const View y = random(f32, {8, 8});
  expect_right(product, {uniform(f32, {8, 19}, INFINITY), uniform(f32, {19, 8}, 1), y});
  expect_numbers(y, std::vector<double>(64, INFINITY));
}

TEST(WorkgroupsOnDevices, PaddedConvolutionsAsProducts) {
  const Library& library = compiled(R"(
    kernel planar(X: f32[b, c, h, w], W: f32[o, c, 3, 3] align(16), out Y: f32[b, o, h, w]) {
      Y[n, f, y, x] = sum[k < c, r < 3, s < 3](
          select(0 <= y + r - 1 < h && 0 <= x + s - 1 < w, X[n, k, y + r - 1, x + s - 1], 0) * W[f, k, r, s])
    }
    kernel gathered(X: f16[b, h, w, c] strides(3 * h * w * c, 3 * w * c, 3 * c, 3), W: f16[3, c, o] strides(3 * c * o, 3 * o, 3),
                    out Y: f32[b, h, w, o]) {
      Y[n, y, x, f] = sum[s < 3, k < c](select(0 < x + s < w + 1, f32(X[n, y, x + s - 1, k]), 0) * f32(W[s, k, f]))
    })",
                                    test_sizes);
  for (const LoadedKernel& kernel : library.kernels()) {
    expect_right_on_views(kernel,
                          {{{"b", 2}, {"c", 4}, {"o", 9}, {"h", 7}, {"w", 5}},
                           {{"b", 1}, {"c", 3}, {"o", 8}, {"h", 3}, {"w", 3}}},
                          Data::coarse, 1);
  }
}

TEST(WorkgroupsOnDevices, AssociativeScans) {
  const Library& library = compiled(R"(
    kernel sums(X: f32[m, n] align(16), out Y: f32[m, n] align(16)) {
      let S[y < m, x < n] scan(x, f32) = X[y, x] + select(x > 0, S[y, x - 1], 0)
      Y[y, x] = S[y, x]
    }
    kernel differences(X: u8[m, n], out Y: i32[m, n]) {
      let S[y < m, x < n] scan(x, i32) = select(x == 0, 7, S[y, x - 1] + (i32(X[y, x]) - 2 * i32(X[y, x - 1])))
      Y[y, x] = S[y, x]
    }
    kernel peaks(X: f32[n, m], out Y: f32[n, m]) {
      let S[x < n, y < m] scan(x, f32) = max(X[x, y], select(x > 0, S[x - 1, y], -inf))
      Y[x, y] = S[x, y]
    })");
  for (const LoadedKernel& kernel : library.kernels()) {
    expect_right_on_views(kernel, matrices({{33, 16}, {5, 41}, {2, 1100}, {1, 8200}, {1, 8201}}),
                          Data::fine, 1);
  }
  const View both = random(f32, {1, 8200});
  expect_launches(expect_right(library["sums"], {both, both}), 3);
}

// NVIDIA's Vulkan compiler crashes if these are kept in registers.
TEST(WorkgroupsOnDevices, AScanOfBoolsCarriesSeveralSteps) {
  expect_all_right(R"(
    kernel f(X: bool[n], out Y: bool[n]) {
      let S[i < n] scan(i, bool) = X[i] != select(i >= 3, S[i - 3], false)
      Y[i] = S[i]
    })",
                   {{{"n", 7}}}, Data::coarse, 1);
}

TEST(WorkgroupsOnDevices, AScheduledRunningSumAddsInOrder) {
  const LoadedKernel in_order = compiled(R"(
    kernel f(X: f32[m, n], out Y: f32[m, n]) {
      let S[y < m, x < n] scan(x, f32) = X[y, x] + select(x > 0, S[y, x - 1], 0)
      Y[y, x] = S[y, x]
    }
    schedule f on gpu { S.split(y, yo, yi, 32).bind(yo, block_x).bind(yi, thread_x) })")["f"];
  // Each 1 is lost by itself, and would not be in a sum of several.
  std::vector<long double> terms(100, 1);
  terms[0] = 0x1p24;
  const View y = random(f32, {1, 100});
  expect_right(in_order, {filled(f32, {1, 100}, terms), y});
  expect_numbers(y, std::vector<double>(100, 0x1p24));
}

TEST(WorkgroupsOnDevices, HistogramsInSharedMemory) {
  expect_all_right(R"(
    kernel counts(X: u8[m, n], inout Y: i32[4, 32] strided) {
      update[i < m, j < n] Y[i % 4, X[i, j] / 8] += -3
    }
    kernel weights(X: u8[m, n], W: f32[n], inout Y: f32[m]) {
      update[i < m, j < n] Y[i64(X[i, j]) % m] += W[j]
    })",
                   matrices({{7, 400}}), Data::coarse, 3);
}

TEST(WorkgroupsOnDevices, NarrowElementsMoveInWords) {
  expect_all_right(R"(
    kernel bytes(A: i8[m, n] strided, B: u8[n] align(16), out Y: i8[m, n] strided) { Y[i, j] = A[i, j] / 3 - i8(B[j]) }
    kernel halves(A: f16[m, n] align(16), B: bf16[m, n] align(16), out Y: f16[m, n] align(16)) {
      Y[i, j] = f16(f32(A[i, j]) * f32(B[i, j]))
    }
    kernel mixed(A: i16[m, n] align(16), B: f32[m, n] align(16), out Y: u8[m, n] align(16)) {
      Y[i, j] = u8(f32(A[i, j]) * B[i, j])
    })",
                   matrices({{3, 48}, {2, 20}}), Data::fine, 4);
}

// At these sizes the loops run just under 65,535 times, and lavapipe counts just over that.
TEST(WorkgroupsOnDevices, LargeNestedLoopsRunInFullOrAreRefused) {
  const LoadedKernel serial = compiled(R"(
    kernel f(X: f32[m, k, m], out Y: f32[1, m]) { Y[b, i] = sum[p < k, q < m](X[i, p, q]) }
    schedule f on gpu { Y.bind(b, block_x) })")["f"];
  const Outcome outcome = call(serial, {uniform(f32, {49, 25, 49}, 1), random(f32, {1, 49})});
  EXPECT_EQ(outcome.failure, "");
  EXPECT_TRUE(outcome.status == SG_OK ||
              outcome.message.find("loop iterations") != std::string::npos)
      << outcome.message;
}

// Eight tiles of 32-bit words would take twice the shared memory that a device must have.
TEST(WorkgroupsOnDevices, ManyTransposedInputsDoWithoutTiles) {
  expect_all_right(R"(
    kernel f(X: u8[8, m, n], out Y: u8[n, m]) {
      Y[j, i] = X[0, i, j] + X[1, i, j] + X[2, i, j] + X[3, i, j] + X[4, i, j] + X[5, i, j] + X[6, i, j] + X[7, i, j]
    })",
                   matrices({{64, 64}}), Data::coarse, 1);
}

}  // namespace
}  // namespace stridegen::test
