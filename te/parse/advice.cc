// Tokens is a read-only view with the queries that the patterns need: matching brackets, the text
// of a run of tokens, and the declared extents of a tensor. Each pattern is then one function, and
// advice_for_syntax() tries them in order. Code between backquotes in a message must compile.
#include "te/parse/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "te/foreign_names.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

// Signed, so that a pattern may look before the first token.
using Position = std::ptrdiff_t;
using Words = std::initializer_list<std::string_view>;

// The tokens from `first` up to, and not including, `end`.
struct Run {
  Position first = 0;
  Position end = 0;

  [[nodiscard]] bool is_one_token() const { return end == first + 1; }
};

class Tokens {
 public:
  explicit Tokens(std::span<const Token> tokens) : tokens_(tokens) {}

  // Outside the file, the text is "".
  std::string_view operator[](Position at) const { return token(at).text; }
  [[nodiscard]] bool is(Position at, Words words) const {
    return std::ranges::find(words, (*this)[at]) != words.end();
  }
  [[nodiscard]] bool is_name(Position at) const { return token(at).kind == Token::name; }
  [[nodiscard]] bool is_end(Position at) const { return token(at).kind == Token::end; }

  // The source text, on one line.
  [[nodiscard]] std::string text(Run run) const {
    constexpr Position max_tokens = 60;
    if (run.end - run.first > max_tokens) return "...";
    std::string joined;
    for (Position at = run.first; at < run.end; ++at) {
      const Span previous = token(at - 1).span;
      if (at > run.first && previous.offset + previous.length < token(at).span.offset)
        joined += ' ';
      joined += (*this)[at];
    }
    return joined;
  }
  // The same, parenthesised unless it is a single token.
  [[nodiscard]] std::string operand(Run run) const {
    return run.is_one_token() ? text(run) : "(" + text(run) + ")";
  }

  // The position of the innermost bracket that is open at `at`, or -1.
  [[nodiscard]] Position enclosing(Position at) const {
    for (int depth = 0; --at >= 0;) {
      depth += nesting_change(at);
      if (depth > 0) return at;
    }
    return -1;
  }
  // The position of the bracket that closes the one at `open`, or the end of the file.
  [[nodiscard]] Position closing(Position open) const {
    Position at = open;
    for (int depth = 1; depth > 0 && !is_end(at);) depth += nesting_change(++at);
    return at;
  }
  // The comma-separated items between the bracket at `open` and its partner.
  [[nodiscard]] std::vector<Run> items(Position open) const {
    std::vector<Run> found;
    const Position close = closing(open);
    for (Position first = open + 1; first < close; first = found.back().end + 1) {
      Position end = first;
      while (end < close && !is(end, {","})) end = after_group(end);
      found.push_back({first, std::min(end, close)});
    }
    return found;
  }
  // The expression that starts at `first`. Statements need no separator, so it ends where two
  // operands meet.
  [[nodiscard]] Run expression(Position first) const {
    Position end = first;
    while (!is_end(end) && !is(end, {";", ",", ")", "]", "}"})) {
      const bool follows_operand = token(end - 1).kind != Token::sign || is(end - 1, {")", "]"});
      if (end > first && follows_operand && token(end).kind != Token::sign) break;
      end = after_group(end);
    }
    return {first, end};
  }

