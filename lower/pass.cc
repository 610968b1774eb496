#include "lower/pass.h"

namespace stridegen::lower {
namespace {

void map_graphs(Compilation& unit, const std::function<StageGraph(StageGraph)>& pass) {
  unit.graph = pass(std::move(unit.graph));
  if (unit.permuted) unit.permuted->graph = pass(std::move(unit.permuted->graph));
}

}  // namespace

Pass::Run on_graph(StageGraph (*pass)(StageGraph)) {
  return [=](Compilation& unit) { map_graphs(unit, pass); };
}

Pass::Run on_graph(StageGraph (*pass)(StageGraph, const Target&)) {
  return [=](Compilation& unit) {
    map_graphs(unit, [&](StageGraph graph) { return pass(std::move(graph), unit.target); });
  };
}

Pass::Run on_functions(Stmt (*pass)(const Stmt&)) {
  return [=](Compilation& unit) {
    map_functions(unit.lowered, [&](const Stmt& body, const Facts&) { return pass(body); });
  };
}

Pass::Run on_functions(Stmt (*pass)(const Stmt&, const Facts&)) {
  return [=](Compilation& unit) { map_functions(unit.lowered, pass); };
}

Pass::Run on_all_code(const CodePass& pass) {
  return [=](Compilation& unit) { map_all_code(unit.lowered, unit.target, pass); };
}

Pass::Run on_kernel(Lowered (*pass)(Lowered, const Target&)) {
  return [=](Compilation& unit) { unit.lowered = pass(std::move(unit.lowered), unit.target); };
}

void map_functions(Lowered& lowered, const std::function<Stmt(const Stmt&, const Facts&)>& pass) {
  std::vector<Function>& functions = lowered.kernel.functions;
  for (size_t i = 0; i < functions.size(); ++i)
    functions[i].body = pass(functions[i].body, lowered.facts[i]);
}

void map_all_code(Lowered& lowered, const Target& target, const CodePass& pass) {
  const Capabilities host = {.name = "host"};
  lowered.kernel.entry.body = pass(lowered.kernel.entry.body, host);
  for (Stmt& body : lowered.bodies) body = pass(body, host);
  for (Function& function : lowered.kernel.functions)
    function.body = pass(function.body, target.levels[function.level]);
}

}  // namespace stridegen::lower
