// Walks the steps in order, and gives each the user's schedule or the first rule that matches.
#include "lower/autoschedule/choose_schedules.h"

#include <algorithm>

#include "lower/autoschedule/normal_form.h"
#include "lower/autoschedule/rules.h"
#include "lower/autoschedule/small_scalars.h"
#include "lower/dot_products.h"
#include "lower/schedule/directives.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

using te::Primitive;

bool has_loop_directives(const Stage& stage) {
  return std::ranges::any_of(stage.directives, [](const te::Directive& each) {
    return each.primitive != Primitive::compute_root && !te::attaches(each.primitive);
  });
}

// Adds a sum's terms in blocks, for accuracy, if the user's schedule leaves its loops alone.
void block_unscheduled_sum(Stage& stage, const std::vector<Stage>& group) {
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined() || is_scheduled(reduction, stage) ||
      std::ranges::any_of(
          group, [&](const Stage& producer) { return is_computed_at(producer, reduction, stage); }))
    return;
  ScheduleWriter write(stage);
  in_summation_blocks(write, stage, ranges_of(reduction));
}

class Planner {
 public:
  Planner(StageGraph graph, const Capabilities& capabilities, bool lists_candidates,
          bool attaches_on_gpu)
      : graph_(std::move(graph)),
        context_{graph_, capabilities, lists_candidates},
        attaches_on_gpu_(attaches_on_gpu && !capabilities.shaders.is_portable) {}

  Plan run() {
    Names names;
    for (Step& step : graph_.steps) {
      if (auto* stage = std::get_if<Stage>(&step)) *stage = with_distinct_loop_names(*stage);
    }
    for (size_t i = 0; i < graph_.steps.size(); ++i) resolve_attachment(i, names);
    for (size_t i = 0; i < graph_.steps.size(); ++i) {
      const Stage* stage = stage_at(i);
      if (stage == nullptr) continue;
      for (const Expr& access : accesses_of(*stage)) context_.last_use[access->buffer->id] = i;
    }
    Plan plan;
    for (size_t i = 0; i < graph_.steps.size();) {
      const Stage* stage = stage_at(i);
      if (stage == nullptr) {
        plan.push_back({.prologue = std::get<Stmt>(graph_.steps[i++])});
      } else if (consumers_.contains(i)) {
        ++i;
      } else if (stage->kind == Stage::Kind::recurrence) {
        add_recurrence(plan, *stage_at(i++));
      } else if (stage->sorts()) {
        add_sort(plan, *stage_at(i++));
      } else if (stage->is_user_scheduled) {
        // Interleaved stages could overwrite their input.
        if (context_.capabilities.is_gpu() && is_consumer(i))
          plan.push_back({.condition = runs_in_place(), .prologue = Request{Service::decline}});
        plan.push_back(schedule_as_written(i++));
      } else {
        i += add_automatic(plan, i, {});
      }
    }
    return plan;
  }

 private:
  Stage* stage_at(size_t position) { return std::get_if<Stage>(&graph_.steps[position]); }

  // Finds the consumer that a compute_at names, and checks that the producer may move there.
  void resolve_attachment(size_t position, Names& names) {
    Stage* stage = stage_at(position);
    if (stage == nullptr) return;
    const te::Directive* at = attachment_of(*stage);
    // Callees may repeat a name, and directives refer to stages by name.
    if (!is_consumer(position)) {
      const std::string given = std::exchange(stage->name, names.fresh(stage->name));
      stage->is_nameable = stage->is_nameable && given == stage->name;
      for (te::Directive& each : stage->directives) each.stage = stage->name;
    }
    if (at == nullptr) {
      stage->is_user_scheduled = has_loop_directives(*stage) || is_consumer(position);
      return;
    }
    size_t consumer = position + 1;
    const auto is_named = [&](size_t i) {
      return stage_at(i) != nullptr && stage_at(i)->name == at->names[0];
    };
    while (consumer < graph_.steps.size() && !is_named(consumer)) ++consumer;
    if (consumer == graph_.steps.size()) {
      fail(at->span, "{} is not a later stage that is stored, so {} cannot be computed at it",
           at->names[0], stage->name);
    }
    const auto writers = std::ranges::count_if(
        graph_.steps, [&](const Step& step) { return writes(step, stage->target); });
    if (!stage->is_temporary || stage->is_materialized || stage->kind != Stage::Kind::define ||
        writers > 1) {
      fail(at->span,
           "{} must be computed whole: it is an output or a scan, is updated, or has a "
           "layout, axis separators or a view",
           stage->name);
    }
    // On a GPU, a producer is stored whole if the level is the portable one, or its consumer has no
    // grid of its own.
    const Stage& reader = *stage_at(consumer);
    if (context_.capabilities.is_gpu() &&
        (!attaches_on_gpu_ || attachment_of(reader) != nullptr || !has_loop_directives(reader))) {
      stage->directives.clear();
      stage->is_user_scheduled = false;
      return;
    }
    consumers_[position] = consumer;
  }

