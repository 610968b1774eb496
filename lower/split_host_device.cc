#include "lower/split_host_device.h"

#include "lower/shaders/launch_shaders.h"

namespace stridegen::lower {
namespace {

Stmt without_threads(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) -> Stmt {
    const auto* nest = stmt.as<For>();
    if (nest == nullptr || nest->kind != LoopKind::parallel) return stmt;
    return For{nest->var, nest->begin, nest->end, LoopKind::serial, nest->body};
  });
}

Function task_for(const For& nest, Function function) {
  function.task = {make_var("begin"), make_var("end"), make_var("worker")};
  function.body = For{nest.var, function.task->begin, function.task->end, LoopKind::serial,
                      without_threads(nest.body)};
  return function;
}

Stmt outline_tasks(const Invoke& invoke, std::vector<Function>& functions) {
  const Function whole = functions[invoke.function];
  if (const auto* nest = whole.body.as<For>();
      nest != nullptr && nest->kind == LoopKind::parallel) {
    functions[invoke.function] = task_for(*nest, whole);
    return Invoke{invoke.function, nest->end, invoke.in_parallel};
  }
  const StmtFunction outline = [&](const Stmt& stmt) -> Stmt {
    const auto* nest = stmt.as<For>();
    if (nest == nullptr || nest->kind != LoopKind::parallel) return map_children(stmt, outline);
    functions.push_back(task_for(*nest, whole));
    return Invoke{functions.size() - 1, nest->end, invoke.in_parallel};
  };
  const Stmt body = outline(whole.body);
  functions[invoke.function].body = body;
  return Invoke{invoke.function};
}

}  // namespace

Lowered split_host_device(Lowered lowered, const Target& target) {
  if (target.is_gpu()) return launch_shaders(std::move(lowered), target);
  for (Stmt& body : lowered.bodies) {
    body = rewrite_up(body, [&](const Stmt& stmt) {
      const auto* invoke = stmt.as<Invoke>();
      return invoke == nullptr ? stmt : outline_tasks(*invoke, lowered.kernel.functions);
    });
  }
  lowered.facts.clear();  // they were of the functions before the split
  return lowered;
}

}  // namespace stridegen::lower
