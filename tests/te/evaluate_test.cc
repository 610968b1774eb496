// The evaluator is the oracle for the compiler, so it is itself tested against literal results.
#include <cmath>

#include "tests/support/arguments.h"
#include "tests/te/expect_error.h"

namespace stridegen::te {
namespace {

using enum tir::Scalar;
using test::filled;
using test::vector_of;
using Numbers = std::vector<double>;

Evaluation run(const std::string& source, const test::Arguments& arguments,
               tir::Device device = tir::Device::cpu) {
  return test::evaluate(*check(parse_file(source)).kernels.back(), arguments, device);
}

// Of the first output.
Numbers results(const std::string& source, const test::Arguments& arguments) {
  const Evaluation evaluation = run(source, arguments);
  if (evaluation.refusal) throw std::runtime_error(evaluation.refusal->message);
  Numbers numbers;
  for (const Estimate& element : evaluation.outputs.at(0).elements) {
    numbers.push_back(element.is_known() ? to_real(element, evaluation.outputs[0].type) : NAN);
  }
  return numbers;
}

// The operands come from memory, so that the checker folds nothing.
Estimate value_of(const std::string& expression, tir::Scalar type, long double a, long double b,
                  tir::Scalar result, tir::Device device = tir::Device::cpu) {
  const std::string source =
      fmt::format("def e(a, b) = {}\nkernel f(X: {}[2], out Y: {}[]) {{ Y[] = e(X[0], X[1]) }}",
                  expression, to_string(type), to_string(result));
  return run(source, {vector_of(type, {a, b}), test::random(result, {})}, device)
      .outputs.at(0)
      .elements.at(0);
}

struct Case {
  const char* expression;
  tir::Scalar type;
  long double a;
  long double b;
  tir::Scalar result;
  const char* wanted;
};

void expect_cases(const std::vector<Case>& cases) {
  for (const auto& [expression, type, a, b, result, wanted] : cases) {
    EXPECT_EQ(to_string(Estimate{value_of(expression, type, a, b, result).bits}, result), wanted)
        << expression << " of " << a << " and " << b;
  }
}

TEST(Evaluate, IntegersWrapAndDivideDownwards) {
  expect_cases({{"a + b", i8, 100, 100, i8, "-56"},
                {"a * b", u64, 0x1p63L + 1, 3, u64, "9223372036854775811"},
                {"a - b", u16, 0, 1, u16, "65535"},
                {"a / b", i32, -7, 2, i32, "-4"},
                {"a % b", i32, -7, 2, i32, "1"},
                {"a % b", i32, 7, -2, i32, "-1"},
                {"a / b + a % b", i32, 7, 0, i32, "0"},
                {"a / b", i64, -0x1p63L, -1, i64, "-9223372036854775808"},
                {"abs(a)", i8, -128, 0, i8, "-128"},
                {"a << b", i16, 3, 15, i16, "-32768"},
                {"a << b", i16, 3, 16, i16, "0"},
                {"a >> b", i16, -9, 1, i16, "-5"},
                {"a >> b", i16, -9, -1, i16, "-1"},
                {"a >> b", u64, 0x1p63L, 64, u64, "0"},
                {"~a ^ b", u8, 1, 16, u8, "238"},
                {"a > b", u32, 0x1p31L, 1, boolean, "true"}});
}

TEST(Evaluate, CastsSaturateWrapOrRoundToEven) {
  expect_cases({{"i8(a)", f32, -2.9, 0, i8, "-2"},
                {"u8(a)", f32, 300, 0, u8, "255"},
                {"u8(a)", f32, -1, 0, u8, "0"},
                {"i32(a)", f64, NAN, 0, i32, "0"},
                {"i64(a)", f32, INFINITY, 0, i64, "9223372036854775807"},
                {"u32(a)", i8, -1, 0, u32, "4294967295"},
                {"bool(a)", i32, 256, 0, boolean, "true"},
                {"bool(a)", f32, NAN, 0, boolean, "true"},
                {"f32(a)", i64, 16777219, 0, f32, "16777220"},
                {"f16(a)", f32, 2049, 0, f16, "2048"},
                {"f16(a)", f64, 2049.000001, 0, f16, "2050"},
                {"f16(a)", f32, 65520, 0, f16, "inf"},
                {"bitcast(u16, f16(a))", f32, 0x1.8p-24, 0, u16, "2"},
                {"bitcast(u16, f16(a))", f32, 65519, 0, u16, "31743"},
                {"bitcast(u16, bf16(a))", f32, -1.01171875, 0, u16, "49026"},
                {"f32(bitcast(f16, a))", u16, 0x3555, 0, f32, "0.33325195"}});
}

TEST(Evaluate, FloatsKeepNanAndTheSignOfZero) {
  expect_cases({{"isnan(min(a, b)) && isnan(max(b, a))", f32, NAN, 1, boolean, "true"},
                {"a != a && !(a <= b)", f64, NAN, 1, boolean, "true"},
                {"-a", f32, 0, 0, f32, "-0"},
                {"b / a", f32, -0.0, 1, f32, "-inf"},
                {"round(a) + round(b)", f32, 2.5, 3.5, f32, "6"},
                {"floor(a) * ceil(b)", f32, -1.5, 1.5, f32, "-4"},
                {"clamp(a, 3, b)", f32, 0, 1, f32, "1"},
                {"pow(a, b)", f32, -2, 3, f32, "-8"},
                {"rsqrt(a) + sqrt(b)", f64, 4, 9, f64, "3.5"},
                {"fma(a, b, a)", f16, 3, 4, f16, "15"},
                {"exp(a)", f32, 1, 0, f32, "2.7182817"},
                {"log(a)", f32, 10, 0, f32, "2.3025851"},
                {"tanh(a)", f32, 1, 0, f32, "0.7615942"},
                {"erf(a)", f32, 1, 0, f32, "0.8427008"},
                {"sin(a)", f32, 1, 0, f32, "0.84147096"},
                {"cos(a)", f32, 1, 0, f32, "0.5403023"}});
}

// Whether the value that is `steps` floats above the evaluator's is allowed.
bool allows_step(Estimate expected, int steps) {
  return allows(expected, {expected.bits + steps}, f32);
}

TEST(Evaluate, ErrorBoundsAreNoWiderThanTheLanguageAllows) {
  for (const char* exact : {"a + b", "a * b", "a / b", "sqrt(a)", "f32(f16(a))"}) {
    EXPECT_FALSE(allows_step(value_of(exact, f32, 1.1, 1.3, f32), 1)) << exact;
  }
  const Estimate sine = value_of("sin(a)", f32, 1, 0, f32);
  EXPECT_TRUE(allows_step(sine, 4));
  EXPECT_FALSE(allows_step(sine, 6));
  EXPECT_TRUE(allows_step(value_of("a / b", f32, 1.1, 1.3, f32, tir::Device::vulkan), 2));
  EXPECT_FALSE(allows(value_of("-a", f32, 0, 0, f32), from_real(0, f32), f32));
  EXPECT_TRUE(allows(value_of("min(a, b)", f32, 0, -0.0, f32), from_real(0, f32), f32));
}

TEST(Evaluate, ProductMayFuse) {
  const float a = 1 + 0x1p-12F;
  const Estimate expected = value_of("a * a - b", f32, a, 1, f32);
  EXPECT_TRUE(allows(expected, from_real(0x1p-11, f32), f32));
  EXPECT_TRUE(allows(expected, from_real(0x1p-11 + 0x1p-24, f32), f32));
  EXPECT_FALSE(allows(expected, from_real(0x1p-11 + 0x1p-22, f32), f32));
}

TEST(Evaluate, DecisionThatRoundingCouldChangeIsUnknown) {
  EXPECT_FALSE(value_of("exp(a) < b", f32, 1, 2.7182817F, boolean).is_known());
  EXPECT_TRUE(value_of("exp(a) < b", f32, 1, 2.72, boolean).is_known());
  EXPECT_FALSE(value_of("select(i32(sin(a)) == 0, a, b)", f32, M_PI_2, 1, f32).is_known());
}

TEST(Evaluate, AnUnknownSubscriptDoesNotHideAnotherOutOfBounds) {
  const std::string source = R"(
    kernel f(S: f32[n], X: f32[2, m], out Y: f32[n]) { Y[i] = X[clamp(i64(sin(S[i])), 0, 1), i] })";
  const test::View s = vector_of(f32, {M_PI_2, M_PI_2});
  EXPECT_FALSE(run(source, {s, test::random(f32, {2, 2}), test::random(f32, {2})}).refusal);
  EXPECT_TRUE(run(source, {s, test::random(f32, {2, 1}), test::random(f32, {2})}).refusal);
}

TEST(Evaluate, SumIsExactOnlyWhereNoOrderRounds) {
  const auto sum_of = [](const std::vector<long double>& terms) {
    const std::string source = "kernel f(X: f32[n], out Y: f32[]) { Y[] = sum[i < n](X[i]) }";
    return run(source, {vector_of(f32, terms), test::random(f32, {})}).outputs[0].elements[0];
  };
  EXPECT_EQ(sum_of({0.25, 1000, -3.5}).error, 0);
  const Estimate cancelled = sum_of({0x1p24, 1, -0x1p24});
  EXPECT_EQ(to_real(cancelled, f32), 1);
  EXPECT_TRUE(allows(cancelled, from_real(0, f32), f32));
}

TEST(Evaluate, ReducersHaveTheirIdentitiesAndFindTheFirst) {
  const std::string source = R"(kernel f(X: f32[n], out Y: f32[8]) {
    Y[r] = select(r == 0, sum[i < n](X[i]), select(r == 1, prod[i < n](X[i]), select(r == 2, max[i < n](X[i]),
           select(r == 3, min[i < n](X[i]), select(r == 4, f32(any[i < n](X[i] > 3)), select(r == 5, f32(all[i < n](X[i] > 3)),
           select(r == 6, f32(argmax[i < n](X[i])), f32(argmin[i < n](X[i]))))))))) })";
  const test::View y = test::random(f32, {8});
  EXPECT_EQ(results(source, {vector_of(f32, {}), y}),
            (Numbers{0, 1, -INFINITY, INFINITY, 0, 1, -1, -1}));
  EXPECT_EQ(results(source, {vector_of(f32, {2, 4, -1, 4, -1}), y}),
            (Numbers{8, 32, 4, -1, 1, 0, 1, 2}));
  const Numbers with_nan = results(source, {vector_of(f32, {9, NAN, NAN}), y});
  EXPECT_TRUE(std::isnan(with_nan[2]) && std::isnan(with_nan[3]));
  EXPECT_EQ(Numbers(with_nan.begin() + 6, with_nan.end()), (Numbers{1, 1}));
}

