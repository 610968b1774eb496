// The elementwise rule on the CPU, for definitions without a reduction. It versions the loops for
// the strides that calls commonly have, and the tiler schedules each version.
#include <algorithm>
#include <bit>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// A body up to this cost is bound by memory, so tests and shuffles in its loop would show.
constexpr int64_t max_cheap_cost = 8;
// Each input that may be expanded takes a part of L1.
constexpr size_t max_expanded_inputs = 4;

// Variants in which one input is broadcast, reversed or has a step of 2, and the rest are dense.
// The general variant tests each stride in its inner loop, which would dominate a cheap body.
std::vector<Variant> one_view_variants(const Canonical& canonical, const Facts& facts,
                                       const Capabilities& capabilities) {
  if (canonical.free_inputs.size() > 2 || cost_of(canonical.stage.value) > max_cheap_cost)
    return {};
  std::vector<Variant> variants;
  for (const Buffer& input : canonical.free_inputs) {
    const Expr& stride = input->strides.back();
    for (const auto& [name, step] : {std::pair("splat", 0), {"reversed", -1}, {"stepped", 2}}) {
      const Expr condition = eq(stride, step) && substitute(canonical.is_dense, {{stride, 1}});
      variants.push_back(
          {.name = name,
           .condition = condition,
           .stages = {tile_elementwise(canonical.stage, facts.with(condition), capabilities)},
           .detail = input->name});
    }
  }
  return variants;
}

// Variants for inputs that are, in the order of the parameters, adjacent fields of the same
// records. They are then read through one buffer, so that each record is loaded once.
std::vector<Variant> record_variants(const Canonical& canonical, const Facts& facts,
                                     const Capabilities& capabilities) {
  std::vector<Buffer> inputs = canonical.free_inputs;
  const auto fields = static_cast<int>(inputs.size());
  if (fields < 3 || cost_of(canonical.stage.value) > max_cheap_cost * fields) return {};
  std::ranges::stable_sort(inputs, {}, [](const Buffer& each) { return each->handle->id; });
  const Buffer& first = inputs[0];
  Expr are_fields = eq(canonical.stage.target->strides.back(), 1);
  Substitution through_first;
  for (int field = 1; field < fields; ++field) {
    const Buffer& input = inputs[field];
    if (input->element != first->element || !input->aliases.empty()) return {};
    are_fields = are_fields && eq(first_element(input), first_element(first) + field);
    for (size_t axis = 0; axis < input->rank(); ++axis)
      are_fields = are_fields && eq(input->strides[axis], first->strides[axis]);
    BufferInfo info = *first;
    info.elem_offset = info.elem_offset + field;
    info.align_bytes = bytes(info.element);
    through_first[load(input, canonical.stage.indices)] =
        load(make_buffer(info), canonical.stage.indices);
  }
  const Stage stage = with_substitution(canonical.stage, through_first);
  std::vector<Variant> variants;
  for (int step = fields; step <= max_channels && first->aliases.empty(); ++step) {
    const Expr condition = are_fields && eq(first->strides.back(), step);
    variants.push_back(
        {.name = "fields",
         .condition = condition,
         .stages = {tile_elementwise(stage, facts.with(condition), capabilities, Calls::rare)},
         .detail = std::to_string(step)});
  }
  return variants;
}

// Variants for a stage with one input and an unknown number of channels: for splitting pixels into
// planes, for joining them, and for copying pixels that do not lie side by side.
std::vector<Variant> channel_shuffling_variants(const Canonical& canonical, const Facts& facts,
                                                const Capabilities& capabilities) {
  const Stage& stage = canonical.stage;
  const size_t rank = stage.axes.size();
  Exprs inputs = loads_of(stage);
  std::erase_if(inputs, [&](const Expr& each) {
    return each->buffer->rank() != rank || as_integer(each->buffer->strides.back());
  });
  if (rank < 2 || inputs.size() != 1 || cost_of(stage.value) > max_cheap_cost) return {};
  const Exprs& strides = inputs[0]->buffer->strides;
  std::vector<Variant> variants;
  const Exprs& stored = stage.target->strides;
  for (int channels = 2; channels <= max_channels; ++channels) {
    const Expr splits = eq(strides.back(), channels) && eq(stage.axes[rank - 2].extent, channels);
    const Expr joins = make_bool(!as_integer(stage.axes.back().extent)) &&
                       eq(stored[rank - 2], channels) && eq(stage.axes.back().extent, channels);
    const Expr has_planes = eq(strides[rank - 2], 1);
    const Expr copies_pixels = make_bool(rank > 2 && channels > 2 && stage.value == inputs[0]) &&
                               joins && eq(strides.back(), 1);
    for (const auto& [name, view] :
         {std::pair("planes", splits && has_planes),
          {"from_planes", joins && has_planes},
          {"without_alpha", make_bool(channels == 3) && copies_pixels && eq(strides[rank - 2], 4)},
          {"far_pixels", copies_pixels && lt(max_channels, abs(strides[rank - 2]))}}) {
      const Expr condition = view && eq(stored.back(), 1);
      if (is_false(simplify(condition, facts))) continue;
      const Facts known = facts.with(condition);
      Stage rows = tile_elementwise(with_known_extents(stage, known), known, capabilities);
      // Writing several planes in turn is slower with non-temporal stores.
      if (view == (joins && has_planes)) rows = with_large_output_streamed(rows, capabilities);
      variants.push_back({.name = name,
                          .condition = condition,
                          .stages = {rows},
                          .detail = std::to_string(channels)});
    }
  }
  return variants;
}

