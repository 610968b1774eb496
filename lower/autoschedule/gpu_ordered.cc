// Scans, and updates whose points may collide, on a device.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"

namespace stridegen::lower {
namespace {

// The entry point launches a long scan in stretches.
Group scan(Stage stage) {
  constexpr int64_t stretch = 4 * thread_terms;
  Range& axis = *std::ranges::find(stage.axes, stage.ordered[0], &Range::var);
  const Range launches = {make_var("stretch"), ceil_div(axis.extent, stretch)};
  const Expr start = launches.var * stretch;
  axis.extent = min(stretch, axis.extent - start);
  const Substitution shifted = {{axis.var, start + axis.var}};
  stage = map_expressions(stage, [&](const Expr& expr) { return substitute(expr, shifted); });
  return {.rule = "scan",
          .variants = {{.stages = {thread_for_each(stage)}, .host_loops = {launches}}}};
}

// 64-bit atomics are not on every device, so such sums go one point at a time along a single axis.
Group one_at_a_time(Stage stage) {
  const auto is_ordered = [&](const Range& axis) { return is_among(axis.var, stage.ordered); };
  const Expr has_points = all_positive(extents_of(stage.axes));
  Range all = {make_var("point"), 1};
  Substitution parts;
  for (const Range& axis : stage.axes) {
    if (!is_ordered(axis)) continue;
    parts[axis.var] = all.var / all.extent % axis.extent;
    all.extent = all.extent * axis.extent;
  }
  std::erase_if(stage.axes, is_ordered);
  stage.axes.push_back(all);
  stage.ordered = {all.var};
  stage = map_expressions(stage, [&](const Expr& expr) { return substitute(expr, parts); });
  Group group = scan(with_distinct_loop_names(stage));
  group.condition = has_points;
  return group;
}

// Each point bids its rank for its element, and only the highest bidder writes.
Group last_one_wins(Stage stage, const RuleContext& context) {
  const Buffer bids = make_buffer({.name = stage.name + "_bids",
                                   .element = Scalar::u32,
                                   .shape = stage.target->shape,
                                   .align_bytes = 64});
  Expr rank = 0;
  Expr count = 1;
  for (const Range& axis : stage.axes) {
    if (!is_among(axis.var, stage.ordered)) continue;
    rank = rank * axis.extent + axis.var;
    count = count * axis.extent;
  }
  stage.ordered.clear();
  Stage clear = stage;
  clear.name = bids->name;
  clear.target = bids;
  clear.value = make_int(0, Scalar::u32);
  clear.mode = StoreMode::atomic_min;
  Stage bid = clear;
  bid.value = cast(Scalar::u32, rank);
  bid.mode = StoreMode::atomic_max;
  stage.predicate = eq(load(bids, stage.indices), bid.value);
  const Check fits = {le(count, int64_t{INT32_MAX}),
                      Status::limit,
                      context.flow.signature.name + ": an update of " + stage.name +
                          " has {} points that may collide, and a device's limit is 2^31 - 1",
                      {count}};
  return {.rule = "update",
          .condition = all_positive(extents_of(stage.axes)),
          .prologue = fits,
          .variants = {
              {.stages = {thread_for_each(clear), thread_for_each(bid), thread_for_each(stage)},
               .temporaries = {bids}}}};
}

}  // namespace

Group ordered_on_gpu(const Stage& stage, const RuleContext& context) {
  if (stage.kind == Stage::Kind::scan) return scan(stage);
  if (stage.kind == Stage::Kind::assign) return last_one_wins(stage, context);
  if (bits(stage.target->element) == 64) return one_at_a_time(stage);
  Stage atomic = stage;
  atomic.ordered.clear();
  atomic.mode = StoreMode::atomic_add;
  return elementwise_on_gpu(atomic, context);
}

}  // namespace stridegen::lower
