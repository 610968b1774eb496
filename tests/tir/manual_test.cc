// The manual keeps up with the table of operations.
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>
#include <string>

#include "tir/op.h"

namespace stridegen::tir {
namespace {

TEST(Manual, NamesEachFunctionOfTheLanguage) {
  const std::ifstream file(STRIDEGEN_LANGUAGE_MANUAL);
  ASSERT_TRUE(file.is_open());
  std::ostringstream stream;
  stream << file.rdbuf();
  const std::string manual = stream.str();
  for (const OpInfo& row : operations) {
    if (!row.is_function) continue;
    const std::string start = "`" + std::string(row.spelling);
    EXPECT_TRUE(manual.find(start + "`") != std::string::npos ||
                manual.find(start + "(") != std::string::npos)
        << "docs/language.md does not name the function " << row.spelling;
  }
}

}  // namespace
}  // namespace stridegen::tir
