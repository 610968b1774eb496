// One run of one kernel: the values of its variables and tensors, and expressions over them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "te/evaluate/evaluate.h"

namespace stridegen::te::reference {

using Shape = std::vector<int64_t>;

// Thrown, and caught by evaluate().
[[noreturn]] void refuse(Refusal::Cause cause, std::string message);

// Refuses a shape that is too large to evaluate.
int64_t element_count(const Shape& shape);
Shape row_major_strides(const Shape& shape);
std::string to_string(const Shape& shape);

// Calls `visit(index)` in row-major order.
template <class Visit>
void for_each_index(const Shape& shape, Visit&& visit) {
  Shape index(shape.size(), 0);
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0; index[axis] = 0) {
      if (++index[axis] < shape[axis]) break;
    }
  }
}

// A tensor's stored form. The elements are always a row-major copy; `strides` and `elem_offset`
// only say what a callee would see, as symbols may be bound from them.
struct Storage {
  tir::Scalar type = tir::Scalar::f32;
  Shape shape;
  std::vector<Estimate> elements;
  Shape strides;
  int64_t elem_offset = 0;
  bool may_be_copy = false;  // a copy would have normalised a bool's byte to 0 or 1
};

// A tensor as its kernel indexes it.
struct Array {
  std::string name;
  Shape shape;
  std::shared_ptr<Storage> storage;
  std::vector<int64_t> offsets;  // of each element in the storage; empty without a layout

  // Refuses an index that is out of range.
  [[nodiscard]] Estimate& at(std::span<const int64_t> index) const;
};

class Frame {
 public:
  struct Node;

  explicit Frame(tir::Device device);
  ~Frame();

  [[nodiscard]] tir::Device device() const { return device_; }

  void set(const tir::Var& variable, Estimate value);
  void set_index(const tir::Var& variable, Estimate value);  // for one that a range binds
  void unset(const tir::Var& variable);
  // The variables that `expr` needs and that have no value.
  tir::Exprs unbound_in(const tir::Expr& expr);

  // Values are remembered until a variable that they depend on changes, or a tensor is put.
  void put(const tir::Buffer& buffer, Array array);
  const Array& array(const tir::Buffer& buffer);

  // While a scan is being defined, its elements are of the compute type and nothing that depends on
  // them is rounded. Null for none.
  void carry(const tir::Buffer& scan) { carried_ = scan; }

  Estimate evaluate(const tir::Expr& expr);            // as it would be stored
  Estimate evaluate_unrounded(const tir::Expr& expr);  // in the compute type
  int64_t integer(const tir::Expr& expr);
  Shape integers(const tir::Exprs& exprs);

  // Calls `visit` with the variables at each point, in row-major order. Returns false, perhaps
  // early, if an extent is unknown.
  bool for_each_point(const tir::Ranges& ranges, const std::function<void()>& visit);

 private:
  Node& node_for(const tir::Expr& expr);
  Estimate value_of(Node& node);
  Estimate recompute(Node& node);
  Estimate operand_of(Node& node);
  Estimate cast(Node& node);
  Estimate load(Node& node);
  Estimate reduce(Node& node);
  Estimate sort(Node& node);
  bool iterate(std::span<Node* const> ranges, const std::function<void()>& visit);
  void assign(Node& variable, Estimate value);

  tir::Device device_;
  tir::Buffer carried_;
  uint64_t clock_ = 1;
  uint64_t memory_changed_ = 1;
  std::unordered_map<const tir::ExprNode*, std::unique_ptr<Node>> nodes_;
  std::unordered_map<uint64_t, std::unique_ptr<Node>> variables_;
  std::unordered_map<uint64_t, Array> arrays_;
};

}  // namespace stridegen::te::reference
