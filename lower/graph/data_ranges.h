// Range analysis for the values in a stage graph.
#pragma once

#include <map>

#include "lower/stage.h"
#include "tir/arith/value_range.h"

namespace stridegen::lower {

// The ranges of the elements of some buffers, by buffer id.
using BufferRanges = std::map<uint64_t, ValueRange>;

// An analysis that also knows the values in tables and in `buffers`, and the bounds that the facts
// give to scalar parameters and symbols. It keeps a reference to `buffers`.
RangeAnalysis data_ranges(const Facts& facts, const BufferRanges& buffers);

}  // namespace stridegen::lower
