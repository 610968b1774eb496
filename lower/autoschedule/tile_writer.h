// Rewrites a run of stages so that they run one tile at a time, inside loops that they share.
//
//   Row[y, x] = X[y, x] + X[y, x + 1];  Y[y, x] = Row[y, x] + Row[y + 1, x]
//   ->  parallel y_task, x_tile {  Row: a ring of 8 rows of one tile
//         for y_step {  Row[y % 8, x] for the rows that are new;  Y[y, x] for 4 rows  } }
#pragma once

#include "lower/autoschedule/tile_shape.h"

namespace stridegen::lower {

// The order of the loops within a tile.
enum class TileOrder : uint8_t {
  by_rows,
  // For planes that are only a few vectors wide, as in a network's later layers. Each stage goes
  // down one column of vectors after another, so that its masks and weights stay in registers.
  by_columns,
};

// The variant for the calls that have this view.
Variant write_tiles(const FusedStages& fused, const TileShape& shape, TileOrder order,
                    const Expr& view, const RuleContext& context);

}  // namespace stridegen::lower
