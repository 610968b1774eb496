// The host's copy between two strided views. The loop nest is cut into tiles, which threads share
// when the copy is large. A transposing copy is cache-blocked, so that both sides use whole lines.
#include "runtime/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/host_memory.h"

namespace stridegen::runtime {
namespace {

using Loop = LoopNest::Loop;

constexpr int64_t kParallelBytes = int64_t{1} << 20;
constexpr int64_t kPieceBytes = int64_t{64} << 10;
constexpr int64_t kTileSide = 32;

// A rectangle of runs. Side `a` is written.
using CopyTile = void (*)(std::byte* to, const std::byte* from, Loop inner, Loop outer,
                          size_t run_bytes);

// A constant size turns memcpy into one load and one store. 0 stands for any size.
template <size_t kRunBytes>
void copy_tile(std::byte* to, const std::byte* from, Loop inner, Loop outer, size_t run_bytes) {
  for (int64_t row = 0; row < outer.extent; ++row) {
    std::byte* to_row = to + row * outer.a_stride;
    const std::byte* from_row = from + row * outer.b_stride;
#pragma GCC unroll 4
    for (int64_t i = 0; i < inner.extent; ++i) {
      std::memcpy(to_row + i * inner.a_stride, from_row + i * inner.b_stride,
                  kRunBytes != 0 ? kRunBytes : run_bytes);
    }
  }
}

CopyTile tile_copier(int64_t run_bytes) {
  switch (run_bytes) {
    case 1: return copy_tile<1>;
    case 2: return copy_tile<2>;
    case 3: return copy_tile<3>;
    case 4: return copy_tile<4>;
    case 8: return copy_tile<8>;
    case 16: return copy_tile<16>;
    default: return copy_tile<0>;
  }
}

int64_t ceil_div(int64_t a, int64_t b) { return (a - 1) / b + 1; }

// The copy as numbered tiles, which threads can share out.
class TiledCopy {
 public:
  TiledCopy(const LoopNest& nest, std::byte* to, const std::byte* from)
      : nest_(nest), to_(to), from_(from), inner_(nest_.take_loop()) {
    // Where the source is densest along another loop, square tiles use whole cache lines of both.
    const auto* loops = nest_.loops.data();
    const auto* densest = std::ranges::min_element(
        loops, loops + nest_.depth, {}, [](const Loop& loop) { return std::abs(loop.b_stride); });
    const bool transposed = nest_.depth > 0 && densest->b_stride != 0 &&
                            std::abs(densest->b_stride) < std::abs(inner_.b_stride);
    outer_ = nest_.take_loop(transposed ? static_cast<size_t>(densest - loops) : 0);

    const int64_t runs = std::max<int64_t>(kPieceBytes / nest_.run_bytes, 1);
    const int64_t width =
        transposed ? kTileSide * kTileSide / std::min(outer_.extent, kTileSide) : runs;
    tile_width_ = std::min(inner_.extent, width);
    tile_height_ = std::max<int64_t>((transposed ? kTileSide * kTileSide : runs) / tile_width_, 1);
    across_ = ceil_div(inner_.extent, tile_width_);
    per_plane_ = across_ * ceil_div(outer_.extent, tile_height_);
  }

  [[nodiscard]] int64_t tiles() const { return per_plane_ * nest_.iterations(); }

  void copy(int64_t begin, int64_t end) const {
    int64_t tile = begin;
    nest_.for_each(begin / per_plane_, ceil_div(end, per_plane_), [&](int64_t a, int64_t b) {
      const int64_t base = tile / per_plane_ * per_plane_;
      for (; tile < std::min(end, base + per_plane_); ++tile) {
        const int64_t x = (tile - base) % across_ * tile_width_;
        const int64_t y = (tile - base) / across_ * tile_height_;
        Loop inner = inner_;
        Loop outer = outer_;
        inner.extent = std::min(tile_width_, inner.extent - x);
        outer.extent = std::min(tile_height_, outer.extent - y);
        copy_one(to_ + (a + x * inner.a_stride + y * outer.a_stride),
                 from_ + (b + x * inner.b_stride + y * outer.b_stride), inner, outer);
      }
    });
  }

