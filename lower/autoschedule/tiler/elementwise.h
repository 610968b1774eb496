// The tiler's steps for a stage without a reduction. Its register tile holds a few vectors of a few
// rows (unroll-and-jam), and the forms of its tilings mean:
//
//   registers   the operands are read where they lie
//   packed      what several rows or columns share is first computed into tiles (`hoist`)
//   transposed  inputs that are contiguous along `rows` are transposed in registers
//   scalar      a pure copy moves one pixel at a time
#pragma once

#include "lower/autoschedule/tiler/cost_model.h"

namespace stridegen::lower {

std::vector<Tiling> elementwise_tilings(const IterationSpace& space,
                                        const Capabilities& capabilities, Placement placement);

// The rows of memory that one step reads. The hardware prefetcher follows only so many at once, and
// the general registers hold about as many addresses.
int streams_of(const IterationSpace& space, const Tiling& tiling);
constexpr int max_streams = 14;

// What a `packed` tiling hoists.
Exprs parts_to_hoist(const IterationSpace& space, const Tiling& tiling);

// The rows and columns of one thread's task, which are also those of the hoisted tiles.
struct TaskShape {
  int64_t rows = 0;
  int64_t columns = 0;
};
TaskShape task_shape(const IterationSpace& space, const Tiling& tiling,
                     const Capabilities& capabilities);

std::vector<double> elementwise_cycles(const IterationSpace& space, const Tiling& tiling,
                                       const std::vector<CallSizes<double>>& calls,
                                       const Capabilities& capabilities);
double elementwise_code_size(const IterationSpace& space, const Tiling& tiling,
                             const Capabilities& capabilities);

Stage schedule_elementwise(const IterationSpace& space, const Tiling& tiling,
                           const Capabilities& capabilities, Placement placement);

}  // namespace stridegen::lower
