#pragma once

#include "lower/autoschedule/schedule.h"

namespace stridegen::lower {

// A kernel whose functions are still being lowered.
struct Lowered {
  Kernel kernel;  // its entry point holds the contract alone
  Stmts bodies;   // what the entry point does next, for each level
  Facts entry_facts;
  std::vector<Facts> facts;  // for each function: what holds whenever it runs
};

// Runs the body for the best level that the processor has.
[[nodiscard]] Stmt by_level(const Stmts& bodies);

// Makes a function of each loop nest, and for each level a body that picks the variants and
// invokes them. `plans` has one entry for each of the target's levels.
//
// Leaves: a stage computed at another's loop is sized to what its readers there need. Scratch
//         memory is an Allocate of global scope; functions have no parameters yet.
[[nodiscard]] Lowered build_loops(const Flow& flow, const std::vector<Plan>& plans,
                                  const Target& target);

}  // namespace stridegen::lower
