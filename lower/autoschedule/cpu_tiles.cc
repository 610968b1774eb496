// Fusion by tiles: stencil chains, resampling, scans and several outputs. tile_groups.h finds the
// run of stages to fuse, footprints.h infers their bounds, tile_shape.h sizes the tiles,
// tile_cost.h prices them, and tile_writer.h rewrites the stages.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "lower/autoschedule/tile_cost.h"
#include "lower/autoschedule/tile_groups.h"
#include "lower/autoschedule/tile_writer.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

bool has_narrow_planes(const std::vector<Stage>& stages) {
  const Stage& last = stages.back();
  return last.axes.size() > 2 && !std::ranges::all_of(stages, ends_in_channels) &&
         !has_channels(last.axes.back().extent) &&
         std::ranges::none_of(stages, [](const Stage& each) {
           return each.value->has_reduction || !each.ordered.empty();
         });
}

bool has_sliding_window(const TileShape& shape) {
  return std::ranges::any_of(shape.axes, [](const TileShape::Axis& axis) {
    return axis.role == TileShape::Role::sliding && !axis.traced.is_pointwise &&
           !axis.traced.is_ordered;
  });
}

// The same fusion as a schedule that a user could write, for `explain` to print. Empty if it has a
// scan, a reduction in its last stage or several outputs.
std::vector<Stage> in_source_terms(const FusedStages& fused, const TileShape& shape,
                                   const Facts& facts, const Capabilities& capabilities) {
  constexpr int task_rows = 64;
  constexpr int step_rows = 4;
  std::vector<Stage> stages = fused.stages;
  Stage& last = stages.back();
  const auto rows = std::ranges::find(shape.axes, TileShape::Role::sliding, &TileShape::Axis::role);
  if (rows == shape.axes.end() || rows->traced.footprints.back().position + 1 == last.axes.size() ||
      last.value->has_reduction || std::ranges::count(fused.is_kept, true) > 1 ||
      std::ranges::any_of(stages, [](const Stage& each) { return !each.ordered.empty(); }))
    return {};
  ScheduleWriter write(last);
  const auto tasks = write.split(last.axes[rows->traced.footprints.back().position].var, task_rows);
  const LoopId step = write.split(tasks.inner, step_rows).outer;
  write.parallel(tasks.outer);
  const int pixels = pixel_lanes(last, facts, capabilities);
  const Var& column = last.axes.rbegin()[pixels > 0 ? 1 : 0].var;
  if (column == last.axes[rows->traced.footprints.back().position].var) return {};
  vectorize_elements(write, last, column, pixels, capabilities);
  for (Stage& producer : std::span(stages).first(stages.size() - 1)) {
    vectorize_attached(producer, facts, capabilities);
    ScheduleWriter(producer).compute_at(last, step);
    producer.schedule.attachment->slides = true;
  }
  return stages;
}

Match fuse(const FusedStages& fused, const TileShape& shape, const RuleContext& context) {
  const std::vector<Stage>& stages = fused.stages;
  Group group = empty_tile_group(fused);
  const auto add = [&](const char* name, const Expr& view, TileOrder order) {
    FusedStages known = fused;
    for (Stage& stage : known.stages)
      stage = with_known_extents(stage, context.graph.facts.with(view));
    const auto own_shape = choose_tile_shape(known, context, order == TileOrder::by_rows);
    group.variants.push_back(write_tiles(known, own_shape.value_or(shape), order, view, context));
    group.variants.back().name = name;
  };
  for (const Expr& view : context.views.usual_channel_counts(stages))
    add("usual_channels", view, TileOrder::by_rows);
  const Expr is_dense = context.views.dense(stages);
  if (has_narrow_planes(stages)) {
    const int narrow = 4 * cache_line / bytes(stages.back().target->element);
    add("narrow", is_dense && le(stages.back().axes.back().extent, narrow), TileOrder::by_columns);
  }
  add(is_true(is_dense) ? "" : "dense", is_dense, TileOrder::by_rows);
  // Without windows there is less to save, and the unfused stages have variants for more views.
  const bool takes_any_view = !std::ranges::all_of(fused.axes, &TileableAxis::is_pointwise);
  if (takes_any_view && !is_true(is_dense)) {
    add("any", make_bool(true), TileOrder::by_rows);
  }
  group.in_source_terms =
      in_source_terms(fused, shape, context.graph.facts.with(is_dense), context.capabilities);
  return {group, stages.size(), !is_true(group.variants.back().condition)};
}

}  // namespace

std::optional<Match> contraction_tiles_on_cpu(const RuleContext& context, size_t first) {
  std::vector<Stage> run = longest_tileable_run(context, first, true);
  for (; run.size() > 1 && std::ranges::any_of(run, is_contraction); run.pop_back()) {
    const auto fused = analyze_run(run, first, context);
    // Without a window, the blocks rule fuses the same stages with less packing.
    if (!fused || std::ranges::all_of(fused->axes, &TileableAxis::is_pointwise)) continue;
    const Expr gains =
        simplify(gains_with_contractions(*fused, context.capabilities), context.graph.facts);
    const auto shape = is_false(gains) ? std::nullopt : choose_tile_shape(*fused, context, true);
    if (!shape) continue;
    Group group = empty_tile_group(*fused);
    Variant& variant = group.variants.emplace_back(
        write_tiles(*fused, *shape, TileOrder::by_rows, context.views.dense(run), context));
    variant.name = "large";
    variant.condition = simplify(variant.condition && gains, context.graph.facts);
    return Match{group, run.size(), !is_true(variant.condition)};
  }
  return std::nullopt;
}

std::optional<Match> tiles_on_cpu(const RuleContext& context, size_t first, size_t rival_stages) {
  const std::vector<Stage> all = longest_tileable_run(context, first, false);
  for (size_t count = all.size(); count >= std::max<size_t>(rival_stages, 2); --count) {
    const auto fused = analyze_run(std::span(all).first(count), first, context);
    const auto shape = fused ? choose_tile_shape(*fused, context, true) : std::nullopt;
    if (shape && (count > rival_stages || has_sliding_window(*shape)) &&
        is_worth_tiling(*fused, *shape, context.capabilities))
      return fuse(*fused, *shape, context);
  }
  return std::nullopt;
}

}  // namespace stridegen::lower