TEST(Evaluate, SymbolsComeFromShapesStridesAndLayouts) {
  const test::View x = test::random(i32, {100}).recast(i32, {7, 2}, 12, {9, 1});
  EXPECT_EQ(
      results(
          R"(kernel f(X: i32[2 * n + 1, 2] strides(ld, 1) elem_offset(o), B: i32[4 * c] layout(i -> i / 4, i % 4),
                                out Y: i64[]) { Y[] = 1000 * n + 100 * ld + 10 * o + c })",
          {x, test::random(i32, {5, 4}), test::random(i64, {})}),
      Numbers{3935});
}

TEST(Evaluate, LayoutsPlaceElementsAndPadding) {
  const std::string source =
      R"(kernel f(X: i32[m, n], out Y: i32[m, n] layout(i, j -> (j + 1) / 2 | i, (j + 1) % 2) pad_value(9)) {
    Y[i, j] = X[i, j] })";
  const test::View x = filled(i32, {2, 2}, {1, 2, 3, 4}).transposed();
  EXPECT_EQ(results(source, {x, test::random(i32, {2, 2, 2})}), (Numbers{9, 1, 9, 2, 3, 9, 4, 9}));
  const Kernel kernel = *check(parse_file(source)).kernels[0];
  EXPECT_EQ(stored_shapes(kernel, {{"m", 3}, {"n", 4}})[1], (test::Shape{3, 3, 2}));
  EXPECT_EQ(stored_shapes(kernel, {{"m", 3}, {"n", 0}})[1], (test::Shape{0, 3, 2}));
  EXPECT_THROW(stored_shapes(kernel, {{"m", 3}}), std::invalid_argument);
}

