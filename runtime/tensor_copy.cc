// Copies between tensors in any two kinds of memory: host, paged, device buffer and image.
//
// A copy is direct if one side is on the host, or if both are buffers with layouts that the driver
// can copy between. Any other copy, and any whose sides may overlap, is staged in host memory.
#include "runtime/tensor_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "runtime/failure.h"
#include "runtime/strided_copy.h"

namespace stridegen::runtime {
namespace {

// A driver moves rows of this size well. Shorter ones are first packed or unpacked on the host.
constexpr int64_t kLongRowBytes = 64;
// A buffer view is read with its gaps where that moves at most this many times its bytes.
constexpr int64_t kMaxReadAmplification = 4;

enum class MemoryKind : uint8_t { kHost, kPaged, kBuffer, kImage };

struct Side : View {
  Side(Context& ctx, const DLTensor& tensor, const Shape& checked, const char* side_name)
      : View(tensor, checked, side_name) {
    if (sg::is_host_memory(device)) return;
    if (device.device_type == kDLExtDev) {
      kind = MemoryKind::kPaged;
      rows = ctx.tensors.paged_rows(*this);
      if (rows == 0) {
        fail(SG_ERR_DEVICE, name, " is paged, so it must be a whole tensor from this context");
      }
      return;
    }
    if (!ctx.device || device.device_type != ctx.device_type || device.device_id != ctx.device_id) {
      fail(SG_ERR_DEVICE, name, " must be on the host or on the context's device (type ",
           ctx.device_type, ", id ", ctx.device_id, "), but is on type ",
           static_cast<int>(device.device_type), ", id ", device.device_id);
    }
    memory = ctx.device->describe(data, name);
    kind = memory.kind == SG_MEMORY_BUFFER ? MemoryKind::kBuffer : MemoryKind::kImage;
    if (begin() < 0 || end() > content_bytes(memory)) {
      fail(SG_ERR_BOUNDS, name, " reaches from byte ", begin(), " to ", end(),
           ", but its allocation has ", content_bytes(memory));
    }
  }

  [[nodiscard]] int64_t begin() const { return byte_offset + reach.low; }
  [[nodiscard]] int64_t end() const { return byte_offset + reach.high; }
  [[nodiscard]] HostView within(void* start) const {
    return {static_cast<std::byte*>(start) + byte_offset, strides};
  }
  [[nodiscard]] bool is_on_device() const {
    return kind == MemoryKind::kBuffer || kind == MemoryKind::kImage;
  }
  [[nodiscard]] bool is_whole_image() const {
    return is_compact() && shape.bytes == content_bytes(memory);
  }

  MemoryKind kind = MemoryKind::kHost;
  sg_memory_info memory{};
  int64_t rows = 0;
};

bool may_overlap(Context& ctx, const Side& a, const Side& b) {
  if (((a.memory.flags | b.memory.flags) & SG_MEMORY_FLAG_SHARED) != 0 && a.data != b.data &&
      a.is_on_device() && b.is_on_device()) {
    return ctx.device->share_memory(a.data, b.data);
  }
  if (a.kind != b.kind) return false;
  if (a.kind != MemoryKind::kHost) {
    return a.data == b.data && a.begin() < b.end() && b.begin() < a.end();
  }
  const auto at = [](const Side& side, int64_t offset) {
    return reinterpret_cast<uintptr_t>(side.data) + static_cast<uintptr_t>(offset);
  };
  return at(a, a.begin()) < at(b, b.end()) && at(b, b.begin()) < at(a, a.end());
}

// Two elements of the destination may coincide only where the source's do too.
void check_distinct_elements(const Side& from, const Side& to) {
  if (from.strides == to.strides) return;
  Shape shape = to.shape;
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    if (from.strides[axis] == 0 && to.strides[axis] == 0) shape.extent[axis] = 1;
  }
  if (strides_nest(shape, to.strides)) return;

