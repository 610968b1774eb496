// Stages whose inputs are dense along another axis than their output.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"

namespace stridegen::lower {

using te::Primitive;

Stage by_tiles(Stage stage, size_t across, const LoopNames& turned,
               const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int widest = capabilities.vector_bytes / natural_lanes(stage, capabilities);
  const int64_t tile_rows = widest > 4 ? 32 : 64;
  const auto width = static_cast<int64_t>(
      std::clamp<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 1, 64));
  const int64_t lanes =
      std::min<int64_t>(width, std::min(elementwise_lanes(stage, capabilities), 32));
  LoopNames outer = names_before(stage, 1);
  const auto rows = write.split(outer[across], width < 64 ? 4 * tile_rows : tile_rows);
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto columns = write.split(stage.axes.back().var->name, width);
  write.reorder(outer + rows.outer + columns.outer + rows.inner + columns.inner);
  const std::string tile = write.fuse(outer + rows.outer + columns.outer);
  write.parallel(tile);
  const auto vectors = write.split(columns.inner, lanes);
  write.vectorize(vectors.inner);
  for (const std::string& name : turned) write.add(Primitive::pack, {name, tile});
  return stage;
}

Stage by_squares(Stage stage, size_t across, const Facts& facts, const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int side = transpose_side(stage.target->element, capabilities);
  const int line = std::max(side, 64 / bytes(stage.target->element));
  const bool has_blocked_input = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return !stride_of(each, stage.axes[across].var, facts);
  });
  const auto width = static_cast<int64_t>(
      std::min<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 4 * line));
  const bool is_narrow = width < 4 * line;
  LoopNames outer = names_before(stage, 1);
  const auto row_blocks = write.split(outer[across], has_blocked_input ? line
                                                     : is_narrow       ? 4096
                                                                       : 256);
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto rows = write.split(row_blocks.inner, side);
  const auto column_blocks = write.split(
      stage.axes.back().var->name, has_blocked_input ? 4096 : (width + side - 1) / side * side);
  const auto columns = write.split(column_blocks.inner, side);
  const LoopNames tasks = outer + column_blocks.outer + row_blocks.outer;
  // The side whose squares lie together in memory is gone through in order.
  write.reorder(tasks +
                (has_blocked_input ? LoopNames{columns.outer, rows.outer}
                                   : LoopNames{rows.outer, columns.outer}) +
                rows.inner + columns.inner);
  write.parallel(write.fuse(tasks));
  if (has_blocked_input) write.unroll(rows.outer);
  if (!has_blocked_input && width <= line) write.unroll(columns.outer);
  write.add(Primitive::transpose, {rows.inner});
  write.vectorize(columns.inner);
  return stage;
}

bool reads_only_across(const Stage& stage, size_t across, const Facts& facts, int side) {
  constexpr int64_t most_cost = 8;
  return cost_of(stage.value) <= most_cost &&
         as_integer(stage.axes.back().extent).value_or(side) >= side &&
         std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
           const auto stride = stride_of(each, stage.axes[across].var, facts, side);
           return stride && (is_integer(*stride, 1) || is_integer(*stride, 0));
         });
}

LoopNames inputs_to_turn(const Stage& stage, size_t across, const Facts& facts, int side) {
  LoopNames names;
  for (const Expr& each : loads_of(stage)) {
    const auto along = stride_of(each, stage.axes.back().var, facts, side);
    const auto other = stride_of(each, stage.axes[across].var, facts, side);
    const Wide step = along ? as_integer(*along).value_or(INT32_MAX) : 0;
    const bool may_be_dense = other && (is_integer(*other, 1) || other->op() == Op::variable);
    if ((step > 4 || step < -4) && may_be_dense && each->buffer->scope == Scope::global &&
        std::ranges::count(names, each->buffer->name) == 0) {
      names.push_back(each->buffer->name);
    }
  }
  return names;
}

}  // namespace stridegen::lower
