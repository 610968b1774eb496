// Prepares horizontal fusion: finds the reductions that can share one pass over their data. See
// passes.h.
#include <algorithm>

#include "lower/dot_products.h"
#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "tir/arith/polynomial.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// Each sibling needs accumulators of its own in a register tile.
constexpr size_t max_siblings = 4;

// A sum is left out if it has a dot-product instruction, which a joint loop could not use. So is a
// product, since the tiler may compute a sum's chunks in a type that is too narrow for one.
bool may_have_siblings(const Stage* stage, const std::set<std::string>& attached,
                       const Target& target) {
  const Expr reduction = is_automatic_definition(stage, attached) ? main_reduction(*stage) : Expr();
  const auto has_dot_product = [&](const Capabilities& level) {
    return best_dot_product(*stage, level) != nullptr;
  };
  return reduction.defined() && !reduction[0]->has_reduction &&
         reduction->reducer != Reducer::prod &&
         std::ranges::none_of(target.levels, has_dot_product) &&
         reduction.scalar() != Scalar::boolean && is_rectangular(all_ranges(*stage), {}) &&
         is_true(split_guard(reduction).guard) && !has_operand_reuse(stage->axes, reduction);
}

// The loads of the stage's term that read another element in each iteration, in terms of the loops
// of `other`. A window's loads are not among them, since windows are fused as stencils.
Exprs streamed_loads(const Stage& stage, const Stage& other) {
  Exprs loads = find_all(main_reduction(stage)[0], Op::load);
  std::erase_if(loads, [&](const Expr& each) {
    const auto slides = [&](const Expr& index) {
      return std::ranges::any_of(stage.axes, [&](const Range& axis) {
        const auto step = stride_along(index, axis.var);
        return contains(index, axis.var) && (!step || is_integer(*step, 1)) &&
               contains_any(index, variables_of(ranges_of(main_reduction(stage))));
      });
    };
    return std::ranges::any_of(indices_of(each), slides) ||
           !std::ranges::all_of(all_ranges(stage), [&](const Range& loop) {
             return contains(each, loop.var) || is_integer(loop.extent, 1);
           });
  });
  return substitute(loads, pair_up(loops_of(stage), loops_of(other)));
}

// Whether the stage's reduction has the loops of the earlier ones, reads some of the same elements,
// and can run before any of their results is stored.
bool is_sibling(const Stage& stage, std::span<const Stage> earlier) {
  const Stage& first = earlier[0];
  const Expr own = main_reduction(stage);
  if (stage.axes.size() != first.axes.size() || stage.condition != first.condition ||
      extents_of(all_ranges(stage)) != extents_of(all_ranges(first)) ||
      own.scalar() != main_reduction(first).scalar())
    return false;
  const auto feeds_term = [&](const Stage& other) {
    return std::ranges::any_of(find_all(own, Op::load), [&](const Expr& each) {
      return may_share_memory(each->buffer, other.target);
    });
  };
  const auto shares_a_load = [&](const Stage& other) {
    const Exprs theirs = streamed_loads(other, other);
    return std::ranges::any_of(streamed_loads(stage, other),
                               [&](const Expr& each) { return is_among(each, theirs); });
  };
  return std::ranges::none_of(earlier, feeds_term) && std::ranges::any_of(earlier, shares_a_load);
}

// Adds a stage for each sibling's bare reduction, and then what remains of the siblings.
void add_siblings(StageGraph& graph, std::vector<Stage> siblings) {
  for (Stage& stage : siblings) {
    const Expr reduction = main_reduction(stage);
    Stage bare =
        make_temporary_stage(fmt::format("{}.{}", stage.name, to_string(reduction->reducer)),
                             stage.axes, reduction, stage.span);
    bare.condition = stage.condition;
    bare.joins_previous = &stage != siblings.data();
    add_temporary(graph, bare);
    stage.value =
        substitute(stage.value, {{reduction, load(bare.target, variables_of(stage.axes))}});
    stage.is_nameable = false;
  }
  graph.steps.insert(graph.steps.end(), siblings.begin(), siblings.end());
}

}  // namespace

StageGraph group_sibling_reductions(StageGraph graph, const Target& target) {
  const std::set<std::string> attached = attached_stages(graph);
  const std::vector<Step> steps = std::exchange(graph.steps, {});
  for (size_t next = 0; next < steps.size();) {
    std::vector<Stage> siblings;
    for (size_t i = next; i < steps.size() && siblings.size() < max_siblings; ++i) {
      const auto* stage = std::get_if<Stage>(&steps[i]);
      if (!may_have_siblings(stage, attached, target) ||
          (!siblings.empty() && !is_sibling(*stage, siblings)))
        break;
      siblings.push_back(*stage);
    }
    if (siblings.size() < 2) {
      graph.steps.push_back(steps[next++]);
      continue;
    }
    next += siblings.size();
    add_siblings(graph, std::move(siblings));
  }
  return graph;
}

}  // namespace stridegen::lower
