// What the language promises of exp, sin, pow and the rest, beyond their error bounds.
#include <algorithm>
#include <cfloat>

#include "te/math_functions.h"
#include "tests/kernels/fixture.h"
#include "tests/support/functions.h"

namespace stridegen::test {
namespace {

using Numbers = std::vector<long double>;

// `formula` of a and b for each pair of numbers, which also has to agree with the evaluator.
View values_of(const std::string& formula, const Numbers& a, Numbers b = {}, Scalar type = f32) {
  b.resize(a.size());
  const std::string source =
      "def value(a, b) = " + formula +
      "\nkernel f(A: T[n], B: T[n], out Y: T[n]) { Y[i] = value(A[i], B[i]) }";
  View y = random(type, {std::ssize(a)});
  expect_right(compiled("type T = " + to_string(type) + "\n" + source)["f"],
               {vector_of(type, a), vector_of(type, b), y});
  return y;
}

std::vector<Scalar> types_with_functions() {
  if (target_options().device == tir::Device::vulkan) return {f32};
  return {f32, f64};
}

// Several of each size from 2^min_exponent to 2^max_exponent, and of both signs.
Numbers of_every_size(int min_exponent, int max_exponent, int each) {
  Numbers numbers;
  for (int exponent = min_exponent; exponent <= max_exponent; ++exponent) {
    for (int at = 0; at < each; ++at) {
      const long double size = std::ldexp(random_int(shared_random(), 1 << 23, (1 << 24) - 1), -23);
      numbers.push_back(std::ldexp(at % 2 == 0 ? size : -size, exponent));
    }
  }
  return numbers;
}

TEST(Functions, ValuesAtZeroAndOneAreExact) {
  const std::tuple<const char*, double, double> cases[] = {
      {"exp(a)", 0, 1},          {"exp(-abs(a))", 0, 1}, {"log(a)", 1, 0},
      {"log(a)", 0, -INFINITY},  {"tanh(a)", 0, 0},      {"erf(a)", 0, 0},
      {"sin(a)", 0, 0},          {"cos(a)", 0, 1},       {"cos(a)", -0.0, 1},
      {"sqrt(a)", 0, 0},         {"sqrt(a)", 1, 1},      {"rsqrt(a)", 1, 1},
      {"rsqrt(a)", 0, INFINITY}, {"exp2(a)", 0, 1},      {"exp2(a)", 1, 2},
      {"expm1(a)", 0, 0},        {"log2(a)", 1, 0},      {"log1p(a)", 0, 0},
      {"sinh(a)", 0, 0},         {"cosh(a)", 0, 1},      {"tan(a)", 0, 0},
      {"asin(a)", 0, 0},         {"acos(a)", 1, 0},      {"atan(a)", 0, 0},
      {"atan2(b, a)", 1, 0},     {"hypot(a, b)", 1, 1}};
  for (const auto& [formula, argument, value] : cases) {
    SCOPED_TRACE(formula);
    // A device takes the first in vectors, and the others one element at a time.
    for (const size_t count : {64, 67, 1})
      expect_numbers(values_of(formula, Numbers(count, argument)), std::vector(count, value));
  }
}

// The evaluator allows a device either zero, and any function its error, so these are held to the
// C library's bits.
void expect_as_in_c(const tir::OpInfo& function, const Numbers& a, const Numbers& b, Scalar type) {
  const std::vector<double> found = values_of(call_of(function, {"a", "b"}), a, b, type).numbers();
  for (size_t at = 0; at < a.size(); ++at) {
    const long double exact = te::math_function(function.op).in_long_double(a[at], b[at]);
    const double wanted = tir::round_to(exact, type);
    // An OpenCL driver may round a multiple of pi either way, and PoCL 3.1 has tanh(inf) 1 ULP low.
    const bool is_drivers_choice =
        std::isnormal(wanted) && (wanted != exact || function.op == tir::Op::tanh);
    if (is_drivers_choice && target_options().device == tir::Device::opencl) continue;
    const bool is_same =
        std::isnan(wanted) ? std::isnan(found[at])
                           : found[at] == wanted && std::signbit(found[at]) == std::signbit(wanted);
    EXPECT_TRUE(is_same) << function.spelling << " of " << a[at] << ", " << b[at] << " in "
                         << to_string(type) << " is " << found[at] << ", not " << wanted;
  }
}

TEST(Functions, ZerosInfinitiesAndNansGiveTheBitsOfC) {
  const Numbers special = {0, -0.0L, INFINITY, -INFINITY, NAN};
  Numbers a;
  Numbers b;
  for (const long double first : special) {
    for (const long double second : special) {
      a.push_back(first);
      b.push_back(second);
    }
    for (const long double plain : {1.0L, -1.0L, 0x1.234p100L, -0x1.234p-100L}) {
      a.insert(a.end(), {first, plain});
      b.insert(b.end(), {plain, first});
    }
  }
  for (const Scalar type : types_with_functions()) {
    for (const tir::OpInfo& function : math_functions()) {
      if (function.arity == 1) expect_as_in_c(function, special, special, type);
    }
    for (const tir::Op op : {tir::Op::atan2, tir::Op::hypot})
      expect_as_in_c(info_of(op), a, b, type);
  }
}

TEST(Functions, EndsOfDomainsGiveTheBitsOfC) {
  const std::pair<tir::Op, Numbers> cases[] = {{tir::Op::log1p, {-1, -1.25, -0x1p100L, 0x1p-100L}},
                                               {tir::Op::log2, {-1, -0x1p-100L}},
                                               {tir::Op::exp2, {2000, -2000, 0x1p100L, -0x1p100L}},
                                               {tir::Op::expm1, {711, -50, -0x1p100L, -0x1p-100L}},
                                               {tir::Op::sinh, {711, -711, 0x1p100L, -0x1p-100L}},
                                               {tir::Op::cosh, {711, -711, 0x1p100L, -0x1p-100L}},
                                               {tir::Op::asin, {1, -1, 1 + 0x1p-23L, -2, 0x1p100L}},
                                               {tir::Op::acos, {1, -1, 1 + 0x1p-23L, -2, 0x1p100L}},
                                               {tir::Op::atan, {1, -1, 0x1p100L, -0x1p-100L}}};
  for (const Scalar type : types_with_functions()) {
    for (const auto& [op, arguments] : cases)
      expect_as_in_c(info_of(op), arguments, arguments, type);
  }
}

TEST(Functions, BaseTwoIsExactForPowersOfTwo) {
  for (const Scalar type : types_with_functions()) {
    const int max_exponent = type == f32 ? 127 : 1023;
    const int subnormals = !on_cpu() ? 0 : type == f32 ? 23 : 52;
    Numbers exponents;
    Numbers powers;
    for (int exponent = 1 - max_exponent - subnormals; exponent <= max_exponent; ++exponent) {
      exponents.push_back(exponent);
      powers.push_back(std::ldexp(1.0L, exponent));
    }
    expect_numbers(values_of("exp2(a)", exponents, {}, type), {powers.begin(), powers.end()});
    expect_numbers(values_of("log2(a)", powers, {}, type), {exponents.begin(), exponents.end()});
  }
}

Numbers of_every_size_in(Scalar type, int each) {
  return type == f32 ? of_every_size(-149, 127, each) : of_every_size(-1074, 1023, each);
}

// Beside each size, these are where an expansion changes its method or a result overflows.
TEST(Functions, LargeSweepsOfEverySizeAndAroundEachSeamKeepTheirBounds) {
  for (const Scalar type : types_with_functions()) {
    Numbers a = of_every_size_in(type, 2);
    for (const double seam : {0.2929, 0.3466, 0.4142, 0.5, M_PI_4, 1.0, M_PI_2, 17.33, 37.43, 88.72,
                              89.41, 128.0, 149.5, 709.78, 710.47, 1024.0, 1074.5, 0x1p19}) {
      for (int step = -40; step <= 40; ++step) {
        const long double near = seam + step * std::abs(step) * 1e-5L;
        a.insert(a.end(), {near, -near});
      }
    }
    for (const tir::OpInfo& function : math_functions()) {
      SCOPED_TRACE(function.spelling);
      if (function.arity == 1) values_of(call_of(function, {"a"}), a, {}, type);
    }
  }
}

TEST(Functions, PolarCoordinatesKeepTheirBoundsAtEverySize) {
  for (const Scalar type : types_with_functions()) {
    const Numbers a = of_every_size_in(type, 4);
    // Legs of like sizes in each quadrant, and then of any sizes.
    Numbers alike;
    for (const long double leg : a)
      alike.push_back(leg * random_int(shared_random(), -1000, 1000) / 999);
    Numbers unlike = a;
    std::ranges::shuffle(unlike, shared_random());
    for (const Numbers& b : {alike, unlike}) {
      values_of("atan2(a, b)", a, b, type);
      values_of("atan2(a, b)", b, a, type);
      EXPECT_EQ(values_of("hypot(a, b)", a, b, type).numbers(),
                values_of("hypot(a, b)", b, a, type).numbers());
    }
  }
}

TEST(Functions, HyperbolicCosineIsNeverBelowOne) {
  EXPECT_EQ(std::ranges::min(values_of("cosh(a)", of_every_size(-30, -8, 20)).numbers()), 1);
}

TEST(Functions, TruncAndCopysignKeepTheSignOfZero) {
  const auto signs_of = [](const View& view) {
    std::string signs;
    for (const double each : view.numbers()) signs += std::signbit(each) ? '-' : '+';
    return signs;
  };
  for (const Scalar type : {f32, f64, f16}) {
    const Numbers x = {0.75, -0.75, -0.0L, 1.5, -2.5, -1023.5, -INFINITY};
    const View whole = values_of("trunc(a)", x, {}, type);
    expect_numbers(whole, {0, -0.0, -0.0, 1, -2, -1023, -INFINITY});
    EXPECT_EQ(signs_of(whole), "+--+---");
    EXPECT_EQ(signs_of(values_of("copysign(a, b)", {1, -1, 0, -0.0L, INFINITY},
                                 {-0.0L, 0, -3, INFINITY, -INFINITY}, type)),
              "-+-+-");
  }
  // Not for f16, since a GPU's conversion to f32 may drop the sign of a NaN.
  for (const Scalar type : {f32, f64})
    EXPECT_EQ(signs_of(values_of("copysign(a, b)", {2, -2}, {-NAN, NAN}, type)), "-+");
  values_of("trunc(a)", of_every_size(-2, 33, 8));
  values_of("trunc(a)", of_every_size(-2, 65, 8), {}, f64);
}

// As in a comparison, the product is rounded to f16 first.
TEST(Functions, IsinfSeesAHalfOverflow) {
  expect_numbers(values_of("f16(isinf(a * b))", {300, 300, -INFINITY, NAN}, {200, -300, 1, 1}, f16),
                 {0, 1, 1, 0});
}

TEST(Functions, UntypedConstantsFold) {
  expect_numbers(
      values_of("a * (log2(1024) + exp2(-1) + hypot(3, 4) + trunc(-2.75) + "
                "copysign(100, -0.0) + popcount(0xF0F) + select(isinf(1e300), 0, 1000) + "
                "select(isinf(-inf), 2000, 0) + cosh(0) + acos(1))",
                {1}),
      {2922.5});
  expect_error("kernel f(out Y: i32[]) { Y[] = clz(1) }", 1, "width clz(i32(...))");
  expect_error("kernel f(out Y: i32[]) { Y[] = popcount(-1) }", 1, "negative popcount(i32(...))");
  expect_error("kernel f(x: f32, out Y: f32[]) { Y[] = popcount(x) }", 1, "popcount integers");
}

TEST(Functions, NamesAreNotReserved) {
  const LoadedKernel kernel = compiled(R"(
    def atan(x) = x + 1
    kernel f(tan: f32[n], clz: f32, out popcount: f32[n]) {
      let hypot = 2 * clz
      let trunc[i < n] = atan(tan[i])
      popcount[i] = trunc[i] * hypot + cosh(0 * clz)
    })")["f"];
  const View y = random(f32, {2});
  expect_right(kernel, {vector_of(f32, {1, 2}), 5.0, y});
  expect_numbers(y, {21, 31});
}

// With AVX-512, rsqrt starts from the processor's estimate.
TEST(FunctionsOnCpu, ReciprocalRootsOfEverySize) {
  Numbers x = of_every_size(-126, 127, 40);
  x.insert(x.end(), {0x1p-149L, 0x1.8p-140L, FLT_MAX, NAN});
  values_of("rsqrt(a)", x);
  expect_numbers(values_of("rsqrt(a)", {0x1p-148L, 4, INFINITY, -0.0L, -1}),
                 {0x1p74, 0.5, 0, -INFINITY, NAN});
}

TEST(Functions, LowPowersAreExact) {
  for (const Scalar type : types_with_functions()) {
    Numbers x = of_every_size(-60, 60, 6);
    x.insert(x.end(), {0, 1, -1, INFINITY, -INFINITY, NAN});
    const std::vector<double> ones(x.size(), 1);
    const std::vector<double> same(x.begin(), x.end());
    expect_numbers(values_of("pow(a, b)", x, Numbers(x.size(), 0), type), ones);
    expect_numbers(values_of("pow(a, b)", Numbers(x.size(), 1), x, type), ones);
    expect_numbers(values_of("pow(a, b)", x, Numbers(x.size(), 1), type), same);
    expect_numbers(values_of("pow(a, 1)", x, {}, type), same);
    const std::vector<double> squares = values_of("a * a", x, {}, type).numbers();
    expect_numbers(values_of("pow(a, b)", x, Numbers(x.size(), 2), type), squares);
    expect_numbers(values_of("pow(a, 2)", x, {}, type), squares);
  }
}

TEST(Functions, WholePowersOfPowersOfTwoAreExact) {
  Numbers bases;
  Numbers powers;
  std::vector<double> results;
  for (int exponent = -126; exponent <= 127; ++exponent) {
    for (int power = -127; power <= 127; ++power) {
      if (exponent * power < -126 || exponent * power > 127) continue;
      for (const int sign : {1, -1}) {
        bases.push_back(std::ldexp(sign, exponent));
        powers.push_back(power);
        results.push_back(std::ldexp(power % 2 == 0 ? 1 : sign, exponent * power));
      }
    }
  }
  for (const Scalar type : types_with_functions())
    expect_numbers(values_of("pow(a, b)", bases, powers, type), results);
  expect_numbers(values_of("pow(2, a)", {-200, -126, -1, 0, 15, 127, 128}),
                 {0, 0x1p-126, 0.5, 1, 0x1p15, 0x1p127, INFINITY});
}

// These become products and roots, which must keep pow's bound and its special values.
TEST(FunctionsOnCpu, SmallConstantExponents) {
  for (const Scalar type : {f32, f64}) {
    Numbers x = type == f32 ? of_every_size(-149, 127, 4) : of_every_size(-1060, 1023, 2);
    x.insert(x.end(), {0, -0.0L, 1, -1, INFINITY, -INFINITY, NAN});
    for (const char* exponent :
         {"3", "4", "-1", "-2", "7", "-9", "0.5", "1.5", "2.5", "-0.5", "-1.5", "0.25"}) {
      SCOPED_TRACE(exponent);
      values_of(std::string("pow(a, ") + exponent + ")", x, {}, type);
    }
    const std::vector<double> roots =
        values_of("pow(a, 0.5)", {-0.0L, -INFINITY}, {}, type).numbers();
    EXPECT_FALSE(std::signbit(roots[0]));
    EXPECT_EQ(roots[1], INFINITY);
  }
}

TEST(FunctionsOnCpu, DoublesOfEverySizeAndSpecialValues) {
  const Numbers special = {0,      -0.0L,  1,      -1,       0.5,       -3, 709.78,
                           709.79, -745.1, -745.2, INFINITY, -INFINITY, NAN};
  Numbers a = of_every_size(-1074, 1023, 2);
  Numbers b(a.size(), 0.37);
  for (const long double first : special) {
    a.insert(a.end(), special.size(), first);
    b.insert(b.end(), special.begin(), special.end());
  }
  for (const tir::OpInfo& function : math_functions()) {
    SCOPED_TRACE(function.spelling);
    values_of(call_of(function, {"a", "b"}), a, b, f64);
  }
}

// The logarithm's error is multiplied by the power, so these are the hardest.
TEST(Functions, PowersNearTheEndsOfTheRangeKeepTheirBound) {
  Numbers bases = of_every_size(-2, 1, 500);
  Numbers powers;
  for (long double& base : bases) {
    base = std::fabs(base);
    powers.push_back(random_int(shared_random(), -125, 127) / std::log2(base));
  }
  for (const double power : values_of("pow(a, b)", bases, powers).numbers()) EXPECT_GT(power, 0);
}

TEST(Functions, SineAndCosineNeverExceedOne) {
  Numbers peaks;
  for (const int quarters : {0, 1, 2, 3, -4, 5, 1001, 50000, 200001}) {
    for (int step = -150; step <= 150; ++step) peaks.push_back(quarters * M_PI_2 + step * 3e-6);
  }
  for (const char* formula : {"sin(a)", "cos(a)"}) {
    const std::vector<double> values = values_of(formula, peaks).numbers();
    EXPECT_EQ(std::ranges::max(values), 1) << formula;
    EXPECT_EQ(std::ranges::min(values), -1) << formula;
  }
  expect_numbers(values_of("cos(a)", {1e-30, -1e-10, 1e-5}), {1, 1, 1});
}

TEST(Functions, SineAndCosineKeepTheirBoundAtEverySize) {
  Numbers angles = of_every_size(-4, 127, 24);
  angles.insert(angles.end(), {0x1p16, 0x1.000002p16, 0x1p19, 0x1.000002p19, FLT_MAX, -FLT_MAX});
  const std::vector<double> sines = values_of("sin(a)", angles).numbers();
  const std::vector<double> cosines = values_of("cos(a)", angles).numbers();
  for (size_t at = 0; at < angles.size(); ++at) {
    ASSERT_NEAR(sines[at], std::sin(angles[at]), 1e-6) << angles[at];
    ASSERT_NEAR(cosines[at], std::cos(angles[at]), 1e-6) << angles[at];
  }
}

TEST(Functions, LargeAnglesMayBeNestedSharedOrConstant) {
  const Numbers angles = {0.5, 70000, -3e9, 1e30, INFINITY, NAN};
  const std::vector<double> ones = values_of("sin(a) * sin(a) + cos(a) * cos(a)", angles).numbers();
  for (size_t at = 0; at < 4; ++at) EXPECT_NEAR(ones[at], 1, 3e-6);
  EXPECT_TRUE(std::isnan(values_of("sin(a + cos(b))", angles, angles).numbers().back()));
  EXPECT_NEAR(values_of("a * sin(f32(1e6))", {1}).numbers()[0], std::sin(1e6), 1e-6);
}

// The roots, and each math function of `a`, or of abs(a) where one of `numbers` is outside its
// domain.
std::vector<std::string> formulas_for(const Numbers& numbers) {
  std::vector<std::string> formulas;
  for (const tir::OpInfo& function : math_functions()) {
    const bool gives_nan = std::ranges::any_of(numbers, [&](long double x) {
      return std::isnan(te::math_function(function.op).in_long_double(x, x));
    });
    formulas.push_back(call_of(function, {gives_nan ? "abs(a)" : "a", "a"}));
  }
  formulas.insert(formulas.end(), {"sqrt(abs(a))", "rsqrt(abs(a))"});
  return formulas;
}

// One kernel computes Wide in vectors, Narrow one element at a time, and Same from a scalar.
TEST(Functions, ScalarAndVectorCodeGiveTheSameBits) {
  const std::string source = R"(
    def value(a) = FORMULA
    kernel f(x: f32, X: f32[n] align(16), out Wide: f32[n] align(16), out Narrow: f32[n] strided,
             out Same: f32[n]) {
      require n % 4 == 0
      let once = value(x)
      Wide[i] = value(X[i])
      Narrow[i] = value(X[n - 1 - i])
      Same[i] = once
    }
    schedule f on cpu { Narrow.split(i, outer, inner, 4).unroll(inner) })";
  const Numbers numbers = of_every_size(-6, 4, 200);
  const int64_t count = std::ssize(numbers);
  const auto is_same = [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
  };
  for (const std::string& formula : formulas_for(numbers)) {
    const LoadedKernel kernel = compiled(replaced(source, "FORMULA", formula))["f"];
    const View wide = random(f32, {count});
    const View narrow = random(f32, {count}, Form::every_second);
    const View same = random(f32, {count});
    for (int64_t at = 0; at < count; at += 301) {
      expect_right(kernel,
                   {static_cast<double>(numbers[at]), vector_of(f32, numbers), wide, narrow, same});
      EXPECT_TRUE(is_same(same.numbers()[0], wide.numbers()[at])) << formula;
    }
    EXPECT_TRUE(std::ranges::equal(wide.numbers(), narrow.reversed(0).numbers(), is_same))
        << formula;
  }
}

}  // namespace
}  // namespace stridegen::test
