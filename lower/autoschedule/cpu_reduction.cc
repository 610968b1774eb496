// Contractions, reductions along rows and down columns, and rows fused with their neighbours.
#include <algorithm>

#include "lower/autoschedule/rules.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

// A float sum starts afresh after this many terms in each lane, which bounds its rounding error.
constexpr int64_t block_terms = 512;

bool needs_blocks(const Expr& reduction, const Expr& extent, int64_t block) {
  return reduction->reducer == Reducer::sum && is_float(reduction.scalar()) &&
         (as_integer(extent).value_or(INT64_MAX) > block || ranges_of(reduction).size() > 1);
}

LoopNames names_without(const Ranges& ranges, const Var& left_out, size_t first = 0) {
  LoopNames names;
  for (size_t i = first; i < ranges.size(); ++i) {
    if (ranges[i].var != left_out) names.push_back(ranges[i].var->name);
  }
  return names;
}

// Vectors run along the reduction, with several totals to hide the latency of adding.
void along_rows(Stage& stage, const Range& along, const Capabilities& capabilities,
                size_t shared_axes, bool on_threads) {
  const Expr reduction = main_reduction(stage);
  ScheduleWriter write(stage);
  LoopNames outer = names_without(stage.axes, {}, shared_axes);
  const bool reuses_loads =
      !outer.empty() && is_rectangular(ranges_of(reduction), variables_of(stage.axes)) &&
      as_integer(stage.axes.back().extent).value_or(4) >= 4 && cost_of(reduction[0]) <= 24 &&
      std::ranges::any_of(find_all(reduction[0], Op::load), [&](const Expr& each) {
        // Scattered pages are fetched sooner side by side than one after another.
        return contains(each, along.var) &&
               (!contains(each, stage.axes.back().var) || each->buffer->scope == Scope::paged);
      });
  const int natural = natural_lanes(stage, capabilities);
  int64_t lanes = std::min(64, natural * (reuses_loads || cost_of(reduction[0]) > 16 ? 2 : 4));
  while (lanes > 2 && as_integer(along.extent).value_or(INT32_MAX) <= lanes / 2) lanes /= 2;

  std::string together;
  std::string in_task;
  if (reuses_loads) {
    const auto rows = write.split(outer.back(), 4);
    outer.back() = rows.outer;
    together = rows.inner;
  }
  // Finding a task's place takes a division, so a task has several rows.
  if (on_threads && outer.size() > 1) {
    const auto rows = write.split(outer.back(), 8);
    outer.back() = rows.outer;
    in_task = rows.inner;
  }
  const bool in_blocks = needs_blocks(reduction, along.extent, block_terms * lanes);
  const auto blocks = in_blocks ? write.split(along.var->name, block_terms * lanes)
                                : ScheduleWriter::Split{"", along.var->name};
  const auto vectors = write.split(blocks.inner, lanes);
  write.reorder(outer + in_task + names_without(ranges_of(reduction), along.var) + blocks.outer +
                vectors.outer + together + vectors.inner);
  if (in_blocks) write.add(Primitive::accumulate, {vectors.outer});
  write.unroll(together);
  write.vectorize(vectors.inner);
  if (on_threads) write.parallel(write.fuse(outer));
}

// Vectors run along the output, whose totals stay in the nearest cache while the rows stream by.
void down_columns(Stage& stage, const Range& along, const Capabilities& capabilities,
                  size_t shared_axes, bool on_threads) {
  const Expr reduction = main_reduction(stage);
  ScheduleWriter write(stage);
  const int natural = natural_lanes(stage, capabilities);
  int64_t lanes = std::min(64, 2 * natural);
  while (lanes > 2 && as_integer(along.extent).value_or(INT32_MAX) <= lanes / 2) lanes /= 2;
  const auto strips = write.split(along.var->name, 8192 / bytes(reduction.scalar()));
  const auto vectors = write.split(strips.inner, lanes);
  const Range last = ranges_of(reduction).back();
  const bool in_blocks = needs_blocks(reduction, last.extent, block_terms);
  const auto blocks = in_blocks ? write.split(last.var->name, block_terms)
                                : ScheduleWriter::Split{"", last.var->name};
  const auto rows = write.split(blocks.inner, cost_of(reduction[0]) <= 4   ? 8
                                              : cost_of(reduction[0]) <= 8 ? 4
                                                                           : 1);
  const LoopNames outer = names_without(stage.axes, along.var, shared_axes) + strips.outer;
  write.reorder(outer + names_without(ranges_of(reduction), last.var) + blocks.outer + rows.outer +
                vectors.outer + rows.inner + vectors.inner);
  if (in_blocks) write.add(Primitive::accumulate, {rows.outer});
  write.unroll(rows.inner);
  write.vectorize(vectors.inner);
  if (on_threads) write.parallel(write.fuse(outer));
}

