// Fusion by tiles: stencil chains, resampling, scans and several outputs. This file finds the run
// of stages to fuse. footprints.h infers their bounds, tile_shape.h sizes the tiles, tile_cost.h
// prices them, and tile_writer.h rewrites the stages.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "lower/autoschedule/tile_cost.h"
#include "lower/autoschedule/tile_writer.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

bool can_run_in_tiles(const Stage& stage) {
  const bool is_definition = stage.kind == Stage::Kind::define && stage.ordered.empty();
  return (is_definition || (stage.kind == Stage::Kind::scan && !stage.value->has_reduction)) &&
         !stage.axes.empty() && stage.indices == variables_of(stage.axes) &&
         is_true(stage.predicate) && stage.target->scope == Scope::global &&
         is_rectangular(all_ranges(stage), {});
}

// Whether the stage's only dependences on the earlier ones are its loads of their results.
bool only_reads_results(const Stage& stage, std::span<const Stage> earlier) {
  return std::ranges::none_of(earlier, [&](const Stage& other) {
    const auto is_through_a_view = [&](const Expr& each) {
      return may_share_memory(each->buffer, other.target) && each->buffer != other.target;
    };
    return reads(Step(other), stage.target) || may_share_memory(other.target, stage.target) ||
           std::ranges::any_of(loads_of(stage), is_through_a_view);
  });
}

// Whether the stage reads a tensor across its rows. It is then best left to the elementwise rule,
// which transposes in registers.
bool transposes(const Stage& stage, const Facts& facts) {
  if (stage.axes.size() < 2 || stage.value->has_reduction || has_channels(stage.axes.back().extent))
    return false;
  return std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    const auto along = stride_of(each, stage.axes.back().var, facts);
    const auto is_contiguous = [&](const Range& axis) {
      return !has_channels(axis.extent) && stride_of(each, axis.var, facts) == Expr(1);
    };
    return along && as_integer(abs(*along)).value_or(INT32_MAX) > 4 * max_channels &&
           std::ranges::any_of(stage.axes, is_contiguous);
  });
}

bool shares_data(const Stage& stage, const Stage& later) {
  return std::ranges::any_of(accesses_of(stage), [&](const Expr& each) {
    return each->buffer->rank() >= stage.axes.size() && reads(Step(later), each->buffer);
  });
}

// Nothing unless each of the stages has some data in common with a later one.
std::optional<FusedStages> analyze(std::span<const Stage> stages, size_t first,
                                   const RuleContext& context) {
  FusedStages fused = {{stages.begin(), stages.end()}};
  for (auto stage = stages.begin(); stage != stages.end(); ++stage) {
    const bool is_last = stage + 1 == stages.end();
    if (!is_last && std::none_of(stage + 1, stages.end(),
                                 [&](const Stage& later) { return shares_data(*stage, later); }))
      return std::nullopt;
    const bool updates_itself =
        stage->kind == Stage::Kind::define && reads(Step(*stage), stage->target);
    fused.is_kept.push_back(is_last || updates_itself ||
                            context.outlives(*stage, first + stages.size()));
    fused.stages[stage - stages.begin()].may_restart &= !fused.is_kept.back();
  }
  fused.axes = tileable_axes(fused.stages, fused.is_kept, context.graph.facts);
  return fused;
}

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

// The group for the fused stages, without its variants.
Group empty_group(const FusedStages& fused) {
  Group group = {.rule = Rule::tiles, .condition = make_bool(false)};
  for (size_t i = 0; i < fused.stages.size(); ++i) {
    if (fused.is_kept[i]) {
      group.condition = group.condition || all_positive(extents_of(fused.stages[i].axes));
    } else {
      group.unstored.push_back(fused.stages[i].target);
    }
  }
  return group;
}

Match fuse(const FusedStages& fused, const TileShape& shape, const RuleContext& context) {
  const std::vector<Stage>& stages = fused.stages;
  Group group = empty_group(fused);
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

// The stages from `first` on that could run in tiles.
std::vector<Stage> longest_run(const RuleContext& context, size_t first, bool takes_contractions) {
  constexpr size_t max_stages = 12;
  std::vector<Stage> all = context.stages_from(first, max_stages);
  const Facts dense = context.graph.facts.with(context.views.dense(all));
  // The tiling of an integer sum depends on the level's dot products, but the groups must not.
  const auto takes = [&](const Stage& contraction) {
    return takes_contractions && is_float(main_reduction(contraction).scalar());
  };
  size_t count = 0;
  while (count < all.size() && can_run_in_tiles(all[count]) && !transposes(all[count], dense) &&
         (!is_contraction(all[count]) || takes(all[count])) &&
         only_reads_results(all[count], std::span(all).first(count)))
    ++count;
  all.resize(count);
  return all;
}

}  // namespace

std::optional<Match> contraction_tiles_on_cpu(const RuleContext& context, size_t first) {
  std::vector<Stage> run = longest_run(context, first, true);
  for (; run.size() > 1 && std::ranges::any_of(run, is_contraction); run.pop_back()) {
    const auto fused = analyze(run, first, context);
    // Without a window, the blocks rule fuses the same stages with less packing.
    if (!fused || std::ranges::all_of(fused->axes, &TileableAxis::is_pointwise)) continue;
    const Expr gains =
        simplify(gains_with_contractions(*fused, context.capabilities), context.graph.facts);
    const auto shape = is_false(gains) ? std::nullopt : choose_tile_shape(*fused, context, true);
    if (!shape) continue;
    Group group = empty_group(*fused);
    Variant& variant = group.variants.emplace_back(
        write_tiles(*fused, *shape, TileOrder::by_rows, context.views.dense(run), context));
    variant.name = "large";
    variant.condition = simplify(variant.condition && gains, context.graph.facts);
    return Match{group, run.size(), !is_true(variant.condition)};
  }
  return std::nullopt;
}

std::optional<Match> tiles_on_cpu(const RuleContext& context, size_t first, size_t rival_stages) {
  const std::vector<Stage> all = longest_run(context, first, false);
  for (size_t count = all.size(); count >= std::max<size_t>(rival_stages, 2); --count) {
    const auto fused = analyze(std::span(all).first(count), first, context);
    const auto shape = fused ? choose_tile_shape(*fused, context, true) : std::nullopt;
    if (shape && (count > rival_stages || has_sliding_window(*shape)) &&
        is_worth_tiling(*fused, *shape, context.capabilities))
      return fuse(*fused, *shape, context);
  }
  return std::nullopt;
}

}  // namespace stridegen::lower