  [[nodiscard]] bool is_consumer(size_t position) const {
    return std::ranges::any_of(consumers_,
                               [&](const auto& entry) { return entry.second == position; });
  }

  [[nodiscard]] Expr runs_in_place() const {
    Expr condition = make_bool(false);
    for (const InPlaceCandidate& pair : graph_.in_place_candidates)
      condition = condition || eq(first_element(pair.input), first_element(pair.output));
    return condition;
  }

  // The outermost stage that this one is computed inside, or itself.
  [[nodiscard]] size_t root_of(size_t position) const {
    while (consumers_.contains(position)) position = consumers_.at(position);
    return position;
  }

  // Checks that delaying a producer until `root` runs breaks no dependence.
  void check_move(size_t position, size_t root) {
    const Stage& stage = *stage_at(position);
    const Span span = attachment_of(stage)->span;
    for (size_t later = position + 1; later < graph_.steps.size(); ++later) {
      if (root_of(later) != root && reads(graph_.steps[later], stage.target)) {
        fail(span, "{} is also read outside {}, so it cannot be computed there", stage.name,
             stage_at(root)->name);
      }
      for (const Expr& access :
           later <= root && !consumers_.contains(later) ? loads_of(stage) : Exprs()) {
        if (!writes(graph_.steps[later], access->buffer)) continue;
        fail(span, "{} reads {}, which would be overwritten by then", stage.name,
             access->buffer->name);
      }
    }
  }

  // The group of a stage that the user has scheduled, with the producers computed inside it. It has
  // a variant for each `specialize`, one for unit strides, and a general one.
  Group schedule_as_written(size_t root) {
    Variant variant;
    for (const auto& [position, consumer] : consumers_) {
      if (root_of(position) != root) continue;
      check_move(position, root);
      variant.stages.push_back(*stage_at(position));
    }
    Stage stage = *stage_at(root);
    const auto factor =
        std::ranges::find(stage.directives, Primitive::factor, &te::Directive::primitive);
    if (factor != stage.directives.end()) {
      if (!variant.stages.empty())
        fail(factor->span, "nothing can be computed at a factored stage");
      return factored(stage, *factor);
    }
    if (stage.target->channels > 1) keep_texels_whole(stage);
    variant.stages.push_back(stage);
    resolve(variant.stages);
    Group group = {.rule = Rule::user};
    for (const Stage& member : variant.stages) {
      for (const te::Directive& each : member.directives) {
        if (each.primitive == Primitive::specialize)
          group.variants.push_back(specialized(variant.stages, each));
      }
    }
    const Expr is_dense = context_.views.dense(variant.stages);
    if (!is_true(is_dense) && !context_.capabilities.is_gpu()) {
      group.variants.push_back({"dense", is_dense, variant.stages});
    }
    group.variants.push_back(variant);
    return group;
  }

  Buffer parameter_named(const te::Directive& directive) {
    if (context_.capabilities.is_gpu())
      fail(directive.span, "{} is for a cpu schedule", to_string(directive));
    for (size_t i = 0; i < graph_.steps.size(); ++i) {
      for (const Expr& access : stage_at(i) != nullptr ? accesses_of(*stage_at(i)) : Exprs()) {
        const Buffer& buffer = access->buffer;
        if (buffer->name == directive.names[0] &&
            std::ranges::count(graph_.temporaries, buffer) == 0)
          return buffer;
      }
    }
    fail(directive.span, "{} is not a parameter that this kernel uses", directive.names[0]);
  }

