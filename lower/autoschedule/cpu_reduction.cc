// Reductions along rows and down columns.
#include <algorithm>

#include "lower/autoschedule/rules.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

// A float sum starts afresh after this many terms in each lane, which bounds its rounding error.
constexpr int64_t block_terms = 512;
// Down a column there is one lane for each total, so 10^8 terms need longer blocks.
constexpr int64_t column_block_terms = 4096;

bool needs_blocks(const Expr& reduction, const Expr& extent, int64_t block) {
  return reduction->reducer == Reducer::sum && is_float(reduction.scalar()) &&
         (as_integer(extent).value_or(INT64_MAX) > block || ranges_of(reduction).size() > 1);
}

LoopNames names_without(const Ranges& ranges, const Var& left_out, size_t first) {
  LoopNames names;
  for (size_t i = first; i < ranges.size(); ++i) {
    if (ranges[i].var != left_out) names.push_back(ranges[i].var->name);
  }
  return names;
}

LoopNames other_reduction_loops(ScheduleWriter& write, const Stage& stage, const Var& left_out) {
  Ranges others = ranges_of(main_reduction(stage));
  std::erase_if(others, [&](const Range& range) { return range.var == left_out; });
  return in_summation_blocks(write, stage, others);
}

// Vectors run along the reduction, with several totals to hide the latency of adding.
void along_rows(Stage& stage, const Range& along, const Capabilities& capabilities,
                size_t fused_axes, bool on_threads) {
  const Expr reduction = main_reduction(stage);
  ScheduleWriter write(stage);
  LoopNames outer = names_without(stage.axes, {}, fused_axes);
  // Rows side by side share what they all read, and keep several streams from memory going.
  const bool joins_rows =
      !outer.empty() && is_rectangular(ranges_of(reduction), variables_of(stage.axes)) &&
      as_integer(stage.axes.back().extent).value_or(4) >= 4 && cost_of(reduction[0]) <= 24 &&
      (on_threads || std::ranges::any_of(find_all(reduction[0], Op::load), [&](const Expr& each) {
         return contains(each, along.var) && !contains(each, stage.axes.back().var);
       }));
  const int natural = natural_lanes(stage, capabilities);
  int64_t lanes = std::min(64, natural * (joins_rows || cost_of(reduction[0]) > 16 ? 2 : 4));
  while (lanes > 2 && as_integer(along.extent).value_or(INT32_MAX) <= lanes / 2) lanes /= 2;

  std::string together;
  std::string in_task;
  if (joins_rows) {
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
  const LoopNames others = other_reduction_loops(write, stage, along.var);
  write.reorder(outer + in_task + others + blocks.outer + vectors.outer + together + vectors.inner);
  if (in_blocks) write.add(Primitive::accumulate, {vectors.outer});
  write.unroll(together);
  write.vectorize(vectors.inner);
  if (on_threads) write.parallel(write.fuse(outer));
}

// Vectors run along the output, whose totals stay in the nearest cache while the rows stream by.
void down_columns(Stage& stage, const Range& along, const Capabilities& capabilities,
                  size_t fused_axes, bool on_threads) {
  const Expr reduction = main_reduction(stage);
  ScheduleWriter write(stage);
  const int natural = natural_lanes(stage, capabilities);
  int64_t lanes = std::min(64, 2 * natural);
  while (lanes > 2 && as_integer(along.extent).value_or(INT32_MAX) <= lanes / 2) lanes /= 2;
  // Narrower strips where there would be too few for the threads.
  const int64_t widest = 8192 / bytes(reduction.scalar());
  const Expr is_few = on_threads && stage.axes.size() == 1
                          ? lt(along.extent, field(Field::context_threads) * widest) &&
                                lt(1, field(Field::context_threads))
                          : make_bool(false);
  const Expr width = select(is_few,
                            select(lt(along.extent, field(Field::context_threads) * (widest / 2)),
                                   widest / 8 / lanes, widest / 2 / lanes),
                            widest / lanes) *
                     lanes;
  const auto strips = write.split(along.var->name, widest, width);
  const auto vectors = write.split(strips.inner, lanes);
  const Range last = ranges_of(reduction).back();
  const bool in_blocks = needs_blocks(reduction, last.extent, column_block_terms);
  const auto blocks = in_blocks ? write.split(last.var->name, column_block_terms)
                                : ScheduleWriter::Split{"", last.var->name};
  const auto rows = write.split(blocks.inner, cost_of(reduction[0]) <= 4   ? 8
                                              : cost_of(reduction[0]) <= 8 ? 4
                                                                           : 1);
  const LoopNames outer = names_without(stage.axes, along.var, fused_axes) + strips.outer;
  const LoopNames others = other_reduction_loops(write, stage, last.var);
  write.reorder(outer + others + blocks.outer + rows.outer + vectors.outer + rows.inner +
                vectors.inner);
  if (in_blocks) write.add(Primitive::accumulate, {rows.outer});
  write.unroll(rows.inner);
  write.vectorize(vectors.inner);
  if (on_threads) write.parallel(write.fuse(outer));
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
  const Facts& facts = context.graph.facts;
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
    if (!is_among(other, loops_of(stage)) || other == dense ||
        !is_rectangular(ranges_of(term.value), variables_of(stage.axes))) {
      continue;
    }
    variants.push_back({"transposed", eq(turned, 1) && ne(strides.back(), 1), along(other)});
    break;
  }
  variants.push_back({"any", make_bool(true), along(dense)});
  return variants;
}

}  // namespace

void schedule_along(Stage& stage, const Var& along, const Capabilities& capabilities,
                    size_t fused_axes, bool on_threads) {
  const auto axis = std::ranges::find(stage.axes, along, &Range::var);
  if (axis != stage.axes.end()) {
    down_columns(stage, *axis, capabilities, fused_axes, on_threads);
    return;
  }
  const Ranges reducing = ranges_of(main_reduction(stage));
  along_rows(stage, *std::ranges::find(reducing, along, &Range::var), capabilities, fused_axes,
             on_threads);
}

void schedule_reduction(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                        size_t fused_axes, bool on_threads) {
  Var along = best_vector_loop(stage, facts);
  for (size_t axis = 0; axis < fused_axes; ++axis) {
    if (along == stage.axes[axis].var) along = ranges_of(main_reduction(stage)).back().var;
  }
  schedule_along(stage, along, capabilities, fused_axes, on_threads);
}

Group reduction_on_cpu(const Stage& stage, const RuleContext& context) {
  Group group = {.rule = Rule::reduction, .variants = by_stride(stage, context)};
  const Facts dense = context.graph.facts.with(context.unit_strides({&stage, 1}, 0));
  if (const auto chunks = in_chunks(stage, dense, context.capabilities)) {
    group.variants.insert(group.variants.begin(), *chunks);
  }
  return group;
}

}  // namespace stridegen::lower
