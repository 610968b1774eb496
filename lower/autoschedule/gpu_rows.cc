// Stages that a workgroup runs for one row. It holds one value for each reduction, and goes along
// the last stage's row.
#include "lower/autoschedule/gpu_loops.h"

namespace stridegen::lower {
namespace {

Ranges inner_axes(const Stage& stage, size_t fused_axes) {
  return {stage.axes.begin() + static_cast<ptrdiff_t>(fused_axes), stage.axes.end()};
}

std::vector<Stage> group_for_each_row(Rows rows, int lanes) {
  std::vector<Stage>& stages = rows.stages;
  for (Stage& stage : stages) {
    ScheduleWriter write(stage);
    main_reduction(stage).defined()
        ? distribute_reduction(stage, lanes)
        : distribute_loop(write, write.fuse(ids_of(inner_axes(stage, rows.fused_axes))), lanes);
  }
  ScheduleWriter write(stages.back());
  LoopList shared = ids_of(stages.back().axes);
  shared.resize(rows.fused_axes);
  const LoopId row = write.fuse(shared);
  write.set_kind(row, LoopKind::block_x);
  attach_rows(stages, rows.fused_axes, row);
  return stages;
}

// Where the last stage would compute a reduction's costly terms again, as in a softmax, they are
// kept in a stage of their own.
std::optional<Rows> with_kept_terms(Rows rows) {
  constexpr int64_t min_cost = 20;
  Stage& last = rows.stages.back();
  if (main_reduction(last).defined()) return std::nullopt;
  for (auto stage = rows.stages.begin(); stage + 1 != rows.stages.end(); ++stage) {
    const Expr reduction = main_reduction(*stage);
    if (extents_of(all_ranges(*stage)) != extents_of(last.axes) || reduction[0]->has_reduction ||
        cost_of(reduction[0]) < min_cost || bytes(reduction.scalar()) != 4 ||
        !is_true(stage->condition))
      continue;
    const auto term_at = [&](const Ranges& axes) {
      return substitute(reduction[0], pair_up(loops_of(*stage), variables_of(axes)));
    };
    if (!contains(last.value, term_at(last.axes))) continue;
    const Ranges axes = fresh_ranges(last.axes);
    const Stage terms =
        make_temporary_stage(stage->name + "_terms", axes, term_at(axes), stage->span);
    last.value =
        substitute(last.value, {{term_at(last.axes), load(terms.target, variables_of(last.axes))}});
    stage->value = substitute(stage->value, {{reduction[0], load(terms.target, loops_of(*stage))}});
    rows.stages.insert(stage, terms);
    return rows;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Match> rows_on_gpu(const RuleContext& context, size_t first) {
  const auto rows = find_rows(context, first);
  if (!rows) return std::nullopt;
  const Facts& facts = context.graph.facts;
  Expr fits = context.views.unit_strides(rows->stages, 0);
  Expr in_vec4s = make_bool(true);
  for (const Stage& stage : rows->stages) {
    const bool is_last = &stage == &rows->stages.back();
    const bool reduces = main_reduction(stage).defined();
    const Ranges inner = inner_axes(stage, rows->fused_axes);
    if (reduces != inner.empty() || (!is_last && (stage.is_materialized || !reduces)))
      return std::nullopt;
    const Expr length = reduces ? max_terms(stage) : product(extents_of(inner));
    if (!length.defined()) return std::nullopt;
    fits = fits && le(64, length) && le(length, 128 * group_threads);
    in_vec4s = in_vec4s && (reduces             ? reduces_vec4s(stage, facts)
                            : inner.size() == 1 ? moves_vec4s(stage, inner[0], facts)
                                                : make_bool(false));
  }
  Group group = {.rule = Rule::rows};
  if (const auto kept = is_false(in_vec4s) ? std::nullopt : with_kept_terms(*rows)) {
    // More shared memory than this would leave room for too few workgroups at once.
    constexpr int64_t max_kept = 1024;
    group.variants.push_back(
        {"kept_vec4", fits && in_vec4s && le(kept->stages.back().axes.back().extent, max_kept),
         group_for_each_row(*kept, vec4_lanes)});
  }
  group.variants.push_back({"row_vec4", fits && in_vec4s, group_for_each_row(*rows, vec4_lanes)});
  group.variants.push_back({"rows", fits, group_for_each_row(*rows, 1)});
  return Match{group, rows->stages.size(), true};
}

}  // namespace stridegen::lower
