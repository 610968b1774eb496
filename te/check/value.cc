// The typing rules.
#include "te/check/value.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::te {
namespace {

using namespace tir;

enum class Domain : uint8_t { numbers, integers, bit_patterns, floats, truths, anything };

Domain domain_of(Op op) {
  if (op == Op::mod || op == Op::shl || op == Op::shr || op == Op::bit_not) return Domain::integers;
  if (op >= Op::bit_and && op <= Op::bit_xor) return Domain::bit_patterns;
  if (op >= Op::logical_and && op <= Op::logical_not) return Domain::truths;
  if (op >= Op::floor && op <= Op::is_nan) return Domain::floats;
  return op == Op::eq || op == Op::ne ? Domain::anything : Domain::numbers;
}

void check_domain(Op op, Scalar type, Span span) {
  const bool is_bool = type == Scalar::boolean;
  const char* wanted = nullptr;
  switch (domain_of(op)) {
    case Domain::numbers: wanted = is_bool ? "numbers" : nullptr; break;
    case Domain::integers: wanted = is_integer(type) ? nullptr : "integers"; break;
    case Domain::bit_patterns: wanted = is_float(type) ? "integers" : nullptr; break;
    case Domain::floats: wanted = is_float(type) ? nullptr : "floats"; break;
    case Domain::truths: wanted = is_bool ? nullptr : "bools"; break;
    case Domain::anything: break;
  }
  if (wanted == nullptr) return;
  fail(span, "{} is for {} only, but its operand is {}", to_string(op), wanted, to_string(type));
}

void reject_tensor(const Value& value) {
  if (!value.tensor) return;
  fail(value.span, "{0} is a tensor, so it needs subscripts: {0}[{1}]", value.tensor->name(),
       value.tensor->buffer->rank() == 0 ? "" : "...");
}

Expr integer_as(Wide value, Scalar type, Span span) {
  if (type == Scalar::boolean) {
    fail(span, "expected a bool, but {} is a number; write true or false", tir::to_string(value));
  }
  if (!is_float(type) && wrap(value, type) != value) {
    fail(span, "{} does not fit in {}", tir::to_string(value), to_string(type));
  }
  return make_int(value, type);
}

Value untyped_value(Untyped untyped, Span span) {
  return {.untyped = std::make_shared<Untyped>(std::move(untyped)), .span = span};
}

Value float_value(std::function<long double(Scalar)> read, std::string text, Span span) {
  const auto make = [read = std::move(read), text = std::move(text), span](Scalar type) {
    if (!is_float(type)) {
      fail(span, "the float {:.40} cannot become {}; cast one of the operands", text,
           to_string(type));
    }
    return make_float(read(type), type);
  };
  return untyped_value({.make = make, .holds_float = true, .is_literal = true}, span);
}

bool any_holds_float(const std::vector<Value>& operands) {
  return std::ranges::any_of(operands, [](const Value& each) { return each.untyped->holds_float; });
}

Expr build(Op op, const std::vector<Value>& operands, Scalar type, Span span) {
  check_domain(op, type, span);
  Exprs settled;
  for (const Value& operand : operands) settled.push_back(settle(operand, type));
  if (type == Scalar::boolean && domain_of(op) == Domain::bit_patterns) {
    op = op == Op::bit_and ? Op::logical_and : op == Op::bit_or ? Op::logical_or : Op::ne;
  }
  return apply(op, std::move(settled));
}

// Integer constants are worked out as i64s, which is what they are where a float is wanted.
void fold_integers(Op op, const std::vector<Value>& operands, Span span, Untyped& result) {
  Exprs constants;
  for (const Value& operand : operands) {
    const auto& integer = operand.untyped->integer;
    if (!integer || wrap(*integer, Scalar::i64) != *integer) return;
    constants.push_back(make_int(*integer, Scalar::i64));
    if (!result.inexact) result.inexact = operand.untyped->inexact;
  }
  if (op == Op::div &&
      (is_integer(constants[1], 0) || !is_integer(constants[0] % constants[1], 0))) {
    result.inexact = span;
  }
  result.integer = as_integer(apply(op, constants));
}

}  // namespace

std::optional<Scalar> common_type(const std::vector<Value>& operands, std::string_view what,
                                  Span span) {
  std::optional<Scalar> common;
  for (const Value& operand : operands) {
    reject_tensor(operand);
    if (!operand.is_typed()) continue;
    if (common && common != operand.typed.scalar()) {
      fail(span,
           "the operands of {0} are {1} and {2}; nothing converts implicitly, so write "
           "{1}(...) or {2}(...)",
           what, to_string(*common), to_string(operand.typed.scalar()));
    }
    common = operand.typed.scalar();
  }
  return common;
}

