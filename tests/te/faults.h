// What the parser and the checker say about a source.
#pragma once

#include <gtest/gtest.h>

#include <sstream>
#include <string>
#include <vector>

#include "te/check/check.h"
#include "te/parse/parser.h"

namespace stridegen::te {

inline std::vector<Diagnostic> faults_in(const std::string& source) {
  try {
    check(parse_file(source));
    return {};
  } catch (const CompileError& error) {
    return error.diagnostics;
  }
}

// The first fault starts where `source` has its `@`, and its message holds each of `words`.
inline void expect_fault(std::string source, const std::string& words) {
  SCOPED_TRACE(source);
  const size_t marked = source.find('@');
  source.erase(marked, 1);
  const std::vector<Diagnostic> faults = faults_in(source);
  ASSERT_FALSE(faults.empty());
  EXPECT_EQ(faults[0].span.offset, marked) << faults[0].message;
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    EXPECT_NE(faults[0].message.find(word), std::string::npos)
        << word << " in " << faults[0].message;
  }
}

inline void expect_accepted(const std::string& source) {
  for (const Diagnostic& fault : faults_in(source))
    ADD_FAILURE() << fault.message << " in\n" << source;
}

}  // namespace stridegen::te
