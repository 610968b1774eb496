// Reductions on a device.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

Stage group_for_each(Stage stage, int lanes = 1) {
  ScheduleWriter write(stage);
  write.set_kind(write.fuse(ids_of(stage.axes)), LoopKind::block_x);
  distribute_reduction(stage, lanes);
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

// Whether a range comes from data, as a row of a sparse matrix does, and has only a large constant
// bound. That is usually its type's, and says nothing about the call's work.
bool has_unknown_length(const Stage& stage) {
  return std::ranges::any_of(ranges_of(main_reduction(stage)), [&](const Range& range) {
    const Expr longest = interval_of(range.extent, intervals_of(stage.axes)).high;
    return range.extent->reads_memory && as_integer(simplify(longest)) > thread_terms;
  });
}

// A workgroup for each result. If there are too few of those to fill a device, each range is cut
// into a fixed number of equal chunks.
std::vector<Variant> for_unknown_lengths(const Stage& stage) {
  constexpr int max_chunked_results = 512;
  constexpr int chunks = 512;
  const Stage flat = with_one_reduction_loop(stage);
  const Expr length = max(ranges_of(main_reduction(flat))[0].extent, 0);
  const std::vector<Stage> stages = factor_reduction(flat, chunks, ceil_div(length, chunks), false);
  return {{"long",
           le(product(extents_of(stage.axes)), max_chunked_results),
           {group_for_each(stages[0]), group_for_each(stages[1])},
           {stages[0].target}},
          {"", make_bool(true), {group_for_each(stage)}}};
}

}  // namespace

Group reduction_on_gpu(const Stage& stage, const RuleContext& context) {
  Group group = {.rule = Rule::reduction};
  const Facts& facts = context.graph.facts;
  const Expr bound = max_terms(stage);
  if (!bound.defined()) {
    group.variants.push_back({"", make_bool(true), {group_for_each(stage)}});
    return group;
  }
  if (has_unknown_length(stage)) {
    group.variants = for_unknown_lengths(stage);
    return group;
  }
  const Expr terms = simplify(bound, facts);
  const Expr outputs = product(extents_of(stage.axes));
  if (const auto contraction = as_contraction(stage.axes, main_reduction(stage));
      contraction && is_true(stage.predicate)) {
    group.rule = Rule::contraction;
    group.variants = contraction_on_gpu(stage, *contraction, terms, context);
  }
  // Threads go where the loads are dense: along the reduction, or along the output.
  const auto runs_along_terms = [&](const Expr& assumed) {
    return !is_among(best_vector_loop(stage, facts.with(assumed)), variables_of(stage.axes));
  };
  const Expr is_turned =
      context.views.unit_strides({&stage, 1}, 1) && !context.views.unit_strides({&stage, 1}, 0);
  Expr by_groups = make_bool(runs_along_terms(context.views.unit_strides({&stage, 1}, 0)));
  if (!is_false(is_turned) &&
      runs_along_terms(context.views.unit_strides({&stage, 1}, 1)) != is_true(by_groups)) {
    by_groups = is_true(by_groups) ? !is_turned : is_turned;
  }
  if (!is_true(by_groups)) by_groups = by_groups || lt(outputs, 32);
  const Expr is_long = lt(thread_terms * group_threads, terms) ||
                       (lt(outputs, 32) && lt(128 * group_threads, terms));
  group.variants.push_back(in_chunks(stage, terms, true, by_groups && is_long));
  group.variants.push_back({"group_vec4",
                            by_groups && le(64, terms) && reduces_vec4s(stage, facts),
                            {group_for_each(stage, vec4_lanes)}});
  group.variants.push_back({"groups", by_groups && le(64, terms), {group_for_each(stage)}});
  if (!is_true(by_groups))
    group.variants.push_back(in_chunks(stage, terms, false, lt(thread_terms, terms)));
  group.variants.push_back({"", make_bool(true), {thread_for_each(stage)}});
  return group;
}

}  // namespace stridegen::lower
