// The typing rules of operators, selects, casts and reductions. Typed operands must agree, and an
// untyped one is converted to their type. A sum of 8- or 16-bit integers that may overflow is
// tracked as a NarrowSum, so that widening its result afterwards can be refused.
#include "te/check/value.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>

#include <span>
#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::te {
namespace {

using namespace tir;

const char* advice_for_operand(Op op, Scalar type) {
  if (op == Op::bit_xor) return "; it is exclusive or, and a power is written pow(a, b)";
  if (op == Op::mod && is_float(type)) return "; for floats, write x - y * floor(x / y)";
  const bool needs_floats = info_of(op).operands == OperandTypes::floats && is_integer(type);
  return needs_floats ? "; put f32(...) around each integer that the operand is computed from" : "";
}

void check_operand_type(Op op, Scalar type, Span span) {
  const bool is_bool = type == Scalar::boolean;
  const char* wanted = nullptr;
  switch (info_of(op).operands) {
    case OperandTypes::numbers: wanted = is_bool ? "numbers" : nullptr; break;
    case OperandTypes::integers: wanted = is_integer(type) ? nullptr : "integers"; break;
    case OperandTypes::bits: wanted = is_float(type) ? "integers" : nullptr; break;
    case OperandTypes::floats: wanted = is_float(type) ? nullptr : "floats"; break;
    case OperandTypes::bools: wanted = is_bool ? nullptr : "bools"; break;
    case OperandTypes::anything: break;
  }
  if (wanted == nullptr) return;
  fail(span, "{} is for {} only, but its operand is {}{}", to_string(op), wanted, to_string(type),
       advice_for_operand(op, type));
}

void reject_tensor(const Value& value) {
  if (!value.tensor) return;
  fail(value.span, "{0} is a tensor, so it needs subscripts: {0}[{1}]", value.tensor->name(),
       value.tensor->buffer->rank() == 0 ? "" : "...");
}

Value untyped_value(UntypedPtr untyped, Span span) {
  return {.untyped = std::move(untyped), .span = span};
}

Expr settle(const Value& value, Scalar type, Use use) {
  reject_tensor(value);
  return value.is_typed() ? value.typed : convert(value.untyped, type, use);
}

Expr build(Op op, const std::vector<Value>& operands, Scalar type, Span span) {
  check_operand_type(op, type, span);
  const Use use = is_comparison(op)                            ? Use::comparison
                  : info_of(op).operands == OperandTypes::bits ? Use::bits
                                                               : Use::operand;
  Exprs settled;
  for (const Value& operand : operands) settled.push_back(settle(operand, type, use));
  if (type == Scalar::boolean && info_of(op).operands == OperandTypes::bits) {
    op = op == Op::bit_and ? Op::logical_and : op == Op::bit_or ? Op::logical_or : Op::ne;
  }
  return apply(op, std::move(settled));
}

Value computed_from(const std::vector<Value>& operands, Expr expr, Span span) {
  Value value = typed_value(std::move(expr), span);
  // A mask keeps only low bits, which wrapping leaves right.
  if (!is_integer(value.typed.scalar()) || value.typed.op() == Op::bit_and) return value;
  for (const Value& operand : operands) {
    if (!value.narrow_sum) value.narrow_sum = operand.narrow_sum;
  }
  return value;
}

// Whether `narrow` is an integer type, and `type` has a larger range.
bool is_wider(Scalar type, Scalar narrow) {
  return is_integer(narrow) && (is_float(type) || bits(type) > bits(narrow));
}

// The range of an integer term, using the values of the tables that it reads.
ValueRange range_of_term(const Expr& term) {
  return value_range(rewrite_up(term, [](const Expr& node) {
    if (node.op() != Op::load || node->buffer->scope != Scope::table) return node;
    const Interval range = table_range(node);
    return range.low.defined() ? select(make_var("", Scalar::boolean), range.low, range.high)
                               : node;
  }));
}

// Interval analysis of a sum. Short constant ranges, such as a filter's taps, are analysed term by
// term, since each may have a weight of its own.
ValueRange range_of_sum(std::span<const Range> ranges, const Expr& term, Wide budget) {
  if (ranges.empty()) return range_of_term(term);
  const auto& [var, extent] = ranges.front();
  const Wide count = std::clamp<Wide>(value_range(extent).high, 0, 1 << 17);
  if (!as_integer(extent) || count > budget) {
    constexpr Wide cap = Wide{1} << 32;  // beyond every narrow type
    const ValueRange each = range_of_sum(ranges.subspan(1), term, budget);
    return {std::clamp(count * each.low, -cap, cap), std::clamp(count * each.high, -cap, cap)};
  }
  ValueRange sum;
  for (Wide index = 0; index < count; ++index) {
    const ValueRange each = range_of_sum(
        ranges.subspan(1), substitute(term, {{var, make_int(index, var.type())}}), budget / count);
    sum = {sum.low + each.low, sum.high + each.high};
  }
  return sum;
}

bool may_overflow(const Ranges& ranges, const Expr& term) {
  constexpr Wide max_listed_terms = 256;
  const ValueRange sum = range_of_sum(ranges, term, max_listed_terms);
  return sum.low < lowest(term.scalar()) || sum.high > highest(term.scalar());
}

// Casts the operands of the term's arithmetic, since a narrow product would wrap before a cast
// around it.
Expr widen_operands(const Expr& term, Scalar type) {
  return Rewriter([&](const Expr& node, Rewriter& widen) {
    const Op op = node.op();
    if (op != Op::add && op != Op::sub && op != Op::mul && op != Op::neg) return cast(type, node);
    Exprs operands;
    for (const Expr& operand : node->operands) operands.push_back(widen(operand));
    return apply(op, std::move(operands));
  })(term);
}

std::string widened_sum(const NarrowSum& sum, Scalar type) {
  return fmt::format("sum[...]({:.120})", to_string(widen_operands(sum.term, type)));
}

// The type to advise for mixed operands: the one that represents both best.
Scalar wider_type(Scalar a, Scalar b) {
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (a == Scalar::boolean || b == Scalar::boolean) return a == Scalar::boolean ? b : a;
  if (bits(a) == bits(b))
    return is_float(a) ? Scalar::f32 : integer_type(std::min(2 * bits(a), 64), true);
  const auto [narrow, wide] = bits(a) < bits(b) ? std::pair(a, b) : std::pair(b, a);
  return is_signed(narrow) && is_unsigned(wide) ? integer_type(std::min(2 * bits(wide), 64), true)
                                                : wide;
}

}  // namespace

