#include "te/api/describe_errors.h"

#include <algorithm>

#include "te/check/check.h"
#include "te/parse/parser.h"

namespace stridegen::te {
namespace {

// The line around a span, cut if long, with a caret under the span's start.
std::string quote(const std::string& source, Span span) {
  constexpr size_t reach = 60;
  if (span.length == 0 || file_of(span) != 0) return "";
  const size_t at = span.offset;
  const size_t line_start = at == 0 ? 0 : source.rfind('\n', at - 1) + 1;
  const size_t start = std::max(line_start, at - std::min(at, reach));
  const size_t end = std::min(source.find('\n', at), at + reach);
  return "\n  " + source.substr(start, end - start) + "\n  " + std::string(at - start, ' ') + "^";
}

}  // namespace

std::string describe_errors(const std::string& source) {
  std::string text;
  try {
    // Only the compiler knows where the text will lie, and so where to find its other imports.
    const auto imports_own_file = [](const syntax::Item& item) {
      const auto* import = std::get_if<syntax::Import>(&item);
      return import != nullptr && !is_in_standard_library(import->path.text);
    };
    if (std::ranges::none_of(parse_file(source).items, imports_own_file))
      check(parse_with_imports(source, {}));
  } catch (const CompileError& error) {
    for (const Diagnostic& diagnostic : error.diagnostics) {
      text += (text.empty() ? "" : "\n") + diagnostic.message + quote(source, diagnostic.span);
    }
  }
  return text;
}

}  // namespace stridegen::te
