#include "tests/support/view.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "te/evaluate/frame.h"

namespace stridegen::test {
namespace {

using te::reference::row_major_strides;

te::Estimate random_integer(Random& random, Scalar type, Data data) {
  const int width = tir::bits(type);
  if (type == Scalar::boolean) {
    return {random() % 2 == 0 ? 0 : data == Data::edges ? random() % 256 : 1};
  }
  if (data == Data::small)
    return te::from_integer(random_int(random, tir::is_signed(type) ? -3 : 0, 12), type);
  if (data == Data::edges && random() % 4 != 0) {
    const std::array<tir::Wide, 4> centres = {0, 0, width, tir::Wide{1} << (width - 1)};
    const tir::Wide centre = centres[random() % centres.size()];
    return te::from_integer(centre + random_int(random, -3, 3), type);
  }
  return te::from_integer(random(), type);
}

te::Estimate random_float(Random& random, Scalar type, Data data) {
  const auto fraction = [&] { return static_cast<int64_t>(random()) * 0x1p-63L; };
  if (data == Data::fine) return te::from_real(fraction(), type);
  if (data == Data::edges && random() % 4 == 0) {
    const std::array<double, 8> sizes = {0,
                                         0,
                                         INFINITY,
                                         NAN,
                                         0.5,
                                         te::greatest_finite(type),
                                         te::min_normal(type),
                                         te::min_normal(type) / 4};
    const double size = sizes[random() % sizes.size()];
    return te::from_real(random() % 2 == 0 ? size : -size, type);
  }
  if (data == Data::edges && random() % 2 == 0) {
    const auto exponent = static_cast<int>(random_int(random, -4, type == Scalar::f16 ? 16 : 66));
    return te::from_real(std::ldexp(fraction(), exponent), type);
  }
  return te::from_real(random_int(random, -16, 16) / 8.0L, type);
}

// Row-major in a parent that is a little larger along each axis.
Shape pitched_strides(Shape shape) {
  for (size_t axis = 1; axis < shape.size(); ++axis)
    shape[axis] += axis + 1 == shape.size() ? 3 : 1;
  return row_major_strides(shape);
}

Shape backwards(Shape values) {
  std::ranges::reverse(values);
  return values;
}

Shape scaled(Shape values, int64_t factor) {
  for (int64_t& value : values) value *= factor;
  return values;
}

}  // namespace

int64_t random_int(Random& random, int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random() % static_cast<uint64_t>(high - low + 1));
}

View View::slice(size_t axis, int64_t start, int64_t count, int64_t step) const {
  View view = *this;
  view.byte_offset += start * strides.at(axis) * tir::bytes(type);
  view.shape[axis] = count;
  view.strides[axis] *= step;
  return view;
}

View View::reversed(size_t axis) const { return slice(axis, shape.at(axis) - 1, shape[axis], -1); }

View View::transposed() const { return recast(type, backwards(shape), 0, backwards(strides)); }

View View::permuted(const std::vector<size_t>& order) const {
  View view = *this;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    view.shape[axis] = shape.at(order[axis]);
    view.strides[axis] = strides.at(order[axis]);
  }
  return view;
}

View View::recast(Scalar new_type, const Shape& new_shape, int64_t bytes_further,
                  const Shape& new_strides) const {
  return {parent, new_type, new_shape,
          new_strides.empty() ? row_major_strides(new_shape) : new_strides,
          byte_offset + bytes_further};
}

View View::tweaked(std::function<void(DLTensor&)> change) const {
  View view = *this;
  view.tweak = std::move(change);
  return view;
}

std::vector<int64_t> View::byte_positions() const {
  const int64_t size = tir::bytes(type);
  std::vector<int64_t> positions;
  te::reference::for_each_index(shape, [&](const Shape& index) {
    positions.push_back(byte_offset + size * std::inner_product(index.begin(), index.end(),
                                                                strides.begin(), int64_t{0}));
    expect(positions.back() >= 0 && positions.back() + size <= std::ssize(*parent),
           "a test's view leaves its parent");
  });
  return positions;
}

std::vector<te::Estimate> View::elements() const {
  std::vector<te::Estimate> values;
  for (const int64_t position : byte_positions()) {
    std::memcpy(&values.emplace_back().bits, parent->data() + position, tir::bytes(type));
  }
  return values;
}

std::vector<double> View::numbers() const {
  std::vector<double> found;
  for (const te::Estimate& element : elements()) found.push_back(te::to_real(element, type));
  return found;
}

void View::assign(const std::vector<te::Estimate>& values) const {
  size_t at = 0;
  for (const int64_t position : byte_positions()) {
    std::memcpy(parent->data() + position, &values.at(at++).bits, tir::bytes(type));
  }
}

DLTensor View::on_host() const {
  return {.data = parent->data(),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int>(shape.size()),
          .dtype = {static_cast<uint8_t>(tir::type_code(type)),
                    static_cast<uint8_t>(tir::bits(type)), 1},
          .shape = const_cast<int64_t*>(shape.data()),
          .strides = const_cast<int64_t*>(strides.data()),
          .byte_offset = static_cast<uint64_t>(byte_offset)};
}