std::string cast_advice(const Value& value, Scalar wanted) {
  const Scalar type = value.typed.scalar();
  const std::string name = to_string(wanted);
  if (value.narrow_sum && is_wider(wanted, type))
    return "widen the terms of the sum: " + widened_sum(*value.narrow_sum, wanted);
  const Op op = value.typed.op();
  const bool may_wrap = op == Op::add || op == Op::sub || op == Op::mul || op == Op::shl ||
                        op == Op::neg || op == Op::reduce;
  const bool loses_digits = may_wrap || (op == Op::div && is_float(wanted));
  if (is_wider(wanted, type) && loses_digits)
    return fmt::format("write {0}(...) around each operand, so that the arithmetic is in {0}",
                       name);
  const bool may_not_fit = is_integer(wanted) && is_integer(type) &&
                           (value_range(value.typed).low < lowest(wanted) ||
                            value_range(value.typed).high > highest(wanted));
  return fmt::format("write {}(...){}", name,
                     may_not_fit ? ", with a clamp inside it unless the value always fits" : "");
}

std::optional<Scalar> common_type(const std::vector<Value>& operands, std::string_view what,
                                  Span span) {
  const Value* first = nullptr;
  for (const Value& operand : operands) {
    reject_tensor(operand);
    if (!operand.is_typed()) continue;
    if (first == nullptr) first = &operand;
    const Scalar a = first->typed.scalar();
    const Scalar b = operand.typed.scalar();
    if (a == b) continue;
    const Scalar wanted = wider_type(a, b);
    const std::string which = wanted == a   ? "the " + to_string(b)
                              : wanted == b ? "the " + to_string(a)
                                            : "both";
    fail(span, "the operands of {} are {} and {}, and nothing converts implicitly; for {}, {}",
         what, to_string(a), to_string(b), which,
         cast_advice(wanted == a ? operand : *first, wanted));
  }
  return first != nullptr ? std::optional(first->typed.scalar()) : std::nullopt;
}

