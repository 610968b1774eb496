#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// One way to run some stages, for the calls that meet its condition.
struct Variant {
  std::string name;
  Expr condition = make_bool(true);
  std::vector<Stage> stages;        // in order, each with its schedule
  std::vector<Buffer> temporaries;  // that only this variant needs
  Ranges host_loops;                // the entry point runs all the stages in each turn of these
  Stmt prologue;                    // names the factors that a call decides
};

// Neighbouring steps that are scheduled together.
struct Group {
  std::string rule;
  Expr condition = make_bool(true);  // elsewhere there is nothing to do
  Stmt prologue;
  bool has_merged_axes = false;
  // The dense variant in the source's own loops, where the variants have others.
  std::vector<Stage> in_source_terms;
  std::vector<Variant> variants;  // the first whose condition holds is run
};

using Plan = std::vector<Group>;

// Gives each stage the user's schedule, or that of the first rule that matches. A rule sees only
// structure and capabilities, and produces directives that a user could have written.
[[nodiscard]] Plan schedule(const Flow& flow, const Capabilities& capabilities);

}  // namespace stridegen::lower