// If the last axis's remainder chooses among rows of an input, as in depth-to-space, a vector along
// it would be a gather. If it chooses among formulas, as for interleaved pairs, a vector would
// compute all of them. The remainder then becomes an axis of channels.
Stage with_phases_as_channels(const Stage& stage, const Facts& facts) {
  const auto chooses_a_row = [&](const Expr& access) {
    const Exprs indices = indices_of(access);
    return indices.size() > 1 &&
           std::any_of(indices.begin(), indices.end() - 1, [&](const Expr& index) {
             return contains(index, stage.axes.back().var) && !find_all(index, Op::mod).empty();
           });
  };
  const auto chooses_a_formula = [&](const Expr& choice) {
    return !choice[0]->reads_memory &&
           std::ranges::any_of(find_all(choice[0], Op::mod),
                               [&](const Expr& each) { return each[0] == stage.axes.back().var; });
  };
  if (stage.axes.empty() || stage.value->has_reduction ||
      (std::ranges::none_of(loads_of(stage), chooses_a_row) &&
       std::ranges::none_of(find_all(stage.value, Op::select), chooses_a_formula)))
    return stage;
  return split_divided_axes(stage, facts, stage.axes.size() - 1, max_channels);
}

// Whether all of a pixel's channels are computed from the same loads, as in a change of colour
// space. Computing one channel at a time would repeat those.
bool mixes_channels(const Stage& stage) {
  const size_t rank = stage.axes.size();
  return rank >= 2 && has_channels(stage.axes.back().extent) &&
         std::ranges::none_of(loads_of(stage), [&](const Expr& each) {
           return contains(each, stage.axes.back().var) && contains(each, stage.axes[rank - 2].var);
         });
}

// The variant for the calls that meet a condition on their strides, or on their extents too.
Variant variant_for_view(const char* name, const Expr& view, const Stage& stage,
                         const RuleContext& context) {
  const Facts facts = context.graph.facts.with(view);
  const Stage merged = merge_axes(with_known_extents(stage, facts), facts);
  return {name,
          view,
          {with_large_output_streamed(tile_elementwise(merged, facts, context.capabilities),
                                      context.capabilities)}};
}

// The first value by which a subscript divides the last axis, as in upsampling, tiling or a
// flattened index. Constant powers of two do not count, since shuffles serve those.
Expr divisor_of_rows(const Stage& stage) {
  if (stage.axes.empty() || !stage.ordered.empty()) return {};
  for (const Expr& access : loads_of(stage)) {
    for (const Expr& divisor : divisors_of(stage.axes.back().var, access, stage)) {
      const auto constant = as_integer(divisor);
      if (!constant || !std::has_single_bit(static_cast<uint64_t>(*constant))) return divisor;
    }
  }
  return {};
}

