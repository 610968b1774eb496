// Any text gets a module, or diagnostics that point into it. What parses also prints, as text that
// parses to the same.
#include <cstdint>
#include <optional>

#include "te/api/print.h"
#include "te/check/check.h"
#include "te/parse/parser.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace stridegen;
  std::optional<te::syntax::File> file;
  try {
    file = te::parse_file({reinterpret_cast<const char*>(data), size});
    te::check(*file);
  } catch (const CompileError& error) {
    for (const Diagnostic& diagnostic : error.diagnostics) {
      expect(!diagnostic.message.empty() && diagnostic.span.offset + diagnostic.span.length <= size,
             "a diagnostic is empty, or points outside the text");
    }
  }
  if (file) {
    const std::string printed = to_source(*file);
    expect(to_source(te::parse_file(printed)) == printed, "printed text parses to something else");
  }
  return 0;
}