void schedule_along(Stage& stage, const Var& along, const Capabilities& capabilities,
                    size_t shared_axes, bool on_threads) {
  const auto axis = std::ranges::find(stage.axes, along, &Range::var);
  if (axis != stage.axes.end()) {
    down_columns(stage, *axis, capabilities, shared_axes, on_threads);
    return;
  }
  const Ranges reducing = ranges_of(main_reduction(stage));
  along_rows(stage, *std::ranges::find(reducing, along, &Range::var), capabilities, shared_axes,
             on_threads);
}

// A long reduction is cut into chunks whose size depends on the sizes alone: threads share them,
// and the result is the same on any number.
std::optional<Variant> in_chunks(const Stage& stage, const Facts& dense,
                                 const Capabilities& capabilities) {
  constexpr int64_t chunk_terms = 1 << 15;
  const Ranges ranges = ranges_of(main_reduction(stage));
  if (!is_rectangular(ranges, variables_of(stage.axes))) return std::nullopt;
  const Expr inner = product(extents_of({ranges.begin() + 1, ranges.end()}));
  const Expr size = simplify(max(chunk_terms / max(inner, 1), 1), dense);
  std::vector<Stage> stages = factor_reduction(stage, ceil_div(ranges[0].extent, size), size, true);
  // A chunk's range is ragged, so the choice of loop is carried over by name.
  const std::string name = best_vector_loop(stage, dense)->name;
  Ranges loops = ranges_of(main_reduction(stages[0]));
  loops.insert(loops.end(), stages[0].axes.begin() + 1, stages[0].axes.end());
  const auto along =
      std::ranges::find_if(loops, [&](const Range& each) { return each.var->name == name; });
  schedule_along(stages[0], (along != loops.end() ? *along : loops[ranges.size() - 1]).var,
                 capabilities, 0, true);
  schedule_reduction(stages[1], dense, capabilities, 0, false);
  return Variant{
      "long",
      all_positive(extents_of(ranges)) && le(4 * chunk_terms, product(extents_of(ranges))),
      stages,
      {stages[0].target}};
}

std::vector<Variant> by_stride(const Stage& stage, const RuleContext& context) {
  const Facts& facts = context.flow.facts;
  const auto along = [&](const Var& loop) {
    Stage scheduled = stage;
    schedule_along(scheduled, loop, context.capabilities, 0, true);
    return std::vector{scheduled};
  };
  // Only the term's loads matter: the output is written once for many of them.
  Stage term = stage;
  term.value = main_reduction(stage);
  term.target = make_buffer(
      {.name = stage.name, .element = term.value.scalar(), .shape = extents_of(stage.axes)});
  const Expr is_dense = context.unit_strides({&term, 1}, 0);
  const Var dense = best_vector_loop(stage, facts.with(is_dense));
  if (is_true(is_dense)) return {{"", is_dense, along(dense)}};

  std::vector<Variant> variants = {{"dense", is_dense, along(dense)}};
  // The loop with the most to gain if the largest operand turns out to be transposed.
  for (const Expr& access : find_all(term.value, Op::load)) {
    const Exprs& strides = access->buffer->strides;
    if (strides.size() < 2 || !context.is_free_stride(strides.back()) || !contains(access, dense))
      continue;
    const Expr& turned = strides[strides.size() - 2];
    const Expr& other = access[strides.size() - 2];
    if (other.op() != Op::variable || other == dense ||
        !is_rectangular(ranges_of(term.value), variables_of(stage.axes))) {
      continue;
    }
    variants.push_back({"transposed", eq(turned, 1) && ne(strides.back(), 1), along(other)});
    break;
  }
  variants.push_back({"any", make_bool(true), along(dense)});
  return variants;
}

struct Tiling {
  int64_t rows = 6;     // of the tile in registers
  int64_t columns = 0;  // of the same
  int64_t block_rows = 0;
  int64_t block_columns = 0;
  int64_t depth = 0;  // of a panel, along the last reduction loop
};

