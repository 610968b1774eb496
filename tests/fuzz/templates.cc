#include "tests/fuzz/templates.h"

#include <fmt/format.h>

#include <cctype>

namespace stridegen::fuzz {
namespace {

// A word is a name or a number. The text ends with something else.
std::string with_word_replaced(const std::string& text, const std::string& from,
                               const std::string& to) {
  std::string replaced;
  std::string word;
  for (const char c : text) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.') {
      word += c;
      continue;
    }
    replaced += word == from ? to : word;
    replaced += c;
    word.clear();
  }
  return replaced;
}

}  // namespace

Callable as_template(const Kernel& kernel) {
  const std::string type = to_string(kernel.program.usual_type);
  const auto number = kernel.program.choices.one_of<std::string>({"2", "4", "0", "8"});
  std::string text = with_word_replaced(text_of(kernel), type, "Element");
  text = with_word_replaced(text, number, "N");
  return {with_word_replaced(text, kernel.name, kernel.name + "<Element, N>"),
          fmt::format("{}<{}, {}>", kernel.name, type, number)};
}

}  // namespace stridegen::fuzz
