// Imports, templates and exports, from the command line.
#include <gmock/gmock.h>

#include "tests/driver/shell.h"
#include "tir/limits.h"

namespace stridegen {
namespace {

using testing::HasSubstr;
using testing::Not;

class Imports : public Shell {
 protected:
  void SetUp() override {
    Shell::SetUp();
    ASSERT_TRUE(succeeds("mkdir parts 'my lib'"));
    write("parts/gain.te",
          "\xEF\xBB\xBF"
          "const GAIN = 3\r\ndef amplified(x) = GAIN * x\r\n");
    write("parts/fill.te",
          "import \"gain.te\"\nkernel fill(out Y: i32[2]) { Y[i] = amplified(i32(i) + 1) }\n");
  }

  // What a kernel with this body writes to its output.
  testing::AssertionResult gives(const std::string& items, const std::string& body,
                                 const std::string& result) {
    write("k.te", items + "\nkernel f(out Y: i32[2]) { " + body + " }");
    return succeeds("stridegen run k.te --kernel f", {result});
  }
};

TEST_F(Imports, AFileIsFoundBesideItsImporterAndCountsOnce) {
  EXPECT_TRUE(
      gives(R"(import "parts/fill.te" import "parts/gain.te" import "parts/../parts/gain.te")",
            "call fill(Y)  update Y[0] = GAIN * 10", "[30, 6]"));
}

TEST_F(Imports, OwnNamesHideImportedOnesButNotInsideThem) {
  EXPECT_TRUE(gives("import \"parts/gain.te\" const GAIN = 100", "Y[i] = [GAIN, amplified(1)][i]",
                    "[100, 3]"));
}

TEST_F(Imports, ALinkImportsFromBesideItsTarget) {
  ASSERT_TRUE(succeeds("ln -s parts/fill.te link.te"));
  EXPECT_TRUE(gives("import \"link.te\"", "call fill(Y)", "[3, 6]"));
}

TEST_F(Imports, TheyDoNotChain) {
  write("k.te", "import \"parts/fill.te\"\nkernel f(out Y: i32[]) { Y[] = GAIN }");
  EXPECT_TRUE(fails(1, "stridegen check k.te",
                    {"k.te:2:", "GAIN is not declared", "import that file too"}));
}

TEST_F(Imports, OnlyAnExportHasASymbol) {
  write("k.te",
        "import \"parts/fill.te\"\nkernel each<T>(out Y: T[]) { Y[] = 1 }\nexport one = each<u8>");
  ASSERT_TRUE(succeeds("stridegen compile k.te"));
  EXPECT_THAT(shell("nm -g --defined-only k.o").out,
              testing::AllOf(HasSubstr(" one\n"), Not(HasSubstr("fill")), Not(HasSubstr("each"))));
  write("k.te", "import \"parts/fill.te\"\nexport fill = fill");
  EXPECT_TRUE(succeeds("stridegen run k.te", {"[3, 6]"}));
}

TEST_F(Imports, AnImportedExternIsDeclaredOnlyIfItIsCalled) {
  write("externs.te", "extern kernel used(out Y: f32[1])  extern kernel idle(out Y: f32[1])");
  write("k.te", "import \"externs.te\"\nkernel f(out Y: f32[1]) { call used(Y) }");
  ASSERT_TRUE(succeeds("stridegen compile k.te"));
  EXPECT_THAT(read("k.h"), testing::AllOf(HasSubstr("used("), Not(HasSubstr("idle"))));
}

TEST_F(Imports, TheDepfileListsEveryFileOfTheUsers) {
  write("my lib/extra.te", "import \"std/math.te\" const EXTRA = PI");
  write("k.te", R"(import "parts/fill.te" import "extra.te" export fill = fill)");
  EXPECT_TRUE(fails(1, "stridegen check k.te", {"k.te:1:31", "no file extra.te in .", "-I"}));
  const std::string compile = "stridegen compile k.te -I 'my lib' -o out --depfile ";
  ASSERT_TRUE(succeeds(compile + "k.d && " + compile + "k.d"));
  EXPECT_EQ(read("k.d"),
            "out/k.o: \\\n  k.te \\\n  parts/fill.te \\\n  parts/gain.te \\\n  my\\ lib/extra.te\n"
            "parts/fill.te:\nparts/gain.te:\nmy\\ lib/extra.te:\n");
  write("Makefile", "all: \\\n  out/k.o\n\techo mine\n");
  EXPECT_TRUE(fails(1, compile + "Makefile", {"will not replace Makefile"}));
  EXPECT_TRUE(fails(1, compile + "parts/gain.te", {"will not replace parts/gain.te"}));
}

TEST_F(Imports, AnErrorIsLocatedInItsOwnFile) {
  write("parts/bad.te", "\n\nkernel bad(X: f32[4], out Y: f32[4]) { Y[i] = X[i + 1] }");
  write("k.te", "import \"parts/bad.te\" export bad = bad");
  EXPECT_TRUE(fails(1, "stridegen check k.te", {"parts/bad.te:3:47: error", "Y[i] = X[i + 1]"}));
  write("parts/bad.te", "const");
  EXPECT_TRUE(fails(1, "stridegen check k.te", {"parts/bad.te:1:1: error"}));
}

TEST_F(Imports, MisuseIsAnError) {
  write("other.te", "const GAIN = 4");
  write("a.te", "import \"k.te\"");
  for (
      const auto& [source, text] : std::vector<std::pair<std::string, std::string>>{
          {R"(import "a.te")", "k.te imports a.te imports k.te"},
          {R"(import "parts")", "with its .te"},
          {R"(import "parts\gain.te")", "write / between folders"},
          {R"(import "std/maths.te")", "std/math.te"},
          {"import \"parts/gain.te\nconst N = 1", "no closing"},
          {R"(import "other.te" import "parts/gain.te" const N = GAIN)",
           "two imported files declare GAIN"},
          {R"(import "parts/fill.te" kernel f(out Y: i32[2]) { call fill(Y) } kernel fill(out Y: i32[2]) { Y[i] = 0 })",
           "not an earlier kernel"},
          {R"(import "parts/fill.te" schedule fill on cpu {})", "not a kernel of this file"}}) {
    write("k.te", source);
    EXPECT_TRUE(fails(1, "stridegen check k.te", {text})) << source;
  }
}

TEST_F(Imports, ALongChainMeetsTheLimit) {
  for (int i = 0; i <= limits::files; ++i)
    write(std::to_string(i) + ".te", "import \"" + std::to_string(i + 1) + ".te\"");
  EXPECT_TRUE(fails(1, "stridegen check 0.te", {"at most 256 files"}));
}

using Templates = Shell;

TEST_F(Templates, AnErrorNamesTheInstanceAndItsUse) {
  const std::string head = "kernel f<T, N>(X: T[4], out Y: T[4]) { Y[i] = X[i + N] * 0.5 }\n";
  for (const auto& [use, texts] : std::vector<std::pair<std::string, Texts>>{
           {"f<u8, 0>", {"k.te:1:", "in f<u8, 0>: ", "k.te:2:12: note"}},
           {"f<f32, 1>", {"k.te:1:", "f<f32, 1>", "out of range"}},
           {"f<3, 0>", {"in f<3, 0>: T is a number here"}},
           {"f<f32, u8>", {"N is the type u8, not a value"}},
           {"f<f32>", {"k.te:2:12", "f<T, N> takes 2 arguments", "given 1"}},
           {"f", {"takes 2 arguments"}},
           {"f<float, 0>", {"write `f32`"}},
           {"f<f32, 0.5>", {"k.te:2:19"}}}) {
    write("k.te", head + "export g = " + use);
    EXPECT_TRUE(fails(1, "stridegen check k.te", texts)) << use;
  }
}

TEST_F(Templates, AScheduleAppliesToEachInstanceWithItsConstants) {
  write("k.te", R"(
    kernel f<N>(X: f32[n], out Y: f32[n]) { Y[i] = X[i] }
    schedule f on cpu { Y.split(i, io, ii, 2 * N).vectorize(ii) }
    export four = f<2>  export six = f<3>)");
  EXPECT_TRUE(
      succeeds("stridegen explain k.te --cpu native", {"vectorized ii < 4", "vectorized ii < 6"}));
}

TEST_F(Templates, GrowthMeetsALimitQuickly) {
  std::string wide = "kernel f0<N>(inout X: i32[]) { X[] = X[] + N }\n";
  std::string deep = wide;
  for (int i = 1; i <= 70; ++i) {
    const std::string head = "kernel f" + std::to_string(i) + "<N>(inout X: i32[]) { ";
    const std::string call = "call f" + std::to_string(i - 1);
    deep += head + call + "<N>(X) }\n";
    if (i <= 30) wide += head + call + "<2 * N>(X) " + call + "<2 * N + 1>(X) }\n";
  }
  write("k.te", wide + "export g = f30<1>");
  EXPECT_TRUE(fails(1, "stridegen check k.te", {"more than 1024 instances"}));
  write("k.te", deep + "export g = f70<1>");
  EXPECT_TRUE(fails(1, "stridegen check k.te", {"more than 64 deep"}));
}

}  // namespace
}  // namespace stridegen
