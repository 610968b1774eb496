#include "lower/in_place.h"

#include <algorithm>

namespace stridegen::lower {
namespace {

Exprs loads_from(const Stage& stage, const Buffer& buffer) {
  Exprs loads = loads_of(stage);
  std::erase_if(loads, [&](const Expr& each) { return !may_share_memory(each->buffer, buffer); });
  return loads;
}

// Whether the load's first `axes` subscripts equal those of the stage's store.
bool has_store_subscripts(const Expr& access, const Stage& stage, size_t axes,
                          const Facts& outside) {
  if (std::min(access->buffer->rank(), stage.indices.size()) < axes) return false;
  const Facts facts = outside.with(stage.axes).with(predicate_of(access));
  for (size_t axis = 0; axis < axes; ++axis) {
    if (!facts.proves(eq(access[axis], stage.indices[axis]))) return false;
  }
  return true;
}

// Producers that are computed at a consumer's loop run interleaved with it, so the input may be
// read after part of the output has been written. That is safe if the stages are fused row by row
// and each reads only its own row of the input, or if all of them read only their own element.
// A variant with shared loops has no such producers. Its rule has tested for calls in place itself.
bool variant_allows(const InPlaceCandidate& pair, const Variant& variant, const Facts& facts) {
  const std::vector<Stage>& stages = variant.stages;
  const auto writer = std::ranges::find_if(
      stages, [&](const Stage& stage) { return may_share_memory(stage.target, pair.output); });
  const auto is_attached = [](const Stage& stage) { return stage.schedule.attachment.has_value(); };
  if (writer == stages.end() || std::ranges::none_of(stages, is_attached)) return true;
  size_t fused_axes = 0;
  for (const Stage& stage : stages) fused_axes = std::max(fused_axes, stage.fused_axes);
  const auto others_read = [&](const Stage& stage) {
    return &stage != &*writer && !loads_from(stage, pair.input).empty();
  };
  if (std::ranges::none_of(stages, others_read)) return true;
  const auto reads_only_its_own_part = [&](const Stage& stage) {
    return std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
      if (may_share_memory(each->buffer, pair.input) && each->buffer != pair.input) return false;
      const bool is_computed_here = std::ranges::count(stages, each->buffer, &Stage::target) != 0;
      if (fused_axes > 0)
        return each->buffer != pair.input || has_store_subscripts(each, stage, fused_axes, facts);
      return (each->buffer != pair.input && !is_computed_here) ||
             (each->buffer->rank() == stage.axes.size() &&
              has_store_subscripts(each, stage, stage.axes.size(), facts));
    });
  };
  return std::ranges::all_of(stages, reads_only_its_own_part);
}

// A producer with a compute_at runs in its consumer's group, which may come after the one that
// writes the output. A fallback group only repeats the stages of the group before it.
bool plan_allows(const InPlaceCandidate& pair, const Plan& plan, const Facts& facts) {
  bool is_overwritten = false;
  for (const Group& group : plan) {
    bool overwrites = false;
    for (const Variant& variant : group.variants) {
      if (!variant_allows(pair, variant, facts)) return false;
      for (const Stage& stage : variant.stages) {
        if (is_overwritten && !group.is_fallback && !loads_from(stage, pair.input).empty())
          return false;
        overwrites = overwrites || may_share_memory(stage.target, pair.output);
      }
    }
    const bool is_extern_writing = group.variants.empty() && writes(group.prologue, pair.output);
    is_overwritten = is_overwritten || overwrites || is_extern_writing;
  }
  return true;
}

}  // namespace

bool steps_allow_in_place(const InPlaceCandidate& pair, const StageGraph& graph) {
  const auto first = std::ranges::find_if(
      graph.steps, [&](const Step& step) { return writes(step, pair.output); });
  if (first == graph.steps.end()) return true;
  if (std::any_of(first + 1, graph.steps.end(),
                  [&](const Step& step) { return reads(step, pair.input); }))
    return false;
  if (!reads(*first, pair.input)) return true;
  const auto* stage = std::get_if<Stage>(&*first);
  return stage != nullptr && stage->target == pair.output &&
         (stage->kind == Stage::Kind::define || stage->kind == Stage::Kind::scan) &&
         std::ranges::all_of(loads_from(*stage, pair.input), [&](const Expr& each) {
           return each->buffer == pair.input &&
                  has_store_subscripts(each, *stage, pair.input->rank(), graph.facts);
         });
}

void allow_in_place(StageGraph& graph, const std::vector<Plan>& plans) {
  for (const InPlaceCandidate& pair : graph.in_place_candidates) {
    const auto allows = [&](const Plan& plan) { return plan_allows(pair, plan, graph.facts); };
    if (!steps_allow_in_place(pair, graph) || !std::ranges::all_of(plans, allows)) continue;
    graph.signature.in_place.push_back(pair.params);
    graph.contract[pair.check] = pair.lenient;
    graph.may_alias.insert(graph.may_alias.end(), {pair.input->handle, pair.output->handle});
  }
  std::ranges::sort(graph.signature.in_place);
}

Expr is_out_of_place(const StageGraph& graph) {
  Expr condition = make_bool(true);
  for (const InPlaceCandidate& pair : graph.in_place_candidates) {
    if (std::ranges::count(graph.signature.in_place, pair.params) != 0)
      condition = condition && ne(first_element(pair.input), first_element(pair.output));
  }
  return condition;
}

}  // namespace stridegen::lower