  // The position of the name in the nearest `name:`, `let name` or `const name` of this kernel
  // that comes before the use at `use`.
  [[nodiscard]] std::optional<Position> declaration(Position use) const {
    for (Position at = use - 1; at >= 0 && !is(at, {"kernel"}); --at) {
      if ((*this)[at] == (*this)[use] && (is(at + 1, {":"}) || is(at - 1, {"let", "const"})))
        return at;
    }
    return std::nullopt;
  }
  // The declared extents of the tensor that is named at `use`.
  [[nodiscard]] std::optional<std::vector<Run>> shape(Position use) const {
    const auto name = declaration(use);
    if (name && is(*name + 1, {":"}) && is(*name + 3, {"["})) return items(*name + 3);
    if (!name || !is(*name + 1, {"["})) return std::nullopt;
    std::vector<Run> ranges = items(*name + 1);
    for (Run& range : ranges) {
      Position sign = range.end;
      while (sign > range.first && !is(sign - 1, {"<", "<="})) --sign;
      range.first = sign;
    }
    return ranges;
  }
  // "p < k", where k is the extent of the first axis that has `index` as its subscript in `scope`.
  // Without such an axis, the extent is the placeholder "...".
  [[nodiscard]] std::string range(std::string_view index, Run scope) const {
    constexpr Position max_tokens = 500;  // bounds the search in a very long statement
    for (Position at = scope.first; at < std::min(scope.end, scope.first + max_tokens); ++at) {
      const auto extents = is_name(at) && is(at + 1, {"["}) ? shape(at) : std::nullopt;
      if (!extents) continue;
      const std::vector<Run> subscripts = items(at + 1);
      for (size_t axis = 0; axis < std::min(subscripts.size(), extents->size()); ++axis) {
        if (text(subscripts[axis]) == index)
          return fmt::format("{} < {}", index, text((*extents)[axis]));
      }
    }
    return fmt::format("{} < ...", index);
  }
  // The variables in `run` that nothing declares, and that no reduction in it binds.
  [[nodiscard]] std::vector<std::string_view> free_indices(Run run) const {
    constexpr Position max_tokens = 100;  // as in range()
    std::vector<std::string_view> found;
    std::vector<std::string_view> bound;
    for (Position at = run.first; at < std::min(run.end, run.first + max_tokens); ++at) {
      if (!is_name(at) || is(at + 1, {"[", "("}) || !is(enclosing(at), {"["})) continue;
      if (is(at + 1, {"<"}) && is(at - 1, {"[", ","})) bound.push_back((*this)[at]);
      if (std::ranges::count(bound, (*this)[at]) + std::ranges::count(found, (*this)[at]) == 0 &&
          !is_declared_scalar(at))
        found.push_back((*this)[at]);
    }
    return found;
  }
  // "i < m, j < n"
  [[nodiscard]] std::string ranges(std::span<const std::string_view> indices, Run scope) const {
    std::vector<std::string> each;
    for (const std::string_view index : indices) each.push_back(range(index, scope));
    return fmt::format("{}", fmt::join(each, ", "));
  }

 private:
  [[nodiscard]] const Token& token(Position at) const {
    return at >= 0 && at < std::ssize(tokens_) ? tokens_[at] : tokens_.back();
  }
  [[nodiscard]] int nesting_change(Position at) const {
    return static_cast<int>(is(at, {"(", "[", "{"})) - static_cast<int>(is(at, {")", "]", "}"}));
  }
  // Steps over one token, or over a whole bracketed group.
  [[nodiscard]] Position after_group(Position at) const {
    return (nesting_change(at) > 0 ? closing(at) : at) + 1;
  }
  // Whether the name at `use` is a `let`, a `const`, a scalar parameter or a symbol.
  [[nodiscard]] bool is_declared_scalar(Position use) const {
    Position body = use;
    while (body > 0 && !is(body, {"{"})) --body;
    const Position signature = enclosing(body - 1);
    for (Position at = 0; !is_end(at); ++at) {
      const bool in_signature = signature < at && at < body;
      if ((*this)[at] == (*this)[use] && (in_signature || is(at - 1, {"const"}))) return true;
    }
    return declaration(use).has_value();
  }

  std::span<const Token> tokens_;
};

std::string define_by_element(const Tokens& tokens, Position target, size_t rank) {
  if (rank == 0) return fmt::format("{0} is a buffer of rank 0, so write `{0}[]`", tokens[target]);
  std::vector<char> indices;
  for (size_t axis = 0; axis < std::min<size_t>(rank, 'z' - 'i'); ++axis)
    indices.push_back(static_cast<char>('i' + axis));
  return fmt::format(
      "there are no whole-array operations; define each element with `{}[{}]`, and give the "
      "tensors on the right subscripts too",
      tokens[target], fmt::join(indices, ", "));
}

// ---- Patterns. Each gets the position of the unexpected token, and returns "" for no match. ----

// for, while, if, return, and Python's operators
std::string keyword(const Tokens& tokens, Position at) {
  if (tokens.is(at, {"for", "while"})) {
    return fmt::format(
        "there is no `{}` loop; a definition such as `Y[i] = X[i]` covers every i by itself. To "
        "combine elements, use a reduction such as `sum[j < n](X[j])`, and for a recurrence a scan",
        tokens[at]);
  }
  if (tokens.is(at, {"if"})) {
    Position next = at;
    while (!tokens.is_end(next) && !tokens.is(next, {"else", "{", "}", ":", "="})) ++next;
    if (tokens.is(next, {"else"})) return "there is no `a if c else b`; write select(c, a, b)";
    return "there is no `if` statement; choose a value with select(c, a, b), or refuse a call with "
           "require";
  }
  if (tokens.is(at, {"and", "or"})) return "write && for `and`, and || for `or`";
  if (tokens.is(at - 1, {"not"})) return "write !(...) for `not`";
  if (tokens.is(at, {"return"}) || (tokens.is(at, {"->"}) && tokens.is(at - 1, {")"}))) {
    return "a kernel returns nothing; add a parameter such as `out Y: f32[n]`, and define its "
           "elements with Y[i] = ...";
  }
  if (tokens.is(at, {"let"}) && tokens.is(at - 1, {"=", "(", ","})) {
    return "`let` is a reserved word; inside an expression it names a scalar, as in "
           "`let t = X[i] in t * t`";
  }
  if (tokens.is(at, {"from", "include"}))
    return "to use another file's items, write `import \"std/math.te\"` with its path";
  return "";
}

