// Sums of products, such as matmul and convolution: a tile of totals in registers.
#include <algorithm>
#include <bit>

#include "lower/autoschedule/rules.h"
#include "lower/dot_products.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

// The reduction's loops: a long one that is cut into panels, short ones that a panel holds whole,
// such as a filter's taps, and any others.
struct Depth {
  std::string panel;
  LoopNames taps;
  LoopNames outer;
  int64_t tap_count = 1;
};

Depth depth_of(const Ranges& reducing) {
  constexpr int64_t max_taps = 49;
  const auto extent_of = [](const Range& range) {
    return as_integer(range.extent).value_or(INT32_MAX);
  };
  const Range* longest = reducing.data();
  for (const Range& range : reducing) {
    if (extent_of(range) >= extent_of(*longest)) longest = &range;
  }
  Depth depth = {longest->var->name};
  for (const Range& range : reducing) {
    if (&range == longest) continue;
    const bool fits = extent_of(range) >= 1 && extent_of(range) * depth.tap_count <= max_taps;
    (fits ? depth.taps : depth.outer).push_back(range.var->name);
    if (fits) depth.tap_count *= static_cast<int64_t>(extent_of(range));
  }
  return depth;
}

// One panel of the right factor stays in L2 while all the rows of a task go by.
struct Tiling {
  int64_t rows = 6;                  // of the tile in registers
  int64_t columns = 0;               // of the same
  int64_t terms = 1;                 // in one iteration of the inner loop
  const Instruction* dot = nullptr;  // the dot or matrix product that multiplies, if any
  int64_t panel_columns = 0;
  int64_t panel_depth = 0;
};

Tiling tiling_for(const Stage& stage, int64_t taps, const Capabilities& capabilities) {
  const Expr reduction = main_reduction(stage);
  const int size = bytes(reduction.scalar());
  const int lanes = std::max(1, capabilities.vector_bytes / size);
  Tiling tiling = {.columns = std::min(64, lanes * (capabilities.vector_registers >= 32 ? 4 : 2))};
  tiling.dot = best_dot_product(stage, capabilities, Op::matrix_product);
  if (tiling.dot != nullptr && as_integer(stage.axes.back().extent).value_or(INT32_MAX) > 4) {
    tiling.rows = tiling.columns = 8;
  } else {
    tiling.dot = best_dot_product(stage, capabilities);
  }
  // Without a fused multiply-add each product needs a register of its own.
  const bool is_fused = tiling.dot != nullptr
                            ? tiling.dot->cost == 1 || capabilities.vector_bytes > 16
                            : capabilities.has_fma && is_float(reduction.scalar());
  if (!is_fused) tiling.rows = 4;
  while (tiling.columns > 2 &&
         as_integer(stage.axes.back().extent).value_or(INT32_MAX) <= tiling.columns / 2) {
    tiling.columns /= 2;
  }
  tiling.panel_columns = std::max<int64_t>(tiling.columns, 4 * cache_line / size);
  const int operands_in_word = tiling.dot != nullptr ? size / bytes(tiling.dot->left) : 1;
  tiling.panel_depth =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(1024 / taps))) * operands_in_word;
  return tiling;
}

// Each task copies its own panels, so a call makes tasks as large as its threads allow.
struct Tasks {
  static constexpr int64_t max_rows = 528;
  static constexpr int64_t max_panels = 16;
  Var row_tiles = make_var("row_tiles");
  Var panels = make_var("panels");
  Stmts lets;
};

