// The CPU's rules for scans and updates, whose loops may carry a dependence.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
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
  // A sum's identity is -0, since adding 0 would change a -0 that no update touches.
  const Expr identity_value = is_float(element) && stage.reducer == Reducer::sum
                                  ? make_float(-0.0L, element)
                                  : identity(stage.reducer, element);
  Stage zero = make_temporary_stage(stage.name + "_copies", all, identity_value, stage.span);
  zero.condition = stage.condition;

  Stage scatter = stage;
  scatter.name = zero.name;
  scatter.target = zero.target;
  Range& divided = *std::ranges::find(scatter.axes, stage.ordered[0], &Range::var);
  const Expr extent = divided.extent;
  divided.extent = ceil_div(extent, copies);
  const Expr index = copy.var * divided.extent + divided.var;
  scatter = with_substitution(scatter, {{stage.ordered[0], index}});
  scatter.predicate = lt(index, extent);
  scatter.axes.insert(scatter.axes.begin(), copy);
  scatter.indices.insert(scatter.indices.begin(), copy.var);
  scatter = with_distinct_loop_names(scatter);
  ScheduleWriter(scatter).parallel(scatter.axes[0].var);
  vectorize_attached(scatter, facts, capabilities);

  Expr combined = load(stage.target, variables_of(whole));
  for (int64_t i = 0; i < copies; ++i) {
    combined = combine(stage.reducer, combined,
                       substitute(load(zero.target, variables_of(all)), {{copy.var, i}}));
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
          {tile_elementwise(zero, facts, capabilities), scatter,
           tile_elementwise(sum, facts, capabilities)},
          {zero.target}};
}

// For a scan whose step has long reductions: each becomes a stage of its own within the loops over
// the rows and the steps, and is tiled like any other.
std::optional<Variant> with_tiled_steps(const Stage& stage, const RuleContext& context) {
  constexpr int64_t min_terms = 32;
  const Exprs reductions = outer_reductions(stage.value);
  if (stage.kind != Stage::Kind::scan || reductions.empty() || !is_true(stage.predicate))
    return std::nullopt;
  Ranges loops = stage.axes;
  const auto ordered = std::ranges::find(loops, stage.ordered[0], &Range::var);
  std::rotate(ordered, ordered + 1, loops.end());
  Stage last = stage;
  last.kind = Stage::Kind::assign;
  last.axes.clear();
  last.ordered.clear();
  Variant variant = {.name = "tiled_steps",
                     .condition = make_bool(false),
                     .shared_loops = loops,
                     .parallel_loops = loops.size() - 1};
  for (const Expr& reduction : reductions) {
    const Ranges ranges = ranges_of(reduction);
    if (is_rectangular(ranges, variables_of(variant.shared_loops)))
      variant.condition = variant.condition || le(min_terms, product(extents_of(ranges)));
    Stage own = make_temporary_stage(fmt::format("{}_step_{}", stage.name, variant.tiles.size()),
                                     {}, reduction, stage.span);
    own.target =
        make_buffer({.name = own.name, .element = reduction.scalar(), .scope = Scope::local});
    own = with_distinct_loop_names(own);
    tile_attached(own, context.graph.facts, context.capabilities, 0);
    last.value = substitute(last.value, {{reduction, load(own.target, {})}});
    variant.tiles.push_back(own.target);
    variant.stages.push_back(own);
  }
  variant.stages.push_back(last);
  variant.condition = variant.condition && all_positive(extents_of(stage.axes));
  return variant;
}

}  // namespace

Stage in_order(Stage stage, const Facts& facts, const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  LoopList free;
  LoopList ordered;
  for (const Range& axis : stage.axes)
    (is_among(axis.var, stage.ordered) ? ordered : free).push_back(axis.var);
  if (is_running_sum(stage)) {
    vectorize_attached(stage, facts, capabilities);
    write.parallel(free);
    return stage;
  }
  if (free.empty()) {
    unroll_short_scatter(stage);
    return stage;
  }
  const int natural = natural_lanes(stage, capabilities);
  const Range& last_free = *std::ranges::find(stage.axes, free.back(),
                                              [](const Range& axis) { return LoopId(axis.var); });
  const bool is_scan = stage.reads_itself();
  if (has_channels(last_free.extent)) {
    // A few independent channels are done together, and a scan keeps them in registers.
    free.pop_back();
    write.reorder(free + ordered + last_free.var);
    write.unroll(last_free.var);
  } else if (stage.has_lines_in_lanes) {
    // A block of lines is one vector, and the parts of a short axis share their subscripts.
    free.pop_back();
    write.reorder(free + ordered + last_free.var);
    write.vectorize(last_free.var);
    const Range& inner = *std::ranges::find(stage.axes, stage.ordered.back(), &Range::var);
    if (has_channels(inner.extent)) write.unroll(inner.var);
  } else if (last_free.var == stage.axes.back().var) {
    constexpr int64_t strip = 1024;
    const auto strips = write.split(free.back(), strip);
    const auto vectors = write.split(strips.inner, elementwise_lanes(stage, capabilities));
    free.back() = strips.outer;
    write.reorder(free + ordered + vectors.outer + vectors.inner);
    write.vectorize(vectors.inner);
  } else if (is_scan) {
    // Interleaving several rows hides the latency of the dependence along each. They share a vector
    // if the step costs more than gathering and scattering its lanes does.
    constexpr int64_t max_scalar_cost = 16;
    const bool is_vector = cost_of(stage.value) > max_scalar_cost;
    const auto rows = write.split(free.back(), is_vector ? natural : 4);
    free.back() = rows.outer;
    write.reorder(free + ordered + rows.inner);
    write.set_kind(rows.inner, is_vector ? LoopKind::vectorized : LoopKind::unrolled);
  } else {
    write.reorder(free + ordered);
  }
  write.parallel(free);
  return stage;
}

Group ordered_on_cpu(const Stage& stage, const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  const Expr is_dense = context.views.dense({&stage, 1});
  const Facts dense = context.graph.facts.with(is_dense);
  Group group = {.rule = stage.reads_itself() ? Rule::scan : Rule::update,
                 .condition = stage.condition};
  if (stage.kind == Stage::Kind::accumulate && !stage.ordered.empty() &&
      !is_half(stage.target->element)) {
    Variant copies = with_private_copies(stage, dense, capabilities);
    copies.condition = copies.condition && is_dense;
    group.variants.push_back(copies);
    if (!is_true(is_dense))
      group.variants.push_back(with_private_copies(stage, context.graph.facts, capabilities));
  }
  if (const auto stepwise = with_tiled_steps(stage, context)) group.variants.push_back(*stepwise);
  const auto scheduled = [&](const Facts& facts, Calls calls) {
    return stage.ordered.empty() ? tile_elementwise(stage, facts, capabilities, calls)
                                 : in_order(stage, facts, capabilities);
  };
  group.variants.push_back(
      {is_true(is_dense) ? "" : "dense", is_dense, {scheduled(dense, Calls::common)}});
  group.variants.push_back({"any", make_bool(true), {scheduled(context.graph.facts, Calls::rare)}});
  return group;
}

}  // namespace stridegen::lower
