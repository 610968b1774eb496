// Names, types and the order of statements. In each source `@` marks where the error must be shown.
#include "tests/te/expect_error.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

std::string in_kernel(const std::string& statements) {
  return "const PAIR: f32[2] = [1, 2]\n"
         "kernel g(A: f32[k], out B: f32[k]) { B[i] = A[k - 1 - i] }\n"
         "kernel f(X: f32[n], K: i16[n], at: i64, inout Z: f32[n], out Y: f32[n]) {\n" +
         statements + "\nupdate Z[0] = 0 }";
}

void expect_errors_in_values(const Cases& cases) {
  for (const auto& [value, words] : cases) expect_error(in_kernel("Y[i] = " + value), words);
}

void expect_errors_in_statements(const Cases& cases) {
  for (const auto& [statements, words] : cases) expect_error(in_kernel(statements), words);
}

tir::Expr value_of(const std::string& statement) {
  const Module module = check(parse_file(in_kernel("let T[i < n] = " + statement + "  Y[i] = 0")));
  return std::get<Define>(module.kernels.back()->body.front()).value;
}

TEST(Check, UnknownNamesGetTheNearestOne) {
  expect_errors_in_values({{"@PAIRS[0]", "PAIRS PAIR"},
                           {"@sqr(X[i])", "sqr sqrt"},
                           {"@summ[j < n](X[j])", "summ sum"},
                           {"X[@j]", "j"}});
  expect_error("kernel f(X: @double[4]) {}", "double f64");
  expect_error("kernel f(X: f32[4] @aling(8)) {}", "aling align");
}

TEST(Check, CommonMistakesAreNamedForWhatTheyAre) {
  expect_errors_in_values({{"@clamp(X[i], 0, K[i])", "clamp f32 i16"}});
  expect_errors_in_statements(
      {{"@Total[i] = X[i]", "Total let"}, {"let T[i < n, j < @i + 1] = 0", "reduction select"}});
  expect_error("type A = @B  type B = A", "B itself");
}

TEST(Check, NothingConvertsImplicitly) {
  expect_errors_in_values({{"@X[i] * K[i]", "f32 i16"},
                           {"@K[i]", "f32 i16"},
                           {"@X[i] / n", "f32 i64"},
                           {"f32(K[i] + @1.0)", "i16"},
                           {"f32(K[i] + @32768)", "32768 i16"},
                           {"f32(u8(K[i]) * @-1)", "-1 u8"},
                           {"X[i] * (@3 / 4)", "1.0"},
                           {"@X[i] % 3", "% f32"},
                           {"@X[i] << 1", "<< f32"},
                           {"f32(@exp(K[i]))", "exp i16"},
                           {"select(@K[i], 1, 0)", "bool i16"},
                           {"X[@X[i]]", "integer f32"},
                           {"@bitcast(f32, K[i])", "f32 i16"},
                           {"f32(sum[j < n](@X[j] > 0))", "bool"}});
}

TEST(Check, LiteralsTakeTheTypeThatTheirContextAsksFor) {
  using enum tir::Scalar;
  const std::pair<const char*, tir::Scalar> cases[] = {{"K[i] * (2 + 3)", i16},
                                                       {"K[i] + -32768", i16},
                                                       {"select(i > 0, 1, 2) * K[i]", i16},
                                                       {"select(i > 0, 1, 2)", i64},
                                                       {"select(i > 0, 1, 2.5)", f32},
                                                       {"f64(X[i]) * (4 / 2)", f64},
                                                       {"7 / 2", i64},
                                                       {"inf", f32},
                                                       {"argmax[j < n](X[j])", i64},
                                                       {"sum[j < n](K[j])", i16},
                                                       {"0 <= i < n", boolean}};
  for (const auto& [text, type] : cases) EXPECT_EQ(value_of(text).scalar(), type) << text;
}

TEST(Check, CountsOfOperandsMustMatch) {
  expect_errors_in_values({{"@X[i, 0]", "X 1 2"},
                           {"@X", "X subscripts"},
                           {"@clamp(X[i], 0)", "clamp 3 2"},
                           {"@at[i]", "at scalar"},
                           {"f32(@argmin[j < n, l < n](X[j]))", "argmin"}});
  expect_errors_in_statements({{"@Y[i, j] = 0", "Y 1 2"},
                               {"call @g(X)", "g 2 1"},
                               {"call g(@K, Y)", "g f32 i16"},
                               {"call @f(X)", "earlier"}});
}

TEST(Check, EachOutputIsDefinedOnceAndBeforeItIsRead) {
  expect_errors_in_statements({{"Y[i] = 0  @Y[i] = 1", "Y update"},
                               {"Y[i] = @Y[i] * 2", "Y inout"},
                               {"Y[i] = 0  call g(X, @Y)", "Y"},
                               {"@X[i] = 0", "X input"},
                               {"Y[@at] = 0", "at update"},
                               {"Y[i] = 0  Z[i] = @Z[i / 2]", "Z"},
                               {"let T: f32[n]  Y[i] = @T[i]", "T"},
                               {"Y[i] = 0  call g(@Z, Z)", "Z"}});
  expect_error("kernel f(out @Y: f32[2]) {}", "Y");
  expect_accepted(in_kernel("Y[i] = Z[n - 1 - i]  Z[i] = Z[i] + Y[i]"));
}

