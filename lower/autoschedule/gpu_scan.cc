// Scans whose step is associative, on a GPU. Several threads share each line. If there are too few
// lines to fill the device, each is also cut into chunks, and takes three launches
// (reduce-then-scan): the chunks' totals, the total before each chunk, and the scan itself.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"
#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

struct AssociativeStep {
  Reducer reducer;
  Expr term;
};

// Matches a scan in which each element but the first combines the one before it with a term.
std::optional<AssociativeStep> associative_step(const Stage& stage, const Facts& facts) {
  const Var& along = stage.ordered[0];
  const Facts inside = facts.with(stage.condition).with(stage.axes);
  const Facts past_start = inside.with(lt(0, along));
  const Expr step = simplify(stage.value, past_start);
  const Expr first = simplify(substitute(stage.value, {{along, 0}}), inside);
  const Expr previous =
      simplify(load(stage.target, substitute(stage.indices, {{along, along - 1}})), past_start);
  if (!is_among(previous, step->operands)) return std::nullopt;

  const Op op = step.op();
  AssociativeStep found = {op == Op::max   ? Reducer::max
                           : op == Op::min ? Reducer::min
                                           : Reducer::sum};
  if (op == Op::add || op == Op::max || op == Op::min) {
    found.term = step[step[0] == previous ? 1 : 0];
  } else if (op == Op::mul_add && step[2] == previous) {
    found.term = step[0] * step[1];
  } else {
    return std::nullopt;
  }
  const auto reads_scan = [&](const Expr& access) {
    return may_share_memory(access->buffer, stage.target);
  };
  if (std::ranges::any_of(find_all(found.term + first, Op::load), reads_scan)) return std::nullopt;
  // The term was simplified for the later elements, so it may be out of bounds for the first.
  const Expr is_first = eq(along, 0);
  const Expr at_start = substitute(found.term, {{along, 0}});
  const Expr nothing = identity(found.reducer, step.scalar());
  const bool serves_first = first == at_start ||
                            first == combine(found.reducer, at_start, nothing) ||
                            first == combine(found.reducer, nothing, at_start);
  if (!serves_first) {
    found.term = select(is_first, guard_loads(first, is_first), guard_loads(found.term, !is_first));
  }
  return found;
}

Variant scanning_in_parallel(const char* name, const Expr& condition, const Stage& stage,
                             const AssociativeStep& step, const RowThreads& form,
                             const Facts& outside) {
  const int group_threads = form.group_threads;
  // What a whole workgroup scans at a time.
  const int64_t tile = int64_t{group_threads} * ParallelScan::thread_elements;
  const Facts facts = outside.with(condition);
  Variant variant = {name, condition};
  Ranges lines = stage.axes;
  const auto ordered = std::ranges::find(lines, stage.ordered[0], &Range::var);
  const Range along = std::move(*ordered);
  lines.erase(ordered);

  const int64_t line_threads = form.interleaves_rows ? 8 : group_threads;
  const Expr wanted = device_threads / (line_threads * count_of(lines));
  // Chunks are long enough to pay for two more launches, and short enough for the watchdog.
  const Expr count = max(min(wanted / 2, along.extent / (32 * line_threads)),
                         ceil_div(along.extent, thread_terms * line_threads));
  const Expr chunk_tiles =
      named(variant, "chunk_tiles", ceil_div(along.extent, count * tile), facts);
  const Expr size = known_positive(chunk_tiles) * tile;
  const Range chunk = {make_var("chunk"),
                       named(variant, "chunks", ceil_div(along.extent, size), facts)};
  const Expr is_split = lt(1, chunk.extent);
  const Range inside = {along.var, min(size, along.extent - chunk.var * size)};
  const Substitution shifted = {{along.var, chunk.var * size + along.var}};
  const Expr term = substitute(step.term, shifted);
  lines.insert(form.interleaves_rows ? lines.begin() : lines.end(), chunk);

  const auto add_reduction = [&](const char* suffix, const Range& range, const Expr& each,
                                 const RowThreads& threads) {
    Stage part = make_temporary_stage(stage.name + suffix, lines,
                                      reduce(step.reducer, {range}, each), stage.span);
    part.condition = stage.condition && is_split;
    variant.temporaries.push_back(part.target);
    variant.stages.push_back(
        reducing_rows(with_distinct_loop_names(part), variant, threads, facts));
    return load(part.target, variables_of(lines));
  };
  const Expr total = add_reduction("_totals", inside, term, form);
  const Range earlier = {make_var("earlier"), chunk.var};
  const Expr before = add_reduction("_before", earlier,
                                    substitute(total, {{chunk.var, earlier.var}}), {group_threads});

  Stage scan = with_substitution(stage, shifted);
  scan.axes = lines;
  const Expr length = min(size, along.extent);
  scan.axes.push_back({along.var, length});
  scan.predicate = lt(shifted.at(along.var), along.extent);
  // A thread takes its elements as if they were one vector, and should have only one turn.
  const Expr turns = ceil_div(length, ParallelScan::thread_elements);
  const RowThreads threads =
      divide_threads(variant, count_of(lines), turns * form.lanes, form.lanes, form, facts);
  const Expr start =
      select(is_split, guard_loads(before, is_split), identity(step.reducer, term.scalar()));
  variant.stages.push_back(with_algorithm(scan, ParallelScan{threads, step.reducer, term, start}));
  return variant;
}

}  // namespace

std::vector<Variant> associative_scan_on_gpu(const Stage& stage, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  if (context.is_portable() || !is_true(stage.predicate) || !is_rectangular(stage.axes, {}) ||
      stage.value->has_reduction || stage.target->scope != Scope::global ||
      is_half(stage.target->element))
    return {};
  const auto step = associative_step(stage, facts);
  if (!step) return {};
  const Range& along = *std::ranges::find(stage.axes, stage.ordered[0], &Range::var);
  constexpr int min_length = 16;
  const Expr fits = all_positive(extents_of(stage.axes)) && le(min_length, along.extent);
  if (along.var != stage.axes.back().var) {
    // With this many lines side by side, a thread for each fills the device.
    const Expr has_few_lines = lt(count_of(stage.axes), device_threads * along.extent);
    return {scanning_in_parallel(
        "parallel_columns", fits && has_few_lines, stage, *step,
        {.group_threads = context.group_threads(), .interleaves_rows = true}, facts)};
  }
  Exprs accesses = find_all(step->term, Op::load);
  accesses.push_back(load(stage.target, stage.indices));
  const VectorAccesses vectors =
      vector_accesses(accesses, along, all_ranges(stage), facts, ParallelScan::thread_elements);
  std::vector<Variant> variants;
  if (vectors.lanes > 1) {
    variants.push_back(scanning_in_parallel(
        "parallel_vectors", fits && vectors.condition, stage, *step,
        {.group_threads = context.group_threads(), .lanes = vectors.lanes}, facts));
  }
  variants.push_back(
      scanning_in_parallel("parallel", fits, stage, *step, {context.group_threads()}, facts));
  return variants;
}

}  // namespace stridegen::lower
