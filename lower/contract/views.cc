#include "lower/contract/views.h"

#include <algorithm>

#include "lower/contract/entry.h"
#include "lower/contract/prove_bounds.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

Expr is_compact(const Descriptor& descriptor) {
  const Exprs compact = compact_strides(descriptor.shape);
  Expr all = make_bool(true);
  for (size_t axis = 0; axis < compact.size(); ++axis) {
    all = all && (eq(descriptor.shape[axis], 1) || eq(descriptor.strides[axis], compact[axis]));
  }
  return all;
}

std::vector<Var> handles_of(const Buffer& buffer) {
  std::vector<Var> handles = buffer->aliases;
  handles.push_back(buffer->handle);
  return handles;
}

// A buffer that starts `bytes` after the handle of `parent`.
Buffer buffer_within(const Buffer& parent, BufferInfo info, const Expr& bytes,
                     GraphBuilder& builder) {
  const Expr offset = simplify(bytes, builder.contract.facts());
  builder.materialized.push_back(parent->handle);
  if (builder.target.is_gpu()) {
    info.handle = parent->handle;
    info.aliases = parent->aliases;
    info.elem_offset = simplify(offset / tir::bytes(info.element), builder.contract.facts());
  } else {
    info.handle = make_var(info.name, Scalar::handle);
    info.aliases = handles_of(parent);
    builder.graph.steps.emplace_back(
        Let{info.handle, apply(Op::advance, {parent->handle, offset})});
  }
  return make_buffer(info);
}

TensorBinding bind_whole(const Buffer& buffer, const Expr& byte_offset, const Expr& address) {
  return {.buffer = buffer,
          .shape = buffer->shape,
          .descriptor = Descriptor{buffer->shape, buffer->strides, byte_offset, address}};
}

}  // namespace

TensorBinding GraphBuilder::add_temporary(BufferInfo info, Span span) {
  const Exprs ranges = info.shape;
  info.shape = simplify(map_each(ranges, [](const Expr& extent) { return max(extent, 0); }),
                        contract.facts());
  // No index reaches an empty tensor, so its strides need not allow for negative ranges.
  info.strides = compact_strides(ranges);
  info.align_bytes = std::max({info.align_bytes, temporary_align_bytes, int64_t{cache_line}});
  info.channels = channels_of(info.scope, info.shape);
  contract.require_in_range(product(info.shape) * bytes(info.element), "the size of " + info.name,
                            span, all_positive(ranges));
  graph.temporaries.push_back(make_buffer(info));
  return bind_whole(graph.temporaries.back(), 0, 0);
}

TensorBinding GraphBuilder::add_strided_temporary(BufferInfo info, Span span) {
  info.shape = simplify(map_each(info.shape, [](const Expr& extent) { return max(extent, 0); }),
                        contract.facts());
  const Expr has_elements = all_positive(info.shape);
  Expr last = 0;
  for (size_t axis = 0; axis < info.rank(); ++axis) {
    const Expr& stride = info.strides[axis];
    contract.require(le(0, stride), Status::stride,
                     {"a stride of the intermediate " + info.name + " is negative: {}", {stride}},
                     span, has_elements);
    last = last + (info.shape[axis] - 1) * stride;
  }
  const Buffer memory = add_temporary({.name = info.name + "_memory",
                                       .element = info.element,
                                       .shape = {select(has_elements, last + 1, 0)},
                                       .align_bytes = info.align_bytes},
                                      span)
                            .buffer;
  info.align_bytes = memory->align_bytes;
  const Buffer buffer = buffer_within(memory, info, 0, *this);
  contract.require(
      elements_are_distinct(buffer), Status::overlap,
      with_values({"the strides of " + info.name + " may make two of its elements overlap"},
                  info.strides),
      span, has_elements);
  materialized.push_back(buffer->handle);
  return bind_whole(buffer, 0, 0);
}

TensorBinding GraphBuilder::add_copy(const TensorBinding& source, const std::string& name,
                                     int64_t align_bytes, const Expr& condition, Span span) {
  Exprs shape = source.shape;
  if (!shape.empty()) shape[0] = select(condition, shape[0], 0);
  TensorBinding copy = add_temporary(
      {.name = name, .element = source.buffer->element, .shape = shape, .align_bytes = align_bytes},
      span);
  Ranges axes;
  for (const Expr& extent : source.shape) {
    axes.push_back({make_var(fmt::format("i{}", axes.size())), extent});
  }
  graph.steps.emplace_back(
      Stage{.name = name,
            .target = copy.buffer,
            .axes = axes,
            .indices = variables_of(axes),
            .value = load(source.buffer, source.buffer_indices(variables_of(axes))),
            .condition = condition,
            .is_temporary = true,
            .span = span});
  materialized.push_back(copy.buffer->handle);
  return copy;
}

