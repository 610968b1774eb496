// Chains of stages that read each other at small offsets, computed tile by tile.
#include <algorithm>
#include <ranges>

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

// Whether each stage reads only its own row of the others, so that tiles need not overlap.
bool shares_no_rows(const std::vector<Stage>& stages, size_t row) {
  return std::ranges::all_of(stages, [&](const Stage& stage) {
    return std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
      return std::ranges::count(stages, each->buffer, &Stage::target) == 0 ||
             each[row] == stage.axes[row].var;
    });
  });
}

// For planes that are only a few vectors wide, as in a network's later layers. Each stage goes down
// one column of vectors after another, so that a column's masks and weights stay in registers.
std::vector<Stage> by_columns(std::vector<Stage> stages, const Capabilities& capabilities) {
  constexpr int tile_rows = 64;
  Stage& root = stages.back();
  LoopId tile;
  for (Stage& stage : stages | std::views::reverse) {
    ScheduleWriter write(stage);
    LoopId row = stage.axes.rbegin()[1].var;
    if (&stage == &root) {
      const auto rows = write.split(row, tile_rows);
      tile = write.parallel(loops_before(root, 2) + rows.outer);
      row = rows.inner;
    } else {
      write.compute_at(root, tile);
    }
    const auto columns = write.split(stage.axes.back().var, natural_lanes(stage, capabilities));
    write.reorder({columns.outer, row, columns.inner});
    write.vectorize(columns.inner);
  }
  return stages;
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
  // A tile's rows are long enough for the hardware prefetcher, and all of it fits in L1.
  constexpr int row_bytes = 2048;
  int widest = 1;
  for (const Stage& stage : stages) widest = std::max(widest, bytes(stage.target->element));
  const int tile_columns = is_deep ? 32 : has_channel_axis ? 512 : row_bytes / widest;
  const auto rows = write.split(root.axes[row].var, is_deep                       ? 16
                                                    : shares_no_rows(stages, row) ? 8
                                                                                  : 32);
  const auto columns = write.split(root.axes[row + 1].var, tile_columns);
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
           !has_operand_reuse(stage.axes, main_reduction(stage));
  };
  const auto fits_tiles = [&](size_t count) {
    const Stage& root = stages[count - 1];
    if (!is_plain(root) || root.value->has_reduction || !is_true(root.condition)) return false;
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
  const Stage& root = stages.back();
  if (root.axes.size() > 2 && !std::ranges::all_of(stages, ends_in_channels) &&
      !has_channels(root.axes.back().extent) &&
      std::ranges::none_of(stages, [](const Stage& each) { return each.value->has_reduction; })) {
    const int narrow = 4 * cache_line / bytes(root.target->element);
    group.variants.push_back({"narrow", is_dense && le(root.axes.back().extent, narrow),
                              by_columns(stages, context.capabilities)});
  }
  const std::vector<Stage> dense = in_tiles(stages, is_dense, context);
  group.variants.push_back({is_true(is_dense) ? "" : "dense", is_dense, dense});
  group.variants.push_back({"any", make_bool(true), dense});
  return Match{group, stages.size()};
}

}  // namespace stridegen::lower
