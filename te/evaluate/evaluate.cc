#include "te/evaluate/evaluate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <stdexcept>

#include "te/evaluate/arithmetic.h"
#include "te/evaluate/frame.h"
#include "te/evaluate/shapes.h"

namespace stridegen::te {
namespace reference {
namespace {

using Cause = Refusal::Cause;
using tir::Scalar;

// One entry of each list for each parameter. A written tensor's storage is changed in place.
struct Arguments {
  std::vector<Estimate> scalars;
  std::vector<std::shared_ptr<Storage>> tensors;
};

void run(const Kernel& kernel, const Arguments& arguments, tir::Device device);

class Statements {
 public:
  explicit Statements(Frame& frame) : frame_(frame) {}

  void operator()(const Require& require) {
    if (frame_.evaluate(require.condition).bits == 0) refuse(Cause::require, "a require is false");
  }

  void operator()(const Declare& declare) { allocate(*declare.target); }

  void operator()(const Define& define) {
    const TensorInfo& target = *define.target;
    if (target.role == Role::intermediate) allocate(target);
    const Array& array = frame_.array(target.buffer);
    if (target.layout) fill_padding(target, array);
    // Row-major order also suits a scan, which reads at smaller indices along one axis.
    const tir::Exprs indices = variables(define.ranges);
    frame_.for_each_point(define.ranges, [&] {
      const Estimate value = as_stored(frame_.evaluate(define.value), target.buffer->element);
      array.at(frame_.integers(indices)) = value;
    });
    note_change(target);
  }

  void operator()(const Update& update) {
    const Array& array = frame_.array(update.target->buffer);
    const Scalar type = array.storage->type;
    std::map<Estimate*, Accumulator> totals;
    bool is_known = true;
    frame_.for_each_point(update.ranges, [&] {
      for (const tir::Expr& index : update.indices) is_known &= frame_.evaluate(index).is_known();
      if (!is_known) return;
      Estimate& element = array.at(frame_.integers(update.indices));
      const Estimate value = frame_.evaluate(update.value);
      if (!update.accumulates) {
        element = as_stored(value, type);
        return;
      }
      const auto [entry, is_new] =
          totals.try_emplace(&element, tir::Reducer::sum, type, frame_.device(), true);
      if (is_new) entry->second.add(element);
      entry->second.add(value);
    });
    for (const auto& [element, total] : totals) *element = as_stored(total.result(), type);
    if (!is_known) std::ranges::fill(array.storage->elements, unknown_value);
    note_change(*update.target);
  }

  void operator()(const View& view) {
    const Storage& source = *frame_.array(view.source->buffer).storage;
    const int64_t offset = frame_.integer(view.byte_offset);
    const int64_t source_size = tir::bytes(source.type);
    const int64_t size = tir::bytes(view.target->buffer->element);
    const Shape shape = stored_shape(frame_, *view.target);
    const int64_t available = std::ssize(source.elements) * source_size;
    tir::Wide needed = size;
    for (const int64_t extent : shape) needed = std::min<tir::Wide>(needed * extent, INT64_MAX);
    if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }) ||
        (needed > 0 && (offset < 0 || offset + needed > available))) {
      refuse(Cause::bounds, fmt::format("the view {} does not fit in {}", view.target->name(),
                                        view.source->name()));
    }
    Storage& target = allocate(*view.target);
    target.elem_offset = (source.elem_offset * source_size + offset) / size;
    int64_t byte = offset;
    for (Estimate& element : target.elements) {
      element = {};
      for (int64_t part = 0; part < size; ++part, ++byte) {
        const Estimate& from = source.elements[byte / source_size];
        element.bits |= (from.bits >> 8 * (byte % source_size) & 0xFF) << 8 * part;
        const bool is_same_element = source.type == target.type && offset % size == 0;
        if (from.error > 0) element.error = is_same_element ? from.error : Estimate::unbounded;
      }
    }
  }

