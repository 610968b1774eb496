// The elementwise rule on a GPU, for stages without a reduction or a dependence: one thread for
// each element or for each vector of 16 bytes.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"

namespace stridegen::lower {
namespace {

constexpr int64_t transpose_tile_side = 32;  // of a tile that is transposed through shared memory

// A 2-D grid over the last two axes, which spares each thread a division. The `transposed` inputs
// are first loaded into shared memory along their contiguous axis, so that loads and stores both
// coalesce.
Stage tiled(Stage stage, const Exprs& transposed, int group_threads) {
  ScheduleWriter write(stage);
  LoopList outer = ids_of(stage.axes);
  const auto columns = write.split(outer.back(), transposed.empty() ? 64 : transpose_tile_side);
  outer.pop_back();
  const auto rows = write.split(outer.back(), transposed.empty() ? 16 : transpose_tile_side);
  outer.pop_back();
  write.set_kind(write.fuse(outer), LoopKind::block_z);
  write.set_kind(rows.outer, LoopKind::block_y);
  write.set_kind(columns.outer, LoopKind::block_x);
  if (transposed.empty()) {
    write.set_kind(write.split(rows.inner, group_threads / 64).inner, LoopKind::thread_y);
    write.set_kind(columns.inner, LoopKind::thread_x);
    return stage;
  }
  const auto steps = write.split(rows.inner, group_threads / transpose_tile_side);
  write.unroll(steps.outer);
  write.set_kind(steps.inner, LoopKind::thread_y);
  write.set_kind(columns.inner, LoopKind::thread_x);
  for (const Expr& input : transposed)
    write.pack(input, columns.outer, {steps.outer, steps.inner, columns.inner});
  return stage;
}

}  // namespace

Group elementwise_on_gpu(const Stage& original, const RuleContext& context) {
  Group group = {.rule = Rule::elementwise};
  // The portable level has vectors only for narrow elements, which it otherwise stores slowly.
  if (context.is_portable() && bytes(original.target->element) >= 4) {
    group.variants = {{.stages = {thread_for_each(original, context)}}};
    return group;
  }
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
  const bool has_tiles = rank >= 2 && stage.target->channels == 1 && !context.is_portable();
  if (has_tiles) {
    const Expr& rows = stage.axes[rank - 2].extent;
    const Expr& columns = stage.axes[rank - 1].extent;
    Exprs transposed;
    for (const Expr& access : is_false(is_transposed) ? Exprs() : loads_of(stage)) {
      const Exprs& strides = access->buffer->strides;
      if (strides.size() == rank && contains(access, stage.axes.back().var) &&
          as_integer(strides.back()).value_or(INT32_MAX) > 1) {
        transposed.push_back(access);
      }
    }
    // A tile has a padded row of 32-bit or 64-bit words for each of its rows.
    int64_t shared_bytes = 0;
    for (const Expr& input : transposed) {
      shared_bytes +=
          transpose_tile_side * (transpose_tile_side + 1) * std::max(bytes(input.scalar()), 4);
    }
    if (!transposed.empty() && shared_bytes <= context.capabilities.shaders.shared_bytes) {
      // Where the tiles divide the axes, nothing needs a guard.
      const Expr is_whole = eq(stage.target->strides.back(), 1) &&
                            eq(rows % transpose_tile_side, 0) &&
                            eq(columns % transpose_tile_side, 0);
      const Expr has_one_input = transposed.size() == 1 && loads_of(stage).size() == 1
                                     ? eq(loads_of(stage)[0]->buffer->strides[rank - 2], 1)
                                     : make_bool(true);
      group.variants.push_back({"transposed_whole",
                                is_transposed && is_whole && has_one_input,
                                {tiled(stage, transposed, context.group_threads())}});
      group.variants.push_back({"transposed",
                                is_transposed && le(16, rows) && le(16, columns),
                                {tiled(stage, transposed, context.group_threads())}});
    }
  }
  const Facts& facts = context.graph.facts;
  // Where merging has left only one long axis, threads need no division to find the other indices.
  Stage line = stage;
  Expr is_line = make_bool(true);
  if (rank >= 2 && !group.prologue.is_empty()) {
    line.axes = {stage.axes.back()};
    for (size_t axis = 0; axis + 1 < rank; ++axis) {
      is_line = is_line && eq(stage.axes[axis].extent, 1);
      line = with_substitution(line, {{stage.axes[axis].var, 0}});
    }
  }
  if (rank >= 1 && stage.target->channels == 1 && stage.kind == Stage::Kind::define) {
    const VectorAccesses vectors =
        vector_accesses(accesses_of(line), line.axes.back(), all_ranges(line), facts);
    group.variants.push_back(
        {"vectors", is_line && vectors.condition, {thread_for_each(line, context, vectors.lanes)}});
  }
  if (has_tiles) {
    const Expr fills_tiles = le(4, stage.axes[rank - 2].extent) && le(48, stage.axes.back().extent);
    group.variants.push_back({"tiled", fills_tiles, {tiled(stage, {}, context.group_threads())}});
  }
  group.variants.push_back({"", make_bool(true), {thread_for_each(stage, context)}});
  return group;
}

}  // namespace stridegen::lower
