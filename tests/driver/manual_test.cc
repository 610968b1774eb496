// Runs the manual's examples, page by page, from top to bottom.
//
// A fenced block whose first line is `# NAME.te` or `/* NAME.c */` is written to that file. In a
// `console` block each `$` line is run, and must print the lines under it, where `...` stands for
// any text. A `te` block without a name must pass `stridegen check`.
#include <algorithm>
#include <sstream>
#include <string_view>

#include "tests/driver/shell.h"

namespace stridegen {
namespace {

bool matches(std::string_view pattern, std::string_view text) {
  const size_t gap = pattern.find("...");
  if (gap == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, gap))) return false;
  for (size_t rest = gap; rest <= text.size(); ++rest) {
    if (matches(pattern.substr(gap + 3), text.substr(rest))) return true;
  }
  return false;
}

class Manual : public Shell {
 protected:
  void follow(const std::string& page) {
    std::istringstream lines(read_whole(STRIDEGEN_DOCS_DIR "/" + page));
    for (std::string fence; std::getline(lines, fence);) {
      if (!fence.starts_with("```")) continue;
      std::string block;
      for (std::string line; std::getline(lines, line) && line != "```";) block += line + '\n';
      take_block(fence.substr(3), block);
    }
    EXPECT_GT(examples_run_, 0);
  }

 private:
  void take_block(const std::string& language, const std::string& block) {
    const size_t name_start = block.find(' ') + 1;
    const std::string name =
        block.substr(name_start, block.find_first_of(" \n", name_start) - name_start);
    if (language == "console") {
      replay(block);
    } else if ((language == "te" && name.ends_with(".te")) ||
               (language == "c" && name.ends_with(".c"))) {
      write(name, block);
    } else if (language == "te") {
      write("example.te", block);
      EXPECT_TRUE(succeeds("stridegen check example.te")) << block;
      ++examples_run_;
    }
  }

  void replay(const std::string& session) {
    for (size_t start = 0; start < session.size(); ++examples_run_) {
      const size_t output = session.find('\n', start) + 1;
      const size_t end = std::min(session.find("\n$ ", start), session.size() - 1) + 1;
      const std::string command = session.substr(start + 2, output - start - 2);
      const std::string expected = session.substr(output, end - output);
      const Outcome outcome = shell("exec 2>&1\n" + command);
      EXPECT_TRUE(matches(expected, outcome.out)) << command << "prints\n"
                                                  << outcome.out << "but the page says\n"
                                                  << expected;
      EXPECT_EQ(outcome.status != 0, expected.find("error: ") != std::string::npos) << command;
      start = end;
    }
  }

  int examples_run_ = 0;
};

TEST_F(Manual, TutorialRunsAsWritten) { follow("tutorial.md"); }
TEST_F(Manual, LanguageExamplesHold) { follow("language.md"); }
TEST_F(Manual, LibraryExamplesHold) { follow("library.md"); }
TEST_F(Manual, BufferExamplesHold) { follow("buffers.md"); }
TEST_F(Manual, CheckExamplesHold) { follow("checks.md"); }
TEST_F(Manual, CommandLineExamplesHold) { follow("command-line.md"); }
TEST_F(Manual, ComparisonExamplesHold) { follow("from-tvm-and-halide.md"); }
TEST_F(Manual, ScheduleExamplesHold) { follow("schedules.md"); }
TEST_F(Manual, DeviceExamplesHold) { follow("devices.md"); }
TEST_F(Manual, IrExamplesHold) { follow("ir.md"); }
TEST_F(Manual, JsonExamplesHold) { follow("json.md"); }

}  // namespace
}  // namespace stridegen
