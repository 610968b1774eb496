// The parser, and the printer that undoes it.
#include <random>

#include "te/api/print.h"
#include "tests/te/expect_error.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

using syntax::Kind;

// With every operation in brackets.
std::string structure(const syntax::Expr& expr) {
  if (!expr) return "_";
  if (expr->operands.empty()) return expr->text;
  std::string text = "(" + expr->text;
  for (const syntax::Name& name : expr->names) text += name.text;
  for (const syntax::Expr& operand : expr->operands) text += " " + structure(operand);
  return text + ")";
}

TEST(Parse, OperatorsBindAsTheTableSays) {
  const std::pair<const char*, const char*> cases[] = {
      {"a - b - c * -d % e", "(- (- a b) (% (* c (- d)) e))"},
      {"a << b + c & d", "(& (<< a (+ b c)) d)"},
      {"a | b ^ c & d == e", "(== (| a (^ b (& c d))) e)"},
      {"a || !b && c < d <= e", "(|| a (&& (! b) (<<= c d e)))"},
      {"(a < b) < c", "(< (< a b) c)"},
      {"sum[i < n, j < i + 1](X[i, j]) * 2", "(* (sumij (< i n) (< j (+ i 1)) (X i j)) 2)"},
      {"X[1:, ::2, :n, k]", "(X ( 1 _ _) ( _ _ 2) ( _ n _) k)"}};
  for (const auto& [text, wanted] : cases) EXPECT_EQ(structure(parse_expression(text)), wanted);
}

TEST(Parse, LayoutOfTheTextDoesNotMatter) {
  const std::string plain =
      "kernel f(X: f32[n], out Y: f32[n]) {\n  let s = 2.0\n  Y[i] = X[i] * s\n}\n";
  for (const char* text : {"\xEF\xBB\xBFkernel f(X: f32[n], out Y: f32[n]) {\r\n\tlet s = "
                           "2.0\r\n\tY[i] = X[i] * s\r\n}",
                           "kernel f(X:f32[n,],out Y:f32[n],){let s=2.0;Y[i,]=X[i]*s;}",
                           "# \xC3\xA9t\xC3\xA9 // **\nkernel\nf(X: f32[n], out\nY: f32[n]) { let "
                           "s = 2.0 Y[i] = X[i] # }\n* s }#"}) {
    EXPECT_EQ(syntax::to_source(parse_file(text)), plain);
  }
}

TEST(Parse, HabitsFromOtherLanguagesGetTheirCause) {
  const std::pair<const char*, const char*> cases[] = {{"a @// 2", "# /"},
                                                       {"a @** 2", "pow"},
                                                       {"a @if b else c", "select"},
                                                       {"a @? b : c", "select"},
                                                       {"a @and b", "&&"},
                                                       {"@1.5f", "suffix"},
                                                       {"@010", "octal"},
                                                       {"@1e", "malformed"},
                                                       {"a@\xC2\xA0+ b", "non-breaking"},
                                                       {"@\xE2\x80\x9Cx\xE2\x80\x9D", "curly"},
                                                       {"a @\xFF", "UTF-8"},
                                                       {"(a + b @}", ")"},
                                                       {"@let", "reserved"}};
  for (const auto& [text, words] : cases) {
    expect_error(std::string("kernel f(out Y: f32[]) { Y[] = ") + text + " }", words);
  }
  expect_error(std::string("@\xFF\xFEk\0e\0", 7), "UTF-16");
  expect_error("kernel f(out Y: f32[4]) { Y[@0] = 1 }", "update");
  expect_error("kernel f(out Y: f32[4]) { Y[i] @+= 1 }", "update");
  expect_error("kernel f(X: f32[4] @out Y: f32[4]) {}", ",");
}

TEST(Parse, EachMalformedItemIsReported) {
  EXPECT_EQ(
      errors_in("kernel a( {}\nconst B = \nkernel c(out Y: f32[]) { Y[] = 1 }\ndef d(x) = x +* x")
          .size(),
      3);
}

TEST(Parse, NestingHasALimit) {
  const auto nested = [](int depth) {
    return "const C = " + std::string(depth, '(') + "1" + std::string(depth, ')');
  };
  expect_accepted(nested(limits::nesting / 2));
  EXPECT_EQ(errors_in(nested(100 * limits::nesting)).size(), 1);
}

