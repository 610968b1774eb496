// Loops as a careful programmer would write them for each exact view, with no intrinsics.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "bench/peers/native.h"
#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

constexpr int64_t tile = 16;         // floats in a cache line
constexpr int64_t strip = 2 * tile;  // rows of a transposed view that are gathered at once

template <typename T = float>
T* row_of(const Tensor& tensor, int64_t row) {
  return tensor.first<T>() + row * tensor.stride(0);
}

template <typename Body>
Call for_each_row(const Tensor& tensor, Body body) {
  return [rows = tensor.extent(0), elements = tensor.element_count(), body] {
    share_out(rows, 1, elements, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(i);
    });
  };
}

// Transposes a register tile by swapping its off-diagonal blocks, from the largest size down.
template <int64_t Block, int64_t... Lane>
void swap_blocks(Vector (&vectors)[lanes], std::integer_sequence<int64_t, Lane...> each_lane) {
#pragma GCC unroll 16
  for (int64_t i = 0; i < lanes; ++i) {
    if (i & Block) continue;
    const Vector upper = vectors[i];
    const Vector lower = vectors[i + Block];
    vectors[i] =
        __builtin_shufflevector(upper, lower, (Lane & Block ? Lane + lanes - Block : Lane)...);
    vectors[i + Block] =
        __builtin_shufflevector(upper, lower, (Lane & Block ? Lane + lanes : Lane + Block)...);
  }
  if constexpr (Block > 1) swap_blocks<Block / 2>(vectors, each_lane);
}

// to[j, i] = from[i, j]
[[gnu::flatten]] void transpose_block(const float* from, int64_t from_pitch, float* to,
                                      int64_t to_pitch, int64_t rows, int64_t columns) {
  for (int64_t j0 = 0; j0 < columns; j0 += lanes) {
    for (int64_t i0 = 0; i0 < rows; i0 += lanes) {
      const float* source = from + i0 * from_pitch + j0;
      float* target = to + j0 * to_pitch + i0;
      if (i0 + lanes > rows || j0 + lanes > columns) {
        for (int64_t j = 0; j < std::min(lanes, columns - j0); ++j) {
          for (int64_t i = 0; i < std::min(lanes, rows - i0); ++i) {
            target[j * to_pitch + i] = source[i * from_pitch + j];
          }
        }
        continue;
      }
      Vector vectors[lanes];
#pragma GCC unroll 16
      for (int64_t i = 0; i < lanes; ++i) {
        vectors[i] = *reinterpret_cast<const Vector*>(source + i * from_pitch);
      }
      swap_blocks<lanes / 2>(vectors, std::make_integer_sequence<int64_t, lanes>());
#pragma GCC unroll 16
      for (int64_t j = 0; j < lanes; ++j) {
        *reinterpret_cast<Vector*>(target + j * to_pitch) = vectors[j];
      }
    }
  }
}

// For a transposed view: calls body(i, row) with a compact copy of each row.
template <typename Body>
Call for_each_gathered_row(const Tensor& tensor, Body body) {
  const int64_t n = tensor.extent(1);
  const int64_t pitch = n + tile;
  return [&tensor, n, pitch, body, elements = tensor.element_count(),
          copies = std::vector<float>(omp_get_max_threads() * strip * pitch)]() mutable {
    share_out(tensor.extent(0), strip, elements, [&](int64_t begin, int64_t end) {
      float* copy = copies.data() + omp_get_thread_num() * strip * pitch;
      for (int64_t i0 = begin; i0 < end; i0 += strip) {
        const int64_t rows = std::min(strip, end - i0);
        for (int64_t j0 = 0; j0 < n; j0 += tile) {
          transpose_block(tensor.first() + j0 * tensor.stride(1) + i0, tensor.stride(1), copy + j0,
                          pitch, std::min(tile, n - j0), rows);
        }
        for (int64_t i = 0; i < rows; ++i) body(i0 + i, copy + i * pitch);
      }
    });
  };
}

template <int Step>
void add_row(const float* __restrict a, const float* __restrict b, float* __restrict c, int64_t n) {
#pragma GCC unroll 4
  for (int64_t j = 0; j < n; ++j) c[j] = a[j] + b[j * Step];
}

template <int Step>
Call add_rows(const Tensors& t) {
  return for_each_row(
      t[2], [a = t[0].first(), b = t[1].first(), c = t[2].first(), a_pitch = t[0].stride(0),
             b_pitch = t[1].stride(0), c_pitch = t[2].stride(0), n = t[2].extent(1)](int64_t i) {
        add_row<Step>(a + i * a_pitch, b + i * b_pitch, c + i * c_pitch, n);
      });
}

