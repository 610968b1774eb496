#include "lower/autoschedule/tile_groups.h"

#include <algorithm>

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

}  // namespace

std::vector<Stage> longest_tileable_run(const RuleContext& context, size_t first,
                                        bool takes_contractions) {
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

std::optional<FusedStages> analyze_run(std::span<const Stage> stages, size_t first,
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

Group empty_tile_group(const FusedStages& fused) {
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

}  // namespace stridegen::lower
