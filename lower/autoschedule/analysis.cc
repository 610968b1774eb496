// The analyses and rewrites of reductions that the rules for the CPU and for GPUs share.
#include <algorithm>

#include "lower/autoschedule/rules.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// How many leading axes of the two stages can be fused: those of equal extent along which every
// dependence between them has distance 0.
size_t fusable_axes(const Stage& earlier, const Stage& later, const Facts& facts) {
  size_t count = 0;
  while (count < std::min(earlier.axes.size(), later.axes.size()) &&
         facts.proves(eq(earlier.axes[count].extent, later.axes[count].extent))) {
    ++count;
  }
  const auto limit_by = [&](const Stage& reader, const Stage& writer) {
    for (const Expr& access : loads_of(reader)) {
      if (!may_share_memory(access->buffer, writer.target)) continue;
      size_t same = 0;
      while (access->buffer == writer.target && same < count &&
             (access[same] == reader.axes[same].var || is_integer(reader.axes[same].extent, 1))) {
        ++same;
      }
      count = same;
    }
  };
  limit_by(later, earlier);
  limit_by(earlier, later);
  return may_share_memory(earlier.target, later.target) ? 0 : count;
}

bool shares_an_input(const Stage& first, const Stage& second) {
  return std::ranges::any_of(loads_of(first),
                             [&](const Expr& each) { return reads(Step(second), each->buffer); });
}

// Whether the reduction is over a window that slides along this axis, and has a boundary
// condition or a small run-time radius. Vectors along the window would then be partly empty, or
// gathers. The window is in the subscript that is `from_end` before the last.
bool slides_along(const Expr& reduction, const Var& axis, size_t from_end, const Facts& facts) {
  constexpr int max_short_window = 256;
  const Range window = ranges_of(reduction).back();
  return std::ranges::any_of(find_all(reduction[0], Op::load), [&](const Expr& access) {
    if (access->buffer->rank() <= from_end) return false;
    const Expr index = indices_of(access).rbegin()[static_cast<ptrdiff_t>(from_end)];
    if (index->reads_memory ||
        !is_integer(simplify(substitute(index, {{axis, axis + 1}}) -
                             substitute(index, {{window.var, window.var + 1}})),
                    0))
      return false;
    return contains(index, axis) &&
           (!stride_along(index, axis) || contains(predicate_of(access), axis) ||
            (!as_integer(window.extent) && facts.proves(le(window.extent, max_short_window))));
  });
}

}  // namespace

Var best_vector_loop(const Stage& stage, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined()) return stage.axes.empty() ? Var() : stage.axes.back().var;
  const Ranges reducing = ranges_of(reduction);
  if (!is_rectangular(reducing, variables_of(stage.axes))) return reducing.back().var;
  const Ranges loops = all_ranges(stage);
  const Facts inside = facts.with(loops);

  const size_t rank = stage.axes.size();
  const bool has_pixels = rank >= 2 && has_channels(stage.axes.back().extent);
  if (has_pixels && slides_along(reduction, stage.axes[rank - 2].var, 1, inside))
    return stage.axes[rank - 2].var;

  Var best = reducing.back().var;
  // Each load scores a loop by its stride along it: contiguous is best, then a short or zero stride
  // that a shuffle or a broadcast serves, and a gather is worst. The innermost loop wins a tie.
  int64_t best_score = INT64_MIN;
  for (size_t i = loops.size(); i-- > 0;) {
    int64_t score = 0;
    for (const Expr& access : find_all(reduction[0], Op::load)) {
      if (!contains(access, loops[i].var)) continue;
      const auto stride = stride_of(access, loops[i].var, inside);
      // An index such as j / 2 on the last axis still moves through neighbouring elements.
      const Wide step = stride ? as_integer(*stride).value_or(INT32_MAX)
                        : contains(indices_of(access).back(), loops[i].var) ? 2
                                                                            : INT32_MAX;
      score += step == 1 ? 2 : step >= -1 && step <= 4 ? 1 : -4;
    }
    if (as_integer(loops[i].extent).value_or(INT32_MAX) < 8) score -= 3;
    if (i + 1 == stage.axes.size() && slides_along(reduction, loops[i].var, 0, inside)) score += 3;
    if (score > best_score) {
      best = loops[i].var;
      best_score = score;
    }
  }
  // A pixel's channels alone would leave most of a vector empty.
  return has_pixels && best == stage.axes.back().var ? stage.axes[rank - 2].var : best;
}

