// Reductions on a device.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"
#include "lower/workgroup/threads.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// A workgroup for each result, by loop transformations. It takes any reduction: also one whose
// ranges come from data or from each other, or whose term holds another.
Stage group_for_each(Stage stage, const RuleContext& context) {
  const int group_threads = context.group_threads();
  ScheduleWriter write(stage);
  write.set_kind(write.fuse(ids_of(stage.axes)), LoopKind::block_x);
  const Expr reduction = main_reduction(stage);
  const Ranges reducing = ranges_of(reduction);
  LoopId last = reducing.back().var;
  bool has_blocks = false;
  if (is_rectangular(reducing, {})) {
    last = write.fuse(ids_of(reducing));
  } else {
    // A ragged range may not be split into chunks by another stage, so a long f32 sum is blocked.
    in_summation_blocks(write, stage, {reducing.begin(), reducing.end() - 1});
    has_blocks = reduction->reducer == Reducer::sum && reduction.scalar() == Scalar::f32;
    if (has_blocks) last = write.split(last, thread_terms * group_threads).inner;
  }
  const auto steps = write.split(last, group_threads);
  if (has_blocks) write.accumulate(steps.outer);
  write.set_kind(steps.inner, LoopKind::thread_x);
  return stage;
}

// Several threads for each result.
Stage shared_by_threads(const Stage& stage, Variant& variant, const RowThreads& form,
                        const RuleContext& context) {
  if (has_countable_terms(stage)) return reducing_rows(stage, variant, form, context.graph.facts);
  return form.interleaves_rows ? thread_for_each(stage, context) : group_for_each(stage, context);
}

Variant in_one_launch(const char* name, const Expr& condition, const Stage& stage,
                      const RowThreads& form, const RuleContext& context) {
  Variant variant = {name, condition};
  variant.stages = {shared_by_threads(stage, variant, form, context)};
  return variant;
}

// All the reduction's loops as one, so that it can be cut anywhere. With several `lanes` it counts
// vectors, and a second loop runs over the lanes.
Stage with_one_reduction_loop(Stage stage, int lanes = 1) {
  const Expr reduction = main_reduction(stage);
  const Ranges ranges = ranges_of(reduction);
  if ((ranges.size() == 1 && lanes == 1) || !is_rectangular(ranges, {})) return stage;
  const Expr terms = product(map_each(extents_of(ranges), [](const Expr& e) { return max(e, 0); }));
  Ranges flat = {{make_var(ranges[0].var->name), terms / lanes}, {make_var("lane"), lanes}};
  const Expr term = substitute(reduction[0], unflatten(ranges, flat[0].var, lanes, flat[1].var));
  if (lanes == 1) flat.pop_back();
  stage.value = substitute(stage.value, {{reduction, reduce(reduction->reducer, flat, term)}});
  return stage;
}

// Two launches, for a reduction that is too long for the threads of one workgroup, or that has too
// few results to fill the device: many chunks, and then their results.
Variant in_chunks(const char* name, const Expr& applies, const Stage& given, const Expr& terms,
                  const RowThreads& form, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  const int group_threads = form.group_threads;
  const Stage stage = with_one_reduction_loop(given, form.lanes_along());
  const Ranges ranges = ranges_of(main_reduction(stage));
  const Expr longest = interval_of(ranges[0].extent, intervals_of(stage.axes)).high;
  const int64_t threads = !form.interleaves_rows       ? group_threads
                          : has_countable_terms(stage) ? 8
                                                       : 1;  // for a chunk
  constexpr int64_t min_thread_terms = 8;
  const Expr results = known_positive(count_of(stage.axes) / form.lanes_across());
  const Expr wanted = device_threads / (threads * results);
  const Expr count = max(min(wanted, terms / (threads * min_thread_terms)),
                         ceil_div(terms, threads * thread_terms));
  // For interleaved rows the only alternative is one thread for each result, so even a single chunk
  // gains.
  const Expr fills_device =
      form.interleaves_rows && threads > 1
          ? le(2 * threads * min_thread_terms, terms) && lt(results, device_threads)
          : le(4, count);
  const Expr pays = fills_device || lt((form.interleaves_rows ? 1 : threads) * thread_terms, terms);
  Variant variant = {name, applies && pays};
  const Expr wanted_size = ceil_div(longest, min(count, thread_terms * group_threads));
  const Expr size = known_positive(named(variant, "chunk_size", wanted_size, facts));
  const Expr chunks = known_positive(named(variant, "chunks", ceil_div(longest, size), facts));
  const std::vector<Stage> stages = factor_reduction(stage, chunks, size, form.interleaves_rows);
  variant.stages = {
      shared_by_threads(stages[0], variant, form, context),
      shared_by_threads(stages[1], variant,
                        {.group_threads = group_threads, .interleaves_rows = form.interleaves_rows},
                        context)};
  variant.temporaries = {stages[0].target};
  return variant;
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
std::vector<Variant> for_unknown_lengths(const Stage& stage, const RuleContext& context) {
  constexpr int max_chunked_results = 512;
  constexpr int chunks = 512;
  const Stage flat = with_one_reduction_loop(stage);
  const Expr length = max(ranges_of(main_reduction(flat))[0].extent, 0);
  const std::vector<Stage> stages = factor_reduction(flat, chunks, ceil_div(length, chunks), false);
  return {{"long",
           le(count_of(stage.axes), max_chunked_results),
           {group_for_each(stages[0], context), group_for_each(stages[1], context)},
           {stages[0].target}},
          {"", make_bool(true), {group_for_each(stage, context)}}};
}

// The calls in which the loads are dense along the reduction, and not along the output. Adjacent
// threads go where they are dense.
Expr runs_along_terms(const Stage& stage, const RuleContext& context) {
  const auto holds_if = [&](const Expr& strides) {
    return !is_among(best_vector_loop(stage, context.graph.facts.with(strides)),
                     variables_of(stage.axes));
  };
  const Expr is_dense = context.views.unit_strides({&stage, 1}, 0);
  const Expr has_dense_columns = context.views.unit_strides({&stage, 1}, 1);
  const Expr is_turned = has_dense_columns && !is_dense;
  const bool if_dense = holds_if(is_dense);
  if (is_false(is_turned) || holds_if(has_dense_columns) == if_dense) return make_bool(if_dense);
  return if_dense ? !is_turned : is_turned;
}

}  // namespace

