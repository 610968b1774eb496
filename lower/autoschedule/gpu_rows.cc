// The rows rule on a GPU: stages that share their rows, as those of a softmax or a layer norm do,
// run in one launch.
#include <algorithm>
#include <utility>

#include "lower/autoschedule/gpu_loops.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// How many elements of a row one thread can keep in registers.
constexpr int register_elements = 32;

// The ranges along which the stage walks through one row.
Ranges along_row(const Stage& stage, const Rows& rows) {
  const Ranges all = all_ranges(stage);
  return {all.begin() + static_cast<ptrdiff_t>(rows.fused_axes), all.end()};
}

Expr row_count(const Rows& rows) {
  Exprs extents = extents_of(rows.stages.back().axes);
  extents.resize(rows.fused_axes);
  return product(extents);
}

// The vector accesses that all of the stages can make along their rows.
VectorAccesses vectors_along(const Rows& rows, const Facts& facts) {
  VectorAccesses all = {16, make_bool(true)};
  // The first round finds the fewest lanes of any stage, and the second the conditions for those.
  for (const bool knows_lanes : {false, true}) {
    for (const Stage& stage : rows.stages) {
      const Ranges along = along_row(stage, rows);
      if (along.empty()) continue;
      const VectorAccesses own =
          vector_accesses(accesses_of(stage), along.back(), all_ranges(stage), facts, all.lanes);
      all.lanes = own.lanes;
      if (knows_lanes) all.condition = all.condition && own.condition;
    }
  }
  return all;
}

// Makes the later stages compute for themselves what an earlier one maps along the row. They then
// need not wait for other threads, and a short row keeps that value in registers. The earlier stage
// remains only if it must be stored. Returns false if its inputs may have changed by then, or if
// that repeats too much work, as in a chain of filters.
bool inline_row_maps(Rows& rows) {
  constexpr int64_t max_inlined_cost = 400;
  std::vector<Stage>& stages = rows.stages;
  for (auto map = stages.begin(); map + 1 != stages.end(); ++map) {
    if (map->axes.size() == rows.fused_axes) continue;
    const auto is_read_by_map = [&](const Stage& each) { return reads(Step(*map), each.target); };
    if (map->indices != variables_of(map->axes) || map->value->has_reduction ||
        std::any_of(map, stages.end(), is_read_by_map))
      return false;
    for (auto later = map + 1; later != stages.end(); ++later) {
      later->value = rewrite_up(later->value, [&](const Expr& node) {
        if (node.op() != Op::load || node->buffer != map->target) return node;
        return guard_loads(substitute(map->value, pair_up(map->indices, indices_of(node))),
                           predicate_of(node));
      });
      if (cost_of(later->value) > max_inlined_cost) return false;
    }
  }
  return true;
}

// The calls in which no thread can overwrite an input that another has yet to read. In place, only
// the last stage may write an output and must read just its own element, and the others may read
// only their own row.
Expr is_safe_in_place(const Rows& rows, const StageGraph& graph) {
  const Stage& last = rows.stages.back();
  const bool writes_early = !std::all_of(rows.stages.begin(), rows.stages.end() - 1,
                                         [](const Stage& each) { return each.is_temporary; });
  return is_safe_to_interleave(rows.stages, graph, [&](const Expr& access, const Stage& reader) {
    Exprs own = &reader == &last ? last.indices : variables_of(reader.axes);
    Exprs read = indices_of(access);
    if (&reader != &last) {
      own.resize(rows.fused_axes);
      read.resize(rows.fused_axes);
    }
    return !writes_early && read == own && last.indices == variables_of(last.axes);
  });
}

Variant fused(const char* name, const Expr& condition, const Rows& rows, const Expr& length,
              int lanes, bool in_registers, const Facts& facts) {
  Variant variant = {name, condition, rows.stages};
  const RowThreads threads =
      divide_threads(variant, row_count(rows), length, register_elements, {.lanes = lanes}, facts);
  Stage& last = variant.stages.back();
  last = with_algorithm(last, RowReduction{threads, rows.fused_axes, length,
                                           in_registers ? register_elements / lanes : 0});
  attach_rows(variant.stages, rows.fused_axes, {});
  return variant;
}

}  // namespace

std::optional<Match> rows_on_gpu(const RuleContext& context, size_t first) {
  auto rows = find_rows(context, first);
  if (!rows || !inline_row_maps(*rows)) return std::nullopt;
  const Facts& facts = context.graph.facts;
  const size_t count = rows->stages.size();
  Group group = {.rule = Rule::rows};
  Expr fits = context.views.unit_strides(rows->stages, 0) && is_safe_in_place(*rows, context.graph);
  Expr length = 0;
  for (const Stage& stage : rows->stages) {
    const bool is_last = &stage == &rows->stages.back();
    const bool reduces = main_reduction(stage).defined();
    if (!has_countable_terms(stage) || (reduces && stage.axes.size() > rows->fused_axes))
      return std::nullopt;
    const auto reads_old_value = [&](const Stage& each) { return reads(Step(each), stage.target); };
    if (!is_last && std::any_of(std::as_const(rows->stages).data(), &stage + 1, reads_old_value))
      return std::nullopt;
    if (!is_last && !stage.is_materialized && stage.target->rank() > 0)
      group.unstored.push_back(stage.target);
    const Ranges along = along_row(stage, *rows);
    const Expr own = reduces ? max_terms(stage) : product(extents_of(along));
    fits = fits && stage.condition && lt(0, own);
    if (is_rectangular(along, variables_of(stage.axes)) || !reduces)
      fits = fits && all_positive(extents_of(along));
    length = max(length, own);
  }
  length = simplify(length, facts.with(fits));
  // One workgroup is slow on a long row. If there are few rows, separate launches spread each over
  // the device.
  constexpr int64_t max_in_registers = register_elements * group_threads;
  fits = fits && le(length, thread_terms * group_threads) &&
         (le(length, max_in_registers * max(row_count(*rows) / 16, 2)) ||
          le(device_threads / 2, row_count(*rows) * group_threads));

  std::erase_if(rows->stages, [&, last = rows->stages.back().target](const Stage& stage) {
    return stage.axes.size() > rows->fused_axes && !stage.is_materialized && stage.target != last;
  });
  const VectorAccesses vectors = vectors_along(*rows, facts);
  if (vectors.lanes > 1) {
    const Expr in_vectors = fits && vectors.condition;
    group.variants = {fused("in_registers", in_vectors && le(length, max_in_registers), *rows,
                            length, vectors.lanes, true, facts),
                      fused("row_vectors", in_vectors, *rows, length, vectors.lanes, false, facts)};
  }
  group.variants.push_back(fused("rows", fits, *rows, length, 1, false, facts));
  return Match{group, count, true};
}

}  // namespace stridegen::lower
