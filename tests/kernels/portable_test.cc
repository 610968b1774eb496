// What keeps calls within a device's limits: the portable shaders, and windows on large buffers.
#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

// Every call of these kernels runs the portable shaders.
Library portable(const std::string& source) {
  driver::Options options = target_options();
  options.only_portable = true;
  return {source, options};
}

TEST(PortableOnDevices, NarrowElementsLeaveTheirNeighboursAlone) {
  const Library library = portable(R"(
    kernel f(A: i8[m, n] strided, B: f16[m, n] strided, out Y: i16[m, n] strided, out Z: bool[m, n] strided) {
      Y[i, j] = i16(A[i, j]) * 3
      Z[i, j] = B[i, j] < 0
    }
    kernel scan(X: u8[m, n] strided, out Y: u8[m, n] strided) {
      let S[i < m, j < n] scan(j, u8) = X[i, j] + select(j > 0, S[i, j - 1], 0)
      Y[i, j] = S[i, j]
    })");
  EXPECT_EQ(library["f"].signature->features & (SG_FEATURE_STORAGE_8BIT | SG_FEATURE_STORAGE_16BIT),
            0);
  for (const LoadedKernel& kernel : library.kernels())
    expect_right_on_views(kernel, {{{"m", 3}, {"n", 7}}, {{"m", 2}, {"n", 32}}}, Data::coarse, 12);
}

TEST(PortableOnDevices, ManyInputsOfAnyTypeAndView) {
  const Library library = portable(R"(
    kernel f(A: u8[m, n] strided, B: f16[n] strided, C: f32[m, n] strided, D: i32[m] strided, E: f32[k], inout Y: f32[m, n] strided) {
      Y[i, j] = Y[i, j] + f32(A[i, j]) * f32(B[j]) + C[i, j] + f32(D[i] & 7) + sum[p < k](E[p])
    })");
  expect_right_on_views(library["f"],
                        {{{"m", 3}, {"n", 7}, {"k", 0}}, {{"m", 5}, {"n", 4}, {"k", 100}}},
                        Data::coarse, 12);
}

TEST(PortableOnDevices, ManyInputsOfAScanInSeveralLaunches) {
  const Library library = portable(R"(
    kernel f(A: i32[n], B: i32[n], C: i32[n], D: i64[n], out Y: i32[n]) {
      let S[i < n] scan(i, i32) = A[i] + B[i] + C[i] + i32(D[i]) * select(i > 0, S[i - 1], 0)
      Y[i] = S[i]
    })");
  expect_right_on_views(library["f"], {{{"n", 8200}}}, Data::coarse, 1);
}

TEST(PortableOnDevices, IndexArithmeticAndGathersIn32Bits) {
  const Library library = portable(R"(
    kernel f(At: i32[n], X: f32[m, 4], H: f16[m], out Y: f32[n, 4]) {
      require m > 0
      Y[i, c] = X[clamp(i64(At[i]), 0, m - 1), c ^ 1] + f32(i * c) + select(0 <= i64(At[i]) < m, f32(H[At[i]]), 0)
    })");
  expect_right_on_views(library["f"], {{{"m", 5}, {"n", 40}}}, Data::edges, 1);
  expect_right_on_views(library["f"], {{{"m", 9}, {"n", 40}}}, Data::small, 1);
  const Library divisions = portable(R"(
    kernel f(At: i32[n], out Y: i32[n]) { Y[i] = i32(i64(At[i]) / 7 + i64(At[i]) % 5 + (i64(At[i]) >> 40)) })");
  expect_right_on_views(divisions["f"], {{{"n", 200}}}, Data::edges, 1);
}

// Past the 128 MiB that a Vulkan shader may be able to reach.
TEST(PortableOnDevices, SmallViewsAtTheEndOfALargeBuffer) {
  const LoadedKernel blur = compiled(R"(
    kernel f(X: f32[h, w] strided, out Y: f32[h, w] strided) {
      let Row[y < h, x < w] = sum[k < 24](X[y, min(x + k, w - 1)])
      Y[y, x] = Row[max(y - 1, 0), x] + Row[min(y + 1, h - 1), x]
    })")["f"];
  View whole = random(f32, {80, 50});
  whole.byte_offset = (128 << 20) + 4;
  whole.parent->insert(whole.parent->begin(), whole.byte_offset, 0);
  const View top = whole.slice(0, 0, 40);
  expect_launches(expect_right(blur, {top.reversed(0), whole.slice(0, 40, 40)}), 1);
  expect_right(blur, {top, top});
}

TEST(PortableOnDevices, ShortAndLongReductions) {
  const Library library = portable(R"(
    kernel f(A: f32[m, k], B: f32[k, n], out Y: f32[m, n], out Peak: f32[m]) {
      Y[i, j] = sum[p < k](A[i, p] * B[p, j])
      Peak[i] = max[p < k](A[i, p])
    })");
  expect_right_on_views(library["f"],
                        {{{"m", 5}, {"n", 3}, {"k", 9}}, {{"m", 2}, {"n", 3}, {"k", 3000}}},
                        Data::coarse, 1);
}

}  // namespace
}  // namespace stridegen::test
