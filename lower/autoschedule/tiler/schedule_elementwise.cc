// Writes the schedule for a tiling of a stage without a reduction.
#include <algorithm>
#include <bit>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/tiler/elementwise.h"

namespace stridegen::lower {
namespace {

using enum Tiling::Form;

// Copies one pixel at a time. If a column's subscript has a division, several rows share it.
// Otherwise the input's rows are the output's columns, and a few of them are read at a time.
Stage by_single_pixels(Stage stage, bool has_pixels) {
  constexpr int64_t unrolled = 8;
  constexpr int64_t tile_rows = 64;
  ScheduleWriter write(stage);
  LoopList outer = loops_before(stage, has_pixels ? 2 : 1);
  const Var column = stage.axes[outer.size()].var;
  const bool jams_rows = is_scaled(stage.value, column);
  // Pixels that turn out to be near each other are best read from only a few rows at a time.
  const Expr step = stride_of(stage.value, column, {}).value_or(cache_line);
  const Expr is_far =
      is_known_before(step, loops_of(stage)) ? le(cache_line, abs(step)) : make_bool(true);
  const auto rows = jams_rows
                        ? write.split(outer.back(), unrolled)
                        : write.split(outer.back(), tile_rows, select(is_far, tile_rows, unrolled));
  const auto columns = write.split_unless_one(column, jams_rows ? 1 : unrolled);
  outer.back() = rows.outer;
  write.reorder(LoopList{rows.outer, columns.outer, rows.inner} + columns.inner);
  write.parallel(outer);
  write.unroll(jams_rows ? rows.inner : columns.inner);
  if (has_pixels) write.vectorize(stage.axes.back().var);
  return stage;
}

Stage by_transposing(const IterationSpace& space, const Tiling& tiling,
                     const Capabilities& capabilities) {
  const size_t across = std::countr_zero(tiling.rows.loops);
  const Facts inside = space.facts.with(space.loops);
  const Stage& stage = space.stage;
  return reads_only_across(stage, across, inside, tiling.lanes)
             ? by_register_blocks(stage, across, inside, capabilities)
             : by_tiles(stage, across, inputs_to_transpose(stage, across, inside, tiling.lanes),
                        capabilities);
}

//   for tasks { hoisted tiles; for rows { for vectors { unrolled rows { vector } } } }
Stage by_rows(const IterationSpace& space, const Tiling& tiling, const Capabilities& capabilities,
              bool has_threads) {
  constexpr int max_short_row = 256;
  const bool has_tasks = has_threads || tiling.form == packed;
  Stage stage = space.stage;
  ScheduleWriter write(stage);
  const TaskShape task = task_shape(space, tiling, capabilities);
  const Range& column = space.loops[tiling.along];
  LoopList outer =
      ids_of(space.ranges_in(space.axes() & ~(only(space.fused_axes) - 1) & ~tiling.columns &
                             ~tiling.inner.loops & ~tiling.rows.loops));
  const bool is_one_vector =
      !tiling.has_channels_in_lanes && space.constant_extent(tiling.along) <= tiling.width();
  const auto chunks = is_one_vector || !has_tasks ? ScheduleWriter::Parts{{}, column.var}
                                                  : write.split(column.var, task.columns);
  const auto vectors = is_one_vector ? chunks : write.split(chunks.inner, tiling.width());

  // A task runs along the tile's rows, unless the tile holds all of them.
  LoopId row;
  LoopId unrolled;
  if (tiling.rows.loops != 0) {
    const Range own = space.ranges_in(tiling.rows.loops)[0];
    (is_integer(own.extent, tiling.rows.count) ? unrolled : row) = own.var;
  }
  const int jammed = row.exists() ? tiling.rows.count : 1;
  if (!row.exists() && !outer.empty()) {
    row = outer.back();
    outer.pop_back();
  }
  // Short rows go into larger tasks, to amortise each task's index arithmetic.
  const int64_t usual = is_one_vector ? task.columns / tiling.width() : task.rows;
  const bool is_plain = !is_one_vector && !tiling.has_channels_in_lanes && tiling.rows.loops == 0;
  const Expr is_short = make_bool(is_plain) && le(column.extent, max_short_row);
  const auto rows = has_tasks ? write.split(row, usual, select(is_short, 4 * usual, usual))
                              : ScheduleWriter::Parts{{}, row};
  const auto tiles = write.split_unless_one(rows.inner, jammed);
  const LoopList tasks = outer + rows.outer + chunks.outer;
  const LoopId channel = tiling.has_channels_in_lanes ? LoopId(stage.axes.back().var) : LoopId();
  write.reorder(tasks + tiles.outer + vectors.outer + tiles.inner + unrolled + vectors.inner +
                channel);
  if (has_threads) write.parallel(tasks);
  write.unroll(tiles.inner);
  write.unroll(unrolled);
  write.vectorize(vectors.inner);
  write.vectorize(channel);
  if (tiling.form == packed) write.hoist(tasks.back());
  return stage;
}

}  // namespace

Stage schedule_elementwise(const IterationSpace& space, const Tiling& tiling,
                           const Capabilities& capabilities, Placement placement) {
  if (tiling.form == scalar) return by_single_pixels(space.stage, tiling.has_channels_in_lanes);
  if (tiling.form == transposed) return by_transposing(space, tiling, capabilities);
  return by_rows(space, tiling, capabilities, placement != Placement::attached);
}

}  // namespace stridegen::lower
