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

// The same for a row of non-temporal stores, which are slow in a cache line that they do not fill.
// The row's whole lines are streamed, and the elements before and after them get ordinary stores.
//
// Nothing for any other row, or if its vectors cannot start at an arbitrary element.
[[nodiscard]] std::optional<Stmt> with_whole_lines_streamed(const RowNest& row, const Facts& facts);

}  // namespace stridegen::lower
