#include "lower/contract/bind.h"

#include <fmt/format.h>

#include <algorithm>

#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// An equation between a declared extent, stride or offset and the value that the caller gives for
// it.
struct Equation {
  Expr declared;
  Expr given;
  Expr is_checked;  // where it is false, such as for an empty tensor, any value will do
};

// Solves the equation for the symbol, if `declared` is `a * symbol + b`. Otherwise undefined.
Expr solve(const Equation& equation, const Expr& symbol) try {
  const auto [factor, rest] = Polynomial::of(simplify(equation.declared)).split(symbol);
  if (factor.as_constant().value_or(0) == 0 || !rest.as_constant()) return {};
  return (equation.given - rest.to_expr()) / factor.to_expr();
} catch (const TooComplex&) {
  return {};
}

// In the order in which they bind symbols: shapes first, then strides and offsets.
std::vector<Equation> equations_of(const std::vector<Argument>& arguments) {
  std::vector<Equation> equations;
  for (const auto& [param, given] : arguments) {
    const StoredForm form = stored_form(*param, map_each(param->buffer->shape, as_exact), {});
    for (size_t axis = 0; axis < form.extents.size(); ++axis) {
      const StoredExtent& extent = form.extents[axis];
      const Expr& value = given.shape[axis];
      equations.push_back(
          {extent.if_occupied, value, is_true(extent.occupied) ? extent.occupied : ne(value, 0)});
    }
  }
  for (const auto& [param, given] : arguments) {
    for (size_t axis = 0; axis < param->strides.size(); ++axis) {
      equations.push_back({as_exact(param->strides[axis]), given.strides[axis],
                           given.has_elements() && ne(given.shape[axis], 1)});
    }
    if (param->elem_offset.defined()) {
      equations.push_back({as_exact(param->elem_offset),
                           given.byte_offset / bytes(param->buffer->element),
                           given.has_elements()});
    }
  }
  return equations;
}

std::string advice(const Frame& frame, const std::string& call) {
  return frame.context.empty() ? "" : "; pass " + call + " instead";
}

}  // namespace

void bind_symbols(const te::Kernel& kernel, const std::vector<Argument>& arguments,
                  bool as_variables, Frame& frame, Contract& contract) {
  const std::vector<Equation> equations = equations_of(arguments);
  for (const Var& symbol : kernel.symbols) {
    std::vector<std::pair<Expr, Expr>> choices;
    for (const Equation& equation : equations) {
      if (Expr value = solve(equation, cast(Scalar::index, symbol)); value.defined()) {
        choices.emplace_back(equation.is_checked, std::move(value));
      }
    }
    if (choices.empty()) {
      const auto user = std::ranges::find_if(arguments, [&](const Argument& each) {
        return std::ranges::any_of(each.param->buffer->shape,
                                   [&](const Expr& extent) { return contains(extent, symbol); });
      });
      fail(user != arguments.end() ? user->param->span : kernel.span,
           "nothing gives {0} its value: it must stand alone, or as a * {0} + b, in some stored "
           "shape, stride or offset, or be a parameter `{0}: i64`",
           symbol->name);
    }
    // The first equation that is checked in this call gives the value. If none is, an extent is 0,
    // since an empty layout could make it negative, and any other symbol takes the first equation's
    // value.
    const bool is_extent = std::ranges::any_of(arguments, [&](const Argument& each) {
      return is_among(symbol, each.param->buffer->shape);
    });
    Expr value = is_extent ? Expr(0) : choices[0].second;
    for (size_t i = choices.size(); i-- > 0;) {
      value = select(choices[i].first, choices[i].second, value);
    }
    value = as_variables ? contract.let(symbol->name, value) : simplify(value, contract.facts());
    frame.scalars[symbol] = cast(Scalar::i64, value);
  }
}

TensorBinding check_shape(const Argument& argument, const Frame& frame, Contract& contract,
                          Exprs& stored_shape) {
  const te::TensorInfo& param = *argument.param;
  const std::string subject = frame.context + param.name();
  TensorBinding binding;
  for (const Expr& extent : param.buffer->shape) {
    binding.shape.push_back(size_in(frame, extent, contract, param.span));
    contract.require(le(0, binding.shape.back()), Status::shape,
                     {fmt::format("{} has a negative extent on axis {}: {{}}", subject,
                                  binding.shape.size() - 1),
                      {binding.shape.back()}},
                     param.span);
  }
  const StoredForm form = stored_form(param, binding.shape, frame.scalars);
  binding.layout = form.layout;
  check_split_sizes(form, param, contract);
  const Exprs as_written = stored_form(param, map_each(param.buffer->shape, as_exact), {}).shape();
  stored_shape = simplify(form.shape(), contract.facts());
  for (size_t axis = 0; axis < stored_shape.size(); ++axis) {
    const Expr& extent = stored_shape[axis];
    const Expr& given = argument.given.shape[axis];
    const std::string formula = as_integer(extent) ? "" : to_string(as_written[axis]) + " = ";
    if (param.layout)
      contract.require_in_range(extent, "the stored shape of " + subject, param.span);
    const Message message = {fmt::format("{} must have extent {}{{}} on {}axis {}, but it has {{}}",
                                         subject, formula, param.layout ? "stored " : "", axis),
                             {extent, given}};
    // A DLTensor's raw fields are kept out of the facts, where they would only slow the prover
    // down.
    if (frame.context.empty()) {
      contract.check(eq(given, extent), Status::shape, message);
    } else {
      contract.require(eq(given, extent), Status::shape, message, param.span);
    }
    contract.require(le(0, extent), Status::shape, message, param.span);
  }
  return binding;
}