  // Gives a stage and the producers inside it their schedules. A producer that has no directive for
  // its loops, and is no consumer itself, gets automatic ones.
  void resolve(std::vector<Stage>& stages) {
    const auto consumes = [&](const Stage& stage) {
      return std::ranges::any_of(stages, [&](const Stage& each) {
        return attachment_of(each) != nullptr && attachment_of(each)->names[0] == stage.name;
      });
    };
    for (Stage& stage : stages) {
      // A GPU's threads share a producer's tile in a way that only build_loops knows.
      if (context_.capabilities.is_gpu() && attachment_of(stage) != nullptr) continue;
      if (!has_loop_directives(stage) && !consumes(stage)) {
        vectorize_attached(stage, graph_.facts, context_.capabilities);
        continue;
      }
      resolve_directives(stage, context_.capabilities,
                         [&](const te::Directive& each) { return parameter_named(each); });
      block_unscheduled_sum(stage, stages);
      if (stages.size() == 1 && !context_.capabilities.is_gpu())
        stage = absorb_leading_fusions(std::move(stage), graph_.facts);
      // A producer that is computed at a loop has no memory yet that densify could point to.
      for (Pack& pack : stage.schedule.packs) pack.only_if_strided &= stages.size() == 1;
    }
    for (Stage& stage : stages) {
      const te::Directive* at = attachment_of(stage);
      if (at == nullptr) continue;
      const Stage& consumer = *std::ranges::find(stages, at->names[0], &Stage::name);
      stage.schedule.attachment = {
          consumer.name, loop_named(consumer, at->names[1], at->span), at->span,
          at->primitive == Primitive::slide_at && !context_.capabilities.is_gpu()};
    }
  }

  Variant specialized(const std::vector<Stage>& stages, const te::Directive& directive) {
    const Buffer tensor = parameter_named(directive);
    if (tensor->rank() == 0 || !context_.views.is_free(tensor->strides.back())) {
      fail(directive.span, "{} is not strided, so there is nothing to specialize", tensor->name);
    }
    const Expr& stride = tensor->strides.back();
    return {"specialized",
            eq(stride, directive.number) &&
                substitute(context_.views.unit_strides(stages, 0), {{stride, 1}}),
            stages};
  }

  // Applies `factor`. The other directives are for the stage that reduces the chunks, whose first
  // loop is `chunk`, and the stage that combines them is scheduled automatically.
  Group factored(const Stage& stage, const te::Directive& factor) {
    const Expr reduction = main_reduction(stage);
    if (!reduction.defined() || factor.number < 1 ||
        !is_rectangular({ranges_of(reduction)[0]}, variables_of(stage.axes))) {
      fail(factor.span,
           "factor needs a positive size, and a reduction whose first range is the "
           "same for all of {}",
           stage.name);
    }
    const Expr chunks = ceil_div(ranges_of(reduction)[0].extent, factor.number);
    std::vector<Stage> stages = factor_reduction(stage, chunks, factor.number, true);
    stages[0].directives = stage.directives;
    stages[0].name = stage.name;
    for (const te::Directive& each : stage.directives) {
      if (each.primitive != Primitive::prefetch && each.primitive != Primitive::specialize)
        continue;
      fail(each.span, "a factored stage cannot have {}", to_string(each));
    }
    resolve_directives(stages[0], context_.capabilities, nullptr);
    const Variant rest = automatic(stages[1]).variants.back();
    Variant variant = {.stages = {stages[0]}, .temporaries = rest.temporaries};
    variant.stages.insert(variant.stages.end(), rest.stages.begin(), rest.stages.end());
    variant.temporaries.push_back(stages[0].target);
    return {.rule = Rule::user, .variants = {variant}};
  }

