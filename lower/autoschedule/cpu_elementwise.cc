// The elementwise rule on the CPU, for definitions without a reduction. It vectorizes along the
// last axis, and versions the loops for the strides that calls commonly have.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

// Whether the access's stride also holds beyond the extent of `var`. That of [var / 4, var % 4]
// holds only for var < 4.
bool keeps_stride_past_extent(const Expr& access, const Var& var) {
  return std::ranges::all_of(
      indices_of(access), [&](const Expr& index) { return stride_along(index, var).has_value(); });
}

// Coalesces adjacent axes that every access runs through contiguously, such as the rows and columns
// of a compact picture. `fusions` receives the equivalent directives.
Stage coalesce_axes(Stage stage, const Facts& facts, te::Schedule& fusions) {
  for (size_t axis = stage.axes.size(); axis-- > 1;) {
    const Range outer = stage.axes[axis - 1];
    const Range inner = stage.axes[axis];
    const Facts inside = facts.with(stage.axes);
    Substitution hidden;
    const bool is_contiguous = std::ranges::all_of(accesses_of(stage), [&](const Expr& each) {
      const auto outer_stride = stride_of(each, outer.var, inside);
      const auto inner_stride = stride_of(each, inner.var, inside);
      hidden[each] =
          select(predicate_of(each), make_var("operand", each.type()), make_int(0, each.type()));
      const bool is_linear = each->buffer->scope == Scope::global && outer_stride && inner_stride &&
                             !contains_any(*inner_stride, {outer.var, inner.var}) &&
                             keeps_stride_past_extent(each, inner.var);
      return !contains_any(each, {outer.var, inner.var}) ||
             (is_linear && inside.proves(eq(*outer_stride, *inner_stride * inner.extent)));
    });
    if (!is_contiguous || stage.value->has_reduction ||
        contains_any(stage.predicate, {outer.var, inner.var}) ||
        contains_any(substitute(stage.value, hidden), {outer.var, inner.var})) {
      continue;
    }
    fusions.push_back(
        {Primitive::fuse, stage.name, {outer.var->name, inner.var->name, inner.var->name}});
    // The inner index now runs past its own extent, which still gives the right address.
    stage = map_expressions(stage,
                            [&](const Expr& expr) { return substitute(expr, {{outer.var, 0}}); });
    stage.axes[axis].extent = simplify(max(outer.extent, 0) * max(inner.extent, 0), facts);
    stage.axes.erase(stage.axes.begin() + static_cast<ptrdiff_t>(axis - 1));
  }
  return stage;
}

// Variants in which one input is broadcast, reversed or has a step of 2, and the rest are dense.
// The general variant tests each stride in its inner loop, which would dominate a cheap body.
std::vector<Variant> one_view_variants(const Canonical& canonical, const Facts& facts,
                                       const Capabilities& capabilities) {
  if (canonical.free_inputs.size() > 2 || cost_of(canonical.stage.value) > 8) return {};
  std::vector<Variant> variants;
  for (const Buffer& input : canonical.free_inputs) {
    const Expr& stride = input->strides.back();
    for (const auto& [name, step] : {std::pair("splat", 0), {"reversed", -1}, {"stepped", 2}}) {
      const Expr condition = eq(stride, step) && substitute(canonical.is_dense, {{stride, 1}});
      variants.push_back({.name = name,
                          .condition = condition,
                          .stages = {by_rows(canonical.stage, facts.with(condition), capabilities)},
                          .input = input->name});
    }
  }
  return variants;
}

