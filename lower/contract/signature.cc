#include "lower/contract/signature.h"

#include <fmt/format.h>

#include "lower/contract/exact.h"
#include "lower/contract/tensor_binding.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

std::string declaration_of(const te::TensorInfo& tensor) {
  const Buffer& buffer = tensor.buffer;
  const char* access = tensor.role == te::Role::output  ? "out "
                       : tensor.role == te::Role::inout ? "inout "
                                                        : "";
  std::string text = fmt::format("{}{}: {}[{}]", access, buffer->name, to_string(buffer->element),
                                 to_string(buffer->shape));
  if (tensor.strided) text += " strided";
  if (!tensor.strides.empty()) text += " strides(" + to_string(tensor.strides) + ")";
  if (tensor.elem_offset.defined()) text += " elem_offset(" + to_string(tensor.elem_offset) + ")";
  if (tensor.offset_factor != 1) text += fmt::format(" offset_factor({})", tensor.offset_factor);
  if (tensor.align_bytes != bytes(buffer->element)) {
    text += fmt::format(" align({})", tensor.align_bytes);
  }
  if (tensor.layout) {
    text += fmt::format(" layout({} -> {})", to_string(tensor.layout->indices),
                        to_string(tensor.layout->stored));
    if (tensor.role == te::Role::output) text += " pad_value(" + to_string(tensor.pad_value) + ")";
  }
  if (!buffer->separators.empty()) {
    text += fmt::format(" axis_separators({})", fmt::join(buffer->separators, ", "));
  }
  if (buffer->scope != Scope::global) text += " scope(" + to_string(buffer->scope) + ")";
  return text;
}

Param describe(const te::Operand& param, const Target& target) {
  if (!param.tensor) {
    const Scalar type = param.scalar.scalar();
    return {.name = param.scalar->name,
            .type = type,
            .declaration = param.scalar->name + ": " + to_string(type)};
  }
  const te::TensorInfo& tensor = *param.tensor;
  const Exprs logical = map_each(tensor.buffer->shape, as_exact);
  Facts natural;
  for (const Expr& extent : logical) natural = natural.with(le(0, extent));
  const Exprs stored = simplify(stored_form(tensor, logical, {}).shape(), natural);
  const Scope scope = scope_on(target, tensor);
  return {.name = tensor.name(),
          .kind = tensor.role == te::Role::input    ? ParamKind::in
                  : tensor.role == te::Role::output ? ParamKind::out
                                                    : ParamKind::inout,
          .type = tensor.buffer->element,
          .declaration = declaration_of(tensor),
          .logical_shape = logical,
          .stored_shape = stored,
          .physical_shape = physical_shape(stored, tensor.buffer->separators),
          .separators = tensor.buffer->separators,
          .scope = scope,
          .channels = channels_of(scope, stored),
          .strided = tensor.strided,
          .strides = tensor.strides,
          .elem_offset = tensor.elem_offset,
          .offset_factor = tensor.offset_factor,
          .align_bytes = tensor.align_bytes};
}

}  // namespace

Signature signature_of(const te::Kernel& kernel, const Target& target) {
  Signature signature = {.name = kernel.name};
  for (const te::Operand& param : kernel.params)
    signature.params.push_back(describe(param, target));
  return signature;
}

}  // namespace stridegen::lower
