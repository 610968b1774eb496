// The sections that print directives: the list of variants, and the schedule to paste.
#include <algorithm>

#include "lower/explain/sections.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// Whether a user's schedule could not name the stage, or could not compute it inside `root`.
bool is_beyond_source(const Stage& stage, const Stage& root) {
  if (!stage.is_nameable || stage.schedule.is_empty()) return true;
  if (!stage.schedule.attachment) return false;
  const bool reads_what_root_writes = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return may_share_memory(each->buffer, root.target);
  });
  return !stage.is_temporary || stage.is_materialized || stage.kind != Stage::Kind::define ||
         reads_what_root_writes;
}

// The stages of the group's typical variant, as a user's schedule would have them.
const std::vector<Stage>& source_stages(const Group& group, const Variant& typical) {
  return group.in_source_terms.empty() ? typical.stages : group.in_source_terms;
}

bool stays_automatic(const Group& group, const Variant& typical) {
  const std::vector<Stage>& stages = source_stages(group, typical);
  return (group.in_source_terms.empty() && !typical.shared_loops.empty()) ||
         std::ranges::any_of(
             stages, [&](const Stage& each) { return is_beyond_source(each, stages.back()); });
}

std::string directives_text(const Stage& stage) {
  return stage.name + to_string(stage.schedule, true);
}

}  // namespace

std::string inline_directives_text(const StageGraph& graph) {
  std::string text;
  for (const std::string& name : graph.inlined) text += name + ".inline()\n";
  return text;
}

std::vector<Alternatives> alternatives_in(const StageGraph& graph, const Plan& plan) {
  std::vector<Alternatives> all;
  for (const Group& group : plan) {
    const Variant* typical = typical_variant(group, graph);
    if (typical == nullptr || stays_automatic(group, *typical)) continue;
    Alternatives& own = all.emplace_back();
    for (const PricedSchedule& each : group.candidates) {
      if (!is_beyond_source(each.stage, each.stage))
        own.schedules.push_back(directives_text(each.stage) + "\n");
    }
    std::string automatic;
    for (const Stage& stage : source_stages(group, *typical)) {
      own.stages += (own.stages.empty() ? "" : ", ") + stage.name;
      automatic += directives_text(stage) + "\n";
    }
    if (std::ranges::count(own.schedules, automatic) == 0) own.schedules.push_back(automatic);
  }
  return all;
}

std::vector<Choice> choices_of(const Group& group, const Facts& facts) {
  std::vector<Choice> choices;
  if (is_false(simplify(group.condition, facts))) return choices;
  for (const Variant& variant : group.variants) {
    const Expr condition = simplify(variant.condition, facts);
    if (!is_false(condition)) choices.push_back({&variant, condition});
    if (is_true(condition)) break;
  }
  return choices;
}

const Variant* typical_variant(const Group& group, const StageGraph& graph) {
  if (group.is_fallback) return nullptr;
  const std::vector<Choice> choices = choices_of(group, graph.facts);
  if (group.typical) return &group.variants[*group.typical];
  // Without `strided` parameters, an input that can be transposed always is.
  const auto transposed = std::ranges::find_if(
      choices, [](const Choice& each) { return each.variant->name == "transposed"; });
  if (transposed != choices.end() && graph.free_strides.empty()) return transposed->variant;
  // The rules' names for their typical variant, in order of preference.
  for (const std::string_view name :
       {"pixels", "folded", "dense", "tiled", "rows", "groups", "", "short"}) {
    for (const Choice& each : choices) {
      if (each.variant->name == name) return each.variant;
    }
  }
  return choices.empty() ? nullptr : choices.back().variant;
}

void add_variants(Report& report, const StageGraph& graph, const Plan& plan) {
  report.line(1, "variants, of which a call takes the first that applies");
  for (const Group& group : plan) {
    const std::vector<Choice> choices = choices_of(group, graph.facts);
    if (choices.empty()) continue;
    report.line(
        2, fmt::format("rule {}{}", to_string(group.rule),
                       group.is_fallback ? ", where no variant of the fused rule applies" : ""));
    for (const auto& [variant, condition] : choices) {
      report.line(3, fmt::format("{}, {}", variant->full_name(),
                                 !is_true(condition)   ? "if " + to_string(condition)
                                 : choices.size() == 1 ? "always"
                                                       : "otherwise"));
      for (const Stage& stage : variant->stages)
        report.line(4, stage.name + to_string(stage.schedule));
    }
  }
}

void add_candidates(Report& report, const Plan& plan) {
  report.line(1, "candidates, with the cycles that the cost model predicts for a typical call");
  for (const Group& group : plan) {
    for (const auto& [name, cycles, stage] : group.candidates) {
      report.line(2, fmt::format("{} of {}: {:.0f}", name, stage.name, cycles));
      report.line(3, directives_text(stage));
    }
  }
}

void add_schedule_source(Report& report, const StageGraph& graph, const Plan& plan,
                         const Capabilities& capabilities) {
  report.line(0, "");
  report.line(0, fmt::format("# The dense variant on {}, as source.", capabilities.name));
  report.line(0, fmt::format("schedule {} on cpu {{", graph.signature.name));
  for (const std::string& name : graph.inlined) report.line(1, name + ".inline()");
  for (const Group& group : plan) {
    const Variant* variant = typical_variant(group, graph);
    if (variant == nullptr) continue;
    for (const Stage& stage : source_stages(group, *variant)) {
      report.line(1, stays_automatic(group, *variant)
                         ? fmt::format("# {:.70} stays automatic", stage.name)
                         : directives_text(stage));
    }
  }
  report.line(0, "}");
}

}  // namespace stridegen::lower
