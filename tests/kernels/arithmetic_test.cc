// Arithmetic, conversions and reducers give the same results on every target.
#include <algorithm>
#include <set>

#include "tests/kernels/fixture.h"
#include "tests/support/functions.h"

namespace stridegen::test {
namespace {

using Texts = std::vector<std::string>;

// Row r of the result is expression r of `a` and `b`. In the expressions, T is the operands' type.
LoadedKernel table_of(Scalar operand, Scalar result, const Texts& expressions) {
  std::string source = "type T = " + to_string(operand) + "\ntype R = " + to_string(result) + "\n";
  std::string rows;
  for (size_t row = 0; row < expressions.size(); ++row) {
    const std::string number = std::to_string(row);
    source += "def row" + number + "(a, b) = " + expressions[row] + "\n";
    rows += "select(r == " + number + ", R(row" + number + "(A[i], B[i])), ";
  }
  return compiled(source + "kernel table(A: T[n], B: T[n], out Y: R[" +
                  std::to_string(expressions.size()) + ", n]) { Y[r, i] = " + rows + "R(0)" +
                  std::string(expressions.size(), ')') + " }")["table"];
}

std::vector<long double> edges_of(Scalar type) {
  if (tir::is_float(type)) {
    return {NAN,
            INFINITY,
            -INFINITY,
            0.0,
            -0.0,
            1,
            -1,
            0.5,
            -0.5,
            1.5,
            2.5,
            -3.5,
            3,
            -8,
            0.1L,
            1000.25,
            te::greatest_finite(type)};
  }
  const auto low = static_cast<long double>(tir::lowest(type));
  const auto high = static_cast<long double>(tir::highest(type));
  const long double width = tir::bits(type);
  return {low, low + 1,   high,  high - 1, std::floor(high / 2) + 1, -10, -4, -1, 0, 1, 2, 5,
          12,  width - 1, width, width + 1};
}

// On every pair of edge values, then on random ones.
void expect_expressions(Scalar operand, Scalar result, const Texts& expressions,
                        Location location = Location::current()) {
  SCOPED_TRACE(testing::PrintToString(expressions) + " on " + to_string(operand));
  const LoadedKernel table = table_of(operand, result, expressions);
  std::vector<long double> left;
  std::vector<long double> right;
  for (const long double a : edges_of(operand)) {
    for (const long double b : edges_of(operand)) {
      left.push_back(a);
      right.push_back(b);
    }
  }
  expect_right(table,
               {vector_of(operand, left), vector_of(operand, right),
                random(result, {std::ssize(expressions), std::ssize(left)})},
               location);
  for (const Data data : {Data::fine, Data::edges})
    expect_right_on_views(table, {{{"n", 301}}}, data, 1, location);
}

TEST(Arithmetic, IntegersWrapAndDivideDownwards) {
  for (const Scalar type : {i8, u8, i16, u16, i32, u32, i64, u64}) {
    expect_expressions(
        type, type,
        {"a - b * a + b", "a / b", "a % b", "a / 7", "a % 7", "a / 16 - a % 4",
         "a / (b - b) + a % 0", "a << b", "a >> b", "(a << 5) >> 3", "a >> 100",
         "(a ^ ~b) & (a | 9)", "(a * 6) / 3", "(a + b) / 2", "min(a - b, 1)", "max(abs(a), -b)",
         "clamp(a * b, 2, 90)", "a - 1 < a", "select(a + b >= a * b, a, ~b)"});
  }
}

TEST(Arithmetic, NegativeConstantsDivideDownwardsToo) {
  for (const Scalar type : {i8, i32, i64}) {
    expect_expressions(type, type,
                       {"a / -1", "a % -1", "a / -4", "a % -4", "a / -7", "a % -7", "-100 / b",
                        "a << -1", "a >> -1"});
  }
}

// Vectors are divided as floats, whose rounding errors would show at a multiple of the divisor, or
// just beside one.
TEST(ArithmeticOnCpu, DivisionIsExactAroundEachMultiple) {
  for (const Scalar type : {i8, u8, i16, u16, i32, u32}) {
    const LoadedKernel divide = compiled("type T = " + to_string(type) + R"(
      kernel divide(A: T[m, n], B: T[m], C: T[m, n], out Y: T[m, n], out Z: T[m, n]) {
        Y[i, j] = (A[i, j] / B[i] * B[i] + T(j % 3 - 1)) / B[i]
        Z[i, j] = (A[i, j] / C[i, j] * C[i, j] + T(j % 3 - 1)) % C[i, j]
      })")["divide"];
    const Shape shape = {256, 99};
    std::vector<long double> divisors;
    for (int64_t i = 0; i < shape[0]; ++i) divisors.push_back(is_signed(type) ? i - 128 : i);
    for (const View& b : {vector_of(type, divisors), random(type, {shape[0]})}) {
      expect_right(divide, {random(type, shape), b, random(type, shape), random(type, shape),
                            random(type, shape)});
    }
  }
}

// Such indices are computed in 32 bits in the calls where they fit.
TEST(ArithmeticOnCpu, ProductsAndRemaindersOfLargeIndices) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(first: i64, d: i64, out Y: f64[n], out Z: u8[n]) {
      Y[i] = select((first + i) % 7 < 3, f64((first + i) * i), f64((first + i) / d))
      Z[i] = u8((first - i) % d)
    })")["f"];
  for (const int64_t first : {int64_t{-40}, int64_t{INT32_MAX} - 40, int64_t{INT32_MIN} - 40}) {
    for (const int64_t divisor : {int64_t{-1}, int64_t{0}, int64_t{9}, int64_t{1} << 32})
      expect_right(kernel, {first, divisor, random(f64, {99}), random(u8, {99})});
  }
}

