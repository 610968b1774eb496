#include "runtime/tensor_store.h"

#include <algorithm>
#include <utility>

#include "runtime/fork.h"

namespace stridegen::runtime {

void TensorStore::allocate(Device* device, DLTensor& tensor, const Shape& shape,
                           const Placement& placement) {
  Entry entry;
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    entry.strides[axis] = placement.strides[axis] / shape.element_bytes;
  }
  entry.byte_offset = placement.byte_offset;
  entry.bytes = content_bytes(placement.memory);

  void* data = nullptr;
  DLDevice location{placement.paged ? kDLExtDev : kDLCPU, 0};
  if (device != nullptr) {
    data = device->allocate(placement.memory);
    location = device->id();
  } else {
    entry.block = HostBlock(entry.bytes, placement.align_bytes);
    std::byte* start = entry.block.data() + placement.data_offset;
    data = start;
    if (placement.rows > 0) {
      entry.row_table.resize(static_cast<size_t>(placement.rows));
      for (int64_t row = 0; row < placement.rows; ++row) {
        entry.row_table[row] = start + row * placement.row_pitch;
      }
      entry.paged_bytes = shape.bytes;
      data = static_cast<void*>(entry.row_table.data());
    }
  }

  try {
    const os::Lock lock(fork_safe_mutex(this));
    Entry& stored = entries_.emplace(data, std::move(entry)).first->second;
    tensor.strides = stored.strides.data();
    held_bytes_ += stored.bytes;
    ++allocations_;
  } catch (...) {
    if (device != nullptr) device->free(data);
    throw;
  }
  tensor.data = data;
  tensor.device = location;
  tensor.byte_offset = static_cast<uint64_t>(placement.byte_offset);
}

void TensorStore::wrap(Device& device, DLTensor& tensor, void* handle) {
  try {
    const os::Lock lock(fork_safe_mutex(this));
    const auto [entry, is_new] = entries_.try_emplace(handle);
    if (!is_new) ++entry->second.references;
  } catch (...) {
    device.free(handle);
    throw;
  }
  tensor.data = handle;
  tensor.device = device.id();
}

void TensorStore::free(Device* device, DLTensor& tensor) noexcept {
  decltype(entries_)::node_type removed;  // Freed after the lock is released.
  {
    const os::Lock lock(fork_safe_mutex(this));
    const auto found = entries_.find(tensor.data);
    if (found == entries_.end()) return;
    Entry& entry = found->second;
    if (tensor.strides == entry.strides.data()) tensor.strides = nullptr;
    if (--entry.references == 0) {
      held_bytes_ -= entry.bytes;
      removed = entries_.extract(found);
    }
  }
  if (removed && device != nullptr) device->free(tensor.data);
  tensor.data = nullptr;
}

int64_t TensorStore::paged_rows(const View& view) const {
  const os::Lock lock(fork_safe_mutex(this));
  const auto found = entries_.find(view.data);
  if (found == entries_.end()) return 0;
  const Entry& entry = found->second;
  const bool whole = view.is_compact() && view.shape.bytes == entry.paged_bytes &&
                     view.byte_offset == entry.byte_offset;
  return whole ? static_cast<int64_t>(entry.row_table.size()) : 0;
}

int64_t TensorStore::allocations() const {
  const os::Lock lock(fork_safe_mutex(this));
  return allocations_;
}

int64_t TensorStore::held_bytes() const {
  const os::Lock lock(fork_safe_mutex(this));
  return held_bytes_;
}

}  // namespace stridegen::runtime
