// The result of checking an expression: a typed value, an untyped constant or a tensor. To "settle"
// a value is to give it a definite type, which converts an untyped constant.
#pragma once

#include <memory>
#include <optional>

#include "te/check/untyped.h"
#include "te/module.h"

namespace stridegen::te {

// A sum of 8- or 16-bit integers that may overflow.
struct NarrowSum {
  tir::Expr term;
  Span span;
};

// Exactly one of the first four is set.
struct Value {
  tir::Expr typed;
  UntypedPtr untyped;
  Tensor tensor;
  std::optional<tir::Scalar> type;  // a template's argument
  Span span;
  std::optional<NarrowSum> narrow_sum;  // one that the value is computed from
  std::optional<Span> wrapping;         // 8- or 16-bit arithmetic in it that may wrap

  [[nodiscard]] bool is_typed() const { return typed.defined(); }
};

Value typed_value(tir::Expr expr, Span span);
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
Value apply_reduction(tir::Reducer reducer, const tir::Ranges& ranges, const Value& term,
                      Span span);
tir::Expr as_condition(const Value& value, std::string_view what);
tir::Expr as_integer_expr(const Value& value, std::string_view what);

// For a message: how to give a typed value another type without getting a wrong number.
std::string cast_advice(const Value& value, tir::Scalar wanted);

}  // namespace stridegen::te