  // Strides that interleave, as 2 and 3 do, can still keep elements apart: visit each.
  const LoopNest nest(shape, to.strides, Extents{});
  const int64_t slots = (to.reach.high - to.reach.low) / shape.element_bytes;
  bool repeats = element_count(shape.extents()) > nest.iterations() || nest.iterations() > slots;
  if (!repeats) {
    std::vector<bool> seen(static_cast<size_t>(slots));
    nest.for_each(0, nest.iterations(), [&](int64_t offset, int64_t /*unused*/) {
      auto slot = seen[static_cast<size_t>((offset - to.reach.low) / shape.element_bytes)];
      repeats = repeats || slot;
      slot = true;
    });
  }
  if (repeats) fail(SG_ERR_OVERLAP, to.name, " has elements that share memory with each other");
}

// The transfers between a buffer view and another arrangement whose first element is at
// `other_offset`.
std::vector<Rows> rows_of(LoopNest nest, const Side& buffer, int64_t other_offset) {
  const LoopNest::Loop inner = nest.loops[0];
  const bool pitched = inner.a_stride >= nest.run_bytes && inner.b_stride >= nest.run_bytes;
  const LoopNest::Loop row = pitched ? nest.take_loop() : LoopNest::Loop{};
  std::vector<Rows> rows;
  rows.reserve(static_cast<size_t>(nest.iterations()));
  nest.for_each(0, nest.iterations(), [&](int64_t a, int64_t b) {
    rows.push_back({nest.run_bytes, row.extent, buffer.byte_offset + a, row.a_stride,
                    other_offset + b, row.b_stride});
  });
  return rows;
}

// Whether the two arrangements differ only in pitches, so that a driver can copy between them.
bool suits_driver(const LoopNest& nest) {
  return nest.depth == 0 ||
         (nest.run_bytes >= kLongRowBytes && nest.loops[0].a_stride >= nest.run_bytes &&
          nest.loops[0].b_stride >= nest.run_bytes);
}

// Host memory for a view's elements, without gaps, in the order in which the view has them.
struct Packed {
  explicit Packed(const View& like) {
    const Shape& shape = like.shape;
    std::array<size_t, SG_MAX_RANK> order{};
    for (size_t axis = 0; axis < order.size(); ++axis) order[axis] = axis;
    std::ranges::sort(order, {}, [&](size_t axis) { return std::abs(like.strides[axis]); });
    int64_t bytes = shape.element_bytes;
    for (const size_t axis : order) {
      if (like.strides[axis] == 0) continue;
      view.strides[axis] = like.strides[axis] < 0 ? -bytes : bytes;
      bytes *= shape.extent[axis];
    }
    block = HostBlock(bytes);
    view.first = block.data() - Reach(shape, view.strides).low;
  }

  HostBlock block;
  HostView view{};
};

class Copier {
 public:
  Copier(Context& ctx, const Shape& shape) : ctx_(ctx), shape_(shape) {}

  void copy(const Side& from, const Side& to) {
    const bool overlap = may_overlap(ctx_, from, to);
    if (overlap && from.data == to.data && from.byte_offset == to.byte_offset &&
        from.strides == to.strides) {
      if (ctx_.device) ctx_.device->finish();
    } else if (from.kind == MemoryKind::kHost && !overlap) {
      store(from.within(from.data), to);
    } else if (to.kind == MemoryKind::kHost && !overlap) {
      load(from, to.within(to.data));
    } else if (overlap || !copy_on_device(from, to)) {
      const Packed between(from);
      load(from, between.view);
      store(between.view, to);
    }
  }

 private:
  void on_host(const HostView& from, const HostView& to) {
    strided_copy(shape_, from, to, ctx_.pool, ctx_.thread_count());
  }

  [[nodiscard]] bool is_compact(const HostView& view) const {
    const LoopNest nest(shape_, shape_.compact_strides(), view.strides);
    return nest.depth == 0;
  }

  bool copy_on_device(const Side& from, const Side& to) {
    if (from.kind != MemoryKind::kBuffer || to.kind != MemoryKind::kBuffer) return false;
    const LoopNest nest(shape_, to.strides, from.strides);
    // OpenCL copies rectangles within one buffer only if their pitches agree.
    if (!suits_driver(nest) || (from.data == to.data && nest.depth > 0)) return false;
    ctx_.device->copy(to.data, rows_of(nest, to, from.byte_offset), from.data);
    return true;
  }

  void load(const Side& from, const HostView& to) {
    switch (from.kind) {
      case MemoryKind::kHost: on_host(from.within(from.data), to); break;
      case MemoryKind::kBuffer: load_buffer(from, to); break;
      case MemoryKind::kImage: load_image(from, to); break;
      case MemoryKind::kPaged: {
        // Always by way of a copy, since `to` could lie in one of the rows.
        const HostBlock compact(shape_.bytes);
        for_each_row(from, [&](const std::byte* row, int64_t offset, size_t bytes) {
          std::memcpy(compact.data() + offset, row, bytes);
        });
        on_host({compact.data(), shape_.compact_strides()}, to);
        break;
      }
    }
  }

