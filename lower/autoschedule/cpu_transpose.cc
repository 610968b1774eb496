// Stages whose inputs are dense along another axis than their output.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"

namespace stridegen::lower {

namespace {

using te::Primitive;

// Far-apart lines are slower to fetch than a stream, so not fetching them pays sooner.
constexpr int64_t least_streamed_bytes = 8 << 20;

struct Blocks {
  int64_t rows = 0;
  int64_t columns = 0;
  bool goes_down = false;  // through a column of squares before the next
  int vectors = 1;         // along a square's side
};

int line_of(const Stage& stage) { return cache_line / bytes(stage.target->element); }

// Along a square's side: two, where that makes it a whole line and it still fits the registers.
int vectors_for_lines(const Stage& stage, const Capabilities& capabilities) {
  const int line = line_of(stage);
  return line == 2 * transpose_side(stage.target->element, capabilities) && line <= 16 ? 2 : 1;
}

Stage in_blocks(Stage stage, size_t across, const Blocks& blocks,
                const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int side = blocks.vectors * transpose_side(stage.target->element, capabilities);
  LoopNames outer = names_before(stage, 1);
  const auto row_blocks = write.split(outer[across], blocks.rows);
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto rows = write.split(row_blocks.inner, side);
  const auto column_blocks =
      write.split(stage.axes.back().var->name, (blocks.columns + side - 1) / side * side);
  const auto columns = write.split(column_blocks.inner, side);
  const LoopNames tasks = outer + column_blocks.outer + row_blocks.outer;
  write.reorder(tasks +
                (blocks.goes_down ? LoopNames{columns.outer, rows.outer}
                                  : LoopNames{rows.outer, columns.outer}) +
                rows.inner + columns.inner);
  write.parallel(write.fuse(tasks));
  if ((blocks.goes_down ? blocks.rows : blocks.columns) <= line_of(stage))
    write.unroll(blocks.goes_down ? rows.outer : columns.outer);
  write.add(Primitive::transpose, {rows.inner});
  write.vectorize(columns.inner);
  return stage;
}

Expr first_element(const Buffer& buffer) {
  return convert(Op::address, Scalar::index, buffer->handle) / bytes(buffer->element) +
         buffer->elem_offset;
}

Expr has_rows_lines_apart(const Stage& stage) {
  const Buffer& whole = stage.target;
  Expr condition = make_bool(true);
  for (size_t axis = 0; axis + 1 < whole->rank(); ++axis) {
    condition =
        condition && (eq(whole->shape[axis], 1) || eq(whole->strides[axis] % line_of(stage), 0));
  }
  return condition;
}

// A block of the output stays in the first cache until it is full, and gets a whole line at a time
// if that takes only two vectors.
Variant in_short_blocks(const Stage& stage, const Expr& condition, int64_t most_columns,
                        const Capabilities& capabilities) {
  const int vectors = vectors_for_lines(stage, capabilities);
  const int side = vectors * transpose_side(stage.target->element, capabilities);
  const size_t across = stage.axes.size() - 2;
  const Range& row = stage.axes[across];
  const int64_t rows = int64_t{2} * line_of(stage);
  Stage scheduled = in_blocks(stage, across, {rows, most_columns, true, vectors}, capabilities);
  // Each column is a stream, and no processor follows so many by itself.
  for (const Expr& each : loads_of(stage)) {
    if (contains(each, row.var))
      ScheduleWriter(scheduled).prefetch(substitute(each, {{row.var, row.var + rows}}), rows);
  }
  return {"transposed_blocks",
          condition && le(side, row.extent) && le(side, stage.axes.back().extent),
          {scheduled}};
}

// Scratch memory starts on a line.
Expr has_rows_on_lines(const Canonical& canonical) {
  const Stage& stage = canonical.stage;
  const Expr first =
      canonical.has_output_address ? first_element(stage.target) : stage.target->elem_offset;
  return has_rows_lines_apart(stage) && eq(first % line_of(stage), 0);
}

// As from NCHW to NHWC. Intel's processors do best with short blocks. AMD's take up to three times
// as long over those as over strips, in which a few long streams fill the output.
std::vector<Variant> with_few_columns(const Canonical& canonical, const Expr& is_direct,
                                      int64_t most_columns, const Capabilities& capabilities) {
  const Stage& stage = canonical.stage;
  const size_t across = stage.axes.size() - 2;
  const Expr& width = stage.axes.back().extent;
  const Expr is_narrow = is_direct && le(width, most_columns);
  std::vector<Variant> variants;
  if (capabilities.vector_bytes >= 32) {
    const Expr is_intel = eq(field(Field::cpu_is_intel), 1);
    variants.push_back(in_short_blocks(stage, is_narrow && is_intel, most_columns, capabilities));
  }
  // Two squares side by side finish each line of the output at one visit.
  if (vectors_for_lines(stage, capabilities) == 2) {
    variants.push_back({"transposed_lines",
                        is_narrow && eq(width % line_of(stage), 0) && has_rows_on_lines(canonical),
                        {in_blocks(stage, across, {4096, line_of(stage)}, capabilities)}});
  }
  const Stage strips = in_blocks(stage, across, {4096, most_columns, true}, capabilities);
  const int side = transpose_side(stage.target->element, capabilities);
  variants.push_back({"transposed_strips", is_narrow, {with_whole_squares(strips, side)}});
  return variants;
}

// Streaming stores must fill whole lines, so the columns before the first line go in a run of their
// own.
Variant streamed_squares(Stage stage, const Expr& is_direct, int vectors,
                         const Capabilities& capabilities) {
  const int line = line_of(stage);
  const Expr condition = is_direct &&
                         is_worth_streaming(stage, least_streamed_bytes, capabilities) &&
                         le(line, stage.target->shape.back()) && has_rows_lines_apart(stage);
  const Range run = {make_var("run"), 2};
  const Expr lead = -first_element(stage.target) % line;
  Range& column = stage.axes.back();
  column.extent = select(eq(run.var, 0), lead, column.extent - lead);
  const Substitution shifted = {{column.var, column.var + run.var * lead}};
  stage = map_expressions(stage, [&](const Expr& expr) { return substitute(expr, shifted); });
  stage = in_blocks(stage, stage.axes.size() - 2, {2048, int64_t{2} * line, false, vectors},
                    capabilities);
  ScheduleWriter write(stage);
  write.add(Primitive::stream, {});
  // These are more streams than a processor follows by itself.
  const int64_t ahead = int64_t{3} * line;
  for (const Expr& each : loads_of(stage))
    write.prefetch(element_ahead(stage, each->buffer, ahead), ahead);
  return {.name = "transposed_streaming",
          .condition = condition,
          .stages = {stage},
          .host_loops = {run}};
}

}  // namespace

Stage by_tiles(Stage stage, size_t across, const LoopNames& turned,
               const Capabilities& capabilities) {
  ScheduleWriter write(stage);
  const int widest = capabilities.vector_bytes / natural_lanes(stage, capabilities);
  const auto width = static_cast<int64_t>(
      std::clamp<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 1, 512 / widest));
  const int64_t lanes = std::min<int64_t>(width, elementwise_lanes(stage, capabilities));
  LoopNames outer = names_before(stage, 1);
  // Long runs suit memory. What is in the second cache does better with a tile that fits the first.
  const Expr is_cached = le(product(extents_of(stage.axes)), (1 << 20) / widest);
  const int side = transpose_side(stage.target->element, capabilities);
  // Without AVX-512 the second cache is seldom over 512 KiB, and a tile must leave most of it free.
  const bool has_large_cache = capabilities.vector_bytes >= cache_line;
  const int usual = has_large_cache ? 512 : 128;
  const Expr is_huge = le(least_streamed_bytes / widest, product(extents_of(stage.axes)));
  const Expr tall = has_large_cache ? Expr(usual) : select(is_huge, 2 * usual, usual);
  const auto rows = write.split(outer[across], usual, select(is_cached, std::max(side, 16), tall));
  outer.erase(outer.begin() + static_cast<ptrdiff_t>(across));
  const auto columns = write.split(stage.axes.back().var->name, width);
  write.reorder(outer + rows.outer + columns.outer + rows.inner + columns.inner);
  const std::string tile = write.fuse(outer + rows.outer + columns.outer);
  write.parallel(tile);
  write.vectorize(write.split(columns.inner, lanes).inner);
  for (const std::string& name : turned) write.add(Primitive::densify, {name, tile});
  const Expr streams = is_worth_streaming(stage, least_streamed_bytes, capabilities) &&
                       has_rows_to_stream(stage, capabilities);
  if (is_false(streams)) return stage;
  write.add(Primitive::stream, {}, 0, streams);
  constexpr int64_t ahead = 4;
  for (const Expr& each : loads_of(stage)) {
    const auto step = stride_of(each, stage.axes.back().var, {});
    if (step)
      write.prefetch(element_ahead(stage, each->buffer, ahead), ahead, streams && eq(*step, 1));
  }
  return stage;
}

