// Each warning, and the programs near it that must not get one.
#include <gmock/gmock.h>

#include "tests/driver/shell.h"

namespace stridegen {
namespace {

using testing::HasSubstr;

class Warnings : public Shell {
 protected:
  std::string warnings_of(const std::string& source) {
    write("k.te", source);
    const Outcome outcome = shell("stridegen check k.te --cpu native");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.err;
  }

  std::string warnings_of_bytes(const std::string& body) {
    return warnings_of("kernel f(A: u8[n], B: u8[n], out Y: u8[n]) {\n" + body + " }");
  }
};

TEST_F(Warnings, NarrowArithmeticThatMayWrap) {
  for (const auto& [body, use] : std::vector<std::pair<std::string, std::string>>{
           {"Y[i] = (A[i] + B[i]) / 2", "divided"},
           {"Y[i] = let s = A[i] + B[i] in (s + 1) >> 1", "divided"},
           {"Y[i] = u8(A[i] - B[i] > 9)", "compared"},
           {"Y[i] = sum[k < 3](A[i] & B[i]) / 3", "divided"},
           {"Y[i] = abs(A[i] - B[i])", "made absolute"},
           {"Y[i] = min(A[i] + B[i], 255)", "compared"},
           {"Y[i] = u8(u16(A[i] * B[i]) / 255)", "widened"}}) {
    EXPECT_THAT(
        warnings_of_bytes(body),
        testing::AllOf(HasSubstr("k.te:2:"),
                       HasSubstr("warning: this u8 arithmetic may wrap before it is " + use)))
        << body;
  }
}

TEST_F(Warnings, ArithmeticThatCannotWrapOrMayDoSoHarmlessly) {
  for (const char* body : {
           "Y[i] = A[i] + B[i]",
           "Y[i] = select(A[i] > 10, (A[i] - 10) / 2, B[i])",
           "Y[i] = u8((u16(A[i]) * u16(B[i]) + u16(A[0]) * u16(255 - B[i]) + 127) / 255)",
           "Y[i] = u8(A[i] + B[i]) / 2",
           "Y[i] = (A[i] / 2 + B[i] / 2) / 2",
           "Y[i] = ((A[i] + B[i]) & 15) / 2",
           "Y[i] = (max(A[i], B[i]) - min(A[i], B[i])) / 2",
           "let T[i < n] = u16(A[i]) + u16(B[i])  Y[i] = u8((T[i] + T[n - 1 - i]) / 4)",
       }) {
    EXPECT_EQ(warnings_of_bytes(body), "") << body;
  }
}

TEST_F(Warnings, EachTapOfAFilterCountsWithItsOwnWeight) {
  const std::string filter = R"(
    kernel f(X: u8[h + 4, w + 4], out Y: u8[h, w]) {
      let Row[y < h + 4, x < w] = sum[t < 5](TAPS[t] * u16(X[y, x + t]))
      Y[y, x] = u8((sum[t < 5](TAPS[t] * Row[y + t, x]) + 128) >> 8)
    })";
  EXPECT_EQ(warnings_of("const TAPS: u16[5] = [1, 4, 6, 4, 1]" + filter), "");
  EXPECT_THAT(warnings_of("const TAPS: u16[5] = [1, 4, 7, 4, 1]" + filter), HasSubstr("may wrap"));
}

TEST_F(Warnings, NamesThatNothingUses) {
  EXPECT_THAT(warnings_of_bytes("Y[i] = A[i]"),
              HasSubstr("k.te:1:20: warning: nothing uses the parameter B"));
  EXPECT_THAT(warnings_of_bytes("let T[i < n] = B[i]  Y[i] = A[i]"),
              HasSubstr("nothing uses the let T"));
  EXPECT_THAT(warnings_of_bytes("Y[i] = let b = B[i] in A[i]"),
              HasSubstr("nothing uses the local name b"));
  EXPECT_EQ(
      warnings_of(
          "def scaled(x) = gain * x  extern function g(n: i64)\n"
          "kernel f(n: i64, gain: f32, _Spare: f32[], out Y: f32[n / 2]) { Y[i] = scaled(1) }"),
      "");
}

TEST_F(Warnings, AScheduleWithoutVectors) {
  const std::string kernel = "kernel f(X: f32[n], out Y: f32[n]) { Y[i] = exp(X[i]) }\n";
  EXPECT_THAT(warnings_of(kernel + "schedule f on cpu { Y.parallel(i) }"),
              HasSubstr("k.te:2:23: warning: this schedule gives Y no vectors"));
  EXPECT_EQ(warnings_of(kernel + "schedule f on cpu { Y.split(i, io, ii, 8).vectorize(ii) }"), "");
}

TEST_F(Warnings, EachIsPrintedOnceAndWerrorStopsTheCompile) {
  write("k.te", "kernel f<T>(a: T, out Y: T[]) { Y[] = 1 }  export g = f<u8>  export h = f<f32>");
  const std::string printed = shell("stridegen run k.te --kernel g a=1").err;
  EXPECT_THAT(printed, HasSubstr("warning:"));
  EXPECT_EQ(printed.find("warning:"), printed.rfind("warning:"));
  EXPECT_TRUE(fails(1, "stridegen compile k.te --werror", {"k.te:1:13: error: nothing uses"}));
  EXPECT_TRUE(succeeds("test ! -e k.o"));
}

}  // namespace
}  // namespace stridegen
