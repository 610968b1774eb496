// Generates well-typed expressions whose subscripts stay in range.
#pragma once

#include <string>

#include "tests/fuzz/draft.h"

namespace stridegen::fuzz {

// For the expressions of one statement. It adds inputs to the kernel as it needs them.
class Expressions {
 public:
  // Nothing is read from `written`, or from its views.
  Expressions(Kernel& kernel, Indices indices, const Tensor* written = nullptr);

  std::string value(Scalar type, int depth);
  // A statement's whole value: often a reduction or a contraction, with a little work around it.
  std::string definition(Scalar type);
  // Joins a given operand to a random one.
  std::string combined_with(const std::string& operand, Scalar type);
  // In range without a guard.
  std::string subscript(const Dim& extent);

  [[nodiscard]] Stage stage_for(const Tensor& tensor) const;

 private:
  std::string leaf(Scalar type);
  std::string literal(Scalar type);
  std::string operand(Scalar type, int depth);
  std::string condition(int depth);
  std::string integer_operation(Scalar type, int depth);
  std::string float_operation(Scalar type, int depth);
  std::string conversion(Scalar type, int depth);
  std::string reduction(Scalar type, int depth);
  std::string contraction(Scalar type);
  std::string stencil(Scalar type);
  Index reduction_index(const Dim& extent, bool is_ragged);
  void enter(const Indices& ranges);

  std::string local_name(Scalar type, int depth);
  std::string list_item(Scalar type, int depth);
  std::string sorted_item(Scalar type, int depth);
  std::string sort_over(const std::string& reducer, const Index& index, Scalar key, int depth);

  std::string load(Scalar type);
  std::string read(Tensor& tensor, Scalar type);
  std::string read_new_input(Scalar type, const Indices& along);
  std::string table_entry(Scalar type);
  std::string fitting_subscript(const Dim& extent, Texts& used);
  std::string bounded_subscript(const Dim& extent);
  std::string wild_index();
  std::string risky_subscript(const Dim& extent);

  Kernel& kernel_;
  Program& program_;
  Choices& choices_;
  Indices indices_;  // the statement's own, then those of the open reductions
  size_t own_indices_;
  const Tensor* written_;
  int nested_subscripts_ = 0;
  int open_sorts_ = 0;
  std::vector<std::pair<std::string, Scalar>> locals_;  // of the open `let ... in`s
  std::vector<Indices> reductions_;
  std::vector<const Tensor*> sources_;
};

}  // namespace stridegen::fuzz
