// Each fixed-point operation and lookup against the evaluator: for every pair of bytes, and for
// wider types at the ends of their ranges and at random.
#include <fmt/format.h>

#include "tests/kernels/fixture.h"

namespace stridegen::test {
namespace {

// An operation, and a formula of `a` and `b` in which the compiler must find it. In the formula, W
// is a type in which nothing overflows, and LOW and HIGH are the ends of the operands' type T.
struct Idiom {
  std::string operation;
  std::string formula;
};

const Idiom idioms[] = {
    {"widening_add", "a + b"},
    {"widening_mul", "a * b"},
    {"saturating_add", "W(T(clamp(a + b, LOW, HIGH)))"},
    {"saturating_sub", "W(T(max(min(a - b, HIGH), LOW)))"},
    {"saturating_cast", "W(T(clamp(3 * a - b, LOW, HIGH)))"},
    {"saturating_cast", "W(u8(clamp(a * 300 - b, 0, 255)))"},
    {"saturating_cast", "W(i8(clamp(a + 2 * b, -100, 127)))"},
    {"rounding_shr", "(a + 1) >> 1"},
    {"rounding_shr", "(a + 64) / 128"},
    {"average", "(a + b) >> 1"},
    {"rounding_average", "(a + b + 1) / 2"},
    {"abs_diff", "abs(a - b)"},
};

std::string kernel_for(const std::string& name, const std::string& formula, Scalar type) {
  const std::string wide = bits(type) == 32 ? "i64" : "i32";
  std::string value = replaced(formula, "LOW", tir::to_string(lowest(type)));
  value = replaced(replaced(value, "HIGH", tir::to_string(highest(type))), "W(", wide + "(");
  return fmt::format(
      "def {0}_of(a, b) = {1}\n"
      "kernel {0}(A: {2}[n], B: {2}[n], out Y: {3}[n]) {{ Y[i] = {0}_of({3}(A[i]), {3}(B[i])) }}\n",
      name, replaced(value, "T(", to_string(type) + "("), to_string(type), wide);
}

std::string ir_after(const std::string& pass, const std::string& source) {
  driver::Options options = target_options();
  options.emit = {driver::Emit::tir};
  options.tir_after = pass;
  return driver::compile(source, options)[0].bytes;
}

// Every pair for bytes. The count is odd, so that a tail runs too.
Arguments operands_of(Scalar type) {
  if (bits(type) > 8) {
    constexpr int64_t count = 4099;
    return {random(type, {count}, Form::compact, Data::edges),
            random(type, {count}, Form::compact, Data::edges)};
  }
  std::vector<long double> first;
  std::vector<long double> second;
  for (int pair = 0; pair <= 1 << 16; ++pair) {
    first.push_back(static_cast<long double>(lowest(type) + pair % 256));
    second.push_back(static_cast<long double>(lowest(type) + pair / 256 % 256));
  }
  return {vector_of(type, first), vector_of(type, second)};
}

void expect_idioms(const std::vector<Idiom>& all, Scalar type) {
  std::string source;
  for (size_t i = 0; i < all.size(); ++i) {
    const std::string own = kernel_for(fmt::format("f{}", i), all[i].formula, type);
    EXPECT_NE(ir_after("narrow_arithmetic", own).find(all[i].operation + "("), std::string::npos)
        << own;
    source += own;
  }
  Arguments arguments = operands_of(type);
  arguments.emplace_back(random(bits(type) == 32 ? i64 : i32, arguments[0].view()->shape));
  for (const LoadedKernel& kernel : compiled(source).kernels()) {
    SCOPED_TRACE(kernel.definition->name);
    expect_right(kernel, arguments);
  }
}

TEST(FixedPointOnCpu, EveryPairOfBytes) {
  for (const Scalar type : {u8, i8}) expect_idioms({std::begin(idioms), std::end(idioms)}, type);
}

TEST(FixedPointOnCpu, WordsAtTheEndsOfTheirRange) {
  for (const Scalar type : {u16, i16, u32, i32}) {
    std::vector<Idiom> all(std::begin(idioms), std::end(idioms));
    if (is_signed(type)) {
      all.push_back({"mul_high", fmt::format("(a * b) >> {}", bits(type))});
      all.push_back({"mul_high", fmt::format("(a * b) >> {}", bits(type) + 3)});
    } else {
      all.push_back(
          {"mul_high", fmt::format("W((u{0}(a) * u{0}(b)) >> {1})", 2 * bits(type), bits(type))});
    }
    expect_idioms(all, type);
  }
}

// A quotient changes at the multiples of its divisor, so the dividends lie on both sides of those.
TEST(FixedPointOnCpu, QuotientsComputedInFloatsAreExact) {
  for (const int divisor : {3, 255, 1023, 2097151}) {
    const std::string source = fmt::format(
        "kernel f(A: i32[n], out Y: i32[n]) {{ Y[i] = (A[i] & 2097151) / {} }}", divisor);
    EXPECT_NE(ir_after("narrow_arithmetic", source).find("f32("), std::string::npos);
    std::vector<long double> dividends;
    for (int multiple = 2097151 / divisor * divisor; multiple > 0 && dividends.size() < 20'000;
         multiple -= divisor)
      dividends.insert(dividends.end(), {multiple - 1.0L, multiple + 0.0L});
    expect_right(compiled(source)["f"],
                 {vector_of(i32, dividends), random(i32, {std::ssize(dividends)})});
  }
}

TEST(FixedPointOnCpu, ABlendOfBytesFitsSixteenBits) {
  const std::string source = kernel_for("f", "(a * b + (255 - b) * (255 - a / 2) + 127) / 255", u8);
  EXPECT_NE(ir_after("narrow_arithmetic", source).find("widening_mul("), std::string::npos);
  EXPECT_EQ(ir_after("narrow_arithmetic", source).find("f32("), std::string::npos);
  Arguments arguments = operands_of(u8);
  arguments.emplace_back(random(i32, arguments[0].view()->shape));
  expect_right(compiled(source)["f"], arguments);
}

TEST(FixedPointOnCpu, TapsOfWordsAreMultipliedInPairs) {
  expect_all_right(R"(
    kernel odd(X: i16[n + 2], W: i16[3, n], B: i32[n], out Y: i32[n]) {
      Y[i] = B[i] + sum[t < 3](i32(X[i + t]) * i32(W[t, i]))
    }
    kernel mixed(X: u8[n + 3], U: u16[n], W: i8[4, n], out Y: i32[n]) {
      Y[i] = sum[t < 4]((i32(X[i + t]) - 77) * i32(W[t, i])) + i32(U[i]) * i32(W[0, i])
    })",
                   {{{"n", 150}}}, Data::edges, 1);
}

TEST(FixedPointOnCpu, EverySecondElementIsWidenedWithItsSign) {
  for (const std::string type : {"u8", "i8", "u16", "i16"}) {
    expect_all_right("type T = " + type + R"(
      kernel f(X: T[2 * n - 1], out Y: f32[n]) { Y[i] = f32(X[2 * i]) })",
                     {{{"n", 70}}}, Data::edges, 1);
  }
}