TEST(Check, UpdateNeedsADefinedTargetThatItDoesNotRead) {
  expect_errors_in_statements({{"update @Y[0] = 1", "Y"},
                               {"update @X[0] = 1", "X"},
                               {"update @PAIR[0] = 1", "PAIR"},
                               {"let V = Z[:]  update @V[0] = 1", "V"},
                               {"update[i < n] Z[i] = 2 * @Z[i]", "Z"},
                               {"update Z[clamp(i64(@Z[0]), 0, n - 1)] = 1", "Z"},
                               {"let V = Z[1:]  update Z[0] = @V[0]", "Z"},
                               {"update[i < n] Z[i] += @K[i]", "f32 i16"}});
}

TEST(Check, OnlyAScanReadsItself) {
  expect_errors_in_statements({{"let S[t < n] = @S[t - 1]", "S"},
                               {"let S[t < n] scan(@u, f32) = 1", "u"},
                               {"let S[t < n] scan(t, i16) = @X[t]", "i16 f32"}});
}

TEST(Check, SizesMayNotComeFromData) {
  expect_errors_in_statements({{"let T[i < @K[0]] = 1", "data"},
                               {"let s = i64(K[0])  let V = X[@s:]", "data"},
                               {"require @X[0] > 0", "data"},
                               {"let V = view(X, f32[1], @i64(K[0]))", "data"}});
  expect_accepted(
      in_kernel("let half = (n + at) / 2  let T[i < half] = 1.0  Y[i] = sum[j < i64(K[i])](1.0)"));
}

TEST(Check, ViewDiesWithItsSourcesValues) {
  expect_errors_in_statements({{"let V = Z[1:]  update Z[1] = 0  Y[i] = @V[0]", "V Z"},
                               {"let V = ensure_compact(Z)  Z[i] = @V[i]", "V Z"}});
}

TEST(Check, DeclarationsMustMakeSense) {
  const Cases cases = {{"kernel f(a: i8, @a: i8) {}", "a"},
                       {"kernel f(a: @f16) {}", "f16"},
                       {"kernel f(out @a: f32) {}", "a"},
                       {"kernel f(X: f32[4] align(@12)) {}", "12"},
                       {"kernel f(X: f32[4, 4] @strides(4)) {}", "strides 2 1"},
                       {"kernel f(X: f32[4] offset_factor(8) @elem_offset(12)) {}", "12 8"},
                       {"kernel f(@X: f32[-1]) {}", "-1"},
                       {"kernel f() {}  kernel @f() {}", "f"},
                       {"const A = @A + 1", "A"},
                       {"def d(x) = @d(x)  kernel f(out Y: f32[]) { Y[] = d(1) }", "d"},
                       {"const @T: u8[2, 2] = [1, 2, 3]", "4 3"},
                       {"const T: i8[1] = [@128]", "128"},
                       {"const T: i32[1] = [@1.5]", "1.5"},
                       {"schedule @f on cpu {}", "f"}};
  for (const auto& [source, words] : cases) expect_error(source, words);
}

TEST(Check, IndependentErrorsComeTogetherWithoutCascades) {
  EXPECT_EQ(
      errors_in(in_kernel("let T[i < n] = Missing[i]\nlet U[i < n] = T[i]\nY[i] = K[i]")).size(),
      2);
  std::string many;
  for (int at = 0; at < 3 * limits::errors; ++at) many += "require nothing\n";
  EXPECT_EQ(errors_in(in_kernel(many)).size(), limits::errors);
}

TEST(Check, RunawayDefsHitALimit) {
  std::string source = "def d0(x) = x * x + 1\n";
  for (int at = 1; at <= 50; ++at) {
    source += fmt::format("def d{0}(x) = d{1}(x) + d{1}(x + 1)\n", at, at - 1);
  }
  EXPECT_EQ(errors_in(source + "kernel f(x: f32, out Y: f32[]) { Y[] = d50(x) }").size(), 1);
}

TEST(Check, InPlaceNeedsEachReadToComeBeforeItsElementIsWritten) {
  const auto pairs = [](const std::string& body) {
    return check(parse_file("kernel f(X: f32[n], out Y: f32[n], out Z: f32[n]) {" + body + "}"))
        .kernels[0]
        ->in_place;
  };
  using Pairs = std::vector<std::pair<size_t, size_t>>;
  const Pairs with_y = {{0, 1}};
  const Pairs with_z = {{0, 2}};
  EXPECT_EQ(pairs("Y[i] = X[i] * X[i]  Z[i] = Y[0]  update Y[0] = 0"), (Pairs{{0, 1}, {0, 2}}));
  EXPECT_EQ(pairs("Z[i] = 0  Y[i] = X[i]"), with_y);
  EXPECT_EQ(pairs("Y[i] = X[i]  Z[i] = X[i]"), with_z);
  EXPECT_EQ(pairs("Y[i] = X[i] - X[0]  Z[i] = 0"), with_z);
  EXPECT_EQ(pairs("Y[i] = X[i]  Z[i] = X[n - 1 - i]"), Pairs());
}

TEST(Check, OnlyConstsAndTypesCanBeOverridden) {
  syntax::File file =
      parse_file("const N = 1  type T = f32  def d(x) = x  kernel f(out Y: T[N]) { Y[i] = 0 }");
  EXPECT_EQ(overridable_names(file), (std::vector<std::string>{"N", "T"}));
  EXPECT_FALSE(override_definition(file, "d", "1"));
  EXPECT_TRUE(override_definition(file, "N", "2 * 3"));
  EXPECT_TRUE(override_definition(file, "T", "u8"));
  const tir::Buffer y = check(file).kernels[0]->params[0].tensor->buffer;
  EXPECT_EQ(y->element, tir::Scalar::u8);
  EXPECT_TRUE(is_integer(y->shape[0], 6));
}

}  // namespace
}  // namespace stridegen::te