  // An image is written a whole texel at a time, so the loop over channels is always one vector.
  static void keep_texels_whole(Stage& stage) {
    const std::string& channel = stage.axes.back().var->name;
    std::erase_if(stage.directives, [&](const te::Directive& each) {
      const bool is_straight_line =
          each.primitive == Primitive::vectorize || each.primitive == Primitive::unroll;
      const bool names_channel = std::ranges::count(each.names, channel) != 0;
      if (names_channel && !is_straight_line && each.primitive != Primitive::reorder) {
        fail(each.span, "{} runs over the channels of one texel, which is written whole", channel);
      }
      return names_channel && is_straight_line;
    });
    stage.directives.push_back({Primitive::vectorize, stage.name, {channel}});
  }

  void add_recurrence(Plan& plan, const Stage& stage) {
    if (stage.is_user_scheduled) {
      fail(stage.directives.empty() ? stage.span : stage.directives[0].span,
           "{} takes no schedule: only a scan along one axis, with constant lags, does",
           stage.name);
    }
    const Recurrence recurrence = analyse_recurrence(stage, context_);
    for (const Stage& each : recurrence.serial) {
      plan.push_back(automatic(each));
      plan.back().condition = plan.back().condition && recurrence.is_serial;
    }
    for (const auto& [steps, graph] : recurrence.parts) {
      Plan own = Planner(graph, context_.capabilities, false, false).run();
      plan.push_back({.condition = recurrence.has_parts, .temporaries = graph.temporaries});
      for (Group& group : own) {
        group.steps = steps;
        group.has_steps = recurrence.has_parts;
        plan.push_back(std::move(group));
      }
    }
  }

  void add_sort(Plan& plan, const Stage& stage) const {
    const Plan own = context_.capabilities.is_gpu()
                         ? sort_on_gpu(stage, context_)
                         : Plan{{.rule = Rule::sort, .variants = {{.stages = {stage}}}}};
    plan.insert(plan.end(), own.begin(), own.end());
  }

  Group automatic(const Stage& stage) {
    if (context_.capabilities.is_gpu()) {
      if (main_reduction(stage).defined()) return reduction_on_gpu(stage, context_);
      return stage.ordered.empty() ? elementwise_on_gpu(stage, context_)
                                   : ordered_on_gpu(stage, context_);
    }
    if (stage.kind != Stage::Kind::define) return ordered_on_cpu(stage, context_);
    const auto rule = main_reduction(stage).defined() ? reduction_on_cpu : elementwise_on_cpu;
    const auto small = with_small_scalars(stage);
    if (!small) return rule(stage, context_);
    Group group = rule(small->stage, context_);
    if (is_true(small->condition)) return group;
    for (Variant& variant : group.variants)
      variant.condition = small->condition && variant.condition;
    group.variants.push_back({"huge_scalars", make_bool(true), {stage}});
    vectorize_attached(group.variants.back().stages[0], graph_.facts, context_.capabilities);
    return group;
  }

  // The first fusion that matches from `first` on, leaving out the rules that are `declined`.
  // Rule::contraction in that set declines only the tiles that have contractions among their
  // stages. Tiles also replace a match that they improve on.
  [[nodiscard]] std::optional<Match> best_fusion(size_t first,
                                                 const std::set<Rule>& declined) const {
    if (context_.capabilities.is_gpu()) {
      std::optional<Match> match;
      for (const auto rule : {attention_on_gpu, rows_on_gpu, tiles_on_gpu}) {
        if (!match && declined.empty() && !context_.is_portable()) match = rule(context_, first);
      }
      return match;
    }
    std::optional<Match> match = folded_scan_on_cpu(context_, first);
    if (!match && !declined.contains(Rule::blocks)) match = blocks_on_cpu(context_, first);
    if (!match && !declined.contains(Rule::contraction))
      match = contraction_tiles_on_cpu(context_, first);
    if (match && match->group.rule != Rule::scan) return match;
    for (const auto rule : {rows_on_cpu, siblings_on_cpu, pointwise_on_cpu}) {
      if (!match) match = rule(context_, first);
    }
    if (declined.contains(Rule::tiles)) return match;
    auto tiles = tiles_on_cpu(context_, first, match ? match->stages : 1);
    return tiles ? tiles : match;
  }

