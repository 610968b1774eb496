// The CPU's rules for scans and updates, whose loops may carry a dependence.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/schedule/loop_nest.h"

namespace stridegen::lower {
namespace {

// Privatisation for a colliding `+=`, such as a histogram: each part of the points adds into a
// private copy of the target, and a last stage sums the copies. Their number is fixed, so the
// result does not depend on the number of threads.
Variant with_private_copies(const Stage& stage, const Facts& facts,
                            const Capabilities& capabilities) {
  constexpr int64_t copies = 8;
  constexpr int64_t min_points = 1 << 16;
  const Scalar element = stage.target->element;
  Ranges whole;
  for (const Expr& extent : stage.target->shape)
    whole.push_back({make_var(fmt::format("e{}", whole.size())), extent});
  const Range copy = {make_var("copy"), copies};
  Ranges all = whole;
  all.insert(all.begin(), copy);
  // The identity is -0, since adding 0 would change a -0 that no update touches.
  const Expr identity_value = is_float(element) ? make_float(-0.0L, element) : make_int(0, element);
  Stage zero = make_temporary_stage(stage.name + "_copies", all, identity_value, stage.span);
  zero.condition = stage.condition;

  Stage scatter = stage;
  scatter.name = zero.name;
  scatter.target = zero.target;
  Range& divided = *std::ranges::find(scatter.axes, stage.ordered[0], &Range::var);
  const Expr extent = divided.extent;
  divided.extent = ceil_div(extent, copies);
  const Expr index = copy.var * divided.extent + divided.var;
  scatter = map_expressions(
      scatter, [&](const Expr& expr) { return substitute(expr, {{stage.ordered[0], index}}); });
  scatter.predicate = lt(index, extent);
  scatter.axes.insert(scatter.axes.begin(), copy);
  scatter.indices.insert(scatter.indices.begin(), copy.var);
  scatter = with_distinct_loop_names(scatter);
  ScheduleWriter(scatter).parallel(scatter.axes[0].var->name);
  vectorize_alone(scatter, facts, capabilities);

  Expr combined = load(stage.target, variables_of(whole));
  for (int64_t i = 0; i < copies; ++i) {
    combined = combined + substitute(load(zero.target, variables_of(all)), {{copy.var, i}});
  }
  const Stage sum = {.name = stage.name,
                     .target = stage.target,
                     .axes = whole,
                     .indices = variables_of(whole),
                     .value = combined,
                     .condition = stage.condition,
                     .span = stage.span};
  const Expr points = product(extents_of(stage.axes));
  return {"copies",
          le(min_points, points) && le(product(stage.target->shape), points / (4 * copies)) &&
              le(copies, extent),
          {by_rows(zero, facts, capabilities), scatter, by_rows(sum, facts, capabilities)},
          {zero.target}};
}

// The axes that carry a dependence run serially. The others go to threads and to vector lanes.
Stage in_order(Stage stage, const Facts& facts, const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  LoopNames free;
  LoopNames ordered;
  for (const Range& axis : stage.axes)
    (is_among(axis.var, stage.ordered) ? ordered : free).push_back(axis.var->name);
  if (is_running_sum(stage)) {
    vectorize_alone(stage, facts, capabilities);
    write.parallel(write.fuse(free));
    return stage;
  }
  if (free.empty()) return stage;
  if (!is_among(stage.axes.back().var, stage.ordered)) {
    constexpr int64_t strip = 1024;
    const auto strips = write.split(free.back(), strip);
    const auto vectors = write.split(strips.inner, elementwise_lanes(stage, capabilities));
    free.back() = strips.outer;
    write.reorder(free + ordered + vectors.outer + vectors.inner);
    write.vectorize(vectors.inner);
  } else if (stage.kind == Stage::Kind::scan &&
             !facts.proves(lt(stage.axes[stage.axes.size() - 2].extent, 4))) {
    // Interleaving several rows hides the latency of the dependence along each.
    const auto rows = write.split(free.back(), 4);
    free.back() = rows.outer;
    write.reorder(free + ordered + rows.inner);
    write.unroll(rows.inner);
  } else {
    write.reorder(free + ordered);
  }
  write.parallel(write.fuse(free));
  return stage;
}

}  // namespace

std::optional<Match> scans_on_cpu(const RuleContext& context, size_t first) {
  std::vector<Stage> stages = context.stages_from(first, 2);
  if (stages.size() < 2) return std::nullopt;
  Stage& along = stages[0];
  Stage& down = stages[1];
  const auto scans = [](const Stage& stage, size_t from_last) {
    return stage.kind == Stage::Kind::scan && stage.axes.size() >= 2 &&
           stage.indices == variables_of(stage.axes) && !stage.value->has_reduction &&
           stage.ordered[0] == stage.axes[stage.axes.size() - 1 - from_last].var;
  };
  if (!scans(along, 0) || !scans(down, 1) || extents_of(along.axes) != extents_of(down.axes) ||
      context.outlives(along, first + 2) || reads(Step(along), down.target) ||
      std::ranges::any_of(loads_of(down), [&](const Expr& each) {
        return each->buffer == along.target && indices_of(each) != down.indices;
      })) {
    return std::nullopt;
  }
  const size_t fused_axes = down.axes.size() - 1;
  const Expr is_dense = context.unit_strides(stages, 0);
  for (Stage& stage : stages)
    vectorize_alone(stage, context.graph.facts.with(is_dense), context.capabilities);
  ScheduleWriter write(down);
  write.parallel(write.fuse(names_before(down, 2)));
  attach_rows(stages, fused_axes, down.ordered[0]->name);
  const Group group = {.rule = Rule::scans,
                       .variants = {{is_true(is_dense) ? "" : "dense", is_dense, stages},
                                    {"any", make_bool(true), stages}}};
  return Match{group, 2};
}

Group ordered_on_cpu(const Stage& stage, const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  const Expr is_dense = context.unit_strides({&stage, 1}, 0);
  const Facts dense = context.graph.facts.with(is_dense);
  Group group = {.rule = stage.kind == Stage::Kind::scan ? Rule::scan : Rule::update,
                 .condition = stage.condition};
  if (stage.kind == Stage::Kind::accumulate && !stage.ordered.empty()) {
    Variant copies = with_private_copies(stage, dense, capabilities);
    copies.condition = copies.condition && is_dense;
    group.variants.push_back(copies);
  }
  const auto scheduled = [&](const Facts& facts, bool is_dense_variant) {
    return stage.ordered.empty() ? by_rows(stage, facts, capabilities, is_dense_variant)
                                 : in_order(stage, facts, capabilities);
  };
  group.variants.push_back({is_true(is_dense) ? "" : "dense", is_dense, {scheduled(dense, true)}});
  group.variants.push_back({"any", make_bool(true), {scheduled(context.graph.facts, false)}});
  return group;
}

}  // namespace stridegen::lower
