// Schedules for real GPUs: neighbouring threads touch neighbouring elements, workgroups share tiles
// and reductions, and no thread runs a long loop.
#include <algorithm>

#include "lower/autoschedule/rules.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

// What every Vulkan 1.1 device offers is 128; all that matter offer this.
constexpr int64_t group_threads = 256;
// The most terms for one thread. Longer loops stall a GPU's watchdog, and lose a sum's accuracy.
constexpr int64_t thread_terms = 2048;

constexpr int quad = 4;
constexpr int64_t turned_side = 32;   // of a transposing tile
constexpr int64_t product_side = 64;  // of a workgroup's part of a contraction
constexpr int64_t panel_depth = 16;

// One thread for each element, or for each `lanes` of them.
Stage flat(Stage stage, int lanes = 1) {
  ScheduleWriter write(stage);
  LoopNames loops;
  LoopNames serial;
  for (const Range& axis : stage.axes)
    (is_among(axis.var, stage.ordered) ? serial : loops).push_back(axis.var->name);
  std::string vector;
  if (stage.target->channels > 1) {
    vector = loops.back();
    loops.pop_back();
  } else if (lanes > 1) {
    const auto vectors = write.split(loops.back(), lanes);
    loops.back() = vectors.outer;
    vector = vectors.inner;
  }
  write.reorder(loops + serial + vector);
  write.vectorize(vector);
  if (loops.empty()) return stage;
  const auto groups = write.split(write.fuse(loops), group_threads);
  write.bind(groups.outer, LoopKind::block_x);
  write.bind(groups.inner, LoopKind::thread_x);
  return stage;
}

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

// The condition under which the stage's accesses along this loop can move four 32-bit elements as
// one: they are dense, and every row of them starts on a multiple of four.
Expr moves_quads(const Stage& stage, const Range& along, const Facts& facts) try {
  Ranges loops = stage.axes;
  const Expr reduction = main_reduction(stage);
  for (const Range& range : reduction.defined() ? ranges_of(reduction) : Ranges())
    loops.push_back(range);
  if (!is_rectangular(loops, {}) || stage.kind != Stage::Kind::define) return make_bool(false);
  Expr all = eq(along.extent % quad, 0);
  for (const Expr& access : accesses_of(stage)) {
    if (!contains(access, along.var)) continue;
    const Expr address = simplify(address_of(access->buffer, indices_of(access)), facts);
    const auto stride = stride_along(address, along.var);
    if (!stride || !(is_integer(*stride, 1) || stride->op() == Op::variable) ||
        address->reads_memory || bytes(access.scalar()) != 4 ||
        access->buffer->scope != Scope::global) {
      return make_bool(false);
    }
    all = all && eq(*stride, 1);
    const Polynomial start = Polynomial::of(substitute(address, {{along.var, 0}}));
    for (Polynomial::Term term : start.terms()) {
      std::erase_if(term.atoms,
                    [&](const Expr& atom) { return contains_any(atom, variables_of(loops)); });
      all = all && eq(Polynomial({term}).to_expr() % quad, 0);
    }
  }
  return simplify(all, facts);
} catch (const TooComplex&) {
  return make_bool(false);
}

Group elementwise(const Stage& original, const RuleContext& context) {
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
      const Expr is_whole = eq(rows % turned_side, 0) && eq(columns % turned_side, 0);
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
    group.variants.push_back(
        {"quads", is_line && moves_quads(line, line.axes.back(), facts), {flat(line, quad)}});
  }
  if (rank >= 2 && stage.target->channels == 1) {
    const Expr fills_tiles = le(4, stage.axes[rank - 2].extent) && le(48, stage.axes.back().extent);
    group.variants.push_back({"tiled", fills_tiles, {tiled(stage, {})}});
  }
  group.variants.push_back({"", make_bool(true), {flat(stage)}});
  return group;
}

// ---- Reductions ----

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
          {by_groups ? group_for_each(stages[0]) : flat(stages[0]), group_for_each(stages[1])},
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

