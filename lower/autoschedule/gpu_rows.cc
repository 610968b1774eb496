// The rows rule on a GPU: stages that share their rows, as those of a softmax or a layer norm do,
// run in one launch. A few very long rows are cut into chunks, and take a launch for each reduction
// and one more.
#include <algorithm>
#include <utility>

#include "lower/autoschedule/gpu_loops.h"
#include "lower/workgroup/threads.h"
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
  const bool writes_early =
      std::ranges::any_of(graph.in_place_candidates, [&](const InPlaceCandidate& pair) {
        return std::any_of(rows.stages.begin(), rows.stages.end() - 1, [&](const Stage& each) {
          return writes(Step(each), pair.output) &&
                 std::ranges::any_of(rows.stages, [&](const Stage& reader) {
                   return reads(Step(reader), pair.input);
                 });
        });
      });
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

// The same for rows in chunks, where other workgroups write the rest of a row. Only the terms of
// reductions are read in earlier launches.
Expr are_chunks_safe_in_place(const Rows& rows, const StageGraph& graph) {
  return is_safe_to_interleave(rows.stages, graph, [&](const Expr& access, const Stage& reader) {
    const Expr reduction = main_reduction(reader);
    if (!reduction.defined())
      return &reader == &rows.stages.back() && reader.axes.size() > rows.fused_axes;
    return !contains(substitute(reader.value, {{reduction, make_var("total", reduction.type())}}),
                     access);
  });
}

Variant fused(const char* name, const Expr& condition, const Rows& rows, const Expr& length,
              const RowThreads& form, bool in_registers, const Facts& facts) {
  Variant variant = {name, condition};
  const RowThreads threads =
      divide_threads(variant, row_count(rows), length, register_elements, form, facts);
  add_fused_launch(
      variant, rows.stages,
      {threads, rows.fused_axes, length, in_registers ? register_elements / form.lanes : 0});
  return variant;
}

// The stage for one chunk of `size` vectors of each row. The chunk is a further row axis.
Stage for_one_chunk(Stage stage, const Rows& rows, const Range& chunk, const Expr& size,
                    int lanes) {
  const Ranges along = along_row(stage, rows);
  const Expr reduction = main_reduction(stage);
  Ranges own = {{make_var("position"), min(size, count_of(along) / lanes - chunk.var * size)},
                {make_var("lane"), lanes}};
  const Substitution values = unflatten(along, chunk.var * size + own[0].var, lanes, own[1].var);
  own.resize(along.empty() ? 0 : lanes > 1 ? 2 : 1);
  stage.axes.resize(rows.fused_axes);
  stage.axes.push_back(chunk);
  if (reduction.defined()) {
    stage.value = reduce(reduction->reducer, own, substitute(reduction[0], values));
    return stage;
  }
  stage.axes.insert(stage.axes.end(), own.begin(), own.end());
  return with_substitution(stage, values);
}

// Each reduction has a launch that stores its result for each chunk. The workgroups of the later
// launches combine those for themselves, which costs less than a launch would.
Variant in_chunks(const char* name, const Expr& condition, const Rows& rows, const Expr& length,
                  const RowThreads& form, const Facts& outside) {
  constexpr int min_thread_vectors = 3;
  const Facts facts = outside.with(condition);
  Variant variant = {name, condition};
  const Expr vectors = length / form.lanes;
  const Expr count =
      max(min(device_threads / row_count(rows), vectors / min_thread_vectors) / form.group_threads,
          ceil_div(length, thread_terms * form.group_threads));
  const Expr size = known_positive(named(variant, "chunk_size", ceil_div(vectors, count), facts));
  const Range chunk = {make_var("chunk"),
                       known_positive(named(variant, "chunks", ceil_div(vectors, size), facts))};
  const Expr longest = max(size, chunk.extent) * form.lanes;
  const RowReduction parameters = {divide_threads(variant, row_count(rows) * chunk.extent, longest,
                                                  register_elements, form, facts),
                                   rows.fused_axes + 1, longest};

  std::vector<Stage> last_launch;
  for (const Stage& stage : rows.stages) {
    Stage own = for_one_chunk(stage, rows, chunk, size, form.lanes);
    if (const Expr reduction = main_reduction(stage); reduction.defined()) {
      std::vector<Stage> launch;
      for (const Stage& earlier : last_launch) {
        if (earlier.axes.size() > parameters.row_axes) continue;
        launch.push_back(earlier);
        launch.back().is_materialized = false;
      }
      launch.push_back(
          make_temporary_stage(stage.name + "_chunks", own.axes, own.value, stage.span));
      const Buffer partial = launch.back().target;
      variant.temporaries.push_back(partial);
      add_fused_launch(variant, launch, parameters);

      // Only the first lane of each step has a chunk's result to add.
      const Ranges chunks = {{make_var("other"), chunk.extent}, {make_var("lane"), form.lanes}};
      Exprs at = variables_of(own.axes);
      at.back() = chunks[0].var;
      const Expr term = select(eq(chunks[1].var, 0), load(partial, at),
                               identity(reduction->reducer, reduction.scalar()));
      own.value = substitute(stage.value, {{reduction, reduce(reduction->reducer, chunks, term)}});
    }
    if (own.axes.size() == parameters.row_axes) own.predicate = eq(chunk.var, 0);
    last_launch.push_back(own);
  }
  add_fused_launch(variant, last_launch, parameters);
  return variant;
}

}  // namespace

