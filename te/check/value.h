// What an expression means before its type is settled.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "te/module.h"

namespace stridegen::te {

// Made only of literals and consts: it takes the type that its place asks for.
struct Untyped {
  std::function<tir::Expr(tir::Scalar)> make;
  bool holds_float = false;
  bool is_literal = false;
  std::optional<tir::Wide> integer;  // its value, where it is an integer constant
  std::optional<Span> inexact;       // a division inside `integer` that left a remainder
  std::map<tir::Scalar, tir::Expr> made;
};

// Exactly one of the three is set.
struct Value {
  tir::Expr typed;
  std::shared_ptr<Untyped> untyped;
  Tensor tensor;
  Span span;

  [[nodiscard]] bool is_typed() const { return typed.defined(); }
};

Value typed_value(tir::Expr expr, Span span);
Value integer_value(tir::Wide value, Span span);
Value literal_value(const syntax::Node& literal, bool negated, Span span);
Value special_float(double value, Span span);  // inf or nan

// A typed value stays as it is; an untyped one takes `type`.
tir::Expr settle(const Value& value, tir::Scalar type);
// With no type asked for: i64, or f32 if it holds a float.
tir::Expr settle(const Value& value);

// The type of the typed operands of `what`, which must agree.
std::optional<tir::Scalar> common_type(const std::vector<Value>& operands, std::string_view what,
                                       Span span);

// The operators and built-in functions. All throw CompileError.
Value apply_operation(tir::Op op, const std::vector<Value>& operands, Span span);
Value apply_select(const Value& condition, const Value& if_true, const Value& if_false, Span span);
Value apply_cast(tir::Scalar type, const Value& value, Span span);
tir::Expr as_condition(const Value& value, std::string_view what);
tir::Expr as_integer_expr(const Value& value, std::string_view what);

}  // namespace stridegen::te