Exprs check_strides(const Argument& argument, const Exprs& stored_shape, Scope scope,
                    const Frame& frame, Contract& contract) {
  const te::TensorInfo& param = *argument.param;
  const Exprs& given = argument.given.strides;
  if (param.strided) return given;
  Exprs strides = compact_strides(stored_shape);
  for (size_t axis = 0; axis < param.strides.size(); ++axis) {
    strides[axis] = size_in(frame, param.strides[axis], contract, param.span);
  }

  // Each group of axes before a separator has a pitch of its own: the stride of its innermost axis
  // whose extent is not 1.
  const std::vector<int>& separators = param.buffer->separators;
  const size_t first_checked = scope == Scope::paged ? separators[0] : 0;
  for (size_t group = 0; scope == Scope::global && group < separators.size(); ++group) {
    const size_t begin = group == 0 ? 0 : separators[group - 1];
    const size_t end = separators[group];
    Expr pitch = 0;
    for (size_t axis = begin; axis < end; ++axis) {
      pitch = select(ne(stored_shape[axis], 1), given[axis], pitch);
    }
    if (frame.context.empty()) pitch = contract.let(param.name() + "_pitch", pitch);
    for (size_t axis = end; axis-- > begin; pitch = pitch * stored_shape[axis]) {
      strides[axis] = pitch;
    }
  }

  const char* kind = !param.strides.empty() ? "as declared"
                     : separators.empty()   ? "to be compact"
                                            : "to be compact between its axis separators";
  for (size_t axis = first_checked; axis < strides.size(); ++axis) {
    contract.require(
        eq(given[axis], strides[axis]), Status::stride,
        {fmt::format("{}{} must have stride {{}} on axis {}, {}, but it has {{}}{}", frame.context,
                     param.name(), axis, kind, advice(frame, "ensure_compact(...)")),
         {strides[axis], given[axis]}},
        param.span, all_positive(stored_shape) && ne(stored_shape[axis], 1));
  }
  return strides;
}

void check_offset(const Argument& argument, const Expr& has_elements, const Frame& frame,
                  Contract& contract) {
  const te::TensorInfo& param = *argument.param;
  const Descriptor& given = argument.given;
  const int size = bytes(param.buffer->element);
  const std::string subject = frame.context + param.name();
  const std::string hint = advice(
      frame, param.align_bytes == size ? "ensure_compact(...)"
                                       : fmt::format("ensure_aligned(..., {})", param.align_bytes));
  // An empty parameter's offset and address are taken as 0, so its checks need no exception, and
  // give facts that always hold.
  const Expr when = frame.context.empty() ? make_bool(true) : has_elements;

  const int64_t step = param.offset_factor * size;
  contract.require(
      eq(given.byte_offset % step, 0), Status::offset,
      {param.offset_factor == 1
           ? fmt::format(
                 "the byte_offset of {} must be whole elements of {} bytes, but it is {{}}{}",
                 subject, size, hint)
           : fmt::format("the offset of {} must be a multiple of {} elements ({} bytes), but its "
                         "byte_offset is {{}}{}",
                         subject, param.offset_factor, step, hint),
       {given.byte_offset}},
      param.span, when);
  if (param.elem_offset.defined()) {
    const Expr wanted = size_in(frame, param.elem_offset, contract, param.span);
    contract.require(
        eq(given.byte_offset, wanted * size), Status::offset,
        {fmt::format("{} must have element offset {{}}, but it has {{}}{}", subject, hint),
         {wanted, given.byte_offset / size}},
        param.span, has_elements);
  }
  const Expr excess = given.address % param.align_bytes;
  contract.require(
      eq(excess, 0), Status::align,
      {fmt::format("{0} must be aligned to {1} bytes, but its address is {{}} past a multiple of "
                   "{1}{2}",
                   subject, param.align_bytes, hint),
       {excess}},
      param.span, when);
}

}  // namespace stridegen::lower
