// The messages for a newcomer's first mistakes. Where a message shows replacement code, the test
// takes that code from the message itself, puts it into the source, and compiles the result.
#include <gmock/gmock.h>

#include <regex>

#include "tests/driver/shell.h"

namespace stridegen {
namespace {

using testing::HasSubstr;
using testing::Not;

// In `source`, $ marks both ends of the wrong code. Each of `replacements` must appear in the
// message between backquotes, and must compile in its place.
struct Mistake {
  std::string source;
  std::vector<std::string> replacements;
};

std::string vector_kernel(const std::string& body) {
  return "kernel f(X: f32[n], out Y: f32[n]) {\n" + body + "\n}\n";
}
std::string matrix_kernel(const std::string& body) {
  return "kernel f(X: f32[m, n], out Y: f32[m, n]) {\n" + body + "\n}\n";
}
std::string product_kernel(const std::string& body) {
  return "kernel f(A: f32[m, k], B: f32[k, n], out C: f32[m, n]) {\n" + body + "\n}\n";
}
std::string scheduled_product(const std::string& directives, const std::string& device = "cpu") {
  return product_kernel("C[i, j] = sum[p < k](A[i, p] * B[p, j])") + "schedule f on " + device +
         " { " + directives + " }\n";
}

// The pieces of code between backquotes.
std::vector<std::string> quoted_in(const std::string& message) {
  static const std::regex quoted("`([^`]*)`");
  return {std::sregex_token_iterator(message.begin(), message.end(), quoted, 1), {}};
}

class Advice : public Shell {
 protected:
  // The first line of the only error.
  std::string message_for(std::string source) {
    std::erase(source, '$');
    write("k.te", source);
    const Outcome outcome = shell("stridegen check k.te --cpu native");
    EXPECT_EQ(outcome.status, 1) << source;
    EXPECT_EQ(outcome.err.find(": error: "), outcome.err.rfind(": error: ")) << outcome.err;
    return outcome.err.substr(0, outcome.err.find('\n'));
  }

  static std::string mend(std::string source, const std::string& replacement) {
    const size_t first = source.find('$');
    return source.replace(first, source.rfind('$') + 1 - first, replacement);
  }

  void expect_compiles(const std::string& source) {
    write("k.te", source);
    EXPECT_TRUE(succeeds("stridegen check k.te --cpu native")) << source;
  }

  void expect_mended(const std::vector<Mistake>& mistakes) {
    for (const auto& [source, replacements] : mistakes) {
      const std::string message = message_for(source);
      for (const std::string& replacement : replacements) {
        EXPECT_THAT(quoted_in(message), testing::Contains(replacement)) << message;
        expect_compiles(mend(source, replacement));
      }
    }
  }

  void expect_messages(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [source, text] : cases) EXPECT_THAT(message_for(source), HasSubstr(text));
  }

