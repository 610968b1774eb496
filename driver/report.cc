// Renders diagnostics in the style of Clang: the position, the message, the source line and a
// caret. It decodes UTF-8 to count columns and to replace characters that are unsafe to print.
#include "driver/report.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "driver/compile.h"
#include "tir/limits.h"

namespace stridegen::driver {
namespace {

constexpr size_t line_characters = 120;
constexpr size_t characters_before_caret = 60;  // in a line that is cut
constexpr size_t message_characters = 2000;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

struct Character {
  size_t bytes = 1;
  char32_t code = 0;  // 0 for a byte that is not UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {1, lead};
  const size_t bytes = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < bytes) return {};
  char32_t code = lead & (0x7F >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    code = code << 6 | (next & 0x3F);
  }
  const char32_t min_code = bytes == 4 ? 0x10000 : bytes == 3 ? 0x800 : 0x80;
  if (code < min_code || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return {};
  return {bytes, code};
}

// Control codes, and the marks that are invisible or reorder text.
bool is_unsafe_to_print(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x200B && code <= 0x200F) ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2060 && code <= 0x2069) || code == 0xFEFF;
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(first_character(text).bytes);
  return count;
}

std::string_view first_characters(std::string_view text, size_t count) {
  size_t end = 0;
  for (; count > 0 && end < text.size(); --count) end += first_character(text.substr(end)).bytes;
  return text.substr(0, end);
}

std::string printable(std::string_view text, bool keep_line_ends = false) {
  std::string shown;
  while (!text.empty()) {
    const auto [bytes, code] = first_character(text);
    if (code == '\t') {
      shown += "    ";
    } else if (is_unsafe_to_print(code) && !(keep_line_ends && code == '\n')) {
      shown += '?';
    } else {
      shown += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return shown;
}

// In a terminal's cells. fmt knows which characters take two, and tells only by how it pads.
size_t display_width(const std::string& shown) {
  const size_t field = 2 * shown.size() + 1;
  return field - (fmt::formatted_size("{:{}}", shown, field) - shown.size());
}

std::string paint(std::string_view text, const char* style, bool colour) {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

struct Position {
  size_t line = 1;
  std::string_view before;  // the line, split at the position
  std::string_view after;
};

Position locate(std::string_view text, size_t offset) {
  size_t start = text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  offset = std::clamp(offset, start, text.size());
  if (offset > start && text.substr(offset - 1, 2) == "\r\n") --offset;
  if (const size_t end = text.substr(0, offset).find_last_of("\r\n"); end != std::string_view::npos)
    start = end + 1;
  Position position = {.line = line_at(text, offset)};
  position.before = text.substr(start, offset - start);
  position.after = text.substr(offset, text.find_first_of("\r\n", offset) - offset);
  return position;
}

std::string excerpt(const Position& position, size_t marked_bytes, bool colour) {
  size_t kept_before = count_characters(position.before);
  std::string left = printable(position.before);
  if (kept_before > characters_before_caret &&
      kept_before + count_characters(position.after) > line_characters) {
    const size_t cut =
        first_characters(position.before, kept_before - characters_before_caret).size();
    left = "..." + printable(position.before.substr(cut));
    kept_before = characters_before_caret;
  }
  const std::string_view right = first_characters(position.after, line_characters - kept_before);
  std::string marks(std::max<size_t>(display_width(printable(right.substr(0, marked_bytes))), 1),
                    '~');
  marks.front() = '^';
  return fmt::format("  {}{}{}\n  {}{}\n", left, printable(right),
                     right.size() < position.after.size() ? "..." : "",
                     std::string(display_width(left), ' '), paint(marks, "1;32", colour));
}

std::string label(Severity severity, bool colour) {
  if (severity == Severity::error) return paint("error:", "1;31", colour);
  return severity == Severity::warning ? paint("warning:", "1;35", colour)
                                       : paint("note:", "1;36", colour);
}

std::string headline(std::string_view location, Severity severity, std::string_view message,
                     bool colour) {
  const std::string_view kept = first_characters(message, message_characters);
  return fmt::format("{} {} {}{}\n", paint(printable(location) + ":", "1", colour),
                     label(severity, colour), printable(kept, true),
                     kept.size() < message.size() ? "..." : "");
}

std::string render_at(const Sources& sources, Span span, Severity severity,
                      std::string_view message, bool colour) {
  const te::SourceFile& source = sources.at(te::file_of(span));
  if (span.length == 0) return headline(source.path, severity, message, colour);
  const Position position = locate(source.text, te::offset_in_file(span));
  const std::string location =
      fmt::format("{}:{}:{}", source.path, position.line, count_characters(position.before) + 1);
  return headline(location, severity, message, colour) + excerpt(position, span.length, colour);
}

}  // namespace

bool errors_go_to_terminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

bool errors_take_colour() {
  const char* refusal = std::getenv("NO_COLOR");
  return errors_go_to_terminal() && (refusal == nullptr || *refusal == '\0');
}

std::string render(const Diagnostic& diagnostic, Severity severity, const Sources& sources,
                   bool colour) {
  std::string text = render_at(sources, diagnostic.span, severity, diagnostic.message, colour);
  for (const Diagnostic::Note& note : diagnostic.notes) {
    text += render_at(sources, note.span, Severity::note, note.message, colour);
  }
  return text;
}

std::string render(const CompileError& error, const Sources& sources, bool colour) {
  std::string text;
  for (size_t at = 0; at < std::min<size_t>(error.diagnostics.size(), limits::errors); ++at)
    text += render(error.diagnostics[at], Severity::error, sources, colour);
  return text;
}

std::string render(std::string_view message, bool colour) {
  return headline("stridegen", Severity::error, message, colour);
}

}  // namespace stridegen::driver
