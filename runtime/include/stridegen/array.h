// sg::Array: a reference-counted tensor on any device, whose views cost no copy. C++17, on top of
// the C functions of <stridegen/runtime.h>. Failures throw sg::Error.
#ifndef STRIDEGEN_ARRAY_H_
#define STRIDEGEN_ARRAY_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "detail/recursive_mutex.h"
#include "detail/tensor_view.h"
#include "runtime.h"

namespace sg {

// The kind of memory that a new array gets. By default it is compact.
class Form {
 public:
  Form() = default;
  // As `axis_separators(separators...) scope(scope)`, where scope is an SG_SCOPE_*.
  static Form separated(std::vector<int32_t> separators, int scope = SG_SCOPE_GLOBAL) {
    Form form;
    form.separators_ = std::move(separators);
    form.scope_ = scope;
    return form;
  }
  static Form for_use_as(const sg_param& param) {
    Form form;
    form.param_ = &param;
    form.scope_ = param.scope;
    return form;
  }
  static Form for_use_as(const sg_signature* kernel, const char* name) {
    const sg_param* param = sg_find_param(kernel, name);
    if (param == nullptr) detail::fail(SG_ERR_ARGS, kernel->name, " has no parameter ", name);
    return for_use_as(*param);
  }

 private:
  friend class Array;

  const sg_param* param_ = nullptr;
  std::vector<int32_t> separators_;
  int scope_ = SG_SCOPE_GLOBAL;
};

// A handle: copies of it are the same array, and `const` does not protect the elements.
// An array over read-only memory does.
class Array {
 public:
  // ---- New arrays ----

  // The elements are not initialised.
  Array(const Context& ctx, const Shape& shape, DLDataType dtype, const Form& form = {}) {
    const auto owner =
        form.param_ != nullptr
            ? std::make_shared<Tensor>(ctx, shape, dtype, form.param_)
            : std::make_shared<Tensor>(ctx, shape, dtype, form.scope_, form.separators_);
    const bool linear =
        form.scope_ == SG_SCOPE_GLOBAL || (form.scope_ == SG_SCOPE_TEXTURE && ctx.is_cpu());
    state_ = std::make_shared<State>(State{ctx, owner, **owner, linear, nullptr});
  }

  static Array upload(const Context& ctx, const TensorView& source, const Form& form = {}) {
    Array array(ctx, source.shape_, source.tensor_.dtype, form);
    array.copy_from(source);
    return array;
  }

  // Takes the values now, and leaves the kind of memory to the kernels that it is passed to.
  static Array deferred(const Context& ctx, const TensorView& source) {
    const DLDataType dtype = source.tensor_.dtype;
    Array array =
        ctx.is_cpu() ? Array(ctx, source.shape_, dtype) : on_heap(ctx, source.shape_, dtype);
    array.copy_from(source);
    array.state_->deferred = std::make_shared<detail::RecursiveMutex>();
    return array;
  }

  // Memory of the context's device, with no copy. `owner` lives as long as the array or any view.
  // The array is read-only if the view is.
  static Array borrow(const Context& ctx, const TensorView& view,
                      std::shared_ptr<const void> owner = nullptr) {
    const DLTensor& tensor = view.tensor_;
    const sg_context& head = *ctx.get();
    const bool paged = ctx.is_cpu() && tensor.device.device_type == kDLExtDev;
    const bool reachable = ctx.is_cpu() ? paged || is_host_memory(tensor.device)
                                        : tensor.device.device_type == head.device_type &&
                                              tensor.device.device_id == head.device_id;
    if (!reachable) {
      detail::fail(SG_ERR_DEVICE, "the context is on device type ", head.device_type, ", id ",
                   head.device_id, ", but the tensor is on type ",
                   static_cast<int>(tensor.device.device_type), ", id ", tensor.device.device_id);
    }
    sg_memory_info memory{};
    if (!ctx.is_cpu() && detail::product(view.shape_) > 0) {
      ctx.check(head.services->describe_memory(ctx, "Array", "the tensor", tensor.data, &memory));
    }
    const bool linear = !paged && memory.kind == SG_MEMORY_BUFFER;
    return Array(State{ctx, std::move(owner), view, linear, nullptr});
  }

