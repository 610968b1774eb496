// Test data: views of byte arrays, cut as NumPy's are.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "te/evaluate/value.h"

namespace stridegen::test {

using Shape = std::vector<int64_t>;
using Bytes = std::vector<uint8_t>;
using Random = std::mt19937_64;
using tir::Scalar;

// From `low` to `high`, both included, and the same with any standard library.
int64_t random_int(Random& random, int64_t low, int64_t high);

struct View {
  std::shared_ptr<Bytes> parent;
  Scalar type = Scalar::f32;
  Shape shape;
  Shape strides;
  int64_t byte_offset = 0;
  // Changes the DLTensor that the kernel gets, but not what the evaluator sees.
  std::function<void(DLTensor&)> tweak;

  [[nodiscard]] View slice(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  [[nodiscard]] View reversed(size_t axis) const;
  [[nodiscard]] View transposed() const;
  [[nodiscard]] View permuted(const std::vector<size_t>& order) const;
  // Other elements of the same parent, from `bytes_further` on. No strides means compact.
  [[nodiscard]] View recast(Scalar new_type, const Shape& new_shape, int64_t bytes_further = 0,
                            const Shape& new_strides = {}) const;
  [[nodiscard]] View tweaked(std::function<void(DLTensor&)> change) const;

  // Where each element starts in the parent, in row-major order.
  [[nodiscard]] std::vector<int64_t> byte_positions() const;
  [[nodiscard]] std::vector<te::Estimate> elements() const;
  [[nodiscard]] std::vector<double> numbers() const;
  void assign(const std::vector<te::Estimate>& values) const;

  // Points into this object and its parent.
  [[nodiscard]] DLTensor on_host() const;
  [[nodiscard]] std::string describe() const;
};

enum class Data : uint8_t {
  coarse,  // floats are eighths up to 2, so most sums are exact in any order; integers are any
  fine,    // floats use every digit and lie between -1 and 1; integers are any
  small,   // coarse floats, and integers from -3 (or 0) to 12
  edges,   // the ends of each range, zeros, infinities and NaN, among the others
};
te::Estimate random_value(Random& random, Scalar type, Data data);

// The ways in which callers hold a tensor.
enum class Form : uint8_t {
  compact,
  offset,
  pitched,
  transposed,
  transposed_pitched,
  rotated,        // the last axis is outermost in memory
  channels_last,  // the second axis is innermost in memory
  every_second,
  every_third,
  first_reversed,
  last_reversed,
  transposed_reversed,
  // Elements of these share memory, so only inputs can have them.
  first_broadcast,
  last_broadcast,
  one_value,
  windows,
};
inline constexpr int form_count = 16;
inline constexpr int writable_form_count = 12;

// A view in a parent of its own, which ends where the view does and is full of random values.
View random_view(Random& random, Scalar type, const Shape& shape, const Shape& strides,
                 int64_t min_elem_offset, Data data, int64_t offset_factor = 1);
Shape strides_of(Form form, const Shape& shape);

// These share one random generator, which the tests' main() restarts for each test.
Random& shared_random();
View random(Scalar type, const Shape& shape, Form form = Form::compact, Data data = Data::coarse);
View uniform(Scalar type, const Shape& shape, long double number, Form form = Form::compact);
View filled(Scalar type, const Shape& shape, const std::vector<long double>& numbers);
View vector_of(Scalar type, const std::vector<long double>& numbers);

}  // namespace stridegen::test
