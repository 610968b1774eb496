// The prices of loads, stores and loops that the models for reductions and for elementwise stages
// share.
#pragma once

#include "lower/autoschedule/tiler/formula.h"
#include "lower/stage.h"

namespace stridegen::lower {

// Cycles, fitted on AMD's Zen 5 with `./dev bench --check-model`.
constexpr double gather_lane_cycles = 1.25;    // a load or a store that is done lane by lane
constexpr double shuffled_step_cycles = 0.6;   // a load with a stride of 2 to 4, for each of those
constexpr double stride_test_cycles = 2;       // a load whose stride is tested at run time
constexpr double mask_cycles = 1.5;            // a load whose predicate differs among the lanes
constexpr double copy_cycles = 1;              // one vector of a packed tile
constexpr double transposing_copy_cycles = 4;  // the same, transposed in registers
constexpr double loop_cycles = 4;              // starting and ending an inner loop
constexpr double index_division_cycles = 8;    // dividing a subscript by a run-time value
// Computing and waiting for memory overlap imperfectly: this share of the shorter one is added.
constexpr double exposed_fraction = 0.25;
// Decoding and executing overlap imperfectly too: this share of the time to decode is added.
constexpr double issue_fraction = 0.25;
// Memory is this many times slower where the hardware prefetcher cannot follow.
constexpr double unprefetched_slowdown = 1.5;

// What a vector access with this stride takes beyond a contiguous one.
template <class Number>
Number stride_cycles(const Number& stride, double lanes) {
  return if_at_most(
      stride, 1, 0,
      if_at_most(stride, max_channels, stride * shuffled_step_cycles, lanes * gather_lane_cycles));
}

// For each byte of a working set of this size, beyond what a load from L1 takes.
template <class Number>
Number byte_cycles(const Number& working_set, const Capabilities& machine) {
  return if_at_most(working_set, machine.caches.l1, 0,
                    if_at_most(working_set, machine.caches.l2, 1 / machine.throughput.l2_bytes,
                               1 / machine.throughput.memory_bytes));
}

// The time of work that overlaps with waiting for memory.
template <class Number>
Number overlapped(const Number& computing, const Number& waiting) {
  return larger(computing, waiting) + smaller(computing, waiting) * exposed_fraction;
}

}  // namespace stridegen::lower