TEST(Evaluate, ViewsSlicesAndCallsSeeTheRightElements) {
  EXPECT_EQ(results(R"(
    kernel add(A: u16[k] strides(step), by: u16, out B: u16[k]) { B[i] = A[i] + by + u16(100 * step) }
    kernel f(X: u8[n] strided, out Y: u16[2]) {
      let Dense = ensure_compact(X)
      let Pairs = view(Dense, u16[2, 3], 2)
      let Ends = Pairs[1, ::2]
      call add(Ends, 1, Y)
    })",
                    {vector_of(u8, {2, 5, 0, 0, 1, 4, 0, 0, 0, 0, 0, 0, 0, 0}).reversed(0),
                     test::random(u16, {2})}),
            (Numbers{461, 718}));
}

TEST(Evaluate, UpdatesScansAndTablesRunInOrder) {
  EXPECT_EQ(results(R"(
    const AT: u8[4] = [2, 0, 2, 0]
    kernel f(inout Y: i32[4]) {
      let S[t < 4] scan(t, i32) = Y[t] + select(t > 0, 10 * S[t - 1], 0)
      update[t < 4] Y[AT[t] % 4] = S[t]
      update[t < 4] Y[t / 2 * 3] += 1
    })",
                    {vector_of(i32, {1, 2, 3, 4})}),
            (Numbers{1236, 2, 123, 6}));
}

