#include "lower/in_place.h"

#include <algorithm>

namespace stridegen::lower {
namespace {

Exprs loads_from(const Stage& stage, const Buffer& buffer) {
  Exprs loads = loads_of(stage);
  std::erase_if(loads, [&](const Expr& each) { return !may_share_memory(each->buffer, buffer); });
  return loads;
}

// On its first `axes` axes, the load is at the place that the stage is writing.
bool is_at_own_place(const Expr& access, const Stage& stage, size_t axes, const Facts& outside) {
  if (std::min(access->buffer->rank(), stage.indices.size()) < axes) return false;
  const Facts facts = outside.with(stage.axes).with(predicate_of(access));
  for (size_t axis = 0; axis < axes; ++axis) {
    if (!facts.proves(eq(access[axis], stage.indices[axis]))) return false;
  }
  return true;
}

// Stages that are computed at another's loops run interleaved with it. That keeps to the order of
// the steps if they go row by row and read only their own row, or element by element.
bool variant_allows(const InPlaceCandidate& pair, const Variant& variant, const Facts& facts) {
  const std::vector<Stage>& stages = variant.stages;
  const auto writer = std::ranges::find_if(
      stages, [&](const Stage& stage) { return may_share_memory(stage.target, pair.output); });
  const auto is_attached = [](const Stage& stage) { return attachment_of(stage) != nullptr; };
  if (writer == stages.end() || std::ranges::none_of(stages, is_attached)) return true;
  size_t shared_axes = 0;
  for (const Stage& stage : stages) shared_axes = std::max(shared_axes, stage.shared_axes);
  const auto others_read = [&](const Stage& stage) {
    return &stage != &*writer && !loads_from(stage, pair.input).empty();
  };
  if (std::ranges::none_of(stages, others_read)) return true;
  const auto keeps_to_its_place = [&](const Stage& stage) {
    return std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
      if (may_share_memory(each->buffer, pair.input) && each->buffer != pair.input) return false;
      const bool is_computed_here = std::ranges::count(stages, each->buffer, &Stage::target) != 0;
      if (shared_axes > 0)
        return each->buffer != pair.input || is_at_own_place(each, stage, shared_axes, facts);
      return (each->buffer != pair.input && !is_computed_here) ||
             (each->buffer->rank() == stage.axes.size() &&
              is_at_own_place(each, stage, stage.axes.size(), facts));
    });
  };
  return std::ranges::all_of(stages, keeps_to_its_place);
}

}  // namespace

bool steps_allow_in_place(const InPlaceCandidate& pair, const Flow& flow) {
  const auto first =
      std::ranges::find_if(flow.steps, [&](const Step& step) { return writes(step, pair.output); });
  if (first == flow.steps.end()) return true;
  if (std::any_of(first + 1, flow.steps.end(),
                  [&](const Step& step) { return reads(step, pair.input); }))
    return false;
  if (!reads(*first, pair.input)) return true;
  const auto* stage = std::get_if<Stage>(&*first);
  return stage != nullptr && stage->target == pair.output &&
         (stage->kind == Stage::Kind::define || stage->kind == Stage::Kind::scan) &&
         std::ranges::all_of(loads_from(*stage, pair.input), [&](const Expr& each) {
           return each->buffer == pair.input &&
                  is_at_own_place(each, *stage, pair.input->rank(), flow.facts);
         });
}

void allow_in_place(Flow& flow, const std::vector<Plan>& plans) {
  for (const InPlaceCandidate& pair : flow.in_place_candidates) {
    bool is_safe = steps_allow_in_place(pair, flow);
    for (const Plan& plan : plans) {
      for (const Group& group : plan) {
        for (const Variant& variant : group.variants)
          is_safe = is_safe && variant_allows(pair, variant, flow.facts);
      }
    }
    if (!is_safe) continue;
    flow.signature.in_place.push_back(pair.params);
    flow.contract[pair.check] = pair.lenient;
    flow.may_alias.insert(flow.may_alias.end(), {pair.input->handle, pair.output->handle});
  }
  std::ranges::sort(flow.signature.in_place);
}

}  // namespace stridegen::lower
