// A hand-written scanner. It also rejects other languages' operators and invisible or typographic
// characters, each with a message that says what to write instead.
#include "te/parse/lexer.h"

#include <algorithm>
#include <array>

#include "te/foreign_names.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_hex_digit(char c) { return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f'); }
bool starts_name(char c) { return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

class Lexer {
 public:
  Lexer(std::string_view text, uint32_t first_offset) : text_(text), first_offset_(first_offset) {}

  std::vector<Token> run() {
    check_encoding();
    if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
    std::vector<Token> tokens;
    std::vector<size_t> open_brackets;
    for (skip_space(); at_ < text_.size(); skip_space()) {
      start_ = at_;
      const bool is_path = peek() == '"' && !tokens.empty() && tokens.back().text == "import";
      const Token::Kind kind = is_path ? path() : scan();
      tokens.push_back({kind, text_.substr(start_, at_ - start_), span()});
      if (tokens.back().text == "[") open_brackets.push_back(tokens.size() - 1);
      if (tokens.back().text == "]" && !open_brackets.empty()) {
        tokens[open_brackets.back()].partner = tokens.size() - 1;
        open_brackets.pop_back();
      }
    }
    tokens.push_back(
        {Token::end, "", tokens.empty() ? Span{first_offset_, 1} : tokens.back().span});
    return tokens;
  }

 private:
  [[nodiscard]] char peek(size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  [[nodiscard]] Span span() const {
    return {first_offset_ + static_cast<uint32_t>(start_),
            static_cast<uint32_t>(std::max<size_t>(at_ - start_, 1))};
  }
  template <class Test>
  bool skip(Test test) {
    const size_t first = at_;
    while (at_ < text_.size() && test(text_[at_])) ++at_;
    return at_ != first;
  }

  void check_encoding() const {
    if (text_.size() > limits::file_bytes) {
      fail(span(), "the file has {} bytes, and the limit is {}", text_.size(), limits::file_bytes);
    }
    const bool has_byte_order_mark = text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF");
    const bool has_zero_bytes =
        text_.size() >= 4 && ((peek(0) == 0 && peek(2) == 0) || (peek(1) == 0 && peek(3) == 0));
    if (has_byte_order_mark || has_zero_bytes) {
      fail(span(), "the file looks like UTF-16 or UTF-32; save it as UTF-8");
    }
  }

  void skip_space() {
    while (true) {
      skip([](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
      if (peek() != '#') return;
      skip([](char c) { return c != '\n' && c != '\r'; });
    }
  }

  Token::Kind scan() {
    if (starts_name(peek())) {
      skip([](char c) { return starts_name(c) || is_digit(c); });
      return Token::name;
    }
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
    const std::string_view pair = text_.substr(at_, 2);
    constexpr std::array pairs = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "->", "+="};
    at_ += 2;
    if (std::ranges::find(pairs, pair) != pairs.end()) return Token::sign;
    if (pair == "//")
      fail(span(), "// could mean two things: write # for a comment, or / to divide");
    if (pair == "/*") fail(span(), "a comment starts with # and runs to the end of the line");
    if (pair == "**") fail(span(), "there is no ** operator; write pow(a, b) for floats, or a * a");
    --at_;
    if (std::string_view("()[]{},;:.=+-*/%&|^~!<>").find(pair[0]) == std::string_view::npos) {
      stray_character();
    }
    return Token::sign;
  }

  Token::Kind path() {
    ++at_;
    skip([](char c) { return c != '"' && static_cast<unsigned char>(c) >= ' '; });
    if (peek() != '"') fail(span(), "this path has no closing \"");
    ++at_;
    return Token::string;
  }

  Token::Kind number() {
    const bool is_hex = peek() == '0' && (peek(1) | 0x20) == 'x';
    at_ += is_hex ? 2 : 0;
    const auto digit = is_hex ? is_hex_digit : is_digit;
    bool is_complete = skip(digit);
    bool is_real = peek() == '.';
    if (is_real) {
      ++at_;
      is_complete = skip(digit) || is_complete;
    }
    if ((peek() | 0x20) == (is_hex ? 'p' : 'e')) {
      at_ += peek(1) == '+' || peek(1) == '-' ? 2 : 1;
      is_complete = skip(is_digit) && is_complete;
      is_real = true;
    } else if (is_hex && is_real) {
      is_complete = false;
    }
    const std::string_view digits = text_.substr(start_, at_ - start_);
    if (skip([](char c) { return starts_name(c) || is_digit(c); })) {
      fail(span(), "a number takes no suffix, since it gets the type of the other operand{}",
           is_complete ? fmt::format("; write `{:.40}`", digits) : "");
    }
    if (digits.ends_with('.') && peek() == '.')
      fail(span(), "there is no a..b; a range is written as in `p < k` or `1 <= p < k`");
    if (!is_complete || peek() == '.') fail(span(), "this number is malformed");
    if (!is_hex && !is_real && text_[start_] == '0' && at_ - start_ > 1) {
      fail(span(), "an integer may not start with 0, which C would read as octal");
    }
    return is_real ? Token::real : Token::integer;
  }

  [[noreturn]] void stray_character() {
    const auto first = static_cast<unsigned char>(text_[start_]);
    if (first == '?') fail(span(), "there is no ?: operator; write select(c, a, b)");
    if (first == '@')
      fail(span(), "there is no @ operator or decorator{}", advice_for_function("matmul"));
    if (first == '"' || first == '\'')
      fail(span(), "the only quotes are the double ones of a path, as in `import \"std/math.te\"`");
    if (first > ' ' && first < 0x7F) fail(span(), "unexpected character {}", text_[start_]);
    const int more_bytes = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : first >= 0xC2 ? 1 : 0;
    uint32_t code = first & (0x3F >> more_bytes);
    for (int i = 0; i < more_bytes && (peek() & 0xC0) == 0x80; ++i) {
      code = code << 6 | (text_[at_++] & 0x3F);
    }
    if (more_bytes == 0 || at_ - start_ != more_bytes + 1U) {
      fail(span(), "unexpected byte 0x{:02X}; the file must be UTF-8 text", first);
    }
    const char* hint = "names and operators are ASCII";
    if (code == 0xA0 || code == 0x202F) hint = "a non-breaking space; use a plain space";
    if (code >= 0x2000 && code <= 0x200A) hint = "a typographic space; use a plain space";
    if ((code >= 0x200B && code <= 0x200F) || code == 0xFEFF) hint = "invisible; delete it";
    if (code >= 0x2018 && code <= 0x201F) hint = "a curly quote; a path takes plain \" quotes";
    if ((code >= 0x2010 && code <= 0x2015) || code == 0x2212) hint = "a typographic dash; write -";
    if (code == 0xD7 || code == 0xB7) hint = "a multiplication sign; write *";
    fail(span(), "unexpected character U+{:04X} ({})", code, hint);
  }

  std::string_view text_;
  uint32_t first_offset_;
  size_t start_ = 0;
  size_t at_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text, uint32_t first_offset) {
  return Lexer(text, first_offset).run();
}

}  // namespace stridegen::te
