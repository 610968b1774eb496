// Applies a stage's schedule to its loops. The result says which loops there are, in what order
// and of what kind; loops/build_stage.h turns it into statements.
//
//   [i < n] Y[i] = ...     with Y.split(i, io, ii, 8).vectorize(ii)
//   ->  loops: io < ceil(n / 8), vectorized ii < 8
//       values: i = 8 * io + ii     guard: 8 * io + ii < n
#pragma once

#include <string>
#include <vector>

#include "lower/stage.h"

namespace stridegen::lower {

struct Loop {
  Var var;
  Expr extent;
  LoopKind kind = LoopKind::serial;
  bool reduces = false;             // it runs over a reduction's terms
  bool starts_accumulator = false;  // accumulate(loop)
  bool overlaps = false;            // overlap(loop)
  // For a loop that carries a dependence, its rank in the order that such loops must keep, compared
  // lexicographically. Empty for any other loop.
  std::vector<int> order;
  LoopId id;  // by which the schedule refers to it

  [[nodiscard]] const std::string& name() const { return var->name; }
  [[nodiscard]] bool is_on_grid() const { return is_block(kind) || is_thread(kind); }
  [[nodiscard]] bool is_unrolled_or_vectorized() const {
    return tir::is_unrolled_or_vectorized(kind);
  }
};

struct LoopNest {
  std::vector<Loop> loops;  // outermost first: GPU blocks, threads, the rest, vector lanes
  Substitution values;      // the stage's own variables, in terms of the loops
  // Conditions for an iteration to be in bounds, such as for a split whose factor does not divide.
  Exprs guards;

  // The position of the first vectorized loop, or the number of loops if there is none.
  [[nodiscard]] size_t first_vector_loop() const;
  // Whether the last of several vectorized loops is a reduction's. Its lanes are then combined at
  // each step, as a dot-product instruction does, and have no accumulators of their own.
  [[nodiscard]] bool folds_last_loop() const;
  [[nodiscard]] size_t position_of(const LoopId& loop) const;
  // How many loops surround the point where compute_at or pack at this loop inserts its code. That
  // point is never inside a vector loop, nor between two loops over GPU blocks.
  [[nodiscard]] size_t depth_inside(size_t position) const;
  [[nodiscard]] Exprs variables(size_t first, size_t end) const;
};

// Throws CompileError for a transformation that does not apply, or could change the result.
LoopNest apply_schedule(const Stage& stage, const Facts& facts, const Capabilities& capabilities);

// Whether the stage is an integer prefix sum along its last axis: `term + select(x > 0, S[x - 1],
// start)`. Integer addition is associative, so such a scan may be vectorized.
bool is_running_sum(const Stage& stage);

// Tightens a loop's extent by the guards that only cut off its last iterations. For ii < 8 under
// the guard 8 * io + ii < n, that gives min(8, n - 8 * io). The `unknown` loops are taken at 0.
Expr clipped_extent(const Loop& loop, const Exprs& guards, const Exprs& unknown);

}  // namespace stridegen::lower
