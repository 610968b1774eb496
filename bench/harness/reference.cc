#include "bench/harness/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <stdexcept>

namespace stridegen::bench {
namespace {

// A compact copy of a tensor.
struct Array {
  std::vector<int64_t> shape;
  std::vector<double> values;

  double& operator[](int64_t index) { return values[index]; }
  double operator[](int64_t index) const { return values[index]; }
  [[nodiscard]] int64_t size() const { return std::ssize(values); }
  [[nodiscard]] std::span<double> row(int64_t index) {
    return std::span(values).subspan(index * shape.back(), shape.back());
  }
};
using Inputs = std::vector<Array>;

double sum_of(std::span<const double> row) { return std::accumulate(row.begin(), row.end(), 0.0); }

void divide_by_root_mean_square(std::span<double> row) {
  const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  const double root = std::sqrt(squares / row.size() + 1e-5);
  for (double& value : row) value /= root;
}

void add(const Inputs& in, Array& out) {
  for (int64_t i = 0; i < out.size(); ++i) out[i] = static_cast<float>(in[0][i] + in[1][i]);
}

void row_sum(const Inputs& in, Array& out) {
  std::ranges::fill(out.values, 0);
  for (int64_t i = 0; i < in[0].size(); ++i) out[i / in[0].shape[1]] += in[0][i];
}

void column_sum(const Inputs& in, Array& out) {
  std::ranges::fill(out.values, 0);
  for (int64_t i = 0; i < in[0].size(); ++i) out[i % in[0].shape[1]] += in[0][i];
}

void softmax(const Inputs& in, Array& out) {
  for (int64_t i = 0; i < out.size(); ++i) out[i] = std::exp(in[0][i]);
  for (int64_t i = 0; i < out.shape[0]; ++i) {
    const double total = sum_of(out.row(i));
    for (double& value : out.row(i)) value /= total;
  }
}

void layernorm(const Inputs& in, Array& out) {
  const int64_t n = out.shape[1];
  out.values = in[0].values;
  for (int64_t i = 0; i < out.shape[0]; ++i) {
    const double mean = sum_of(out.row(i)) / n;
    for (double& value : out.row(i)) value -= mean;
    divide_by_root_mean_square(out.row(i));
  }
  for (int64_t i = 0; i < out.size(); ++i) out[i] = out[i] * in[1][i % n] + in[2][i % n];
}

void residual_rmsnorm(const Inputs& in, Array& out) {
  add(in, out);
  for (int64_t i = 0; i < out.shape[0]; ++i) divide_by_root_mean_square(out.row(i));
  for (int64_t i = 0; i < out.size(); ++i) out[i] *= in[2][i % out.shape[1]];
}

// Also a product with a vector, which is one column.
void matmul(const Inputs& in, Array& out) {
  const int64_t k = in[0].shape[1];
  const int64_t n = in[1].size() / k;
  std::ranges::fill(out.values, 0);
  for (int64_t i = 0; i < out.shape[0]; ++i) {
    for (int64_t p = 0; p < k; ++p) {
      const double left = in[0][i * k + p];
      for (int64_t j = 0; j < n; ++j) out[i * n + j] += left * in[1][p * n + j];
    }
  }
}

void matmul_gelu(const Inputs& in, Array& out) {
  matmul(in, out);
  for (int64_t i = 0; i < out.size(); ++i) {
    const double x = out[i] + in[2][i % out.shape[1]];
    out[i] = 0.5 * x * (1 + std::erf(x / std::numbers::sqrt2));
  }
}

void conv(const Inputs& in, Array& out) {
  const int64_t height = out.shape[1];
  const int64_t width = out.shape[2];
  const int64_t inputs = in[0].shape[3];
  const int64_t outputs = out.shape[3];
  for (int64_t pixel = 0; pixel < out.size() / outputs; ++pixel) {
    const std::span<double> sums = out.row(pixel);
    std::ranges::copy(in[2].values, sums.begin());
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t dy = tap / 3 - 1;
      const int64_t dx = tap % 3 - 1;
      const int64_t y = pixel / width % height + dy;
      const int64_t x = pixel % width + dx;
      if (y < 0 || y >= height || x < 0 || x >= width) continue;
      for (int64_t c = 0; c < inputs; ++c) {
        const double value = in[0][(pixel + dy * width + dx) * inputs + c];
        for (int64_t o = 0; o < outputs; ++o) {
          sums[o] += value * in[1][(tap * inputs + c) * outputs + o];
        }
      }
    }
    for (double& sum : sums) sum = std::max(sum, 0.0);
  }
}

void blur(const Inputs& in, Array& out) {
  const int64_t width = out.shape[1];
  for (int64_t i = 0; i < out.size(); ++i) {
    double sum = 0;
    for (int64_t tap = 0; tap < 9; ++tap) {
      sum += in[0][(i / width + tap / 3) * (width + 2) + i % width + tap % 3];
    }
    out[i] = std::floor(sum / 9);
  }
}

// [batch, rows, columns] to [batch, columns, rows].
void swap_axes(const Array& from, int64_t rows, int64_t columns, Array& out) {
  for (int64_t i = 0; i < from.size(); ++i) {
    const int64_t batch = i / (rows * columns);
    out[(batch * columns + i % columns) * rows + i / columns % rows] = from[i];
  }
}

void transpose(const Inputs& in, Array& out) {
  swap_axes(in[0], in[0].shape[0], in[0].shape[1], out);
}

void to_nhwc(const Inputs& in, Array& out) {
  swap_axes(in[0], in[0].shape[1], in[0].shape[2] * in[0].shape[3], out);
}

// The place in NCHW16c of an NCHW array's element.
int64_t blocked_index(const Array& plain, int64_t index) {
  const int64_t channels = plain.shape[1];
  const int64_t pixels = plain.shape[2] * plain.shape[3];
  const int64_t channel = index / pixels % channels;
  const int64_t block = index / pixels / channels * ((channels + 15) / 16) + channel / 16;
  return (block * pixels + index % pixels) * 16 + channel % 16;
}

void to_blocked(const Inputs& in, Array& out) {
  std::ranges::fill(out.values, 0);
  for (int64_t i = 0; i < in[0].size(); ++i) out[blocked_index(in[0], i)] = in[0][i];
}

void from_blocked(const Inputs& in, Array& out) {
  for (int64_t i = 0; i < out.size(); ++i) out[i] = in[0][blocked_index(out, i)];
}

void append(const Inputs& in, Array& out) {
  std::ranges::copy_backward(in[0].values, out.values.end());
}

void histogram(const Inputs& in, Array& out) {
  std::ranges::fill(out.values, 0);
  for (const double level : in[0].values) out[static_cast<int64_t>(level)] += 1;
}

void integral_image(const Inputs& in, Array& out) {
  const int64_t width = out.shape[1];
  double along_row = 0;
  for (int64_t i = 0; i < out.size(); ++i) {
    along_row = in[0][i] + (i % width == 0 ? 0 : along_row);
    out[i] = along_row + (i < width ? 0 : out[i - width]);
  }
}

struct Operation {
  void (*compute)(const Inputs&, Array&);
  // Room for float rounding in any order, yet far less than one missing term of a sum.
  double absolute_error = 0;
  double relative_error = 0;
};

const Operation& find_operation(const std::string& name) {
  static const std::map<std::string, Operation> operations = {
      {"add", {add}},
      {"row_sum", {row_sum, 1e-3}},
      {"column_sum", {column_sum, 1e-3}},
      {"softmax", {softmax, 0, 1e-4}},
      {"layernorm", {layernorm, 1e-4}},
      {"residual_rmsnorm", {residual_rmsnorm, 1e-4}},
      {"matmul", {matmul, 1e-3}},
      {"matmul_gelu", {matmul_gelu, 2e-4}},
      {"gemv", {matmul, 1e-3}},
      {"conv", {conv, 1e-3}},
      {"blur", {blur}},
      {"transpose", {transpose}},
      {"to_nhwc", {to_nhwc}},
      {"to_blocked", {to_blocked}},
      {"from_blocked", {from_blocked}},
      {"append", {append}},
      {"histogram", {histogram}},
      {"integral_image", {integral_image}},
  };
  const auto found = operations.find(name);
  if (found == operations.end()) throw std::runtime_error("no reference for " + name);
  return found->second;
}

}  // namespace

Reference::Reference(const std::string& operation, const Tensors& tensors) {
  const Operation& found = find_operation(operation);
  Inputs arrays;
  for (const Tensor& tensor : tensors) {
    arrays.push_back({tensor.view().shape, {}});
    tensor.read(arrays.back().values);
  }
  Array output = std::move(arrays.back());
  arrays.pop_back();
  found.compute(arrays, output);
  expected_ = std::move(output.values);
  actual_ = std::move(arrays.front().values);  // its pages are already mapped
  absolute_error_ = found.absolute_error;
  relative_error_ = found.relative_error;
}

void Reference::check(const Tensor& output) {
  output.read(actual_);
  for (size_t i = 0; i < expected_.size(); ++i) {
    const double allowed = absolute_error_ + relative_error_ * std::abs(expected_[i]);
    if (std::abs(actual_[i] - expected_[i]) <= allowed) continue;
    throw std::runtime_error(
        fmt::format("wrong result: element {} is {:.9g}, not {:.9g}", i, actual_[i], expected_[i]));
  }
}

}  // namespace stridegen::bench
