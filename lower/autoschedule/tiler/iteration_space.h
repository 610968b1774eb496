// Access analysis of a definition: how each load moves with each loop, and which loops
// each part of the term depends on. Reuse, footprints and the cost of a vector all follow from
// that.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// A set of a stage's loops, with one bit for each position in all_ranges.
using LoopSet = uint64_t;
constexpr size_t max_analyzed_loops = 64;
constexpr LoopSet only(size_t loop) { return LoopSet{1} << loop; }

// How an access's address changes from one iteration of a loop to the next.
struct Movement {
  enum class Kind : uint8_t {
    invariant,
    affine,    // by `stride`
    blocked,   // by `stride` or not at all, within blocks: x / 2, or [x / 16, x % 16]
    bordered,  // by `stride`, except near the tensor's edges: clamp(x - 1, 0, w - 1)
    indirect,  // as data decides
  };
  Kind kind = Kind::invariant;
  Expr stride = 0;  // in elements; known on entry
};

struct AccessPattern {
  Expr access;
  LoopSet loops = 0;          // those that it depends on
  LoopSet predicated_by = 0;  // those that its predicate depends on
  int divisions = 0;          // of the reduction's loops by run-time values, in its subscripts
  std::vector<Movement> along;
};

// Whether the access divides the column by a number that is not a constant, as resizing does.
bool is_scaled(const Expr& access, const Var& column);

// Whether the access reads one field of short records, which lie along `columns`, and `axis` runs
// over their fields. Loading the records once then serves all of that axis.
bool has_fields_along(const AccessPattern& access, size_t axis, size_t columns);

// One operation of the term, which is the whole value if there is no reduction. Index arithmetic is
// not broken down.
struct TermNode {
  Expr expr;
  LoopSet loops = 0;
  std::vector<size_t> operands;  // positions of earlier nodes
  std::optional<size_t> read;    // for a load, its position in IterationSpace::reads
  // Only without a reduction: the axes along which the iteration before has the same value among
  // its own. The node is invariant there, or belongs to a window that slides.
  LoopSet reused = 0;
};

struct IterationSpace {
  Stage stage;
  Facts facts;            // outside the stage's loops
  Ranges loops;           // the axes, then the reduction's ranges
  size_t fused_axes = 0;  // leading axes that another stage's loops run over
  Reducer reducer = Reducer::sum;
  // For the cost model: each loop's extent, or its mean if it depends on other loops or on data.
  Exprs typical_extents;
  LoopSet bounding = 0;              // the loops that another loop's extent depends on
  LoopSet symbolic_taps = 0;         // see symbolic_taps in stage.h
  LoopSet ordered = 0;               // axes along which the epilogue accumulates
  std::vector<TermNode> nodes;       // operands before their users, and so the term last
  std::vector<AccessPattern> reads;  // the term's loads
  AccessPattern output;

  [[nodiscard]] size_t rank() const { return stage.axes.size(); }
  [[nodiscard]] bool has_reduction() const { return loops.size() > rank(); }
  [[nodiscard]] LoopSet axes() const { return only(rank()) - 1; }
  [[nodiscard]] bool reduces(LoopSet some) const { return (some & ~axes()) != 0; }
  [[nodiscard]] const Expr& term() const { return nodes.back().expr; }
  // The loop's extent if it is a constant, and otherwise a large number.
  [[nodiscard]] int64_t constant_extent(size_t loop) const;
  // The lanes in a register, for the widest type in which the term computes with data.
  [[nodiscard]] int natural_lanes(const Capabilities& capabilities) const;
  [[nodiscard]] Ranges ranges_in(LoopSet some) const;

  // The largest parts of the term that read memory, vary along the reduction and one of `varying`,
  // and are invariant in `reused`. These are what a tiling can pack. Gives positions in `nodes`.
  [[nodiscard]] std::vector<size_t> invariant_parts(LoopSet varying, LoopSet reused) const;
};

Exprs typical_extents_of(const Stage& stage);  // as in IterationSpace

// The stage must have at least one loop, and fewer than max_analyzed_loops loops.
IterationSpace analyze_accesses(const Stage& stage, const Facts& facts, size_t fused_axes = 0);

}  // namespace stridegen::lower
