#include "tests/runtime/views.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

namespace stridegen::runtime_test {
namespace {

using Bytes = std::vector<uint8_t>;

struct Arrangement {
  sg::Shape strides;
  int64_t byte_offset = 0;
};

class RandomViews {
 public:
  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  sg::Shape shape(int64_t element_bytes) {
    sg::Shape extents(below(5));
    for (int64_t& extent : extents) extent = 1 + below(4);
    if (extents.size() < 3 && element_bytes <= 4) {
      for (int64_t& extent : extents) extent += below(36);
    }
    return extents;
  }

  // Permuted, padded, stepped and reversed; a source may also repeat its elements.
  Arrangement arrangement(const sg::Shape& shape, int64_t element_bytes, bool is_source) {
    for (;;) {
      std::vector<size_t> order(shape.size());
      std::iota(order.rbegin(), order.rend(), 0);
      const bool plain = below(3) == 0;
      if (!plain) std::ranges::shuffle(order, random_);
      Arrangement result{sg::Shape(shape.size())};
      int64_t span = 1;
      for (const size_t axis : order) {
        int64_t stride = span + (span > 1 || !plain ? below(2) * below(9) : 0);
        if (is_source && !plain && below(6) == 0) stride = below(2);
        span += stride * (shape[axis] - 1);
        if (!plain && below(4) == 0) {
          result.byte_offset += stride * (shape[axis] - 1) * element_bytes;
          stride = -stride;
        }
        result.strides[axis] = stride;
      }
      const int64_t spare = kParentBytes - span * element_bytes;
      if (spare < 0) continue;
      result.byte_offset += below(1 + (below(2) == 0 ? spare : std::min<int64_t>(spare, 16)));
      return result;
    }
  }

 private:
  std::mt19937_64 random_{1};
};

int64_t offset_of(const sg::Shape& shape, const Arrangement& arrangement, int64_t element_bytes,
                  int64_t index) {
  int64_t offset = arrangement.byte_offset;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    offset += index % shape[axis] * arrangement.strides[axis] * element_bytes;
  }
  return offset;
}

DLTensor view_of(DLTensor parent, DLDataType dtype, sg::Shape& shape, Arrangement& arrangement) {
  parent.dtype = dtype;
  parent.ndim = static_cast<int>(shape.size());
  parent.shape = shape.data();
  parent.strides = arrangement.strides.data();
  parent.byte_offset = arrangement.byte_offset;
  return parent;
}

}  // namespace

void check_random_copies(const sg::Context& ctx, const DLTensor& first, const DLTensor& second,
                         int count) {
  RandomViews generator;
  Bytes host(kParentBytes);
  sg::Shape all = {kParentBytes};
  Arrangement whole{{1}};
  const sg::TensorView host_view(host.data(), all);
  const std::array<DLTensor, 3> parents = {host_view.tensor(), first, second};
  const auto all_of = [&](size_t i) {
    return view_of(parents[i], sg::dtype_of<uint8_t>(), all, whole);
  };
  std::array<Bytes, 3> expected;

  for (int round = 0; round < count; ++round) {
    // Copies spread equal bytes, which would hide a wrong one.
    for (size_t i = 0; i < parents.size() && round % 32 == 0; ++i) {
      expected[i].resize(kParentBytes);
      for (uint8_t& byte : expected[i]) byte = static_cast<uint8_t>(generator.below(256));
      ctx.copy(sg::TensorView(expected[i].data(), all).tensor(), all_of(i));
    }
    const int64_t bytes = std::array{1, 2, 3, 4, 4, 8, 12, 16}[generator.below(8)];
    const DLDataType dtype{kDLUInt, 8, static_cast<uint16_t>(bytes)};
    sg::Shape shape = generator.shape(bytes);
    Arrangement source = generator.arrangement(shape, bytes, true);
    Arrangement destination = generator.arrangement(shape, bytes, false);
    const auto from = static_cast<size_t>(generator.below(3));
    const auto to = static_cast<size_t>(generator.below(3));
    ctx.copy(view_of(parents[from], dtype, shape, source),
             view_of(parents[to], dtype, shape, destination));

    const Bytes before = expected[from];
    const int64_t elements = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    for (int64_t i = 0; i < elements; ++i) {
      std::copy_n(&before[offset_of(shape, source, bytes, i)], bytes,
                  &expected[to][offset_of(shape, destination, bytes, i)]);
    }
    Bytes got(kParentBytes);
    ctx.copy(all_of(to), sg::TensorView(got.data(), all).tensor());
    ASSERT_TRUE(got == expected[to])
        << "round " << round << ": from " << from << " to " << to << ", " << bytes
        << " bytes each, shape " << testing::PrintToString(shape) << ", strides "
        << testing::PrintToString(source.strides) << " and "
        << testing::PrintToString(destination.strides);
  }
}

}  // namespace stridegen::runtime_test
