#include "lower/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

std::string stage_text(const Stage& stage) {
  std::vector<std::string> ranges;
  for (const Range& axis : stage.axes)
    ranges.push_back(axis.var->name + " < " + to_string(axis.extent));
  std::string text = fmt::format(
      "[{}] {}[{}] {} {}", fmt::join(ranges, ", "), stage.target->name, to_string(stage.indices),
      stage.kind == Stage::Kind::accumulate ? "+=" : "=", to_string(stage.value));
  if (!is_true(stage.predicate && stage.condition))
    text += " if " + to_string(stage.condition && stage.predicate);
  return text;
}

std::string parameters_text(const Signature& signature) {
  std::string text = "  parameters\n";
  for (const Param& param : signature.params) {
    text += "    " + param.declaration + "\n";
    if (param.kind == ParamKind::scalar) continue;
    text += fmt::format("      logical [{}], stored [{}], physical [{}]; aligned to {} byte{}\n",
                        to_string(param.logical_shape), to_string(param.stored_shape),
                        to_string(param.physical_shape), param.align_bytes,
                        param.align_bytes == 1 ? "" : "s");
  }
  for (const auto& [input, output] : signature.in_place) {
    text += fmt::format("    {} may run in place on {}\n", signature.params[output].name,
                        signature.params[input].name);
  }
  return text;
}

std::string checks_text(const Flow& flow) {
  std::string text = "  checks, before the first write\n";
  Substitution copies;  // a symbol need not be compared with the extent that binds it
  walk(block(flow.contract), [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    if (let != nullptr && let->value.op() == Op::variable) copies[let->var] = let->value;
    const auto* check = stmt.as<Check>();
    if (check == nullptr || is_true(simplify(substitute(check->condition, copies)))) return;
    std::string message = check->message.substr(flow.signature.name.size() + 2);
    for (const Expr& value : check->values) {
      const size_t at = message.find('{');
      message.replace(at, message.find('}', at) - at + 1,
                      as_integer(value) ? to_string(value) : "_");
    }
    text += fmt::format("    {:<15} {}\n", to_string(check->status), message);
  });
  return text;
}

// For tensors that have elements, with every thread at work and the largest tasks, and without the
// caps on absurd sizes and the rounding.
Expr readable_size(const Expr& size, const Facts& facts) {
  const Expr plain = rewrite_up(size, [](const Expr& node) {
    if (tests_overflow(node.op())) return make_bool(false);
    if (node.op() == Op::min &&
        (as_integer(node[1]) > INT32_MAX || node[0] == field(Field::context_threads)))
      return node[0];
    if (node.op() == Op::min && as_integer(node[1]) && !find_all(node, Op::quotient).empty())
      return node[1];
    if (node.op() == Op::lt && is_integer(node[0], 0)) return make_bool(true);
    if (node.op() == Op::select && node[1] == field(Field::context_threads)) return node[1];
    const bool rounds = node.op() == Op::mul && node[0].op() == Op::div && node[0][1] == node[1] &&
                        node[0][0].op() == Op::add && node[0][0][1] == node[1] - 1;
    return rounds ? node[0][0][0] : node;
  });
  return simplify(plain, facts);
}

std::string storage_text(const Flow& flow, const Stmt& planned_body) {
  std::string text = "  storage\n";
  for (const std::string& note : flow.notes) text += "    " + note + "\n";
  Substitution sizes;
  Expr on_device = 0;
  Exprs by_variant;
  walk(planned_body, [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    if (let != nullptr && let->var.type() != Scalar::handle)
      sizes[let->var] = substitute(let->value, sizes);
    const auto* request = stmt.as<Request>();
    if (request == nullptr || request->service > Service::device_memory) return;
    const bool is_host = request->service == Service::scratch;
    const Expr size =
        readable_size(substitute(request->operands[is_host ? 0 : 1], sizes), flow.facts);
    if (!is_host) on_device = on_device + size;
    if (is_host && !is_among(size, by_variant)) by_variant.push_back(size);
  });
  if (!is_integer(on_device, 0)) by_variant.push_back(simplify(on_device));
  if (by_variant.empty()) return text + "    no scratch memory\n";
  if (by_variant.size() == 1)
    return text + "    peak scratch memory, in bytes: " + to_string(by_variant[0]) + "\n";
  text += "    peak scratch memory, in bytes, by the variant that runs:\n";
  for (const Expr& size : by_variant) text += "      " + to_string(size) + "\n";
  return text;
}

