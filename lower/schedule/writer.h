// Builds a stage's schedule from code, for the automatic rules and for the copy into a packed tile.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "lower/stage.h"

namespace stridegen::lower {

// The methods that split a loop or set its kind do nothing if the loop does not exist.
class ScheduleWriter {
 public:
  explicit ScheduleWriter(Stage& stage);

  struct Parts {
    LoopId outer;
    LoopId inner;
  };
  Parts split(const LoopId& loop, int64_t factor);
  // By a factor that is chosen at run time. `usual` is what `explain` prints for it.
  Parts split(const LoopId& loop, int64_t usual, const Expr& factor);
  // The loop is its own outer part if the factor is 1.
  Parts split_unless_one(const LoopId& loop, int64_t factor);
  // The inner part keeps the loop's identity. Returns the outer part.
  LoopId split_off_blocks(const LoopId& loop, int64_t usual, const Expr& factor);
  // The loops must be adjacent, outermost first. No loops give one that does not exist.
  LoopId fuse(const LoopList& loops);
  void reorder(const LoopList& loops);
  void set_kind(const LoopId& loop, LoopKind kind);
  void vectorize(const LoopId& loop) { set_kind(loop, LoopKind::vectorized); }
  void unroll(const LoopId& loop) { set_kind(loop, LoopKind::unrolled); }
  void parallel(const LoopId& loop) { set_kind(loop, LoopKind::parallel); }
  // The loops must be adjacent, and become one parallel loop. Returns the innermost of them.
  LoopId parallel(const LoopList& loops);
  void transpose(const LoopId& loop) { set_kind(loop, LoopKind::transposed); }
  void accumulate(const LoopId& loop);
  void overlap(const LoopId& loop);
  // `operand` is a part of the innermost loop's expression.
  void pack(const Expr& operand, const LoopId& loop, const LoopList& first_axes = {});
  void densify(const Expr& operand, const LoopId& loop, const LoopList& first_axes = {});
  void hoist(const LoopId& loop);
  // Prefetches in the calls that meet the condition. Does nothing for an undefined element.
  void prefetch(const Expr& element, int64_t rows, const Expr& condition = make_bool(true));
  void stream(const Expr& condition = make_bool(true)) { stage_.schedule.streams = condition; }
  void compute_at(const Stage& consumer, const LoopId& loop);

  // A variable for a new loop, with the wanted name or one like it if that is taken.
  Var fresh(std::string wanted);

 private:
  Stage& stage_;
  std::set<std::string> taken_;
};

// Directives name loops, so no two of a stage's may share a name.
Stage with_distinct_loop_names(Stage stage);

// The lanes in one register, for the widest type that the stage computes with.
int natural_lanes(const Stage& stage, const Capabilities& capabilities);
// The side of a square block that is transposed in registers.
int transpose_side(Scalar element, const Capabilities& capabilities);
// Avoids a partial block on the axis by shifting the last block inward, so that it overlaps its
// neighbour. Some elements are then written twice, with the same value.
Stage with_whole_blocks(Stage stage, size_t axis, int length);
// The same on both of the last two axes.
Stage with_whole_blocks(const Stage& stage, int side);

}  // namespace stridegen::lower