TEST(Arithmetic, ShortSearchesFindTheFirstBestOrNan) {
  for (const Scalar type : {u8, i32, f16, f32}) {
    expect_all_right("type T = " + to_string(type) + R"(
      kernel f(X: T[n, 3], Z: T[5, n], out Y: u8[n], out W: i32[n]) {
        Y[i] = u8(argmax[c < 3](X[i, c]))
        W[i] = i32(argmin[1 <= c < 5](Z[c, i]))
      })",
                     {{{"n", 301}}}, Data::edges, 1);
  }
}

TEST(Arithmetic, IndicesFollowTheSameRules) {
  expect_all_right(R"(
    kernel indices(k: i64, out Y: i64[5, n]) {
      Y[r, i] = select(r == 0, (i - 20) / 3 * 100 + (i - 20) % 3,
                select(r == 1, (6 * i - 31) / -6 + (4 * i + 2) % -8,
                select(r == 2, (i % 12 / 3 * 3 + i / 12 * 12) % 6,
                select(r == 3, (i - 9) / k + (i * k + 1) % k,
                               (i * 4611686018427387904) / 4 + (i << 62 >> 61)))))
    })",
                   {{{"n", 53}, {"k", 4}},
                    {{"n", 53}, {"k", -5}},
                    {{"n", 9}, {"k", 0}},
                    {{"n", 9}, {"k", INT64_MIN}}});
}

TEST(Arithmetic, FloatsSaturateIntoIntegers) {
  for (const Scalar type : {f32, f64}) {
    const Texts casts = {"i8(a)",  "u8(a)",  "i16(a)", "u16(a)", "i32(a)",
                         "u32(a)", "i64(a)", "u64(a)", "bool(a)"};
    expect_expressions(type, i64, casts);
    const View x = vector_of(type, {127.9,
                                    128,
                                    -128.9,
                                    -129,
                                    255.5,
                                    256,
                                    -0.9,
                                    32767.5,
                                    65536,
                                    0x1p31L,
                                    -0x1p31L,
                                    0x1p31L - 128,
                                    0x1p32L,
                                    0x1p32L - 256,
                                    0x1p63L,
                                    -0x1p63L,
                                    0x1p63L - 0x1p39L,
                                    0x1p64L,
                                    0x1p64L - 0x1p40L,
                                    -1e25});
    expect_right(table_of(type, i64, casts), {x, x, random(i64, {9, x.shape[0]})});
  }
}

