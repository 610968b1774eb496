#include "runtime/view.h"

#include <algorithm>
#include <utility>

#include "runtime/failure.h"

namespace stridegen::runtime {
namespace {

Extents byte_strides_of(const int64_t* strides, const Shape& shape) {
  Extents bytes = shape.compact_strides();
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    if (shape.extent[axis] == 1) {
      bytes[axis] = 0;
    } else if (strides != nullptr) {
      bytes[axis] = checked_mul(strides[axis], shape.element_bytes);
    }
  }
  return bytes;
}

}  // namespace

int64_t element_count(std::span<const int64_t> extents) {
  if (std::ranges::find(extents, 0) != extents.end()) return 0;
  int64_t count = 1;
  for (const int64_t extent : extents) count = checked_mul(count, extent);
  return count;
}

Shape::Shape(const DLTensor* tensor, const char* name) {
  if (tensor == nullptr) fail(SG_ERR_NULL, name, " is NULL");
  if (tensor->ndim < 0 || tensor->ndim > SG_MAX_RANK) {
    fail(SG_ERR_RANK, name, " must have a rank from 0 to ", SG_MAX_RANK, ", but has ",
         tensor->ndim);
  }
  if (tensor->ndim > 0 && tensor->shape == nullptr) fail(SG_ERR_NULL, name, " has a NULL shape");
  dtype = tensor->dtype;
  const int bits = dtype.bits * dtype.lanes;
  if (bits == 0 || bits % 8 != 0) {
    fail(SG_ERR_DTYPE, name, " must have elements of whole bytes, but its type is ", dtype);
  }
  element_bytes = bits / 8;
  rank = static_cast<size_t>(tensor->ndim);
  for (size_t axis = 0; axis < rank; ++axis) {
    extent[axis] = tensor->shape[axis];
    if (extent[axis] < 0) {
      fail(SG_ERR_SHAPE, name, " has the negative extent ", extent[axis], " on axis ", axis);
    }
  }
  bytes = checked_mul(element_count(extents()), element_bytes);
}

Extents Shape::compact_strides() const {
  Extents strides{};
  int64_t stride = element_bytes;
  for (size_t axis = rank; axis-- > 0;) {
    strides[axis] = stride;
    if (!empty()) stride *= extent[axis];
  }
  return strides;
}

std::string Shape::to_string() const {
  std::string list;
  for (const int64_t each : extents()) list += text(list.empty() ? "" : ", ", each);
  return text("[", list, "]");
}

Reach::Reach(const Shape& shape, const Extents& byte_strides) {
  if (shape.empty()) return;
  high = shape.element_bytes;
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    const int64_t step = checked_mul(shape.extent[axis] - 1, byte_strides[axis]);
    int64_t& end = step < 0 ? low : high;
    end = checked_add(end, step);
  }
  checked_add(high, checked_abs(low));  // So that users may subtract them.
}

bool strides_nest(const Shape& shape, const Extents& byte_strides) {
  std::array<std::pair<int64_t, int64_t>, SG_MAX_RANK> steps{};
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    steps[axis] = {checked_abs(byte_strides[axis]), shape.extent[axis]};
  }
  std::ranges::sort(steps);
  int64_t reached = shape.element_bytes;
  for (const auto& [stride, extent] : steps) {
    if (extent <= 1) continue;
    if (stride < reached) return false;
    reached = checked_add(reached, checked_mul(stride, extent - 1));
  }
  return true;
}

View::View(const DLTensor& tensor, const Shape& checked, const char* tensor_name)
    : name(tensor_name),
      shape(checked),
      strides(byte_strides_of(tensor.strides, shape)),
      reach(shape, strides),
      data(tensor.data),
      byte_offset(static_cast<int64_t>(tensor.byte_offset)),
      device(tensor.device) {
  if (data == nullptr) fail(SG_ERR_NULL, name, " has elements, but its data is NULL");
  if (byte_offset < 0) {
    fail(SG_ERR_LIMIT, name, " has the byte_offset ", tensor.byte_offset, ", which overflows");
  }
  checked_add(byte_offset, reach.high);
}

bool View::is_compact() const { return strides == byte_strides_of(nullptr, shape); }

}  // namespace stridegen::runtime
