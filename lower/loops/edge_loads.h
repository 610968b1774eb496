// Unpredicated loads for a register tile that overhangs the edge of its output.
#pragma once

#include "lower/schedule/loop_nest.h"

namespace stridegen::lower {

// Accumulators past the edge are never stored, so they may be fed any element that is safe to load.
// Clamping the row index replaces a test for each row in a matrix product's microkernel, and lets
// the rows share one masked load. `marker` stands for `condition` in the load's predicate.
//
//   A[i + r, p] if i + r < m && j + lane < n   ->   A[i + min(r, m - i - 1), p] if i < m && j < n
[[nodiscard]] Expr load_for_accumulators(const Expr& access, const Var& marker,
                                         const Expr& condition, const std::vector<Loop>& loops);

// The condition at the first iteration of each loop that `user` does not depend on. Under it, the
// loads of a ragged range do not depend on those loops either, and so can bound the loop over
// terms.
//
//   t < Count[i if j + lane < n]   ->   t < Count[i if j < n]
[[nodiscard]] Expr at_start_of_other_loops(const Expr& condition, const Expr& user,
                                           const std::vector<Loop>& loops);

// A load that all the lanes of a vector share is needed whenever the first lane is. It then stays a
// scalar, and what is computed from it can be hoisted out of a masked tail too.
//
//   S[c] if x + lane < w   ->   S[c] if x < w
[[nodiscard]] Expr load_for_all_lanes(const Expr& access, const Var& marker, const Expr& condition,
                                      const std::vector<Loop>& loops);

}  // namespace stridegen::lower
