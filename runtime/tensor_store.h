// The tensors that a context has allocated or wrapped, by their `data`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "runtime/device.h"
#include "runtime/host_memory.h"
#include "runtime/placement.h"
#include "runtime/view.h"

namespace stridegen::runtime {

class TensorStore {
 public:
  // `device` is null on the CPU, here and below.
  void allocate(Device* device, DLTensor& tensor, const Shape& shape, const Placement& placement);
  // Takes one more reference to device memory, which is freed if that fails.
  void wrap(Device& device, DLTensor& tensor, void* handle);
  // Ignores a tensor that is not in the store. Without `device`, device memory is only forgotten.
  void free(Device* device, DLTensor& tensor) noexcept;

  // The number of rows in the table of a paged view that is a whole tensor of this store, else 0.
  // A DLTensor does not tell where its separator is, so no other paged view can be understood.
  int64_t paged_rows(const View& view) const;

  int64_t allocations() const;
  int64_t held_bytes() const;

 private:
  struct Entry {
    Extents strides{};  // In elements: the tensor points here.
    HostBlock block;
    std::vector<std::byte*> row_table;
    int64_t paged_bytes = 0;  // Of all the elements.
    int64_t byte_offset = 0;
    int64_t bytes = 0;
    int64_t references = 1;
  };

  // Guarded by fork_safe_mutex(this).
  std::unordered_map<void*, Entry> entries_;
  int64_t allocations_ = 0;
  int64_t held_bytes_ = 0;
};

}  // namespace stridegen::runtime
