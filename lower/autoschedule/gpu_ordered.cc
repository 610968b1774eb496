// The rules for scans, and for updates whose points may collide, on a GPU.
#include <algorithm>

#include "lower/autoschedule/gpu_loops.h"
#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Strip-mines the ordered axis across launches, `stretch` iterations in each. Returns the entry
// point's loop over the launches.
Range cut_into_launches(Stage& stage, const Expr& stretch) {
  Range& axis = *std::ranges::find(stage.axes, stage.ordered[0], &Range::var);
  Range launches = {make_var("stretch"), ceil_div(axis.extent, stretch)};
  const Expr start = launches.var * stretch;
  axis.extent = min(stretch, axis.extent - start);
  const Substitution shifted = {{axis.var, start + axis.var}};
  stage = with_substitution(stage, shifted);
  return launches;
}

// One thread for each line. A long line takes several launches, to stay clear of the GPU's
// watchdog.
Group scan(Stage stage, const RuleContext& context) {
  Expr stretch = 4 * thread_terms;
  if (stage.kind == Stage::Kind::recurrence) {
    stretch = stretch / longest_reduction(stage);
    for (const Range& axis : stage.axes) {
      if (axis.var != stage.ordered[0] && is_among(axis.var, stage.ordered))
        stretch = stretch / max(axis.extent, 1);
    }
  }
  const Range launches = cut_into_launches(stage, max(stretch, 1));
  return {.rule = Rule::scan,
          .variants = {{.stages = {thread_for_each(stage, context)}, .host_loops = {launches}}}};
}

// Fuses an update's ordered axes into one, which becomes the first or the last axis.
Stage with_one_ordered_axis(Stage stage, bool goes_first) {
  const auto is_ordered = [&](const Range& axis) { return is_among(axis.var, stage.ordered); };
  Ranges ordered;
  std::ranges::copy_if(stage.axes, std::back_inserter(ordered), is_ordered);
  const Range all = {make_var("point"), count_of(ordered)};
  std::erase_if(stage.axes, is_ordered);
  stage.axes.insert(goes_first ? stage.axes.begin() : stage.axes.end(), all);
  stage.ordered = {all.var};
  stage = with_substitution(stage, unflatten(ordered, all.var));
  return with_distinct_loop_names(stage);
}

Stage atomically(Stage stage) {
  stage.ordered.clear();
  stage.mode = stage.reducer == Reducer::sum   ? StoreMode::atomic_add
               : stage.reducer == Reducer::max ? StoreMode::atomic_max
                                               : StoreMode::atomic_min;
  return stage;
}

// Not every device has 64-bit atomics, so such an update runs serially along its colliding axes.
Group one_at_a_time(const Stage& stage, const RuleContext& context) {
  Group group = scan(with_one_ordered_axis(stage, false), context);
  group.condition = all_positive(extents_of(stage.axes));
  return group;
}

// ---- Blocked summation for a long f32 `+=`: each batch has accumulators of its own ----

constexpr int64_t batch_points = max_sequential_terms / 2;

// For a target of moderate size: each batch has a copy of it, and the copies are summed. The entry
// point launches as many batches at a time as have room.
Variant with_copy_for_each_batch(const Stage& given, const Expr& is_long,
                                 const RuleContext& context) {
  constexpr int64_t max_elements = 1 << 19;
  constexpr int64_t room = 1 << 22;  // for all the copies, in elements
  Stage stage = with_one_ordered_axis(given, true);
  const Expr elements = product(stage.target->shape);
  const Expr is_small =
      le(elements, max_elements) ||
      le(elements, batch_points * product(extents_of({stage.axes.begin() + 1, stage.axes.end()})));
  Variant variant = {"copies", is_long && is_small};
  const Expr batches = ceil_div(stage.axes[0].extent, batch_points);
  const Range batch = {
      make_var("batch"),
      max(named(variant, "copies", min(batches, min(room / max(elements, 1), thread_terms)),
                context.graph.facts),
          1)};
  variant.host_loops = {cut_into_launches(stage, batch.extent * batch_points)};

  Stage combined = {
      .name = stage.name, .target = stage.target, .condition = stage.condition, .span = stage.span};
  for (const Expr& extent : stage.target->shape)
    combined.axes.push_back({make_var(fmt::format("e{}", combined.axes.size())), extent});
  combined.indices = variables_of(combined.axes);
  Ranges all = combined.axes;
  all.insert(all.begin(), batch);
  Stage zero =
      make_temporary_stage(stage.name + "_copies", all, make_int(0, Scalar::f32), stage.span);
  zero.condition = stage.condition;

  const Expr old = load(stage.target, combined.indices);
  const Expr added = reduce(Reducer::sum, {batch}, load(zero.target, variables_of(all)));
  // An element that no point names keeps its bits.
  combined.value = select(eq(added, 0), old, old + added);
  stage.name += "_batches";
  stage.target = zero.target;
  stage.indices.insert(stage.indices.begin(), stage.axes[0].var / batch_points);
  variant.stages = {thread_for_each(zero, context), thread_for_each(atomically(stage), context),
                    thread_for_each(combined, context)};
  variant.temporaries = {zero.target};
  return variant;
}

