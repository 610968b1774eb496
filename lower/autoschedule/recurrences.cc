// Prepares a general scan for the rules: as one serial loop nest, and as a stage graph for each
// step.
#include <algorithm>

#include "lower/autoschedule/rules.h"
#include "lower/graph/passes.h"
#include "lower/guard_bounds.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Up to this many terms in a step of one line, its own calls or launches would cost more than it.
constexpr int64_t max_serial_terms_on_cpu = 48;
constexpr int64_t max_serial_terms_on_gpu = 256;

Range range_of(const Stage& stage, const Var& var) {
  return *std::ranges::find(stage.axes, var, &Range::var);
}

// The free axes along which an element reads others. The rest are lines that never meet.
Ranges coupled_axes(const Stage& stage, const Facts& facts) {
  Ranges coupled;
  for (const Range& axis : stage.axes) {
    const auto position =
        static_cast<size_t>(std::ranges::find(stage.indices, axis.var) - stage.indices.begin());
    const auto stays_in_line = [&](const Expr& read) {
      return read->buffer != stage.target ||
             (position < stage.indices.size() && facts.proves(eq(read[position], axis.var)));
    };
    if (!is_among(axis.var, stage.ordered) && !std::ranges::all_of(loads_of(stage), stays_in_line))
      coupled.push_back(axis);
  }
  return coupled;
}

// The coupled axes become the innermost ordered ones. A loop nest takes the order from the axes.
Stage in_one_nest(Stage stage, const Ranges& coupled) {
  for (const Range& axis : coupled) stage.ordered.push_back(axis.var);
  Ranges axes = stage.axes;
  auto next = stage.ordered.begin();
  for (Range& axis : axes) {
    if (is_among(axis.var, stage.ordered)) axis = range_of(stage, *next++);
  }
  stage.axes = axes;
  return stage;
}

// The first step has nothing to read. Peeling it takes that test out of the others' loops.
std::vector<Stage> with_first_step_peeled(const Stage& scan, const Facts& facts) {
  const auto [var, extent] = range_of(scan, scan.ordered[0]);
  Stage first = with_substitution(scan, {{var, 0}});
  first.name += "_start";
  first.condition = scan.condition && lt(0, extent);
  std::erase_if(first.axes, [&](const Range& axis) { return axis.var == scan.ordered[0]; });
  first.ordered.erase(first.ordered.begin());
  first.value = simplify(first.value, facts.with(first.condition).with(first.axes));
  if (first.ordered.empty() || !reads(Step(first), first.target)) {
    first.kind = Stage::Kind::assign;
    first.ordered.clear();
  }
  Stage rest = with_substitution(scan, {{var, var + 1}});
  std::ranges::find(rest.axes, var, &Range::var)->extent = extent - 1;
  rest.value = simplify(rest.value, facts.with(rest.axes));
  return {first, rest};
}

// The first step gathers an input from each line of a block. Lines that lie a power of two apart
// share a set of L1, so no more are read at a time than it has ways.
Stage reading_few_lines(Stage first) {
  constexpr int64_t cache_ways = 8;
  const Range lane = first.axes.back();
  const auto lanes = static_cast<int64_t>(as_integer(lane.extent).value());
  if (!first.ordered.empty() || lanes % cache_ways != 0) return first;
  const Range group = {make_var(lane.var->name + "_group"), lanes / cache_ways};
  first.axes.back().extent = cache_ways;
  first.axes.insert(first.axes.begin() + (first.axes.size() > 1 ? 1 : 0), group);
  return with_substitution(first, {{lane.var, group.var * cache_ways + lane.var}});
}

// A GPU's rules size their launches and their memory by a reduction's length, so that must not
// change from step to step. It gets its largest value, and the terms a guard.
Expr with_constant_lengths(const Expr& value, const Ranges& steps) {
  return rewrite_up(value, [&](const Expr& node) {
    if (node.op() != Op::reduce) return node;
    Ranges ranges = ranges_of(node);
    Expr guard = make_bool(true);
    for (Range& range : ranges) {
      if (range.extent->reads_memory || !contains_any(range.extent, variables_of(steps))) continue;
      const Expr longest = interval_of(range.extent, intervals_of(steps)).high;
      if (longest.defined()) guard = guard && lt(range.var, std::exchange(range.extent, longest));
    }
    const Expr term =
        select(guard, guard_loads(node[0], guard), identity(node->reducer, node.scalar()));
    return reduce(node->reducer, ranges, term);
  });
}

