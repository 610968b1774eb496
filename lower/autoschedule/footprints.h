// Bounds inference for a run of stages: which part of each one a tile of the last one needs.
//
//   Row[y, x] = X[y, x] + X[y, x + 1];  Y[y, x] = Row[2 * y, x] + Row[2 * y + 3, x]
//   ->  along y, the rows [start, start + length) of Y need [2 * start, 2 * (start + length) + 1]
#pragma once

#include <span>

#include "lower/stage.h"
#include "tir/arith/interval.h"

namespace stridegen::lower {

// One stage's part of a tile, along one axis.
struct TileFootprint {
  size_t position = 0;  // of the axis among the stage's own
  Interval computed;    // within the stage's extent; empty if `high` is below `low`
  // `computed.low` is a multiple of this, so that each vector has the same pattern of subscripts
  // such as x / 2 and x % 2.
  int64_t period = 1;
  Expr size;  // of what must be stored at once, for any `start`
};

// An axis along which all the stages can be cut into tiles.
struct TileableAxis {
  // The placeholders for a tile's first element and its length, which the footprints are in terms
  // of.
  Var start = make_var("start");
  Var length = make_var("length");
  Expr extent;                            // that the tiles must cover
  std::vector<TileFootprint> footprints;  // for each stage
  int64_t period = 1;                     // a tile's length must be a multiple of this
  // Each stage has the same extent, and reads the others only at its own subscript.
  bool is_pointwise = true;
  // A tile reads what the tiles before it have computed, as along a scan, so they run in order.
  bool is_ordered = false;
};

// The last stage's axes that can be tiled, in its order. `is_kept` says which stages' results are
// needed afterwards. The tiles divide such a stage among them, so that each element is stored once.
// Any other stage is computed where a tile reads it, even if that overlaps with another tile.
std::vector<TileableAxis> tileable_axes(std::span<const Stage> stages,
                                        const std::vector<bool>& is_kept, const Facts& facts);

}  // namespace stridegen::lower
