// Matrix products and the convolution in plain C++: packed panels and a tile of accumulators.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>
#include <numbers>

#include "bench/peers/native.h"
#include "bench/peers/peers.h"

namespace stridegen::bench {
namespace {

constexpr int64_t tile_vectors = lanes == 16 ? 4 : 2;  // AVX-512 has twice the registers
constexpr int64_t tile_columns = tile_vectors * lanes;
constexpr int64_t tile_rows = 6;

using Tile = std::array<std::array<float, tile_columns>, tile_rows>;

// sums[i][j] += a[i * row_step + p * depth_step] * panel[p][j], for all p < depth.
[[gnu::noinline]] void accumulate(const float* a, int64_t row_step, int64_t depth_step,
                                  const float* panel, int64_t depth, Tile& sums) {
  auto* stored = reinterpret_cast<Vector*>(sums.data());
  Vector held[tile_rows * tile_vectors];
#pragma GCC unroll 24
  for (int64_t v = 0; v < tile_rows * tile_vectors; ++v) held[v] = stored[v];
  for (int64_t p = 0; p < depth; ++p) {
    const auto* b = reinterpret_cast<const Vector*>(panel + p * tile_columns);
#pragma GCC unroll 24
    for (int64_t v = 0; v < tile_rows * tile_vectors; ++v) {
      held[v] += a[v / tile_vectors * row_step + p * depth_step] * b[v % tile_vectors];
    }
  }
#pragma GCC unroll 24
  for (int64_t v = 0; v < tile_rows * tile_vectors; ++v) stored[v] = held[v];
}

// Copies `count` <= Width vectors of `depth` elements into the columns of a panel.
template <int64_t Width>
void pack(const float* __restrict from, int64_t step, int64_t depth_step, int64_t count,
          int64_t depth, float* __restrict panel) {
  if (count < Width) std::fill_n(panel, depth * Width, 0.0F);
  for (int64_t p = 0; p < depth; ++p) {
    if (step == 1 && count == Width) {
#pragma omp simd
      for (int64_t j = 0; j < Width; ++j) panel[p * Width + j] = from[p * depth_step + j];
    } else {
      for (int64_t j = 0; j < count; ++j) panel[p * Width + j] = from[p * depth_step + j * step];
    }
  }
}

void pack_panels(const float* from, int64_t depth_step, int64_t column_step, int64_t depth,
                 int64_t columns, float* panels) {
  share_out(columns, tile_columns, depth * columns, [&](int64_t begin, int64_t end) {
    for (int64_t j = begin; j < end; j += tile_columns) {
      pack<tile_columns>(from + j * column_step, column_step, depth_step,
                         std::min(tile_columns, end - j), depth, panels + j * depth);
    }
  });
}

void store_tile(const Tile& sums, int64_t rows, int64_t columns, float* to, int64_t pitch) {
  for (int64_t i = 0; i < rows; ++i) {
    if (columns == tile_columns) {
#pragma omp simd
      for (int64_t j = 0; j < tile_columns; ++j) to[i * pitch + j] = sums[i][j];
    } else {
      std::copy_n(sums[i].begin(), columns, to + i * pitch);
    }
  }
}

std::shared_ptr<float> allocate_floats(int64_t count) {
  constexpr size_t page_bytes = 4096;
  const size_t bytes = (count * sizeof(float) + page_bytes - 1) / page_bytes * page_bytes;
  auto* floats = static_cast<float*>(std::aligned_alloc(page_bytes, bytes));
  if (floats == nullptr) throw std::bad_alloc();
  std::fill_n(floats, count, 0.0F);
  return {floats, std::free};
}

constexpr int64_t block_rows = 8 * tile_rows;  // of A, packed to stay in L2

void multiply_block(const Tensor& a, int64_t first_row, int64_t rows, const float* b_panels,
                    float* a_panels, const Tensor& c) {
  const int64_t k = a.extent(1);
  const int64_t n = c.extent(1);
  for (int64_t i = 0; i < rows; i += tile_rows) {
    pack<tile_rows>(a.first() + (first_row + i) * a.stride(0), a.stride(0), a.stride(1),
                    std::min(tile_rows, rows - i), k, a_panels + i * k);
  }
  for (int64_t j = 0; j < n; j += tile_columns) {
    for (int64_t i = 0; i < rows; i += tile_rows) {
      alignas(64) Tile sums{};
      accumulate(a_panels + i * k, 1, tile_rows, b_panels + j * k, k, sums);
      store_tile(sums, std::min(tile_rows, rows - i), std::min(tile_columns, n - j),
                 c.first() + (first_row + i) * n + j, n);
    }
  }
}

// `window` is the top left of the row's padded input.
void convolve_row(const float* window, int64_t pitch, const float* panels, const Tensors& t,
                  float* row) {
  const int64_t width = t[0].extent(2);
  const int64_t inputs = t[0].extent(3);
  const int64_t outputs = t[3].extent(3);
  for (int64_t o = 0; o < outputs; o += tile_columns) {
    const int64_t columns = std::min(tile_columns, outputs - o);
    std::array<float, tile_columns> bias{};
    std::copy_n(t[2].first() + o, columns, bias.begin());
    for (int64_t x = 0; x < width; x += tile_rows) {
      alignas(64) Tile sums;
      sums.fill(bias);
      for (int64_t dy = 0; dy < 3; ++dy) {
        accumulate(window + dy * pitch + x * inputs, inputs, 1,
                   panels + (9 * o + 3 * dy * tile_columns) * inputs, 3 * inputs, sums);
      }
      for (auto& pixel : sums) {
        for (float& sum : pixel) sum = std::fmax(sum, 0.0F);
      }
      store_tile(sums, std::min(tile_rows, width - x), columns, row + x * outputs + o, outputs);
    }
  }
}

}  // namespace

void add_bias_then_gelu(float* row, const float* bias, int64_t count) {
#pragma omp simd
  for (int64_t j = 0; j < count; ++j) {
    const float x = row[j] + bias[j];
    row[j] = 0.5F * x * (1 + std::erf(x / std::numbers::sqrt2_v<float>));
  }
}

// With a third input, it is the bias before a GELU.
Call plain_matmul(const Tensors& t) {
  const int64_t m = t[0].extent(0);
  const int64_t k = t[0].extent(1);
  const int64_t n = t[1].extent(1);
  return [&t, m, k, n, a_panels = allocate_floats(omp_get_max_threads() * block_rows * k),
          b_panels = allocate_floats((n + tile_columns) * k)] {
    pack_panels(t[1].first(), t[1].stride(0), t[1].stride(1), k, n, b_panels.get());
    share_out(m, tile_rows, m * n * k, [&](int64_t begin, int64_t end) {
      float* own_panels = a_panels.get() + omp_get_thread_num() * block_rows * k;
      for (int64_t i0 = begin; i0 < end; i0 += block_rows) {
        const int64_t rows = std::min(block_rows, end - i0);
        multiply_block(t[0], i0, rows, b_panels.get(), own_panels, t.back());
        if (t.size() == 3) continue;
        for (int64_t i = i0; i < i0 + rows; ++i) {
          add_bias_then_gelu(t[3].first() + i * n, t[2].first(), n);
        }
      }
    });
  };
}

Call plain_conv(const Tensors& t) {
  const int64_t height = t[0].extent(1);
  const int64_t inputs = t[0].extent(3);
  const int64_t outputs = t[3].extent(3);
  const int64_t pitch = (t[0].extent(2) + 2 + tile_rows) * inputs;  // the last tile may overhang
  return [&t, height, inputs, outputs, pitch, padded = allocate_floats((height + 2) * pitch),
          panels = allocate_floats((outputs + tile_columns) * 9 * inputs)] {
    pack_panels(t[1].first(), outputs, 1, 9 * inputs, outputs, panels.get());
    for (int64_t image = 0; image < t[0].extent(0); ++image) {
      share_out(height, 1, height * pitch, [&](int64_t begin, int64_t end) {
        for (int64_t y = begin; y < end; ++y) {
          std::copy_n(t[0].first() + (image * height + y) * t[0].stride(1), t[0].stride(1),
                      padded.get() + (y + 1) * pitch + inputs);
        }
      });
      share_out(height, 1, height * pitch, [&](int64_t begin, int64_t end) {
        for (int64_t y = begin; y < end; ++y) {
          convolve_row(padded.get() + y * pitch, pitch, panels.get(), t,
                       t[3].first() + (image * height + y) * t[3].stride(1));
        }
      });
    }
  };
}

}  // namespace stridegen::bench
