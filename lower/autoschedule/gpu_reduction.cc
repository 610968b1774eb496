// Reductions, contractions and rows of them, on a device.
#include "lower/autoschedule/gpu_loops.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

constexpr int64_t product_side = 64;  // of a workgroup's part of a contraction
constexpr int64_t panel_depth = 16;

// A workgroup takes `group_threads` turns of the loop at a time, with `lanes` of them in a thread.
void share_loop(ScheduleWriter& write, std::string loop, int lanes) {
  if (lanes > 1) {
    const auto vectors = write.split(loop, lanes);
    write.vectorize(vectors.inner);
    loop = vectors.outer;
  }
  write.bind(write.split(loop, group_threads / lanes).inner, LoopKind::thread_x);
}

void share_reduction(Stage& stage, int lanes = 1) {
  ScheduleWriter write(stage);
  const Ranges reducing = ranges_of(main_reduction(stage));
  share_loop(
      write,
      is_rectangular(reducing, {}) ? write.fuse(names_of(reducing)) : reducing.back().var->name,
      lanes);
}

Expr reduces_quads(const Stage& stage, const Facts& facts) {
  const Ranges reducing = ranges_of(main_reduction(stage));
  return reducing.size() == 1 ? moves_quads(stage, reducing[0], facts) : make_bool(false);
}

Stage group_for_each(Stage stage, int lanes = 1) {
  ScheduleWriter write(stage);
  write.bind(write.fuse(names_of(stage.axes)), LoopKind::block_x);
  share_reduction(stage, lanes);
  return stage;
}

// All the reduction's loops as one, so that it can be cut anywhere.
Stage with_one_reduction_loop(Stage stage) {
  const Expr reduction = main_reduction(stage);
  const Ranges ranges = ranges_of(reduction);
  if (ranges.size() == 1 || !is_rectangular(ranges, {})) return stage;
  const Range whole = {
      make_var(ranges[0].var->name),
      product(map_each(extents_of(ranges), [](const Expr& e) { return max(e, 0); }))};
  Substitution parts;
  Expr left = whole.var;
  for (size_t i = ranges.size(); i-- > 0; left = left / ranges[i].extent) {
    parts[ranges[i].var] = i == 0 ? left : left % ranges[i].extent;
  }
  stage.value = substitute(
      stage.value,
      {{reduction, reduce(reduction->reducer, {whole}, substitute(reduction[0], parts))}});
  return stage;
}

// Two stages: many chunks, each by a workgroup or by a thread, then a workgroup for each result.
Variant in_chunks(const Stage& given, const Expr& terms, bool by_groups, const Expr& condition) {
  const Stage stage = with_one_reduction_loop(given);
  const Ranges ranges = ranges_of(main_reduction(stage));
  const Expr longest = interval_of(ranges[0].extent, intervals_of(stage.axes)).high;
  const int64_t least = by_groups ? 32 * group_threads : 256;
  const Expr chunks =
      max(min(min(ceil_div(terms, least), longest), thread_terms * group_threads), 1);
  std::vector<Stage> stages =
      factor_reduction(stage, chunks, ceil_div(longest, chunks), !by_groups);
  return {by_groups ? "long" : "long_columns",
          condition,
          {by_groups ? group_for_each(stages[0]) : thread_for_each(stages[0]),
           group_for_each(stages[1])},
          {stages[0].target}};
}

// Each thread holds 4 x 4 results, a row or a column apart by the workgroup's side, so that
// neighbouring threads read neighbouring words of the tiles.
Stage with_shared_tiles(Stage stage, const Contraction& contraction, bool is_whole) {
  constexpr int64_t side = product_side / 4;
  const Expr reduction = main_reduction(stage);
  const Ranges reducing = ranges_of(reduction);
  ScheduleWriter write(stage);
  const std::string column = stage.axes.back().var->name;
  write.reorder(names_of(contraction.others) + names_of(contraction.rows) + column);
  const auto row_blocks = write.split(write.fuse(names_of(contraction.rows)), product_side);
  const auto rows = write.split(row_blocks.inner, side);
  const auto column_blocks = write.split(column, product_side);
  const auto columns = write.split(column_blocks.inner, side);
  const auto panels = write.split(write.fuse(names_of(reducing)),
                                  bytes(reduction.scalar()) > 4 ? panel_depth / 2 : panel_depth);
  write.bind(write.fuse(names_of(contraction.others)), LoopKind::block_z);
  write.reorder({row_blocks.outer, column_blocks.outer, rows.inner, columns.inner, panels.outer,
                 panels.inner, rows.outer, columns.outer});
  write.bind(row_blocks.outer, LoopKind::block_y);
  write.bind(column_blocks.outer, LoopKind::block_x);
  write.bind(rows.inner, LoopKind::thread_y);
  write.bind(columns.inner, LoopKind::thread_x);
  if (is_whole) write.unroll(panels.inner);
  write.unroll(rows.outer);
  write.unroll(columns.outer);
  write.add(Primitive::pack, {contraction.right_is_first ? "right" : "left", panels.outer,
                              panels.inner, rows.outer, rows.inner});
  write.add(Primitive::pack, {contraction.right_is_first ? "left" : "right", panels.outer,
                              panels.inner, columns.outer, columns.inner});
  return stage;
}

}  // namespace

