// Values made only of literals and consts. Their arithmetic is exact for integers and in f64 for
// floats, and the result is converted once, to the type that it meets.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tir/arith/interval.h"

namespace stridegen::te {

struct Untyped;
using UntypedPtr = std::shared_ptr<const Untyped>;

struct Untyped {
  struct Integer {
    tir::Wide value = 0;
    bool is_mask = false;  // it came from ~, so its leading ones stand for any number of them
  };
  struct Real {
    long double value = 0;  // an f64, unless that would overflow or underflow
    std::string literal;    // as written, if nothing was computed from it
  };
  // A select between untyped values. Operations on it are done on each side.
  struct Choice {
    tir::Expr condition;
    UntypedPtr if_true;
    UntypedPtr if_false;
  };
  // Arithmetic on too many selects to list its outcomes, which is left to run time.
  struct Deferred {
    tir::Op op = tir::Op::select;
    tir::Expr condition;  // of a select
    std::vector<UntypedPtr> operands;
  };

  std::variant<Integer, Real, Choice, Deferred> form;
  Span span;
  bool holds_float = false;
  std::optional<Span> inexact;  // an integer division in it that left a remainder
  int outcomes = 1;
  int depth = 1;
  tir::ValueRange range;  // of an integer
  tir::ValueRange hull;   // of an integer, and of all that it is computed from at run time

  [[nodiscard]] const Integer* integer() const { return std::get_if<Integer>(&form); }
};

// All of these throw CompileError.
UntypedPtr untyped_integer(tir::Wide value, Span span);
UntypedPtr untyped_real(long double value, std::string literal, Span span);
UntypedPtr untyped_select(const tir::Expr& condition, const UntypedPtr& if_true,
                          const UntypedPtr& if_false, Span span);
// For an operation that gives a number. It is done on floats if `as_floats`.
UntypedPtr untyped_operation(tir::Op op, const std::vector<UntypedPtr>& operands, bool as_floats,
                             Span span);
// For a comparison or isnan.
tir::Expr untyped_test(tir::Op op, const std::vector<UntypedPtr>& operands);

// The same value, with the conditions of its selects changed.
UntypedPtr map_conditions(const UntypedPtr& value, const tir::ExprFunction& change);

// Where an untyped value stands, which decides what fits.
enum class Use : uint8_t {
  value,       // it must be a value of the type
  operand,     // the same, but beside an f16 or a bf16 it is held in f32
  comparison,  // beside an f16 or a bf16 it is rounded, unless it would become 0 or infinite
  bits,        // an operand of &, | or ^, which may be written with either sign
  cast,        // an integer may have either sign, and a float is rounded toward zero
};
tir::Expr convert(const UntypedPtr& value, tir::Scalar type, Use use);

}  // namespace stridegen::te
