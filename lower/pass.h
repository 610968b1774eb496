// What a pass is, and adapters from the signatures that passes have to that form.
#pragma once

#include <functional>

#include "lower/graph/permute_axes.h"
#include "lower/verify.h"
#include "te/module.h"

namespace stridegen::lower {

// One kernel on its way through the passes.
struct Compilation {
  const te::Kernel& source;
  const Target& target;
  bool lists_candidates = false;  // for `explain`: the plans keep the tilings that were not chosen
  StageGraph graph;               // from infer_contract on
  std::vector<Plan> plans;        // from choose_schedules on: one for each of the target's levels
  Lowered lowered;                // from build_loops on
  // From permute_axes on, for some kernels: a second version, which goes through the same passes.
  std::optional<PermutedGraph> permuted;
  std::vector<Plan> permuted_plans;

  [[nodiscard]] bool has_loops() const { return !lowered.bodies.empty(); }
};

struct Pass {
  using Run = std::function<void(Compilation&)>;

  const char* name;  // as --tir-after takes it
  Run run;
  const Forbidden* removes = nullptr;  // the postcondition that the verifier checks
};

// A pass over the stage graph.
Pass::Run on_graph(StageGraph (*pass)(StageGraph));
Pass::Run on_graph(StageGraph (*pass)(StageGraph, const Target&));

// A pass over the body of each function, under the facts that hold when it is called.
Pass::Run on_functions(Stmt (*pass)(const Stmt&));
Pass::Run on_functions(Stmt (*pass)(const Stmt&, const Facts&));

// A pass over the functions and the entry point. The entry point must run on any processor, so it
// is rewritten with the baseline's capabilities.
using CodePass = std::function<Stmt(const Stmt&, const Capabilities&)>;
Pass::Run on_all_code(const CodePass& pass);

// A pass over the whole kernel.
Pass::Run on_kernel(Lowered (*pass)(Lowered, const Target&));

// What the adapters above do, for a pass that needs more of the compilation.
void map_functions(Lowered& lowered, const std::function<Stmt(const Stmt&, const Facts&)>& pass);
void map_all_code(Lowered& lowered, const Target& target, const CodePass& pass);

}  // namespace stridegen::lower