// A nested reduction runs once for each term of the one around it.
Expr most_terms(const Expr& value, const Intervals& outer) {
  constexpr int assumed_extent = 16;
  constexpr int cap = 1 << 15;
  Expr longest = 1;
  for (const Expr& reduction : outer_reductions(value)) {
    const Intervals loops = intervals_of(ranges_of(reduction), outer);
    Expr terms = most_terms(reduction[0], loops);
    for (const Range& range : ranges_of(reduction)) {
      const Expr last = loops.at(range.var).high;
      const bool is_known = last.defined() && !range.extent->reads_memory;
      terms = min(terms * (is_known ? clamp(last, 0, cap) + 1 : Expr(assumed_extent)), cap);
    }
    longest = max(longest, terms);
  }
  return longest;
}

// `at` gives the ordered axes their values, in terms of `steps`.
Recurrence::Part part_for(const Stage& scan, const Ranges& steps, const Substitution& at,
                          const Expr& runs, const RuleContext& context) {
  StageGraph graph = context.graph;
  graph.facts = graph.facts.with(runs).with(steps);
  graph.temporaries.clear();
  graph.in_place_candidates.clear();

  Stage step = scan;
  std::erase_if(step.axes, [&](const Range& axis) { return is_among(axis.var, scan.ordered); });
  Substitution renamed = at;
  const Ranges given = std::exchange(step.axes, fresh_ranges(step.axes));
  renamed.merge(pair_up(variables_of(given), variables_of(step.axes)));
  step = with_substitution(step, renamed);
  // A diagonal of a skewed scan runs only over the elements that it has.
  if (!is_true(step.predicate)) {
    const Range axis = step.axes[0];
    const auto [begin, end] = bounds_under_guard(axis, step.predicate, {}, graph.facts);
    step = with_substitution(step, {{axis.var, axis.var + begin}});
    step.axes[0].extent = simplify(end - begin, graph.facts);
  }
  step = map_expressions(step, [&](const Expr& expr) {
    const Expr own = with_fresh_reductions(expr);
    return simplify(context.capabilities.is_gpu() ? with_constant_lengths(own, steps) : own,
                    graph.facts.with(step.axes));
  });
  step.kind = Stage::Kind::assign;
  step.ordered.clear();
  step.is_materialized = true;
  graph.steps = {step};
  graph = separate_reductions(std::move(graph));
  if (context.capabilities.is_gpu()) graph = compare_floats_as_integers(std::move(graph));
  return {steps, std::move(graph)};
}

}  // namespace

Expr longest_reduction(const Stage& stage) {
  return most_terms(stage.value, intervals_of(stage.axes));
}

Recurrence analyse_recurrence(const Stage& stage, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  const Ranges coupled = coupled_axes(stage, facts.with(stage.axes));
  const int64_t limit =
      context.capabilities.is_gpu() ? max_serial_terms_on_gpu : max_serial_terms_on_cpu;
  const bool is_skewed = !is_true(stage.predicate);
  const Expr has_small_steps = le(product(extents_of(coupled)), limit / longest_reduction(stage));
  const Expr is_serial = simplify(
      make_bool(stage.has_lines_in_lanes) || (make_bool(!is_skewed) && has_small_steps), facts);
  Recurrence recurrence = {.is_serial = is_serial, .serial = {in_one_nest(stage, coupled)}};
  if (!context.capabilities.is_gpu())
    recurrence.serial = with_first_step_peeled(recurrence.serial[0], facts);
  if (stage.has_lines_in_lanes) recurrence.serial[0] = reading_few_lines(recurrence.serial[0]);
  if (is_false(is_serial)) recurrence.serial.clear();
  if (is_true(is_serial)) return recurrence;

  recurrence.has_parts = stage.condition && !is_serial && all_positive(extents_of(stage.axes));
  const Expr& runs = recurrence.has_parts;
  Ranges steps;
  for (const Var& var : stage.ordered)
    steps.push_back({make_var(var->name), range_of(stage, var).extent});
  Substitution at = pair_up(stage.ordered, variables_of(steps));
  // The first step is peeled here too.
  if (steps.size() == 1) {
    recurrence.parts.push_back(part_for(stage, {}, {{stage.ordered[0], 0}}, runs, context));
    steps[0].extent = steps[0].extent - 1;
    at[stage.ordered[0]] = steps[0].var + 1;
  }
  recurrence.parts.push_back(part_for(stage, steps, at, runs, context));
  return recurrence;
}

}  // namespace stridegen::lower
