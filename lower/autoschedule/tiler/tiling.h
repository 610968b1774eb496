// A tiling: one way to run a definition's loops. candidates.cc lists them, cost_model.h prices
// them, and schedule_tiling.cc turns one into a schedule. For a stage without a reduction, see
// elementwise.h.
#pragma once

#include "lower/autoschedule/tiler/iteration_space.h"

namespace stridegen::lower {

// Loops of which the register tile holds several iterations. More than one loop are fused first.
struct TileSide {
  LoopSet loops = 0;
  int count = 1;
};

struct Tiling {
  enum class Form : uint8_t {
    scalar,
    // Vectors run along the reduction, and their lanes are combined at its end (inner products).
    dots,
    short_rows,  // one vector holds several whole reductions
    // Vectors run along an output axis, called the columns (outer products).
    registers,   // a tile's accumulators stay in registers for the whole reduction
    sweeps,      // they stay in L1, while a few terms at a time are added to a strip of them
    unpacked,    // as `registers`, for a few terms at a time, so that the operand is read in order
    packed,      // as `registers`, for a panel of the operand that has been copied into L2
    transposed,  // only without a reduction
  };

  Form form = Form::scalar;
  size_t along = 0;                  // the vectorized loop
  LoopSet columns = 0;               // that loop, and any axes before it that are fused with it
  int lanes = 1;                     // accumulators in one register
  int vectors = 1;                   // registers along the vectorized loop
  int terms = 1;                     // adjacent terms that an accumulator takes in one step
  const Instruction* dot = nullptr;  // the dot or matrix product that takes them, if any

  TileSide rows;
  // For `dots`, a second axis. For outer products, a last axis that the tile holds whole, such as a
  // pixel's channels.
  TileSide inner;
  bool has_channels_in_lanes = false;  // `inner` is vectorized with the columns, and not unrolled
  bool packs_rows = false;             // the operands that vary along `rows` are packed too

  // In which calls the tiling may be used: its operands have the strides that it assumes, and its
  // float sums are short enough to stay accurate.
  Expr condition = make_bool(true);
  bool assumes_strides = false;
  bool assumes_one_block = false;  // for `dots`: the sum needs no second level of accumulators
  // For `dots` whose sums are only a few cache lines long: later rows may be prefetched, and the
  // last tile of rows is shifted inward to overlap the one before, so that no row's address is
  // clamped.
  bool has_short_sums = false;
  int spread = 1;  // for `dots`: how far apart the rows of a tile are

  [[nodiscard]] bool has_vectors_of_terms() const {
    return form == Form::dots || form == Form::short_rows;
  }
  [[nodiscard]] int width() const { return lanes * vectors; }
  [[nodiscard]] int accumulators() const { return vectors * rows.count * inner.count; }
};

const char* to_string(Tiling::Form form);

// How a packed or unpacked tiling divides the reduction's loops: a long one that is cut into
// blocks, short ones that a block holds whole, such as a filter's taps, and any others, which lie
// outside.
struct DepthBlocks {
  size_t loop = 0;
  LoopSet taps = 0;
  LoopSet outer = 0;
  int64_t depth = 1;  // iterations of `loop` in a block
};
DepthBlocks depth_blocks(const IterationSpace& space, const Tiling& tiling,
                         const Capabilities& capabilities);

// A float sum starts afresh after this many terms in each lane, which bounds its rounding error.
constexpr int64_t lane_block_terms = 512;
// Whether the float sum may have more terms than this in one accumulator.
bool needs_blocks(const IterationSpace& space, size_t loop, int64_t block);

// Rows that are a multiple of this apart map to the same set of L1.
constexpr int page_bytes = 4096;
// The most rows in one thread's task. Each task packs its own panels.
constexpr int64_t max_task_rows = 528;
// The most panels in one task, and the least bytes in a row of a panel.
constexpr int64_t max_task_panels = 16;
constexpr int64_t panel_row_bytes = int64_t{4} * cache_line;
// The terms that `sweeps` adds at a time.
int sweep_depth(const IterationSpace& space);

// Where a stage's loops run.
enum class Placement : uint8_t {
  alone,     // on threads of their own
  fallback,  // the same, for the rare calls that no other variant takes, so with little code
  in_block,  // in one thread's block of rows, and for any strides
  in_tile,   // the same, with extents that differ from one tile to the next
  attached,  // the same, inside another stage's loop, with no condition and no packing
};

// All the tilings that are legal and fit the registers.
std::vector<Tiling> candidate_tilings(const IterationSpace& space, const Exprs& free_strides,
                                      const Capabilities& capabilities, Placement placement);

// The stage with the tiling's schedule, and the Lets of the factors that are chosen at run time.
struct TiledStage {
  Stage stage;
  Stmt prologue;
};
TiledStage schedule_tiling(const IterationSpace& space, const Tiling& tiling,
                           const Capabilities& capabilities, Placement placement);

}  // namespace stridegen::lower