  // Applies the message's first piece of code, and runs the kernel on X = [1, 2, 3, 4].
  std::string result_of_following(const std::string& source) {
    write("k.te", mend(source, quoted_in(message_for(source)).at(0)));
    EXPECT_TRUE(numpy("np.save('x', np.array([1, 2, 3, 4], 'f4'))"));
    return shell("stridegen run k.te X=x.npy").out;
  }
};

TEST_F(Advice, SubscriptsOfHalideAndC) {
  expect_mended({
      {matrix_kernel("$Y(i, j)$ = X[i, j] * 2"), {"Y[i, j]"}},
      {matrix_kernel("let $T(i, j)$ = X[i, j]  Y[i, j] = T[i, j]"), {"T[i < m, j < n]"}},
      {matrix_kernel("Y[i, j] = $X[i][n - 1 - j]$ * 2"), {"X[i, n - 1 - j]"}},
      {matrix_kernel("$Y[i][j]$ = X[i, j]"), {"Y[i, j]"}},
      {"kernel f(X: $f32[m][n]$, out Y: f32[]) { Y[] = 0 }", {"f32[m, n]"}},
  });
}

TEST_F(Advice, ForgottenSumGetsItsRangeAndItsTerm) {
  const std::string sum = "sum[p < k](A[i, p] * B[p, j])";
  expect_mended({
      {product_kernel("C[i, j] = $A[i, p] * B[p, j]$"), {sum}},
      {product_kernel("C[i, j] = max($A[i, p] * B[p, j]$ + 1, 0)"), {sum}},
      {product_kernel("let T[i < m, j < n] = $A[i, p] * B[p, j]$  C[i, j] = T[i, j]"), {sum}},
      {product_kernel("C[i, j] = 1 + $abs(A[i, p] - B[p, j])$"),
       {"sum[p < k](abs(A[i, p] - B[p, j]))"}},
      {"const W: f32[3] = [1, 2, 1]\n"
       "kernel f(X: f32[n + 2], out Y: f32[n]) { Y[i] = $X[i + t] * W[t]$ }",
       {"sum[t < 3](X[i + t] * W[t])"}},
      {product_kernel("C[i, j] = $sum(A[i, p] * B[p, j], axis=p)$"), {sum}},
      {product_kernel("C[i, j] = $A[i, 0] @ B[0, j]$"), {sum}},
      {product_kernel("C[i, j] = $matmul(A, B)$"), {sum}},
      {vector_kernel("Y[i] = $sum(X)$"), {"sum[j < n](X[j])"}},
      {vector_kernel("Y[i] = $max(X)$"), {"max[j < n](X[j])"}},
      {vector_kernel("Y[i] = $np.sum(X)$"), {"sum[j < n](X[j])"}},
      {vector_kernel("Y[i] = $X.min()$"), {"min[j < n](X[j])"}},
      {vector_kernel("Y[i] = X[i] - $average(X)$"), {"mean[j < n](X[j])"}},
      {vector_kernel("Y[i] = $median[j < n](X[j])$"), {"sort[j < n](X[j])[n / 2]"}},
      {vector_kernel("Y[i] = $sort(X)$"), {"sort[j < n](X[j])[i]"}},
      {vector_kernel("Y[i] = $product$[j < n](X[j])"), {"prod"}},
  });
}

TEST_F(Advice, CompoundAssignment) {
  const std::string sum = "sum[p < k](A[i, p] * B[p, j])";
  const std::string in_place = "kernel f(a: f32, at: i64, X: f32[n], inout Y: f32[n]) { ";
  expect_mended({
      {product_kernel("$C[i, j] += A[i, p] * B[p, j]$"), {"C[i, j] = " + sum}},
      {product_kernel("C[i, j] = 0  $C[i, j] += A[i, p] * B[p, j]$"),
       {"update[i < m, j < n] C[i, j] += " + sum}},
      {in_place + "$Y[i] += a * X[i] + X[at]$ }", {"update[i < n] Y[i] += a * X[i] + X[at]"}},
      {in_place + "$Y[at] += sum[j < n](X[j])$ }", {"update Y[at] += sum[j < n](X[j])"}},
      {in_place + "$Y[i] *= a + 1$ }", {"Y[i] = Y[i] * (a + 1)"}},
      {in_place + "$Y[i]$ max= X[i] }", {"update[i < n] Y[i]"}},
      {in_place + "update[i < n] Y[0] $-= X[i]$ }", {"+= -(X[i])"}},
      {in_place + "$update$ Y[i] += X[i] }", {"update[i < n]"}},
      {"kernel f(X: u8[n], out Count: u32[256]) { Count[v] = 0  $Count[X[i]]$ += 1 }",
       {"update[i < n] Count[X[i]]"}},
  });
}

TEST_F(Advice, RangesAreComparisons) {
  expect_mended({
      {matrix_kernel("let $T[i, j]$ = X[i, j] * 2  Y[i, j] = T[i, j]"), {"T[i < m, j < n]"}},
      {product_kernel("C[i, j] = $sum[p]$(A[i, p] * B[p, j])"), {"sum[p < k]"}},
      {product_kernel("C[i, j] = $sum[p in range(k)]$(A[i, p] * B[p, j])"), {"sum[p < k]"}},
      {product_kernel("C[i, j] = $sum[p in range(1, k)]$(A[i, p] * B[p, j])"), {"sum[1 <= p < k]"}},
      {product_kernel("C[i, j] = sum[$p in 0..k$](A[i, p] * B[p, j])"), {"p < k"}},
  });
}

TEST_F(Advice, RunningSumBecomesAScan) {
  for (const char* body : {"$Y[i] = X[i] + select(i > 0, Y[i - 1], 0)$", "$Y[i] = Y[i - 1] + X[i]$",
                           "let S[i < n] $$ = X[i] + select(i > 0, S[i - 1], 0)  Y[i] = S[i]"}) {
    EXPECT_THAT(result_of_following(vector_kernel(body)), HasSubstr("[1, 3, 6, 10]")) << body;
  }
  write("k.te", vector_kernel(quoted_in(message_for(vector_kernel("Y[i] = cumsum(X)"))).at(0) +
                              "  Y[i] = S[i]"));
  EXPECT_TRUE(succeeds("stridegen run k.te X=x.npy", {"[1, 3, 6, 10]"}));
  // A read of the element being written is no recurrence.
  EXPECT_THAT(message_for(vector_kernel("Y[i] = Y[i] + X[i]")), Not(HasSubstr("scan")));
}

TEST_F(Advice, ScanStartsFromAValueThatItsOperationIgnores) {
  EXPECT_THAT(result_of_following(vector_kernel("$Y[i] = X[i] * Y[i - 1]$")),
              HasSubstr("[1, 2, 6, 24]"));
  EXPECT_THAT(result_of_following(vector_kernel("$Y[i] = min(X[i], Y[i - 1])$")),
              HasSubstr("[1, 1, 1, 1]"));
  EXPECT_THAT(message_for(matrix_kernel("Y[i, j] = X[i, j] + Y[i - 1, j - 1]")),
              HasSubstr("scan(i, j, f32)"));
}

TEST_F(Advice, LoopBodyBecomesItsOwnReducer) {
  const std::string head = "kernel f(X: f32[m, n], inout Y: f32[m]) { Y[i] = ";
  expect_mended({{head + "$max(Y[i], X[i, j])$ }", {"max[j < n](X[i, j])"}},
                 {head + "$Y[i] * X[i, j]$ }", {"prod[j < n](X[i, j])"}}});
}

TEST_F(Advice, NegativePositionsAreCountedFromTheEnd) {
  EXPECT_THAT(result_of_following(vector_kernel("Y[i] = X[$-1 - i$]")), HasSubstr("[4, 3, 2, 1]"));
  expect_mended({{vector_kernel("let V = X[:$-1$]  Y[i] = sum[k < n - 1](V[k])"), {"n - 1"}}});
}

TEST_F(Advice, StencilGetsBoundaryConditions) {
  EXPECT_THAT(result_of_following(vector_kernel("Y[i] = X[$i - 1$] + X[i]")),
              HasSubstr("[2, 3, 5, 7]"));
  EXPECT_THAT(result_of_following(vector_kernel("Y[i] = X[i] - X[$-1$]")),
              HasSubstr("[-3, -2, -1, 0]"));
  expect_mended({
      {vector_kernel("Y[i] = X[i] + $X[i + 1]$"), {"select(0 <= i + 1 < n, X[i + 1], 0)"}},
      {vector_kernel("let S[i < n] scan(i, f32) = $S[i - 1]$ + X[i]  Y[i] = S[i]"),
       {"select(0 <= i - 1 < n, S[i - 1], 0)"}},
      {matrix_kernel("Y[y, x] = sum[t < 3](X[y, $x + t$])"), {"clamp(x + t, 0, n - 1)"}},
  });
  EXPECT_THAT(message_for(vector_kernel("Y[i] = 0  update[i < n] Y[i + 1] = X[i]")),
              HasSubstr("shorten the range"));
}

TEST_F(Advice, DefinitionsAreOfWholeTensorsByElement) {
  expect_mended({
      {matrix_kernel("$Y$ = 2"), {"Y[i, j]"}},
      {vector_kernel("$Y[:]$ = 2"), {"Y[i]"}},
      {vector_kernel("$s$ = 2.0  Y[i] = X[i] * s"), {"let s"}},
      {matrix_kernel("$T[i, j]$ = X[i, j] * 2  Y[i, j] = T[i, j]"), {"let T[i < m, j < n]"}},
      {vector_kernel("$let t$ = X[i] * 2  Y[i] = t[i]"), {"let t[i < n]"}},
      {"kernel f(X: f32[n], out Y: f32[]) { $Y$ = sum[i < n](X[i]) }", {"Y[]"}},
      {"kernel f(X: f32[n], out Y: f32[2 * n]) { Y[i] = 0  $Y[2 * i]$ = X[i] }",
       {"update[i < n] Y[2 * i]"}},
      {"kernel f(X: f32[n], out Y: f32[n, 2]) { Y[i, c] = 0  $Y[i, 1]$ = X[i] }",
       {"update[i < n] Y[i, 1]"}},
  });
  EXPECT_THAT(quoted_in(message_for("kernel f(X: f32[n], out Y: f32) { Y = sum[i < n](X[i]) }")),
              testing::ElementsAre("out Y: f32[]", "Y[]"));
}

TEST_F(Advice, OtherNamesOfFunctionsAndTypes) {
  expect_mended({
      {vector_kernel("Y[i] = $where$(X[i] > 0, X[i], 0)"), {"select"}},
      {vector_kernel("Y[i] = $np.where$(X[i] > 0, X[i], 0)"), {"select"}},
      {vector_kernel("Y[i] = $np.exp$(X[i])"), {"exp"}},
      {vector_kernel("Y[i] = $std::sqrt$(X[i])"), {"sqrt"}},
      {vector_kernel("Y[i] = $expf$(X[i])"), {"exp"}},
      {vector_kernel("Y[i] = $fmaxf$(X[i], 0)"), {"max"}},
      {vector_kernel("Y[i] = $clip$(X[i], 0, 1)"), {"clamp"}},
      {vector_kernel("Y[i] = $max(X[i], 0, -X[i])$"), {"max(max(X[i], 0), -X[i])"}},
      {vector_kernel("Y[i] = X[i] * $0.5f$"), {"0.5"}},
      {vector_kernel("Y[i] = $float$(i)"), {"f32"}},
      {vector_kernel("Y[i] = $cast<float>(X[i])$"), {"f32(X[i])"}},
      {vector_kernel("Y[i] = select($True$, 1, 0)"), {"true"}},
      {"kernel f(X: $float32$[n], out Y: f32[n]) { Y[i] = X[i] }", {"f32"}},
      {vector_kernel("Y[i] = $arctan2$(X[i], 1)"), {"atan2"}},
      {vector_kernel("Y[i] = $arcsin$(X[i])"), {"asin"}},
      {vector_kernel("Y[i] = $exp2f$(X[i])"), {"exp2"}},
      {vector_kernel("Y[i] = f32($bitwise_count$(i))"), {"popcount"}},
      {vector_kernel("Y[i] = f32($__builtin_clz$(i))"), {"clz"}},
      {"kernel f(X: $uint8_t$[n], out Y: u8[n]) { Y[i] = X[i] }", {"u8"}},
      {"$$\n" + vector_kernel("Y[i] = X[i] * PI"), {"import \"std/math.te\""}},
  });
}

TEST_F(Advice, DefinitionsOfMissingFunctionsAgreeWithNumPy) {
  const std::pair<std::string, std::string> functions[] = {
      {"log10(abs(x))", "np.log10(abs(x))"},
      {"exp10(x)", "10 ** x"},
      {"exp10f(x)", "10 ** x"},
      {"cbrt(x)", "np.cbrt(x)"},
      {"square(x)", "x * x"},
      {"sign(x)", "np.sign(x)"},
      {"signbit(x)", "np.signbit(x)"},
      {"isfinite(1 / (x - 8))", "x != 8"},
      {"lerp(2, 6, x)", "2 + 4 * x"},
      {"relu(x)", "np.maximum(x, 0)"},
      {"sigmoid(x)", "np.exp(x) / (1 + np.exp(x))"},
      {"silu(x)", "x * np.exp(x) / (1 + np.exp(x))"},
      {"softplus(x)", "np.logaddexp(0, x)"},
      {"gelu(x)", "[v * statistics.NormalDist().cdf(v) for v in x]"},
  };
  std::string definitions;
  std::string rows = "0";
  std::string expected;
  int count = 0;
  for (const auto& [call, reference] : functions) {
    const std::string message =
        message_for(vector_kernel("let x = X[0]  Y[i] = f32(" + call + ")"));
    EXPECT_THAT(message, Not(HasSubstr("did you mean")));
    definitions += quoted_in(message).at(0) + "\n";
    rows = "select(row == " + std::to_string(count++) + ", f32(" + call + "), " + rows + ")";
    expected += reference + ", ";
  }
  write("k.te", definitions + "def table(row, x) = " + rows + "\nkernel f(X: f32[n], out Y: f32[" +
                    std::to_string(count) + ", n]) { Y[row, i] = table(row, X[i]) }");
  ASSERT_TRUE(numpy("np.save('x', np.array([-1.75, -1e-6, 1e-9, 0.3, 2.5, 8], 'f4'))"));
  ASSERT_TRUE(succeeds("stridegen run k.te X=x.npy -o Y=y.npy"));
  EXPECT_TRUE(
      numpy("import statistics\nx = np.load('x.npy').astype('f8')\n"
            "np.testing.assert_allclose(np.load('y.npy'), [" +
            expected + "], rtol=1e-5)"));
}

// A cast around the product would come after the product has wrapped.
TEST_F(Advice, NarrowDotProductIsWidenedBeforeItMultiplies) {
  const std::string head = "kernel f(X: i8[n], out Y: i32[]) { Y[] = ";
  const std::string term = "(i32(X[i]) * i32(X[i]))";
  EXPECT_THAT(message_for(head + "i32(sum[i < n](X[i] * X[i])) }"), HasSubstr("sum[...]" + term));
  write("k.te", head + "sum[i < n]" + term + " }");
  ASSERT_TRUE(numpy("np.save('x', np.array([100, -100], 'i1'))"));
  EXPECT_TRUE(succeeds("stridegen run k.te X=x.npy", {"20000"}));
}

TEST_F(Advice, ConstructsThatTheLanguageLacks) {
  expect_mended({
      {vector_kernel("$for i in range(n): Y[i] = X[i]$"), {"Y[i] = X[i]"}},
      {vector_kernel("Y[i] = $sum(X[j] for j in range(n))$"), {"sum[j < n](X[j])"}},
      {vector_kernel("Y[i] = select(i $=$ 0, 1, 0)"), {"=="}},
      {"kernel f($float* X$, out Y: f32[n]) { Y[i] = X[i] }", {"X: f32[n]"}},
  });
  expect_messages({
      {vector_kernel("if (n > 0) { Y[i] = X[i] }"), "no `if` statement"},
      {vector_kernel("Y[i] = X[i] if X[i] > 0 else 0"), "write select(c, a, b)"},
      {vector_kernel("Y[i] = X[i] > 0 ? X[i] : 0"), "write select(c, a, b)"},
      {vector_kernel("Y[i] = select(not i > 0, 1, 0)"), "write !(...)"},
      {vector_kernel("Y[i] = X[i] ** 2"), "pow(a, b)"},
      {vector_kernel("Y[i] = X[i] ^ 2"), "pow(a, b)"},
      {vector_kernel("Y[i] = X[i] (1 + X[i])"), "an operator is missing"},
      {vector_kernel("Y[.] = 0"), "one plain index variable"},
      {vector_kernel("Y[::n] = 0"), "one plain index variable"},
      {vector_kernel("Y[i] = X[i] / f32(X.shape[0])"), "an extent is named in the tensor's"},
      {vector_kernel("Y[i] = X[i] / f32(len(X))"), "an extent is named in the tensor's"},
      {vector_kernel("Y[i] = erfinv(X[i])"), "extern function"},
      {vector_kernel("Y[i] = mystery(X[i])"), "def mystery(...) = ..."},
      {vector_kernel("Y[i] = variance[j < n](X[j])"), "the reducers are sum, "},
      {vector_kernel("Y[i] = let t = X[i] * 2; t * t"), "expected `in`"},
      {vector_kernel("Y[i] = swish(X[i])"), "std/math.te\"` to the file, and write `silu`"},
      {vector_kernel("Y[i] = sum[n > j >= 0](X[j])"), "written upward"},
      {vector_kernel("Y[i] = [[1, 2], [3, 4]][0][1]"), "a subscript of its own"},
      {vector_kernel("Y[i] = X[::-1][i]"), "a slice needs a name"},
      {vector_kernel("let V = X[n - 1:-1:-1]  Y[i] = V[i]"), "leave the stop out"},
      {"const TAPS = [1, 2, 1]", "a table needs a type"},
      {vector_kernel("let s = 0.0  s += X[0]"), "a scalar cannot change"},
      {vector_kernel("Y[i < n] = X[i]"), "its indices take no ranges"},
      {vector_kernel("return X"), "`out Y: f32[n]`"},
      {"kernel f(X: f32[n]) -> f32[n] {}", "`out Y: f32[n]`"},
      {"import numpy as np", "a path in quotes"},
      {"from math import pi", "write `import"},
      {"def f(X: f32[n], out Y: f32[n]):\n  Y[i] = X[i]", "a kernel is written kernel f("},
      {"kernel f(X: f32[..., n]) {}", "fixed ranks"},
  });
}

TEST_F(Advice, SchedulesOfHalideAndTvm) {
  expect_mended({
      {scheduled_product("C.$vectorize(j, 8)$.parallel(i)"), {"split(j, jo, ji, 8).vectorize(ji)"}},
      {scheduled_product("C.$parallel(i, 4)$"), {"split(i, io, ii, 4).parallel(io)"}},
      {scheduled_product("C.$tile(i, j, io, jo, ii, ji, 8, 8)$"),
       {"split(i, io, ii, 8).split(j, jo, ji, 8).reorder(io, jo, ii, ji)"}},
      {scheduled_product("$jo, ji = C.split(j, factor=8)$"), {"C.split(j, jo, ji, 8)"}},
  });
  const std::string on_gpu = scheduled_product("C.$gpu_tile(i, 64)$", "gpu");
  write("k.te", mend(on_gpu, quoted_in(message_for(on_gpu)).at(0)));
  EXPECT_TRUE(succeeds("stridegen check k.te --target opencl"));
}

TEST_F(Advice, InstructionSetIsNotAProcessor) {
  const std::string x86 = "--triple x86_64-linux-gnu";
  const std::string arm = "--triple aarch64-linux-gnu";
  const std::string cases[][3] = {
      {x86, "avx2", "--cpu x86-64-v3"},
      {x86, "AVX-512", "--cpu x86-64-v4"},
      {x86, "avx512_vnni", "--cpu cascadelake"},
      {x86, "avx", "--cpu sandybridge"},
      {x86, "sse4.2", "--cpu x86-64-v2"},
      {x86, "neon", arm + " --cpu generic"},
      {x86, "cortex-a76", arm + " --cpu cortex-a76"},
      {arm, "sve", "--cpu neoverse-v1"},
      {arm, "avx2", x86 + " --cpu x86-64-v3"},
  };
  for (const auto& [triple, name, options] : cases) {
    const std::string check = "stridegen check scale.te ";
    EXPECT_TRUE(fails(2, check + triple + " --cpu " + name, {"write `" + options + "`"}));
    EXPECT_TRUE(succeeds(check + (options.starts_with("--triple") ? "" : triple + " ") + options));
  }
  EXPECT_TRUE(fails(2, "stridegen check scale.te " + x86 + " --cpu haswel", {"mean haswell?"}));
}

// The advice looks only at programs that have already failed.
TEST_F(Advice, ForeignWordsRemainUsableAsNames) {
  expect_compiles(
      "const pi = 3  def where(c) = c  def log10(x) = x  type float = f32\n"
      "kernel f(np: float, not: float, for: float[n], out return: float[n]) {\n"
      "  return[if] = where(for[if]) * log10(np) + pi + not }");
}

}  // namespace
}  // namespace stridegen
