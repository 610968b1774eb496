// The IR as text. Expressions of the language come out in the language's own syntax.
#pragma once

#include <map>
#include <string>

#include "tir/program.h"

namespace stridegen::tir {

// Gives each variable a unique name: its own, with a suffix if that is taken.
class Names {
 public:
  std::string of(const Var& var);
  std::string fresh(const std::string& wanted);

 private:
  ExprMap<std::string> given_;
  std::map<std::string, int> taken_;  // and the last suffix tried for each
};

// Prints expressions over one set of names.
class ExprText {
 public:
  // `context` is the precedence of the enclosing operator, which decides on parentheses.
  std::string of(const Expr& expr, int context = 0);
  std::string list(const Exprs& exprs);
  std::string access(const Buffer& buffer, const Exprs& indices, const Expr& predicate);
  // Names the shared subexpressions, so that the text is linear in the size of the DAG and need not
  // be cut short. Returns each name with the text of its value.
  std::vector<std::pair<std::string, std::string>> name_shared_parts(const Exprs& roots);

 private:
  std::string field_text(const Expr& expr);
  std::string reduction(const Expr& expr);

  Names names_;
  ExprMap<std::string> shared_;
  int64_t nodes_left_ = 200;
};

// For messages: cut short if very long.
std::string to_string(const Expr& expr);
std::string to_string(const Exprs& exprs);  // separated by commas
std::string to_string(const Stmt& stmt);
std::string to_string(const Function& function);
std::string to_string(const Kernel& kernel);
std::string to_string(Status status);  // SG_ERR_SHAPE
std::string to_string(LoopKind kind);
std::string to_string(Op op);  // an operator's sign or a function's name
std::string to_string(Reducer reducer);
std::string to_string(Scope scope);
// The shortest text that reads back as this value of this type, with a point or an exponent.
std::string float_text(double value, Scalar type);

}  // namespace stridegen::tir
