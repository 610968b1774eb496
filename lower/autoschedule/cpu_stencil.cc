// Chains of stages that read each other at small offsets, computed tile by tile.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "tir/arith/interval.h"

namespace stridegen::lower {
namespace {

// A producer that a stencil's tile needs only a slightly larger tile of.
bool is_read_nearby(const Stage& producer, const Stage& reader) {
  if (producer.axes.size() != reader.axes.size()) return false;
  const Expr reduction = main_reduction(reader);
  const Intervals taps = intervals_of(reduction.defined() ? ranges_of(reduction) : Ranges());
  constexpr int farthest = 16;
  return std::ranges::all_of(loads_of(reader), [&](const Expr& each) {
    for (size_t axis = 0; each->buffer == producer.target && axis < reader.axes.size(); ++axis) {
      const Interval reach = interval_of(each[axis], taps);
      if (!reach.low.defined() || !reach.high.defined()) return false;
      const Var& var = reader.axes[axis].var;
      const Facts inside =
          Facts().with(reader.axes).with(lt(var, producer.axes[axis].extent + farthest));
      const int allowed = axis + 3 < reader.axes.size() ? 0 : farthest;
      if (!inside.proves(le(var - allowed, reach.low) && le(reach.high, var + allowed)))
        return false;
    }
    return true;
  });
}

// Overlapped tiling, for the calls that have this view.
std::vector<Stage> in_tiles(std::vector<Stage> stages, const Expr& view,
                            const RuleContext& context) {
  const Facts facts = context.graph.facts.with(view);
  const Capabilities& capabilities = context.capabilities;
  for (Stage& stage : stages) stage = with_known_extents(stage, facts);
  // Where the last axis holds channels, the two before it are the picture's.
  const bool has_channel_axis =
      std::ranges::all_of(stages, ends_in_channels) ||
      (stages.back().axes.size() > 2 && has_channels(stages.back().axes.back().extent));
  Stage& root = stages.back();
  const size_t rank = root.axes.size();
  ScheduleWriter write(root);
  const size_t row = rank - (has_channel_axis ? 3 : 2);
  const int pixels = has_channel_axis ? pixel_lanes(root, facts, capabilities) : 0;
  const bool is_deep = has_channel_axis && pixels == 0;
  const auto rows = write.split(root.axes[row].var, is_deep ? 16 : 32);
  const auto columns = write.split(root.axes[row + 1].var, is_deep ? 32 : 512);
  const LoopList tiles = loops_before(root, rank - row) + rows.outer + columns.outer;
  write.reorder(tiles + rows.inner + columns.inner);
  const LoopId tile = write.parallel(tiles);
  vectorize_elements(write, root, is_deep ? root.axes.back().var : columns.inner, pixels,
                     capabilities);
  for (Stage& producer : std::span(stages).first(stages.size() - 1)) {
    vectorize_attached(producer, facts, capabilities);
    ScheduleWriter(producer).compute_at(root, tile);
  }
  return stages;
}

}  // namespace

std::optional<Match> stencil_on_cpu(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 8;
  std::vector<Stage> stages = context.stages_from(first, max_stages);
  const auto is_plain = [&](const Stage& stage) {
    return stage.kind == Stage::Kind::define && stage.axes.size() >= 2 &&
           is_true(stage.condition) && !has_operand_reuse(stage.axes, main_reduction(stage));
  };
  const auto fits_tiles = [&](size_t count) {
    const Stage& root = stages[count - 1];
    if (!is_plain(root) || root.value->has_reduction) return false;
    for (size_t i = 0; i + 1 < count; ++i) {
      if (!is_plain(stages[i]) || context.outlives(stages[i], first + count) ||
          reads(Step(stages[i]), root.target)) {
        return false;
      }
      for (size_t reader = i + 1; reader < count; ++reader) {
        if (!is_read_nearby(stages[i], stages[reader])) return false;
      }
    }
    return true;
  };
  while (stages.size() > 1 && !fits_tiles(stages.size())) stages.pop_back();
  if (stages.size() < 2) return std::nullopt;

  const Expr is_dense = context.views.dense(stages);
  Group group = {.rule = Rule::stencil};
  for (const Expr& view : context.views.usual_channel_counts(stages))
    group.variants.push_back({"usual_channels", view, in_tiles(stages, view, context)});
  const std::vector<Stage> dense = in_tiles(stages, is_dense, context);
  group.variants.push_back({is_true(is_dense) ? "" : "dense", is_dense, dense});
  group.variants.push_back({"any", make_bool(true), dense});
  return Match{group, stages.size()};
}

}  // namespace stridegen::lower
