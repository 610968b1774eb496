// Schedules for a stage whose input is contiguous along another axis (`across`) than its output.
//
// The unit of work is a square block that is loaded along `across`, transposed in registers and
// stored along the last axis. Blocks are grouped into cache tiles. The variants differ in the
// tile's shape, in whether a block goes straight to the output or through a packed tile, and in
// whether the stores are non-temporal.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"

namespace stridegen::lower {

namespace {

// From this output size on, stores are non-temporal. It is lower than for a dense stage, because
// scattered cache lines are slower to read for ownership than sequential ones.
constexpr int64_t min_streamed_transpose_bytes = 8 << 20;

// A cache tile, in elements of the output.
struct TileShape {
  int64_t rows = 0;
  int64_t columns = 0;
  bool goes_down = false;  // visits its blocks column by column, not row by row
  int vectors = 1;         // registers along a block's side
  int small_side = 0;      // or the elements along it, if they are fewer than a register has
};

// The output's elements in one cache line.
int line_elements(const Stage& stage) { return cache_line / bytes(stage.target->element); }

// The registers along a block's side: two if that makes it a whole cache line and the block still
// fits in registers, and otherwise one.
int vectors_for_lines(const Stage& stage, const Capabilities& capabilities) {
  const int line = line_elements(stage);
  return line == 2 * transpose_side(stage.target->element, capabilities) && line <= 16 ? 2 : 1;
}

// Tiles the stage twice, into cache tiles that threads share out and into transposed blocks.
Stage tile_and_transpose(Stage stage, size_t across, const TileShape& tile,
                         const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int side = tile.small_side > 0
                       ? tile.small_side
                       : tile.vectors * transpose_side(stage.target->element, capabilities);
  LoopList outer = loops_before(stage, 1);
  const auto row_tiles = write.split(outer[across], tile.rows);
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto rows = write.split(row_tiles.inner, side);
  const auto column_tiles =
      write.split(stage.axes.back().var, (tile.columns + side - 1) / side * side);
  const auto columns = write.split(column_tiles.inner, side);
  const LoopList tasks = outer + column_tiles.outer + row_tiles.outer;
  write.reorder(
      tasks +
      (tile.goes_down ? LoopList{columns.outer, rows.outer} : LoopList{rows.outer, columns.outer}) +
      rows.inner + columns.inner);
  write.parallel(tasks);
  if ((tile.goes_down ? tile.rows : tile.columns) <= line_elements(stage))
    write.unroll(tile.goes_down ? rows.outer : columns.outer);
  write.transpose(rows.inner);
  write.vectorize(columns.inner);
  return stage;
}

// The condition that all rows of the output have the same alignment within a cache line.
Expr has_equally_aligned_rows(const Stage& stage) {
  const Buffer& whole = stage.target;
  Expr condition = make_bool(true);
  for (size_t axis = 0; axis + 1 < whole->rank(); ++axis) {
    condition = condition &&
                (eq(whole->shape[axis], 1) || eq(whole->strides[axis] % line_elements(stage), 0));
  }
  return condition;
}

// Tiles so short that their output stays in L1 until it is complete. Each block writes whole cache
// lines if that takes only two registers.
Variant short_tiles_variant(const Stage& stage, const Expr& condition, int64_t max_columns,
                            const Capabilities& capabilities) {
  const int vectors = vectors_for_lines(stage, capabilities);
  const int side = vectors * transpose_side(stage.target->element, capabilities);
  const size_t across = stage.axes.size() - 2;
  const Range& row = stage.axes[across];
  const int64_t rows = int64_t{2} * line_elements(stage);
  Stage scheduled =
      tile_and_transpose(stage, across, {rows, max_columns, true, vectors}, capabilities);
  // Each output column reads a separate input stream, and they are too many for the hardware
  // prefetcher.
  for (const Expr& each : loads_of(stage)) {
    if (contains(each, row.var))
      ScheduleWriter(scheduled).prefetch(substitute(each, {{row.var, row.var + rows}}), rows);
  }
  return {"transposed_short",
          condition && le(side, row.extent) && le(side, stage.axes.back().extent),
          {scheduled}};
}

// The condition that each row of the output starts on a cache line. Scratch memory itself always
// does.
Expr has_aligned_rows(const Canonical& canonical) {
  const Stage& stage = canonical.stage;
  const Expr first =
      canonical.has_output_address ? first_element(stage.target) : stage.target->elem_offset;
  return has_equally_aligned_rows(stage) && eq(first % line_elements(stage), 0);
}

// For a narrow output, as from NCHW to NHWC. Short tiles are best if the processor prefetches many
// short streams. Otherwise they take up to three times as long as tall strips, which read a few
// long streams.
std::vector<Variant> narrow_output_variants(const Canonical& canonical, const Expr& is_direct,
                                            int64_t max_columns, const Capabilities& capabilities) {
  const Stage& stage = canonical.stage;
  const size_t across = stage.axes.size() - 2;
  const Expr& width = stage.axes.back().extent;
  const Expr is_narrow = is_direct && le(width, max_columns);
  std::vector<Variant> variants;
  if (capabilities.vector_bytes >= 32) {
    const Expr suits = eq(field(Field::cpu_prefetches_short_streams), 1);
    variants.push_back(short_tiles_variant(stage, is_narrow && suits, max_columns, capabilities));
  }
  // Two blocks side by side complete each cache line of the output in one visit.
  if (vectors_for_lines(stage, capabilities) == 2) {
    variants.push_back(
        {"transposed_lines",
         is_narrow && eq(width % line_elements(stage), 0) && has_aligned_rows(canonical),
         {tile_and_transpose(stage, across, {4096, line_elements(stage)}, capabilities)}});
  }
  const Stage strips = tile_and_transpose(stage, across, {4096, max_columns, true}, capabilities);
  const int side = transpose_side(stage.target->element, capabilities);
  variants.push_back({"transposed_strips", is_narrow, {with_whole_blocks(strips, side)}});
  return variants;
}

// For axes that are too short for the usual blocks, as in a permutation of a tensor of high rank.
Variant small_blocks_variant(const Stage& stage, const Expr& is_direct,
                             const Capabilities& capabilities) {
  const int side = bytes(stage.target->element) < 4 ? 8 : 4;
  const size_t across = stage.axes.size() - 2;
  const bool is_smaller = side < transpose_side(stage.target->element, capabilities);
  const Stage blocks = tile_and_transpose(
      stage, across, {.rows = 256, .columns = 256, .small_side = side}, capabilities);
  return {"transposed_small",
          make_bool(is_smaller) && is_direct && le(side, stage.axes[across].extent) &&
              le(side, stage.axes.back().extent),
          {with_whole_blocks(blocks, side)}};
}

// Blocks with non-temporal stores. Those must fill whole cache lines, so the columns before the
// first aligned one are peeled off: the entry point runs the nest twice, for them and for the rest.
Variant streaming_variant(Stage stage, const Expr& is_direct, int vectors,
                          const Capabilities& capabilities) {
  const int line = line_elements(stage);
  const Expr condition = is_direct &&
                         is_worth_streaming(stage, min_streamed_transpose_bytes, capabilities) &&
                         le(line, stage.target->shape.back()) && has_equally_aligned_rows(stage);
  const Range run = {make_var("run"), 2};
  const Expr lead = -first_element(stage.target) % line;
  Range& column = stage.axes.back();
  column.extent = select(eq(run.var, 0), lead, column.extent - lead);
  const Substitution shifted = {{column.var, column.var + run.var * lead}};
  stage = with_substitution(stage, shifted);
  stage = tile_and_transpose(stage, stage.axes.size() - 2,
                             {2048, int64_t{2} * line, false, vectors}, capabilities);
  ScheduleWriter write(stage);
  write.stream();
  // The input streams are too many for the hardware prefetcher.
  const int64_t ahead = int64_t{3} * line;
  for (const Expr& each : loads_of(stage))
    write.prefetch(element_ahead(stage, each->buffer, ahead), ahead);
  return {.name = "transposed_streaming",
          .condition = condition,
          .stages = {stage},
          .host_loops = {run}};
}

}  // namespace

Stage by_tiles(Stage stage, size_t across, const Exprs& transposed,
               const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int widest = capabilities.vector_bytes / natural_lanes(stage, capabilities);
  const auto width = static_cast<int64_t>(
      std::clamp<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 1, 512 / widest));
  const int64_t lanes = std::min<int64_t>(width, elementwise_lanes(stage, capabilities));
  LoopList outer = loops_before(stage, 1);
  // Data in main memory does best with tall tiles, which read long runs. Data that fits in L2 does
  // better with a tile that fits in L1.
  const Expr is_cached = le(product(extents_of(stage.axes)), (1 << 20) / widest);
  const int side = transpose_side(stage.target->element, capabilities);
  // A tile must leave most of L2 free.
  const bool has_large_cache = capabilities.caches.l2 >= 1 << 20;
  const int usual = has_large_cache ? 512 : 128;
  const Expr is_huge = le(min_streamed_transpose_bytes / widest, product(extents_of(stage.axes)));
  const Expr tall = has_large_cache ? Expr(usual) : select(is_huge, 2 * usual, usual);
  const auto rows = write.split(outer[across], usual, select(is_cached, std::max(side, 16), tall));
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto columns = write.split(stage.axes.back().var, width);
  write.reorder(outer + rows.outer + columns.outer + rows.inner + columns.inner);
  const LoopId tile = write.parallel(outer + rows.outer + columns.outer);
  write.vectorize(write.split(columns.inner, lanes).inner);
  for (const Expr& input : transposed) write.densify(input, tile);
  const Expr streams = is_worth_streaming(stage, min_streamed_transpose_bytes, capabilities) &&
                       has_rows_to_stream(stage, capabilities);
  if (is_false(streams)) return stage;
  write.stream(streams);
  constexpr int64_t ahead = 4;
  for (const Expr& each : loads_of(stage)) {
    const auto step = stride_of(each, stage.axes.back().var, {});
    if (step)
      write.prefetch(element_ahead(stage, each->buffer, ahead), ahead, streams && eq(*step, 1));
  }
  return stage;
}