// Each is a stage of its own, so that its vectors are as wide as they are in a real kernel.
TEST(ArithmeticOnCpu, QuantizationsRoundShiftAndSaturate) {
  std::vector<long double> values = edges_of(f32);
  for (const long double middle : {0.0L, 16.0L, 127.0L, 255.0L, 32767.0L, 0x1p24L, 0x1p31L}) {
    for (int half = -4; half <= 4; ++half)
      values.insert(values.end(), {middle + half / 2.0L, half / 2.0L - middle});
  }
  const View x = vector_of(f32, values);
  const std::pair<Scalar, const char*> casts[] = {{u8, "x + 0.5"},
                                                  {u8, "round(x) + 127"},
                                                  {u8, "round(x) - 3"},
                                                  {u8, "clamp(round(x), 16, 235)"},
                                                  {u8, "min(max(x, 300), 7)"},
                                                  {i8, "clamp(round(x) - 1, -127, 127)"},
                                                  {i8, "5 + round(x)"},
                                                  {i16, "round(x)"},
                                                  {u16, "clamp(x, 0, 1023.5)"},
                                                  {u16, "round(x) + 32768"},
                                                  {i32, "round(x)"},
                                                  {i32, "x"}};
  for (const auto& [type, value] : casts) {
    SCOPED_TRACE(value);
    const std::string source = fmt::format(
        "def value(x) = {1}\nkernel f(X: f32[n], out Y: {0}[n]) {{ Y[i] = {0}(value(X[i])) }}",
        to_string(type), value);
    expect_right(compiled(source)["f"], {x, random(type, {x.shape[0]})});
  }
}

TEST(Arithmetic, IntegersConvertByWrappingAndByRoundingOnce) {
  for (const Scalar type : {i8, u32, i64, u64}) {
    expect_expressions(
        type, f64,
        {"u8(a)", "i16(a)", "u32(a)", "i64(a)", "bool(a)", "f16(a)", "bf16(a)", "f32(a)", "a"});
  }
  // Each lies just past a tie, which a detour through a wider float would land on.
  const View x =
      vector_of(i64, {0x1p60L + 0x1p36L + 1, 0x1p40L + 0x1p32L + 1, -(0x1p24L + 3), 0x1p53L + 1});
  expect_right(table_of(i64, f64, {"f32(a)", "bf16(a)", "f32(u64(a))", "a"}),
               {x, x, random(f64, {4, 4})});
}

TEST(Arithmetic, AnyByteButZeroIsTrue) {
  const Texts expressions = {"a",
                             "!a",
                             "a == b",
                             "a != b",
                             "a && !b",
                             "a || b",
                             "i32(a) + i32(b) == 2",
                             "select(a, b, true)",
                             "f32(a) > 1.5"};
  const View raw = random(u8, {150}, Form::compact, Data::edges);
  expect_right(
      table_of(boolean, boolean, expressions),
      {raw.recast(boolean, {77}), raw.recast(boolean, {77}, 73), random(boolean, {9, 77})});
}

TEST(Arithmetic, ComputedZerosKeepSignsAndNans) {
  expect_expressions(f32, f32,
                     {"(f32(0) * f32(1)) * a", "a * (f32(3) - f32(1) * f32(3))",
                      "a * floor(f32(0.5))", "(f32(-1) + f32(1)) / a", "a / (f32(0) * f32(-2))",
                      "fma(a, f32(2) - f32(2), b)", "a * (f32(2) * f32(3))"});
  expect_all_right("kernel f(X: f32[n], out Y: f32[n]) { Y[i] = f32(i - i) * 1 * X[i] }",
                   {{{"n", 37}}});
}

TEST(Arithmetic, NanAndInfinitiesAreKept) {
  Texts expressions = {"a + b",           "a * b",        "a / b",   "clamp(a, -1, b)",
                       "a * 0",           "a - a",        "0 / a",   "a / 0",
                       "a / -0.0",        "a + 0",        "a * inf", "max(a, -inf)",
                       "min(nan, a)",     "a == a",       "a != b",  "!(a < b)",
                       "a >= b || a < b", "isnan(a - b)", "-a",      "select(a < b, a, -0.0)"};
  for (const tir::OpInfo& function : basic_functions(f32))
    expressions.push_back(call_of(function, {"a", "b"}));
  for (const Scalar type : {f32, f64, f16, bf16}) expect_expressions(type, type, expressions);
}