  void store(const HostView& from, const Side& to) {
    switch (to.kind) {
      case MemoryKind::kHost: on_host(from, to.within(to.data)); break;
      case MemoryKind::kBuffer: store_buffer(from, to); break;
      case MemoryKind::kImage: store_image(from, to); break;
      case MemoryKind::kPaged: {
        const HostBlock compact(shape_.bytes);
        on_host(from, {compact.data(), shape_.compact_strides()});
        for_each_row(to, [&](std::byte* row, int64_t offset, size_t bytes) {
          std::memcpy(row, compact.data() + offset, bytes);
        });
        break;
      }
    }
  }

  template <class Visit>
  void for_each_row(const Side& paged, const Visit& visit) const {
    const int64_t bytes = shape_.bytes / paged.rows;
    for (int64_t row = 0; row < paged.rows; ++row) {
      visit(static_cast<std::byte**>(paged.data)[row] + paged.byte_offset, row * bytes,
            static_cast<size_t>(bytes));
    }
  }

  // Drivers take no negative offsets, so host offsets count from the view's lowest byte.
  void transfer(const Side& buffer, const HostView& host, bool upload) {
    const int64_t low = Reach(shape_, host.strides).low;
    const auto rows = rows_of(LoopNest(shape_, buffer.strides, host.strides), buffer, -low);
    if (upload) {
      ctx_.device->write(buffer.data, rows, host.first + low);
    } else {
      ctx_.device->read(buffer.data, rows, host.first + low);
    }
  }

  void load_buffer(const Side& from, const HostView& to) {
    const int64_t span = from.end() - from.begin();
    if (suits_driver(LoopNest(shape_, from.strides, to.strides))) {
      transfer(from, to, false);
    } else if (span / kMaxReadAmplification <= shape_.bytes) {
      const HostBlock copy(span);
      const Rows all{span, 1, from.begin(), 0, 0, 0};
      ctx_.device->read(from.data, {&all, 1}, copy.data());
      on_host({copy.data() - from.reach.low, from.strides}, to);
    } else {
      const Packed packed(from);
      transfer(from, packed.view, false);
      on_host(packed.view, to);
    }
  }

  void store_buffer(const HostView& from, const Side& to) {
    if (suits_driver(LoopNest(shape_, to.strides, from.strides))) {
      transfer(to, from, true);
    } else {
      const Packed packed(to);
      on_host(from, packed.view);
      transfer(to, packed.view, true);
    }
  }

  // An image moves whole. A view of it is a view of its elements in row-major order.
  void load_image(const Side& from, const HostView& to) {
    if (from.is_whole_image() && is_compact(to)) {
      ctx_.device->read_image(from.data, from.memory, to.first);
      return;
    }
    const HostBlock copy(content_bytes(from.memory));
    ctx_.device->read_image(from.data, from.memory, copy.data());
    on_host(from.within(copy.data()), to);
  }

  void store_image(const HostView& from, const Side& to) {
    if (to.is_whole_image() && is_compact(from)) {
      ctx_.device->write_image(to.data, to.memory, from.first);
      return;
    }
    const HostBlock copy(content_bytes(to.memory));
    if (!to.is_whole_image()) ctx_.device->read_image(to.data, to.memory, copy.data());
    on_host(from, to.within(copy.data()));
    ctx_.device->write_image(to.data, to.memory, copy.data());
  }

  Context& ctx_;
  const Shape& shape_;
};

}  // namespace

void copy_tensor(Context& ctx, const DLTensor* from, const DLTensor* to) {
  const Shape shape(from, "the source");
  const Shape to_shape(to, "the destination");
  if (!(shape.dtype == to_shape.dtype)) {
    fail(SG_ERR_DTYPE, "the source has the type ", shape.dtype, ", but the destination has ",
         to_shape.dtype);
  }
  if (shape.rank != to_shape.rank || shape.extent != to_shape.extent) {
    fail(shape.rank != to_shape.rank ? SG_ERR_RANK : SG_ERR_SHAPE, "the source has the shape ",
         shape.to_string(), ", but the destination has ", to_shape.to_string());
  }
  if (shape.empty()) return;

  const Side source(ctx, *from, shape, "the source");
  const Side destination(ctx, *to, shape, "the destination");
  check_distinct_elements(source, destination);
  Copier(ctx, shape).copy(source, destination);
  ++ctx.copies;
}

}  // namespace stridegen::runtime