Group reduction_on_gpu(const Stage& stage, const RuleContext& context) {
  Group group = {.rule = Rule::reduction};
  const Facts& facts = context.graph.facts;
  const Expr bound = max_terms(stage);
  if (!bound.defined()) {
    group.variants.push_back({"", make_bool(true), {group_for_each(stage, context)}});
    return group;
  }
  if (has_unknown_length(stage)) {
    group.variants = for_unknown_lengths(stage, context);
    return group;
  }
  const Expr terms = simplify(bound, facts);
  const Expr outputs = count_of(stage.axes);
  const Expr along_terms = runs_along_terms(stage, context);
  // Shaders that know this can number the terms with plain divisions, or none.
  Exprs fixed_extents = extents_of(ranges_of(main_reduction(stage)));
  std::erase_if(fixed_extents,
                [&](const Expr& extent) { return !is_known_before(extent, loops_of(stage)); });
  const Expr has_terms = all_positive(fixed_extents);
  const RowThreads along = {.group_threads = context.group_threads()};
  const Variant one_by_one = {.stages = {thread_for_each(stage, context)}};
  if (context.is_portable()) {
    group.variants = {in_chunks("long", make_bool(true), stage, terms, along, context), one_by_one};
    group.variants[0].condition =
        has_terms &&
        (lt(thread_terms, terms) || (lt(64, terms) && (along_terms || lt(outputs, 4096))));
    return group;
  }
  group.variants = contraction_on_gpu(stage, context);
  if (!group.variants.empty()) group.rule = Rule::contraction;
  const Ranges loops = all_ranges(stage);
  const Exprs loads = find_all(main_reduction(stage), Op::load);
  const bool is_countable = has_countable_terms(stage);
  const Expr by_columns = has_terms && !along_terms;
  const Expr by_groups = is_countable ? has_terms && along_terms && le(8, terms)
                                      : (along_terms || lt(outputs, 32)) && le(64, terms);
  const auto add = [&](const Variant& variant) { group.variants.push_back(variant); };

  if (const VectorAccesses vectors = vector_accesses(loads, loops.back(), loops, facts);
      is_countable && vectors.lanes > 1) {
    const RowThreads form = {.group_threads = along.group_threads, .lanes = vectors.lanes};
    const Expr in_vectors = by_groups && vectors.condition;
    add(in_chunks("long_vectors", in_vectors, stage, terms, form, context));
    add(in_one_launch("group_vectors", in_vectors, stage, form, context));
  }
  add(in_chunks("long", by_groups, stage, terms, along, context));
  add(in_one_launch("groups", by_groups, stage, along, context));
  // A transposed view is too rare for vectors of its own.
  const Facts dense = facts.with(context.views.unit_strides({&stage, 1}, 0));
  if (is_countable && !stage.axes.empty() && !is_true(simplify(along_terms, dense))) {
    const VectorAccesses vectors = vector_accesses(loads, stage.axes.back(), loops, facts, 8);
    add(in_chunks(
        "column_vectors", by_columns && vectors.condition, stage, terms,
        {.group_threads = along.group_threads, .interleaves_rows = true, .lanes = vectors.lanes},
        context));
  }
  add(in_chunks("columns", by_columns, stage, terms,
                {.group_threads = along.group_threads, .interleaves_rows = true}, context));
  add(one_by_one);
  return group;
}

}  // namespace stridegen::lower