std::string View::describe() const {
  return fmt::format("{}[{}] strides({}) at byte {} of {}", tir::to_string(type),
                     fmt::join(shape, ", "), fmt::join(strides, ", "), byte_offset, parent->size());
}

te::Estimate random_value(Random& random, Scalar type, Data data) {
  return tir::is_float(type) ? random_float(random, type, data)
                             : random_integer(random, type, data);
}

View random_view(Random& random, Scalar type, const Shape& shape, const Shape& strides,
                 int64_t min_elem_offset, Data data, int64_t offset_factor) {
  const int64_t size = tir::bytes(type);
  const bool is_empty = te::reference::element_count(shape) == 0;
  int64_t before = 0;
  int64_t after = is_empty ? 0 : 1;
  for (size_t axis = 0; axis < shape.size() && !is_empty; ++axis) {
    (strides[axis] < 0 ? before : after) += (shape[axis] - 1) * std::abs(strides[axis]);
  }
  const int64_t offset =
      (before + min_elem_offset + offset_factor - 1) / offset_factor * offset_factor;
  const auto parent = std::make_shared<Bytes>((offset + after) * size);
  for (int64_t at = 0; at < offset + after; ++at) {
    const te::Estimate value = random_value(random, type, data);
    std::memcpy(parent->data() + at * size, &value.bits, size);
  }
  return {parent, type, shape, strides, offset * size};
}

Shape strides_of(Form form, const Shape& shape) {
  if (shape.empty()) return {};
  Shape strides = row_major_strides(shape);
  switch (form) {
    case Form::compact:
    case Form::offset: break;
    case Form::pitched: return pitched_strides(shape);
    case Form::transposed: return backwards(row_major_strides(backwards(shape)));
    case Form::transposed_pitched: return backwards(pitched_strides(backwards(shape)));
    case Form::rotated: {
      Shape in_memory = shape;
      std::ranges::rotate(in_memory, in_memory.end() - 1);
      strides = row_major_strides(in_memory);
      std::ranges::rotate(strides, strides.begin() + 1);
      break;
    }
    case Form::channels_last: {
      if (shape.size() < 3) break;
      Shape in_memory = shape;
      std::rotate(in_memory.begin() + 1, in_memory.begin() + 2, in_memory.end());
      strides = row_major_strides(in_memory);
      std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
      break;
    }
    case Form::every_second: return scaled(strides, 2);
    case Form::every_third: return scaled(strides, 3);
    case Form::first_reversed: strides.front() *= -1; break;
    case Form::last_reversed: strides.back() *= -1; break;
    case Form::transposed_reversed: return scaled(strides_of(Form::transposed, shape), -1);
    case Form::first_broadcast: strides.front() = 0; break;
    case Form::last_broadcast:
      strides = row_major_strides({shape.begin(), shape.end() - 1});
      strides.push_back(0);
      break;
    case Form::one_value: return scaled(strides, 0);
    case Form::windows: std::ranges::fill(strides, 1); break;
  }
  return strides;
}

Random& shared_random() {
  static Random generator;
  return generator;
}

View random(Scalar type, const Shape& shape, Form form, Data data) {
  const bool has_offset = form == Form::offset || form == Form::pitched;
  return random_view(shared_random(), type, shape, strides_of(form, shape), has_offset ? 1 : 0,
                     data);
}

View uniform(Scalar type, const Shape& shape, long double number, Form form) {
  View view = {std::make_shared<Bytes>(), type, shape, strides_of(form, shape)};
  const auto size = static_cast<size_t>(tir::bytes(type));
  int64_t elements = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t reach = std::max<int64_t>(shape[axis] - 1, 0) * view.strides[axis];
    elements += std::abs(reach);
    view.byte_offset += std::max<int64_t>(-reach, 0) * tir::bytes(type);
  }
  const te::Estimate value = tir::is_float(type)
                                 ? te::from_real(number, type)
                                 : te::from_integer(static_cast<tir::Wide>(number), type);
  view.parent->resize(elements * size);
  for (size_t at = 0; at < view.parent->size(); at += size)
    std::memcpy(view.parent->data() + at, &value.bits, size);
  return view;
}

View filled(Scalar type, const Shape& shape, const std::vector<long double>& numbers) {
  View view = random(type, shape);
  std::vector<te::Estimate> values;
  for (const long double number : numbers) {
    values.push_back(tir::is_float(type) ? te::from_real(number, type)
                                         : te::from_integer(static_cast<tir::Wide>(number), type));
  }
  expect(std::ssize(values) == te::reference::element_count(shape),
         "a test lists too many or too few numbers");
  view.assign(values);
  return view;
}

View vector_of(Scalar type, const std::vector<long double>& numbers) {
  return filled(type, {std::ssize(numbers)}, numbers);
}

}  // namespace stridegen::test