// A load with such a subscript is a gather. These variants, for the calls in which the divisor
// divides the extent too, split the axis, so that the load is contiguous or a broadcast. A run-time
// divisor that is much less than a vector has variants of its own.
std::vector<Variant> divided_rows_variants(const Stage& stage, const RuleContext& context) {
  const Expr divisor = divisor_of_rows(stage);
  if (!divisor.defined()) return {};
  Exprs values;
  if (!as_integer(divisor) && cost_of(stage.value) <= max_cheap_cost) {
    for (int small = 2; small <= max_channels; ++small) values.emplace_back(small);
  }
  values.push_back(divisor);
  std::vector<Variant> variants;
  for (const Expr& value : values) {
    const Expr divides =
        eq(divisor, value) && lt(0, value) && eq(stage.axes.back().extent % value, 0);
    const Facts facts = context.graph.facts.with(divides);
    if (facts.is_contradictory()) continue;
    const Stage split = split_axis(with_substitution(stage, {{divisor, value}}),
                                   stage.axes.size() - 1, value, facts);
    variants.push_back(variant_for_view(
        "divided_rows", simplify(divides, context.graph.facts) && context.views.dense({&split, 1}),
        split, context));
    if (value != divisor) variants.back().detail = tir::to_string(value->integer);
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
  const bool dense_may_be_transposed =
      !is_false(simplify(canonical.is_transposed, facts.with(canonical.is_dense)));
  const Stage dense = tile_elementwise(stage, facts.with(canonical.is_dense), capabilities,
                                       dense_may_be_transposed ? Calls::rare : Calls::common);
  Stage streamed = dense;
  ScheduleWriter(streamed).stream();
  const size_t rank = stage.axes.size();
  add(channel_shuffling_variants(canonical, facts, capabilities));
  if (rank >= 2 && !as_integer(stage.axes.back().extent) &&
      !has_channels(stage.axes[rank - 2].extent)) {
    const size_t inputs = loads_of(stage).size();
    if (rank >= 3 && has_views && inputs >= 2 && inputs <= max_expanded_inputs)
      add({broadcast_pixels_variant(canonical, capabilities)});
    add({few_channels_variant(stage, capabilities)});
  }
  // Dense calls are the commonest, so they are tested for first, unless one could also be
  // transposed.
  if (dense_may_be_transposed) add(transposing_variants(canonical, facts, capabilities));
  // Compact tensors merge into one row. A variant for that spares a small call the outer loops'
  // set-up.
  Expr is_one_row = make_bool(has_views && stage.axes.size() > 1);
  for (size_t axis = 0; axis + 1 < stage.axes.size(); ++axis) {
    is_one_row = is_one_row && eq(stage.axes[axis].extent, 1);
  }
  add({{"streaming",
        canonical.is_dense && is_worth_streaming(stage, min_streamed_bytes, capabilities) &&
            (has_rows_to_stream(stage, capabilities) || has_long_plain_rows(stage, capabilities)),
        {streamed}},
       {"flat", canonical.is_dense && is_one_row, {dense}},
       {has_views ? "dense" : "", canonical.is_dense, {dense}}});
  if (!has_views) return group;
  if (!dense_may_be_transposed) add(transposing_variants(canonical, facts, capabilities));
  add(one_view_variants(canonical, facts, capabilities));
  add(record_variants(canonical, facts, capabilities));
  add({{"any", make_bool(true), {tile_elementwise(stage, facts, capabilities, Calls::rare)}}});
  return group;
}

// The variants for a stage whose axes stay as they are: dense, and any strides.
Group with_own_axes(const Stage& stage, const RuleContext& context) {
  const Capabilities& capabilities = context.capabilities;
  Group group = {.rule = Rule::elementwise};
  const Expr is_dense = context.views.dense({&stage, 1});
  const Facts dense = context.graph.facts.with(is_dense);
  const Stage best =
      with_large_output_streamed(tile_elementwise(stage, dense, capabilities), capabilities);
  group.variants.push_back({is_true(is_dense) ? "" : "dense", is_dense, {best}});
  group.variants.push_back(
      {"any",
       make_bool(true),
       {tile_elementwise(stage, context.graph.facts, capabilities, Calls::rare)}});
  return group;
}

}  // namespace

Group elementwise_on_cpu(const Stage& given, const RuleContext& context) {
  const Stage stage =
      merge_axes(with_phases_as_channels(given, context.graph.facts), context.graph.facts);
  const int lanes = natural_lanes(stage, context.capabilities);
  const bool has_short_rows =
      !stage.axes.empty() && as_integer(stage.axes.back().extent).value_or(lanes) < lanes;
  Group group = with_own_axes(stage, context);
  Stage written = group.variants[0].stages[0];
  const auto canonical = rows_share_loads(stage) || mixes_channels(stage)
                             ? std::nullopt
                             : canonicalize_axes(stage, context);
  std::vector<Variant> first;
  if (context.views.has_strided_pixels({&stage, 1})) {
    const Expr dense = context.views.dense({&stage, 1});
    const Expr reversed = context.views.reversed_channels({&stage, 1});
    first.push_back(variant_for_view("pixels", dense, stage, context));
    written = first[0].stages[0];
    if (reversed != dense) {
      first.push_back(variant_for_view("reversed_channels", reversed, stage, context));
      first.push_back(variant_for_view("reversed_pixels",
                                       context.views.reversed_pixels({&stage, 1}), stage, context));
    }
  }
  for (const Variant& each : divided_rows_variants(stage, context)) {
    first.push_back(each);
    if (is_true(each.condition) && each.stages[0].is_nameable) written = each.stages[0];
  }
  const bool has_pixel_vectors = has_short_rows && !has_channels(stage.axes.back().extent);
  const bool is_canonical =
      canonical && !(has_pixel_vectors && canonical->stage.axes.back().extent.op() == Op::variable);
  if (is_canonical) group = with_canonical_axes(stage, *canonical, context);
  // Without views, only a broadcast operand keeps the channels from merging with the pixels.
  if (!is_canonical || (is_true(canonical->is_dense) && stage.axes.size() > 1 &&
                        cost_of(stage.value) <= max_cheap_cost)) {
    for (const Expr& view : context.views.usual_channel_counts({&given, 1}))
      first.push_back(variant_for_view("usual_channels", view, stage, context));
  }
  group.variants.insert(group.variants.begin(), first.begin(), first.end());
  group.in_source_terms = {written};
  if (context.lists_candidates) {
    const Facts dense = context.graph.facts.with(context.views.dense({&stage, 1}));
    group.candidates = elementwise_candidates(merge_axes(stage, dense), dense, context);
  }
  return group;
}

}  // namespace stridegen::lower