LoopList in_summation_blocks(ScheduleWriter& write, const Stage& stage, const Ranges& ranges) {
  const Expr reduction = main_reduction(stage);
  if (reduction->reducer != Reducer::sum || reduction.scalar() != Scalar::f32)
    return ids_of(ranges);
  // Works outward from the innermost range. `terms_left` is how many more iterations the current
  // accumulator may take. A longer range is split, and its inner loop gets a new accumulator.
  LoopList loops;
  int64_t terms_left = summation_block;
  for (size_t i = ranges.size(); i-- > 0;) {
    const Wide max_extent = std::max<Wide>(value_range(ranges[i].extent).high, 1);
    if (max_extent <= terms_left) {
      terms_left /= static_cast<int64_t>(max_extent);
      loops.insert(loops.begin(), ranges[i].var);
      continue;
    }
    const auto blocks = write.split(ranges[i].var, terms_left);
    write.accumulate(blocks.inner);
    loops.insert(loops.begin(), {blocks.outer, blocks.inner});
    terms_left = summation_block;
  }
  return loops;
}

Expr max_terms(const Stage& stage) {
  const Ranges ranges = ranges_of(main_reduction(stage));
  const Intervals loops = intervals_of(ranges, intervals_of(stage.axes));
  Expr terms = 1;
  for (const Range& range : ranges) {
    const Expr& last = loops.at(range.var).high;
    if (!last.defined()) return {};
    terms = terms * max(last + 1, 0);
  }
  return terms;
}

std::vector<Stage> factor_reduction(const Stage& stage, const Expr& chunks, const Expr& chunk_size,
                                    bool chunks_lead) {
  const Expr reduction = main_reduction(stage);
  const Range chunk = {make_var("chunk"), chunks};
  Ranges ranges = ranges_of(reduction);
  const Substitution shifted = {{ranges[0].var, chunk.var * chunk_size + ranges[0].var}};
  for (Range& range : ranges) range.extent = substitute(range.extent, shifted);
  ranges[0].extent = min(chunk_size, ranges[0].extent - chunk.var * chunk_size);
  Ranges axes = stage.axes;
  axes.insert(chunks_lead ? axes.begin() : axes.end(), chunk);
  const Expr part = reduce(reduction->reducer, ranges, substitute(reduction[0], shifted));
  Stage partial = make_temporary_stage(stage.name + "_chunks", axes,
                                       guard_loads(part, stage.predicate), stage.span);
  partial.condition = stage.condition;

  Stage whole = stage;
  whole.directives.clear();
  const Expr combined =
      reduce(reduction->reducer, {chunk}, load(partial.target, variables_of(axes)));
  whole.value = substitute(stage.value, {{reduction, combined}});
  return {with_distinct_loop_names(partial), with_distinct_loop_names(whole)};
}

