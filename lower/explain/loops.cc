// The section on how a kernel is tiled, and why: the loop nests of each group's typical variant.
#include <fmt/format.h>

#include <algorithm>

#include "lower/explain/sections.h"
#include "lower/workgroup/algorithms.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

const char* reason_for(Rule rule) {
  switch (rule) {
    case Rule::user: return "the kernel's own schedule";
    case Rule::blocks:
      return "rule blocks, since each block of rows needs only the same block of the others";
    case Rule::rows: return "rule rows, since each row needs only the same row of the others";
    case Rule::tiles:
      return "rule tiles, since a tile of the last stage needs only a part of the others";
    case Rule::scan: return "rule scan, since it reads its own earlier elements";
    case Rule::update: return "rule update, since it writes only the elements that it names";
    case Rule::sort: return "rule sort, since its keys are too many for a sorting network";
    case Rule::contraction:
      return "rule contraction, since it reduces two operands that are both reused";
    case Rule::reduction:
      return "rule reduction, since it reduces, and at most one operand is reused";
    case Rule::elementwise:
      return "rule elementwise, since it has no reduction loop, and may run in any order";
  }
  throw InternalError("a rule has no reason");
}

// A long extent is left out, and so is one in terms of the outer loops or of sizes that the entry
// point works out. `--emit loops` shows them all.
std::string loop_text(const Loop& loop, const Facts& facts, const Exprs& known) {
  constexpr size_t max_extent_length = 40;
  const std::string extent = to_string(simplify(loop.extent, facts));
  const bool is_shown = extent.size() <= max_extent_length &&
                        std::ranges::all_of(find_all(loop.extent, Op::variable),
                                            [&](const Var& var) { return is_among(var, known); });
  return fmt::format("{} {}{}{}", loop.kind == LoopKind::serial ? "for" : to_string(loop.kind),
                     loop.name(), is_shown ? " < " + extent : "",
                     loop.starts_accumulator ? ", into accumulators of its own"
                     : loop.overlaps         ? ", software-pipelined"
                                             : "");
}

// Points out a vector that is always partly empty, because its axis is shorter than it is.
std::string lanes_text(const LoopNest& nest, const Loop& loop) {
  if (loop.kind != LoopKind::vectorized) return "";
  const auto used =
      as_integer(clipped_extent(loop, nest.guards, nest.variables(0, nest.loops.size() - 1)));
  return used && used < as_integer(loop.extent)
             ? fmt::format(", of which only {} lanes are used", tir::to_string(*used))
             : "";
}

class NestPrinter {
 public:
  NestPrinter(Report& report, const StageGraph& graph, const Variant& variant,
              const NestsByStage& nests)
      : report_(report),
        facts_(graph.facts),
        variant_(variant),
        nests_(nests),
        known_(graph.params) {
    for (const Stmt& stmt : graph.contract) {
      if (const auto* let = stmt.as<Let>()) known_.push_back(let->var);
    }
  }

  // Returns the indentation inside them.
  size_t print_shared_loops(size_t indent) {
    const bool is_on_gpu = !variant_.tiles.empty() && variant_.tiles[0]->scope == Scope::shared;
    const LoopKind parallel = is_on_gpu ? LoopKind::block_x : LoopKind::parallel;
    for (size_t i = 0; i < variant_.shared_loops.size(); ++i) {
      const auto& [var, extent] = variant_.shared_loops[i];
      const LoopKind kind = i < variant_.parallel_loops ? parallel : LoopKind::serial;
      report_.line(indent++, loop_text({var, extent, kind}, facts_, known_));
    }
    return indent;
  }