// For a large target: the entry point launches one batch at a time, and each touches only the
// elements that it names. In the stages that are not atomic, colliding points all write the same
// value.
Variant batch_by_batch(const Stage& given, const Expr& is_long, const RuleContext& context) {
  Stage stage = with_one_ordered_axis(given, true);
  const Range launches = cut_into_launches(stage, batch_points);
  const auto like_target = [&](const char* suffix) {
    return make_buffer({.name = stage.name + suffix,
                        .element = Scalar::f32,
                        .shape = stage.target->shape,
                        .align_bytes = cache_line});
  };
  const Buffer before = like_target("_before");
  const Buffer added = like_target("_added");
  const auto writing = [&](const Buffer& target, const Expr& value) {
    Stage write = stage;
    write.name = target->name;
    write.kind = Stage::Kind::assign;
    write.target = target;
    write.value = value;
    write.ordered.clear();
    return thread_for_each(write, context);
  };
  Stage adding = atomically(stage);
  adding.name += "_batch";
  adding.target = added;
  const Exprs& at = stage.indices;
  return {
      "batches",
      is_long,
      {writing(before, load(stage.target, at)), writing(added, make_float(-0.0L, Scalar::f32)),
       thread_for_each(adding, context), writing(stage.target, load(before, at) + load(added, at))},
      {before, added},
      {launches}};
}

// For a small target that many points add to: each workgroup has a copy of it in shared memory.
std::optional<Variant> privatized(const Stage& stage, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  const int group_threads = context.group_threads();
  const int64_t max_elements = context.capabilities.shaders.shared_bytes / 4;
  const bool has_reduction = std::ranges::any_of(
      expressions_of(stage), [](const Expr& each) { return each->has_reduction; });
  if (context.is_portable() || bits(stage.target->element) != 32 ||
      !is_rectangular(stage.axes, {}) || has_reduction || !is_true(stage.predicate) ||
      stage.target->scope != Scope::global)
    return std::nullopt;
  const Expr elements = simplify(product(stage.target->shape), facts);
  const Expr points = count_of(stage.axes);
  const auto capacity = static_cast<int64_t>(
      std::clamp<Wide>(as_integer(elements).value_or(max_elements), 1, max_elements));
  // The limits on the points keep a float's two levels of sums short, and so accurate.
  Variant variant = {"privatized", all_positive(extents_of(stage.axes)) && le(elements, capacity) &&
                                       le(16 * max(elements, group_threads), points) &&
                                       le(points, batch_points * max_sequential_terms)};
  const Expr wanted = max(points / (2 * device_threads), 4 * elements / group_threads);
  const Expr points_per_thread =
      named(variant, "points_per_thread", clamp(wanted, 8, batch_points / group_threads), facts);
  variant.stages = {
      with_algorithm(stage, PrivatizedUpdate{group_threads, capacity, points_per_thread})};
  return variant;
}

// A colliding `=`, in three launches: clear a table, take the atomic maximum of the ranks of the
// points that name each element, and let the point with that rank store.
Group last_one_wins(Stage stage, const RuleContext& context) {
  const Buffer ranks = make_buffer({.name = stage.name + "_ranks",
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
  clear.name = ranks->name;
  clear.target = ranks;
  clear.value = make_int(0, Scalar::u32);
  clear.mode = StoreMode::atomic_min;
  Stage claim = clear;
  claim.value = cast(Scalar::u32, rank);
  claim.mode = StoreMode::atomic_max;
  stage.predicate = eq(load(ranks, stage.indices), claim.value);
  const Check fits = {le(count, int64_t{INT32_MAX}),
                      Status::limit,
                      context.graph.signature.name + ": an update of " + stage.name +
                          " has {} points that may collide, and a device's limit is 2^31 - 1",
                      {count}};
  return {.rule = Rule::update,
          .condition = all_positive(extents_of(stage.axes)),
          .prologue = fits,
          .variants = {{.stages = {thread_for_each(clear, context), thread_for_each(claim, context),
                                   thread_for_each(stage, context)},
                        .temporaries = {ranks}}}};
}

}  // namespace

Group ordered_on_gpu(const Stage& stage, const RuleContext& context) {
  if (stage.kind == Stage::Kind::scan) {
    Group group = scan(stage, context);
    const std::vector<Variant> parallel = associative_scan_on_gpu(stage, context);
    group.variants.insert(group.variants.begin(), parallel.begin(), parallel.end());
    return group;
  }
  if (stage.kind == Stage::Kind::recurrence) return scan(stage, context);
  if (stage.kind == Stage::Kind::assign) return last_one_wins(stage, context);
  if (bits(stage.target->element) == 64) return one_at_a_time(stage, context);
  Group group = elementwise_on_gpu(atomically(stage), context);
  if (stage.reducer != Reducer::sum) return group;
  if (stage.target->element == Scalar::f32) {
    const Expr is_long = stage.condition && all_positive(extents_of(stage.axes)) &&
                         lt(max_sequential_terms, colliding_points(stage));
    group.variants.insert(group.variants.begin(),
                          {with_copy_for_each_batch(stage, is_long, context),
                           batch_by_batch(stage, is_long, context)});
  }
  if (const auto variant = privatized(stage, context))
    group.variants.insert(group.variants.begin(), *variant);
  return group;
}

}  // namespace stridegen::lower
