// From the stage graph and its plans to loops.
#pragma once

#include "lower/loops/compute_at.h"
#include "lower/schedule/plan.h"

namespace stridegen::lower {

// A kernel as loops, while passes are still working on it.
struct Lowered {
  Kernel kernel;  // its entry point holds the contract alone
  // What the entry point runs after the contract, for each CPU level that extends no other, and the
  // condition that the processor has that level or one of its extensions.
  Stmts bodies;
  Exprs body_conditions;
  Facts entry_facts;
  std::vector<Facts> facts;  // for each function: what holds whenever it runs
  // For `explain`: the loops of each variant that was built. The keys point into the plans.
  std::map<const Variant*, NestsByStage> nests;
};

// Dispatches to the body for the best level that the processor supports.
[[nodiscard]] Stmt by_level(const Lowered& lowered);

// A stage graph, its plan for each of the target's levels, and the calls that run it.
struct KernelVersion {
  const StageGraph* graph = nullptr;
  const std::vector<Plan>* plans = nullptr;
  Expr condition = make_bool(true);
  const char* suffix = "";  // of its functions' names
};

// Makes a function of each loop nest, and for each level a body that picks the variants and calls
// their functions. The first version has the contract. A level that extends another gets functions
// of its own only for the groups in which it has a better dot product.
//
//   variant dense if s == 1: Y...;  variant any: Y...
//   ->  if s == 1 { run k_Y_dense } else { run k_Y_any }
//       function k_Y_dense() { parallel io < ... }  function k_Y_any() { ... }
//
// Leaves: no reductions. Scratch memory is an Allocate of global scope, and functions have no
//         parameters yet.
[[nodiscard]] Lowered build_loops(const std::vector<KernelVersion>& versions, const Target& target);

}  // namespace stridegen::lower
