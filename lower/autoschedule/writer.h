// What the rules write schedules with, and the questions that they all ask about a stage.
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
  // By a factor that a call decides. Source text can only give the usual one.
  Split split(const std::string& loop, int64_t usual, const Expr& factor);
  // The loops must be neighbours, outermost first. "" for none.
  std::string fuse(const LoopNames& loops);
  void reorder(const LoopNames& loops);
  // These ignore "".
  void vectorize(const std::string& loop) { add(te::Primitive::vectorize, {loop}); }
  void unroll(const std::string& loop) { add(te::Primitive::unroll, {loop}); }
  void parallel(const std::string& loop) { add(te::Primitive::parallel, {loop}); }
  void bind(const std::string& loop, LoopKind kind);
  // pack or densify, where `left` and `right` are the factors whatever the tensors are named.
  void pack_factor(te::Primitive primitive, const LoopNames& names) {
    add(primitive, names, te::names_a_factor);
  }
  // In the calls that meet the condition. Ignores an undefined element.
  void prefetch(const Expr& element, int64_t rows, const Expr& condition = make_bool(true));
  void add(te::Primitive primitive, const LoopNames& names, int64_t number = 0,
           const Expr& at_run_time = {});

 private:
  std::string fresh(std::string wanted);

  Stage& stage_;
  std::set<std::string> taken_;
};

// Directives name loops, so no two of a stage's may share a name.
Stage with_distinct_loop_names(Stage stage);

// Of the widest type that the stage computes with.
int natural_lanes(const Stage& stage, const Capabilities& capabilities);
// Of a square that is turned in registers.
int transpose_side(Scalar element, const Capabilities& capabilities);
// Covers the extents of the stage's last two axes with whole squares, by moving the last one along
// each back into its neighbour. Some elements are then written twice, with one value.
Stage with_whole_squares(Stage stage, int side);

}  // namespace stridegen::lower
