// The shape of the tiles by which a run of stages is fused.
#pragma once

#include <algorithm>

#include "lower/autoschedule/footprints.h"
#include "lower/autoschedule/rules.h"

namespace stridegen::lower {

struct TileShape {
  enum class Role : uint8_t {
    batch,    // a tile has one element of it, so the stages have no loop for it
    sliding,  // a task advances along it in steps, and keeps the rows that are still needed
    tiled,    // each tile computes all that it needs, even where that overlaps with a neighbour
  };
  struct Axis {
    TileableAxis traced;
    Role role = Role::tiled;
    Expr length = 1;       // of a tile, or of a step
    int usual_length = 1;  // for choosing the loops within a tile
  };
  std::vector<Axis> axes;  // in the last stage's order
  Expr steps_in_task = 1;
  Expr is_one_tile;  // the condition that the call runs in place, and must not be cut
  Stmts lets;        // define those lengths on entry, from the call's sizes

  // The most elements of one of a stage's axes that a tile holds.
  [[nodiscard]] Expr capacity(const Stage& stage, size_t number, size_t position) const;
};

// A run of stages that may be fused. The last is always kept.
struct FusedStages {
  std::vector<Stage> stages;
  std::vector<bool> is_kept;  // needed after the run, and so stored whole
  std::vector<TileableAxis> axes;

  [[nodiscard]] bool contracts() const { return std::ranges::any_of(stages, is_contraction); }
};

// Sizes the tiles so that the intermediates stay in the cache. With `may_slide` false, tiles always
// overlap, unless the stages must advance in order. A call that runs in place gets a single tile if
// several could overwrite input that is still to be read. Nothing if no axis suits tiles.
std::optional<TileShape> choose_tile_shape(const FusedStages& fused, const RuleContext& context,
                                           bool may_slide);

}  // namespace stridegen::lower