Value typed_value(Expr expr, Span span) {
  if (expr->depth > 2 * limits::nesting) {
    fail(span,
         "with its defs and lets expanded, this expression nests more than {} operations deep",
         2 * limits::nesting);
  }
  return {.typed = std::move(expr), .span = span};
}

Value integer_value(Wide value, Span span) {
  const auto make = [=](Scalar type) { return integer_as(value, type, span); };
  return untyped_value({.make = make, .is_literal = true, .integer = value}, span);
}

Value special_float(double value, Span span) {
  return float_value([=](Scalar) { return value; }, float_text(value, Scalar::f64), span);
}

Value literal_value(const syntax::Node& literal, bool negated, Span span) {
  const std::string text = (negated ? "-" : "") + literal.text;
  if (literal.kind == syntax::Kind::real) {
    // Read at the final precision, since rounding twice can be wrong.
    const auto read = [text](Scalar type) -> long double {
      if (type == Scalar::f32) return std::strtof(text.c_str(), nullptr);
      if (type == Scalar::f64) return std::strtod(text.c_str(), nullptr);
      return std::strtold(text.c_str(), nullptr);
    };
    return float_value(read, text, span);
  }
  const bool is_hex = literal.text.size() > 2 && (literal.text[1] | 0x20) == 'x';
  Wide value = 0;
  for (const char digit : literal.text.substr(is_hex ? 2 : 0)) {
    value = value * (is_hex ? 16 : 10) + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    if (value > Wide{1} << 120) fail(span, "{:.40}... does not fit in any integer type", text);
  }
  return integer_value(negated ? -value : value, span);
}

Expr settle(const Value& value, Scalar type) {
  reject_tensor(value);
  if (value.is_typed()) return value.typed;
  Untyped& untyped = *value.untyped;
  if (is_float(type) && untyped.integer) {
    if (untyped.inexact) {
      fail(*untyped.inexact,
           "this divides integers and leaves a remainder, but a float is wanted; "
           "write one side as a float, as in 1.0 / 2");
    }
    return make_int(*untyped.integer, type);
  }
  Expr& made = untyped.made[type];
  if (!made.defined()) made = untyped.make(type);
  return made;
}

Expr settle(const Value& value) {
  return settle(value, value.untyped && value.untyped->holds_float ? Scalar::f32 : Scalar::i64);
}

Value apply_operation(Op op, const std::vector<Value>& operands, Span span) {
  if (const auto type = common_type(operands, to_string(op), span)) {
    return typed_value(build(op, operands, *type, span), span);
  }
  const bool holds_float = any_holds_float(operands) || domain_of(op) == Domain::floats;
  if (is_comparison(op) || op == Op::is_nan || domain_of(op) == Domain::truths) {
    return typed_value(build(op, operands, holds_float ? Scalar::f32 : Scalar::i64, span), span);
  }
  Untyped result = {.make = [=](Scalar type) { return build(op, operands, type, span); },
                    .holds_float = holds_float};
  if (!holds_float) fold_integers(op, operands, span, result);
  return untyped_value(std::move(result), span);
}

Value apply_select(const Value& condition, const Value& if_true, const Value& if_false, Span span) {
  const Expr test = as_condition(condition, "the condition of a select");
  const auto make = [=](Scalar type) {
    const Expr first = settle(if_true, type);
    return select(test, first, settle(if_false, type));
  };
  if (const auto type = common_type({if_true, if_false}, "select", span)) {
    return typed_value(make(*type), span);
  }
  Untyped result = {.make = make, .holds_float = any_holds_float({if_true, if_false})};
  if (as_integer(test) && !result.holds_float) return is_true(test) ? if_true : if_false;
  return untyped_value(std::move(result), span);
}

Value apply_cast(Scalar type, const Value& value, Span span) {
  const Untyped* untyped = value.untyped.get();
  const bool keeps_digits =
      untyped != nullptr && untyped->is_literal &&
      (type == Scalar::f64 || (type == Scalar::u64 && untyped->integer.value_or(-1) >= 0));
  if (untyped != nullptr && untyped->integer && untyped->inexact && is_float(type)) {
    settle(value, type);  // reports the division
  }
  return typed_value(cast(type, keeps_digits ? settle(value, type) : settle(value)), span);
}

Expr as_condition(const Value& value, std::string_view what) {
  Expr expr = settle(value);
  if (expr.scalar() != Scalar::boolean) {
    fail(value.span, "{} must be a bool, but it is {}", what, to_string(expr.scalar()));
  }
  return expr;
}

Expr as_integer_expr(const Value& value, std::string_view what) {
  Expr expr = settle(value);
  if (!is_integer(expr.scalar())) {
    fail(value.span, "{} must be an integer, but it is {}", what, to_string(expr.scalar()));
  }
  return expr;
}

}  // namespace stridegen::te