// The left panel stays in the first cache and the right block in the second.
Tiling tiling_for(const Stage& stage, int64_t taps, const Capabilities& capabilities) {
  const Expr reduction = main_reduction(stage);
  const int size = bytes(reduction.scalar());
  const int lanes = std::max(1, capabilities.vector_bytes / size);
  Tiling tiling = {.columns = std::min(64, lanes * (capabilities.vector_registers >= 32 ? 4 : 2))};
  // Without a fused multiply-add each product needs a register of its own.
  if (!capabilities.has_fma || !is_float(reduction.scalar())) tiling.rows = 4;
  while (tiling.columns > 2 &&
         as_integer(stage.axes.back().extent).value_or(INT32_MAX) <= tiling.columns / 2) {
    tiling.columns /= 2;
  }
  tiling.depth = taps == 1 ? 256 : std::max<int64_t>(16, 576 / taps / 16 * 16);
  constexpr int64_t block_bytes = 288 << 10;
  tiling.block_columns = std::max<int64_t>(1, block_bytes / (taps * tiling.depth * size) / 64) * 64;
  tiling.block_rows = 264;
  return tiling;
}

Stage with_packed_panels(Stage stage, const Contraction& contraction,
                         const Capabilities& capabilities) {
  const Ranges reducing = ranges_of(main_reduction(stage));
  constexpr int64_t most_taps = 49;
  int64_t taps = 1;
  LoopNames outer_reducing;
  LoopNames in_panel;
  for (size_t i = 0; i + 1 < reducing.size(); ++i) {
    const Wide extent = as_integer(reducing[i].extent).value_or(INT32_MAX);
    const bool fits = extent >= 1 && extent * taps <= most_taps;
    (fits ? in_panel : outer_reducing).push_back(reducing[i].var->name);
    if (fits) taps *= static_cast<int64_t>(extent);
  }
  const Tiling tiling = tiling_for(stage, taps, capabilities);

  ScheduleWriter write(stage);
  const std::string column = stage.axes.back().var->name;
  write.reorder(names_of(contraction.others) + names_of(contraction.rows) + column);
  const auto row_blocks = write.split(write.fuse(names_of(contraction.rows)), tiling.block_rows);
  const auto rows = write.split(row_blocks.inner, tiling.rows);
  const auto column_blocks = write.split(column, tiling.block_columns);
  const auto columns = write.split(column_blocks.inner, tiling.columns);
  const auto panels = write.split(reducing.back().var->name, tiling.depth);
  const LoopNames tasks = names_of(contraction.others) + column_blocks.outer + row_blocks.outer;
  const LoopNames depth = in_panel + panels.inner;
  write.reorder(tasks + outer_reducing + panels.outer + rows.outer + columns.outer + depth +
                rows.inner + columns.inner);
  write.parallel(write.fuse(tasks));
  write.add(Primitive::accumulate, {depth[0]});
  write.add(Primitive::pack, {contraction.right_is_first ? "left" : "right", panels.outer});
  write.add(Primitive::pack,
            {contraction.right_is_first ? "right" : "left", rows.outer, rows.inner});
  write.unroll(rows.inner);
  write.vectorize(columns.inner);
  return stage;
}

// Copies a transposed input a block of rows at a time, so that each row's passes read it densely.
std::optional<Variant> with_turned_input(const Rows& rows, const RuleContext& context) {
  const size_t rank = rows.shared_axes + 1;
  std::vector<Stage> stages = rows.stages;
  Buffer input;
  for (const Stage& stage : stages) {
    for (const Expr& access : loads_of(stage)) {
      const Buffer& buffer = access->buffer;
      if (!input && buffer->rank() == rank && context.is_free_stride(buffer->strides.back()))
        input = buffer;
    }
  }
  if (!input) return std::nullopt;
  for (const Stage& stage : stages) {
    if (may_share_memory(stage.target, input)) return std::nullopt;
    for (const Expr& access : loads_of(stage)) {
      for (size_t axis = 0; access->buffer == input && axis < rows.shared_axes; ++axis) {
        if (access[axis] != stage.axes[axis].var || input->shape[axis] != stage.axes[axis].extent)
          return std::nullopt;
      }
    }
  }
  Ranges axes;
  for (const Expr& extent : input->shape)
    axes.push_back({make_var(fmt::format("i{}", axes.size())), extent});
  Stage copy = make_temporary_stage(input->name + "_rows", axes, load(input, variables_of(axes)),
                                    stages[0].span);
  for (Stage& stage : stages) {
    stage.value = rewrite_up(stage.value, [&](const Expr& node) {
      return node.op() == Op::load && node->buffer == input
                 ? load(copy.target, indices_of(node), predicate_of(node))
                 : node;
    });
  }
  const int side = transpose_side(input->element, context.capabilities);
  const int block = std::max(side, 64 / bytes(input->element));
  ScheduleWriter turn(copy);
  const auto across = turn.split(copy.axes[rank - 2].var->name, side);
  const auto along = turn.split(copy.axes[rank - 1].var->name, side);
  turn.reorder({along.outer, across.outer, across.inner, along.inner});
  turn.add(Primitive::transpose, {across.inner});
  turn.vectorize(along.inner);

  for (Stage& stage : stages)
    vectorize_alone(stage, context.flow.facts, context.capabilities, rows.shared_axes);
  ScheduleWriter write(stages.back());
  LoopNames shared = names_of(stages.back().axes);
  shared.resize(rows.shared_axes);
  const auto blocks = write.split(shared.back(), block);
  shared.back() = blocks.outer;
  const std::string task = write.fuse(shared);
  write.parallel(task);
  attach_rows(stages, rows.shared_axes, blocks.inner);
  copy.shared_axes = rows.shared_axes;
  turn.add(Primitive::compute_at, {stages.back().name, task});
  stages.insert(stages.begin(), copy);
  // Past this length a block of rows would leave the cache before it is used.
  constexpr int64_t longest_row = 1 << 14;
  return Variant{"transposed",
                 eq(input->strides[rank - 2], 1) && ne(input->strides[rank - 1], 1) &&
                     le(side, input->shape[rank - 2]) && le(input->shape[rank - 1], longest_row),
                 stages};
}

}  // namespace