Stage by_register_blocks(Stage stage, size_t across, const Facts& facts,
                         const Capabilities& capabilities) {
  const int64_t line =
      std::max(line_elements(stage), transpose_side(stage.target->element, capabilities));
  const bool has_blocked_input = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return !stride_of(each, stage.axes[across].var, facts);
  });
  const auto width = static_cast<int64_t>(as_integer(stage.axes.back().extent).value_or(INT32_MAX));
  // Order the blocks so that the tensor whose blocks are contiguous is accessed sequentially.
  const TileShape tile = has_blocked_input   ? TileShape{line, 4096, true}
                         : width <= 4 * line ? TileShape{4096, width, width > line}
                                             : TileShape{256, 4 * line};
  return tile_and_transpose(std::move(stage), across, tile, capabilities);
}

std::vector<Variant> transposing_variants(const Canonical& canonical, const Facts& facts,
                                          const Capabilities& capabilities) {
  if (is_false(canonical.is_transposed)) return {};
  const Stage& stage = canonical.stage;
  const size_t across = stage.axes.size() - 2;
  const Expr& width = stage.axes.back().extent;
  const int side = transpose_side(stage.target->element, capabilities);
  const Expr fills_blocks =
      canonical.is_transposed && le(side, stage.axes[across].extent) && le(side, width);
  const Exprs loads = loads_of(stage);
  const bool has_one_input = loads.size() == 1 && loads[0]->buffer->rank() == stage.axes.size();
  const Expr has_dense_output = eq(stage.target->strides.back(), 1);
  const Expr is_direct = has_one_input
                             ? eq(loads[0]->buffer->strides[across], 1) && has_dense_output
                             : make_bool(true);
  if (!reads_only_across(stage, across, facts.with(is_direct), side)) {
    return {
        {"transposed",
         fills_blocks && has_dense_output,
         {by_tiles(stage, across, inputs_to_transpose(stage, across, facts, side), capabilities)}}};
  }
  // A transpose never runs in place, and each axis is at least one block long, so blocks may
  // overlap.
  const Variant usual = {
      "transposed",
      fills_blocks && is_direct,
      {with_whole_blocks(by_register_blocks(stage, across, facts, capabilities), side)}};
  const int64_t narrow = int64_t{4} * line_elements(stage);
  const Variant small =
      small_blocks_variant(stage, canonical.is_transposed && is_direct, capabilities);
  if (as_integer(width).value_or(INT32_MAX) <= narrow) return {usual, small};
  const int line = line_elements(stage);
  const auto after_few_columns = [&](const std::vector<Variant>& wide) {
    std::vector<Variant> variants =
        narrow_output_variants(canonical, usual.condition, narrow, capabilities);
    variants.insert(variants.end(), wide.begin(), wide.end());
    variants.push_back(small);
    return variants;
  };
  // Non-temporal stores of part of a cache line hold one write-combining buffer for each row of the
  // block. A core has few of those, so a block with more rows goes through a packed tile.
  constexpr int max_write_combined_rows = 4;
  if (line == side || side <= max_write_combined_rows)
    return after_few_columns({streaming_variant(stage, usual.condition, 1, capabilities), usual});
  const Exprs transposed = inputs_to_transpose(stage, across, facts.with(is_direct), side);
  const Variant tiles = {
      "transposed_tiles",
      usual.condition && is_worth_streaming(stage, min_streamed_transpose_bytes, capabilities),
      {by_tiles(stage, across, transposed, capabilities)}};
  const int vectors = vectors_for_lines(stage, capabilities);
  if (vectors == 1 || !has_one_input) return after_few_columns({tiles, usual});
  // Blocks of whole cache lines are faster still, unless all their input rows map to one cache set.
  const Expr is_spread =
      ne(loads[0]->buffer->strides.back() % (4096 / bytes(loads[0].scalar())), 0);
  return after_few_columns(
      {streaming_variant(stage, usual.condition && is_spread, vectors, capabilities), tiles,
       usual});
}

bool reads_only_across(const Stage& stage, size_t across, const Facts& facts, int side) {
  constexpr int64_t max_cost = 8;
  return cost_of(stage.value) <= max_cost &&
         as_integer(stage.axes.back().extent).value_or(side) >= side &&
         std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
           const auto stride = stride_of(each, stage.axes[across].var, facts, side);
           return stride && (is_integer(*stride, 1) || is_integer(*stride, 0));
         });
}

Exprs inputs_to_transpose(const Stage& stage, size_t across, const Facts& facts, int side) {
  Exprs inputs;
  for (const Expr& each : loads_of(stage)) {
    const auto along = stride_of(each, stage.axes.back().var, facts, side);
    const auto other = stride_of(each, stage.axes[across].var, facts, side);
    const Wide step = along ? as_integer(*along).value_or(INT32_MAX) : 0;
    const bool may_be_dense = other && (is_integer(*other, 1) || other->op() == Op::variable);
    if ((step > 4 || step < -4) && may_be_dense && each->buffer->scope == Scope::global) {
      inputs.push_back(each);
    }
  }
  return inputs;
}

}  // namespace stridegen::lower
