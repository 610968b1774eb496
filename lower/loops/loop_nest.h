// A stage's loops, once its schedule has been applied to them.
#pragma once

#include <string>
#include <vector>

#include "lower/stage.h"

namespace stridegen::lower {

struct Loop {
  Var var;
  Expr extent;
  LoopKind kind = LoopKind::serial;
  bool reduces = false;
  bool starts_total = false;
  bool overlaps = false;
  // Where the loop's order matters, its rank among such loops; else empty.
  std::vector<int> order;

  [[nodiscard]] const std::string& name() const { return var->name; }
  [[nodiscard]] bool is_on_grid() const { return is_block(kind) || is_thread(kind); }
  // All its iterations are written out, or done at once.
  [[nodiscard]] bool is_flat() const {
    return kind == LoopKind::vectorized || kind == LoopKind::unrolled ||
           kind == LoopKind::transposed;
  }
};

struct LoopNest {
  std::vector<Loop> loops;  // outermost first: the grid's lead, and a vector loop is last
  Substitution values;      // of the stage's axes and reduction variables
  // What must hold besides the loops' own ranges, as a split that does not divide adds.
  Exprs guards;
  std::vector<te::Directive> packs;
  std::vector<te::Directive> prefetches;
  Expr streams = make_bool(false);

  // Throws CompileError at `span` if there is none.
  [[nodiscard]] size_t position_of(const std::string& loop, const std::string& stage,
                                   Span span) const;
  // Where something "at" the loop goes: the last loop at or outside it that is not vector code.
  // Returns how many loops are outside that place.
  [[nodiscard]] size_t depth_inside(size_t position) const;
  [[nodiscard]] Exprs variables(size_t first, size_t end) const;
};

// Throws CompileError for a directive that is malformed, or could change the result.
LoopNest apply_schedule(const Stage& stage, const Facts& facts, const Capabilities& capabilities);

// A scan along its last axis of the form `term + select(x > 0, S[x - 1], start)`, on integers. Its
// sums can be regrouped exactly, so it may be vectorised.
bool is_running_sum(const Stage& stage);

// The loop's extent, cut to where the guards can hold. `unknown` loops count as 0.
Expr clipped_extent(const Loop& loop, const Exprs& guards, const Exprs& unknown);

}  // namespace stridegen::lower