Tasks tasks_for(const Stage& stage, const Contraction& contraction, const Tiling& tiling) {
  Tasks tasks;
  const auto named = [&](const char* name, const Expr& value) {
    Var var = make_var(name);
    tasks.lets.emplace_back(Let{var, value});
    return var;
  };
  // Of positive values, and so without the cost of rounding down.
  const auto parts = [](const Expr& whole, const Expr& size) {
    return apply(Op::quotient, {whole + size - 1, size});
  };
  const auto count = [](const Ranges& ranges) { return max(product(extents_of(ranges)), 1); };
  const Expr row_tiles = named("all_row_tiles", parts(count(contraction.rows), tiling.rows));
  const Expr panels = named("all_panels", parts(count({stage.axes.back()}), tiling.panel_columns));
  const Expr wanted =
      named("tasks", parts(field(Field::context_threads), count(contraction.others)));
  // Cutting the columns copies nothing twice, unless the left factor needs copying too.
  const Expr column_ways =
      named("column_ways", select(le(wanted, apply(Op::quotient, {panels, 2})), wanted,
                                  max(apply(Op::quotient, {panels, 4}), 1)));
  const Expr row_ways = named("row_ways", parts(wanted, column_ways));
  const auto share = [&](const Expr& whole, const Expr& ways, int64_t most) {
    return min(parts(whole, parts(whole, ways * most) * ways), most);
  };
  tasks.lets.emplace_back(
      Let{tasks.row_tiles, share(row_tiles, row_ways, Tasks::max_rows / tiling.rows)});
  tasks.lets.emplace_back(Let{tasks.panels, share(panels, column_ways, Tasks::max_panels)});
  return tasks;
}

Stage with_packed_panels(Stage stage, const Contraction& contraction, const Depth& depth,
                         const Tiling& tiling, const Tasks& sizes) {
  ScheduleWriter write(stage);
  const std::string column = stage.axes.back().var->name;
  write.reorder(names_of(contraction.others) + names_of(contraction.rows) + column);
  const auto row_blocks = write.split(write.fuse(names_of(contraction.rows)), Tasks::max_rows / 2,
                                      max(sizes.row_tiles, 1) * tiling.rows);
  const auto rows = write.split(row_blocks.inner, tiling.rows);
  const auto column_blocks = write.split(column, Tasks::max_panels / 4 * tiling.panel_columns,
                                         max(sizes.panels, 1) * tiling.panel_columns);
  const auto panels = write.split(column_blocks.inner, tiling.panel_columns);
  const auto columns = write.split(panels.inner, tiling.columns);
  const auto slabs = write.split(depth.panel, tiling.panel_depth);
  const LoopNames tasks = names_of(contraction.others) + column_blocks.outer + row_blocks.outer;
  const auto split_unless_one = [&](const std::string& loop, int64_t factor) {
    return factor > 1 ? write.split(loop, factor) : ScheduleWriter::Split{loop, ""};
  };
  const auto steps = split_unless_one(slabs.inner, tiling.dot != nullptr ? tiling.dot->terms : 1);
  const auto unrolled = split_unless_one(steps.outer, tiling.terms);
  // A matrix product takes blocks of 2 x 2 accumulators, which must be adjacent lanes.
  const int block = tiling.dot != nullptr && tiling.dot->op == Op::matrix_product ? 2 : 1;
  const auto row_pairs = split_unless_one(rows.inner, block);
  const auto column_pairs = split_unless_one(columns.inner, block);
  const auto vectors = tiling.columns % 3 == 0 ? write.split(columns.inner, tiling.columns / 3)
                                               : ScheduleWriter::Split{"", column_pairs.outer};
  const LoopNames terms = depth.taps + unrolled.outer + unrolled.inner;
  const LoopNames lanes =
      LoopNames{vectors.inner} + row_pairs.inner + column_pairs.inner + steps.inner;
  write.reorder(tasks + depth.outer + slabs.outer + panels.outer + rows.outer + columns.outer +
                terms + row_pairs.outer + vectors.outer + lanes);
  write.parallel(write.fuse(tasks));
  write.add(Primitive::accumulate, {terms[0]});
  write.pack_factor(Primitive::pack, {contraction.right_is_first ? "left" : "right", panels.outer});
  // The left factor is read an element at a time, so a filter's windows are best left in place. A
  // dot product reads whole words, which must be in its type and complete.
  const Expr left = main_reduction(stage)[0][contraction.right_is_first ? 1 : 0];
  const bool is_plain = left.op() == Op::load && is_true(predicate_of(left));
  if (!is_plain || (contraction.rows.size() == 1 && depth.taps.empty())) {
    write.pack_factor(
        tiling.dot != nullptr ? Primitive::pack : Primitive::densify,
        {contraction.right_is_first ? "right" : "left", slabs.outer, rows.outer, row_pairs.outer});
  }
  write.unroll(unrolled.inner);
  write.unroll(row_pairs.outer);
  write.unroll(vectors.outer);
  for (const std::string& loop : lanes) write.vectorize(loop);
  return stage;
}

