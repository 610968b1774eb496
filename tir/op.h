// The operations of the IR and their properties, which come from the rows of operations.def.
// Ask these properties to classify an operation: the enumerators' order has no meaning.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stridegen::tir {

enum class Op : uint8_t {
#define STRIDEGEN_OPERATION(op, spelling, arity, operands, result, op_class, cost) op,
#include "stridegen/detail/operations.def"
};

// The types that an operation takes.
enum class OperandTypes : uint8_t {
  anything,
  numbers,  // integers and floats
  integers,
  bits,  // integers and bools
  floats,
  bools,
};

// Where the type of an operation's result comes from.
enum class ResultType : uint8_t {
  first,      // that of the first operand
  last,       // that of the last operand
  boolean,    // a bool for each lane
  widened,    // an integer twice as wide as the operands
  magnitude,  // an unsigned integer as wide as the operands
  given,      // whoever builds the node says
};

enum class OpClass : uint8_t {
  leaf,
  load,
  reduction,
  conversion,
  select,
  arithmetic,
  shift,
  bitwise,
  bit_count,  // the result runs from 0 to the width of the type
  comparison,
  logical,
  basic_float,    // most machines have an instruction for it
  math_function,  // expand_functions replaces it with a polynomial or a library call
  vector,         // builds a vector, or moves values between its lanes
  fixed_point,    // integer arithmetic that some machines have an instruction for
  machine,        // an instruction in terms of which legalization defines the language's operations
  overflow_test,
  entry,  // reads or compares the arguments' descriptors
};

struct OpInfo {
  Op op;
  std::string_view spelling;  // an operator's sign or a function's name
  int arity;                  // -1 where it varies
  OperandTypes operands;
  ResultType result;
  OpClass op_class;
  int cost;          // an estimate, in vector instructions
  bool is_function;  // the language calls it by its spelling
};

inline constexpr std::array operations = {
#define STRIDEGEN_OPERATION(op, spelling, arity, operands, result, op_class, cost)               \
  OpInfo{Op::op, spelling, arity, OperandTypes::operands, ResultType::result, OpClass::op_class, \
         cost,   false},
#define STRIDEGEN_FUNCTION(op, name, arity, operands, result, op_class, cost)                 \
  OpInfo{Op::op, #name, arity, OperandTypes::operands, ResultType::result, OpClass::op_class, \
         cost,   true},
#include "stridegen/detail/operations.def"
};

constexpr const OpInfo& info_of(Op op) { return operations[static_cast<size_t>(op)]; }

// Whether the operation is in one of the classes.
template <class... Classes>
constexpr bool has_class(Op op, Classes... classes) {
  return ((info_of(op).op_class == classes) || ...);
}

constexpr bool is_comparison(Op op) { return has_class(op, OpClass::comparison); }
constexpr bool is_math_function(Op op) { return has_class(op, OpClass::math_function); }
constexpr bool tests_overflow(Op op) { return has_class(op, OpClass::overflow_test); }

// The language's function with this name.
constexpr std::optional<Op> function_named(std::string_view name) {
  for (const OpInfo& row : operations) {
    if (row.is_function && row.spelling == name) return row.op;
  }
  return std::nullopt;
}

// The prefix operator (arity 1) or infix operator (arity 2) with this sign.
constexpr std::optional<Op> operator_named(std::string_view sign, int arity) {
  for (const OpInfo& row : operations) {
    if (row.spelling == sign && row.arity == arity) return row.op;
  }
  return std::nullopt;
}

// For a static_assert on a table of `op` rows: each operation that `needs_row` has exactly one.
template <class Rows, class Test>
constexpr bool has_one_row_for_each(const Rows& rows, Test needs_row) {
  for (const OpInfo& operation : operations) {
    int count = 0;
    for (const auto& row : rows) count += row.op == operation.op ? 1 : 0;
    if (count != (needs_row(operation) ? 1 : 0)) return false;
  }
  return true;
}

}  // namespace stridegen::tir