// Y(i, j) = ...
std::string round_subscripts(const Tokens& tokens, Position at) {
  const Position open = tokens.is(at, {"("}) ? at : at + 1;
  if (!tokens.is_name(open - 1) || !tokens.is(open, {"("})) return "";
  const Position close = tokens.closing(open);
  if (!tokens.is(close + 1, {"=", "+="})) return "";
  const bool in_kernel = tokens.enclosing(open) >= 0;
  if (!in_kernel) return "";
  std::string inside = tokens.text({open + 1, close});
  if (tokens.is(open - 2, {"let"})) {
    std::vector<std::string_view> indices;
    for (const Run item : tokens.items(open)) indices.push_back(tokens[item.first]);
    if (indices.size() > limits::rank) return "";
    inside = tokens.ranges(indices, tokens.expression(close + 2));
  }
  return fmt::format("subscripts take square brackets; write `{}[{}]`", tokens[open - 1], inside);
}

// X[i][j]
std::string chained_subscripts(const Tokens& tokens, Position at) {
  if (!tokens.is(at, {"["}) || !tokens.is(at - 1, {"]"})) return "";
  const Position first = tokens.enclosing(at - 1);
  if (tokens.text({first, at}).find(':') != std::string::npos)
    return "a slice needs a name of its own before it is read, as in `let V = X[::-1]`";
  std::vector<std::string> subscripts;
  for (Position open = first; tokens.is(open, {"["}); open = tokens.closing(open) + 1)
    subscripts.push_back(tokens.text({open + 1, tokens.closing(open)}));
  return fmt::format("all axes share one pair of brackets; write `{}[{}]`", tokens[first - 1],
                     fmt::join(subscripts, ", "));
}

// np.exp(x), std::exp(x), X.shape[0], X[i].exp(), X[..., i]
std::string member(const Tokens& tokens, Position at) {
  if (tokens.is(at, {"."}) && tokens.is(at + 1, {"."})) {
    return "there is no `...`; a kernel has fixed ranks, so name each axis, or have the caller "
           "merge the leading axes into one";
  }
  const bool is_scoped = tokens.is(at, {":"}) && tokens.is(at + 1, {":"});
  const Position name = at + (is_scoped ? 2 : 1);
  if (!(tokens.is(at, {"."}) || is_scoped) || !tokens.is_name(name)) return "";
  const bool is_module =
      tokens.is_name(at - 1) && !tokens.declaration(at - 1) && !tokens.is(at - 2, {"."});
  std::string advice = advice_for_function(tokens.is(name, {"T"}) ? "transpose" : tokens[name]);
  if (advice.empty()) advice = advice_for_value(tokens[name]);
  if (tokens.is(name, {"sum", "prod", "max", "min", "argmax", "argmin", "any", "all"}))
    advice = fmt::format("; a reduction names its range, as in `{}[j < n](X[j])`", tokens[name]);
  if (!is_module) {
    if (advice.empty()) advice = fmt::format("; a function is called as {}(x)", tokens[name]);
    return "values have no members or methods" + advice;
  }
  if (advice.empty()) advice = fmt::format("; write `{}`", tokens[name]);
  return fmt::format("there are no modules, so drop `{}`{}", tokens.text({at - 1, name}), advice);
}

