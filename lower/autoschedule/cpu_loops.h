// The loop shapes that the CPU's rules without a reduction share.
#pragma once

#include "lower/autoschedule/rules.h"

namespace stridegen::lower {

// An output of so many bytes is better not kept in the cache.
constexpr int64_t past_the_cache = 12 << 20;

// Of all axes but the last few.
LoopNames names_before(const Stage& stage, size_t last_axes);

// Neighbouring rows read some of the same elements, so computing them together saves loads.
bool rows_share_loads(const Stage& stage);

// The output is so large that it would leave the cache before anyone reads it, so fetching its
// lines is a waste.
Expr is_worth_streaming(const Stage& stage, int64_t least_bytes, const Capabilities& capabilities);

// A line that gets both streaming and plain stores takes as long as a hundred others. So rows must
// be very long, or streamed to their ends; and unless they adjoin, most of their lines must be
// full.
Expr has_rows_to_stream(const Stage& stage, const Capabilities& capabilities);

// For the calls in which an input is transposed.
std::vector<Variant> transposing_variants(const Canonical& canonical, const Facts& facts,
                                          const Capabilities& capabilities);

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