TEST(Arithmetic, IntegerFunctionsTakeTheEndsOfTheRange) {
  Texts expressions;
  for (const tir::OpInfo& function : basic_functions(i32))
    expressions.push_back(call_of(function, {"a", "b"}));
  for (const Scalar type : {i8, u16, i32, u64}) expect_expressions(type, type, expressions);
}

TEST(Arithmetic, BitsAreCountedInTheOperandsWidth) {
  for (const Scalar type : {i8, u8, i16, u16, i32, u32, i64, u64}) {
    expect_expressions(type, type,
                       {"popcount(a)", "clz(a)", "popcount(a ^ b)", "clz(a >> (b & 63))",
                        "clz(T(5)) + popcount(~T(0))", "clz(i32(u8(a)))", "popcount(i32(i8(a)))"});
    const View x = vector_of(type, {0, 1, 6, -1});
    const View counts = random(type, {2, 4});
    expect_right(table_of(type, type, {"popcount(a)", "clz(a)"}), {x, x, counts});
    const double width = tir::bits(type);
    expect_numbers(counts, {0, 1, 2, width, width, width - 1, width - 3, 0});
  }
}

TEST(Arithmetic, BitCountsAreProvedInBounds) {
  expect_all_right(R"(
    kernel ones(X: i32[n], Table: f32[33], out Y: f32[n]) { Y[i] = Table[popcount(X[i])] }
    kernel zeros(X: u8[n], Table: f32[9], out Y: f32[n]) { Y[i] = Table[8 - clz(X[i])] }
    kernel nibbles(X: u32[n], Table: f32[5], out Y: f32[n]) { Y[i] = Table[popcount(X[i] & 15)] }
    kernel of_index(Table: f32[65], out Y: f32[n]) { Y[i] = Table[popcount(i)] + Table[clz(i)] }
    kernel signs(out Y: i32[m, n]) {
      Y[i, j] = i32(popcount(i & j) % 2 + 2 * popcount(i - j) + 200 * clz(j - i))
    }
    kernel distances(A: u8[m, k], B: u8[n, k], out Y: i32[m, n]) {
      Y[i, j] = sum[p < k](i32(popcount(A[i, p] ^ B[j, p])))
    })",
                   {{{"m", 5}, {"n", 77}, {"k", 70}}}, Data::edges);
  expect_error("kernel f(X: u32[n], T: f32[32], out Y: f32[n]) { Y[i] = T[popcount(X[i])] }", 1,
               "T");
}

// The sum is 0 in some orders and 1 in others.
TEST(ArithmeticOnCpu, PowOfANanFollowsAnyOrderOfASum) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(X: f32[n], A: f32[1], out Y: f32[2]) {
      let S[] = sum[j < n](X[j])
      Y[i] = select(i == 0, pow(A[0], S[]), pow(S[], A[0]))
    })")["f"];
  for (const View& terms :
       {vector_of(f32, {0x1p31L, 1, -0x1p31L}), vector_of(f32, {0x1p31L, -0x1p31L, 1})})
    expect_right(kernel, {terms, vector_of(f32, {NAN}), random(f32, {2})});
}

// Fused, the first sum is -0 and the second is twice the smallest subnormal; rounded twice, they
// are 0 and that subnormal.
TEST(ArithmeticOnCpu, AProductThatUnderflowsMayFuse) {
  const LoadedKernel kernel = compiled(R"(
    kernel f(A: f64[n], B: f64[n], C: f64[n], out Y: f64[n]) {
      Y[i] = A[i] * B[i] + C[i]
    })")["f"];
  expect_right(kernel,
               {vector_of(f64, {0x1p-1022L, 0x1p-1022L}), vector_of(f64, {-0x1p-1022L, 0x1p-53L}),
                vector_of(f64, {0, 0x1p-1074L}), random(f64, {2})});
}

TEST(Arithmetic, RoundingTiesToEven) {
  const View x =
      vector_of(f32, {0.5, 1.5, -2.5, 3.5, 0.49999997F, 4194304.5, 8388607.5, 16777215, -1e20F});
  const View y = random(f32, {1, 9});
  expect_right(table_of(f32, f32, {"round(a)"}), {x, x, y});
  expect_numbers(y, {0, 2, -2, 4, 0, 4194304, 8388608, 16777215, -1e20F});
}

