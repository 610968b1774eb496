// The CPU's rule for a scan of which only the last step is read.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

// The scan's axes other than its ordered one, if each step reads only the step before it, and the
// reader takes only the last step of its own row.
std::optional<Ranges> rows_with_one_live_step(const Stage& scan, const Stage& reader,
                                              const Facts& facts) {
  if (scan.kind != Stage::Kind::scan || reader.kind != Stage::Kind::define ||
      scan.indices != variables_of(scan.axes) || scan.value->has_reduction ||
      reader.value->has_reduction || reader.axes.empty() ||
      !is_true(scan.predicate && reader.predicate && scan.condition && reader.condition))
    return std::nullopt;
  const auto along = std::ranges::find(scan.axes, scan.ordered[0], &Range::var) - scan.axes.begin();
  Ranges rows = scan.axes;
  rows.erase(rows.begin() + along);
  if (extents_of(rows) != extents_of(reader.axes)) return std::nullopt;
  Exprs previous = scan.indices;
  previous[along] = previous[along] - 1;
  Exprs last = variables_of(reader.axes);
  last.insert(last.begin() + along, scan.axes[along].extent - 1);
  const auto reads_only = [&](const Stage& stage, const Exprs& indices) {
    return std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
      return each->buffer != scan.target ||
             simplify(indices_of(each), facts) == simplify(indices, facts);
    });
  };
  return reads_only(scan, previous) && reads_only(reader, last) ? std::optional(rows)
                                                                : std::nullopt;
}

// Both stages on their own. They get a buffer that only this variant obtains.
Variant unfused(std::vector<Stage> stages, const RuleContext& context) {
  const Buffer whole = renew_first_target(stages);
  return {"any",
          make_bool(true),
          {in_order(stages[0], context.graph.facts, context.capabilities),
           tile_elementwise(stages[1], context.graph.facts, context.capabilities, Calls::rare)},
          {whole}};
}

}  // namespace

std::optional<Match> folded_scan_on_cpu(const RuleContext& context, size_t first) {
  const std::vector<Stage> stages = context.stages_from(first, 2);
  const Facts& facts = context.graph.facts;
  const auto rows =
      stages.size() == 2 ? rows_with_one_live_step(stages[0], stages[1], facts) : std::nullopt;
  if (!rows || context.outlives(stages[0], first + 2) || reads(Step(stages[0]), stages[1].target))
    return std::nullopt;
  Stage scan = stages[0];
  Stage reader = stages[1];
  constexpr int64_t task_vectors = 64;
  // A cheap step needs this many independent vectors to hide its latency. Each takes a register,
  // and usually another for its operand.
  const Throughput& rate = context.capabilities.throughput;
  const int chains = std::min(static_cast<int>(rate.latency * rate.operations),
                              context.capabilities.vector_registers / 4);
  const int64_t lanes = cost_of(scan.value) <= 8
                            ? std::min<int64_t>(chains * natural_lanes(scan, context.capabilities),
                                                limits::vector_lanes)
                            : elementwise_lanes(scan, context.capabilities);
  const Expr& width = rows->back().extent;
  Ranges shared = {rows->begin(), rows->end() - 1};
  shared.push_back({make_var("strip"), ceil_div(width, task_vectors * lanes)});
  const Expr start = shared.back().var * (task_vectors * lanes);
  const Range vector = {make_var("vector"), min(task_vectors, ceil_div(width - start, lanes))};
  shared.push_back(vector);
  const Buffer state = make_buffer({.name = scan.name,
                                    .element = scan.target->element,
                                    .shape = {lanes},
                                    .scope = Scope::local,
                                    .align_bytes = cache_line});
  const Range step = *std::ranges::find(scan.axes, scan.ordered[0], &Range::var);
  const auto for_one_vector = [&](Stage stage, const Ranges& own_rows) {
    const Range lane = {make_var("lane"), lanes};
    const Expr position = start + vector.var * lanes + lane.var;
    Substitution at;
    for (size_t i = 0; i + 1 < own_rows.size(); ++i) at[own_rows[i].var] = shared[i].var;
    at[own_rows.back().var] = position;
    stage = with_substitution(stage, at);
    stage.predicate = lt(position, width);
    stage.value = rewrite_up(guard_loads(stage.value, stage.predicate), [&](const Expr& node) {
      return node.op() == Op::load && node->buffer == stages[0].target ? load(state, {lane.var})
                                                                       : node;
    });
    stage.axes = {lane};
    stage.is_nameable = false;
    return stage;
  };
  reader = for_one_vector(reader, reader.axes);
  scan = for_one_vector(scan, *rows);
  scan.kind = Stage::Kind::assign;
  scan.target = state;
  scan.indices = variables_of(scan.axes);
  scan.predicate = make_bool(true);
  scan.is_temporary = false;
  // The first step is peeled, which takes the test for it out of the loop.
  Stage first_step = with_substitution(scan, {{step.var, 0}});
  first_step.name += "_start";
  first_step.condition = lt(0, step.extent);
  first_step.value = substitute(first_step.value,
                                {{load(state, first_step.indices), make_int(0, state->element)}});
  const Range steps = {make_var(step.var->name), step.extent - 1};
  scan = with_substitution(scan, {{step.var, steps.var + 1}});
  scan.axes.insert(scan.axes.begin(), steps);
  scan.ordered = {steps.var};
  std::vector<Stage> fused = {first_step, scan, reader};
  for (Stage& stage : fused) ScheduleWriter(stage).vectorize(stage.axes.back().var);
  ScheduleWriter(fused.back())
      .stream(is_worth_streaming(stages[1], min_streamed_bytes, context.capabilities) &&
              has_rows_to_stream(stages[1], context.capabilities));

  const Expr is_dense = context.views.dense(stages);
  const Expr may_fuse =
      is_safe_to_interleave(stages, context.graph, [&](const Expr& access, const Stage& stage) {
        return indices_of(access) == variables_of(&stage == stages.data() ? *rows : stage.axes);
      });
  Group group = {.rule = Rule::scan, .condition = all_positive(extents_of(*rows))};
  for (const Expr& view : {is_dense, make_bool(true)}) {
    group.variants.push_back({.name = "folded",
                              .condition = view && may_fuse,
                              .stages = fused,
                              .shared_loops = shared,
                              .parallel_loops = shared.size() - 1,
                              .tiles = {state}});
  }
  group.variants.push_back(unfused(stages, context));
  return Match{group, 2};
}

}  // namespace stridegen::lower