void schedule_reduction(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                        size_t shared_axes, bool on_threads) {
  Var along = best_vector_loop(stage, facts);
  for (size_t axis = 0; axis < shared_axes; ++axis) {
    if (along == stage.axes[axis].var) along = ranges_of(main_reduction(stage)).back().var;
  }
  schedule_along(stage, along, capabilities, shared_axes, on_threads);
}

Group reduction_on_cpu(const Stage& stage, const RuleContext& context) {
  Group group = {.rule = "reduction", .variants = by_stride(stage, context)};
  const Facts dense = context.flow.facts.with(context.unit_strides({&stage, 1}, 0));
  if (const auto chunks = in_chunks(stage, dense, context.capabilities)) {
    group.variants.insert(group.variants.begin(), *chunks);
  }
  return group;
}

std::optional<Group> contraction_on_cpu(const Stage& stage, const RuleContext& context) {
  const auto contraction = as_contraction(stage.axes, main_reduction(stage));
  if (!contraction || !is_true(stage.predicate)) return std::nullopt;
  // With fewer rows or columns, a panel would not be used often enough to pay for packing it.
  const Expr is_wide =
      le(3, product(extents_of(contraction->rows))) && le(3, stage.axes.back().extent);
  Group group = {
      .rule = "contraction",
      .variants = {
          {"packed", is_wide, {with_packed_panels(stage, *contraction, context.capabilities)}}}};
  const Ranges reducing = ranges_of(main_reduction(stage));
  if (reducing.size() > 1) {
    group.variants[0].condition = make_bool(true);
    return group;
  }
  // Thin products: along the depth where both factors are dense that way, else along the columns.
  const Facts inside = context.flow.facts.with(stage.axes).with(reducing);
  const Expr right = main_reduction(stage)[0][contraction->right_is_first ? 0 : 1];
  const auto stride = stride_of(find_all(right, Op::load)[0], reducing[0].var, inside);
  Stage dots = stage;
  Stage columns = stage;
  schedule_along(dots, reducing[0].var, context.capabilities, 0, true);
  schedule_along(columns, stage.axes.back().var, context.capabilities, 0, true);
  const Expr is_narrow = lt(stage.axes.back().extent, 3);
  group.variants.push_back(
      {"dots", stride ? is_narrow || eq(*stride, 1) : make_bool(true), {dots}});
  group.variants.push_back({"rows", make_bool(true), {columns}});
  return group;
}

std::optional<Match> rows_on_cpu(const RuleContext& context, size_t first) {
  const auto rows = find_rows(context, first);
  if (!rows) return std::nullopt;
  const Expr is_dense = context.unit_strides(rows->stages, 0);
  std::vector<Stage> stages = rows->stages;
  for (Stage& stage : stages) {
    vectorize_alone(stage, context.flow.facts.with(is_dense), context.capabilities,
                    rows->shared_axes);
  }
  ScheduleWriter write(stages.back());
  LoopNames shared = names_of(stages.back().axes);
  shared.resize(rows->shared_axes);
  const std::string row = write.fuse(shared);
  write.parallel(row);
  attach_rows(stages, rows->shared_axes, row);

  Group group = {.rule = "rows",
                 .variants = {{is_true(is_dense) ? "" : "dense", is_dense, stages}}};
  if (const auto turned = with_turned_input(*rows, context)) group.variants.push_back(*turned);
  group.variants.push_back({"any", make_bool(true), stages});
  return Match{group, stages.size()};
}

}  // namespace stridegen::lower
