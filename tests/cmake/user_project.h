// A user's project in a temporary folder, outside the checkout, with spaces in its paths.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

namespace stridegen {

struct Outcome {
  int status = -1;
  std::string output;  // standard output and error, each run of white space as one space
};

inline void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << "exit status " << outcome.status << ", output: " << outcome.output;
}

MATCHER(Succeeds, "") { return arg.status == 0; }
MATCHER_P(Prints, text, "") {
  return arg.status == 0 && arg.output.find(text) != std::string::npos;
}
MATCHER_P(FailsWith, text, "") {
  return arg.status != 0 && arg.output.find(text) != std::string::npos;
}

// It starts with main.c, which prints y for x = 21, and two sources of its kernel: gain.te, and the
// generator gain.cc.
class UserProject : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "stridegen-cmake-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root_ = pattern;
    std::filesystem::create_directory(folder());
    write("gain.te",
          "const GAIN = 1\n"
          "kernel amplify(X: f32[n], out Y: f32[n]) { Y[i] = GAIN * X[i] }\n");
    write("factor.h", "constexpr int kFactor = 3;\n");
    write("gain.cc", R"(
      #include <stridegen/te.h>
      #include <iostream>
      #include "factor.h"
      int main() {
        using namespace stridegen::te;
        const Var n("n"), i("i");
        Module module;
        Kernel kernel = module.kernel("amplify");
        const Tensor x = kernel.placeholder("X", f32, {n});
        kernel.define(kernel.output("Y", f32, {n}), {i}, kFactor * x(i));
        std::cout << module.source();
      })");
    write("main.c", R"(
      #include <stdio.h>
      #include <stridegen/runtime.h>
      #include "gain.h"
      int main(void) {
        float x = 21, y = 0;
        int64_t n = 1;
        DLTensor X = {&x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &n, NULL, 0}, Y = X;
        Y.data = &y;
        sg_context* ctx;
        if (sg_context_create("cpu", &ctx) != SG_OK || amplify(ctx, &X, &Y) != SG_OK) return 1;
        sg_context_destroy(ctx);
        printf("y=%g.\n", y);
      })");
  }

  void TearDown() override { std::filesystem::remove_all(root_); }

  std::filesystem::path folder() const { return root_ / "my project"; }

  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder() / name).parent_path());
    std::ofstream(folder() / name) << text;
  }

  std::string read(const std::string& name) const {
    std::ifstream file(folder() / name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  void write_lists(const std::string& body, const std::string& languages = "C") const {
    write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\nproject(user " + languages +
                                ")\nenable_testing()\n" + body + "\n");
  }

  // Runs a shell script in the project's folder, up to its first failure. $SOURCE and $BUILD are
  // stridegen's own folders, and $PREFIX is where install() puts it.
  Outcome shell(const std::string& script) const {
    write("../script.sh",
          "set -e; exec 2>&1; unset STRIDEGEN_UPDATE_GOLDEN\n"
          "SOURCE='" STRIDEGEN_SOURCE_DIR "' BUILD='" STRIDEGEN_BINARY_DIR
          "'\n"
          "cd \"$(dirname \"$0\")\"; PREFIX=\"$PWD/moved prefix\"; cd 'my project'\n" +
              script);
    FILE* pipe = popen(("sh '" + (root_ / "script.sh").string() + "'").c_str(), "r");
    Outcome outcome;
    if (pipe == nullptr) return outcome;
    // CMake wraps its messages wherever they get long.
    for (int c = 0; (c = fgetc(pipe)) != EOF;) {
      if (!isspace(c)) {
        outcome.output += static_cast<char>(c);
      } else if (!outcome.output.ends_with(' ')) {
        outcome.output += ' ';
      }
    }
    const int status = pclose(pipe);
    if (WIFEXITED(status)) outcome.status = WEXITSTATUS(status);
    return outcome;
  }

  Outcome install() const {
    return shell(R"(cmake --install "$BUILD" --prefix ../first; mv ../first "$PREFIX")");
  }
  Outcome configure(const std::string& options = "-G Ninja") const {
    return shell(R"(cmake -B b -DCMAKE_PREFIX_PATH="$PREFIX" )" + options);
  }
  Outcome build() const { return shell("cmake --build b"); }
  Outcome build_and_run() const { return shell("cmake --build b; b/app"); }

 private:
  std::filesystem::path root_;
};

}  // namespace stridegen