// The variants for a stage whose axes are sorted and merged at run time.
Group with_canonical_axes(const Stage& original, const Canonical& canonical,
                          const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  const Stage& stage = canonical.stage;
  const Facts& facts = context.graph.facts;
  Group group = {.rule = Rule::elementwise,
                 .condition = all_positive(extents_of(original.axes)),
                 .prologue = canonical.prologue,
                 .has_merged_axes = true};
  const auto add = [&](const std::vector<Variant>& more) {
    group.variants.insert(group.variants.end(), more.begin(), more.end());
  };
  const bool has_views = !is_true(canonical.is_dense);
  const Stage dense = by_rows(stage, facts.with(canonical.is_dense), capabilities);
  Stage streamed = dense;
  ScheduleWriter(streamed).add(Primitive::stream, {});
  // Dense calls are the commonest, so they are tested for first, unless one could also be
  // transposed.
  const bool dense_may_be_transposed =
      !is_false(simplify(canonical.is_transposed, facts.with(canonical.is_dense)));
  if (dense_may_be_transposed) add(transposing_variants(canonical, facts, capabilities));
  // Compact tensors merge into one row. A variant for that spares a small call the outer loops'
  // set-up.
  Expr is_one_row = make_bool(has_views && stage.axes.size() > 1);
  for (size_t axis = 0; axis + 1 < stage.axes.size(); ++axis) {
    is_one_row = is_one_row && eq(stage.axes[axis].extent, 1);
  }
  add({{"streaming",
        canonical.is_dense && is_worth_streaming(stage, min_streamed_bytes, capabilities) &&
            has_rows_to_stream(stage, capabilities),
        {streamed}},
       {"flat", canonical.is_dense && is_one_row, {dense}},
       {has_views ? "dense" : "", canonical.is_dense, {dense}}});
  if (!has_views) return group;
  if (!dense_may_be_transposed) add(transposing_variants(canonical, facts, capabilities));
  add(one_view_variants(canonical, facts, capabilities));
  add({{"any", make_bool(true), {by_rows(stage, facts, capabilities, false)}}});
  return group;
}

// The variants for a stage whose axes stay as they are: dense, and any strides.
Group with_own_axes(const Stage& stage, bool has_short_rows, const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  Group group = {.rule = Rule::elementwise};
  const Expr is_dense = context.unit_strides({&stage, 1}, 0);
  const Facts dense = context.graph.facts.with(is_dense);
  const int side = transpose_side(stage.target->element, capabilities);
  Stage best = by_rows(stage, dense, capabilities);
  for (size_t across = 0;
       across + 1 < stage.axes.size() && !has_short_rows && !stage.value->has_reduction; ++across) {
    const Facts inside = dense.with(stage.axes);
    const bool has_unit_stride = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
      const auto stride = stride_of(each, stage.axes[across].var, inside, side);
      return stride && is_integer(*stride, 1);
    });
    const LoopNames transposed = inputs_to_transpose(stage, across, inside, side);
    if (has_unit_stride && !transposed.empty() && loads_of(stage).size() <= 4) {
      best = reads_only_across(stage, across, inside, side)
                 ? by_register_blocks(stage, across, inside, capabilities)
                 : by_tiles(stage, across, transposed, capabilities);
    }
  }
  group.variants.push_back({is_true(is_dense) ? "" : "dense", is_dense, {best}});
  group.variants.push_back(
      {"any", make_bool(true), {by_rows(stage, context.graph.facts, capabilities, false)}});
  return group;
}

}  // namespace

Group elementwise_on_cpu(const Stage& given, const RuleContext& context) {
  te::Schedule fusions;
  const Stage stage = coalesce_axes(given, context.graph.facts, fusions);
  const int lanes = natural_lanes(stage, context.capabilities);
  const bool has_short_rows =
      !stage.axes.empty() && as_integer(stage.axes.back().extent).value_or(lanes) < lanes;
  Group group = with_own_axes(stage, has_short_rows, context);
  Stage written = group.variants[0].stages[0];
  written.schedule.insert(written.schedule.begin(), fusions.begin(), fusions.end());
  const auto canonical = rows_share_loads(stage) ? std::nullopt : canonicalize_axes(stage, context);
  if (canonical && !(has_short_rows && canonical->stage.axes.back().extent.op() == Op::variable)) {
    group = with_canonical_axes(stage, *canonical, context);
  }
  group.in_source_terms = {written};
  return group;
}

}  // namespace stridegen::lower
