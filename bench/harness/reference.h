// Each operation as plain loops in double precision: what every contestant must produce.
#pragma once

#include <string>
#include <vector>

#include "bench/harness/tensor.h"

namespace stridegen::bench {

class Reference {
 public:
  // Elements of the output that the operation does not write must keep their present values.
  Reference(const std::string& operation, const Tensors& tensors);

  // Throws, naming the first element that is wrong.
  void check(const Tensor& output);

 private:
  std::vector<double> expected_;
  std::vector<double> actual_;
  double absolute_error_ = 0;
  double relative_error_ = 0;
};

}  // namespace stridegen::bench
