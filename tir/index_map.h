// Index maps: the layouts of buffers, as one-to-one maps from logical to stored indices.
//
// For the tiled layout (i, j) -> (i / 4, j, i % 4) over the logical shape [m, n]:
//
//   stored_shape   [ceil(m / 4), n, 4]
//   invert         (a, b, c) -> (4 * a + c, b), which is padding unless 4 * a + c < m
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
  Expr if_occupied;  // `k` for the index `e % k`, else the largest index plus one
  Expr occupied;     // no logical axis that this stored index uses is empty

  [[nodiscard]] Expr value() const { return select(occupied, if_occupied, 0); }
};

// The extent of each stored axis. Fails if a stored index may be negative, or has no known maximum.
std::optional<std::vector<StoredExtent>> stored_shape(const IndexMap& map);

struct Inverse {
  Exprs logical;
  Expr is_element;  // false in padding
};

// The logical indices of the element at `stored_indices`. Success proves that the map is
// one-to-one.
std::optional<Inverse> invert(const IndexMap& map, const Exprs& stored_indices);

// A counterexample for an error message: two logical indices that map to the same stored index. It
// is found by brute force over small indices.
struct Collision {
  std::vector<int64_t> first;
  std::vector<int64_t> second;
};
std::optional<Collision> find_collision(const IndexMap& map);

}  // namespace stridegen::tir
