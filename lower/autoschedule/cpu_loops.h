// The schedules that the CPU's rules without a reduction share.
#pragma once

#include "lower/autoschedule/rules.h"

namespace stridegen::lower {

// From this size on, in bytes, an output is written with non-temporal stores.
constexpr int64_t min_streamed_bytes = 12 << 20;

// The loops over the stage's axes, without the last `last_axes`.
LoopList loops_before(const Stage& stage, size_t last_axes);

// If the last axis is too short to fill a vector, as a pixel's channels are, and is contiguous with
// the one before: the number of pixels to vectorize together with it. Otherwise 0.
int pixel_lanes(const Stage& stage, const Facts& facts, const Capabilities& capabilities);

// Vectorizes an inner part of `loop`, and with `pixels` also the channels inside it.
void vectorize_elements(ScheduleWriter& write, const Stage& stage, const LoopId& loop, int pixels,
                        const Capabilities& capabilities);

// Makes one vector loop of stages whose axes have the same extents, but for a pixel's channels.
void vectorize_together(std::span<Stage> stages, const Facts& facts,
                        const Capabilities& capabilities);

// Whether adjacent rows read some of the same elements, so that unroll-and-jam saves loads.
bool rows_share_loads(const Stage& stage);

// The condition for non-temporal stores: the output is so large that it would be evicted before
// anyone reads it, so reading its cache lines for ownership would be wasted.
Expr is_worth_streaming(const Stage& stage, int64_t min_bytes, const Capabilities& capabilities);

// The condition that non-temporal stores suit the rows. A cache line that gets both non-temporal
// and plain stores takes as long as a hundred others. So rows must be very long, or end on a whole
// store; and unless they are contiguous, most of their cache lines must be full.
Expr has_rows_to_stream(const Stage& stage, const Capabilities& capabilities);

// The condition that the rows can be streamed wherever they start and end, because each is long and
// can be cut at a cache line (see loops/align_stores.h).
Expr has_long_plain_rows(const Stage& stage, const Capabilities& capabilities);

// Gives a cheap stage that the tiler has scheduled non-temporal stores, in the calls that they
// suit.
Stage with_large_output_streamed(Stage stage, const Capabilities& capabilities);

// The variants for calls in which an input is contiguous along another axis than the output.
std::vector<Variant> transposing_variants(const Canonical& canonical, const Facts& facts,
                                          const Capabilities& capabilities);

// The variant for calls in which the last of a canonical stage's axes has at most `max_channels`
// elements, and the one before it fills a vector.
Variant few_channels_variant(const Stage& stage, const Capabilities& capabilities);

// The variant for calls with 3 or 4 channels, in which the output's pixels are contiguous, and each
// input's are too or it is broadcast, as a mask or a gain for each channel is.
Variant broadcast_pixels_variant(const Canonical& canonical, const Capabilities& capabilities);

// Unrolls an update's last few short ranges, such as the corners of a cell, so that their points
// share their subscripts and weights. Returns whether it has any.
bool unroll_short_scatter(Stage& stage);

// For a scan or an update: the axes that carry a dependence run serially, and the others go to
// threads and to vector lanes.
Stage in_order(Stage stage, const Facts& facts, const Capabilities& capabilities);

// Tiles `across` and the last axis, and first transposes the named inputs into a packed tile.
Stage by_tiles(Stage stage, size_t across, const Exprs& transposed,
               const Capabilities& capabilities);

// Transposes square blocks in registers, directly from the inputs to the output. The tiles around
// the blocks are long enough both ways for the hardware prefetcher to follow each row.
Stage by_register_blocks(Stage stage, size_t across, const Facts& facts,
                         const Capabilities& capabilities);

// Whether the body is cheap, and every load is contiguous or constant along `across`.
bool reads_only_across(const Stage& stage, size_t across, const Facts& facts, int side);

// The inputs that may have a large stride along the last axis, and be contiguous along `across`.
Exprs inputs_to_transpose(const Stage& stage, size_t across, const Facts& facts, int side);

}  // namespace stridegen::lower
