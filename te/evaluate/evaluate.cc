// The evaluator's boundary with DLTensors: copies the arguments into its own storage, runs the
// kernel, and compares a compiled kernel's output with the result.
#include "te/evaluate/evaluate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "te/evaluate/arithmetic.h"
#include "te/evaluate/shapes.h"
#include "te/evaluate/statements.h"

namespace stridegen::te {
namespace reference {
namespace {

using Cause = Refusal::Cause;
using tir::Scalar;

// `paged_axes` leading axes choose a row from a table of pointers.
Storage read_tensor(const DLTensor& tensor, Scalar type, size_t paged_axes) {
  const int64_t size = tir::bytes(type);
  Storage storage = {type, Shape(tensor.shape, tensor.shape + tensor.ndim)};
  storage.strides = tensor.strides != nullptr && paged_axes == 0
                        ? Shape(tensor.strides, tensor.strides + tensor.ndim)
                        : row_major_strides(storage.shape);
  storage.elem_offset = static_cast<int64_t>(tensor.byte_offset) / size;
  storage.elements.reserve(element_count(storage.shape));
  for_each_index(storage.shape, [&](const Shape& index) {
    int64_t row = 0;
    int64_t position = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (axis < paged_axes) {
        row = row * storage.shape[axis] + index[axis];
      } else {
        position += index[axis] * storage.strides[axis];
      }
    }
    const void* start = paged_axes > 0 ? static_cast<void* const*>(tensor.data)[row] : tensor.data;
    Estimate element;
    std::memcpy(&element.bits,
                static_cast<const char*>(start) + tensor.byte_offset + position * size, size);
    storage.elements.push_back(element);
  });
  return storage;
}

bool has_type(const DLTensor& tensor, Scalar type) {
  return tensor.dtype.code == tir::type_code(type) && tensor.dtype.bits == tir::bits(type) &&
         tensor.dtype.lanes == 1;
}

std::shared_ptr<Storage> tensor_argument(const TensorInfo& param, const Argument& argument) {
  const auto* const* given = std::get_if<const DLTensor*>(&argument);
  const Scalar type = param.buffer->element;
  if (given == nullptr || *given == nullptr || !has_type(**given, type) ||
      static_cast<size_t>((*given)->ndim) != param.stored_rank() ||
      std::any_of((*given)->shape, (*given)->shape + (*given)->ndim,
                  [](int64_t extent) { return extent < 0; })) {
    refuse(Cause::arguments, fmt::format("{} must be a tensor of {} with rank {}", param.name(),
                                         tir::to_string(type), param.stored_rank()));
  }
  const bool is_paged =
      param.buffer->scope == tir::Scope::paged && (*given)->device.device_type == kDLExtDev;
  return std::make_shared<Storage>(
      read_tensor(**given, type, is_paged ? param.buffer->separators.at(0) : 0));
}

Estimate scalar_argument(const tir::Var& param, const Argument& argument) {
  const Scalar type = param.scalar();
  const auto* integer = std::get_if<int64_t>(&argument);
  const auto* real = std::get_if<double>(&argument);
  if (tir::is_float(type) && real != nullptr) return from_real(*real, type);
  if (tir::is_float(type) && integer != nullptr) return from_real(*integer, type);
  if (integer != nullptr) {
    const Estimate value = from_integer(*integer, type);
    if (static_cast<int64_t>(to_integer(value, type)) == *integer) return value;
  }
  refuse(Cause::arguments,
         fmt::format("{} must be a scalar that fits {}", param->name, tir::to_string(type)));
}

std::vector<Output> outputs_of(const Kernel& kernel, const std::vector<Argument>& given,
                               tir::Device device) {
  if (given.size() != kernel.params.size()) {
    refuse(Cause::arguments, fmt::format("the number of arguments must be {}, but is {}",
                                         kernel.params.size(), given.size()));
  }
  Arguments arguments;
  for (size_t at = 0; at < given.size(); ++at) {
    const Operand& param = kernel.params[at];
    arguments.scalars.push_back(param.tensor ? Estimate{}
                                             : scalar_argument(param.scalar, given[at]));
    arguments.tensors.push_back(param.tensor ? tensor_argument(*param.tensor, given[at]) : nullptr);
  }
  run(kernel, arguments, device);
  std::vector<Output> outputs;
  for (size_t at = 0; at < given.size(); ++at) {
    const Tensor& tensor = kernel.params[at].tensor;
    if (!tensor || !tensor->is_written()) continue;
    Storage& storage = *arguments.tensors[at];
    outputs.push_back(
        {at, tensor->name(), storage.type, storage.shape, std::move(storage.elements)});
  }
  return outputs;
}

}  // namespace
}  // namespace reference

Evaluation evaluate(const Kernel& kernel, const std::vector<Argument>& arguments,
                    tir::Device device) {
  try {
    return {.outputs = reference::outputs_of(kernel, arguments, device)};
  } catch (const Refusal& refusal) {
    return {.refusal = Refusal{refusal.cause, kernel.name + ": " + refusal.message}};
  }
}

std::optional<std::string> compare(const Output& expected, const DLTensor& got) {
  if (!reference::has_type(got, expected.type) ||
      !std::ranges::equal(expected.shape, std::span(got.shape, got.ndim))) {
    return fmt::format("{} should be {}{}", expected.name, tir::to_string(expected.type),
                       reference::to_string(expected.shape));
  }
  const std::vector<Estimate> found = reference::read_tensor(got, expected.type, 0).elements;
  std::string first;
  size_t position = 0;
  size_t wrong = 0;
  reference::for_each_index(expected.shape, [&](const reference::Shape& index) {
    const Estimate wanted = expected.elements[position];
    if (!allows(wanted, found[position], expected.type) && wrong++ == 0) {
      first =
          fmt::format("{}{} is {}, but should be {}", expected.name, reference::to_string(index),
                      to_string(found[position], expected.type), to_string(wanted, expected.type));
    }
    ++position;
  });
  if (wrong == 0) return std::nullopt;
  return fmt::format("{} ({} of {} elements differ)", first, wrong, found.size());
}

std::vector<std::vector<int64_t>> stored_shapes(
    const Kernel& kernel, const std::vector<std::pair<std::string, int64_t>>& values) {
  reference::Frame frame(tir::Device::cpu);
  tir::Exprs variables = kernel.symbols;
  for (const Operand& param : kernel.params) {
    if (!param.tensor && !tir::is_float(param.scalar.scalar())) variables.push_back(param.scalar);
  }
  for (const tir::Var& variable : variables) {
    for (const auto& [name, value] : values) {
      if (name == variable->name) frame.set(variable, from_integer(value, variable.scalar()));
    }
  }
  std::vector<std::vector<int64_t>> shapes;
  for (const Operand& param : kernel.params) {
    shapes.emplace_back();
    if (!param.tensor) continue;
    tir::Exprs needed = param.tensor->buffer->shape;
    const Layout layout = param.tensor->layout.value_or(Layout{});
    needed.insert(needed.end(), layout.stored.begin(), layout.stored.end());
    for (const tir::Expr& expr : needed) {
      for (const tir::Var& variable : frame.unbound_in(expr)) {
        if (std::ranges::count(layout.indices, variable) > 0) continue;
        throw std::invalid_argument(fmt::format("the shape of {} needs a value for {}",
                                                param.tensor->name(), variable->name));
      }
    }
    shapes.back() = reference::stored_shape(frame, *param.tensor);
  }
  return shapes;
}

}  // namespace stridegen::te
