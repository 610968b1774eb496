#include "tests/driver/shell.h"

#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <iterator>

namespace stridegen {
namespace {

namespace fs = std::filesystem;

testing::AssertionResult has_all(const std::string& output, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) {
    if (output.find(text) == std::string::npos) {
      return testing::AssertionFailure() << "no \"" << text << "\" in:\n" << output;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

std::string read_whole(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

void Shell::SetUp() {
  std::string pattern = testing::TempDir() + "stridegen-driver-XXXXXX";
  ASSERT_NE(mkdtemp(pattern.data()), nullptr);
  root_ = pattern;
  fs::create_directory(root_ / "temporary files");
  write("scale.te",
        "type T = f32\n"
        "const BIAS = 0\n"
        "kernel scale(gain: f32, X: T[n], out Y: T[n]) {\n"
        "  Y[i] = T(gain) * X[i] + BIAS\n"
        "}\n");
}

void Shell::TearDown() { fs::remove_all(root_); }

void Shell::write(const std::string& name, const std::string& bytes) const {
  const fs::path path = root_ / "work" / name;
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string Shell::read(const std::string& name) const { return read_whole(root_ / "work" / name); }

Shell::Outcome Shell::shell(const std::string& script) const {
  write("../script",
        "set -e; unset CC NO_COLOR\n"
        "export PATH='" STRIDEGEN_PROGRAM_DIR
        "':\"$PATH\" TMPDIR=\"$PWD/temporary files\" LC_ALL=C\n"
        "cd work\n" +
            script + "\n");
  const std::string command = "cd '" + root_.string() + "' && bash script </dev/null >out 2>err";
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("../out"), read("../err")};
}

testing::AssertionResult Shell::succeeds(const std::string& script, const Texts& texts) const {
  const Outcome outcome = shell(script);
  if (outcome.status == 0) return has_all(outcome.out, texts);
  return testing::AssertionFailure() << script << "\nhas the exit status " << outcome.status << "\n"
                                     << outcome.out << outcome.err;
}

testing::AssertionResult Shell::fails(int status, const std::string& script,
                                      const Texts& texts) const {
  const Outcome outcome = shell(script);
  if (outcome.status == status && outcome.err.find("internal error") == std::string::npos) {
    return has_all(outcome.err, texts);
  }
  return testing::AssertionFailure() << script << "\nhas the exit status " << outcome.status << "\n"
                                     << outcome.out << outcome.err;
}

testing::AssertionResult Shell::numpy(const std::string& program) const {
  // Debian's NumPy belongs to Debian's Python.
  return succeeds("/usr/bin/python3 - <<'END'\nimport numpy as np\n" + program + "\nEND");
}

}  // namespace stridegen