// C[i, j] += A[i, p] * B[p, j]
std::string compound_assignment(const Tokens& tokens, Position at) {
  const bool adds = tokens.is(at, {"+="});
  const bool is_other = tokens.is(at, {"-", "*", "/", "&", "|", "^"}) && tokens.is(at + 1, {"="});
  if (!(adds || is_other) || !tokens.is(at - 1, {"]"})) return "";
  const Run element = {tokens.enclosing(at - 1) - 1, at};
  const Run value = tokens.expression(at + (adds ? 1 : 2));
  if (tokens.is(element.first - 1, {"let"})) return "";
  if (is_other && tokens.is(element.first - 1, {"update", "]"}) && tokens.is(at, {"-"}))
    return fmt::format("there is no -= operator; write `+= -{}`", tokens.operand(value));
  if (is_other) {
    return fmt::format(
        "there is no {1}= operator; to change an inout buffer, write `{0} = {0} {1} {2}`. An "
        "update takes only =, +=, max= and min=",
        tokens.text(element), tokens[at], tokens.operand(value));
  }
  const std::vector<std::string_view> outer = tokens.free_indices(element);
  std::vector<std::string_view> summed = tokens.free_indices(value);
  std::erase_if(summed, [&](std::string_view index) { return std::ranges::count(outer, index); });
  const std::string term =
      summed.empty() ? tokens.text(value)
                     : fmt::format("sum[{}]({})", tokens.ranges(summed, value), tokens.text(value));
  const std::string update = fmt::format(
      "to add to the values that {} already has, write `update{} {} += {}`", tokens[element.first],
      outer.empty() ? "" : "[" + tokens.ranges(outer, {element.first, value.end}) + "]",
      tokens.text(element), term);
  if (summed.empty()) return "a definition takes =, not +=; " + update;
  return fmt::format("a definition takes =, not +=; write `{} = {}` as the only definition, or, {}",
                     tokens.text(element), term, update);
}

// Y[i] max= X[i]
std::string update_without_keyword(const Tokens& tokens, Position at) {
  if (!tokens.is(at, {"max", "min"}) || !tokens.is(at + 1, {"="}) || !tokens.is(at - 1, {"]"}))
    return "";
  const Run element = {tokens.enclosing(at - 1) - 1, at};
  const Run statement = {element.first, tokens.expression(at + 2).end};
  const std::vector<std::string_view> indices = tokens.free_indices(statement);
  return fmt::format("only an update takes {}=; write `update{} {}`", tokens[at],
                     indices.empty() ? "" : "[" + tokens.ranges(indices, statement) + "]",
                     tokens.text(element));
}

// Y = X * 2, and s += X[i]
std::string assignment_to_name(const Tokens& tokens, Position at) {
  if (!tokens.is_name(at) || !tokens.is(at + 1, {"=", "+="})) return "";
  if (!tokens.is(tokens.enclosing(at), {"{"})) return "";
  if (const auto shape = tokens.shape(at)) return define_by_element(tokens, at, shape->size());
  const auto declared = tokens.declaration(at);
  if (declared && tokens.is(*declared - 1, {"out", "inout"})) {
    return fmt::format(
        "a kernel returns a number in a buffer of rank 0; declare `{}[]`, and write `{}[]` here",
        tokens.text({*declared - 1, *declared + 3}), tokens[at]);
  }
  if (declared || tokens.is(at + 1, {"+="})) {
    return "a scalar cannot change; give the new value a new name with let, or add terms up with a "
           "reduction such as `sum[j < n](X[j])`";
  }
  return fmt::format("write `let {0}` for a scalar, or let {0}[i < n] = ... for a tensor",
                     tokens[at]);
}

// let T[i, j] = ..., sum[p](...), sum[p in range(k)](...)
std::string malformed_range(const Tokens& tokens, Position at) {
  const Position open = tokens.enclosing(at);
  if (!tokens.is(open, {"["})) return "";
  const Position close = tokens.closing(open);
  const bool is_let = tokens.is(open - 2, {"let"});
  const bool is_reduction = tokens.is(close + 1, {"("});
  if (!is_let && !is_reduction && !tokens.is(open - 1, {"update"})) return "";
  if (is_reduction && tokens.shape(open - 1)) return "an operator is missing before the `(`";
  const std::vector<Run> items = tokens.items(open);
  const auto range = std::ranges::find_if(items, [&](Run item) { return at <= item.end; });
  if (range == items.end()) return "";
  if (at != range->first + 1 || !tokens.is_name(range->first)) return "";
  const Position body = close + (is_let ? 2 : 1);
  const Run uses = {body, tokens.closing(is_reduction ? body : tokens.enclosing(open))};
  if (items.size() > limits::rank) return "";
  std::vector<std::string> mended;
  for (const Run item : items) {
    const bool is_right = tokens.text(item).find('<') != std::string::npos;
    const bool is_python = tokens.text({item.first + 1, item.first + 4}) == "in range(";
    const std::vector<Run> ends = is_python ? tokens.items(item.first + 3) : std::vector<Run>();
    if (ends.size() == 1) {
      mended.push_back(fmt::format("{} < {}", tokens[item.first], tokens.text(ends[0])));
    } else if (ends.size() == 2) {
      mended.push_back(fmt::format("{} <= {} < {}", tokens.text(ends[0]), tokens[item.first],
                                   tokens.text(ends[1])));
    } else if (is_right || item.is_one_token()) {
      mended.push_back(is_right ? tokens.text(item) : tokens.range(tokens[item.first], uses));
    } else {
      return fmt::format("a range is written {0} < n, or lo <= {0} < hi", tokens[item.first]);
    }
  }
  return fmt::format("each index needs a range; write `{}[{}]`", tokens[open - 1],
                     fmt::join(mended, ", "));
}

