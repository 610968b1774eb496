// Untyped values: exact arithmetic, one conversion, and errors for what does not fit.
#include <numbers>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

std::string kernel_of(Scalar from, Scalar to, const std::string& body) {
  return "const PI = 3.141592653589793\nconst LO = 100\nconst HI = 200\nkernel f(X: " +
         to_string(from) + "[n], out Y: " + to_string(to) + "[n]) { " + body + " }";
}

void expect_gives(Scalar from, Scalar to, const std::string& body,
                  const std::vector<long double>& given, const std::vector<double>& wanted,
                  Location location = Location::current()) {
  const View result = random(to, {std::ssize(given)});
  expect_right(compiled(kernel_of(from, to, body))["f"], {vector_of(from, given), result},
               location);
  expect_numbers(result, wanted, location);
}

TEST(Constants, AreConvertedOnce) {
  expect_gives(f64, f64, "Y[i] = X[i] * f64(2 * PI)", {1}, {2 * std::numbers::pi});
  expect_gives(f64, f64, "let s = 1.0 / 3  Y[i] = X[i] * s", {1}, {1.0 / 3});
  expect_gives(i64, i64, "Y[i] = X[i] + i64(1e9 + 7)", {0}, {1000000007});
  expect_gives(f32, f32, "Y[i] = X[i] * (1e30 * 1e30 / 1e59)", {1}, {10});
  expect_gives(u8, boolean, "Y[i] = X[i] > (LO + HI) / 2", {50, 160}, {0, 1});
  expect_gives(i32, i32, "Y[i] = X[i] + ((1 << 70) >> 68)", {1}, {5});
}

TEST(Constants, SelectsBetweenThemStayExact) {
  expect_gives(u8, u8, "Y[i] = (select(X[i] > 0, 200, 100) + 200) / 2", {0, 1}, {150, 200});
  expect_gives(f64, f64, "let s = select(n > 1, 0.1, 0.2)  Y[i] = X[i] * s", {1}, {0.2});
  const std::string votes =
      "select(X[i] > 0, 90, 0) + select(X[i] > 1, 90, 0) + select(X[i] > 2, 90, 0) + "
      "select(X[i] > 3, 90, 0) + select(X[i] > 4, 90, 0) + select(X[i] > 5, 90, 0)";
  expect_gives(u8, u8, "Y[i] = (" + votes + ") / 3", {0, 2, 9}, {0, 60, 180});
  expect_error(kernel_of(u8, u8, "Y[i] = " + votes), 4, "540 u8");
}

TEST(Constants, MasksTakeTheWidthOfTheirOperand) {
  expect_gives(u8, u8, "Y[i] = X[i] & ~3", {255}, {252});
  expect_gives(u16, u16, "Y[i] = select(X[i] > 0, ~0 << 4, 0)", {1}, {0xFFF0});
  expect_gives(i32, i32, "Y[i] = X[i] | 1 << 31", {1}, {INT32_MIN + 1.0});
  expect_gives(u32, u32, "Y[i] = X[i] + u32(-1)", {0}, {UINT32_MAX});
  expect_error(kernel_of(i16, boolean, "Y[i] = X[i] < (40000 + 15) & ~15"), 4, "40000 i16");
}

TEST(Constants, AreHeldInF32BesideHalves) {
  expect_gives(f16, f16, "Y[i] = X[i] / 100000", {32768}, {0.32763671875});
  expect_gives(f16, f16, "Y[i] = X[i] * rsqrt(X[i] * X[i] + 1e-12)", {0, 2}, {0, 1});
  expect_gives(f16, boolean, "Y[i] = X[i] == 0.1 || X[i] > 1e6", {0.1L, 1, INFINITY}, {1, 0, 1});
}

TEST(ConstantsOnCpu, ThatDoNotFitAreErrors) {
  expect_error(kernel_of(u8, boolean, "Y[i] = X[i] < 1 << 8"), 4, "256 u8");
  expect_error(kernel_of(i32, boolean, "Y[i] = X[i] < 1 << 31"), 4, "2147483648 i32");
  expect_error(kernel_of(u8, u8, "Y[i] = X[i] + u8(300)"), 4, "300 u8");
  expect_error(kernel_of(u8, u8, "Y[i] = X[i] & ~0 >> 1 << 9"), 4, "-512 u8");
  expect_error(kernel_of(i32, i32, "Y[i] = X[i] + i32(1e10)"), 4, "1e10 i32");
  expect_error(kernel_of(f32, f32, "Y[i] = X[i] * 1e-50"), 4, "1e-50 f32");
  expect_error(kernel_of(f64, f64, "Y[i] = X[i] * (1e300 * 1e300)"), 4, "f64 infinite");
  expect_error(kernel_of(f16, f16, "Y[i] = 100000"), 4, "100000 f16");
  expect_error(kernel_of(i64, i64, "Y[i] = X[i] + (1 << 200)"), 4, "bits");
}

TEST(Constants, SizeThatF16CannotHoldIsRefused) {
  const LoadedKernel mean =
      compiled("kernel mean(X: f16[n], out Y: f16[]) { Y[] = sum[i < n](X[i]) / f16(n) }")["mean"];
  const View result = random(f16, {});
  expect_right(mean, {uniform(f16, {4096}, 1), result});
  expect_numbers(result, {1});
  expect_refusal(mean, "LIMIT", "70000 f16", {uniform(f16, {70000}, 1), result});
  expect_gives(f16, f16, "Y[i] = select(n < 5, f16(n * 20000), X[i])", {1, 2, 3, 4, 5},
               {1, 2, 3, 4, 5});
}

TEST(Constants, NarrowSumIsNotWidenedInSilence) {
  for (const char* body : {"Y[i] = u32(sum[k < n](X[k]))", "Y[i] = sum[k < n](X[k])",
                           "let s = sum[k < n](X[k])  Y[i] = u32(s / 2)",
                           "let S[j < n] = sum[k < 2](X[j])  let V = S[:]  Y[i] = u32(V[i])"}) {
    expect_error(kernel_of(u8, u32, body), 4, "sum[...](u32(X[");
  }
  expect_gives(u8, u32, "Y[i] = sum[k < n](u32(X[k]))", {200, 200}, {400, 400});
  expect_gives(u8, u32, "Y[i] = u32(u8(sum[k < n](X[k])))", {200, 200}, {144, 144});
  expect_gives(u8, u32, "Y[i] = u32(sum[k < 8](X[i] >> u8(k) & 1))", {255, 5}, {8, 2});
}

TEST(Constants, NarrowSumMayBeWidenedWhereItsWeightsKeepItInRange) {
  const auto filter = [](const std::string& taps) {
    return "const T: i16[3] = [" + taps + R"(]
      kernel f(X: u8[n + 2], out Y: i32[n]) {
        Y[i] = i32(sum[j < 3](T[j] * i16(X[i + j]))) + i32(sum[j < 3](i16(j - 1) * i16(X[i + j])))
      })";
  };
  expect_all_right(filter("-128, 27, 101"), {{{"n", 40}}});
  expect_error(filter("-128, 28, 101"), 3, "sum[...](i32(");
}

TEST(ConstantsOnCpu, AdviceOnCastsKeepsTheNumber) {
  expect_error(kernel_of(u8, u16, "Y[i] = X[i] + X[i]"), 4, "u16(...) each operand");
  expect_error(kernel_of(i32, u8, "Y[i] = X[i]"), 4, "u8(...) clamp");
  expect_error(kernel_of(u8, f32, "Y[i] = X[i] * f32(n)"), 4, "f32(...)");
}

}  // namespace
}  // namespace stridegen::test
