#include "bench/harness/tensor.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <random>
#include <utility>

namespace stridegen::bench {
namespace {

constexpr size_t page_bytes = 4096;

template <typename T>
void read_rows(const std::vector<void*>& rows, int64_t extent, int64_t stride, double* values) {
  for (const void* row : rows) {
    for (int64_t i = 0; i < extent; ++i) *values++ = static_cast<const T*>(row)[i * stride];
  }
}

}  // namespace

Storage::Storage(int64_t byte_count)
    : byte_count_((byte_count + page_bytes - 1) / page_bytes * page_bytes),
      memory_(static_cast<std::byte*>(std::aligned_alloc(page_bytes, byte_count_)), std::free) {
  if (!memory_) throw std::bad_alloc();
}

void Storage::fill_random(Element element, uint64_t seed) const {
  // Only the high half of a linear congruential generator's state is random enough.
  std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0> random(
      std::mt19937_64{seed}());
  for (size_t at = 0; at < byte_count_; at += sizeof(int32_t)) {
    const auto bits = static_cast<int32_t>(random() >> 32);
    const float real = static_cast<float>(bits >> 8) * 0x1p-23F;
    const void* value = element == Element::f32 ? static_cast<const void*>(&real) : &bits;
    std::memcpy(memory_.get() + at, value, sizeof(int32_t));
  }
}

void Storage::fill_poison() const { std::memset(memory_.get(), 0x7B, byte_count_); }

Tensor::Tensor(View view, std::span<std::byte> storage)
    : view_(std::move(view)), storage_(storage.data()) {
  const int64_t row_count = view_.element_count() / view_.shape.back();
  for (int64_t row = 0; row < row_count; ++row) {
    int64_t elem_offset = view_.offset;
    int64_t rest = row;
    for (size_t axis = view_.shape.size() - 1; axis-- > 0;) {
      elem_offset += rest % extent(axis) * stride(axis);
      rest /= extent(axis);
    }
    rows_.push_back(storage.data() + elem_offset * view_.element_bytes());
  }
  if (view_.paged) std::shuffle(rows_.begin(), rows_.end(), std::mt19937_64{1});
}

DLTensor Tensor::to_dlpack() const {
  DLTensor tensor{};
  tensor.data = view_.paged ? const_cast<void**>(rows_.data()) : storage_;
  tensor.device = {view_.paged ? kDLExtDev : kDLCPU, 0};
  tensor.ndim = static_cast<int>(view_.shape.size());
  tensor.dtype = {static_cast<uint8_t>(view_.element == Element::f32 ? kDLFloat : kDLUInt),
                  static_cast<uint8_t>(8 * view_.element_bytes()), 1};
  tensor.shape = const_cast<int64_t*>(view_.shape.data());
  tensor.strides = const_cast<int64_t*>(view_.strides.data());
  tensor.byte_offset = view_.offset * view_.element_bytes();
  return tensor;
}

void Tensor::read(std::vector<double>& values) const {
  values.resize(view_.element_count());
  const auto reader = view_.element == Element::f32  ? read_rows<float>
                      : view_.element == Element::u8 ? read_rows<uint8_t>
                                                     : read_rows<uint32_t>;
  reader(rows_, view_.shape.back(), view_.strides.back(), values.data());
}

}  // namespace stridegen::bench
