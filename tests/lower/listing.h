// Lowers a kernel, and searches the text of the IR that a pass leaves.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "lower/pipeline.h"
#include "te/check/check.h"
#include "te/parse/parser.h"

namespace stridegen::lower {

using tir::Device;
using Lines = std::vector<std::string>;

inline tir::Target target_of(Device device) {
  const tir::Capabilities level = {
      .name = "test", .device = device, .vector_bytes = 32, .has_fma = true};
  if (device == Device::cpu) return {device, {level}};
  tir::Capabilities portable = level;
  portable.shaders.is_portable = true;
  return {device, {portable, level}};
}

inline te::Module module_of(const std::string& source) { return te::check(te::parse_file(source)); }

// The text of some IR.
struct Listing {
  Lines lines;

  explicit Listing(const std::string& text) {
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) lines.push_back(line);
  }

  [[nodiscard]] Lines with(const std::string& part) const {
    Lines found = lines;
    std::erase_if(found, [&](const auto& line) { return line.find(part) == std::string::npos; });
    return found;
  }
  [[nodiscard]] int count(const std::string& part) const { return std::ssize(with(part)); }

  [[nodiscard]] testing::AssertionResult has(const std::string& part) const {
    testing::AssertionResult result(count(part) != 0);
    for (const std::string& line : lines) result << "\n" << line;
    return result;
  }

  [[nodiscard]] size_t first(const std::string& part) const {
    const Lines found = with(part);
    EXPECT_TRUE(has(part)) << part;
    return found.empty() ? lines.size() : std::ranges::find(lines, found[0]) - lines.begin();
  }

  // From the first line that has `part` to the end.
  [[nodiscard]] Listing from(const std::string& part) const {
    Listing rest("");
    rest.lines.assign(lines.begin() + static_cast<ptrdiff_t>(first(part)), lines.end());
    return rest;
  }

  // What is nested in the first line that has `part`.
  [[nodiscard]] Listing inside(const std::string& part) const {
    const auto depth = [&](size_t line) { return lines[line].find_first_not_of(' '); };
    const size_t head = first(part);
    Listing body("");
    for (size_t line = head + 1; line < lines.size() && depth(line) > depth(head); ++line) {
      body.lines.push_back(lines[line]);
    }
    return body;
  }

  // All but the entry point.
  [[nodiscard]] Listing functions() const { return from("function "); }
};

inline Listing after(const std::string& pass, const std::string& source,
                     Device device = Device::cpu) {
  const Options options = {.verify_each_pass = true, .show_after = pass};
  return Listing(lower(module_of(source), target_of(device), options).shown);
}

inline std::string refusal(const std::string& source, Device device = Device::cpu) {
  try {
    after("", source, device);
    return "accepted";
  } catch (const CompileError& error) {
    return error.what();
  }
}

}  // namespace stridegen::lower