// Without what only a rule can say: a prefetch or a streaming store under a condition.
std::string directives_text(const Stage& stage, bool as_source) {
  std::string text = stage.name;
  for (const te::Directive& directive : stage.schedule) {
    const Expr& added = directive.at_run_time;
    const bool has_condition = added.defined() && directive.primitive != te::Primitive::split &&
                               !is_true(added.op() == Op::load ? predicate_of(added) : added);
    if (!as_source || !has_condition) text += "." + te::to_string(directive);
  }
  return text;
}

std::string variant_text(const Variant& variant, const Expr& condition, bool is_only) {
  std::string text;
  if (!is_only) {
    text = fmt::format("      variant {}, {}\n", variant.name.empty() ? "general" : variant.name,
                       is_true(condition) ? "otherwise" : "if " + to_string(condition));
  }
  for (const Stage& stage : variant.stages) {
    text += "        " + directives_text(stage, false);
    if (stage.is_temporary) {
      text += attachment_of(stage) != nullptr && !stage.is_pinned
                  ? "  # stored a tile at a time"
                  : "  # stored whole: [" + to_string(stage.target->shape) + "]";
    }
    text += "\n";
  }
  return text;
}

std::string plan_text(const Plan& plan, const Facts& facts, const Capabilities& capabilities) {
  std::string text = "  schedule on " + capabilities.name + "\n";
  for (const Group& group : plan) {
    if (const auto* call = group.prologue.as<CallExtern>())
      text += "    a call of " + call->name + "\n";
    if (group.variants.empty()) continue;
    text += "    rule: " + group.rule;
    text += !group.has_merged_axes ? "\n" : ", on axes that are sorted and merged at entry\n";
    for (const Variant& variant : group.variants) {
      const Expr condition = simplify(variant.condition, facts);
      if (is_false(condition)) continue;
      text +=
          variant_text(variant, condition, is_true(condition) && &variant == group.variants.data());
      if (is_true(condition)) break;
    }
  }
  return text;
}

std::vector<Stage> dense_stages(const Group& group) {
  if (!group.in_source_terms.empty()) return group.in_source_terms;
  const auto dense = std::ranges::find_if(group.variants, [](const Variant& each) {
    return each.name.empty() || each.name == "dense" || each.name == "packed";
  });
  return dense != group.variants.end() ? dense->stages : std::vector<Stage>();
}

bool is_beyond_source(const Stage& stage, const Stage& root) {
  if (!stage.is_nameable || stage.schedule.empty()) return true;
  if (attachment_of(stage) == nullptr) return false;
  const bool reads_what_root_writes = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return may_share_memory(each->buffer, root.target);
  });
  return !stage.is_temporary || stage.is_pinned || stage.kind != Stage::Kind::define ||
         reads_what_root_writes;
}

// A schedule that can be pasted after the kernel. What it could not say stays automatic.
std::string source_text(const Flow& flow, const Plan& plan, const Capabilities& capabilities) {
  std::string text = fmt::format("\n# The dense variant on {}, as source.\nschedule {} on cpu {{\n",
                                 capabilities.name, flow.signature.name);
  for (const std::string& name : flow.inlined) text += "  " + name + ".inline()\n";
  for (const Group& group : plan) {
    const std::vector<Stage> stages = dense_stages(group);
    const bool stays = std::ranges::any_of(
        stages, [&](const Stage& each) { return is_beyond_source(each, stages.back()); });
    for (const Stage& stage : stages)
      text += stays ? "  # " + stage.name + " stays automatic\n"
                    : "  " + directives_text(stage, true) + "\n";
  }
  return text + "}\n";
}

}  // namespace

std::string flow_text(const Flow& flow) {
  std::string text = "kernel " + flow.signature.name + "\n" + to_string(block(flow.contract));
  for (const Step& step : flow.steps) {
    const auto* stage = std::get_if<Stage>(&step);
    text += stage != nullptr ? stage_text(*stage) + "\n" : to_string(std::get<Stmt>(step));
  }
  return text;
}

std::string explain(const Flow& flow, const Plan& plan, const Capabilities& capabilities,
                    const Stmt& planned_body) {
  return "kernel " + flow.signature.name + "\n" + parameters_text(flow.signature) +
         checks_text(flow) + storage_text(flow, planned_body) +
         plan_text(plan, flow.facts, capabilities) +
         (capabilities.is_gpu() ? "" : source_text(flow, plan, capabilities)) + "\n";
}

}  // namespace stridegen::lower
