#include "driver/cli/depfile.h"

#include <algorithm>

namespace stridegen::driver::cli {
namespace {

// Ninja allows no comment in such a file, so it is recognised by how its rule is laid out.
constexpr std::string_view first_separator = ": \\\n  ";

std::string escaped(const std::string& path) {
  std::string text;
  for (const char each : path) {
    if (each == ' ' || each == '#') text += '\\';
    if (each == '$') text += '$';
    text += each;
  }
  return text;
}

}  // namespace

std::string depfile(const std::vector<Output>& outputs, const Sources& sources) {
  const auto object = std::ranges::find(outputs, FileKind::object, &Output::kind);
  std::string text;
  if (!outputs.empty()) text = escaped((object != outputs.end() ? *object : outputs[0]).path);
  text += std::string(first_separator) + escaped(sources[0].path);
  // Each import also gets an empty rule, so that Make goes on when one is deleted.
  std::string empty_rules;
  for (size_t number = 1; number < sources.size(); ++number) {
    if (sources[number].is_standard) continue;
    text += " \\\n  " + escaped(sources[number].path);
    empty_rules += escaped(sources[number].path) + ":\n";
  }
  return text + "\n" + empty_rules;
}

bool is_depfile(std::string_view text) {
  const size_t end = text.find(first_separator);
  if (end == std::string_view::npos || text.find('\n') < end) return false;
  for (text.remove_prefix(text.find('\n') + 1); !text.empty();) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (!line.starts_with("  ") && !line.ends_with(':')) return false;
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return true;
}

}  // namespace stridegen::driver::cli
