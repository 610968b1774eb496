// Stages without a reduction or an ordered axis, on a device.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

constexpr int64_t turned_side = 32;  // of a transposing tile

// A grid over the last two axes, which costs no division in a thread. With `turned` inputs, a
// workgroup first reads their tile along its dense axis.
Stage tiled(Stage stage, const LoopNames& turned) {
  ScheduleWriter write(stage);
  LoopNames outer = names_of(stage.axes);
  const auto columns = write.split(outer.back(), turned.empty() ? 64 : turned_side);
  outer.pop_back();
  const auto rows = write.split(outer.back(), turned.empty() ? group_threads / 64 : turned_side);
  outer.pop_back();
  write.bind(write.fuse(outer), LoopKind::block_z);
  write.bind(rows.outer, LoopKind::block_y);
  write.bind(columns.outer, LoopKind::block_x);
  if (turned.empty()) {
    write.bind(rows.inner, LoopKind::thread_y);
    write.bind(columns.inner, LoopKind::thread_x);
    return stage;
  }
  const auto turns = write.split(rows.inner, group_threads / turned_side);
  write.unroll(turns.outer);
  write.bind(turns.inner, LoopKind::thread_y);
  write.bind(columns.inner, LoopKind::thread_x);
  for (const std::string& name : turned) {
    write.add(Primitive::pack, {name, columns.outer, turns.outer, turns.inner, columns.inner});
  }
  return stage;
}

}  // namespace

Group elementwise_on_gpu(const Stage& original, const RuleContext& context) {
  Group group = {.rule = "elementwise"};
  Stage stage = original;
  Expr is_transposed = make_bool(false);
  if (const auto canonical = original.kind == Stage::Kind::define
                                 ? canonicalize_axes(original, context)
                                 : std::nullopt) {
    group.condition = all_positive(extents_of(original.axes));
    group.prologue = canonical->prologue;
    stage = canonical->stage;
    is_transposed = canonical->is_transposed;
  }
  const size_t rank = stage.axes.size();
  if (rank >= 2 && stage.target->channels == 1) {
    const Expr& rows = stage.axes[rank - 2].extent;
    const Expr& columns = stage.axes[rank - 1].extent;
    LoopNames turned;
    for (const Expr& access : is_false(is_transposed) ? Exprs() : loads_of(stage)) {
      const Exprs& strides = access->buffer->strides;
      if (strides.size() == rank && contains(access, stage.axes.back().var) &&
          as_integer(strides.back()).value_or(INT32_MAX) > 1 &&
          std::ranges::count(turned, access->buffer->name) == 0) {
        turned.push_back(access->buffer->name);
      }
    }
    // More tiles than this would not fit the 16 KiB that a device must share.
    if (!turned.empty() &&
        loads_of(stage).size() * bytes(Scalar::f64) / natural_lanes(stage, context.capabilities) <=
            6) {
      // Where the tiles divide the axes, nothing needs a guard.
      const Expr is_whole = eq(stage.target->strides.back(), 1) && eq(rows % turned_side, 0) &&
                            eq(columns % turned_side, 0);
      const Expr has_one_input = turned.size() == 1 && loads_of(stage).size() == 1
                                     ? eq(loads_of(stage)[0]->buffer->strides[rank - 2], 1)
                                     : make_bool(true);
      group.variants.push_back(
          {"transposed_whole", is_transposed && is_whole && has_one_input, {tiled(stage, turned)}});
      group.variants.push_back(
          {"transposed", is_transposed && le(16, rows) && le(16, columns), {tiled(stage, turned)}});
    }
  }
  const Facts& facts = context.flow.facts;
  // Where merging has left one long axis, no thread needs to divide for the others.
  Stage line = stage;
  Expr is_line = make_bool(true);
  if (rank >= 2 && !group.prologue.is_empty()) {
    line.axes = {stage.axes.back()};
    for (size_t axis = 0; axis + 1 < rank; ++axis) {
      is_line = is_line && eq(stage.axes[axis].extent, 1);
      line = map_expressions(
          line, [&](const Expr& expr) { return substitute(expr, {{stage.axes[axis].var, 0}}); });
    }
  }
  if (rank >= 1 && stage.target->channels == 1) {
    group.variants.push_back({"quads",
                              is_line && moves_quads(line, line.axes.back(), facts),
                              {thread_for_each(line, quad)}});
  }
  if (rank >= 2 && stage.target->channels == 1) {
    const Expr fills_tiles = le(4, stage.axes[rank - 2].extent) && le(48, stage.axes.back().extent);
    group.variants.push_back({"tiled", fills_tiles, {tiled(stage, {})}});
  }
  group.variants.push_back({"", make_bool(true), {thread_for_each(stage)}});
  return group;
}

}  // namespace stridegen::lower
