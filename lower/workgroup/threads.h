// What the workgroup algorithms share: flattened ranges, on-chip buffers, and a thread's place in
// its row.
#pragma once

#include "lower/workgroup/algorithms.h"

namespace stridegen::lower {

inline Expr count_of(const Ranges& ranges) { return product(extents_of(ranges)); }

// A run-time count that is at least 1, in a form from which the prover can tell that.
inline Expr known_positive(const Expr& count) { return max(count, 1); }

// The values of the ranges' variables at a position in row-major order. With several `lanes`, which
// divide the last extent, the position counts vectors and `lane` is the element within one.
Substitution unflatten(const Ranges& ranges, const Expr& position, int lanes = 1,
                       const Expr& lane = 0);

Buffer make_registers(const std::string& name, Scalar element, const Exprs& shape);
Buffer make_shared(const std::string& name, Scalar element, const Exprs& shape);

inline Stmt unrolled(const Var& var, const Expr& extent, const Stmt& body) {
  return loop(var, extent, LoopKind::unrolled, body);
}

// A loop over the lanes of one access.
Stmt for_each_lane(const Var& lane, int lanes, const Stmt& body);

// The variables of a one-dimensional grid whose threads are divided among rows.
struct RowGrid {
  RowGrid(const RowThreads& threads, const Ranges& rows);

  // Runs `body` in each thread of the grid.
  [[nodiscard]] Stmt launch(const Stmt& body) const;
  // The number in its workgroup of the thread that has this rank in the same row.
  [[nodiscard]] Expr thread_at(const Expr& other_rank) const;

  Var group = make_var("group");
  Var thread = make_var("thread");
  int group_threads;
  Expr groups;
  Expr threads_per_row;
  Expr rank;  // of this thread among those of its row
  Expr row;   // its position among all rows, or vectors of rows
  Expr row_exists;

 private:
  Expr first_thread_;
  Expr thread_step_;
};

}  // namespace stridegen::lower
