#pragma once

#include <map>

#include "lower/schedule/loop_nest.h"
#include "tir/arith/interval.h"

namespace stridegen::lower {

using NestsByStage = std::map<std::string, LoopNest>;

// Builds the loops of `root`, and inside them those of each of `stages` that has a compute_at
// (producer-consumer fusion). Bounds inference finds the region of a producer that one iteration of
// its consumer reads. Only that region is computed, into a buffer of the region's size:
//
//   Y[y] = Row[y] + Row[y + 2]     with Y.split(y, yo, yi, 32) and Row.compute_at(Y, yo)
//   ->  for yo { local Row: f32[34]
//                for y < 34 { Row[y] = ...at 32 * yo + y... }
//                for yi < 32 { Y[32 * yo + yi] = Row[yi] + Row[yi + 2] } }
//
// Adds each stage's loop nest to `nests`. Throws CompileError if a producer is also read outside
// the loop that it is computed at.
[[nodiscard]] Stmt build_with_producers(const Stage& root, const std::vector<Stage>& stages,
                                        const Facts& facts, const Capabilities& capabilities,
                                        NestsByStage& nests);

// Gives each allocation of scratch memory its largest size over the loops around it, so that it can
// be hoisted out of them. Tiles at a tensor's edge are smaller than the rest.
[[nodiscard]] Stmt with_largest_tiles(const Stmt& stmt, const Intervals& counters = {});

}  // namespace stridegen::lower
