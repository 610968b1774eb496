// The host memory that all contestants of a case share, and views of it.
#pragma once

#include <dlpack/dlpack.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "bench/harness/job.h"

namespace stridegen::bench {

// Page-aligned, so that no run is luckier in its addresses than another.
class Storage {
 public:
  explicit Storage(int64_t byte_count);

  [[nodiscard]] std::span<std::byte> bytes() const { return {memory_.get(), byte_count_}; }
  // Floats lie in [-1, 1); integers take any value. A seed always gives the same bytes.
  void fill_random(Element element, uint64_t seed) const;
  // With a finite value that no operation yields.
  void fill_poison() const;

 private:
  size_t byte_count_;
  std::unique_ptr<std::byte, void (*)(void*)> memory_;
};

class Tensor {
 public:
  Tensor(View view, std::span<std::byte> storage);

  [[nodiscard]] const View& view() const { return view_; }
  [[nodiscard]] int64_t extent(size_t axis) const { return view_.shape[axis]; }
  [[nodiscard]] int64_t stride(size_t axis) const { return view_.strides[axis]; }
  [[nodiscard]] void* storage() const { return storage_; }
  template <typename T = float>
  [[nodiscard]] T* first() const {
    return static_cast<T*>(storage_) + view_.offset;
  }

  // Points into this object.
  [[nodiscard]] DLTensor to_dlpack() const;
  // Replaces `values` by the elements in row-major order.
  void read(std::vector<double>& values) const;

 private:
  View view_;
  void* storage_;
  std::vector<void*> rows_;  // the start of each run along the last axis
};

using Tensors = std::vector<Tensor>;

}  // namespace stridegen::bench