Expr GraphBuilder::first_byte(const TensorBinding& binding) {
  const Exprs origin(binding.window ? binding.window->logical.size() : binding.buffer->rank(), 0);
  return address_of(binding.buffer, binding.window ? binding.window->apply(origin) : origin) *
         bytes(binding.buffer->element);
}

TensorBinding bind_view(const te::View& view, Frame& frame, GraphBuilder& builder) {
  Contract& contract = builder.contract;
  const Span span = view.target->span;
  const std::string& name = view.target->name();
  const std::string subject = frame.context + "the view " + name;
  TensorBinding source = binding_of(view.source->buffer, frame);
  if (source.buffer->scope == Scope::table) {
    source = builder.add_copy(source, source.buffer->name, cache_line, make_bool(true), span);
  }
  const bool is_linear =
      source.descriptor && view.source->buffer->scope == Scope::global &&
      (view.source->buffer->separators.empty() || view.source->role == te::Role::intermediate);
  // A callee's own checks have shown its parameters to be compact.
  const bool is_declared_compact = view.source->role != te::Role::view;
  if (!is_linear || !(is_declared_compact || contract.facts()
                                                 .with(source.descriptor->has_elements())
                                                 .proves(is_compact(*source.descriptor)))) {
    fail(span, "{0} may not be compact, so it has no view; view ensure_compact({0}) instead",
         view.source->name());
  }

  BufferInfo info = {.name = name, .element = view.target->buffer->element};
  const int size = bytes(info.element);
  for (const Expr& extent : view.target->buffer->shape) {
    info.shape.push_back(size_in(frame, extent, contract, span));
    contract.require(le(0, info.shape.back()), Status::bounds,
                     {subject + " has a negative extent: {}", {info.shape.back()}}, span);
  }
  const Expr offset = size_in(frame, view.byte_offset, contract, span);
  const Expr wanted = product(info.shape) * size;
  const Descriptor& whole = *source.descriptor;
  const Expr available = product(whole.shape) * bytes(source.buffer->element);
  contract.require_in_range(wanted, "the size of " + subject, span, all_positive(info.shape));
  contract.require(le(0, offset) && le(offset + wanted, available), Status::bounds,
                   {fmt::format("{} takes {{}} bytes from byte {{}} on, but {} has {{}} bytes",
                                subject, view.source->name()),
                    {wanted, offset, available}},
                   span);
  const Expr address = whole.address + offset;
  contract.require(eq(address % size, 0), Status::align,
                   {fmt::format("{0} must be aligned to {1} bytes, but its address is {{}} past a "
                                "multiple of {1}",
                                subject, size),
                    {address % size}},
                   span, all_positive(info.shape));
  info.align_bytes = std::max<int64_t>(size, contract.facts().alignment(address, cache_line));
  builder.graph.notes.push_back(
      fmt::format("{} is a view of {}: no copy", name, view.source->name()));
  const Buffer buffer =
      buffer_within(source.buffer, info, GraphBuilder::first_byte(source) + offset, builder);
  return bind_whole(buffer, whole.byte_offset + offset, address);
}

