// The sections that print directives: the list of variants, and the schedule to paste.
#include <algorithm>

#include "lower/explain/sections.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// A rule can put a prefetch or a streaming store under a condition, which source text cannot.
bool is_conditional(const te::Directive& directive) {
  const Expr& added = directive.at_run_time;
  return added.defined() && directive.primitive != te::Primitive::split &&
         !is_true(added.op() == Op::load ? predicate_of(added) : added);
}

// Whether a user's schedule could not name the stage, or could not compute it inside `root`.
bool is_beyond_source(const Stage& stage, const Stage& root) {
  if (!stage.is_nameable || stage.schedule.empty()) return true;
  if (attachment_of(stage) == nullptr) return false;
  const bool reads_what_root_writes = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return may_share_memory(each->buffer, root.target);
  });
  return !stage.is_temporary || stage.is_materialized || stage.kind != Stage::Kind::define ||
         reads_what_root_writes;
}

}  // namespace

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
  // Without `strided` parameters, an input that can be transposed always is.
  const auto transposed = std::ranges::find_if(
      choices, [](const Choice& each) { return each.variant->name == "transposed"; });
  if (transposed != choices.end() && graph.free_strides.empty()) return transposed->variant;
  // The rules' names for their typical variant, in order of preference. A contraction has both
  // "packed" and "rows", and "packed" is the typical one.
  for (const std::string_view name : {"dense", "packed", "tiled", "rows", "groups", ""}) {
    for (const Choice& each : choices) {
      if (each.variant->name == name) return each.variant;
    }
  }
  return choices.empty() ? nullptr : choices.back().variant;
}

std::string directives_text(const std::string& stage, std::span<const te::Directive> directives) {
  std::string text = stage;
  for (const te::Directive& directive : directives) text += "." + te::to_string(directive);
  return text;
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
        report.line(4, directives_text(stage.name, stage.schedule));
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
    const std::vector<Stage>& stages =
        group.in_source_terms.empty() ? variant->stages : group.in_source_terms;
    const bool stays_automatic = std::ranges::any_of(
        stages, [&](const Stage& each) { return is_beyond_source(each, stages.back()); });
    for (const Stage& stage : stages) {
      te::Schedule directives = stage.schedule;
      std::erase_if(directives, is_conditional);
      report.line(1, stays_automatic ? fmt::format("# {:.70} stays automatic", stage.name)
                                     : directives_text(stage.name, directives));
    }
  }
  report.line(0, "}");
}

}  // namespace stridegen::lower
