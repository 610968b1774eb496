// Gives a reduction of reductions a register tile, without storing all the inner results. See
// passes.h.
#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The outer stage's term with the inner stage inlined. Undefined unless it reads each of the inner
// stage's elements at most once.
Expr nested_term(const Stage& inner, const Stage& outer) {
  const Expr reduction = main_reduction(outer);
  Exprs reads = loads_of(outer);
  std::erase_if(reads, [&](const Expr& each) { return each->buffer != inner.target; });
  if (reads.size() != 1 || !is_true(predicate_of(reads[0])) || reduction[0]->has_reduction ||
      contains(substitute(outer.value, {{reduction, make_int(0, reduction.type())}}), reads[0]))
    return {};
  const Exprs indices = indices_of(reads[0]);
  if (!std::ranges::is_permutation(indices, loops_of(outer))) return {};
  const Expr value =
      substitute(with_fresh_reductions(inner.value), pair_up(variables_of(inner.axes), indices));
  return substitute(reduction[0], {{reads[0], value}});
}

bool is_only_read_by_next(const StageGraph& graph, size_t position) {
  const Buffer& target = std::get<Stage>(graph.steps[position]).target;
  for (size_t i = 0; i < graph.steps.size(); ++i) {
    if ((i != position + 1 && reads(graph.steps[i], target)) ||
        (i != position && writes(graph.steps[i], target)))
      return false;
  }
  return true;
}

bool is_automatic_reduction(const Stage* stage) {
  return stage != nullptr && main_reduction(*stage).defined() && stage->directives.empty() &&
         is_true(stage->predicate) && is_rectangular(all_ranges(*stage), {});
}

// The epilogue runs on vectors along the last axis. So what it reads for each block of several
// rows, such as a scale, is first copied into that order if it lies otherwise.
std::vector<Stage> transpose_epilogue_inputs(Stage& stage, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  const Var& column = stage.axes.back().var;
  std::vector<Stage> copies;
  const Var result = make_var("sum", reduction.type());
  for (const Expr& access : find_all(substitute(stage.value, {{reduction, result}}), Op::load)) {
    Ranges used = stage.axes;
    std::erase_if(used, [&](const Range& axis) { return !contains(access, axis.var); });
    const auto stride = stride_of(access, column, facts);
    if (access->buffer == stage.target || !contains(access, column) || used.size() < 2 ||
        used.size() == stage.axes.size() || (stride && is_integer(*stride, 1)) ||
        contains(reduction, access) || contains(access, result))
      continue;
    Stage& copy = copies.emplace_back(
        make_temporary_stage(access->buffer->name + "_columns", used, access, stage.span));
    copy.condition = stage.condition && all_positive(extents_of(stage.axes));
    copy.is_materialized = true;
    stage.value = substitute(stage.value, {{access, load(copy.target, variables_of(used))}});
  }
  return copies;
}

// The stages that replace `outer` and the one before it. `term` is the nested term.
std::vector<Stage> accumulating_stages(const Stage& outer, const Expr& term, const Facts& facts) {
  const Expr reduction = main_reduction(outer);
  const Ranges blocks = ranges_of(reduction);
  // The tiled stage adds every block into one accumulator. A call with no blocks, or with too many
  // for an accurate f32 sum, runs a scalar stage.
  const bool is_f32_sum = reduction->reducer == Reducer::sum && reduction.scalar() == Scalar::f32;
  const Expr is_tiled = simplify(
      all_positive(extents_of(blocks)) &&
          (is_f32_sum ? le(product(extents_of(blocks)), max_sequential_terms) : make_bool(true)),
      facts);
  Stage scalar = make_temporary_stage(outer.name + "_blocks", outer.axes,
                                      reduce(reduction->reducer, blocks, term), outer.span);
  scalar.is_materialized = true;
  Stage tiled = scalar;
  scalar.condition = outer.condition && !is_tiled;
  tiled.condition = outer.condition && is_tiled;

  Ranges loops = blocks;
  loops.insert(loops.end(), outer.axes.begin(), outer.axes.end());
  tiled.axes = fresh_ranges(loops);
  const Exprs variables = variables_of(tiled.axes);
  tiled.ordered = {variables.begin(), variables.begin() + std::ssize(blocks)};
  tiled.indices = {variables.begin() + std::ssize(blocks), variables.end()};
  Expr has_started = make_bool(false);
  for (const Var& block : tiled.ordered) has_started = has_started || lt(0, block);
  const Expr so_far = select(has_started, load(tiled.target, tiled.indices, has_started),
                             identity(reduction->reducer, reduction.scalar()));
  tiled.value =
      accumulated(reduction->reducer, so_far,
                  with_fresh_reductions(substitute(term, pair_up(variables_of(loops), variables))));

  Stage last = outer;
  last.value = substitute(outer.value, {{reduction, load(tiled.target, variables_of(outer.axes))}});
  last.is_nameable = false;
  std::vector<Stage> stages = transpose_epilogue_inputs(tiled, facts);
  stages.insert(stages.end(), {tiled, scalar, last});
  return stages;
}