Value typed_value(Expr expr, Span span) {
  if (expr->depth > 2 * limits::nesting) {
    fail(span,
         "with its defs and lets expanded, this expression nests more than {} operations deep",
         2 * limits::nesting);
  }
  return {.typed = std::move(expr), .span = span};
}

Value special_float(double value, Span span) {
  return untyped_value(untyped_real(value, "", span), span);
}

Value literal_value(const syntax::Node& literal, bool negated, Span span) {
  const std::string text = (negated ? "-" : "") + literal.text;
  if (literal.kind == syntax::Kind::real) {
    errno = 0;
    const long double value = std::strtold(text.c_str(), nullptr);
    if (errno == ERANGE) fail(span, "{:.40} does not fit in any float type", text);
    return untyped_value(untyped_real(value, text, span), span);
  }
  const bool is_hex = literal.text.size() > 2 && (literal.text[1] | 0x20) == 'x';
  Wide value = 0;
  for (const char digit : literal.text.substr(is_hex ? 2 : 0)) {
    value = value * (is_hex ? 16 : 10) + (digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    if (value > Wide{1} << 120) fail(span, "{:.40}... does not fit in any integer type", text);
  }
  return untyped_value(untyped_integer(negated ? -value : value, span), span);
}

Expr settle(const Value& value, Scalar type) { return settle(value, type, Use::value); }

Expr settle(const Value& value) {
  return settle(value, value.untyped && value.untyped->holds_float ? Scalar::f32 : Scalar::i64);
}

Value apply_operation(Op op, const std::vector<Value>& operands, Span span) {
  if (const auto type = common_type(operands, to_string(op), span)) {
    return computed_from(operands, build(op, operands, *type, span), span);
  }
  std::vector<UntypedPtr> untyped;
  bool as_floats = info_of(op).operands == OperandTypes::floats;
  for (const Value& operand : operands) {
    untyped.push_back(operand.untyped);
    as_floats = as_floats || operand.untyped->holds_float;
  }
  check_operand_type(op, as_floats ? Scalar::f32 : Scalar::i64, span);
  if (is_comparison(op) || op == Op::is_nan || op == Op::is_inf)
    return typed_value(untyped_test(op, untyped), span);
  return untyped_value(untyped_operation(op, untyped, as_floats, span), span);
}

Value apply_select(const Value& condition, const Value& if_true, const Value& if_false, Span span) {
  const Expr test = as_condition(condition, "the condition of a select");
  const auto type = common_type({if_true, if_false}, "select", span);
  if (!type)
    return untyped_value(untyped_select(test, if_true.untyped, if_false.untyped, span), span);
  const Expr first = settle(if_true, *type, Use::operand);
  return computed_from({if_true, if_false},
                       select(test, first, settle(if_false, *type, Use::operand)), span);
}

Value apply_cast(Scalar type, const Value& value, Span span) {
  const Expr operand = settle(value, type, Use::cast);
  if (value.narrow_sum && is_wider(type, operand.scalar())) {
    const std::string narrow = to_string(operand.scalar());
    throw CompileError(
        {{span,
          fmt::format("this widens a sum of {0}, which may have overflowed by then; write {1}, or "
                      "{2}({0}(...)) to wrap on purpose",
                      narrow, widened_sum(*value.narrow_sum, type), to_string(type)),
          {{value.narrow_sum->span, "the sum is here"}}}});
  }
  return typed_value(cast(type, operand), span);
}

Value apply_reduction(Reducer reducer, const Ranges& ranges, const Value& term, Span span) {
  if (reducer == Reducer::any || reducer == Reducer::all) {
    const Expr test = as_condition(term, "the operand of " + to_string(reducer));
    return typed_value(reduce(reducer, ranges, test), span);
  }
  const Expr each = settle(term);
  if (each.scalar() == Scalar::boolean) {
    fail(term.span, "{} is for numbers only, but its operand is bool; cast it, or use any or all",
         to_string(reducer));
  }
  Value value = typed_value(reduce(reducer, ranges, each), span);
  if (!gives_index(reducer)) value.narrow_sum = term.narrow_sum;
  if (reducer == Reducer::sum && is_integer(each.scalar()) && bits(each.scalar()) <= 16 &&
      !value.narrow_sum && may_overflow(ranges, each)) {
    value.narrow_sum = {each, span};
  }
  return value;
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
