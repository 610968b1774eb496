// The order of the report's sections, and the two that describe the contract.
#include "lower/explain/explain.h"

#include <algorithm>

#include "lower/explain/sections.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

constexpr size_t screen_columns = 100;

void add_parameters(Report& report, const Signature& signature) {
  report.line(1, "parameters");
  for (const Param& param : signature.params) {
    report.line(2, param.declaration);
    if (param.kind == ParamKind::scalar) continue;
    report.line(3, fmt::format("logical [{}], stored [{}], physical [{}]; aligned to {} byte{}",
                               to_string(param.logical_shape), to_string(param.stored_shape),
                               to_string(param.physical_shape), param.align_bytes,
                               param.align_bytes == 1 ? "" : "s"));
  }
  for (const auto& [input, output] : signature.in_place) {
    report.line(2, fmt::format("{} may run in place on {}", signature.params[output].name,
                               signature.params[input].name));
  }
}

// The check's message, with "_" for each value that only a call gives.
std::string check_text(const Check& check, const Signature& signature) {
  std::string message = check.message.substr(signature.name.size() + 2);
  for (const Expr& value : check.values) {
    const size_t at = message.find('{');
    message.replace(at, message.find('}', at) - at + 1, as_integer(value) ? to_string(value) : "_");
  }
  return fmt::format("{:<15} {}", to_string(check.status), message);
}

// The routine checks are those that follow from the parameters' declarations, or guard against
// overflow. The others come from the kernel's statements, so they may surprise its author.
bool is_routine(const Check& check) {
  const bool is_about_device_memory = !find_all(check.condition, Op::field).empty();
  return check.status != Status::require &&
         (check.status != Status::bounds || is_about_device_memory);
}

void add_checks(Report& report, const StageGraph& graph, bool lists_routine_checks) {
  report.line(1, "checks, before the first write");
  int unlisted = 0;
  Substitution copies;  // a symbol need not be compared with the extent that binds it
  walk(block(graph.contract), [&](const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    if (let != nullptr && let->value.op() == Op::variable) copies[let->var] = let->value;
    const auto* check = stmt.as<Check>();
    if (check == nullptr || is_true(simplify(substitute(check->condition, copies)))) return;
    if (lists_routine_checks || !is_routine(*check)) {
      report.line(2, check_text(*check, graph.signature));
    } else {
      ++unlisted;
    }
  });
  if (unlisted == 0) return;
  report.line(2, fmt::format("{} routine check{} of the arguments, which --checks lists", unlisted,
                             unlisted == 1 ? "" : "s"));
}

}  // namespace

void Report::line(size_t depth, const std::string& text) {
  std::string indent(2 * depth, ' ');
  const std::string continuation = indent + "    ";
  for (std::string_view rest = text;; indent = continuation) {
    // Deep nesting leaves at least half a line.
    const size_t room = screen_columns - std::min(indent.size(), screen_columns / 2);
    const size_t directive = rest.rfind(").", room - 1);
    const size_t end = rest.size() <= room                   ? std::string_view::npos
                       : directive != std::string_view::npos ? directive + 1
                                                             : rest.rfind(' ', room);
    text_ += indent + std::string(rest.substr(0, end)) + "\n";
    if (end == std::string_view::npos) return;
    rest.remove_prefix(rest[end] == ' ' ? end + 1 : end);
  }
}

std::string explain(const StageGraph& graph, const Plan& plan, const Capabilities& capabilities,
                    const Lowered& lowered, const ExplainOptions& options) {
  Report report;
  report.line(0, fmt::format("kernel {} on {}", graph.signature.name, capabilities.name));
  add_storage(report, graph, plan, lowered.bodies.back(), options.variants);
  add_loops(report, graph, plan, lowered);
  if (options.variants) add_variants(report, graph, plan);
  if (options.candidates) add_candidates(report, plan);
  add_parameters(report, graph.signature);
  add_checks(report, graph, options.checks);
  if (!capabilities.is_gpu()) add_schedule_source(report, graph, plan, capabilities);
  return report.text() + "\n";
}

}  // namespace stridegen::lower