// The term with `sum`, which is one of its factors, replaced by `with`. Undefined if it is no
// factor.
Expr with_factor(const Expr& term, const Expr& sum, const Expr& with) {
  if (term == sum) return with;
  if (term.op() != Op::mul || term[0]->has_reduction == term[1]->has_reduction) return {};
  const size_t side = term[0]->has_reduction ? 0 : 1;
  const Expr scaled = with_factor(term[side], sum, with);
  return scaled.defined() ? term[1 - side] * scaled : Expr();
}

// For a sum of short scaled sums without reuse, as in a matrix of quantised blocks times a vector.
// Combining each block's lanes would cost more than its terms, so the scale is distributed over
// them, which gives one long sum. A huge scale can make that infinite or NaN where the source's sum
// is not, so a second stage computes each such result again as it was written.
std::vector<Stage> distributed_stages(const Stage& outer, const Expr& term) {
  constexpr Wide max_block = 128;
  const Expr reduction = main_reduction(outer);
  const Expr inner = outer_reductions(term)[0];
  Ranges ranges = ranges_of(reduction);
  const Range within = ranges_of(inner)[0];
  const Wide block = as_integer(within.extent).value_or(0);
  const Expr scaled = with_factor(term, inner, inner[0]);
  if (reduction->reducer != Reducer::sum || inner->reducer != Reducer::sum ||
      !is_float(inner.scalar()) || ranges_of(inner).size() != 1 || block < 1 || block > max_block ||
      !std::has_single_bit(static_cast<uint64_t>(block)) || !scaled.defined() ||
      scaled->has_reduction)
    return {};
  Ranges joined = ranges;
  joined.back() = {make_var(within.var->name), max(ranges.back().extent, 0) * within.extent};
  const Expr flat = substitute(scaled, {{ranges.back().var, joined.back().var / within.extent},
                                        {within.var, joined.back().var % within.extent}});
  Stage fast = make_temporary_stage(outer.name + "_distributed", outer.axes,
                                    reduce(Reducer::sum, joined, flat), outer.span);
  fast.condition = outer.condition;
  fast.is_materialized = true;

  const Expr result = load(fast.target, variables_of(outer.axes));
  const Expr is_finite = lt(abs(result), make_float(HUGE_VAL, result.type()));
  ranges[0].extent = select(is_finite, 0, ranges[0].extent);
  Stage last = outer;
  last.value = substitute(
      outer.value, {{reduction, select(is_finite, result, reduce(Reducer::sum, ranges, term))}});
  last.is_nameable = false;
  return {fast, last};
}

}  // namespace

StageGraph accumulate_nested_reductions(StageGraph graph) {
  const std::set<std::string> attached = attached_stages(graph);
  for (size_t i = 0; i + 1 < graph.steps.size(); ++i) {
    const auto* inner = std::get_if<Stage>(&graph.steps[i]);
    const auto* outer = std::get_if<Stage>(&graph.steps[i + 1]);
    if (!is_automatic_reduction(inner) || !is_automatic_reduction(outer) || !inner->is_temporary ||
        inner->is_materialized || !inner->ordered.empty() || attached.contains(outer->name) ||
        !graph.facts.with(outer->condition).with(all_ranges(*outer)).proves(inner->condition))
      continue;
    const Expr term = nested_term(*inner, *outer);
    if (!term.defined() || outer_reductions(term).size() != 1 || !is_only_read_by_next(graph, i))
      continue;
    const std::vector<Stage> stages = has_operand_reuse(outer->axes, outer_reductions(term)[0])
                                          ? accumulating_stages(*outer, term, graph.facts)
                                          : distributed_stages(*outer, term);
    if (stages.empty()) continue;
    graph.notes.push_back(inner->name + " is not stored: its reader adds it up as it goes");
    for (const Stage& own : std::span(stages).first(stages.size() - 1)) {
      if (std::ranges::count(graph.temporaries, own.target) == 0)
        graph.temporaries.push_back(own.target);
    }
    const auto at = graph.steps.begin() + static_cast<ptrdiff_t>(i);
    graph.steps.insert(graph.steps.erase(at, at + 2), stages.begin(), stages.end());
    i += stages.size() - 2;
  }
  return graph;
}

}  // namespace stridegen::lower
