// The normal form of reductions, in which the spellings of one computation look alike to the tiler.
#include <algorithm>

#include "lower/graph/passes.h"
#include "lower/rectangular_ranges.h"

namespace stridegen::lower {
namespace {

// A reduction whose term is another one with the same reducer, as one reduction.
Expr merge_nested(const Expr& node) {
  if (node.op() != Op::reduce || node[0].op() != Op::reduce || node->reducer != node[0]->reducer ||
      gives_index(node->reducer))
    return node;
  Ranges ranges = ranges_of(node);
  // An inner reduction that is the same for many terms is better computed once.
  if (!std::ranges::all_of(ranges, [&](const Range& each) { return contains(node[0], each.var); }))
    return node;
  for (const Range& range : ranges_of(node[0])) ranges.push_back(range);
  return reduce(node->reducer, ranges, node[0][0]);
}

// An update that combines many points into each element of its whole target, as a definition.
void reduce_colliding_points(Stage& stage, const Facts& facts) {
  if (stage.kind != Stage::Kind::accumulate || stage.ordered.empty() ||
      is_half(stage.target->element) || stage.target->element == Scalar::boolean ||
      !is_true(stage.predicate) || !is_rectangular(stage.axes, {}) || stage.value->has_reduction ||
      std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
        return may_share_memory(each->buffer, stage.target);
      }))
    return;
  Ranges axes;
  Ranges terms = stage.axes;
  for (size_t axis = 0; axis < stage.indices.size(); ++axis) {
    const auto own = std::ranges::find(terms, stage.indices[axis], &Range::var);
    if (own == terms.end() || !facts.proves(eq(own->extent, stage.target->shape[axis]))) return;
    axes.push_back(*own);
    terms.erase(own);
  }
  if (terms.empty()) return;
  stage.kind = Stage::Kind::define;
  stage.condition = stage.condition && all_positive(extents_of(terms));
  stage.value = combine(stage.reducer, load(stage.target, stage.indices),
                        with_fresh_reductions(reduce(stage.reducer, terms, stage.value)));
  stage.axes = axes;
  stage.ordered.clear();
  stage.is_materialized = true;
  stage.is_nameable = false;
}

// A triangular range as a rectangular one whose term has a guard, if that gives its operands reuse.
void make_rectangular(Stage& stage, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined() || is_rectangular(ranges_of(reduction), variables_of(stage.axes)))
    return;
  const Expr rectangular = with_rectangular_ranges(stage, facts);
  if (!has_operand_reuse(stage.axes, rectangular)) return;
  // A schedule for the source's range would not fit one that starts elsewhere.
  if (!contains(rectangular, reduction[0])) stage.is_nameable = false;
  stage.value = substitute(stage.value, {{reduction, rectangular}});
}

}  // namespace

StageGraph normalize_reductions(StageGraph graph) {
  const std::set<std::string> attached = attached_stages(graph);
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr || attached.contains(stage->name)) continue;
    if (stage->directives.empty()) {
      reduce_colliding_points(*stage, graph.facts);
      const Expr merged =
          stage->value->has_reduction ? rewrite_up(stage->value, merge_nested) : stage->value;
      if (merged != stage->value) stage->is_nameable = false;
      stage->value = merged;
    }
    make_rectangular(*stage, graph.facts);
  }
  return graph;
}

}  // namespace stridegen::lower