 private:
  void copy_one(std::byte* to, const std::byte* from, Loop inner, const Loop& outer) const {
    const int64_t run = nest_.run_bytes;
    const CopyTile copier = tile_copier(run);
    const int64_t row_bytes = outer.extent * run;
    std::array<std::byte, kTileSide * kTileSide * 16> rows;
    // Rows that lie a power of two apart evict each other from the cache, so gather them first.
    if (outer.b_stride == run && row_bytes >= kCacheLineBytes &&
        inner.extent * row_bytes <= std::ssize(rows)) {
      for (int64_t i = 0; i < inner.extent; ++i) {
        std::memcpy(&rows[i * row_bytes], from + i * inner.b_stride, row_bytes);
      }
      from = rows.data();
      inner.b_stride = row_bytes;
    }
    copier(to, from, inner, outer, static_cast<size_t>(run));
  }

  LoopNest nest_;
  std::byte* to_;
  const std::byte* from_;
  Loop inner_;
  Loop outer_;
  int64_t tile_width_;
  int64_t tile_height_;
  int64_t across_;
  int64_t per_plane_;
};

}  // namespace

LoopNest::LoopNest(const Shape& shape, const Extents& a_strides, const Extents& b_strides)
    : run_bytes(shape.element_bytes) {
  std::array<Loop, SG_MAX_RANK> axes;
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    Loop& loop = axes[axis] = {shape.extent[axis], a_strides[axis], b_strides[axis]};
    if (loop.extent > 1 && loop.a_stride < 0) {
      a_start += (loop.extent - 1) * loop.a_stride;
      b_start += (loop.extent - 1) * loop.b_stride;
      loop = {loop.extent, -loop.a_stride, -loop.b_stride};
    }
  }
  std::ranges::sort(axes, {}, &Loop::a_stride);

  const auto follows = [](int64_t stride, int64_t inner_stride, int64_t inner_extent) {
    return stride % inner_extent == 0 && stride / inner_extent == inner_stride;
  };
  for (const Loop& loop : axes) {
    if (loop.extent == 1 || (loop.a_stride == 0 && loop.b_stride == 0)) continue;
    Loop* last = depth > 0 ? &loops[depth - 1] : nullptr;
    if (last == nullptr && loop.a_stride == run_bytes && loop.b_stride == run_bytes) {
      run_bytes *= loop.extent;
    } else if (last != nullptr && follows(loop.a_stride, last->a_stride, last->extent) &&
               follows(loop.b_stride, last->b_stride, last->extent)) {
      last->extent *= loop.extent;
    } else {
      loops[depth++] = loop;
    }
  }
}

Loop LoopNest::take_loop(size_t index) {
  if (index >= depth) return {};
  const Loop taken = loops[index];
  for (--depth; index < depth; ++index) loops[index] = loops[index + 1];
  return taken;
}

int64_t LoopNest::iterations() const {
  int64_t count = 1;
  for (size_t i = 0; i < depth; ++i) count *= loops[i].extent;
  return count;
}

void strided_copy(const Shape& shape, const HostView& from, const HostView& to, ThreadPool& pool,
                  int threads) {
  TiledCopy tiled(LoopNest(shape, to.strides, from.strides), to.first, from.first);
  const sg_task task = [](void* closure, int64_t begin, int64_t end, int64_t /*worker*/) {
    static_cast<const TiledCopy*>(closure)->copy(begin, end);
  };
  // Threads would race on a destination whose elements coincide, even to write equal values.
  const bool parallel = shape.bytes >= kParallelBytes && strides_nest(shape, to.strides);
  pool.parallel_for(parallel ? threads : 1, tiled.tiles(), task, &tiled);
}

}  // namespace stridegen::runtime