syntax::Expr random_expr(std::mt19937& random, int depth) {
  const auto operand = [&] { return random_expr(random, depth - 1); };
  const auto one_of = [&](const std::vector<const char*>& words) {
    return words[random() % words.size()];
  };
  const auto comparison = [&] { return syntax::Name{one_of({"<", "<=", ">", ">=", "==", "!="})}; };
  const auto reduction = [&] {
    const syntax::Expr index = make(Kind::name, "i");
    const auto sign = [&] { return syntax::Name{one_of({"<", "<="})}; };
    const syntax::Expr range =
        random() % 2 == 0 ? make(Kind::chain, "", {index, operand()}, {sign()})
                          : make(Kind::chain, "", {operand(), index, operand()}, {sign(), sign()});
    return make(Kind::reduction, "max", {range, operand()}, {{"i"}});
  };
  switch (depth == 0 ? random() % 2 : random() % 13) {
    case 0: return make(Kind::name, "x");
    case 1: return make(Kind::integer, "7");
    case 2: return make(Kind::unary, one_of({"-", "!", "~"}), {operand()});
    case 3: return make(Kind::chain, "", {operand(), operand()}, {comparison()});
    case 4:
      return make(Kind::chain, "", {operand(), operand(), operand()}, {comparison(), comparison()});
    case 5: return reduction();
    case 7: return make(Kind::local, "", {operand(), operand()}, {{"t"}});
    case 8: return make(Kind::pick, "", {make(Kind::list, "", {operand(), operand()}), operand()});
    case 9: return make(Kind::pick, "", {reduction(), operand()});
    case 6:
      return make(Kind::subscript, "X",
                  {operand(), make(Kind::slice, "", {operand(), nullptr, operand()})});
    default:
      return make(Kind::binary,
                  one_of({"*", "/", "%", "+", "-", "<<", ">>", "&", "^", "|", "&&", "||"}),
                  {operand(), operand()});
  }
}

TEST(Print, RandomExpressionsParseBackToThemselves) {
  std::mt19937 random;
  for (int iteration = 0; iteration < 3000; ++iteration) {
    const syntax::Expr expr = random_expr(random, 4);
    const std::string text = syntax::to_source(expr);
    ASSERT_EQ(structure(parse_expression(text)), structure(expr)) << text;
  }
}

TEST(Print, OnlyNeededBracketsAreKept) {
  EXPECT_EQ(syntax::to_source(parse_expression("((a * b) + (c - (d - e))) < ((f << 1) | (-g))")),
            "a * b + (c - (d - e)) < f << 1 | -g");
}

TEST(Print, TheDeepestRunOfSignsParsesAgain) {
  const std::string printed =
      syntax::to_source(parse_expression(std::string(limits::nesting - 3, '-') + "~!a"));
  EXPECT_EQ(syntax::to_source(parse_expression(printed)), printed);
  EXPECT_THROW(static_cast<void>(parse_expression("-(" + printed + ")")), CompileError);
}

TEST(Print, EveryKindOfItemPrintsAsItWasWritten) {
  const std::string text = R"(const N = 0x10
type T = f16
def half(x) = x / 2
attributes tiled = (layout(i, j -> i / 4 | (j | 0), i % 4) pad_value(-1e3))
const TAPS: i8[1, 2] = [1, -2]

extern function g(n: i64, X: T[n] align(32))

extern kernel h(inout X: T[] strided)

kernel a_kernel_with_many_parameters(first: f32,
                                     Second: T[m, n] strides(ld, 1) elem_offset(0),
                                     out Third: T[m, n] tiled) {
  require 0 < m <= N
  let s = half(m)
  let V = Second[1:, ::2]
  let W = view(V, u8[3], 2)
  let U: T[m] align(64)
  call g(m, U)
  let S[i < m, j < n] scan(j, T) = Second[i, j]
  Third[i, j] = S[i, j]
  update Third[0, 0] = 1
  update[i < m] Third[i, 0] += 1
}

schedule a_kernel_with_many_parameters on gpu {
  S.split(i, io, ii, N).bind(io, block_x)
  Third.compute_root()
}
)";
  EXPECT_EQ(syntax::to_source(parse_file(text)), text);
}

}  // namespace
}  // namespace stridegen::te
