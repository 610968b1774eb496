// OpenBLAS, with the copies that views need before BLAS can take them.
#include <cblas.h>

#include <map>
#include <vector>

#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

// A matrix as BLAS takes it: the view itself if one of its strides is 1, else a compact copy.
class Operand {
 public:
  explicit Operand(const Tensor& tensor)
      : tensor_(&tensor), is_transposed_(tensor.stride(0) == 1 && tensor.stride(1) != 1) {
    if (!is_transposed_ && tensor.stride(1) != 1) copy_.resize(tensor.element_count());
  }

  [[nodiscard]] CBLAS_TRANSPOSE order() const { return is_transposed_ ? CblasTrans : CblasNoTrans; }
  [[nodiscard]] int64_t pitch() const {
    return copy_.empty() ? tensor_->stride(is_transposed_ ? 1 : 0) : tensor_->extent(1);
  }

  const float* fetch() {
    if (copy_.empty()) return tensor_->first();
    const int64_t columns = tensor_->extent(1);
    const int64_t step = tensor_->stride(1);
    for (int64_t i = 0; i < tensor_->extent(0); ++i) {
      const float* __restrict from = tensor_->first() + i * tensor_->stride(0);
      float* __restrict to = copy_.data() + i * columns;
      if (step == 2) {  // a known step is vectorised
        for (int64_t j = 0; j < columns; ++j) to[j] = from[2 * j];
      } else {
        for (int64_t j = 0; j < columns; ++j) to[j] = from[step * j];
      }
    }
    return copy_.data();
  }

 private:
  const Tensor* tensor_;
  bool is_transposed_;
  std::vector<float> copy_;
};

Call matmul(const Tensors& t) {
  return [a = Operand(t[0]), b = Operand(t[1]), k = t[0].extent(1), &c = t.back()]() mutable {
    cblas_sgemm(CblasRowMajor, a.order(), b.order(), c.extent(0), c.extent(1), k, 1, a.fetch(),
                a.pitch(), b.fetch(), b.pitch(), 0, c.first(), c.stride(0));
  };
}

Call matmul_gelu(const Tensors& t) {
  return [&t, multiply = matmul(t)] {
    multiply();
    for (int64_t i = 0; i < t[3].extent(0); ++i) {
      add_bias_then_gelu(t[3].first() + i * t[3].stride(0), t[2].first(), t[3].extent(1));
    }
  };
}

void multiply_vector(const Tensor& a, CBLAS_TRANSPOSE order, const float* x, float* y) {
  cblas_sgemv(CblasRowMajor, order, a.extent(0), a.extent(1), 1, a.first(), a.stride(0), x, 1, 0, y,
              1);
}

Call gemv(const Tensors& t) {
  return [&t] { multiply_vector(t[0], CblasNoTrans, t[1].first(), t[2].first()); };
}

Call row_sum(const Tensors& t) {
  return [&t, ones = std::vector<float>(t[0].extent(1), 1)] {
    multiply_vector(t[0], CblasNoTrans, ones.data(), t[1].first());
  };
}

Call column_sum(const Tensors& t) {
  return [&t, ones = std::vector<float>(t[0].extent(0), 1)] {
    multiply_vector(t[0], CblasTrans, ones.data(), t[1].first());
  };
}

void transpose_into(const float* from, int64_t rows, int64_t columns, float* to) {
  cblas_somatcopy(CblasRowMajor, CblasTrans, rows, columns, 1, from, columns, to, rows);
}

Call transpose(const Tensors& t) {
  return [&t] { transpose_into(t[0].first(), t[0].extent(0), t[0].extent(1), t[1].first()); };
}

Call to_nhwc(const Tensors& t) {
  return [&t] {
    for (int64_t image = 0; image < t[0].extent(0); ++image) {
      transpose_into(t[0].first() + image * t[0].stride(0), t[0].extent(1), t[0].stride(1),
                     t[1].first() + image * t[1].stride(0));
    }
  };
}

// BLAS adds only in place, which is worth a try where a transposing copy comes first anyway.
Call add(const Tensors& t) {
  if (t[1].stride(0) != 1 || t[1].stride(1) != t[1].extent(0)) return {};
  return [&t, m = t[2].extent(0), n = t[2].extent(1)] {
    transpose_into(t[1].first(), n, m, t[2].first());
    cblas_saxpy(m * n, 1, t[0].first(), 1, t[2].first(), 1);
  };
}

}  // namespace

Call openblas_peer(const std::string& operation, const Tensors& tensors) {
  static const std::map<std::string, Call (*)(const Tensors&)> makers = {
      {"add", add},
      {"row_sum", row_sum},
      {"column_sum", column_sum},
      {"matmul", matmul},
      {"matmul_gelu", matmul_gelu},
      {"gemv", gemv},
      {"transpose", transpose},
      {"to_nhwc", to_nhwc},
  };
  const auto found = makers.find(operation);
  return found == makers.end() ? Call() : found->second(tensors);
}

std::string openblas_version() {
  const std::string config = openblas_get_config();  // "OpenBLAS VERSION OPTION..."
  return config.substr(0, config.find(' ', config.find(' ') + 1)) + " (" + openblas_get_corename() +
         " kernels)";
}

}  // namespace stridegen::bench