// Whether the tile in memory takes few enough partial sums of `depth` terms each to stay accurate.
Expr has_short_chain(const Stage& stage, int64_t depth) {
  const Expr sum = main_reduction(stage);
  if (sum.scalar() != Scalar::f32) return make_bool(true);
  const Depth loops = depth_of(ranges_of(sum));
  Expr panel = 1;
  Expr others = 1;
  for (const Range& range : ranges_of(sum)) {
    if (range.var->name == loops.panel) panel = range.extent;
    if (std::ranges::count(loops.outer, range.var->name) != 0) others = others * range.extent;
  }
  return loops.outer.empty() ? le(panel, max_sequential_terms * depth)
                             : le(others * ceil_div(panel, depth), max_sequential_terms);
}

Variant packed_variant(const char* name, const Expr& condition, const Stage& stage,
                       const Contraction& contraction, const Tiling& tiling) {
  const Depth depth = depth_of(ranges_of(main_reduction(stage)));
  const Tasks sizes = tasks_for(stage, contraction, tiling);
  return {.name = name,
          .condition = condition && has_short_chain(stage, tiling.panel_depth),
          .stages = {with_packed_panels(stage, contraction, depth, tiling, sizes)},
          .prologue = block(sizes.lets)};
}

// With few rows the time goes to fetching the right factor, so its panels are long runs of memory.
Variant with_few_rows(const Stage& stage, const Contraction& contraction, const Expr& condition,
                      const Capabilities& capabilities) {
  Tiling tiling = tiling_for(stage, 1, capabilities);
  tiling.panel_columns = 512;
  tiling.panel_depth = 64;
  const Expr is_large =
      le(2 * tiling.panel_columns * field(Field::context_threads), stage.axes.back().extent) &&
      le(8 * tiling.panel_depth, ranges_of(main_reduction(stage))[0].extent);
  return packed_variant("few_rows",
                        condition && is_large && le(product(extents_of(contraction.rows)), 16),
                        stage, contraction, tiling);
}

// With two tiles of rows at most, a copy of the right factor would cost as much as its use. A few
// of its rows stream by at a time, and the totals wait in the cache.
Variant without_panels(Stage stage, const Contraction& contraction, const Expr& condition,
                       const Expr& is_one_set, const Capabilities& capabilities) {
  constexpr int64_t tile_rows = 4;
  constexpr int64_t strip = 1024;
  const int64_t tile_columns = tiling_for(stage, 1, capabilities).columns;
  const Range column = stage.axes.back();
  const std::string term = ranges_of(main_reduction(stage))[0].var->name;
  const Expr threads = field(Field::context_threads);
  ScheduleWriter write(stage);
  write.reorder(names_of(contraction.others) + names_of(contraction.rows) + column.var->name);
  const auto rows = write.split(write.fuse(names_of(contraction.rows)), tile_rows);
  const auto strips = write.split(column.var->name, strip,
                                  select(lt(1, threads) && lt(column.extent, threads * strip),
                                         strip / 4 / tile_columns, strip / tile_columns) *
                                      tile_columns);
  const auto columns = write.split(strips.inner, tile_columns);
  const auto terms = write.split(term, 16, select(is_one_set, 8, 16));
  const LoopNames tasks = names_of(contraction.others) + strips.outer;
  write.reorder(tasks + terms.outer + columns.outer + rows.outer + terms.inner + rows.inner +
                columns.inner);
  write.parallel(write.fuse(tasks));
  write.add(Primitive::accumulate, {terms.inner});
  write.unroll(rows.inner);
  write.vectorize(columns.inner);
  return {"in_place",
          condition && le(product(extents_of(contraction.rows)), 2 * tile_rows) &&
              le(tile_columns, column.extent) && has_short_chain(stage, 8),
          {stage}};
}

