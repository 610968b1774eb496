// The stage graph in the syntax of docs/ir.md.
#include <fmt/format.h>

#include "lower/explain/sections.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

std::string sign_of(const Stage& stage) {
  if (stage.sorts()) return stage.kind == Stage::Kind::sort ? "= sort" : "= argsort";
  if (stage.kind != Stage::Kind::accumulate) return "=";
  return stage.reducer == Reducer::sum ? "+=" : to_string(stage.reducer) + "=";
}

std::string stage_text(const Stage& stage) {
  std::vector<std::string> ranges;
  for (const Range& axis : stage.axes)
    ranges.push_back(axis.var->name + " < " + to_string(axis.extent));
  std::string text = fmt::format("[{}] {}[{}] {} {}", fmt::join(ranges, ", "), stage.target->name,
                                 to_string(stage.indices), sign_of(stage), to_string(stage.value));
  if (!is_true(stage.predicate && stage.condition))
    text += " if " + to_string(stage.condition && stage.predicate);
  return text;
}

std::string contract_text(const StageGraph& graph) {
  return "kernel " + graph.signature.name + "\n" + to_string(block(graph.contract));
}

}  // namespace

std::string graph_text(const StageGraph& graph) {
  std::string text = contract_text(graph);
  for (const Step& step : graph.steps) {
    const auto* stage = std::get_if<Stage>(&step);
    text += stage != nullptr ? stage_text(*stage) + "\n" : to_string(std::get<Stmt>(step));
  }
  return text;
}

std::string graph_text(const StageGraph& graph, const Plan& plan) {
  std::string text = contract_text(graph);
  for (const Group& group : plan) {
    text += to_string(group.prologue);
    for (const auto& [variant, condition] : choices_of(group, graph.facts)) {
      text += fmt::format("variant {}/{} if {}\n", to_string(group.rule), variant->full_name(),
                          to_string(condition));
      for (const Stage& stage : variant->stages) {
        text += fmt::format("  {}\n    {}\n", stage_text(stage),
                            stage.name + to_string(stage.schedule));
      }
    }
  }
  return text;
}

}  // namespace stridegen::lower
