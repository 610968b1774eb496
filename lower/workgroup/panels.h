// The parts of a matrix product in shared memory. A panel holds a few consecutive terms of one
// operand, for all of a workgroup's rows or columns.
//
// Each factor is evaluated on its way into the panel. So the inner loop has only loads from shared
// memory and multiply-adds, for any subscripts, types and sizes. Past the edges, coordinates are
// clamped, so that loads need no branches. What they then read is never used.
#pragma once

#include "lower/workgroup/threads.h"

namespace stridegen::lower {

// A thread's results are in runs of this many along each axis, which it reads from shared memory
// with one access.
constexpr int run_length = vec4_lanes;

// One operand's part in a workgroup.
struct Panel {
  ProductOperand operand;
  Buffer memory;  // by term, and then by run and element
  Expr tile_number;
  Expr rank;  // of this thread along the operand's own axes
  // Adjacent runs have adjacent elements, so that single loads and stores coalesce. Otherwise the
  // elements of one run are adjacent, as vector accesses need.
  bool is_interleaved = operand.lanes == 1;

  [[nodiscard]] int depth() const { return static_cast<int>(as_integer(memory->shape[0]).value()); }
  // Where in a row of `memory` this thread's element of that number lies. A thread has either whole
  // runs or one element.
  [[nodiscard]] Expr slot_of(const Expr& own) const;
  // The position along the operand's flattened axes of an element of a run, or of this thread.
  [[nodiscard]] Expr position_of(const Expr& run, const Expr& element) const;
  [[nodiscard]] Expr position_of(const Expr& own) const;
};

// A thread's ranks along the rows and along the columns, of which there are `column_threads`.
std::pair<Expr, Expr> ranks_of(const Var& thread, int column_threads);

// Shared memory for `depth` terms of the operand.
Buffer make_panel_memory(const std::string& name, const ProductOperand& operand, int depth);

// One thread's part in filling a panel.
struct PanelCopy {
  Stmt fetch;    // from memory to registers
  Stmt publish;  // from there to the panel
};
// Copies the panel of that number along the flattened `terms`. `fixed` has the values of the
// factor's other variables.
PanelCopy copy_panel(const Panel& panel, const Ranges& terms, const Expr& number,
                     const Substitution& fixed, const Range& thread);

// Runs `multiply` for each of `count` panels, which it and the copies know by `number`. While one
// panel is multiplied, the loads of the next are on their way into registers (software
// prefetching).
Stmt for_each_panel(const Var& number, const Expr& count, const std::vector<PanelCopy>& copies,
                    const Stmt& multiply);

// The new value of a sum, from its old one and an element of each operand.
using Accumulation = std::function<Expr(const Expr& sum, const Expr& left, const Expr& right)>;
// Adds the first `count` terms of the panels to this thread's sums.
Stmt multiply_panels(const Panel& left, const Panel& right, const Buffer& sums, const Expr& count,
                     const Accumulation& add);

}  // namespace stridegen::lower