// The second input is the one that may have any step.
Call add(const Tensors& t) {
  const int64_t n = t[2].extent(1);
  const auto is_compact = [n](const Tensor& x) { return x.stride(0) == n && x.stride(1) == 1; };
  if (std::ranges::all_of(t, is_compact)) {
    return [&t, count = t[2].element_count()] {
      share_out(count, tile, count, [&](int64_t begin, int64_t end) {
        add_row<1>(t[0].first() + begin, t[1].first() + begin, t[2].first() + begin, end - begin);
      });
    };
  }
  switch (t[1].stride(1)) {
    case -1: return add_rows<-1>(t);
    case 0: return add_rows<0>(t);
    case 1: return add_rows<1>(t);
    case 2: return add_rows<2>(t);
    default:
      return for_each_gathered_row(t[1], [&t, n](int64_t i, const float* b) {
        add_row<1>(row_of(t[0], i), b, row_of(t[2], i), n);
      });
  }
}

// Sums term(j) in several vectors at once, which GCC does not do unasked.
template <typename Term>
float sum_over(int64_t n, const Term& term) {
  std::array<float, 4 * lanes> partial{};
  const int64_t whole = n - n % (4 * lanes);
  for (int64_t j = 0; j < whole; j += 4 * lanes) {
#pragma omp simd
    for (int64_t lane = 0; lane < 4 * lanes; ++lane) partial[lane] += term(j + lane);
  }
  float sum = 0;
  for (const float value : partial) sum += value;
  for (int64_t j = whole; j < n; ++j) sum += term(j);
  return sum;
}

Call row_sum(const Tensors& t) {
  return for_each_row(t[0], [&t](int64_t i) {
    t[1].first()[i] = sum_over(t[0].extent(1), [x = row_of(t[0], i)](int64_t j) { return x[j]; });
  });
}

Call gemv(const Tensors& t) {
  return for_each_row(t[0], [&t](int64_t i) {
    t[2].first()[i] = sum_over(
        t[0].extent(1), [a = row_of(t[0], i), x = t[1].first()](int64_t j) { return a[j] * x[j]; });
  });
}

Call column_sum(const Tensors& t) {
  return [&t] {
    const int64_t m = t[0].extent(0);
    const int64_t pitch = t[0].stride(0);
    share_out(t[0].extent(1), tile, m * pitch, [&](int64_t begin, int64_t end) {
      float* __restrict y = t[1].first();
      std::fill(y + begin, y + end, 0.0F);
      int64_t i = 0;
      for (; i + 4 <= m; i += 4) {
        const float* __restrict x = row_of(t[0], i);
        for (int64_t j = begin; j < end; ++j) {
          y[j] += x[j] + x[pitch + j] + x[2 * pitch + j] + x[3 * pitch + j];
        }
      }
      for (; i < m; ++i) {
        for (int64_t j = begin; j < end; ++j) y[j] += row_of(t[0], i)[j];
      }
    });
  };
}

void softmax_row(const float* __restrict x, float* __restrict y, int64_t n) {
  float peak = x[0];
  for (int64_t j = 0; j < n; ++j) peak = std::fmax(peak, x[j]);
  for (int64_t j = 0; j < n; ++j) y[j] = std::exp(x[j] - peak);
  const float scale = 1 / sum_over(n, [y](int64_t j) { return y[j]; });
  for (int64_t j = 0; j < n; ++j) y[j] *= scale;
}

Call softmax(const Tensors& t) {
  const auto one_row = [&t](int64_t i, const float* x) {
    softmax_row(x, row_of(t[1], i), t[1].extent(1));
  };
  if (t[0].stride(1) != 1) return for_each_gathered_row(t[0], one_row);
  return for_each_row(t[0], [&t, one_row](int64_t i) { one_row(i, row_of(t[0], i)); });
}

Call layernorm(const Tensors& t) {
  return for_each_row(t[0], [&t, n = t[0].extent(1)](int64_t i) {
    const float* x = row_of(t[0], i);
    const float* gain = t[1].first();
    const float* bias = t[2].first();
    float* y = row_of(t[3], i);
    const float mean = sum_over(n, [x](int64_t j) { return x[j]; }) / n;
    const float squares = sum_over(n, [=](int64_t j) { return (x[j] - mean) * (x[j] - mean); });
    const float scale = 1 / std::sqrt(squares / n + 1e-5F);
#pragma omp simd
    for (int64_t j = 0; j < n; ++j) y[j] = (x[j] - mean) * scale * gain[j] + bias[j];
  });
}