  void operator()(const Slice& slice) {
    const Array& source = frame_.array(slice.source->buffer);
    Shape first;
    Shape strides;
    int64_t elem_offset = source.storage->elem_offset;
    for (size_t at = 0; at < slice.axes.size(); ++at) {
      const Slice::Axis& axis = slice.axes[at];
      const int64_t start = frame_.integer(axis.start);
      const int64_t extent = source.shape[at];
      const int64_t stop = axis.stop.defined() ? frame_.integer(axis.stop) : start;
      if (start < 0 || stop < 0 || std::max(start, stop) > extent - (axis.stop.defined() ? 0 : 1)) {
        refuse(Cause::bounds,
               fmt::format("the slice {} leaves {}", slice.target->name(), source.name));
      }
      first.push_back(start);
      if (slice.source->layout) continue;
      // Unsigned, as the stride of a unit axis may be anything.
      const auto stride = static_cast<uint64_t>(source.storage->strides[at]);
      elem_offset = static_cast<int64_t>(elem_offset + start * stride);
      if (axis.stop.defined()) strides.push_back(static_cast<int64_t>(axis.step * stride));
    }
    Storage& storage = allocate(*slice.target);
    storage.elem_offset = elem_offset;
    if (!slice.source->layout) storage.strides = strides;
    const Array& target = frame_.array(slice.target->buffer);
    for_each_index(target.shape, [&](const Shape& index) {
      Shape place = first;
      size_t kept = 0;
      for (size_t at = 0; at < place.size(); ++at) {
        if (slice.axes[at].stop.defined()) place[at] += index[kept++] * slice.axes[at].step;
      }
      target.at(index) = source.at(place);
    });
  }

  void operator()(const Ensure& ensure) {
    const Array& source = frame_.array(ensure.source->buffer);
    Storage& storage = allocate(*ensure.target);
    const Array& target = frame_.array(ensure.target->buffer);
    if (ensure.target->layout) storage.elements = source.storage->elements;
    for_each_index(target.shape, [&](const Shape& index) { target.at(index) = source.at(index); });
  }

  void operator()(const Call& call) {
    Arguments arguments;
    for (size_t at = 0; at < call.arguments.size(); ++at) {
      const Operand& given = call.arguments[at];
      arguments.scalars.push_back(given.tensor ? Estimate{} : frame_.evaluate(given.scalar));
      auto storage = given.tensor ? frame_.array(given.tensor->buffer).storage : nullptr;
      // An input keeps its values even where the callee runs in place.
      if (storage && !call.callee->params[at].tensor->is_written()) {
        storage = std::make_shared<Storage>(*storage);
      }
      arguments.tensors.push_back(storage);
    }
    run(*call.callee, arguments, frame_.device());
    for (const Operand& given : call.arguments) {
      if (given.tensor) note_change(*given.tensor);
    }
  }

 private:
  static tir::Exprs variables(const tir::Ranges& ranges) {
    tir::Exprs found;
    for (const tir::Range& range : ranges) found.push_back(range.var);
    return found;
  }

  Storage& allocate(const TensorInfo& tensor) {
    Shape shape = stored_shape(frame_, tensor);
    for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 0);
    const auto storage = std::make_shared<Storage>(Storage{
        tensor.buffer->element, shape, std::vector<Estimate>(element_count(shape), unknown_value),
        row_major_strides(shape)});
    frame_.put(tensor.buffer, make_array(frame_, tensor, storage));
    return *storage;
  }

  // Only an `out` buffer is promised anything in its padding.
  void fill_padding(const TensorInfo& tensor, const Array& array) {
    Estimate padding = unknown_value;
    if (tensor.role == Role::output) {
      padding = tensor.pad_value.defined() ? frame_.evaluate(tensor.pad_value) : Estimate{};
    }
    std::vector<Estimate>& elements = array.storage->elements;
    std::vector<bool> is_element(elements.size());
    for (const int64_t place : array.places) is_element[place] = true;
    for (size_t place = 0; place < elements.size(); ++place) {
      if (!is_element[place]) elements[place] = padding;
    }
  }

  void note_change(const TensorInfo& tensor) {
    frame_.put(tensor.buffer, frame_.array(tensor.buffer));
  }

  Frame& frame_;
};

void run(const Kernel& kernel, const Arguments& arguments, tir::Device device) {
  if (kernel.linkage != Linkage::defined) {
    refuse(Cause::unsupported, fmt::format("the extern {} cannot be evaluated", kernel.name));
  }
  Frame frame(device);
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    if (!kernel.params[at].tensor) frame.set(kernel.params[at].scalar, arguments.scalars[at]);
  }
  bind_symbols(frame, kernel, arguments.tensors);
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    if (const Tensor& tensor = kernel.params[at].tensor) {
      frame.put(tensor->buffer, make_array(frame, *tensor, arguments.tensors[at]));
    }
  }
  Statements statements(frame);
  // A `require` is a precondition, wherever it stands.
  for (const Statement& statement : kernel.body) {
    if (const auto* require = std::get_if<Require>(&statement)) statements(*require);
  }
  for (const Statement& statement : kernel.body) std::visit(statements, statement);
}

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
