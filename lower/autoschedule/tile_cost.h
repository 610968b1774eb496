// The cost model of fusion by tiles, which prices one typical call.
#pragma once

#include "lower/autoschedule/tile_shape.h"

namespace stridegen::lower {

// Small values for the symbols that size the stage's sliding windows, such as a radius.
Substitution usual_window_sizes(const Stage& stage);

// Whether the traffic that fusion saves in a typical call outweighs what overlapping tiles compute
// twice, by enough to show beside the stages' arithmetic.
bool is_worth_tiling(const FusedStages& fused, const TileShape& shape,
                     const Capabilities& capabilities);

// The condition on a call for tiles to gain where some stages are contractions. Those hide the
// traffic of an intermediate that fits in L3, and each tile reads their weights again.
Expr gains_with_contractions(const FusedStages& fused, const Capabilities& capabilities);

}  // namespace stridegen::lower