  // Takes ownership, even if it throws.
  static Array from_dlpack(const Context& ctx, DLManagedTensor* managed) {
    if (managed == nullptr) detail::fail(SG_ERR_NULL, "the DLManagedTensor is NULL");
    const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* self) {
      if (self->deleter != nullptr) self->deleter(self);
    });
    return borrow(ctx, managed->dl_tensor, owner);
  }

  // Waits for the device. The storage lives until the receiver calls the deleter.
  [[nodiscard]] DLManagedTensor* to_dlpack() const {
    if (is_read_only()) {
      detail::fail(SG_ERR_ARGS, "the array is read-only, which a DLManagedTensor cannot say; ",
                   "call detach first");
    }
    struct Export {
      DLManagedTensor managed;
      Array array;
    };
    const Array shared = materialized();
    context().sync();
    auto* exported = new Export{{shared.tensor(), nullptr, nullptr}, shared};
    exported->managed.manager_ctx = exported;
    exported->managed.deleter = [](DLManagedTensor* self) {
      delete static_cast<Export*>(self->manager_ctx);
    };
    return &exported->managed;
  }

  // ---- Properties ----

  const Context& context() const noexcept { return state_->ctx; }
  const Shape& shape() const noexcept { return state_->view.shape_; }
  DLDataType dtype() const noexcept { return stored().dtype; }
  int64_t size() const { return detail::product(shape()); }
  int64_t bytes() const { return detail::product(shape(), detail::element_bytes(dtype())); }
  // Such an array and its views are inputs only. Copies of its elements can be written.
  bool is_read_only() const noexcept { return state_->view.read_only_; }
  // Whether it is deferred and not yet on its device.
  bool holds_snapshot() const noexcept {
    const auto lock = lock_storage();
    return on_host() && !context().is_cpu();
  }

  // For C calls. A snapshot is placed in a compact buffer; a later move changes the result.
  const DLTensor& tensor() const {
    const auto lock = lock_storage();
    if (holds_snapshot()) move_to({});
    return stored();
  }

  // Row-major in ordinary memory: not an image, and not paged.
  bool is_compact() const {
    const auto lock = lock_storage();
    if (size() == 0) return state_->linear;
    const Shape compact = detail::compact_strides(shape());
    for (size_t axis = 0; axis < compact.size(); ++axis) {
      if (shape()[axis] > 1 && stored().strides[axis] != compact[axis]) return false;
    }
    return state_->linear;
  }

  // Of the first element. On a device `data` is a handle, so only byte_offset counts.
  bool is_aligned(int64_t align_bytes) const {
    if (align_bytes <= 0 || (align_bytes & (align_bytes - 1)) != 0) {
      detail::fail(SG_ERR_ARGS, "an alignment must be a power of two, but is ", align_bytes);
    }
    if (size() == 0) return true;
    const auto lock = lock_storage();
    if (stored().device.device_type == kDLExtDev) return false;
    const auto base = context().is_cpu() ? reinterpret_cast<uintptr_t>(stored().data) : 0;
    return (base + stored().byte_offset) % static_cast<uint64_t>(align_bytes) == 0;
  }

  // ---- Views, which share the storage and keep it alive ----

  // The same elements, as an input only.
  [[nodiscard]] Array as_read_only() const {
    Array same = materialized();
    same.state_->view.read_only_ = true;
    return same;
  }

  // This compact array's bytes from `byte_offset` on, with another shape and type.
  [[nodiscard]] Array view(const Shape& new_shape, DLDataType new_dtype,
                           int64_t byte_offset = 0) const {
    const Array parent = linear_view();
    if (!parent.is_compact()) {
      detail::fail(SG_ERR_STRIDE, "only a compact array has views; call ensure_compact first");
    }
    const int64_t element = detail::element_bytes(new_dtype);
    const int64_t needed = detail::product(new_shape, element);
    if (byte_offset < 0 || byte_offset > bytes() || needed > bytes() - byte_offset) {
      detail::fail(SG_ERR_BOUNDS, "a view of ", needed, " bytes at the offset ", byte_offset,
                   " does not fit in an array of ", bytes(), " bytes");
    }
    parent.state_->view.tensor_.dtype = new_dtype;
    Array result = parent.rearranged(new_shape, {}, byte_offset);
    if (!result.is_aligned(element & -element)) {
      detail::fail(SG_ERR_ALIGN, "a view at the offset ", byte_offset,
                   " is not aligned for elements of ", element, " bytes");
    }
    return result;
  }

  // The indices start, start + step, ... below stop.
  [[nodiscard]] Array slice(int axis, int64_t start, int64_t stop, int64_t step = 1) const {
    const Array parent = linear_view();
    Shape extents = shape();
    Shape strides = parent.state_->view.strides_;
    const size_t at = checked_axis(axis);
    if (start < 0 || start > stop || stop > extents[at] || step < 1) {
      detail::fail(SG_ERR_BOUNDS, "the slice ", start, ":", stop, ":", step,
                   " does not fit in an axis of extent ", extents[at]);
    }
    const int64_t offset = start < stop ? parent.bytes_to(at, start) : 0;
    extents[at] = start < stop ? (stop - start - 1) / step + 1 : 0;
    if (extents[at] > 1 && size() > 0) strides[at] *= step;
    return parent.rearranged(extents, strides, offset);
  }

  // One index of an axis, which is dropped.
  [[nodiscard]] Array at(int axis, int64_t index) const {
    const Array row = slice(axis, index, index < INT64_MAX ? index + 1 : -1);
    Shape extents = row.shape();
    Shape strides = row.state_->view.strides_;
    extents.erase(extents.begin() + axis);
    strides.erase(strides.begin() + axis);
    return row.rearranged(extents, strides, 0);
  }

  [[nodiscard]] Array reverse(int axis) const {
    const Array parent = linear_view();
    const size_t at = checked_axis(axis);
    Shape strides = parent.state_->view.strides_;
    if (shape()[at] > 1 && size() > 0) strides[at] = -strides[at];
    return parent.rearranged(shape(), strides, parent.bytes_to(at, shape()[at] - 1));
  }

  // Axis i of the result is axis axes[i] of this array.
  [[nodiscard]] Array permute(const std::vector<int>& axes) const {
    const Array parent = linear_view();
    Shape extents;
    Shape strides;
    for (const int axis : axes) {
      if (std::count(axes.begin(), axes.end(), axis) > 1) break;
      extents.push_back(shape()[checked_axis(axis)]);
      strides.push_back(parent.stored().strides[axis]);
    }
    if (extents.size() != shape().size() || axes.size() != shape().size()) {
      detail::fail(SG_ERR_RANK, "a permutation must name each of the ", shape().size(),
                   " axes once");
    }
    return parent.rearranged(extents, strides, 0);
  }

  // The same elements in row-major order. Never copies: it throws if no strides can say it.
  [[nodiscard]] Array reshape(const Shape& new_shape) const {
    const Array parent = linear_view();
    if (detail::product(new_shape) != size()) {
      detail::fail(SG_ERR_SHAPE, "the new shape has ", detail::product(new_shape),
                   " elements, but the array has ", size());
    }
    if (size() == 0) return parent.rearranged(new_shape, {}, 0);
    // From the innermost on, new axes are cut from a run of `left` elements that lie `stride`
    // apart.
    Shape strides(new_shape.size());
    size_t old_axis = shape().size();
    int64_t left = 1;
    int64_t stride = 1;
    for (size_t axis = new_shape.size(); axis-- > 0;) {
      while (left % new_shape[axis] != 0) {
        const int64_t extent = shape()[--old_axis];
        if (extent == 1) continue;
        if (left == 1) stride = parent.stored().strides[old_axis];
        if (parent.stored().strides[old_axis] != stride * left) {
          detail::fail(SG_ERR_STRIDE, "this reshape needs a copy; call ensure_compact first");
        }
        left *= extent;
      }
      strides[axis] = stride;
      left /= new_shape[axis];
      stride *= new_shape[axis];
    }
    return parent.rearranged(new_shape, strides, 0);
  }

  // ---- Copies, made only where they are needed ----

  // Compact, with byte_offset 0. On the CPU an offset only moves the pointer.
  [[nodiscard]] Array ensure_compact() const { return ensure_aligned(1); }

  // The same, and aligned.
  [[nodiscard]] Array ensure_aligned(int64_t align_bytes) const {
    const auto lock = lock_storage();
    const bool at_start = context().is_cpu() || stored().byte_offset == 0 || size() == 0;
    if (is_aligned(align_bytes) && is_compact() && at_start) {
      Array same = materialized();
      same.fold_offset();
      return same;
    }
    sg_param param{};
    param.kind = SG_PARAM_IN;
    param.dtype = dtype();
    param.rank = stored().ndim;
    param.offset_factor = 1;
    param.align_bytes = align_bytes;
    return copy(context(), Form::for_use_as(param));
  }

  // A compact copy, which does not keep this array's storage alive.
  [[nodiscard]] Array detach() const { return copy(context()); }

  // A copy on any context.
  [[nodiscard]] Array copy(const Context& ctx, const Form& form = {}) const {
    Array result(ctx, shape(), dtype(), form);
    result.copy_from(*this);
    return result;
  }

  void copy_from(const TensorView& source) const {
    check_destination(state_->view);
    const auto lock = lock_storage();
    context().copy(source.tensor_, stored());
  }
  void copy_to(const TensorView& destination) const {
    check_destination(destination);
    const auto lock = lock_storage();
    context().copy(stored(), destination.tensor_);
  }
  void copy_from(const Array& source) const {
    if (source.state_->deferred) return copy_from(source.held());
    const auto lock = lock_storage();
    if (source.context().get() == context().get() || source.on_host()) {
      copy_from(source.state_->view);
    } else if (on_host()) {
      source.copy_to(state_->view);
    } else {
      const Array between = on_heap(context(), source.shape(), source.dtype());
      source.copy_to(between.state_->view);
      copy_from(between.state_->view);
    }
  }

  // The elements in row-major order. For bool, f16 and bf16, use copy_to.
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> values(static_cast<size_t>(size()));
    copy_to(TensorView(values.data(), shape()));
    return values;
  }

 private:
  friend class Context;

  struct State {
    Context ctx;
    std::shared_ptr<const void> storage;
    TensorView view;
    bool linear;  // Not an image, and not paged.
    // Only a deferred array has this. Even a call that just reads it may move it, which changes
    // `storage`, `linear` and where `view` points, so those are used under this mutex.
    std::shared_ptr<detail::RecursiveMutex> deferred;
  };

  explicit Array(const State& state) : state_(std::make_shared<State>(state)) {}

  static Array on_heap(const Context& ctx, const Shape& shape, DLDataType dtype) {
    const auto bytes = static_cast<size_t>(detail::product(shape, detail::element_bytes(dtype)));
    const std::shared_ptr<std::byte[]> memory(new std::byte[bytes]);
    return Array(State{ctx, memory, TensorView(memory.get(), dtype, shape), true, nullptr});
  }

  static void check_destination(const TensorView& view) {
    if (view.read_only_) detail::fail(SG_ERR_ARGS, "the destination of a copy is read-only");
  }

  detail::Lock lock_storage() const {
    return state_->deferred ? detail::Lock(*state_->deferred) : detail::Lock();
  }

  const DLTensor& stored() const noexcept { return state_->view.tensor_; }
  bool on_host() const noexcept { return is_host_memory(stored().device); }
  // A deferred array can move only while it has no views, which would keep the old storage.
  bool can_move() const noexcept { return state_->deferred && state_->storage.use_count() == 1; }

  void move_to(const Form& form) const {
    const Array moved = copy(context(), form);
    // The shape and the type stay untouched, since they are read without the lock.
    TensorView& view = state_->view;
    view.tensor_.data = moved.stored().data;
    view.tensor_.device = moved.stored().device;
    view.tensor_.byte_offset = moved.stored().byte_offset;
    std::copy_n(moved.stored().strides, view.strides_.size(), view.strides_.begin());
    state_->storage = moved.state_->storage;
    state_->linear = moved.state_->linear;
  }

  // A new array over the same elements. While it lives, a deferred array cannot move.
  Array held() const {
    const auto lock = lock_storage();
    Array same(*state_);
    same.state_->deferred = nullptr;
    return same;
  }

  // The same, but on the context's device.
  Array materialized() const {
    const auto lock = lock_storage();
    tensor();
    return held();
  }

  Array linear_view() const {
    const auto lock = lock_storage();
    if (!state_->linear && can_move()) move_to({});
    if (!state_->linear) {
      detail::fail(SG_ERR_DEVICE, "images and paged memory have no views; call ensure_compact");
    }
    return materialized();
  }

  size_t checked_axis(int axis) const {
    if (axis < 0 || axis >= stored().ndim) {
      detail::fail(SG_ERR_RANK, "there is no axis ", axis, " at the rank ", stored().ndim);
    }
    return static_cast<size_t>(axis);
  }

  int64_t bytes_to(size_t axis, int64_t index) const {
    return size() > 0 ? index * stored().strides[axis] * detail::element_bytes(dtype()) : 0;
  }

  // These two change the array, so they are only for one that `materialized` has just made.
  Array rearranged(const Shape& extents, const Shape& strides, int64_t more_bytes) const {
    state_->view.arrange(extents, strides);
    uint64_t& byte_offset = state_->view.tensor_.byte_offset;
    byte_offset += static_cast<uint64_t>(more_bytes);
    const auto offset = static_cast<int64_t>(byte_offset);
    if (on_host() && (offset < 0 || offset % detail::element_bytes(dtype()) != 0)) fold_offset();
    return *this;
  }
  void fold_offset() const {
    DLTensor& tensor = state_->view.tensor_;
    if (on_host() && size() > 0) {
      tensor.data = static_cast<std::byte*>(tensor.data) + static_cast<int64_t>(tensor.byte_offset);
    }
    tensor.byte_offset = 0;
  }

  // What a call passes for a deferred array: it is moved or copied to memory that suits the
  // parameter. If no kind of memory would, it is passed as it is, and the kernel reports the
  // mismatch.
  Array placed_for(const sg_signature& kernel, const sg_param& param) const {
    const auto lock = lock_storage();
    const DLDataType type = dtype();
    const bool matches = kernel.device_type == context().get()->device_type &&
                         param.kind != SG_PARAM_SCALAR && param.rank == stored().ndim &&
                         param.dtype.code == type.code && param.dtype.bits == type.bits &&
                         param.dtype.lanes == type.lanes;
    if (matches && sg_tensor_suits(context(), &stored(), &param) == 0) {
      if (can_move()) {
        move_to(Form::for_use_as(param));
      } else if (param.kind == SG_PARAM_IN) {
        return copy(context(), Form::for_use_as(param));
      }
    }
    return materialized();
  }

  std::shared_ptr<State> state_;
};