Call residual_rmsnorm(const Tensors& t) {
  return for_each_row(t[0], [&t, n = t[0].extent(1)](int64_t i) {
    const float* x = row_of(t[0], i);
    const float* residual = row_of(t[1], i);
    const float* gain = t[2].first();
    float* y = row_of(t[3], i);
    const float squares = sum_over(n, [=](int64_t j) {
      y[j] = x[j] + residual[j];
      return y[j] * y[j];
    });
    const float scale = 1 / std::sqrt(squares / n + 1e-5F);
#pragma omp simd
    for (int64_t j = 0; j < n; ++j) y[j] *= scale * gain[j];
  });
}

Call blur(const Tensors& t) {
  return [&t, width = t[1].extent(1), pitch = t[0].stride(0)] {
    share_out(t[1].extent(0), 1, t[1].extent(0) * width, [&](int64_t begin, int64_t end) {
      const int64_t n = width;  // a local, since a store of bytes may alias anything else
      std::vector<uint16_t> column_sums(n + 2);
      for (int64_t i = begin; i < end; ++i) {
        uint16_t* sums = column_sums.data();
        const uint8_t* top = row_of<uint8_t>(t[0], i);
        const uint8_t* middle = top + pitch;
        const uint8_t* bottom = middle + pitch;
        auto* y = row_of<uint8_t>(t[1], i);
#pragma omp simd
        for (int64_t j = 0; j < n + 2; ++j) sums[j] = top[j] + middle[j] + bottom[j];
#pragma omp simd
        for (int64_t j = 0; j < n; ++j) {
          y[j] = static_cast<uint16_t>(sums[j] + sums[j + 1] + sums[j + 2]) / 9;
        }
      }
    });
  };
}

Call transpose(const Tensors& t) {
  return [&t, m = t[0].extent(0), n = t[0].extent(1)] {
    constexpr int64_t block = 4 * tile;
    share_out(n, block, m * n, [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; j += block) {
        for (int64_t i = 0; i < m; i += block) {
          transpose_block(row_of(t[0], i) + j, t[0].stride(0), row_of(t[1], j) + i, t[1].stride(0),
                          std::min(block, m - i), std::min(block, end - j));
        }
      }
    });
  };
}

Call to_nhwc(const Tensors& t) {
  return for_each_row(t[0], [&t](int64_t image) {
    const int64_t channels = t[0].extent(1);
    const int64_t pixels = t[0].extent(2) * t[0].extent(3);
    transpose_block(row_of(t[0], image), pixels, row_of(t[1], image), channels, channels, pixels);
  });
}

Call histogram(const Tensors& t) {
  return [&t, n = t[0].extent(1)] {
    auto* counts = t[1].first<uint32_t>();
    std::fill_n(counts, 256, 0);
    share_out(t[0].extent(0), 1, t[0].extent(0) * n, [&](int64_t begin, int64_t end) {
      std::array<uint32_t, 256> own{};
      for (int64_t i = begin; i < end; ++i) {
        const uint8_t* x = row_of<uint8_t>(t[0], i);
#pragma GCC unroll 4
        for (int64_t j = 0; j < n; ++j) ++own[x[j]];
      }
#pragma omp critical
      for (size_t level = 0; level < own.size(); ++level) counts[level] += own[level];
    });
  };
}

// One pass on one thread: a second pass to join threads' parts would cost more than they save.
Call integral_image(const Tensors& t) {
  return [&t, zeros = std::vector<uint32_t>(t[0].extent(1))] {
    const int64_t n = t[0].extent(1);
    const uint32_t* above = zeros.data();
    for (int64_t i = 0; i < t[0].extent(0); ++i) {
      const uint8_t* x = row_of<uint8_t>(t[0], i);
      auto* y = row_of<uint32_t>(t[1], i);
      uint32_t along_row = 0;
#pragma GCC unroll 4
      for (int64_t j = 0; j < n; ++j) {
        along_row += x[j];
        y[j] = along_row + above[j];
      }
      above = y;
    }
  };
}

}  // namespace

Call plain_peer(const std::string& operation, const Tensors& tensors) {
  static const std::map<std::string, Call (*)(const Tensors&)> makers = {
      {"add", add},
      {"row_sum", row_sum},
      {"column_sum", column_sum},
      {"softmax", softmax},
      {"layernorm", layernorm},
      {"residual_rmsnorm", residual_rmsnorm},
      {"matmul", plain_matmul},
      {"matmul_gelu", plain_matmul},
      {"gemv", gemv},
      {"conv", plain_conv},
      {"blur", blur},
      {"transpose", transpose},
      {"to_nhwc", to_nhwc},
      {"histogram", histogram},
      {"integral_image", integral_image},
  };
  const auto found = makers.find(operation);
  return found == makers.end() ? Call() : found->second(tensors);
}

}  // namespace stridegen::bench