std::vector<Variant> packed_variants(const Stage& stage, const Contraction& contraction,
                                     const Expr& pays, const Capabilities& capabilities) {
  const auto variant = [&](const char* name, const Expr& condition, const Tiling& tiling) {
    return packed_variant(name, condition, stage, contraction, tiling);
  };
  const Tiling wide =
      tiling_for(stage, depth_of(ranges_of(main_reduction(stage))).tap_count, capabilities);
  const int64_t lanes = capabilities.vector_bytes / bytes(main_reduction(stage).scalar());
  const Expr& width = stage.axes.back().extent;
  const bool has_blocks = wide.dot != nullptr && wide.dot->op == Op::matrix_product;
  if (wide.columns <= lanes || !capabilities.has_fma || has_blocks)
    return {variant("packed", pays, wide)};
  // For calls in which the widest tile would be largely padding.
  Tiling narrow = wide;
  narrow.rows = 8;
  narrow.columns = lanes;
  narrow.terms = wide.dot != nullptr ? 1 : 4;
  const Variant one_vector = variant("narrow", pays && le(width, wide.columns / 2), narrow);
  if (wide.columns < 4 * lanes) return {one_vector, variant("packed", pays, wide)};
  Tiling middle = wide;
  middle.panel_columns = middle.columns = 3 * lanes;
  const Expr fits_three = le(width, 3 * lanes) || (lt(4 * lanes, width) && le(width, 6 * lanes));
  return {one_vector, variant("three_vectors", pays && fits_three, middle),
          variant("packed", pays, wide)};
}

}  // namespace

std::optional<Group> contraction_on_cpu(const Stage& stage, const RuleContext& context) {
  const auto contraction = as_contraction(stage.axes, main_reduction(stage));
  if (!contraction || !is_true(stage.predicate)) return std::nullopt;
  const Ranges reducing = ranges_of(main_reduction(stage));
  // With fewer rows or columns, a panel would not be used often enough to pay for packing it.
  const Expr pays = reducing.size() > 1 ? make_bool(true)
                                        : le(3, product(extents_of(contraction->rows))) &&
                                              le(3, stage.axes.back().extent);
  Group group = {.rule = Rule::contraction,
                 .variants = packed_variants(stage, *contraction, pays, context.capabilities)};
  Stage columns = stage;
  schedule_along(columns, stage.axes.back().var, context.capabilities, 0, true);
  const Variant by_rows = {"rows", make_bool(true), {columns}};
  if (reducing.size() > 1) {
    group.variants.push_back(by_rows);
    return group;
  }
  const Facts inside = context.graph.facts.with(stage.axes).with(reducing);
  const Expr right = main_reduction(stage)[0][contraction->right_is_first ? 0 : 1];
  const Expr source = find_all(right, Op::load)[0];
  const auto known_stride = [&](const Var& loop) {
    const auto stride = stride_of(source, loop, inside);
    return stride && is_known_before(*stride, loops_of(stage)) ? stride : std::nullopt;
  };
  const auto is_dense_along = [&](const Var& loop) {
    const auto stride = known_stride(loop);
    return stride ? std::optional(eq(*stride, 1)) : std::nullopt;
  };
  if (const auto has_rows = is_dense_along(stage.axes.back().var);
      has_rows && context.capabilities.has_fma) {
    group.variants.insert(
        group.variants.begin(),
        with_few_rows(stage, *contraction, pays && *has_rows, context.capabilities));
    const Expr left = main_reduction(stage)[0][contraction->right_is_first ? 1 : 0];
    const auto pitch = known_stride(reducing[0].var);
    if (context.capabilities.vector_registers < 32 && left.op() == Op::load && pitch) {
      // Rows a page apart share one set of the first cache, which has eight ways.
      const Expr is_one_set = eq(*pitch % (4096 / bytes(source.scalar())), 0);
      group.variants.insert(
          group.variants.begin(),
          without_panels(stage, *contraction, pays && *has_rows, is_one_set, context.capabilities));
    }
  }
  // Thin products: along the depth where both factors are dense that way, else along the columns.
  Stage dots = stage;
  schedule_along(dots, reducing[0].var, context.capabilities, 0, true);
  const Expr is_narrow = lt(stage.axes.back().extent, 3);
  group.variants.push_back(
      {"dots", is_narrow || is_dense_along(reducing[0].var).value_or(make_bool(true)), {dots}});
  group.variants.push_back(by_rows);
  return group;
}

}  // namespace stridegen::lower