TEST(Arithmetic, NarrowFloatsRoundOnceToNearestEven) {
  const Texts casts = {"f16(a)", "bf16(a)", "f16(bf16(a))", "f32(a)"};
  for (const Scalar type : {f32, f64}) {
    expect_expressions(type, f64, casts);
    const View x =
        vector_of(type, {2049, 2051, 2049 + 0x1p-30L, 257, 259, 257 + 0x1p-30L, 65519.9, 65520,
                         0x1p-14L, 0x1p-24L, 0x1p-25L, 0x1.8p-24L, 0x1.FFp127L, 0x1.FEFp127L});
    expect_right(table_of(type, f64, casts), {x, x, random(f64, {4, x.shape[0]})});
  }
  // A NaN whose payload is all in the bits that narrowing drops.
  const View nan = vector_of(u32, {0x7F800001, 0xFF800400}).recast(f32, {2});
  expect_right(table_of(f32, f64, casts), {nan, nan, random(f64, {4, 2})});
}

TEST(Arithmetic, LargeSetOfAllNarrowFloatsWidensExactly) {
  std::vector<long double> patterns;
  for (int bits = 0; bits < 65536; ++bits) patterns.push_back(bits);
  for (const Scalar type : {f16, bf16}) {
    const View x = vector_of(u16, patterns).recast(type, {65536});
    expect_right(table_of(type, f32, {"a"}), {x, x, random(f32, {1, 65536})});
  }
}

TEST(Arithmetic, BitcastKeepsTheBits) {
  expect_expressions(f32, i64,
                     {"bitcast(i32, a)", "bitcast(u32, b) >> 23",
                      "bitcast(f32, bitcast(u32, a) ^ 0x80000000) < b"});
  expect_expressions(u16, f32, {"bitcast(f16, a)", "bitcast(bf16, a)", "bitcast(i16, a)"});
  expect_expressions(f64, u64, {"bitcast(u64, a)", "bitcast(i64, a) < 0"});
}

TEST(Arithmetic, LiteralsKeepEveryDigit) {
  const View one = vector_of(f64, {1});
  const View y = random(f64, {5, 1});
  expect_right(table_of(f64, f64,
                        {"a * 2.718281828459045235", "f32(a) * 2.718281828459045235", "f64(0.1)",
                         "a * 4.9e-300", "u64(a) + 0xFFFFFFFFFFFFFFFE == 18446744073709551615"}),
               {one, one, y});
  expect_numbers(y, {2.718281828459045235, 2.718281828459045235F, 0.1, 4.9e-300, 1});
}

TEST(Arithmetic, ScalarsOfEveryTypeArrive) {
  expect_all_right(R"(
    kernel scalars(a: bool, b: i8, c: u8, d: i16, e: u16, f: i32, g: u32, h: i64, k: u64, x: f32, y: f64,
                   out Whole: i64[3], out Real: f64[2]) {
      Whole[i] = select(i == 0, i64(a) + i64(b) + i64(c) + i64(d) + i64(e), select(i == 1, i64(f) + i64(g), h ^ i64(k / 3)))
      Real[i] = select(i == 0, f64(x), y)
    })",
                   {{}, {}, {}, {}, {}, {}}, Data::edges, 1);
}

// Each math function, and pow again with a base for which it is seldom NaN.
Texts math_expressions() {
  Texts expressions;
  for (const tir::OpInfo& function : math_functions())
    expressions.push_back(call_of(function, {"a", "b"}));
  expressions.emplace_back("pow(abs(a), b)");
  return expressions;
}
const Texts functions = math_expressions();

// The evaluator allows 4 ULP on the CPU, and each API's own bounds on devices.
TEST(Arithmetic, FunctionsTreatSpecialValuesAsCDoes) {
  expect_expressions(f32, f32, functions);
  const View a =
      vector_of(f32, {88.7, 88.8, -87.3, -103.9, -104, -3, -3, -1, 10, 10, 1e-30, 0.999});
  const View b = vector_of(f32, {1, 2, 3, -2, 0.5, 81, 16777216, INFINITY, 39, -46, 0, 1e9});
  expect_right(table_of(f32, f32, functions), {a, b, random(f32, {std::ssize(functions), 12})});
}

