// The expressions, types and attributes of <stridegen/te.h>. Each builds the syntax node that the
// parser would build for the same text.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "te/api/internals.h"
#include "tir/limits.h"

namespace stridegen::te {
inline namespace v1 {
namespace {

using syntax::Kind;

Expr unary(const char* symbol, const Expr& a) { return Internals::expr(Kind::unary, symbol, {a}); }

Expr binary(const char* symbol, const Expr& a, const Expr& b) {
  return Internals::expr(Kind::binary, symbol, {a, b});
}

Expr comparison(const char* symbol, const Expr& a, const Expr& b) {
  return Internals::expr(Kind::chain, "", {a, b}, {{symbol}});
}

Expr call(const std::string& function, const Exprs& arguments) {
  return Internals::expr(Kind::call, function, arguments);
}

Expr reduction(const char* reducer, const Ranges& ranges, const Expr& term) {
  Exprs operands(ranges.begin(), ranges.end());
  operands.push_back(term);
  return Internals::expr(Kind::reduction, reducer, operands);
}

// The fewest digits that give the same number back.
template <class Float>
Expr float_literal(Float value) {
  if (std::isnan(value)) return Internals::expr(Kind::name, "nan");
  if (std::signbit(value)) return -float_literal(-value);
  if (std::isinf(value)) return Internals::expr(Kind::name, "inf");
  const std::string digits = fmt::format("{}", value);
  const bool looks_whole = digits.find_first_of(".e") == std::string::npos;
  return Internals::expr(Kind::real, looks_whole ? digits + ".0" : digits);
}

Attribute attribute(const char* name, const Exprs& arguments = {}) {
  return Internals::attribute({{name}, Internals::syntax_of(arguments)});
}

}  // namespace

syntax::Name Internals::name(const std::string& text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_part = [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (text.empty() || is_digit(text[0]) || !std::ranges::all_of(text, is_part)) {
    throw Error(fmt::format(
        "'{}' is not a name: use letters, digits and underscores, and no digit first", text));
  }
  for (const char* word : {"let", "call", "require", "update", "true", "false"}) {
    if (text == word) throw Error(fmt::format("'{}' is reserved, and cannot be a name", text));
  }
  return {text};
}

Expr Internals::expr(Kind kind, std::string text, const Exprs& operands,
                     std::vector<syntax::Name> names) {
  int64_t printed_nodes = 1;
  for (const Expr& operand : operands) printed_nodes += operand.node_->printed_nodes;
  if (printed_nodes > limits::expansion) {
    throw Error(fmt::format(
        "an expression has more than {} parts, counting a shared one each time that it is used; "
        "give shared values a name with compute() or let()",
        limits::expansion));
  }
  std::vector<syntax::Expr> parts = syntax_of(operands);
  for (size_t at = 0; kind == Kind::reduction && at + 1 < parts.size(); ++at)
    names.push_back(syntax::Range{parts[at]}.var());
  try {
    Expr result;
    result.node_ = std::make_shared<Expr::Node>(Expr::Node{
        syntax::make(kind, std::move(text), std::move(parts), std::move(names)), printed_nodes});
    return result;
  } catch (const CompileError& error) {
    throw Error(error.what());
  }
}

Expr Internals::absent() {
  Expr result;
  result.node_ = std::make_shared<Expr::Node>();
  return result;
}

Expr Internals::slice(const Tensor& source, const std::vector<Cut>& axes) {
  Exprs subscripts;
  bool keeps_an_axis = false;
  for (const Cut& axis : axes) {
    subscripts.push_back(axis.form_);
    keeps_an_axis |= syntax_of(axis.form_)->kind == Kind::slice;
  }
  if (!keeps_an_axis)
    throw Error("a slice of " + source.name_ + " keeps no axis; use let() for an element");
  return source(subscripts);
}

Attribute Internals::attribute(syntax::Attribute syntax) {
  Attribute result;
  result.node_ = std::make_shared<Attribute::Node>(Attribute::Node{std::move(syntax)});
  return result;
}

void Expr::set_literal(bool value) {
  *this = Internals::expr(Kind::name, value ? "true" : "false");
}
void Expr::set_literal(float value) { *this = float_literal(value); }
void Expr::set_literal(double value) { *this = float_literal(value); }
void Expr::set_literal(uint64_t value) {
  *this = Internals::expr(Kind::integer, std::to_string(value));
}
void Expr::set_literal(int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  *this = value < 0 ? -Expr(-bits) : Expr(bits);
}

Var::Var(const std::string& name) : Expr(Internals::expr(Kind::name, Internals::name(name).text)) {}

Range::Range(const Var& index, const Expr& extent) : Expr(comparison("<", index, extent)) {}
Range::Range(const Expr& start, const Var& index, const Expr& end)
    : Expr(Internals::expr(Kind::chain, "", {start, index, end}, {{"<="}, {"<"}})) {}
Range operator<(const Var& index, const Expr& extent) { return {index, extent}; }

Expr operator-(const Expr& a) { return unary("-", a); }
Expr operator!(const Expr& a) { return unary("!", a); }
Expr operator~(const Expr& a) { return unary("~", a); }
Expr operator*(const Expr& a, const Expr& b) { return binary("*", a, b); }
Expr operator/(const Expr& a, const Expr& b) { return binary("/", a, b); }
Expr operator%(const Expr& a, const Expr& b) { return binary("%", a, b); }
Expr operator+(const Expr& a, const Expr& b) { return binary("+", a, b); }
Expr operator-(const Expr& a, const Expr& b) { return binary("-", a, b); }
Expr operator<<(const Expr& a, const Expr& b) { return binary("<<", a, b); }
Expr operator>>(const Expr& a, const Expr& b) { return binary(">>", a, b); }
Expr operator&(const Expr& a, const Expr& b) { return binary("&", a, b); }
Expr operator^(const Expr& a, const Expr& b) { return binary("^", a, b); }
Expr operator|(const Expr& a, const Expr& b) { return binary("|", a, b); }
Expr operator&&(const Expr& a, const Expr& b) { return binary("&&", a, b); }
Expr operator||(const Expr& a, const Expr& b) { return binary("||", a, b); }
Expr operator==(const Expr& a, const Expr& b) { return comparison("==", a, b); }
Expr operator!=(const Expr& a, const Expr& b) { return comparison("!=", a, b); }
Expr operator<(const Expr& a, const Expr& b) { return comparison("<", a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return comparison("<=", a, b); }
Expr operator>(const Expr& a, const Expr& b) { return comparison(">", a, b); }
Expr operator>=(const Expr& a, const Expr& b) { return comparison(">=", a, b); }

#define STRIDEGEN_ARGUMENTS_1 a
#define STRIDEGEN_ARGUMENTS_2 a, b
#define STRIDEGEN_ARGUMENTS_3 a, b, c
#define STRIDEGEN_FUNCTION(op, name, arity, operands, result, op_class, cost) \
  Expr name(STRIDEGEN_PARAMETERS_##arity) { return call(#name, {STRIDEGEN_ARGUMENTS_##arity}); }
#include <stridegen/detail/operations.def>

Expr clamp(const Expr& x, const Expr& low, const Expr& high) {
  return call("clamp", {x, low, high});
}

Expr sum(const Ranges& ranges, const Expr& term) { return reduction("sum", ranges, term); }
Expr prod(const Ranges& ranges, const Expr& term) { return reduction("prod", ranges, term); }
Expr max(const Ranges& ranges, const Expr& term) { return reduction("max", ranges, term); }
Expr max(std::initializer_list<Range> ranges, const Expr& term) {
  return reduction("max", ranges, term);
}
Expr min(const Ranges& ranges, const Expr& term) { return reduction("min", ranges, term); }
Expr min(std::initializer_list<Range> ranges, const Expr& term) {
  return reduction("min", ranges, term);
}
Expr any(const Ranges& ranges, const Expr& term) { return reduction("any", ranges, term); }
Expr all(const Ranges& ranges, const Expr& term) { return reduction("all", ranges, term); }
Expr argmax(const Range& range, const Expr& term) { return reduction("argmax", {range}, term); }
Expr argmin(const Range& range, const Expr& term) { return reduction("argmin", {range}, term); }

Expr mean(const Ranges& ranges, const Expr& term) { return reduction("mean", ranges, term); }
Expr sort(const Range& range, const Expr& key, const Expr& rank) {
  return Internals::expr(Kind::pick, "", {reduction("sort", {range}, key), rank});
}
Expr argsort(const Range& range, const Expr& key, const Expr& rank) {
  return Internals::expr(Kind::pick, "", {reduction("argsort", {range}, key), rank});
}

Expr let(const Var& name, const Expr& value, const Expr& body) {
  return Internals::expr(Kind::local, "", {value, body}, {Internals::syntax_of(name)});
}
Expr pick(const Exprs& items, const Expr& position) {
  return Internals::expr(Kind::pick, "", {Internals::expr(Kind::list, "", items), position});
}

Expr Function::operator()(const Exprs& arguments) const { return call(name_, arguments); }

Type::Type(const std::string& name) : name_(Internals::name(name).text) {}
Expr Type::operator()(const Expr& value) const { return call(name_, {value}); }
Expr bitcast(const Type& type, const Expr& value) {
  return call("bitcast", {Var(Internals::syntax_of(type).text), value});
}

Attribute strided() { return attribute("strided"); }
Attribute strides(const Exprs& in_elements) { return attribute("strides", in_elements); }
Attribute elem_offset(const Expr& elements) { return attribute("elem_offset", {elements}); }
Attribute offset_factor(const Expr& elements) { return attribute("offset_factor", {elements}); }
Attribute align(const Expr& bytes) { return attribute("align", {bytes}); }
Attribute pad_value(const Expr& value) { return attribute("pad_value", {value}); }

Attribute layout(const Vars& logical, const Exprs& stored, const std::vector<int>& separators) {
  // Checked here, because the printed text has no way to show an invalid separator.
  int previous = 0;
  for (const int separator : separators) {
    if (separator <= previous || separator >= std::ssize(stored)) {
      throw Error(fmt::format(
          "a layout's separators must rise strictly and lie between 1 and {}, but one is {}",
          std::ssize(stored) - 1, separator));
    }
    previous = separator;
  }
  return Internals::attribute(
      {{"layout"}, Internals::syntax_of(stored), Internals::syntax_of(logical), separators});
}

Attribute axis_separators(const std::vector<int>& stored_axes) {
  return attribute("axis_separators", Exprs(stored_axes.begin(), stored_axes.end()));
}

Attribute scope(Scope memory) {
  const char* name = memory == Scope::texture ? "texture"
                     : memory == Scope::paged ? "paged"
                                              : "global";
  return attribute("scope", {Var(name)});
}

Expr Tensor::operator()(const Exprs& subscripts) const {
  return Internals::expr(Kind::subscript, name_, subscripts);
}

Cut::Cut(const std::optional<Expr>& start, const std::optional<Expr>& stop,
         const std::optional<Expr>& step)
    : form_(
          Internals::expr(Kind::slice, "",
                          {start.value_or(Internals::absent()), stop.value_or(Internals::absent()),
                           step.value_or(Internals::absent())})) {}

CallArgument::CallArgument(const Tensor& tensor) : form_(Var(Internals::syntax_of(tensor).text)) {}
CallArgument::CallArgument(const Tensor& tensor, const std::vector<Cut>& axes)
    : form_(Internals::slice(tensor, axes)) {}

TemplateArgument::TemplateArgument(const Type& type)
    : form_(Var(Internals::syntax_of(type).text)) {}

}  // namespace v1
}  // namespace stridegen::te
