#include "lower/sliding_window.h"

#include <algorithm>
#include <bit>

#include "lower/stage.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {

Expr first_new_row(const Interval& needed, const Interval& before, const Expr& is_first_iteration) {
  return select(!is_first_iteration && le(before.low, needed.low), max(needed.low, before.high + 1),
                needed.low);
}

Expr ring_size(const Expr& rows) {
  // No tensor has more rows than this, since memory could not hold it.
  constexpr int64_t max_rows = int64_t{1} << 56;
  // A constant makes for cheaper subscripts.
  constexpr Wide max_rounded_up = 64;
  if (const Wide most = value_range(rows).high; as_integer(rows) || most <= max_rounded_up) {
    const auto limited = static_cast<uint64_t>(std::clamp<Wide>(most, 1, max_rows));
    return static_cast<int64_t>(std::bit_ceil(limited));
  }
  // Sets all the bits below the highest one.
  Expr ones = cast(Scalar::i64, clamp(rows, 1, max_rows) - 1);
  for (int shift = 1; shift < 64; shift *= 2)
    ones = ones | apply(Op::shr, {ones, make_int(shift, Scalar::i64)});
  return cast(Scalar::index, ones) + 1;
}

Expr place_in_ring(const Expr& row, const Expr& size) {
  return as_integer(size) ? row % size : row & (size - 1);
}

Exprs with_padded_rows(Exprs shape, Scalar element) {
  const auto is_tall = [](const Expr& extent) { return !is_integer(extent, 1); };
  const size_t rows = std::ranges::find_if(shape, is_tall) - shape.begin();
  if (rows + 1 >= shape.size()) return shape;
  // A pixel's channels stay together, so its row is the axis before them.
  const size_t columns = shape.size() - (has_channels(shape.back()) ? 2 : 1);
  const int line = cache_line / bytes(element);
  if (rows < columns)
    shape[columns] = simplify((ceil_div(shape[columns], line) / 2 * 2 + 1) * line);
  return shape;
}

}  // namespace stridegen::lower
