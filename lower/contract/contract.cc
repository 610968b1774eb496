#include "lower/contract/contract.h"

#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// The message as a compile error, which shows expressions where a refusal would show their values.
std::string filled_in(const Message& message) {
  std::string text = message.text;
  size_t at = 0;
  for (const Expr& value : message.values) {
    at = text.find("{}", at);
    const std::string shown = to_string(simplify(value));
    text.replace(at, 2, shown);
    at += shown.size();
  }
  return text;
}

}  // namespace

Var Contract::let(const std::string& name, const Expr& value) {
  Var var = make_var(name, value.type());
  stmts_.emplace_back(Let{var, simplify(value, facts_)});
  return var;
}

Check Contract::make_check(const Expr& condition, Status status, const Message& message) const {
  return {condition, status, kernel_ + ": " + message.text, message.values};
}

void Contract::check(const Expr& condition, Status status, const Message& message) {
  if (is_true(condition) || !checked_.insert(condition).second) return;
  stmts_.emplace_back(make_check(condition, status, message));
}

void Contract::require(const Expr& condition, Status status, const Message& message, Span span,
                       const Expr& when) {
  if (condition->reads_memory || when->reads_memory) {
    fail(span, "a size or a condition here depends on data, but must be known at entry");
  }
  const Expr applies = simplify(when, facts_);
  const Facts known = facts_.with(applies);
  if (known.is_contradictory()) return;
  const Expr needed = simplify(condition, known);
  if (is_false(needed)) fail(span, "{}", filled_in(message));
  check(simplify(!applies || holds_without_overflow(needed), facts_), status, message);
  if (is_true(applies)) facts_ = facts_.with(needed);
}

void Contract::require_in_range(const Expr& value, const std::string& what, Span span,
                                const Expr& when) {
  const Expr fits = simplify(stays_in_range(value), facts_);
  if (is_false(fits) && is_true(when)) fail(span, "{} overflows 64 bits", what);
  check(simplify(!when || fits, facts_), Status::limit,
        with_values({what + " overflows 64 bits"}, {value}));
}

bool Contract::refuses_overflow_of(const Expr& value) const {
  return value->newest <= last_entry_id() &&
         checked_.contains(simplify(stays_in_range(value), facts_));
}

Message with_values(Message message, const Exprs& exprs) {
  constexpr size_t max_values = 8;
  Message values;
  for (const Expr& expr : exprs) {
    for (const Var& var : find_all(expr, Op::variable)) {
      if (is_among(var, values.values) || values.values.size() == max_values) continue;
      values.text += (values.values.empty() ? "" : ", ") + var->name + " is {}";
      values.values.push_back(var);
    }
  }
  if (values.values.empty()) return message;
  message.text += " (" + values.text + ")";
  message.values.insert(message.values.end(), values.values.begin(), values.values.end());
  return message;
}

}  // namespace stridegen::lower
