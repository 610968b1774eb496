// Schedules sibling reductions for one loop nest. The tiler sees a single stage that stands for all
// of them, and each sibling gets that stage's schedule.
#include <algorithm>

#include "lower/autoschedule/rules.h"

namespace stridegen::lower {
namespace {

class JointStage {
 public:
  explicit JointStage(std::span<const Stage> siblings) : siblings_(siblings), stage_(siblings[0]) {
    Expr term;
    for (size_t i = siblings.size(); i-- > 0;) {
      const Expr own =
          substitute(siblings[i].value[0], pair_up(loops_of(siblings[i]), loops_of(siblings[0])));
      term =
          term.defined()
              ? select(choices_.emplace_back(make_var("chooses_term", Scalar::boolean)), own, term)
              : own;
    }
    std::ranges::reverse(choices_);
    // A sum's schedule has blocks for accuracy, which do the other reducers no harm.
    const auto is_sum = [](const Stage& each) { return each.value->reducer == Reducer::sum; };
    stage_.value =
        reduce(std::ranges::any_of(siblings, is_sum) ? Reducer::sum : stage_.value->reducer,
               ranges_of(stage_.value), term);
    stage_.joint_reductions = static_cast<int>(siblings.size());
  }

  [[nodiscard]] const Stage& stage() const { return stage_; }

  // The stages that the tiler has made of the joint one, for each sibling in turn. Adds the
  // temporaries that they need.
  [[nodiscard]] std::vector<Stage> separated(const std::vector<Stage>& scheduled,
                                             std::vector<Buffer>& temporaries) const {
    std::vector<Stage> stages(scheduled.size() * siblings_.size());
    for (size_t sibling = 0; sibling < siblings_.size(); ++sibling) {
      std::vector<Stage> own = scheduled;
      for (Stage& stage : own) stage = for_sibling(stage, sibling);
      // A long reduction has a stage for its chunks first.
      if (own.size() > 1) temporaries.push_back(renew_first_target(own));
      own.back().target = siblings_[sibling].target;
      for (size_t i = 0; i < own.size(); ++i) stages[i * siblings_.size() + sibling] = own[i];
    }
    return stages;
  }

 private:
  [[nodiscard]] Stage for_sibling(Stage stage, size_t sibling) const {
    Substitution chosen;
    for (size_t i = 0; i < choices_.size(); ++i) chosen[choices_[i]] = make_bool(i == sibling);
    const Expr joint = main_reduction(stage);
    stage.value =
        reduce(siblings_[sibling].value->reducer, ranges_of(joint), substitute(joint[0], chosen));
    stage.name = siblings_[sibling].name + stage.name.substr(stage_.name.size());
    stage.is_materialized = siblings_[sibling].is_materialized;
    stage.joins_previous = sibling > 0;
    return stage;
  }

  std::span<const Stage> siblings_;
  Stage stage_;
  Exprs
      choices_;  // the joint term is the first sibling's whose variable is true, or the last one's
};

}  // namespace

std::span<Stage> siblings_at(std::span<Stage> stages) {
  const auto end = std::find_if_not(stages.begin() + 1, stages.end(),
                                    [](const Stage& each) { return each.joins_previous; });
  return {stages.begin(), end};
}

void tile_attached_siblings(std::span<Stage> siblings, const Facts& facts,
                            const Capabilities& capabilities, size_t fused_axes) {
  const JointStage joint(siblings);
  Stage scheduled = joint.stage();
  tile_attached(scheduled, facts, capabilities, fused_axes);
  std::vector<Buffer> none;
  std::ranges::copy(joint.separated({scheduled}, none), siblings.begin());
}

std::optional<Match> siblings_on_cpu(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 8;
  std::vector<Stage> stages = context.stages_from(first, max_stages);
  const std::span<Stage> siblings = stages.empty() ? std::span<Stage>() : siblings_at(stages);
  if (siblings.size() < 2) return std::nullopt;
  const JointStage joint(siblings);
  Group group = reduction_on_cpu(joint.stage(), context);
  for (Variant& variant : group.variants) {
    variant.temporaries.clear();
    variant.stages = joint.separated(variant.stages, variant.temporaries);
  }
  group.candidates.clear();
  return Match{group, siblings.size()};
}

}  // namespace stridegen::lower
