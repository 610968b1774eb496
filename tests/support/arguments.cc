#include "tests/support/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <numeric>

#include "te/evaluate/frame.h"

namespace stridegen::test {
namespace {

using te::reference::Frame;

void set_variables(Frame& frame, const te::Kernel& kernel, const Sizes& sizes) {
  tir::Exprs variables = kernel.symbols;
  for (const te::Operand& param : kernel.params) {
    if (!param.tensor) variables.push_back(param.scalar);
  }
  for (const tir::Var& variable : variables) {
    for (const auto& [name, value] : sizes) {
      if (name == variable->name) frame.set(variable, te::from_integer(value, Scalar::i64));
    }
  }
}

// Compact inside each group of axes, with gaps of `gap` elements between the groups' rows.
Shape separated_strides(const Shape& shape, const std::vector<int>& separators, int64_t gap) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
    if (std::ranges::count(separators, axis) > 0) stride += gap;
  }
  return strides;
}

View make_view(Frame& frame, const te::TensorInfo& param, const Shape& shape, Form form, Data data,
               Random& random) {
  const tir::BufferInfo& buffer = *param.buffer;
  if (param.is_written()) form = static_cast<Form>(static_cast<int>(form) % writable_form_count);
  const int64_t aligned_step = std::max<int64_t>(param.align_bytes / tir::bytes(buffer.element), 1);
  const int64_t padding = static_cast<int>(form) % 3;

  Shape strides = strides_of(param.strided ? form : Form::compact, shape);
  if (!param.strides.empty()) strides = frame.integers(param.strides);
  if (buffer.scope == tir::Scope::paged) {
    const int64_t row = separated_strides(shape, {}, 0)[buffer.separators[0] - 1];
    strides = separated_strides(
        shape, buffer.separators,
        (aligned_step - row % aligned_step) % aligned_step + padding * aligned_step);
  } else if (!buffer.separators.empty()) {
    strides = separated_strides(shape, buffer.separators, padding);
  }

  // What an output held must not pass for a result.
  if (param.role == te::Role::output) data = Data::fine;
  if (!param.elem_offset.defined()) {
    return random_view(random, buffer.element, shape, strides, padding, data,
                       std::lcm(aligned_step, param.offset_factor));
  }
  const int64_t offset = frame.integer(param.elem_offset);
  View view = random_view(random, buffer.element, shape, strides, offset, data);
  if (view.byte_offset == offset * tir::bytes(buffer.element)) return view;
  return random_view(random, buffer.element, shape, strides_of(Form::compact, shape), offset, data);
}

Argument make_scalar(const tir::Var& param, const Sizes& sizes, Data data, Random& random) {
  for (const auto& [name, value] : sizes) {
    if (name == param->name) return value;
  }
  const te::Estimate value = random_value(random, param.scalar(), data);
  if (tir::is_float(param.scalar())) return te::to_real(value, param.scalar());
  return static_cast<int64_t>(te::to_integer(value, param.scalar()));
}

}  // namespace

Arguments make_arguments(const te::Kernel& kernel, const Sizes& sizes,
                         const std::vector<Form>& forms, Data data, Random& random) {
  const std::vector<Shape> shapes = te::stored_shapes(kernel, sizes);
  Frame frame(tir::Device::cpu);
  set_variables(frame, kernel, sizes);
  Arguments arguments;
  for (size_t at = 0; at < kernel.params.size(); ++at) {
    const te::Operand& param = kernel.params[at];
    arguments.push_back(param.tensor ? make_view(frame, *param.tensor, shapes[at],
                                                 forms[at % forms.size()], data, random)
                                     : make_scalar(param.scalar, sizes, data, random));
  }
  return arguments;
}

te::Evaluation evaluate(const te::Kernel& kernel, const Arguments& arguments, tir::Device device) {
  std::deque<DLTensor> tensors;
  std::vector<te::Argument> values;
  for (const Argument& argument : arguments) {
    if (const View* view = argument.view()) {
      values.emplace_back(&tensors.emplace_back(view->on_host()));
    } else if (const auto* real = std::get_if<double>(&argument.value)) {
      values.emplace_back(*real);
    } else {
      values.emplace_back(std::get<int64_t>(argument.value));
    }
  }
  return te::evaluate(kernel, values, device);
}

std::string describe(const te::Kernel& kernel, const Arguments& arguments) {
  constexpr size_t max_elements_shown = 12;
  std::string text;
  for (size_t at = 0; at < std::min(arguments.size(), kernel.params.size()); ++at) {
    const te::Operand& param = kernel.params[at];
    text += "  " + (param.tensor ? param.tensor->name() : param.scalar->name) + ": ";
    if (const View* view = arguments[at].view()) {
      text += view->describe();
      const auto count = static_cast<size_t>(te::reference::element_count(view->shape));
      if (count > 0 && count <= max_elements_shown && param.tensor &&
          param.tensor->role != te::Role::output) {
        text += " =";
        for (const te::Estimate& element : view->elements())
          text += " " + to_string(element, view->type);
      }
    } else if (const auto* real = std::get_if<double>(&arguments[at].value)) {
      text += fmt::format("{}", *real);
    } else {
      text += std::to_string(std::get<int64_t>(arguments[at].value));
    }
    text += "\n";
  }
  return text;
}

}  // namespace stridegen::test
