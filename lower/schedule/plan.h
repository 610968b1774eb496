// A kernel's stages with their schedules: what autoschedule/ decides and loops/ builds.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Who chose a group's schedules. docs/schedules.md describes the automatic rules.
enum class Rule : uint8_t {
  user,
  blocks,
  rows,
  tiles,
  scan,
  update,
  sort,
  contraction,
  reduction,
  elementwise,
};

const char* to_string(Rule rule);

// One version of a group's loops (loop versioning), for the calls that meet its condition.
struct Variant {
  std::string name;  // empty or "any" for the general variant
  Expr condition = make_bool(true);
  std::vector<Stage> stages;        // in order, each with its schedule
  std::vector<Buffer> temporaries;  // those that only this variant needs
  Ranges host_loops;                // loops in the entry point, around all of the stages
  Stmt prologue;                    // defines the split factors that are chosen at run time
  std::string detail;  // what sets it apart from others of its name, such as a tile's shape
  // Loops that all the stages share, of which the first `parallel_loops` are parallel, and the
  // buffers that each parallel iteration has its own of. Each stage is written in terms of their
  // variables.
  Ranges shared_loops;
  size_t parallel_loops = 0;
  std::vector<Buffer> tiles;
  Stmts tile_bounds;  // Lets that the stages use, in the innermost shared loop
  Expr work;          // as work_of counts it. If it is undefined, it follows from the stages

  // Its name for people, alone and with its detail: "reversed" and "X_reversed".
  [[nodiscard]] std::string short_name() const { return name.empty() ? "general" : name; }
  [[nodiscard]] std::string full_name() const {
    return detail.empty() ? short_name() : detail + "_" + name;
  }
};

// One of the tilings that the cost model has priced.
struct PricedSchedule {
  std::string name;
  double cycles = 0;  // for compact tensors, and moderate values of any symbolic sizes
  Stage stage;
};

// Consecutive steps that are scheduled together.
struct Group {
  Rule rule = Rule::user;
  Expr condition = make_bool(true);  // where it is false, there is nothing to compute
  Stmt prologue;                     // runs before a variant is chosen
  bool is_fallback = false;  // runs stages unfused in the calls that their fused group declines
  // The graph's temporaries that only its fallback needs memory for.
  std::vector<Buffer> unstored;
  bool has_merged_axes = false;  // the prologue sorts and merges the axes (canonical_axes.cc)
  // Where the variants loop over other axes than the source does: the dense variant over the
  // source's axes, for `explain` to print as a schedule.
  std::vector<Stage> in_source_terms;
  std::vector<Variant> variants;  // the first whose condition holds is run
  size_t level =
      0;  // the CPU level that it was chosen for, which may be a lower one than its plan's
  // For `explain`: the position of the variant that most calls run, if the cost model chose them,
  // and on request the best candidates.
  std::optional<size_t> typical;
  std::vector<PricedSchedule> candidates;
  // Loops in the entry point, such as over the steps of a scan. Consecutive groups that have the
  // same ones run in turn in each iteration.
  Ranges steps;
  Expr has_steps = make_bool(true);  // where it is false, the group is skipped with them
  std::vector<Buffer> temporaries;   // that this group and later ones need, beyond the graph's

  [[nodiscard]] bool shares_steps_with(const Group& other) const {
    return !steps.empty() && variables_of(steps) == variables_of(other.steps);
  }
};

using Plan = std::vector<Group>;

}  // namespace stridegen::lower
