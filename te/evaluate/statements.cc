// Interprets each kind of statement, one element at a time. Views and slices are copied.
#include "te/evaluate/statements.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "te/evaluate/arithmetic.h"
#include "te/evaluate/running_sums.h"
#include "te/evaluate/shapes.h"

namespace stridegen::te::reference {
namespace {

using Cause = Refusal::Cause;
using tir::Scalar;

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
    // A scan's axes are the outer loops, in their order.
    tir::Ranges loops;
    for (const size_t axis : define.scan_axes) loops.push_back(define.ranges[axis]);
    // The loop along a downward axis counts the steps from its end.
    std::vector<std::pair<tir::Var, tir::Expr>> reversed;
    for (size_t i = 0; i < loops.size(); ++i) {
      if (std::ranges::count(define.downward_axes, define.scan_axes[i]) == 0) continue;
      const tir::Var step = tir::make_var("step", Scalar::i64);
      reversed.emplace_back(std::exchange(loops[i].var, step), loops[i].extent - 1 - step);
    }
    for (size_t axis = 0; axis < define.ranges.size(); ++axis) {
      if (std::ranges::count(define.scan_axes, axis) == 0) loops.push_back(define.ranges[axis]);
    }
    const tir::Exprs indices = tir::variables_of(define.ranges);
    const Scalar type = target.buffer->element;
    const bool carries = !define.scan_axes.empty() && tir::is_half(type);
    if (carries) frame_.carry(target.buffer);
    std::optional<RunningSums> sums;
    if (define.has_constant_lags && tir::is_float(type) && frame_.device() != tir::Device::cpu)
      sums.emplace(frame_, target.buffer);
    frame_.for_each_point(loops, [&] {
      for (const auto& [index, value] : reversed) frame_.set_index(index, frame_.evaluate(value));
      Estimate& element = array.at(frame_.integers(indices));
      const std::optional<Estimate> sum = sums ? sums->define(element, define.value) : std::nullopt;
      element = sum       ? *sum
                : carries ? frame_.evaluate_unrounded(define.value)
                          : frame_.evaluate(define.value);
    });
    if (carries) {
      frame_.carry(nullptr);
      for (Estimate& element : array.storage->elements) element = narrowed(element, type);
    }
    note_change(target);
  }

  void operator()(const Update& update) {
    const Array& array = frame_.array(update.target->buffer);
    const Scalar type = array.storage->type;
    std::map<Estimate*, Accumulator> accumulators;
    bool is_known = true;
    frame_.for_each_point(update.ranges, [&] {
      for (const tir::Expr& index : update.indices) is_known &= frame_.evaluate(index).is_known();
      if (!is_known) return;
      Estimate& element = array.at(frame_.integers(update.indices));
      if (!update.reducer) {
        element = frame_.evaluate(update.value);
        return;
      }
      const auto [entry, is_new] =
          accumulators.try_emplace(&element, *update.reducer, compute_type(type), frame_.device());
      if (is_new) entry->second.add(widened(element, type));
      entry->second.add(perhaps_rounded(frame_.evaluate_unrounded(update.value), type));
    });
    for (const auto& [element, accumulator] : accumulators)
      *element = narrowed(accumulator.result(), type);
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
    target.may_be_copy = source.may_be_copy;
    const bool shows_bool_bytes = source.type == Scalar::boolean && target.type != Scalar::boolean;
    int64_t byte = offset;
    for (Estimate& element : target.elements) {
      element = {};
      for (int64_t part = 0; part < size; ++part, ++byte) {
        const Estimate& from = source.elements[byte / source_size];
        element.bits |= (from.bits >> 8 * (byte % source_size) & 0xFF) << 8 * part;
        const bool is_same_element = source.type == target.type && offset % size == 0;
        if (from.error > 0) element.error = is_same_element ? from.error : Estimate::unbounded;
        if (shows_bool_bytes && source.may_be_copy && from.bits > 1)
          element.error = Estimate::unbounded;
      }
    }
  }

  void operator()(const Slice& slice) {
    const Array& source = frame_.array(slice.source->buffer);
    Shape first;
    Shape steps;
    Shape strides;
    int64_t elem_offset = source.storage->elem_offset;
    for (size_t at = 0; at < slice.axes.size(); ++at) {
      const Slice::Axis& axis = slice.axes[at];
      const int64_t start = frame_.integer(axis.start);
      const int64_t extent = source.shape[at];
      const int64_t stop = axis.stop.defined() ? frame_.integer(axis.stop) : start;
      const int64_t step = axis.stop.defined() ? frame_.integer(axis.step) : 1;
      // The ends of a reversed slice are one lower, and an index has no stop beyond it.
      const int64_t lowest = axis.stop.defined() && axis.is_reversed() ? -1 : 0;
      const int64_t highest = axis.stop.defined() ? extent + lowest : extent - 1;
      if (std::min(start, stop) < lowest || std::max(start, stop) > highest ||
          (lowest == 0 && step < 1)) {
        refuse(Cause::bounds,
               fmt::format("the slice {} leaves {}", slice.target->name(), source.name));
      }
      first.push_back(start);
      steps.push_back(step);
      if (slice.source->layout) continue;
      // Unsigned, as the stride of a unit axis may be anything.
      const auto stride = static_cast<uint64_t>(source.storage->strides[at]);
      elem_offset = static_cast<int64_t>(elem_offset + start * stride);
      if (axis.stop.defined()) strides.push_back(static_cast<int64_t>(step * stride));
    }
    Storage& storage = allocate(*slice.target);
    storage.elem_offset = elem_offset;
    storage.may_be_copy = source.storage->may_be_copy;
    if (!slice.source->layout) storage.strides = strides;
    const Array& target = frame_.array(slice.target->buffer);
    for_each_index(target.shape, [&](const Shape& index) {
      Shape source_index = first;
      size_t kept = 0;
      for (size_t at = 0; at < source_index.size(); ++at) {
        if (slice.axes[at].stop.defined()) source_index[at] += index[kept++] * steps[at];
      }
      target.at(index) = source.at(source_index);
    });
  }

  void operator()(const Ensure& ensure) {
    const Array& source = frame_.array(ensure.source->buffer);
    Storage& storage = allocate(*ensure.target);
    storage.may_be_copy = true;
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
  Storage& allocate(const TensorInfo& tensor) {
    Shape shape = stored_shape(frame_, tensor);
    for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 0);
    const auto storage = std::make_shared<Storage>(Storage{
        tensor.buffer->element, shape, std::vector<Estimate>(element_count(shape), unknown_value),
        row_major_strides(shape)});
    if (!tensor.strides.empty()) storage->strides = frame_.integers(tensor.strides);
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
    for (const int64_t offset : array.offsets) is_element[offset] = true;
    for (size_t offset = 0; offset < elements.size(); ++offset) {
      if (!is_element[offset]) elements[offset] = padding;
    }
  }

  void note_change(const TensorInfo& tensor) {
    frame_.put(tensor.buffer, frame_.array(tensor.buffer));
  }

  Frame& frame_;
};

}  // namespace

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

}  // namespace stridegen::te::reference
