// How errors in the source look on standard error.
#include <algorithm>

#include "tests/driver/shell.h"

namespace stridegen {
namespace {

#ifdef __SANITIZE_ADDRESS__
const std::string memory_limit;  // the sanitizer reserves terabytes
#else
const std::string memory_limit = "ulimit -v 2000000; ";
#endif

class Diagnostics : public Shell {
 protected:
  std::string errors_for(const std::string& source) {
    write("k.te", source);
    const Outcome outcome = shell(memory_limit + "stridegen check k.te");
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    EXPECT_EQ(outcome.out, "");
    EXPECT_FALSE(has(outcome.err, "internal error") || has(outcome.err, "out of memory"))
        << outcome.err;
    return outcome.err;
  }

  static bool has(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
  }
  static std::string location_of(const std::string& errors) {
    return errors.substr(0, errors.find(": error: "));
  }
  static std::string excerpt_of(const std::string& errors) {
    return errors.substr(errors.find('\n') + 1);
  }
  static std::string repeat(const std::string& text, int count) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  }
};

TEST_F(Diagnostics, GiveTheLocationTheLineAndACaret) {
  const std::string errors = errors_for("kernel k(gain: f32, out Y: f32[]) {\n  Y[] = gaim\n}\n");
  EXPECT_EQ(location_of(errors), "k.te:2:9");
  EXPECT_TRUE(has(errors, "did you mean gain?")) << errors;
  EXPECT_EQ(excerpt_of(errors),
            "    Y[] = gaim\n"
            "          ^~~~\n");
}

TEST_F(Diagnostics, ByteOrderMarkAndCarriageReturnsDoNotShow) {
  for (const std::string before : {"", "# a comment\n\n"}) {
    const std::string plain = before + "kernel k(out Y: f32[]) { Y[] = oops\n}\n";
    std::string windows = "\xEF\xBB\xBF";
    for (const char c : plain) windows += c == '\n' ? "\r\n" : std::string(1, c);
    EXPECT_EQ(errors_for(windows), errors_for(plain));
  }
}

TEST_F(Diagnostics, TabIsOneColumnAndTheCaretFollowsIt) {
  const std::string errors = errors_for("kernel k(out Y: f32[]) {\n\tY[] =\tno\n}");
  EXPECT_EQ(location_of(errors), "k.te:2:8");
  EXPECT_EQ(excerpt_of(errors),
            "      Y[] =    no\n"
            "               ^~\n");
}

TEST_F(Diagnostics, WideCharacterGetsTwoMarks) {
  const std::string errors = errors_for("kernel k(out Y: f32[]) {\nY[] = 行 }");
  EXPECT_EQ(location_of(errors), "k.te:2:7");
  EXPECT_EQ(excerpt_of(errors), "  Y[] = 行 }\n        ^~\n");
}

TEST_F(Diagnostics, LongLineIsCutAroundTheError) {
  const std::string errors =
      errors_for("kernel k(x: f32, out Y: f32[]) { Y[] = " + repeat("x + ", 200) + "oops" +
                 repeat(" + x", 200) + " }");
  EXPECT_EQ(location_of(errors), "k.te:1:840");
  const std::string line = excerpt_of(errors);
  EXPECT_LT(line.size(), 300U);
  EXPECT_TRUE(line.starts_with("  ...") && has(line, "...\n")) << line;
  EXPECT_EQ(line.find("oops"), excerpt_of(line).find('^')) << line;
}

TEST_F(Diagnostics, ControlCodesNeverReachTheTerminal) {
  const std::string errors = errors_for(
      "kernel k(out Y: f32[]) { Y[] = oops }  # \x1b[2J \a \xC2\x9B \xE2\x80\xAE"
      "end");
  EXPECT_TRUE(has(errors, "# ?[2J ? ? ?end\n")) << errors;
  EXPECT_TRUE(fails(1, R"(stridegen check $'\e[2J.te')", {"cannot read ?[2J.te"}));
}

TEST_F(Diagnostics, NotesHaveTheirOwnLocation) {
  const std::string errors =
      errors_for("kernel k(X: f32[n], out Y: f32[n]) {\n  Y[i] = X[i, i]\n}");
  EXPECT_TRUE(has(errors, "\nk.te:1:10: note: ")) << errors;
}

TEST_F(Diagnostics, ErrorInADefineHasNoLocation) {
  const Outcome outcome = shell("stridegen check scale.te -D BIAS=nobody");
  EXPECT_EQ(location_of(outcome.err), "scale.te");
  EXPECT_TRUE(has(outcome.err, "the value given for BIAS")) << outcome.err;
  EXPECT_FALSE(has(outcome.err, "^")) << outcome.err;
}

TEST_F(Diagnostics, IndependentErrorsComeTogetherUpToTwenty) {
  for (const int count : {3, 50}) {
    std::string source;
    for (int k = 0; k < count; ++k) {
      source += "kernel k" + std::to_string(k) + "(out Y: f32[]) { Y[] = oops }\n";
    }
    EXPECT_EQ(std::ranges::count(errors_for(source), '^'), std::min(count, 20));
  }
}

TEST_F(Diagnostics, ColourComesOnlyOnATerminalThatWantsIt) {
  write("k.te", "kernel");
  const std::string on_terminal =
      R"( /usr/bin/python3 -c 'import pty; pty.spawn(["stridegen", "check", "k.te"])')";
  EXPECT_TRUE(succeeds("TERM=xterm" + on_terminal, {"\x1b[1;31merror:\x1b[0m"}));
  EXPECT_TRUE(succeeds("TERM=xterm NO_COLOR=1" + on_terminal, {": error: "}));
  EXPECT_TRUE(succeeds("TERM=dumb" + on_terminal, {": error: "}));
  EXPECT_TRUE(fails(1, "TERM=xterm stridegen check k.te", {": error: "}));
}

TEST_F(Diagnostics, InputPastALimitGetsAShortError) {
  const std::string head = "kernel k(x: f32, out Y: f32[]) { Y[] = ";
  std::string growing = "def g0(v) = v * v + 1\n";
  for (int k = 1; k < 50; ++k) {
    const std::string inner = "g" + std::to_string(k - 1);
    growing += "def g" + std::to_string(k) + "(v) = " + inner + "(" + inner + "(v))\n";
  }
  std::string calling = "kernel c0(x: f32) {}\n";
  for (int k = 1; k < 50; ++k) {
    calling += "kernel c" + std::to_string(k) + "(x: f32) { " +
               repeat("call c" + std::to_string(k - 1) + "(x) ", 2) + "}\n";
  }
  for (const std::string& source : {
           calling,
           "const T: u8[4] = [" + repeat("1,", 2'000'000) + "]",
           head + repeat("(", 100'000) + "x" + repeat(")", 100'000) + " }",
           head + repeat("-", 100'000) + "x }",
           head + repeat("x * ", 100'000) + "x }",
           head + repeat("a", 1'000'000) + " }",
           growing + head + "g49(x) }",
           "kernel k(X: u8[" + repeat("1, ", 13) + "], out Y: u8[]) { Y[] = 0 }",
           repeat(std::string("\0\xFF\x7F\x80", 4), 1000),
       }) {
    const std::string errors = errors_for(source);
    EXPECT_TRUE(has(errors, ": error: ")) << errors;
    EXPECT_LT(errors.size(), 10'000U);
  }
}

}  // namespace
}  // namespace stridegen