Group reduction_on_gpu(const Stage& stage, const RuleContext& context) {
  Group group = {.rule = "reduction"};
  const Facts& facts = context.flow.facts;
  const Expr bound = most_terms(stage);
  if (!bound.defined()) {
    group.variants.push_back({"", make_bool(true), {group_for_each(stage)}});
    return group;
  }
  const Expr terms = simplify(bound, facts);
  const Expr outputs = product(extents_of(stage.axes));
  if (const auto contraction = as_contraction(stage.axes, main_reduction(stage));
      contraction && is_true(stage.predicate)) {
    group.rule = "contraction";
    const Expr is_wide =
        le(8, product(extents_of(contraction->rows))) && le(8, stage.axes.back().extent);
    const Expr fits = is_wide && le(terms, 16 * thread_terms);
    const Expr is_whole =
        eq(product(extents_of(contraction->rows)) % product_side, 0) &&
        eq(stage.axes.back().extent % product_side, 0) && lt(0, terms) &&
        eq(simplify(terms, facts.with(all_positive(extents_of(ranges_of(main_reduction(stage)))))) %
               panel_depth,
           0);
    group.variants.push_back({"tiled_whole",
                              fits && is_whole && context.unit_strides({&stage, 1}, 0),
                              {with_shared_tiles(stage, *contraction, true)}});
    group.variants.push_back({"tiled", fits, {with_shared_tiles(stage, *contraction, false)}});
  }
  // Threads go where the loads are dense: along the reduction, or along the output.
  const auto runs_along_terms = [&](const Expr& assumed) {
    return !is_among(best_vector_loop(stage, facts.with(assumed)), variables_of(stage.axes));
  };
  const Expr is_turned =
      context.unit_strides({&stage, 1}, 1) && !context.unit_strides({&stage, 1}, 0);
  Expr by_groups = make_bool(runs_along_terms(context.unit_strides({&stage, 1}, 0)));
  if (!is_false(is_turned) &&
      runs_along_terms(context.unit_strides({&stage, 1}, 1)) != is_true(by_groups)) {
    by_groups = is_true(by_groups) ? !is_turned : is_turned;
  }
  if (!is_true(by_groups)) by_groups = by_groups || lt(outputs, 32);
  const Expr is_long = lt(thread_terms * group_threads, terms) ||
                       (lt(outputs, 32) && lt(128 * group_threads, terms));
  group.variants.push_back(in_chunks(stage, terms, true, by_groups && is_long));
  group.variants.push_back({"group_quads",
                            by_groups && le(64, terms) && reduces_quads(stage, facts),
                            {group_for_each(stage, quad)}});
  group.variants.push_back({"groups", by_groups && le(64, terms), {group_for_each(stage)}});
  if (!is_true(by_groups))
    group.variants.push_back(in_chunks(stage, terms, false, lt(thread_terms, terms)));
  group.variants.push_back({"", make_bool(true), {thread_for_each(stage)}});
  return group;
}

std::optional<Match> rows_on_gpu(const RuleContext& context, size_t first) {
  const auto rows = find_rows(context, first);
  if (!rows) return std::nullopt;
  // A workgroup holds one value for each earlier stage, and goes along the last one's row.
  const size_t shared_axes = rows->shared_axes;
  const auto inner_axes = [&](const Stage& stage) {
    return Ranges(stage.axes.begin() + static_cast<ptrdiff_t>(shared_axes), stage.axes.end());
  };
  const Facts& facts = context.flow.facts;
  Expr fits = context.unit_strides(rows->stages, 0);
  Expr in_quads = make_bool(true);
  for (const Stage& stage : rows->stages) {
    const bool is_last = &stage == &rows->stages.back();
    const bool reduces = main_reduction(stage).defined();
    const Ranges inner = inner_axes(stage);
    if (reduces != inner.empty() || (!is_last && (stage.is_pinned || !reduces)))
      return std::nullopt;
    const Expr length = reduces ? most_terms(stage) : product(extents_of(inner));
    if (!length.defined()) return std::nullopt;
    fits = fits && le(64, length) && le(length, 128 * group_threads);
    in_quads = in_quads && (reduces             ? reduces_quads(stage, facts)
                            : inner.size() == 1 ? moves_quads(stage, inner[0], facts)
                                                : make_bool(false));
  }
  const auto with_lanes = [&](int lanes) {
    std::vector<Stage> stages = rows->stages;
    for (Stage& stage : stages) {
      ScheduleWriter write(stage);
      main_reduction(stage).defined()
          ? share_reduction(stage, lanes)
          : share_loop(write, write.fuse(names_of(inner_axes(stage))), lanes);
    }
    ScheduleWriter write(stages.back());
    LoopNames shared = names_of(stages.back().axes);
    shared.resize(shared_axes);
    const std::string row = write.fuse(shared);
    write.bind(row, LoopKind::block_x);
    attach_rows(stages, shared_axes, row);
    return stages;
  };
  const Group group = {.rule = "rows",
                       .variants = {{"row_quads", fits && in_quads, with_lanes(quad)},
                                    {"rows", fits, with_lanes(1)}}};
  return Match{group, rows->stages.size(), true};
}

}  // namespace stridegen::lower
