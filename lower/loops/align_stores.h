#pragma once

#include "lower/loops/row_nest.h"

namespace stridegen::lower {

// Loop peeling for alignment. A vector as long as a cache line straddles two lines unless it is
// aligned, and a cheap loop then takes up to twice as long. So a row that starts within a line gets
// a masked first vector that reaches the next one. Inputs of the same shape usually become aligned
// too.
//
// Returns `usual` with a branch to such a version, if the row suits one.
[[nodiscard]] Stmt with_aligned_stores(const Stmt& usual, const RowNest& row, const Facts& facts,
                                       const Capabilities& capabilities);

}  // namespace stridegen::lower
