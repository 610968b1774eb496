// Finds stored shapes by enumerating a layout's indices, and solves for each symbol by sampling the
// expression that binds it. Sharing no algebra with the compiler keeps the evaluator independent.
#include "te/evaluate/shapes.h"

#include <fmt/core.h>

#include <algorithm>

namespace stridegen::te::reference {
namespace {

// The layout's variables that one of its results uses, over their logical ranges.
tir::Ranges own_ranges(Frame& frame, const TensorInfo& tensor, const tir::Expr& result) {
  const tir::Exprs used = frame.unbound_in(result);
  tir::Ranges ranges;
  for (size_t axis = 0; axis < tensor.buffer->rank(); ++axis) {
    const tir::Var& index = tensor.layout->indices[axis];
    if (std::ranges::count(used, index) > 0) ranges.push_back({index, tensor.buffer->shape[axis]});
  }
  return ranges;
}

int64_t stored_extent(Frame& frame, const TensorInfo& tensor, size_t axis) {
  if (!tensor.layout) return frame.integer(tensor.buffer->shape[axis]);
  const tir::Expr& result = tensor.layout->stored[axis];
  if (result.op() == tir::Op::mod) return frame.integer(result[1]);
  int64_t extent = 0;
  frame.for_each_point(own_ranges(frame, tensor, result),
                       [&] { extent = std::max(extent, frame.integer(result) + 1); });
  return extent;
}

// A number in an argument's description, and what the declaration says that it should be.
struct Clue {
  tir::Exprs inputs;
  std::function<int64_t()> declared;
  int64_t actual;
  std::vector<int64_t> probes = {1, 2, 3, 4, 1000003};
  tir::Exprs own_indices = {};
};

Clue clue_from(Frame& frame, const tir::Expr& expr, int64_t actual) {
  return {{expr}, [&frame, expr] { return frame.integer(expr); }, actual};
}

Clue clue_from_extent(Frame& frame, const TensorInfo& tensor, size_t axis, int64_t actual) {
  if (!tensor.layout) return clue_from(frame, tensor.buffer->shape[axis], actual);
  const tir::Expr& result = tensor.layout->stored[axis];
  if (result.op() == tir::Op::mod) return clue_from(frame, result[1], actual);
  // Each probe walks the indices, so these are small, yet past the usual shifts.
  Clue clue = {{result},
               [&frame, &tensor, axis] { return stored_extent(frame, tensor, axis); },
               actual,
               {62, 63, 64, 65, 66, 131},
               tensor.layout->indices};
  for (const tir::Range& range : own_ranges(frame, tensor, result)) {
    clue.inputs.push_back(range.extent);
  }
  return clue;
}

// Binds the clue's one unbound symbol, if what is declared is a straight line in it.
bool solve(Frame& frame, const Clue& clue) {
  tir::Exprs unbound;
  for (const tir::Expr& input : clue.inputs) {
    for (const tir::Var& variable : frame.unbound_in(input)) {
      if (std::ranges::count(unbound, variable) + std::ranges::count(clue.own_indices, variable) ==
          0) {
        unbound.push_back(variable);
      }
    }
  }
  if (unbound.size() != 1) return false;
  const auto declared_at = [&](int64_t value) -> tir::Wide {
    frame.set(unbound[0], from_integer(value, tir::Scalar::i64));
    return clue.declared();
  };
  const int64_t first = clue.probes[0];
  const tir::Wide start = declared_at(first);
  const tir::Wide slope = declared_at(first + 1) - start;
  const bool is_line = slope != 0 && std::ranges::all_of(clue.probes, [&](int64_t probe) {
                         return declared_at(probe) == start + slope * (probe - first);
                       });
  if (!is_line) {
    frame.unset(unbound[0]);
    return false;
  }
  // An inexact solution fails the comparison of shapes afterwards.
  frame.set(unbound[0], from_integer(first + (clue.actual - start) / slope, tir::Scalar::i64));
  return true;
}

// In the order in which they bind.
std::vector<Clue> gather_clues(Frame& frame, const Kernel& kernel,
                               const std::vector<std::shared_ptr<Storage>>& tensors) {
  std::vector<Clue> shapes;
  std::vector<Clue> layouts;
  std::vector<Clue> checked;
  std::vector<Clue> unchecked;
  for (size_t at = 0; at < tensors.size(); ++at) {
    if (!tensors[at]) continue;
    const TensorInfo& tensor = *kernel.params[at].tensor;
    const Storage& given = *tensors[at];
    const bool is_empty = given.elements.empty();
    for (size_t axis = 0; axis < given.shape.size(); ++axis) {
      (tensor.layout ? layouts : shapes)
          .push_back(clue_from_extent(frame, tensor, axis, given.shape[axis]));
    }
    for (size_t axis = 0; axis < tensor.strides.size(); ++axis) {
      (is_empty || given.shape[axis] == 1 ? unchecked : checked)
          .push_back(clue_from(frame, tensor.strides[axis], given.strides[axis]));
    }
    if (tensor.elem_offset.defined()) {
      (is_empty ? unchecked : checked)
          .push_back(clue_from(frame, tensor.elem_offset, given.elem_offset));
    }
  }
  for (const auto* later : {&layouts, &checked, &unchecked}) {
    shapes.insert(shapes.end(), later->begin(), later->end());
  }
  return shapes;
}

}  // namespace

Shape stored_shape(Frame& frame, const TensorInfo& tensor) {
  Shape shape;
  for (size_t axis = 0; axis < tensor.stored_rank(); ++axis) {
    shape.push_back(stored_extent(frame, tensor, axis));
  }
  return shape;
}

Array make_array(Frame& frame, const TensorInfo& tensor, std::shared_ptr<Storage> storage) {
  Array array = {tensor.name(), frame.integers(tensor.buffer->shape), std::move(storage)};
  for (int64_t& extent : array.shape) extent = std::max<int64_t>(extent, 0);
  if (!tensor.layout) return array;

  const Array stored = {tensor.name(), array.storage->shape, array.storage};
  tir::Ranges ranges;
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    ranges.push_back({tensor.layout->indices[axis], tensor.buffer->shape[axis]});
  }
  frame.for_each_point(ranges, [&] {
    const Estimate& element = stored.at(frame.integers(tensor.layout->stored));
    array.offsets.push_back(&element - array.storage->elements.data());
  });
  return array;
}

void bind_symbols(Frame& frame, const Kernel& kernel,
                  const std::vector<std::shared_ptr<Storage>>& tensors) {
  const std::vector<Clue> clues = gather_clues(frame, kernel, tensors);
  while (std::ranges::any_of(clues, [&](const Clue& clue) { return solve(frame, clue); })) {
  }
  for (const tir::Var& symbol : kernel.symbols) {
    if (!frame.unbound_in(symbol).empty()) {
      refuse(Refusal::Cause::unsupported, fmt::format("no argument binds {}", symbol->name));
    }
  }
  for (size_t at = 0; at < tensors.size(); ++at) {
    if (!tensors[at]) continue;
    const TensorInfo& tensor = *kernel.params[at].tensor;
    const Shape declared = stored_shape(frame, tensor);
    if (declared != tensors[at]->shape) {
      refuse(Refusal::Cause::arguments,
             fmt::format("{} must have the shape {}, but has {}", tensor.name(),
                         to_string(declared), to_string(tensors[at]->shape)));
    }
  }
}

}  // namespace stridegen::te::reference
