#include "lower/explain.h"

#include <fmt/format.h>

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
    text += fmt::format("      logical [{}], stored [{}], physical [{}]; aligned to {} bytes\n",
                        to_string(param.logical_shape), to_string(param.stored_shape),
                        to_string(param.physical_shape), param.align_bytes);
  }
  for (const auto& [input, output] : signature.in_place) {
    text += fmt::format("    {} may run in place on {}\n", signature.params[output].name,
                        signature.params[input].name);
  }
  return text;
}

std::string checks_text(const Flow& flow) {
  std::string text = "  checks, before the first write\n";
  walk(block(flow.contract), [&](const Stmt& stmt) {
    const auto* check = stmt.as<Check>();
    if (check == nullptr) return;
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

std::string storage_text(const Flow& flow, const Stmt& planned_body) {
  std::string text = "  storage\n";
  for (const std::string& note : flow.notes) text += "    " + note + "\n";
  Substitution sizes;
  Expr peak = 0;
  for (const Stmt& stmt : statements_of(planned_body)) {
    const auto* let = stmt.as<Let>();
    if (let != nullptr && let->var.type() != Scalar::handle)
      sizes[let->var] = substitute(let->value, sizes);
    const auto* request = stmt.as<Request>();
    if (request == nullptr || request->service > Service::device_memory) continue;
    peak =
        peak + substitute(request->operands[request->service == Service::scratch ? 0 : 1], sizes);
  }
  // Shown for tensors that have elements, and without the caps on absurd sizes and the rounding.
  peak = rewrite_up(peak, [](const Expr& node) {
    if (node.op() >= Op::add_overflows && node.op() <= Op::mul_overflows) return make_bool(false);
    if (node.op() == Op::min && as_integer(node[1]) > INT32_MAX) return node[0];
    if (node.op() == Op::lt && is_integer(node[0], 0)) return make_bool(true);
    const bool rounds = node.op() == Op::mul && node[0].op() == Op::div && node[0][1] == node[1] &&
                        node[0][0].op() == Op::add && node[0][0][1] == node[1] - 1;
    return rounds ? node[0][0][0] : node;
  });
  peak = simplify(peak, flow.facts);
  return text + (is_integer(peak, 0)
                     ? "    no scratch memory\n"
                     : "    peak scratch memory, in bytes: " + to_string(peak) + "\n");
}

std::string variant_text(const Variant& variant, const Expr& condition, bool is_only) {
  std::string text;
  if (!is_only) {
    text = fmt::format("      variant {}, {}\n", variant.name.empty() ? "general" : variant.name,
                       is_true(condition) ? "otherwise" : "if " + to_string(condition));
  }
  for (const Stage& stage : variant.stages) {
    text += "        " + stage.name;
    for (const te::Directive& directive : stage.schedule) text += "." + te::to_string(directive);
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
         plan_text(plan, flow.facts, capabilities);
}

}  // namespace stridegen::lower