TEST(Arithmetic, LargeSweepOfFunctionsStaysWithinBounds) {
  constexpr int count = 30000;
  std::vector<long double> a;
  std::vector<long double> b;
  for (int at = 0; at < count; ++at) {
    const long double fraction = static_cast<int64_t>(shared_random()()) * 0x1p-63L;
    const int exponent = static_cast<int>(at % 3 == 0 ? random_int(shared_random(), -125, 127)
                                                      : random_int(shared_random(), -3, 7));
    // Near multiples of pi / 2, `sin` and `cos` lose the most.
    a.push_back(at % 10 == 1 ? M_PI_2 * at / 10 - M_PI_2 / 10 : std::ldexp(fraction, exponent));
    b.push_back(random_int(shared_random(), -2000, 2000) / (at % 2 == 0 ? 100.0L : 999.0L));
  }
  expect_right(table_of(f32, f32, functions),
               {vector_of(f32, a), vector_of(f32, b), random(f32, {std::ssize(functions), count})});
}

TEST(ArithmeticOnCpu, FunctionsTakeEveryFloatType) {
  for (const Scalar type : {f64, f16, bf16}) expect_expressions(type, type, functions);
}

constexpr const char* every_reducer = R"(
  kernel fold_@(X: @[m, n], out Extremes: @[2, m], out Sums: @[2, m], out Indices: i64[2, m], out Tests: bool[2, m]) {
    Extremes[r, i] = select(r == 0, max[j < n](X[i, j]), min[j < n](X[i, j]))
    Sums[r, i] = select(r == 0, sum[j < n](X[i, j]), prod[j < min(n, 9)](X[i, j]))
    Indices[r, i] = select(r == 0, argmax[j < n](X[i, j]), argmin[j < n](X[i, j]))
    Tests[r, i] = select(r == 0, any[j < n](X[i, j] == 1), all[j < n](X[i, j] != 2))
  })";

TEST(Arithmetic, ReducersCoverEmptyRangesTiesAndNan) {
  std::string source;
  for (const char* type : {"f32", "f16", "i8", "u64"}) source += replaced(every_reducer, "@", type);
  for (const Data data : {Data::small, Data::edges}) {
    expect_all_right(source,
                     {{{"m", 2}, {"n", 0}},
                      {{"m", 19}, {"n", 1}},
                      {{"m", 19}, {"n", 7}},
                      {{"m", 5}, {"n", 333}}},
                     data, 1);
  }
}

TEST(Arithmetic, PlainReductionsFindTheFirstNanOrTheFirstOfEquals) {
  const Library& library = compiled(R"(
    kernel top(X: f32[n], out Y: f32[]) { Y[] = max[i < n](X[i]) }
    kernel top_at(X: f32[n], out Y: i64[]) { Y[] = argmax[i < n](X[i]) }
    kernel row_bottoms_at(X: f32[n], out Y: i64[3]) { Y[r] = argmin[i < n - r](X[i + r]) })");
  for (const int64_t count : {1, 40, 700}) {
    for (const long double odd_one : std::vector<long double>{NAN, 9, -9, -INFINITY}) {
      std::vector<long double> numbers(count, odd_one == -INFINITY ? odd_one : 1);
      numbers[count * 5 / 7] = numbers[count - 1] = odd_one;
      const View x = vector_of(f32, numbers);
      expect_right(library["top"], {x, random(f32, {})});
      expect_right(library["top_at"], {x, random(i64, {})});
      expect_right(library["row_bottoms_at"], {x, random(i64, {3})});
    }
  }
}

TEST(Arithmetic, NarrowFloatsAreSummedInF32) {
  const LoadedKernel sum_all =
      compiled("kernel sum_all(X: bf16[n], out Y: bf16[]) { Y[] = sum[i < n](X[i]) }")["sum_all"];
  const View y = random(bf16, {});
  expect_right(sum_all, {vector_of(bf16, std::vector<long double>(1536, 0.5)), y});
  expect_numbers(y, {768});
}

