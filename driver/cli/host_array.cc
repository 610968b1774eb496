// Allocates, fills and prints the dense host arrays of `run` and `bench`.
#include "driver/cli/host_array.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "driver/failure.h"
#include "te/evaluate/value.h"

namespace stridegen::driver::cli {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are the low bytes of a Value");

constexpr size_t elements_shown_whole = 256;
constexpr int64_t elements_at_each_end = 3;

te::Estimate random_value(tir::Scalar type, uint64_t bits) {
  if (tir::is_float(type)) return te::from_real(static_cast<int64_t>(bits) * 0x1p-63L, type);
  if (type == tir::Scalar::boolean) return te::from_integer(bits % 2, type);
  return te::from_integer(static_cast<int>(bits % 256) - (tir::is_signed(type) ? 128 : 0), type);
}

void append_text(const HostArray& array, size_t axis, int64_t offset, std::string& text) {
  const size_t element_bytes = tir::bytes(array.type());
  const size_t rank = array.shape().size();
  if (axis == rank) {
    te::Estimate value;
    std::memcpy(&value.bits, &array.bytes()[offset * element_bytes], element_bytes);
    text += te::to_string(value, array.type());
    return;
  }
  const int64_t extent = array.shape()[axis];
  const bool shortened = array.bytes().size() > elements_shown_whole * element_bytes &&
                         extent > 2 * elements_at_each_end;
  const std::string gap = axis + 1 == rank ? ", " : ",\n" + std::string(axis + 1, ' ');
  text += '[';
  for (int64_t index = 0; index < extent; ++index) {
    if (index > 0) text += gap;
    if (shortened && index == elements_at_each_end) {
      text += "..." + gap;
      index = extent - elements_at_each_end;
    }
    append_text(array, axis + 1, offset + index * array.strides()[axis], text);
  }
  text += ']';
}

}  // namespace

HostArray::HostArray(tir::Scalar type, Shape shape, bool column_major)
    : type_(type), shape_(std::move(shape)), strides_(shape_.size()), column_major_(column_major) {
  const std::optional<int64_t> size = size_in_bytes(type, shape_);
  if (!size || *size / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES)) {
    give_up("an array {} does not fit in this machine's memory", describe(type, shape_));
  }
  bytes_.resize(*size);
  int64_t stride = bytes_.empty() ? 0 : 1;
  for (size_t step = 0; step < shape_.size(); ++step) {
    const size_t axis = column_major ? step : shape_.size() - 1 - step;
    strides_[axis] = stride;
    stride *= shape_[axis];
  }
}

DLTensor HostArray::tensor() {
  DLTensor tensor{};
  tensor.data = bytes_.data();
  tensor.device = {kDLCPU, 0};
  tensor.ndim = static_cast<int>(shape_.size());
  tensor.dtype = {static_cast<uint8_t>(tir::type_code(type_)),
                  static_cast<uint8_t>(tir::bits(type_)), 1};
  tensor.shape = shape_.data();
  tensor.strides = strides_.data();
  return tensor;
}

void fill_randomly(HostArray& array, std::mt19937_64& random) {
  const size_t element_bytes = tir::bytes(array.type());
  for (size_t at = 0; at < array.bytes().size(); at += element_bytes) {
    const te::Estimate value = random_value(array.type(), random());
    std::memcpy(&array.bytes()[at], &value.bits, element_bytes);
  }
}

bool nearly_equal(const HostArray& got, const HostArray& expected) {
  const tir::Scalar type = expected.type();
  if (got.bytes() == expected.bytes() || !tir::is_float(type))
    return got.bytes() == expected.bytes();
  const size_t element_bytes = tir::bytes(type);
  const auto real_at = [&](const HostArray& array, size_t at) {
    te::Estimate value;
    std::memcpy(&value.bits, &array.bytes()[at], element_bytes);
    return te::to_real(value, type);
  };
  double largest = 0;
  double worst = 0;
  for (size_t at = 0; at < expected.bytes().size(); at += element_bytes) {
    const double wanted = real_at(expected, at);
    const double own = real_at(got, at);
    if (std::isfinite(wanted) && std::isfinite(own)) {
      largest = std::max(largest, std::abs(wanted));
      worst = std::max(worst, std::abs(own - wanted));
    } else if (own != wanted && !(std::isnan(own) && std::isnan(wanted))) {
      return false;
    }
  }
  // In units in the last place of the largest element. Halves are summed in f32 and rounded once.
  const double allowed = tir::is_half(type) ? 2 : 256;
  return worst <= allowed * te::spacing(largest, type);
}

std::string to_text(const HostArray& array) {
  if (array.bytes().empty()) return "[]";
  std::string text;
  append_text(array, 0, 0, text);
  return text;
}

}  // namespace stridegen::driver::cli
