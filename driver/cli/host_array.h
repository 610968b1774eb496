// The values that `run` and `bench` give to a kernel and get back.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "driver/shape.h"

namespace stridegen::driver::cli {

// Dense, in the machine's byte order.
class HostArray {
 public:
  // Zeros. Throws Failure if they are too many.
  HostArray(tir::Scalar type, Shape shape, bool column_major = false);

  [[nodiscard]] tir::Scalar type() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Shape& strides() const { return strides_; }
  [[nodiscard]] bool is_column_major() const { return column_major_; }
  [[nodiscard]] const std::vector<char>& bytes() const { return bytes_; }
  [[nodiscard]] std::vector<char>& bytes() { return bytes_; }

  // Points into this array.
  [[nodiscard]] DLTensor tensor();

 private:
  tir::Scalar type_;
  Shape shape_;
  Shape strides_;
  bool column_major_;
  std::vector<char> bytes_;
};

// Floats from -1 to 1, signed integers from -128 to 127, unsigned ones from 0 to 255.
void fill_randomly(HostArray& array, std::mt19937_64& random);

// Whether two arrays of one type and layout differ by no more than another order of summation would
// explain. Integers must be equal.
bool nearly_equal(const HostArray& got, const HostArray& expected);

// In nested brackets, with only the ends of the long axes of a large array.
std::string to_text(const HostArray& array);

}  // namespace stridegen::driver::cli