// sum(X[i, p], axis=p)
std::string keyword_argument(const Tokens& tokens, Position at) {
  const Position open = tokens.enclosing(at);
  if (!tokens.is(at, {"="}) || !tokens.is(open, {"("})) return "";
  if (!tokens.is(at - 1, {"axis", "dim"}) || !tokens.is(at - 2, {","}))
    return "to compare, write `==`. Arguments have no names, and parameters no defaults";
  const Run term = {open + 1, at - 2};
  if (!tokens.is_name(at + 1))
    return fmt::format("a reduction names its range, as in `{}[j < n](X[i, j])`", tokens[open - 1]);
  return fmt::format("a reduction names its range; write `{}[{}]({})`", tokens[open - 1],
                     tokens.range(tokens[at + 1], term), tokens.text(term));
}

// def f(X: f32[n]):, kernel f(float* X)
std::string signature(const Tokens& tokens, Position at) {
  const Position open = tokens.enclosing(tokens.is(at - 1, {")"}) ? at - 1 : at);
  if (tokens.is(at, {":", "{"}) && tokens.is(open - 2, {"def", "kernel"})) {
    return "a kernel is written kernel f(X: f32[n], out Y: f32[n]) { ... }, and a def only names "
           "an expression, as in `def twice(x) = 2 * x`";
  }
  if (tokens.is(open - 2, {"kernel"}) && tokens.is_name(at - 1) && tokens.is(at - 2, {"(", ","}))
    return "a parameter is written with its name first, as in `X: f32[n]` or `gain: f32`";
  return "";
}

// jo, ji = C.split(j, factor=8), and s[C].split(...)
std::string tvm_schedule(const Tokens& tokens, Position at) {
  const Position open = tokens.enclosing(at);
  if (!tokens.is(open - 2, {"on"}) || !tokens.is(at, {",", "=", "["})) return "";
  return "a directive starts with a tensor and takes the names of new loops as arguments, as in "
         "`C.split(j, jo, ji, 8)`";
}

}  // namespace

std::string advice_for_syntax(std::span<const Token> tokens, size_t at) {
  for (const auto pattern :
       {tvm_schedule, malformed_range, keyword, round_subscripts, chained_subscripts, member,
        compound_assignment, update_without_keyword, assignment_to_name, keyword_argument,
        signature}) {
    std::string advice = pattern(Tokens(tokens), static_cast<Position>(at));
    if (!advice.empty()) return advice;
  }
  return "";
}

std::string advice_for_partial_definition(std::span<const Token> all, size_t target) {
  const Tokens tokens(all);
  const auto name = static_cast<Position>(target);
  const Run element = {name, tokens.closing(name + 1) + 1};
  const std::vector<Run> subscripts = tokens.items(name + 1);
  for (const Run subscript : subscripts) {
    if (tokens.is(subscript.first, {"."})) {
      if (std::string advice = member(tokens, subscript.first); !advice.empty()) return advice;
    }
    if (tokens.text(subscript) == ":") return define_by_element(tokens, name, subscripts.size());
    if (tokens.is(subscript.first + 1, {"<", "<="})) {
      return fmt::format(
          "a definition covers all of {0}, so its indices take no ranges. Only `let {0}[...]`, "
          "which makes a new tensor, and `update[...]` have them",
          tokens[name]);
    }
  }
  const Run statement = {name, tokens.expression(element.end + 1).end};
  const std::vector<std::string_view> indices = tokens.free_indices(element);
  return fmt::format(
      "a definition covers all of {0}, so it names one plain index variable for each axis. Choose "
      "each element's value with select, or define {0} first (unless it is inout) and then change "
      "some elements with `update{1} {2}`",
      tokens[name], indices.empty() ? "" : "[" + tokens.ranges(indices, statement) + "]",
      tokens.text(element));
}

}  // namespace stridegen::te
