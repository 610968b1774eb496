// Layouts: one-to-one maps from logical to stored indices.
#pragma once

#include <optional>
#include <vector>

#include "tir/expr.h"

namespace stridegen::tir {

// All of type `index`.
struct IndexMap {
  Ranges logical;  // the map's own variables, over the logical shape
  Exprs stored;    // where an element goes

  [[nodiscard]] Exprs apply(const Exprs& logical_indices) const;
};

struct StoredExtent {
  Expr if_occupied;  // `k` for `e % k`, else one more than the largest value
  Expr occupied;     // none of the result's own indices has an empty range

  [[nodiscard]] Expr value() const { return select(occupied, if_occupied, 0); }
};

// Nothing where a result may be negative, or has no largest value that we can name.
std::optional<std::vector<StoredExtent>> stored_shape(const IndexMap& map);

struct Inverse {
  Exprs logical;
  Expr is_element;  // false in padding
};

// Where the element at `stored_indices` came from. Success proves that the map is one-to-one.
std::optional<Inverse> invert(const IndexMap& map, const Exprs& stored_indices);

// Two logical indices with the same place, found by trying small sizes.
struct Collision {
  std::vector<int64_t> first;
  std::vector<int64_t> second;
};
std::optional<Collision> find_collision(const IndexMap& map);

}  // namespace stridegen::tir
