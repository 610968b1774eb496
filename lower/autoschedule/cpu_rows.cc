// Stages that run one row at a time, which stays in the cache between their passes.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The loads that go along the stage's own row.
Exprs rows_read_by(const Stage& stage) {
  Exprs rows = loads_of(stage);
  std::erase_if(rows, [&](const Expr& each) { return indices_of(each) != loops_of(stage); });
  return rows;
}

// Gives each stage a schedule for running inside another's loops, and siblings a common one.
void schedule_attached(std::span<Stage> stages, const Facts& facts,
                       const Capabilities& capabilities, size_t fused_axes) {
  while (!stages.empty()) {
    const std::span<Stage> siblings = siblings_at(stages);
    if (siblings.size() > 1) {
      tile_attached_siblings(siblings, facts, capabilities, fused_axes);
    } else {
      vectorize_attached(siblings[0], facts, capabilities, fused_axes);
    }
    stages = stages.subspan(siblings.size());
  }
}

// Only a row's first pass would wait for memory, so the costliest later one fetches a later row.
void add_prefetches(std::vector<Stage>& stages, size_t fused_axes, int64_t ahead,
                    const RuleContext& context) {
  std::vector<Stage*> passes;
  for (Stage& stage : stages) {
    if (loops_of(stage).size() == fused_axes + 1 && !stage.joins_previous) passes.push_back(&stage);
  }
  if (passes.size() < 2) return;
  Stage& busiest = **std::ranges::max_element(
      std::span(passes).subspan(1), {}, [](const Stage* each) { return cost_of(each->value); });
  const Exprs rows = rows_read_by(*passes[0]);
  // If a cache line takes several registers, a cheap pass has no time to spare for fetching several
  // rows.
  if (rows.size() > 1 && cost_of(busiest.value) < 20 &&
      context.capabilities.vector_bytes < cache_line)
    return;
  for (const Expr& each : rows) {
    if (std::ranges::count(context.graph.temporaries, each->buffer) == 0) {
      ScheduleWriter(busiest).prefetch(element_ahead(busiest, each->buffer, ahead), ahead);
    }
  }
}

// A pass must wait for the last one's total. With a few rows in each pass, another's work fills
// that gap, as long as they all stay in the first cache.
int64_t rows_in_a_pass(const std::vector<Stage>& stages) {
  const bool computes_much =
      std::ranges::any_of(stages, [](const Stage& each) { return cost_of(each.value) >= 20; });
  return computes_much && rows_read_by(stages.front()).size() <= 1 ? 2 : 1;
}

void stream_large_output(Stage& last, const Capabilities& capabilities) {
  if (main_reduction(last).defined()) return;
  const Expr streams = is_worth_streaming(last, min_streamed_bytes, capabilities) &&
                       has_rows_to_stream(last, capabilities);
  if (!is_false(streams)) ScheduleWriter(last).stream(streams);
}

// A divider works beside the other units, but only if one loop has work for both.
bool ends_in_division(const std::vector<Stage>& stages, size_t fused_axes) {
  const Stage& last = stages.back();
  if (main_reduction(last).defined() || last.axes.size() == fused_axes) return false;
  const bool divides = std::ranges::any_of(find_all(last.value, Op::div), [&](const Expr& each) {
    return is_float(each.scalar()) && contains(each, last.axes.back().var);
  });
  const auto source = std::ranges::find_if(
      stages, [&](const Stage& each) { return reads(Step(last), each.target); });
  return divides && source != stages.end() && !source->is_materialized &&
         !main_reduction(*source).defined() && source->axes.size() == last.axes.size();
}

// A task's last turn overlaps with nothing, so tasks are long wherever each thread still has a few.
Variant overlapped(std::vector<Stage> stages, size_t fused_axes, const LoopId& turn) {
  constexpr int64_t max_turns = 32;
  Exprs rows = extents_of(stages.back().axes);
  rows.resize(fused_axes);
  const Expr threads = field(Field::context_threads);
  const Var turns = make_var("turns");
  const Let choice = {turns, select(eq(threads, 1) || le(8 * max_turns * threads, product(rows)),
                                    max_turns, select(le(32 * threads, product(rows)), 4, 1))};
  ScheduleWriter write(stages.back());
  const auto tasks = write.split(turn, max_turns, max(turns, 1));
  write.parallel(tasks.outer);
  write.overlap(tasks.inner);
  attach_rows(stages, fused_axes, tasks.inner);
  return {.stages = stages, .prologue = choice};
}

