// Chains of stages that read each other at small offsets, computed tile by tile.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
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

}  // namespace

using te::Primitive;

std::optional<Match> stencil_on_cpu(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 8;
  std::vector<Stage> stages = context.stages_from(first, max_stages);
  const auto is_plain = [&](const Stage& stage) {
    return stage.kind == Stage::Kind::define && stage.axes.size() >= 2 &&
           is_true(stage.condition) && !as_contraction(stage.axes, main_reduction(stage));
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

  // Where the last axis holds channels, the two before it are the picture's.
  const size_t rank = stages.back().axes.size();
  const bool has_channels = rank > 2 && (rank > 3 || as_integer(stages.back().axes.back().extent));
  const Expr is_dense = context.unit_strides(stages, 0);
  Stage& root = stages.back();
  ScheduleWriter write(root);
  const size_t row = rank - (has_channels ? 3 : 2);
  const int pixels =
      has_channels ? pixel_lanes(root, context.graph.facts.with(is_dense), context.capabilities)
                   : 0;
  const bool is_deep = has_channels && pixels == 0;
  const auto rows = write.split(root.axes[row].var->name, is_deep ? 16 : 32);
  const auto columns = write.split(root.axes[row + 1].var->name, is_deep ? 32 : 512);
  const LoopNames tiles = names_before(root, rank - row) + rows.outer + columns.outer;
  write.reorder(tiles + rows.inner + columns.inner);
  const std::string tile = write.fuse(tiles);
  write.parallel(tile);
  vectorize_elements(write, root, is_deep ? root.axes.back().var->name : columns.inner, pixels,
                     context.capabilities);
  for (size_t i = 0; i + 1 < stages.size(); ++i) {
    vectorize_alone(stages[i], context.graph.facts.with(is_dense), context.capabilities);
    ScheduleWriter(stages[i]).add(Primitive::compute_at, {root.name, tile});
  }
  const Group group = {.rule = Rule::stencil,
                       .variants = {{is_true(is_dense) ? "" : "dense", is_dense, stages},
                                    {"any", make_bool(true), stages}}};
  return Match{group, stages.size()};
}

}  // namespace stridegen::lower