  // Adds the group that starts at `first`, and returns the number of its stages. For the calls that
  // a fusion declines, the other rules schedule those stages again.
  size_t add_automatic(Plan& plan, size_t first, std::set<Rule> declined) {
    stage_at(first)->joins_previous = false;  // the stage before it is in another group
    if (const auto match = best_fusion(first, declined)) {
      plan.push_back(match->group);
      // Where tiles decline a run with contractions, they may still fuse the stages between those.
      const bool contracts =
          std::ranges::any_of(context_.stages_from(first, match->stages), is_contraction);
      declined.insert(match->group.rule == Rule::tiles && contracts ? Rule::contraction
                                                                    : match->group.rule);
      const size_t fallbacks = plan.size();
      if (match->leaves_rest_to_portable) plan.push_back({.prologue = Request{Service::decline}});
      const size_t end = std::exchange(context_.end, first + match->stages);
      for (size_t i = first; match->is_partial && i < first + match->stages;)
        i += add_automatic(plan, i, declined);
      context_.end = end;
      for (Group& group : std::span(plan).subspan(fallbacks)) {
        group.is_fallback = true;
        group.condition = group.condition && !match->group.variants.back().condition;
      }
      return match->stages;
    }
    plan.push_back(automatic(*stage_at(first)));
    return 1;
  }

  StageGraph graph_;
  RuleContext context_;
  bool attaches_on_gpu_;
  std::map<size_t, size_t> consumers_;  // for each stage with a compute_at, its consumer's position
};

// The names of the instructions that the group's sums can use.
std::vector<std::string_view> dot_products_of(const Group& group,
                                              const Capabilities& capabilities) {
  std::vector<std::string_view> names;
  const bool may_tile = group.rule == Rule::contraction || group.rule == Rule::user;
  for (const Variant& variant : group.variants) {
    for (const Stage& stage : variant.stages) {
      for (const Op op : {Op::dot_product, Op::matrix_product}) {
        if (op == Op::matrix_product && !may_tile) continue;
        if (const Instruction* best = best_dot_product(stage, capabilities, op))
          names.push_back(best->name);
      }
    }
  }
  return names;
}

}  // namespace

std::vector<Stage> RuleContext::stages_from(size_t first, size_t limit) const {
  std::vector<Stage> stages;
  for (size_t i = first; i < std::min(end, graph.steps.size()) && stages.size() < limit; ++i) {
    const auto* stage = std::get_if<Stage>(&graph.steps[i]);
    if (stage == nullptr || stage->is_user_scheduled || !stage->directives.empty() ||
        stage->kind == Stage::Kind::recurrence || stage->sorts())
      break;
    stages.push_back(*stage);
  }
  return stages;
}

bool RuleContext::outlives(const Stage& stage, size_t position) const {
  return !stage.is_temporary || stage.is_materialized || last_use.at(stage.target->id) >= position;
}

std::vector<Plan> choose_schedules(const StageGraph& graph, const Target& target,
                                   bool lists_candidates, bool attaches_on_gpu) {
  std::vector<Plan> plans;
  for (const Capabilities& level : target.levels) {
    const auto has_dot_product = [&](const Step& step) {
      const auto* stage = std::get_if<Stage>(&step);
      return stage != nullptr && best_dot_product(*stage, level) != nullptr;
    };
    if (level.extends && std::ranges::none_of(graph.steps, has_dot_product)) {
      plans.push_back(Plan(plans[*level.extends]));
      continue;
    }
    Plan plan = Planner(graph, level, lists_candidates, attaches_on_gpu).run();
    expect(!level.extends || plan.size() == plans[*level.extends].size(),
           "dot products changed the groups");
    for (size_t i = 0; i < plan.size(); ++i) {
      plan[i].level = plans.size();
      const Group* base = level.extends ? &plans[*level.extends][i] : nullptr;
      if (base != nullptr &&
          dot_products_of(*base, level) == dot_products_of(*base, target.levels[base->level]))
        plan[i] = *base;
    }
    plans.push_back(std::move(plan));
  }
  return plans;
}

}  // namespace stridegen::lower