// Copies a transposed input a block of rows at a time, so that each row's passes read it densely.
std::optional<Variant> with_turned_input(const Rows& rows, const RuleContext& context) {
  const size_t rank = rows.fused_axes + 1;
  std::vector<Stage> stages = rows.stages;
  Buffer input;
  for (const Stage& stage : stages) {
    for (const Expr& access : loads_of(stage)) {
      const Buffer& buffer = access->buffer;
      if (!input && buffer->rank() == rank && context.views.is_free(buffer->strides.back()))
        input = buffer;
    }
  }
  if (!input) return std::nullopt;
  for (const Stage& stage : stages) {
    if (may_share_memory(stage.target, input)) return std::nullopt;
    for (const Expr& access : loads_of(stage)) {
      for (size_t axis = 0; access->buffer == input && axis < rows.fused_axes; ++axis) {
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
  for (Stage& stage : stages) stage.value = redirect_loads(stage.value, input, copy.target);
  const int side = transpose_side(input->element, context.capabilities);
  const int block = 4 * cache_line / bytes(input->element);
  ScheduleWriter turn(copy);
  const auto across = turn.split(copy.axes[rank - 2].var, side);
  const auto along = turn.split(copy.axes[rank - 1].var, side);
  turn.reorder({along.outer, across.outer, across.inner, along.inner});
  turn.transpose(across.inner);
  turn.vectorize(along.inner);
  const Var& column = copy.axes.back().var;
  turn.prefetch(substitute(copy.value, {{column, column + side}}), side);

  schedule_attached(stages, context.graph.facts, context.capabilities, rows.fused_axes);
  ScheduleWriter write(stages.back());
  LoopList shared = ids_of(stages.back().axes);
  shared.resize(rows.fused_axes);
  const auto blocks = write.split(shared.back(), block);
  shared.back() = blocks.outer;
  const LoopId task = write.fuse(shared);
  write.parallel(task);
  const LoopId pass = write.split(blocks.inner, rows_in_a_pass(stages)).outer;
  if (ends_in_division(stages, rows.fused_axes)) write.overlap(pass);
  attach_rows(stages, rows.fused_axes, pass);
  copy.fused_axes = rows.fused_axes;
  turn.compute_at(stages.back(), task);
  stages.insert(stages.begin(), copy);
  // Past this length a block of rows would leave the cache before it is used.
  constexpr int64_t longest_row = 1 << 14;
  return Variant{"transposed",
                 eq(input->strides[rank - 2], 1) && ne(input->strides[rank - 1], 1) &&
                     le(side, input->shape[rank - 2]) && le(input->shape[rank - 1], longest_row),
                 stages};
}

Expr row_length(const Stage& stage, size_t fused_axes) {
  return product(
      extents_of({stage.axes.begin() + static_cast<ptrdiff_t>(fused_axes), stage.axes.end()}));
}

// Whether the last stage reduces a row of the results of the one before, as when the blocks of a
// quantised product are scaled and added.
bool reduces_partial_results(const std::vector<Stage>& stages, size_t fused_axes,
                             const Facts& facts) {
  const Stage& last = stages.back();
  const Stage& before = stages[stages.size() - 2];
  const Expr reduction = main_reduction(last);
  return reduction.defined() && last.axes.size() == fused_axes &&
         main_reduction(before).defined() && before.axes.size() == fused_axes + 1 &&
         best_vector_loop(last, facts) == ranges_of(reduction).back().var;
}

// Such rows are short, so both stages take a block of them at a time, and share what the rows have
// in common. Returns the loop over the blocks.
LoopId in_blocks_of_rows(std::vector<Stage>& stages, size_t fused_axes, const Facts& facts,
                         const Capabilities& capabilities) {
  constexpr int block_rows = 16;
  Stage& last = stages.back();
  const Expr length = row_length(stages[stages.size() - 2], fused_axes);
  LoopId blocks = ScheduleWriter(last).split_off_blocks(last.axes.back().var, block_rows,
                                                        select(le(length, 1024), block_rows, 4));
  tile_attached(last, facts, capabilities, fused_axes - 1);
  return blocks;
}

// For rows so short that the work around each would outweigh its elements. Every stage takes a
// block of rows at a time, and a reduction combines the lanes of several rows together.
std::optional<Variant> short_rows_variant(std::vector<Stage> stages, size_t fused_axes,
                                          const Expr& is_dense, const RuleContext& context) {
  // If only reductions go along the rows, combining their lanes matters for longer ones too.
  const bool only_reduces = std::ranges::all_of(
      stages, [&](const Stage& each) { return each.axes.size() == fused_axes; });
  const int64_t block_rows = only_reduces ? 16 : 64;
  const Capabilities& capabilities = context.capabilities;
  const int natural = natural_lanes(stages.back(), capabilities);
  Expr is_short = is_dense;
  for (const Stage& stage : stages) {
    const Ranges loops = all_ranges(stage);
    if (loops.size() > fused_axes + 1 || !is_rectangular(loops, {})) return std::nullopt;
    if (loops.size() == fused_axes) continue;
    // A length that is known needs no variant for longer rows, so there the limit is higher.
    const Expr& length = loops.back().extent;
    is_short = is_short && le(length, (only_reduces ? 32 : as_integer(length) ? 8 : 4) * natural);
  }
  const Facts facts = context.graph.facts.with(is_short);
  if (facts.is_contradictory()) return std::nullopt;
  Stage& last = stages.back();
  LoopList tasks = ids_of(last.axes);
  tasks.resize(fused_axes);
  tasks.back() = ScheduleWriter(last).split_off_blocks(tasks.back(), block_rows, block_rows);
  for (std::span<Stage> rest = stages; !rest.empty();
       rest = rest.subspan(siblings_at(rest).size())) {
    Stage& stage = rest[0];
    if (main_reduction(stage).defined() || stage.axes.size() == fused_axes ||
        has_channels(stage.axes.back().extent)) {
      schedule_attached(siblings_at(rest), facts, capabilities, fused_axes - 1);
    } else {
      ScheduleWriter write(stage);
      write.vectorize(write.split(stage.axes.back().var, natural_lanes(stage, capabilities)).inner);
    }
  }
  attach_rows(stages, fused_axes, ScheduleWriter(last).parallel(tasks));
  return Variant{"short", is_short, stages};
}

}  // namespace

std::optional<Match> rows_on_cpu(const RuleContext& context, size_t first) {
  auto rows = find_rows(context, first);
  // A filter over a batch would have a whole picture for its row, and there may be only one.
  const auto filters_pictures = [](const Stage& stage) {
    return stage.axes.size() >= 4 && main_reduction(stage).defined() &&
           is_window(all_ranges(stage).back(), stage);
  };
  if (!rows || (rows->fused_axes == 1 && std::ranges::any_of(rows->stages, filters_pictures)))
    return std::nullopt;
  // A reduction whose producers give only a value for each row is better off with its own variants.
  const auto has_one_value = [&](const Stage& stage) {
    return loops_of(stage).size() == rows->fused_axes;
  };
  if (main_reduction(rows->stages.back()).defined() &&
      std::all_of(rows->stages.begin(), rows->stages.end() - 1, has_one_value))
    return std::nullopt;
  // This tells the tiler which stages are producers, and so have their own loops over the rows.
  for (Stage& producer : std::span(rows->stages).first(rows->stages.size() - 1))
    producer.fused_axes = rows->fused_axes;
  const Expr is_dense = context.views.dense(rows->stages);
  std::vector<Stage> stages = rows->stages;
  const Facts facts = context.graph.facts.with(is_dense);
  const int64_t usual = rows_in_a_pass(stages);
  std::vector<Buffer> tiles;
  for (const Stage& stage : stages) tiles.push_back(stage.target);
  for (Stage& stage : stages) stage = merge_reduction_ranges(stage, context.graph.facts, tiles);
  for (size_t i = 1; i < stages.size(); ++i) {
    stages[i].joins_previous &=
        extents_of(all_ranges(stages[i])) == extents_of(all_ranges(stages[i - 1]));
  }
  const Ranges& axes = stages.back().axes;
  LoopList shared = ids_of(axes);
  shared.resize(rows->fused_axes);
  const auto for_short_rows = short_rows_variant(stages, rows->fused_axes, is_dense, context);
  schedule_attached(std::span(stages).first(stages.size() - 1), facts, context.capabilities,
                    rows->fused_axes);
  if (reduces_partial_results(stages, rows->fused_axes, facts)) {
    shared.back() = in_blocks_of_rows(stages, rows->fused_axes, facts, context.capabilities);
  } else {
    vectorize_attached(stages.back(), facts, context.capabilities, rows->fused_axes);
    const Expr length = row_length(stages.back(), rows->fused_axes);
    const Expr together = axes.size() == rows->fused_axes
                              ? Expr(usual)
                              : select(le(length, 256), 4, select(le(length, 2048), usual, 1));
    shared.back() = ScheduleWriter(stages.back()).split(shared.back(), usual, together).outer;
  }
  const LoopId task = ScheduleWriter(stages.back()).fuse(shared);
  Variant any = {"any", make_bool(true), stages};
  ScheduleWriter(any.stages.back()).parallel(task);
  attach_rows(any.stages, rows->fused_axes, task);

  Variant dense = any;
  if (ends_in_division(stages, rows->fused_axes)) {
    dense = overlapped(stages, rows->fused_axes, task);
  } else if (axes.size() > rows->fused_axes) {
    stream_large_output(dense.stages.back(), context.capabilities);
  }
  dense.name = is_true(is_dense) ? "" : "dense";
  dense.condition = is_dense;
  Group group = {.rule = Rule::rows, .variants = {dense}};
  add_prefetches(group.variants[0].stages, rows->fused_axes, usual, context);
  if (for_short_rows) group.variants.insert(group.variants.begin(), *for_short_rows);
  if (const auto turned = with_turned_input(*rows, context)) group.variants.push_back(*turned);
  group.variants.push_back(any);
  return Match{group, stages.size()};
}

}  // namespace stridegen::lower
