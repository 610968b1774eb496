// Recursive descent over the grammar in docs/language.md, with precedence climbing for expressions.
// After a syntax error, advice.h may supply a better message, and parsing resumes at the next item.
#include "te/parse/parser.h"

#include <algorithm>
#include <array>

#include "te/parse/advice.h"
#include "te/parse/lexer.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

using namespace syntax;

constexpr int comparison_level = 3;
// In a layout `|` is a separator, so its results stop short of that operator.
constexpr int layout_level = 5;

// Higher binds tighter; 0 for what is not an infix operator.
int level_of(std::string_view sign) {
  constexpr std::array<std::pair<std::string_view, int>, 18> levels = {{{"||", 1},
                                                                        {"&&", 2},
                                                                        {"<", 3},
                                                                        {"<=", 3},
                                                                        {">", 3},
                                                                        {">=", 3},
                                                                        {"==", 3},
                                                                        {"!=", 3},
                                                                        {"|", 4},
                                                                        {"^", 5},
                                                                        {"&", 6},
                                                                        {"<<", 7},
                                                                        {">>", 7},
                                                                        {"+", 8},
                                                                        {"-", 8},
                                                                        {"*", 9},
                                                                        {"/", 9},
                                                                        {"%", 9}}};
  for (const auto& [text, level] : levels) {
    if (text == sign) return level;
  }
  return 0;
}