TEST(Evaluate, SharedSubexpressionsAreComputedOnce) {
  std::string source = "kernel f(s0: u64, out Y: u64[]) {\n";
  for (int step = 1; step <= 63; ++step)
    source += fmt::format("let s{0} = s{1} + s{1}\n", step, step - 1);
  EXPECT_EQ(results(source + "Y[] = s63 }", {1, test::random(u64, {})}), Numbers{0x1p63});
}

TEST(Evaluate, InvalidCallsAreRefusedWithTheirCause) {
  const std::string source = R"(kernel f(X: i32[n], k: i64, out Y: i32[n]) {
    require k != 5
    Y[i] = select(k < 0 || X[i] == 0, 0, X[i + k]) })";
  const test::View x = vector_of(i32, {7, 0});
  const test::View y = test::random(i32, {2});
  EXPECT_EQ(results(source, {x, -9, y}), (Numbers{0, 0}));
  EXPECT_EQ(results(source, {x, 1, y}), (Numbers{0, 0}));
  EXPECT_EQ(run(source, {x, 2, y}).refusal.value().message, "f: X[2] is outside the shape [2]");
  EXPECT_EQ(run(source, {x, 5, y}).refusal.value().cause, Refusal::Cause::require);
  for (const test::Arguments& arguments :
       std::vector<test::Arguments>{{x, 0},
                                    {x, 0.5, y},
                                    {x, 0, test::random(i32, {3})},
                                    {x, 0, test::random(u32, {2})},
                                    {x, 0, test::random(i32, {2, 1})}}) {
    EXPECT_EQ(run(source, arguments).refusal.value().cause, Refusal::Cause::arguments);
  }
  EXPECT_EQ(run("extern function g(out Y: i32[2])  kernel f(out Y: i32[2]) { call g(Y) }", {y})
                .refusal.value()
                .cause,
            Refusal::Cause::unsupported);
}

TEST(Evaluate, CompareNamesTheFirstWrongElement) {
  const Output expected =
      run("kernel f(out Y: i32[2, 2]) { Y[i, j] = i32(2 * i + j) }", {test::random(i32, {2, 2})})
          .outputs[0];
  const test::View got = filled(i32, {2, 2}, {0, 2, 1, 3});
  EXPECT_EQ(compare(expected, got.transposed().on_host()), std::nullopt);
  EXPECT_EQ(compare(expected, got.on_host()),
            "Y[0, 1] is 2, but should be 1 (2 of 4 elements differ)");
}

}  // namespace
}  // namespace stridegen::te
