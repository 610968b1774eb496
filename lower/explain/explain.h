// Stage graphs and plans as text, for people.
#pragma once

#include "lower/loops/build_loops.h"
#include "lower/pipeline.h"

namespace stridegen::lower {

// The contract and the stages, for --tir-after. The second form shows the stages of each variant
// with their schedules.
std::string graph_text(const StageGraph& graph);
std::string graph_text(const StageGraph& graph, const Plan& plan);

// The report of `stridegen explain`: what a kernel stores, how `plan` runs it on `capabilities` and
// why, and what it needs of its arguments. `lowered` is as plan_memory leaves it, and `plan` is
// that of its last level.
std::string explain(const StageGraph& graph, const Plan& plan, const Capabilities& capabilities,
                    const Lowered& lowered, const ExplainOptions& options);

// For `tune`: the `inline` directives that keep the graph's stages as they are under a schedule,
// and the schedules to try for each group that a schedule can name.
std::string inline_directives_text(const StageGraph& graph);
std::vector<Alternatives> alternatives_in(const StageGraph& graph, const Plan& plan);

}  // namespace stridegen::lower
