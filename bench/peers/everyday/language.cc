// Peers of the language group.
#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "bench/peers/everyday/loops.h"

namespace stridegen::bench {
namespace {

void edit_distance(In<uint8_t> a, In<uint8_t> b, Out<int32_t> distance) {
  constexpr int32_t length = 2000;
  std::array<int32_t, length + 1> rows[2];
  int32_t* above = rows[0].data();
  int32_t* row = rows[1].data();
  std::iota(above, above + length + 1, 0);
  for (int32_t i = 1; i <= length; ++i) {
    row[0] = i;
    for (int32_t j = 1; j <= length; ++j) {
      const int32_t replaced = above[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0);
      row[j] = std::min(std::min(above[j] + 1, replaced), row[j - 1] + 1);
    }
    std::swap(above, row);
  }
  *distance = above[length];
}

void clz_u32(In<uint32_t> x, Out<uint32_t> y) {
  for (int64_t i = 0; i < 65'536; ++i) y[i] = std::countl_zero(x[i]);
}

}  // namespace

Call language_peer(const std::string& name, const Tensors& tensors) {
  static const std::map<std::string, Loops> table = {
      {"edit_distance", edit_distance},
      {"clz_u32", clz_u32},
  };
  return Loops::find(table, name, tensors);
}

}  // namespace stridegen::bench
