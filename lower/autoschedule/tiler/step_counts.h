// Counts the instructions in one step of a tiling's inner loop. They are the same in every call,
// and cost_model.cc turns them into a call's time.
#pragma once

#include "lower/autoschedule/tiler/tiling.h"

namespace stridegen::lower {

// The instructions of one step of a tiling's inner loop.
struct StepCounts {
  double operations = 0;
  double loads = 0;
  std::vector<double> vector_loads;  // for each read: how many of `loads` are its own vectors
  std::vector<double> load_lanes;    // and the lanes in one of those
  // The reads that the packing copies make, and the other operations for each vector of the panels
  // and of the rows.
  std::vector<size_t> packed_reads;
  double panel_operations = 0;
  double row_operations = 0;
};

StepCounts count_step(const IterationSpace& space, const Tiling& tiling,
                      const Capabilities& capabilities);

}  // namespace stridegen::lower
