// Finds the runs of stages that can be fused by tiles, for the CPU and for GPUs alike.
#pragma once

#include "lower/autoschedule/tile_shape.h"

namespace stridegen::lower {

// The stages from `first` on that could run in tiles.
std::vector<Stage> longest_tileable_run(const RuleContext& context, size_t first,
                                        bool takes_contractions);
// Infers the bounds of a start of that run. Nothing unless each of the stages has some data in
// common with a later one.
std::optional<FusedStages> analyze_run(std::span<const Stage> stages, size_t first,
                                       const RuleContext& context);
// The group for the fused stages, without its variants.
Group empty_tile_group(const FusedStages& fused);

}  // namespace stridegen::lower