Group reduction(const Stage& stage, const RuleContext& context) {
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
  group.variants.push_back({"", make_bool(true), {flat(stage)}});
  return group;
}

// ---- Scans and updates ----

// The entry point launches a long scan in stretches.
Group scan(Stage stage) {
  constexpr int64_t stretch = 4 * thread_terms;
  Range& axis = *std::ranges::find(stage.axes, stage.ordered[0], &Range::var);
  const Range launches = {make_var("stretch"), ceil_div(axis.extent, stretch)};
  const Expr start = launches.var * stretch;
  axis.extent = min(stretch, axis.extent - start);
  const Substitution shifted = {{axis.var, start + axis.var}};
  stage = map_expressions(stage, [&](const Expr& expr) { return substitute(expr, shifted); });
  return {.rule = "scan", .variants = {{.stages = {flat(stage)}, .host_loops = {launches}}}};
}

// 64-bit atomics are not on every device, so such sums go one point at a time along a single axis.
Group one_at_a_time(Stage stage) {
  const auto is_ordered = [&](const Range& axis) { return is_among(axis.var, stage.ordered); };
  const Expr has_points = all_positive(extents_of(stage.axes));
  Range all = {make_var("point"), 1};
  Substitution parts;
  for (const Range& axis : stage.axes) {
    if (!is_ordered(axis)) continue;
    parts[axis.var] = all.var / all.extent % axis.extent;
    all.extent = all.extent * axis.extent;
  }
  std::erase_if(stage.axes, is_ordered);
  stage.axes.push_back(all);
  stage.ordered = {all.var};
  stage = map_expressions(stage, [&](const Expr& expr) { return substitute(expr, parts); });
  Group group = scan(with_distinct_loop_names(stage));
  group.condition = has_points;
  return group;
}

// Each point bids its rank for its element, and only the highest bidder writes.
Group last_one_wins(Stage stage, const RuleContext& context) {
  const Buffer bids = make_buffer({.name = stage.name + "_bids",
                                   .element = Scalar::u32,
                                   .shape = stage.target->shape,
                                   .align_bytes = 64});
  Expr rank = 0;
  Expr count = 1;
  for (const Range& axis : stage.axes) {
    if (!is_among(axis.var, stage.ordered)) continue;
    rank = rank * axis.extent + axis.var;
    count = count * axis.extent;
  }
  stage.ordered.clear();
  Stage clear = stage;
  clear.name = bids->name;
  clear.target = bids;
  clear.value = make_int(0, Scalar::u32);
  clear.mode = StoreMode::atomic_min;
  Stage bid = clear;
  bid.value = cast(Scalar::u32, rank);
  bid.mode = StoreMode::atomic_max;
  stage.predicate = eq(load(bids, stage.indices), bid.value);
  const Check fits = {le(count, int64_t{INT32_MAX}),
                      Status::limit,
                      context.flow.signature.name + ": an update of " + stage.name +
                          " has {} points that may collide, and a device's limit is 2^31 - 1",
                      {count}};
  return {.rule = "update",
          .condition = all_positive(extents_of(stage.axes)),
          .prologue = fits,
          .variants = {{.stages = {flat(clear), flat(bid), flat(stage)}, .temporaries = {bids}}}};
}

}  // namespace

Group stage_on_gpu(const Stage& stage, const RuleContext& context) {
  if (stage.kind == Stage::Kind::scan) return scan(stage);
  if (main_reduction(stage).defined()) return reduction(stage, context);
  if (stage.ordered.empty()) return elementwise(stage, context);
  if (stage.kind == Stage::Kind::assign) return last_one_wins(stage, context);
  if (bits(stage.target->element) == 64) return one_at_a_time(stage);
  Stage atomic = stage;
  atomic.ordered.clear();
  atomic.mode = StoreMode::atomic_add;
  return elementwise(atomic, context);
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
