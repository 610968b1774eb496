// The loop shapes that the CPU's rules without a reduction share.
#pragma once

#include "lower/autoschedule/rules.h"

namespace stridegen::lower {

// Of all axes but the last few.
LoopNames names_before(const Stage& stage, size_t last_axes);

// Vectors along the last axis, and blocks of rows for threads.
Stage by_rows(Stage stage, const Facts& facts, const Capabilities& capabilities,
              bool is_dense = true);

// Tiles of `across` and the last axis, into which the named inputs are first turned.
Stage by_tiles(Stage stage, size_t across, const LoopNames& turned,
               const Capabilities& capabilities);

// Squares are turned in registers on their way from the inputs to the output. A block is large
// enough both ways for the processor to see each row as a stream, and fetch ahead.
Stage by_squares(Stage stage, size_t across, const Facts& facts, const Capabilities& capabilities);

// Every load is dense along `across`, or the same all along it.
bool reads_only_across(const Stage& stage, size_t across, const Facts& facts, int side);

// The inputs that may be far apart along the last axis and dense along `across`.
LoopNames inputs_to_turn(const Stage& stage, size_t across, const Facts& facts, int side);

}  // namespace stridegen::lower