std::optional<Rows> find_rows(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 12;
  const std::vector<Stage> stages = context.stages_from(first, max_stages);
  const Facts facts = context.graph.facts.with(context.views.unit_strides(stages, 0));
  std::optional<Rows> best;
  size_t fused = SIZE_MAX;
  size_t max_fused = SIZE_MAX;  // more would take in an axis that must be vectorized
  bool reduces = false;
  for (size_t count = 1; count <= stages.size(); ++count) {
    const Stage& last = stages[count - 1];
    const Expr reduction = main_reduction(last);
    if (last.kind != Stage::Kind::define || !is_true(last.predicate) ||
        last.target->scope != Scope::global ||
        (context.capabilities.is_gpu() ? as_contraction(last.axes, reduction).has_value()
                                       : has_operand_reuse(last.axes, reduction))) {
      break;
    }
    const auto is_read_through_a_view = [&](const Stage& earlier) {
      return std::ranges::any_of(loads_of(last), [&](const Expr& each) {
        return each->buffer != earlier.target && may_share_memory(each->buffer, earlier.target);
      });
    };
    if (std::any_of(stages.data(), &last, is_read_through_a_view)) break;
    bool is_connected = count == 1;
    fused = std::min(fused, last.axes.size());
    for (size_t i = 0; i + 1 < count; ++i) {
      fused = std::min(fused, fusable_axes(stages[i], last, facts));
      is_connected =
          is_connected || reads(Step(last), stages[i].target) || last.axes.size() == fused;
    }
    // A value for each pixel that its channels then read, such as a length, counts as a reduction.
    reduces = reduces || reduction.defined() ||
              (!context.capabilities.is_gpu() && stages[0].axes.size() == fused &&
               last.axes.size() == fused + 1 && has_channels(last.axes.back().extent) &&
               is_true(context.views.dense(stages)) && shares_an_input(stages[0], last));
    if (reduction.defined()) {
      const auto axis = std::ranges::find(last.axes, best_vector_loop(last, facts), &Range::var);
      if (axis != last.axes.end())
        max_fused = std::min<size_t>(max_fused, axis - last.axes.begin());
    }
    // On a GPU a whole tensor may be the one row, and a workgroup cannot reduce several for a row.
    const bool is_gpu = context.capabilities.is_gpu();
    if (is_gpu && reduction.defined() && last.axes.size() > fused) break;
    if ((fused == 0 && !(is_gpu && stages[0].axes.empty())) || fused > max_fused ||
        (!is_connected && !reduction.defined()))
      break;
    // The last stage has loops of its own, so it cannot be one that shares them.
    const bool is_sibling =
        last.joins_previous || (count < stages.size() && stages[count].joins_previous);
    if (count > 1 && reduces && is_connected && is_true(last.condition) && !is_sibling) {
      best = {{stages.begin(), stages.begin() + static_cast<ptrdiff_t>(count)}, fused};
    }
  }
  // A single row of reductions gains nothing from fusion, and would lose their threads.
  const auto is_one_result = [](const Stage& each) {
    return is_integer(product(extents_of(each.axes)), 1);
  };
  if (!best || (!context.capabilities.is_gpu() && std::ranges::all_of(best->stages, is_one_result)))
    return std::nullopt;
  for (Stage& stage : best->stages)
    stage.is_materialized = context.outlives(stage, first + best->stages.size());
  return best;
}

Expr is_safe_to_interleave(std::span<const Stage> stages, const StageGraph& graph,
                           const std::function<bool(const Expr&, const Stage&)>& comes_first) {
  Expr condition = make_bool(true);
  for (const InPlaceCandidate& pair : graph.in_place_candidates) {
    const auto writes_output = [&](const Stage& each) { return writes(Step(each), pair.output); };
    const bool writes_a_view = std::ranges::count(stages, pair.output, &Stage::target) == 0;
    const auto is_at_risk = [&](const Stage& stage) {
      return std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
        return may_share_memory(each->buffer, pair.input) &&
               (each->buffer != pair.input || writes_a_view || !comes_first(each, stage));
      });
    };
    if (std::ranges::any_of(stages, writes_output) && std::ranges::any_of(stages, is_at_risk))
      condition = condition && ne(first_element(pair.input), first_element(pair.output));
  }
  return condition;
}

void attach_rows(std::vector<Stage>& stages, size_t fused_axes, const LoopId& loop) {
  for (size_t i = 0; i + 1 < stages.size(); ++i) {
    if (stages[i].schedule.attachment) continue;
    stages[i].fused_axes = fused_axes;
    ScheduleWriter(stages[i]).compute_at(stages.back(), loop);
  }
}

}  // namespace stridegen::lower