  void print(const Stage& stage, size_t indent) {
    if (stage.schedule.algorithm) {
      report_.line(indent, stage.name + ": " + describe(*stage.schedule.algorithm));
      return;
    }
    if (stage.sorts()) {
      report_.line(
          indent,
          stage.name + ": a bitonic or a radix sort of each row's candidates for its ranks");
      return;
    }
    const auto found = nests_.find(stage.name);
    if (found == nests_.end()) return;  // no call computes it
    const LoopNest& nest = found->second;
    for (size_t depth = 0; depth < nest.loops.size(); ++depth) {
      print_work_at(stage, nest, depth, indent + depth);
      const Loop& loop = nest.loops[depth];
      report_.line(indent + depth, loop_text(loop, facts_, known_) + lanes_text(nest, loop));
    }
    print_work_at(stage, nest, nest.loops.size(), indent + nest.loops.size());
    report_.line(indent + nest.loops.size(),
                 (main_reduction(stage).defined() ? "accumulate " : "compute ") + stage.name);
  }

 private:
  // The producers and the packed tiles that come first inside the stage's first `depth` loops.
  void print_work_at(const Stage& stage, const LoopNest& nest, size_t depth, size_t indent) {
    const auto is_here = [&](const LoopId& loop) {
      return nest.depth_inside(nest.position_of(loop)) == depth;
    };
    for (const Stage& producer : variant_.stages) {
      const auto& at = producer.schedule.attachment;
      if (at && at->consumer == stage.name && is_here(at->loop)) print(producer, indent);
    }
    for (const Pack& pack : stage.schedule.packs) {
      if (!is_here(pack.loop)) continue;
      if (pack.hoists) {
        report_.line(indent, "compute the invariant parts into tiles");
        continue;
      }
      const bool is_factor =
          pack.operands[0].op() != Op::load || pack.operands[0]->buffer->name != pack.label;
      report_.line(indent, fmt::format("pack {} into a tile{}",
                                       is_factor && (pack.label == "left" || pack.label == "right")
                                           ? "the " + pack.label + " factor"
                                           : pack.label,
                                       pack.only_if_strided ? ", unless it is dense" : ""));
    }
  }

  Report& report_;
  const Facts& facts_;
  const Variant& variant_;
  const NestsByStage& nests_;
  Exprs known_;  // the kernel's parameters and symbols
};

std::string stage_names(const Variant& variant) {
  std::vector<std::string> names;
  for (const Stage& stage : variant.stages) names.push_back(stage.name);
  return fmt::to_string(fmt::join(names, ", "));
}

}  // namespace

void add_loops(Report& report, const StageGraph& graph, const Plan& plan, const Lowered& lowered) {
  report.line(1, "loops");
  for (const Group& group : plan) {
    if (const auto* call = group.prologue.as<CallExtern>())
      report.line(2, "a call of " + call->name);
    const Variant* variant = typical_variant(group, graph);
    const auto nests = lowered.nests.find(variant);
    if (nests == lowered.nests.end()) continue;

    const bool is_atomic = atomic_reducer(variant->stages.back().mode).has_value();
    report.line(
        2,
        fmt::format("{}: {}", stage_names(*variant),
                    is_atomic ? "rule elementwise, with atomic updates since its points may collide"
                              : reason_for(group.rule)));
    for (const Range& step : group.steps)
      report.line(3,
                  fmt::format("once for each {} < {:.40}", step.var->name, to_string(step.extent)));
    if (group.has_merged_axes) report.line(3, "on entry, the axes are sorted by stride and merged");
    if (const size_t count = choices_of(group, graph.facts).size(); count > 1) {
      report.line(3, fmt::format("this is the {} variant, one of {} that --variants lists",
                                 variant->short_name(), count));
    }
    NestPrinter printer(report, graph, *variant, nests->second);
    const size_t indent = printer.print_shared_loops(3);
    for (const Stage& stage : variant->stages) {
      if (stage.schedule.attachment) continue;
      const Expr runs =
          simplify(stage.condition, graph.facts.with(variant->shared_loops).with(stage.axes));
      if (!as_integer(runs) && variant->tile_bounds.empty())
        report.line(indent, "only if " + to_string(runs));
      if (stage.joins_previous) report.line(indent, "in the same loops as the stage before:");
      printer.print(stage, indent);
    }
  }
}

}  // namespace stridegen::lower
