// Builds a stage's schedule from code, for the automatic rules and for the copy into a packed tile.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "lower/stage.h"

namespace stridegen::lower {

struct LoopNames : std::vector<std::string> {
  using vector::vector;
};
LoopNames operator+(LoopNames first, const LoopNames& second);
LoopNames operator+(LoopNames first, const std::string& last);
LoopNames names_of(const Ranges& ranges);

class ScheduleWriter {
 public:
  explicit ScheduleWriter(Stage& stage);

  struct Split {
    std::string outer;
    std::string inner;
  };
  Split split(const std::string& loop, int64_t factor);
  // By a factor that is chosen at run time. `usual` is what `explain` prints for it.
  Split split(const std::string& loop, int64_t usual, const Expr& factor);
  // The loops must be adjacent, outermost first. Returns the fused loop's name, or "" for no loops.
  std::string fuse(const LoopNames& loops);
  void reorder(const LoopNames& loops);
  // These do nothing for the name "", which stands for a loop that does not exist.
  void vectorize(const std::string& loop) { add(te::Primitive::vectorize, {loop}); }
  void unroll(const std::string& loop) { add(te::Primitive::unroll, {loop}); }
  void parallel(const std::string& loop) { add(te::Primitive::parallel, {loop}); }
  void bind(const std::string& loop, LoopKind kind);
  // pack or densify, where `left` and `right` are the factors whatever the tensors are named.
  void pack_factor(te::Primitive primitive, const LoopNames& names) {
    add(primitive, names, te::names_a_factor);
  }
  // Prefetches in the calls that meet the condition. Does nothing for an undefined element.
  void prefetch(const Expr& element, int64_t rows, const Expr& condition = make_bool(true));
  void add(te::Primitive primitive, const LoopNames& names, int64_t number = 0,
           const Expr& at_run_time = {});

  // A name for a new loop: the wanted one, or one like it if that is taken.
  std::string fresh(std::string wanted);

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
// Avoids partial blocks on the stage's last two axes by shifting the last block inward, so that it
// overlaps its neighbour. Some elements are then written twice, with the same value.
Stage with_whole_blocks(Stage stage, int side);

}  // namespace stridegen::lower