// The sum of `count` elements, each `stride` after the last, by a direct call.
float sum_of(const sg::Context& ctx, const View& values, int64_t count, int64_t stride) {
  const LoadedKernel sum_all = compiled(
      "kernel sum_all(X: f32[n] strided, out Y: f32[]) { Y[] = sum[i < n](X[i]) }")["sum_all"];
  const View result = random(f32, {});
  const sg::Tensor x(ctx, values.shape, values.on_host().dtype);
  const sg::Tensor y(ctx, {}, x->dtype);
  ctx.copy(values.on_host(), *x);
  DLTensor terms = *x;
  terms.shape = &count;
  terms.strides = &stride;
  const sg_value arguments[] = {{SG_VALUE_TENSOR, 0, {.tensor = &terms}},
                                {SG_VALUE_TENSOR, 0, {.tensor = y.get()}}};
  ctx.check(sum_all.signature->packed(ctx, arguments, 2));
  ctx.copy(*y, result.on_host());
  return static_cast<float>(result.numbers()[0]);
}

TEST(Arithmetic, LargeSumStaysAccurateDirectly) {
  const sg::Context ctx(to_string(target_options().device));
  EXPECT_NEAR(sum_of(ctx, vector_of(f32, {0.7}), 100'000'000, 0), 7e7, 7e4);
}

TEST(ArithmeticOnCpu, SumHasTheSameBitsAtAnyThreadCountDirectly) {
  const View x = random(f32, {3'000'017}, Form::compact, Data::fine);
  const sg::Context ctx;
  std::set<float> sums;
  for (const int threads : {1, 2, 3, 7, 2}) {
    ctx.set_threads(threads);
    sums.insert(sum_of(ctx, x, x.shape[0], 1));
  }
  EXPECT_EQ(sums.size(), 1);
}

TEST(ArithmeticOnDevices, ShadersAvoidTheRemaindersThatVulkanLeavesUndefined) {
  driver::Options options = options_for("vulkan");
  options.emit = {driver::Emit::spvasm};
  const auto files = driver::compile(
      "kernel rest(A: i16[n], b: i64, out Y: i64[n]) { Y[i] = i64(A[i] % -3) + (i - 5) % b }",
      options);
  ASSERT_FALSE(files.empty());
  for (const driver::File& file : files) {
    EXPECT_EQ(file.bytes.find("OpSMod"), std::string::npos);
    EXPECT_EQ(file.bytes.find("OpSRem"), std::string::npos);
  }
}

// The rows' lengths are bounded only by their type, which must not size any scratch memory.
TEST(Arithmetic, LargeBoundsOfRangesFromDataCostNothing) {
  const Library& library = compiled(R"(
    kernel f(X: f32[n, d], Start: i32[s + 1], out Y: f32[s, d]) {
      Y[i, j] = sum[t < Start[i + 1] - Start[i]](X[clamp(i64(Start[i]) + t, 0, n - 1), j])
    })");
  const View starts = vector_of(i32, {0, 4, 4, 1021, 19, 30});
  expect_right(library["f"], {random(f32, {30, 30}), starts, random(f32, {5, 30})});
  // lavapipe ends long loops early, so it refuses a range that it cannot bound in one workgroup.
  if (target_options().device == tir::Device::vulkan) return;
  expect_right(library["f"], {random(f32, {30, 700}), starts, random(f32, {5, 700})});
}

TEST(Arithmetic, CastsKeepTheirMeaningWhenTheirOperandFoldsToAScalar) {
  const Library& library = compiled(R"(
    kernel f(p: i32, q: f32, X: i32[n], out Y: bool[n], out Z: i8[n]) {
      Y[i] = bool((X[i] << 40) + p)
      Z[i] = i8(select(X[i] << 40 == 0, q, f32(X[i])))
    })");
  expect_right(library["f"],
               {2, 1000.0, random(i32, {70}), random(boolean, {70}), random(i8, {70})});
}

TEST(Arithmetic, HalvesMaySizeScratchMemory) {
  expect_all_right(R"(
    kernel f(X: f32[n], out Y: f32[], out Z: f32[]) {
      Y[] = sum[j < min(i64(f16(n)), n)](X[j])
      Z[] = f32(argmax[j < min(i64(bf16(n)), n)](X[j]))
    })",
                   {{{"n", 7}}, {{"n", 2049}}});
}

}  // namespace
}  // namespace stridegen::test