TensorBinding bind_slice(const te::Slice& slice, Frame& frame, GraphBuilder& builder) {
  Contract& contract = builder.contract;
  const Span span = slice.target->span;
  const TensorBinding& source = binding_of(slice.source->buffer, frame);
  const bool has_strides =
      source.descriptor && !source.layout && source.buffer->scope == Scope::global;
  Descriptor descriptor = has_strides ? *source.descriptor : Descriptor();
  const Exprs source_strides = std::exchange(descriptor.strides, {});

  TensorBinding binding = {.buffer = source.buffer, .window = IndexMap()};
  Exprs indices;
  for (size_t axis = 0; axis < slice.axes.size(); ++axis) {
    const te::Slice::Axis& cut = slice.axes[axis];
    const Expr& stop = cut.stop;
    const Expr extent = simplify(max(source.shape[axis], 0), contract.facts());
    const Expr start = size_in(frame, cut.start, contract, span);
    const Expr end = stop.defined() ? size_in(frame, stop, contract, span) : start + 1;
    const Expr step = stop.defined() ? size_in(frame, cut.step, contract, span) : Expr(1);
    const bool is_reversed = stop.defined() && cut.is_reversed();
    const Expr low = is_reversed ? end + 1 : start;
    const Expr high = is_reversed ? start + 1 : end;
    if (as_integer(low).value_or(0) < 0 || as_integer(high).value_or(0) < 0) {
      fail(span, "the slice {} has a negative index, and those do not count from the end",
           slice.target->name());
    }
    const std::string subject = fmt::format("{}the slice {}", frame.context, slice.target->name());
    if (!is_reversed) {
      contract.require(lt(0, step), Status::bounds,
                       {subject + " needs a positive step, but it is {}", {step}}, span);
    }
    contract.require(le(0, low) && le(low, high) && le(high, extent), Status::bounds,
                     {fmt::format("{} takes {{}}:{{}} of axis {} of {}, whose extent is {{}}",
                                  subject, axis, slice.source->name()),
                      {start, end, extent}},
                     span);
    indices.push_back(start);
    if (has_strides) {
      const Expr skipped = start * source_strides[axis] * bytes(source.buffer->element);
      descriptor.byte_offset = descriptor.byte_offset + skipped;
      descriptor.address = descriptor.address + skipped;
    }
    if (!stop.defined()) continue;
    binding.shape.push_back(
        size_in(frame, slice.target->buffer->shape[binding.shape.size()], contract, span));
    binding.window->logical.push_back({make_var("i"), binding.shape.back()});
    indices.back() = start + binding.window->logical.back().var * step;
    if (has_strides) descriptor.strides.push_back(source_strides[axis] * step);
  }
  binding.window->stored = source.buffer_indices(indices);
  descriptor.shape = binding.shape;
  if (has_strides) binding.descriptor = descriptor;
  builder.graph.notes.push_back(
      fmt::format("{} is a slice of {}: no copy", slice.target->name(), slice.source->name()));
  return binding;
}

TensorBinding bind_ensure(const te::Ensure& ensure, Frame& frame, GraphBuilder& builder) {
  const Span span = ensure.target->span;
  const std::string& name = ensure.target->name();
  const int64_t align = ensure.target->align_bytes;
  const TensorBinding source = binding_of(ensure.source->buffer, frame);
  const Facts& facts = builder.contract.facts();
  BufferInfo info = {
      .name = name,
      .element = source.buffer->element,
      .shape = simplify(map_each(source.shape, [](const Expr& e) { return max(e, 0); }), facts),
      .align_bytes = align};

  Expr serves = make_bool(false);
  if (source.descriptor && !source.layout && source.buffer->scope == Scope::global) {
    const Descriptor& given = *source.descriptor;
    serves = is_compact(given) && eq(given.address % align, 0);
    // An extern on a device sees the real offset, which nothing can move.
    if (builder.target.is_gpu() && builder.calls_externs) {
      serves = serves && eq(GraphBuilder::first_byte(source), 0);
    }
    serves = simplify(serves, facts.with(given.has_elements()));
  }
  const std::string& from = ensure.source->name();
  builder.graph.notes.push_back(
      is_true(serves)    ? fmt::format("{} is {} itself: nothing to test or copy", name, from)
      : is_false(serves) ? fmt::format("{} is always a copy of {}", name, from)
                         : fmt::format("{} is {} with a moved pointer if {}, else a copy", name,
                                       from, to_string(serves)));
  if (is_false(serves)) return builder.add_copy(source, name, align, make_bool(true), span);

  const Buffer moved =
      buffer_within(source.buffer, info, GraphBuilder::first_byte(source), builder);
  if (!is_true(serves)) {
    const Buffer copy = builder.add_copy(source, name + "_copy", align, !serves, span).buffer;
    info.handle = make_var(name, Scalar::handle);
    info.aliases = handles_of(moved);
    info.aliases.push_back(copy->handle);
    info.elem_offset = select(serves, moved->elem_offset, 0);
    builder.graph.steps.emplace_back(Let{info.handle, select(serves, moved->handle, copy->handle)});
  }
  // The source is used only if it is aligned to `align`. A copy counts as address 0, since it meets
  // every callee's alignment.
  const Expr address = select(serves, source.descriptor->address / align * align, 0);
  return bind_whole(is_true(serves) ? moved : make_buffer(info), 0, address);
}

}  // namespace stridegen::lower
