// A temporary folder in which shell scripts call `stridegen` as a user would.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

namespace stridegen {

std::string read_whole(const std::filesystem::path& path);

class Shell : public testing::Test {
 protected:
  struct Outcome {
    int status = -1;
    std::string out;
    std::string err;
  };
  using Texts = std::vector<std::string>;

  // The folder starts with scale.te, which has `scale(gain: f32, X: T[n], out Y: T[n])`.
  void SetUp() override;
  void TearDown() override;

  void write(const std::string& name, const std::string& bytes) const;
  [[nodiscard]] std::string read(const std::string& name) const;
  // Stops at the script's first failure.
  [[nodiscard]] Outcome shell(const std::string& script) const;

  // Exit status 0, and each of the texts on standard output.
  [[nodiscard]] testing::AssertionResult succeeds(const std::string& script,
                                                  const Texts& texts = {}) const;
  // This exit status, each of the texts on standard error, and no internal error.
  [[nodiscard]] testing::AssertionResult fails(int status, const std::string& script,
                                               const Texts& texts) const;
  // Python, with NumPy as np.
  [[nodiscard]] testing::AssertionResult numpy(const std::string& program) const;

 private:
  std::filesystem::path root_;
};

}  // namespace stridegen
