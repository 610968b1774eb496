// What the parser and the checker say about a source.
#pragma once

#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "te/check/check.h"
#include "te/parse/parser.h"

namespace stridegen::te {

inline std::vector<Diagnostic> errors_in(const std::string& source) {
  try {
    check(parse_file(source));
    return {};
  } catch (const CompileError& error) {
    return error.diagnostics;
  }
}

// The first error starts where `source` has its `@`, and its message holds each of `words`.
inline void expect_error(std::string source, const std::string& words) {
  SCOPED_TRACE(source);
  const size_t marked = source.find('@');
  source.erase(marked, 1);
  const std::vector<Diagnostic> errors = errors_in(source);
  ASSERT_FALSE(errors.empty());
  EXPECT_EQ(errors[0].span.offset, marked) << errors[0].message;
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    EXPECT_NE(errors[0].message.find(word), std::string::npos)
        << word << " in " << errors[0].message;
  }
}

inline void expect_accepted(const std::string& source) {
  for (const Diagnostic& error : errors_in(source))
    ADD_FAILURE() << error.message << " in\n" << source;
}

}  // namespace stridegen::te