namespace detail {

template <class T>
sg_value pack(const T& argument) {
  sg_value value{};
  if constexpr (std::is_same_v<T, Array>) {
    value.kind = SG_VALUE_TENSOR;
  } else if constexpr (std::is_floating_point_v<T>) {
    value.kind = SG_VALUE_FLOAT;
    value.as.real = static_cast<double>(argument);
  } else {
    static_assert(std::is_integral_v<T>, "a kernel takes scalars and sg::Arrays");
    value.kind = std::is_same_v<T, bool> ? SG_VALUE_BOOL : SG_VALUE_INT;
    value.as.integer = static_cast<int64_t>(+argument);
  }
  return value;
}

inline const Array* as_array(const Array& argument) { return &argument; }
template <class T>
const Array* as_array(const T& /*scalar*/) {
  return nullptr;
}

}  // namespace detail

template <class... Args>
void Context::call(const sg_signature* kernel, const Args&... args) const {
  constexpr auto kCount = static_cast<int32_t>(sizeof...(Args));
  std::array<sg_value, sizeof...(Args)> values = {detail::pack(args)...};
  const std::array<const Array*, sizeof...(Args)> arrays = {detail::as_array(args)...};
  std::vector<Array> placed;
  // Outputs choose first: an input can still be served by a copy.
  for (const bool outputs : {true, false}) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      const sg_param* param = kernel->param_count == kCount ? &kernel->params[i] : nullptr;
      const Array* array = arrays[i];
      if (array == nullptr || (param != nullptr && param->kind != SG_PARAM_IN) != outputs) continue;
      if (outputs && param->kind != SG_PARAM_SCALAR && array->is_read_only()) {
        throw Error(SG_ERR_ARGS, std::string(kernel->name) + ": " + param->name +
                                     " is written, but its array is read-only");
      }
      if (param != nullptr && array->state_->deferred) {
        array = &placed.emplace_back(array->placed_for(*kernel, *param));
      }
      values[i].as.tensor = &array->stored();
    }
  }
  check(kernel->packed(get(), values.data(), kCount));
}

}  // namespace sg

#endif  // STRIDEGEN_ARRAY_H_