Stage by_squares(Stage stage, size_t across, const Facts& facts, const Capabilities& capabilities) {
  const int64_t line =
      std::max(line_of(stage), transpose_side(stage.target->element, capabilities));
  const bool has_blocked_input = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return !stride_of(each, stage.axes[across].var, facts);
  });
  const auto width = static_cast<int64_t>(as_integer(stage.axes.back().extent).value_or(INT32_MAX));
  // The side whose squares lie together in memory is gone through in order.
  const Blocks blocks = has_blocked_input   ? Blocks{line, 4096, true}
                        : width <= 4 * line ? Blocks{4096, width, width > line}
                                            : Blocks{256, 4 * line};
  return in_blocks(std::move(stage), across, blocks, capabilities);
}

std::vector<Variant> transposing_variants(const Canonical& canonical, const Facts& facts,
                                          const Capabilities& capabilities) {
  if (is_false(canonical.is_transposed)) return {};
  const Stage& stage = canonical.stage;
  const size_t across = stage.axes.size() - 2;
  const Expr& width = stage.axes.back().extent;
  const int side = transpose_side(stage.target->element, capabilities);
  const Expr fills_squares =
      canonical.is_transposed && le(side, stage.axes[across].extent) && le(side, width);
  const Exprs loads = loads_of(stage);
  const bool has_one_input = loads.size() == 1 && loads[0]->buffer->rank() == stage.axes.size();
  const Expr has_dense_output = eq(stage.target->strides.back(), 1);
  const Expr is_direct = has_one_input
                             ? eq(loads[0]->buffer->strides[across], 1) && has_dense_output
                             : make_bool(true);
  if (!reads_only_across(stage, across, facts.with(is_direct), side)) {
    return {{"transposed",
             fills_squares && has_dense_output,
             {by_tiles(stage, across, inputs_to_turn(stage, across, facts, side), capabilities)}}};
  }
  // No input is the output here, and each side holds a square, so squares may overlap.
  const Variant usual = {
      "transposed",
      fills_squares && is_direct,
      {with_whole_squares(by_squares(stage, across, facts, capabilities), side)}};
  const int64_t narrow = int64_t{4} * line_of(stage);
  if (as_integer(width).value_or(INT32_MAX) <= narrow) return {usual};
  const int line = line_of(stage);
  const auto after_few_columns = [&](const std::vector<Variant>& wide) {
    std::vector<Variant> variants =
        with_few_columns(canonical, usual.condition, narrow, capabilities);
    variants.insert(variants.end(), wide.begin(), wide.end());
    return variants;
  };
  // A square that is narrower than a line leaves one half streamed for each of its rows. A core can
  // hold only a few of those, so more go through a tile.
  constexpr int most_open_lines = 4;
  if (line == side || side <= most_open_lines)
    return after_few_columns({streamed_squares(stage, usual.condition, 1, capabilities), usual});
  const LoopNames turned = inputs_to_turn(stage, across, facts.with(is_direct), side);
  const Variant tiles = {
      "transposed_tiles",
      usual.condition && is_worth_streaming(stage, least_streamed_bytes, capabilities),
      {by_tiles(stage, across, turned, capabilities)}};
  const int vectors = vectors_for_lines(stage, capabilities);
  if (vectors == 1 || !has_one_input) return after_few_columns({tiles, usual});
  // Squares of whole lines are faster still, unless all their rows fall into one set of the cache.
  const Expr is_spread =
      ne(loads[0]->buffer->strides.back() % (4096 / bytes(loads[0].scalar())), 0);
  return after_few_columns(
      {streamed_squares(stage, usual.condition && is_spread, vectors, capabilities), tiles, usual});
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
