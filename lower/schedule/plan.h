// A kernel's stages with their schedules: what autoschedule/ decides and loops/ builds.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Who chose a group's schedules. docs/schedules.md describes the automatic rules.
enum class Rule : uint8_t {
  user,
  rows,
  stencil,
  scans,
  scan,
  update,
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
  std::string input;                // the input whose stride it is specialised for, if any

  // Its name for people, alone and with its input's: "reversed" and "X_reversed".
  [[nodiscard]] std::string short_name() const { return name.empty() ? "general" : name; }
  [[nodiscard]] std::string full_name() const {
    return input.empty() ? short_name() : input + "_" + name;
  }
};

// Consecutive steps that are scheduled together.
struct Group {
  Rule rule = Rule::user;
  Expr condition = make_bool(true);  // where it is false, there is nothing to compute
  Stmt prologue;                     // runs before a variant is chosen
  bool is_fallback = false;      // runs stages unfused in the calls that their fused group declines
  bool has_merged_axes = false;  // the prologue sorts and merges the axes (canonical_axes.cc)
  // Where the variants loop over other axes than the source does: the dense variant over the
  // source's axes, for `explain` to print as a schedule.
  std::vector<Stage> in_source_terms;
  std::vector<Variant> variants;  // the first whose condition holds is run
};

using Plan = std::vector<Group>;

}  // namespace stridegen::lower