// These look like the idioms, but wrap on the way.
TEST(FixedPointOnCpu, ArithmeticThatWrapsStillDoes) {
  std::string source;
  int count = 0;
  for (const char* formula :
       {"W((T(a) + T(b) + 1) >> 1)", "W(abs(i8(a) - i8(b)))",
        "W(T(clamp(u32(a) - u32(b), 0, 127)))", "W((u16(a) * 300 + 128) >> 8)",
        "W(i8(a) / i8(b)) + a / (b - 1)", "(a << (b & 31)) >> 3"})
    source += kernel_for(fmt::format("f{}", count++), formula, u8);
  Arguments arguments = operands_of(u8);
  arguments.emplace_back(random(i32, arguments[0].view()->shape));
  for (const LoadedKernel& kernel : compiled(source).kernels()) expect_right(kernel, arguments);
}

TEST(FixedPointOnCpu, LookupsAtEveryPosition) {
  const View positions = *operands_of(u8)[0].view();
  const View some = positions.slice(0, 0, 777);
  for (const Scalar type : {u8, i16, f32}) {
    std::string source;
    const std::vector<int64_t> sizes = {2, 7, 16, 33, 64, 256};
    for (const int64_t size : sizes) {
      source += fmt::format(
          "kernel f{0}(T: {1}[{0}], At: u8[n], out Y: {1}[n]) {{ Y[i] = T[i32(At[i]) % {0}] }}\n",
          size, to_string(type));
    }
    for (const int64_t size : sizes) {
      expect_right(compiled(source)[fmt::format("f{}", size)],
                   {random(type, {size}), some, random(type, some.shape)});
    }
    // Only the first x86-64 processors have no instruction for it.
    const bool has_lookup = ir_after("group_accesses", source).find("lookup(") != std::string::npos;
    EXPECT_EQ(has_lookup, target_options().cpus != std::vector<std::string>{"x86-64"});
  }
}

TEST(FixedPointOnCpu, ATableWithGapsIsReadOnlyWhereItIsNeeded) {
  expect_all_right(R"(
    kernel viewed(T: u8[16] strided, At: u8[n], out Y: u8[n]) { Y[i] = T[At[i] & 15] }
    kernel sliced(T: f32[20], At: u8[n], out Y: f32[n]) {
      let Half = T[3:19:2]
      Y[i] = Half[At[i] & 7]
    })",
                   {{{"n", 131}}});
}

TEST(FixedPointOnCpu, NarrowedReductionsOfNoTermsKeepTheirIdentity) {
  for (const char* type : {"u64", "i64", "u32", "i32"}) {
    expect_all_right(fmt::format("type T = {}", type) + R"(
      kernel f(X: u16[m, n], out Most: T[m], out Least: T[m], out Before: T[m]) {
        Most[i] = max[j < n](T(X[i, j]) * 3)
        Least[i] = min[j < n](T(X[i, j]) * 3)
        Before[i] = max[j < min(i, n)](T(X[i, j] >> 8))
      })",
                     {{{"m", 3}, {"n", 0}}, {{"m", 9}, {"n", 9}}}, Data::edges, 1);
  }
}

TEST(FixedPointOnCpu, NarrowedIntermediatesKeepTheirValues) {
  expect_all_right(R"(
    const TAPS: i32[5] = [1, -4, 6, -4, 1]
    kernel f(r: i64, X: u8[h, w], out Y: i32[h, w], out Z: i64[h]) {
      require 0 <= r <= 100
      let Row[y < h, x < w] = sum[t < 5](TAPS[t] * i32(X[y, clamp(x + t - 2, 0, w - 1)]))
      let Box[y < h] = sum[t < 2 * r + 1](i32(X[y, t % w]))
      let Top[y < h] = max[x < w](Row[y, x])
      Y[y, x] = Row[y, x] * Row[max(y - 1, 0), x] + Row[min(y + 1, h - 1), x] - Top[y]
      Z[y] = i64(Box[y]) * i64(Box[h - 1 - y])
    })",
                   {{{"h", 5}, {"w", 70}, {"r", 100}}, {{"h", 1}, {"w", 1}, {"r", 0}}},
                   Data::edges);
}

}  // namespace
}  // namespace stridegen::test
