#include "te/check/views.h"

#include <algorithm>

#include "te/check/attributes.h"
#include "tir/print.h"

namespace stridegen::te {
namespace {

using syntax::Kind;
using tir::Scalar;

Tensor make_view(const syntax::Name& name, Scalar element, tir::Exprs shape, Scope& scope) {
  return make_tensor(name, Role::view, element, std::move(shape), {}, scope);
}

Tensor tensor_argument(const syntax::Node& call, size_t min_arguments, size_t max_arguments,
                       const char* usage, Scope& scope) {
  if (call.operands.size() < min_arguments || call.operands.size() > max_arguments ||
      call.operands[0]->kind != Kind::name) {
    fail(call.span, "write {}", usage);
  }
  return scope.tensor_named({call.operands[0]->text, call.operands[0]->span});
}

// `start:stop:step` on an axis whose first subscript is `origin`. The result counts from 0.
Slice::Axis cut_of(const syntax::Node& cut, const tir::Expr& origin, const tir::Expr& extent,
                   Scope& scope) {
  const auto& parts = cut.operands;
  const auto constant = [](int value) { return tir::make_int(value, Scalar::i64); };
  Slice::Axis axis = {.step = parts[2] ? scope.size_of(parts[2], "a slice's step") : constant(1)};
  if (is_integer(axis.step, 0)) fail(parts[2]->span, "a slice's step cannot be 0");
  axis.start = parts[0]             ? scope.size_of(parts[0], "a slice's start") - origin
               : axis.is_reversed() ? extent - 1
                                    : constant(0);
  axis.stop = parts[1]             ? scope.size_of(parts[1], "a slice's stop") - origin
              : axis.is_reversed() ? constant(-1)
                                   : extent;
  const tir::Wide stop = parts[1] ? as_integer(axis.stop).value_or(0) : 0;
  if (stop == -1 && axis.is_reversed() && is_integer(origin, 0))
    fail(cut.span, "to run back to the first element, leave the stop out, as in `X[::-1]`");
  if (stop < 0 && is_integer(origin, 0)) {
    fail(cut.span, "a negative stop does not count from the end, so write `{} - {}`",
         to_string(extent), tir::to_string(-stop));
  }
  return axis;
}

}  // namespace

bool is_slice(const syntax::Node& node) {
  return node.kind == Kind::subscript &&
         std::ranges::any_of(node.operands,
                             [](const syntax::Expr& each) { return each->kind == Kind::slice; });
}

Slice check_slice(const syntax::Name& name, const Tensor& source,
                  const std::vector<syntax::Expr>& subscripts, Span span, Scope& scope) {
  const tir::Exprs& whole = source->buffer->shape;
  if (subscripts.size() != whole.size()) {
    fail(span, "{} has rank {}, but the number of subscripts is {}", source->name(), whole.size(),
         subscripts.size());
  }
  Slice slice = {.source = source};
  tir::Exprs shape;
  const tir::Expr zero = tir::make_int(0, Scalar::i64);
  for (const syntax::Expr& subscript : subscripts) {
    const size_t position = slice.axes.size();
    const tir::Expr& origin = source->origin.empty() ? zero : source->origin[position];
    if (subscript->kind != Kind::slice) {
      slice.axes.push_back({.start = scope.size_of(subscript, "a slice's index") - origin});
      continue;
    }
    // The range of an intermediate may be negative, and is then empty.
    const tir::Expr extent =
        source->role == Role::intermediate ? max(whole[position], zero) : whole[position];
    const Slice::Axis axis = cut_of(*subscript, origin, extent, scope);
    const tir::Expr length = axis.is_reversed() ? axis.start - axis.stop : axis.stop - axis.start;
    if (as_integer(length).value_or(0) < 0)
      fail(subscript->span, "this slice of {} stops before it starts", source->name());
    const tir::Expr distance = axis.is_reversed() ? -axis.step : axis.step;
    shape.push_back(is_integer(distance, 1) ? length : (length - 1) / distance + 1);
    slice.axes.push_back(axis);
  }
  slice.target = make_view(name, source->buffer->element, shape, scope);
  return slice;
}

View check_view(const syntax::Name& name, const syntax::Node& call, Scope& scope) {
  const char* usage = "view(tensor, type[shape]) or view(tensor, type[shape], bytes)";
  View view = {.source = tensor_argument(call, 2, 3, usage, scope)};
  const syntax::Node& form = *call.operands[1];
  if (form.kind != Kind::subscript) fail(form.span, "write {}", usage);
  const Scalar element = scope.type_named({form.text, form.span});
  view.target = make_view(name, element, shape_of(form.operands, scope), scope);
  view.byte_offset = call.operands.size() == 3 ? scope.size_of(call.operands[2], "a view's offset")
                                               : tir::make_int(0, Scalar::i64);
  if (view.source->strided || !view.source->strides.empty()) {
    fail(call.span, "{0} may not be compact, so it has no view; view ensure_compact({0}) instead",
         view.source->name());
  }
  return view;
}

Ensure check_ensure(const syntax::Name& name, const syntax::Node& call, Scope& scope) {
  const bool aligns = call.text == "ensure_aligned";
  const Tensor source = aligns ? tensor_argument(call, 2, 2, "ensure_aligned(tensor, bytes)", scope)
                               : tensor_argument(call, 1, 1, "ensure_compact(tensor)", scope);
  TensorInfo target = *make_view(name, source->buffer->element, source->buffer->shape, scope);
  target.origin = source->origin;
  if (aligns) {
    target.align_bytes =
        std::max(target.align_bytes, alignment_of(call.operands[1], name.text, scope));
  }
  return {std::make_shared<const TensorInfo>(target), source};
}

tir::Exprs source_indices(const Slice& slice, const tir::Exprs& indices) {
  tir::Exprs in_source;
  auto index = indices.begin();
  for (const auto& [start, stop, step] : slice.axes)
    in_source.push_back(stop.defined() ? start + *index++ * step : start);
  return in_source;
}

}  // namespace stridegen::te
