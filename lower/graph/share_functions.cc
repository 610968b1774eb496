// Common subexpression elimination for a costly function that a reduction and a later stage both
// evaluate. See passes.h.
#include <algorithm>
#include <span>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"

namespace stridegen::lower {
namespace {

// The outermost calls of math functions in the term that take another value in each iteration.
Exprs costly_calls_in(const Stage& stage) {
  const Expr term = main_reduction(stage)[0];
  Exprs calls;
  walk(term, [&](const Expr& node) {
    if (!is_math_function(node.op())) return !node->has_reduction;
    const bool is_new_each_time =
        std::ranges::all_of(loops_of(stage), [&](const Var& loop) { return contains(node, loop); });
    if (is_new_each_time && node->reads_memory && !node->has_reduction) calls.push_back(node);
    return false;
  });
  return calls;
}

// Whether the step works on the same rows as the stage, so that the rows rule can fuse them.
bool has_rows_of(const Step& step, const Stage& stage) {
  const auto* other = std::get_if<Stage>(&step);
  return other != nullptr && other->axes.size() >= stage.axes.size() &&
         std::ranges::equal(stage.axes, std::span(other->axes).first(stage.axes.size()), {},
                            &Range::extent, &Range::extent) &&
         !has_operand_reuse(other->axes, main_reduction(*other));
}

// Stores the call if one of the next few stages evaluates it over the same ranges. Returns the
// stage that stores it.
std::optional<Stage> share(StageGraph& graph, size_t position, const Expr& call,
                           const std::set<std::string>& attached) {
  constexpr size_t max_distance = 3;
  auto& reduces = std::get<Stage>(graph.steps[position]);
  const Ranges loops = all_ranges(reduces);
  for (size_t later = position + 1; later < graph.steps.size() && later <= position + max_distance;
       ++later) {
    if (!has_rows_of(graph.steps[later], reduces) ||
        std::ranges::any_of(find_all(call, Op::load), [&](const Expr& each) {
          return writes(graph.steps[later - 1], each->buffer);
        }))
      break;
    auto* reader = std::get_if<Stage>(&graph.steps[later]);
    if (!is_automatic_definition(reader, attached) ||
        extents_of(reader->axes) != extents_of(loops) ||
        !graph.facts.with(all_positive(extents_of(loops)))
             .proves(reduces.condition && reader->condition))
      continue;
    const Expr again = substitute(call, pair_up(variables_of(loops), variables_of(reader->axes)));
    if (!contains(reader->value, again)) continue;
    Stage stored = make_temporary_stage(reduces.name + "_function", loops, call, reduces.span);
    for (Stage* stage : {&reduces, reader}) {
      const bool is_reader = stage == reader;
      const Expr element = load(stored.target, variables_of(is_reader ? reader->axes : loops));
      stage->value = substitute(stage->value, {{is_reader ? again : call, element}});
      stage->is_nameable = false;
    }
    return stored;
  }
  return std::nullopt;
}

}  // namespace

StageGraph share_functions(StageGraph graph) {
  const std::set<std::string> attached = attached_stages(graph);
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    const auto* stage = std::get_if<Stage>(&graph.steps[i]);
    // The rows rule keeps the values in the cache, which it cannot do for a whole tensor's sum.
    if (!is_automatic_definition(stage, attached) || !main_reduction(*stage).defined() ||
        stage->axes.empty() || !is_rectangular(all_ranges(*stage), {}))
      continue;
    for (const Expr& call : costly_calls_in(*stage)) {
      const auto stored = share(graph, i, call, attached);
      if (!stored) continue;
      graph.temporaries.push_back(stored->target);
      graph.steps.insert(graph.steps.begin() + static_cast<ptrdiff_t>(i++), *stored);
    }
  }
  return graph;
}

}  // namespace stridegen::lower