bool starts_statement(std::string_view word) {
  return word == "let" || word == "call" || word == "require" || word == "update";
}

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  File file() {
    File parsed;
    while (peek().kind != Token::end) {
      const size_t first = at_;
      if (!errors_.attempt([&] { parsed.items.push_back(item()); })) skip_to_next_item(first);
      while (accept(";")) continue;
    }
    errors_.throw_if_any();
    return parsed;
  }

  Expr whole_expression() {
    Expr parsed = expression();
    if (peek().kind != Token::end) expected("the end of the value");
    return parsed;
  }

 private:
  // ---- Tokens ----

  [[nodiscard]] const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  [[nodiscard]] bool sees(std::string_view text, size_t ahead = 0) const {
    return peek(ahead).text == text;
  }
  bool accept(std::string_view text) {
    const bool found = sees(text);
    at_ += found ? 1 : 0;
    return found;
  }
  // Throws if the unexpected token here is part of a well-known mistake.
  void fail_if_known_mistake() const {
    const std::string advice = advice_for_syntax(tokens_, at_);
    if (!advice.empty()) fail(peek().span, "{}", advice);
  }
  [[noreturn]] void expected(std::string_view what) const {
    if (peek().kind == Token::end) fail(peek().span, "expected {}, but the text ends here", what);
    fail_if_known_mistake();
    fail(peek().span, "expected {}, but found `{:.40}`", what, peek().text);
  }
  void consume(std::string_view text) {
    if (!accept(text)) expected(fmt::format("`{}`", text));
  }
  Name take() {
    const Token& token = tokens_[at_++];
    return {std::string(token.text), token.span};
  }
  Name name(std::string_view what = "a name") {
    if (peek().kind != Token::name) expected(what);
    if (starts_statement(peek().text) || sees("true") || sees("false")) {
      fail_if_known_mistake();
      fail(peek().span, "expected {}, but `{}` is a reserved word", what, peek().text);
    }
    return take();
  }
  [[nodiscard]] Span since(Span first) const {
    const Span last = tokens_[at_ - 1].span;
    return {first.offset, last.length == 0 ? 0 : last.offset + last.length - first.offset};
  }

  // Up to and including `close`, with an optional trailing comma.
  template <class Parse>
  auto list(std::string_view close, Parse parse) {
    std::vector<decltype(parse())> parsed;
    while (!accept(close)) {
      if (std::ssize(parsed) == limits::table_elements) {
        fail(peek().span, "a list, such as a table's values, holds at most {} items",
             limits::table_elements);
      }
      parsed.push_back(parse());
      if (!accept(",") && !sees(close)) expected(fmt::format("`,` or `{}`", close));
    }
    return parsed;
  }
  std::vector<Name> names(std::string_view close) {
    return list(close, [&] { return name(); });
  }
  std::vector<Expr> expressions(std::string_view open, std::string_view close) {
    consume(open);
    return list(close, [&] { return expression(); });
  }

  void skip_to_next_item(size_t first) {
    nesting_ = 0;
    for (at_ = std::max(at_, first + 1); peek().kind != Token::end; ++at_) {
      const bool starts_item = sees("kernel") || sees("extern") || sees("schedule") ||
                               sees("def") || sees("const") || sees("export");
      if (starts_item && peek(1).kind == Token::name && !sees("[", 2)) return;
    }
  }

  // ---- Expressions ----

  Expr expression(int min_level = 1) {
    const Span first = peek().span;
    Expr left = unary();
    for (int level = level_of(peek().text); level >= min_level; level = level_of(peek().text)) {
      std::vector<Expr> operands = {left};
      std::vector<Name> signs;
      do {
        signs.push_back(take());
        operands.push_back(expression(level + 1));
      } while (level == comparison_level && level_of(peek().text) == level);
      left = level == comparison_level
                 ? make(Kind::chain, "", std::move(operands), std::move(signs), since(first))
                 : make(Kind::binary, signs[0].text, std::move(operands), {}, since(first));
    }
    return left;
  }

  Expr unary() {
    if (++nesting_ > limits::nesting) {
      fail(peek().span, "this expression nests more than {} operations deep", limits::nesting);
    }
    Expr parsed;
    if (accept("+")) {
      parsed = unary();
    } else if (sees("-") || sees("!") || sees("~")) {
      const Name sign = take();
      // A sign and its brackets are one level, so that `--a` still parses when printed as `-(-a)`.
      const Expr operand = sees("(") ? primary() : unary();
      parsed = make(Kind::unary, sign.text, {operand}, {}, since(sign.span));
    } else {
      parsed = primary();
    }
    --nesting_;
    return parsed;
  }

  // let t = value in body
  Expr local() {
    const Span first = take().span;
    Name local = name();
    if (!accept("=")) expected("`=`, as in `let t = X[i] in t * t`");
    const Expr value = expression();
    if (!accept("in")) expected(fmt::format("`in` and the expression that uses {}", local.text));
    return make(Kind::local, "", {value, expression()}, {std::move(local)}, since(first));
  }

  // A list or a sort, with its one subscript.
  Expr pick(const Expr& items) {
    consume("[");
    const Expr position = expression();
    consume("]");
    return make(Kind::pick, "", {items, position}, {}, since(items->span));
  }

  Expr primary() {
    if (sees("let") && peek(1).kind == Token::name && sees("=", 2)) return local();
    if (sees("[")) {
      const Span first = peek().span;
      const bool is_nested = at_ > 0 && tokens_[at_ - 1].text == "[";
      std::vector<Expr> items = expressions("[", "]");
      if (!sees("[") && is_nested)
        fail(since(first),
             "each list takes a subscript of its own, as in `[[a, b][j], [c, d][j]][i]`");
      if (!sees("[")) {
        fail(since(first),
             "a list needs a subscript, as in `[r, g, b][c]`; a table needs a type, as in "
             "`const TAPS: f32[3] = [1, 2, 1]`");
      }
      return pick(make(Kind::list, "", std::move(items), {}, since(first)));
    }
    if (accept("(")) {
      Expr inner = expression();
      consume(")");
      return inner;
    }
    if (peek().kind == Token::integer || peek().kind == Token::real) {
      const Kind kind = peek().kind == Token::integer ? Kind::integer : Kind::real;
      const Name digits = take();
      return make(kind, digits.text, {}, {}, digits.span);
    }
    const Name word = sees("true") || sees("false") ? take() : name("an expression");
    Kind kind = Kind::name;
    std::vector<Expr> operands;
    std::vector<Name> variables;
    if (sees("(")) {
      kind = Kind::call;
      operands = expressions("(", ")");
    } else if (sees("[") && peek().partner != 0 && tokens_[peek().partner + 1].text == "(") {
      kind = Kind::reduction;
      for (const Range& range : ranges()) {
        variables.push_back(range.var());
        operands.push_back(range.chain);
      }
      consume("(");
      operands.push_back(expression());
      consume(")");
    } else if (accept("[")) {
      kind = Kind::subscript;
      operands = list("]", [&] { return subscript(); });
    }
    Expr parsed =
        make(kind, word.text, std::move(operands), std::move(variables), since(word.span));
    return kind == Kind::reduction && sees("[") ? pick(parsed) : parsed;
  }

  Expr subscript() {
    const Span first = peek().span;
    const auto part = [&] { return sees(":") || sees(",") || sees("]") ? nullptr : expression(); };
    Expr start = sees(":") ? nullptr : expression();
    if (!accept(":")) return start;
    const Expr stop = part();
    const Expr step = accept(":") ? part() : nullptr;
    return make(Kind::slice, "", {start, stop, step}, {}, since(first));
  }

  std::vector<Range> ranges() {
    consume("[");
    return list("]", [&] { return range(); });
  }

  Range range() {
    const Span first = peek().span;
    std::vector<Expr> operands = {expression(comparison_level + 1)};
    std::vector<Name> signs;
    while (signs.size() < 2 && (sees("<") || sees("<="))) {
      signs.push_back(take());
      operands.push_back(expression(comparison_level + 1));
    }
    if (sees(">") || sees(">="))
      fail(
          peek().span,
          "a range is written upward, as in `0 <= j < n`; only a scan's attribute has a direction");
    if (signs.empty()) expected("a range such as `i < n` or `1 <= i < n`");
    const Node& index = *operands[operands.size() - 2];
    if (index.kind != Kind::name || index.text == "true" || index.text == "false") {
      fail(since(first),
           "a range has its index variable just before its end, as in `i < n` or `1 <= i < n`");
    }
    return {make(Kind::chain, "", std::move(operands), std::move(signs), since(first))};
  }

  // ---- Declarations ----

  Attribute layout(Name word) {
    Attribute parsed = {std::move(word)};
    parsed.indices = names("->");
    while (!accept(")")) {
      parsed.arguments.push_back(expression(layout_level));
      if (accept("|")) {
        parsed.separators.push_back(static_cast<int>(parsed.arguments.size()));
      } else if (!accept(",") && !sees(")")) {
        expected("`,`, `|` or `)`");
      }
    }
    return parsed;
  }

  // A name before `[` starts the next statement.
  Attributes attributes() {
    Attributes parsed;
    while (peek().kind == Token::name && !starts_statement(peek().text) && !sees("[", 1)) {
      if (sees(":", 1) || (sees(":", 2) && (sees("out") || sees("inout")))) expected("`,`");
      Name word = name();
      if (word.text == "layout" && accept("(")) {
        parsed.push_back(layout(std::move(word)));
      } else {
        parsed.push_back(
            {std::move(word), sees("(") ? expressions("(", ")") : std::vector<Expr>()});
      }
    }
    return parsed;
  }

  Param param() {
    Param parsed;
    if (peek(1).kind == Token::name) {
      parsed.access = accept("out") ? Access::out : accept("inout") ? Access::inout : Access::in;
    }
    parsed.name = name("a parameter");
    consume(":");
    parsed.type = name("a type");
    if (sees("[")) parsed.shape = expressions("[", "]");
    parsed.attributes = attributes();
    return parsed;
  }

  void reject_typed_scalar() const {
    if (sees("="))
      fail(peek().span, "a scalar has the type of its value; to choose one, cast it: = f32(...)");
  }

  Statement let() {
    Name target = name();
    if (accept("=")) return LetValue{std::move(target), expression()};
    if (accept(":")) {
      Declare parsed = {std::move(target), name("a type")};
      reject_typed_scalar();
      parsed.shape = expressions("[", "]");
      parsed.attributes = attributes();
      return parsed;
    }
    if (!sees("[")) expected("`=`, `[` or `:`");
    LetTensor parsed = {std::move(target), ranges()};
    parsed.attributes = attributes();
    consume("=");
    parsed.value = expression();
    return parsed;
  }

  Statement update() {
    Update parsed;
    if (sees("[")) parsed.ranges = ranges();
    parsed.target = name("the tensor to update");
    parsed.indices = expressions("[", "]");
    if ((sees("max") || sees("min")) && sees("=", 1)) parsed.sign = take().text + "=";
    if (accept("+=")) {
      parsed.sign = "+=";
    } else if (!accept("=")) {
      expected("`=`, `+=`, `max=` or `min=`");
    }
    parsed.value = expression();
    return parsed;
  }

  KernelName kernel_name() {
    KernelName parsed = {name("a kernel's name")};
    if (accept("<")) parsed.arguments = list(">", [&] { return expression(comparison_level + 1); });
    return parsed;
  }

  Statement statement() {
    if (accept("require")) return Require{expression()};
    if (accept("let")) return let();
    if (accept("update")) return update();
    if (accept("call")) {
      KernelName callee = kernel_name();
      return Call{std::move(callee), expressions("(", ")")};
    }
    if (peek().kind != Token::name || !sees("[", 1)) expected("a statement or `}`");
    const size_t target = at_;
    Define parsed = {name()};
    consume("[");
    parsed.indices = list("]", [&] {
      if (peek().kind != Token::name || !(sees(",", 1) || sees("]", 1))) {
        fail(peek().span, "{}", advice_for_partial_definition(tokens_, target));
      }
      return name();
    });
    consume("=");
    parsed.value = expression();
    return parsed;
  }

  Kernel kernel(Linkage linkage) {
    Kernel parsed = {name("the kernel's name"), linkage};
    if (linkage == Linkage::defined && accept("<")) {
      if (sees(">")) expected("the name of a type or a constant, as in `kernel f<T, N>`");
      parsed.template_params = names(">");
    }
    consume("(");
    parsed.params = list(")", [&] { return param(); });
    if (linkage != Linkage::defined) return parsed;
    consume("{");
    while (!accept("}")) {
      if (!accept(";")) parsed.body.push_back(statement());
    }
    return parsed;
  }

  Schedule schedule() {
    Schedule parsed = {name("a kernel's name")};
    consume("on");
    if (!sees("cpu") && !sees("gpu")) expected("`cpu` or `gpu`");
    parsed.device = take();
    consume("{");
    while (!accept("}")) {
      if (accept(";")) continue;
      const Name stage = name("a tensor's name or `}`");
      while (accept(".")) {
        Name primitive = name("a schedule primitive");
        parsed.directives.push_back({stage, std::move(primitive), expressions("(", ")")});
      }
    }
    return parsed;
  }

  Item constant() {
    Name word = name();
    if (accept("=")) return Const{std::move(word), expression()};
    if (!accept(":")) expected("`=` or `:`");
    Table table = {std::move(word), name("a type")};
    reject_typed_scalar();
    table.shape = expressions("[", "]");
    consume("=");
    table.values = expressions("[", "]");
    return table;
  }

  Item item() {
    if (accept("kernel")) return kernel(Linkage::defined);
    if (accept("schedule")) return schedule();
    if (accept("const")) return constant();
    if (accept("import")) {
      if (peek().kind != Token::string)
        expected("a path in quotes, as in `import \"std/math.te\"`");
      const Name quoted = take();
      return Import{{quoted.text.substr(1, quoted.text.size() - 2), quoted.span}};
    }
    if (accept("export")) {
      Name symbol = name();
      if (!accept("=")) expected("`=`, as in `export scale_f32 = scale<f32>`");
      return Export{std::move(symbol), kernel_name()};
    }
    if (accept("extern")) {
      if (accept("kernel")) return kernel(Linkage::extern_kernel);
      if (!accept("function")) expected("`kernel` or `function`");
      return kernel(Linkage::extern_function);
    }
    if (accept("type")) {
      Name alias = name();
      consume("=");
      return TypeAlias{std::move(alias), name("a type")};
    }
    if (accept("def")) {
      Def parsed = {name()};
      consume("(");
      parsed.params = names(")");
      consume("=");
      parsed.body = expression();
      return parsed;
    }
    if (!accept("attributes"))
      expected("kernel, extern, schedule, const, type, def, attributes, import or export");
    NamedAttributes parsed = {name()};
    consume("=");
    consume("(");
    parsed.attributes = attributes();
    consume(")");
    return parsed;
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int nesting_ = 0;
  ErrorList errors_;
};

}  // namespace

File parse_file(std::string_view text, uint32_t first_offset) {
  return Parser(tokenize(text, first_offset)).file();
}

syntax::Expr parse_expression(std::string_view text) {
  std::vector<Token> tokens = tokenize(text);
  for (Token& token : tokens) token.span = {};
  return Parser(std::move(tokens)).whole_expression();
}

}  // namespace stridegen::te
