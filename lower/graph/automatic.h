// Which stages a pass may restructure freely.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Whether the stage defines a whole tensor, and no schedule refers to it. It may be null.
// `attached` is what attached_stages gives.
inline bool is_automatic_definition(const Stage* stage, const std::set<std::string>& attached) {
  return stage != nullptr && stage->kind == Stage::Kind::define && stage->directives.empty() &&
         !attached.contains(stage->name) && is_true(stage->predicate);
}

// Calls `change` on each such stage. While it runs, the graph ends just before the stage, so a step
// that it adds comes first.
inline void for_each_automatic_definition(StageGraph& graph,
                                          const std::function<void(Stage&)>& change) {
  const std::set<std::string> attached = attached_stages(graph);
  for (Step& step : std::exchange(graph.steps, {})) {
    auto* stage = std::get_if<Stage>(&step);
    if (is_automatic_definition(stage, attached)) change(*stage);
    graph.steps.push_back(std::move(step));
  }
}

inline void add_temporary(StageGraph& graph, const Stage& stage) {
  graph.temporaries.push_back(stage.target);
  graph.steps.emplace_back(stage);
}

}  // namespace stridegen::lower