std::optional<Match> rows_on_gpu(const RuleContext& context, size_t first) {
  auto rows = find_rows(context, first);
  if (!rows || !inline_row_maps(*rows)) return std::nullopt;
  const Facts& facts = context.graph.facts;
  const size_t count = rows->stages.size();
  Group group = {.rule = Rule::rows};
  const Expr is_safe = is_safe_in_place(*rows, context.graph);
  Expr fits = is_safe;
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
  // One workgroup is slow on a long row. If there are few rows, chunks spread each over the device.
  const int group_threads = context.group_threads();
  const int64_t max_in_registers = int64_t{register_elements} * group_threads;
  const Expr is_long = lt(thread_terms * group_threads, length) ||
                       (lt(max_in_registers * max(row_count(*rows) / 16, 2), length) &&
                        lt(row_count(*rows) * group_threads, device_threads / 2));
  fits = fits && lt(0, row_count(*rows)) &&
         (!is_long || are_chunks_safe_in_place(*rows, context.graph));

  std::erase_if(rows->stages, [&, last = rows->stages.back().target](const Stage& stage) {
    return stage.axes.size() > rows->fused_axes && !stage.is_materialized && stage.target != last;
  });
  const auto add = [&](const Variant& variant) { group.variants.push_back(variant); };
  const RowThreads plain = {.group_threads = group_threads};
  const Expr is_dense = context.views.unit_strides(rows->stages, 0);
  const VectorAccesses vectors = vectors_along(*rows, facts);
  const RowThreads wide = {.group_threads = group_threads, .lanes = vectors.lanes};
  const Expr in_vectors = fits && is_dense && vectors.condition;
  if (!is_false(simplify(is_long, facts))) {
    // Accesses of 32 bits are nearly as fast as vectors, and save three shaders.
    if (vectors.lanes > vec4_lanes)
      add(in_chunks("long_vectors", in_vectors && is_long, *rows, length, wide, facts));
    add(in_chunks("long", fits && is_long, *rows, length, plain, facts));
  }
  if (vectors.lanes > 1) {
    add(fused("in_registers", in_vectors && le(length, max_in_registers), *rows, length, wide, true,
              facts));
    add(fused("row_vectors", in_vectors, *rows, length, wide, false, facts));
  }
  const Expr is_transposed =
      !is_dense && context.views.unit_strides(rows->stages, 1) && le(length, 8 * thread_terms);
  add(fused("columns", fits && is_transposed, *rows, length,
            {.group_threads = group_threads, .interleaves_rows = true}, false, facts));
  add(fused("rows", fits, *rows, length, plain, false, facts));
  // If the variants leave out calls in place, which are common, those get tuned shaders of their
  // own.
  const bool takes_calls_in_place = is_true(is_safe);
  return Match{.group = group,
               .stages = count,
               .is_partial = !takes_calls_in_place,
               .leaves_rest_to_portable = takes_calls_in_place};
}

}  // namespace stridegen::lower
