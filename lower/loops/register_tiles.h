// The loops around a CPU's register tile that a schedule does not spell out: how its results reach
// the output, and what a tile at the output's edge may skip.
#pragma once

#include <functional>

#include "lower/schedule/loop_nest.h"

namespace stridegen::lower {

// A block of accumulators, with one unrolled loop over its rows and one or more over its columns.
struct RegisterTile {
  Buffer accumulators;
  std::vector<Loop> loops;  // the rows first, and the lanes last
  Expr is_element;          // this iteration's output element is in bounds
};

// Evaluates the rest of the stage's expression on a reduction's result, and stores that.
using Epilogue = std::function<Stmt(const Expr& result)>;

// Runs the epilogue on each of the tile's results. `epilogue_cost` is as cost_of gives it.
[[nodiscard]] Stmt store_register_tile(const RegisterTile& tile, const Epilogue& epilogue,
                                       int64_t epilogue_cost, const Facts& facts);

// For `work` that adds the terms of padded operands to the tile. Adds a version for a last tile
// whose upper half is all padding, which leaves that half out.
[[nodiscard]] Stmt with_half_tile(const Stmt& work, const RegisterTile& tile, const Facts& facts,
                                  const Capabilities& capabilities);

}  // namespace stridegen::lower
