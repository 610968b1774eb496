// Fusion by overlapped tiles on a GPU: a chain of stencils in one launch. A workgroup computes each
// stage's part of one tile into shared memory, with the halo that the later stages read.
#include <algorithm>
#include <numeric>

#include "lower/autoschedule/gpu_loops.h"
#include "lower/autoschedule/tile_groups.h"
#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using Lengths = std::vector<int64_t>;  // of a tile, along each of the tileable axes

// The most elements of each of the stage's axes that a tile computes.
Exprs tile_shape(const FusedStages& fused, size_t number, const Lengths& lengths,
                 const Facts& facts) {
  Exprs shape = extents_of(fused.stages[number].axes);
  for (size_t i = 0; i < lengths.size(); ++i) {
    const TileFootprint& own = fused.axes[i].footprints[number];
    shape[own.position] = substitute(own.size, {{fused.axes[i].length, lengths[i]}});
  }
  return simplify(shape, facts);
}

// The operations that a tile takes for each element of the last stage. Nothing unless its size is
// constant, and its intermediates fit in `room` bytes.
std::optional<double> cost_per_element(const FusedStages& fused, const Lengths& lengths,
                                       int64_t room, const Facts& facts) {
  constexpr Wide max_terms_in_tile = 256;
  double cost = 0;
  Wide shared_bytes = 0;
  Wide elements = 1;
  for (size_t number = 0; number < fused.stages.size(); ++number) {
    const Stage& stage = fused.stages[number];
    const Ranges loops = all_ranges(stage);
    const auto terms = as_integer(count_of({loops.begin() + std::ssize(stage.axes), loops.end()}));
    const auto size = as_integer(product(tile_shape(fused, number, lengths, facts)));
    if (!size || *size < 1 || !terms || *terms > max_terms_in_tile) return std::nullopt;
    elements = *size;
    if (!fused.is_kept[number])
      shared_bytes += elements * std::max(bytes(stage.target->element), 4);
    cost += static_cast<double>(elements * *terms * cost_of(innermost_value(stage)));
  }
  if (shared_bytes > room) return std::nullopt;
  return cost / static_cast<double>(elements);
}

// Starts from a row that is long enough to coalesce, and doubles whichever side saves the most
// repeated work. Nothing if the halos more than double the work.
std::optional<Lengths> choose_lengths(const FusedStages& fused, const RuleContext& context) {
  constexpr int64_t min_row = 32;
  constexpr int64_t points_per_thread = 4;
  const int room = context.capabilities.shaders.shared_bytes;
  Lengths lengths;
  for (const TileableAxis& axis : fused.axes) lengths.push_back(axis.period);
  lengths.back() *= (min_row + lengths.back() - 1) / lengths.back();
  const auto points = [&] {
    return std::reduce(lengths.begin(), lengths.end(), int64_t{1}, std::multiplies<>());
  };
  std::optional<double> cost = cost_per_element(fused, lengths, room, context.graph.facts);
  for (bool grows = cost.has_value();
       grows && points() < points_per_thread * context.group_threads();) {
    Lengths best;
    for (size_t axis = 0; axis < lengths.size(); ++axis) {
      Lengths longer = lengths;
      longer[axis] *= 2;
      const auto own = cost_per_element(fused, longer, room, context.graph.facts);
      if (own && (best.empty() || own <= cost)) std::tie(best, cost) = std::pair(longer, own);
    }
    grows = !best.empty();
    if (grows) lengths = best;
  }
  // Beside a huge tile, the halos are nothing.
  const auto least =
      cost_per_element(fused, Lengths(lengths.size(), 256), INT64_MAX, context.graph.facts);
  if (!cost || !least || *cost > 2 * *least || points() < context.group_threads())
    return std::nullopt;
  return lengths;
}

Variant write_tiles(const FusedStages& fused, const Lengths& lengths, const RuleContext& context) {
  const Facts& facts = context.graph.facts;
  Variant variant = {.name = "overlapped", .parallel_loops = 1, .work = 0};
  Ranges tiles;
  for (size_t i = 0; i < lengths.size(); ++i)
    tiles.push_back({make_var("tile"), ceil_div(fused.axes[i].extent, lengths[i])});
  variant.shared_loops = {{make_var("tile"), count_of(tiles)}};
  const Substitution tile_numbers = unflatten(tiles, variant.shared_loops[0].var);
  const auto bound = [&](const std::string& name, const Expr& value) {
    Var var = make_var(name);
    variant.tile_bounds.emplace_back(Let{var, simplify(value, facts)});
    return var;
  };
  Substitution placed;
  for (size_t i = 0; i < lengths.size(); ++i) {
    placed[fused.axes[i].start] =
        bound(tiles[i].var->name + "_number", tile_numbers.at(tiles[i].var)) * lengths[i];
    placed[fused.axes[i].length] = lengths[i];
  }

  std::vector<Stage>& stages = variant.stages = fused.stages;
  for (size_t number = 0; number < stages.size(); ++number) {
    Stage& stage = stages[number];
    const Exprs shape = tile_shape(fused, number, lengths, facts);
    Exprs origin(shape.size(), 0);
    Substitution shifted;
    Expr is_needed = make_bool(true);
    for (const TileableAxis& axis : fused.axes) {
      const auto& [position, computed, period, size] = axis.footprints[number];
      Range& range = stage.axes[position];
      const std::string name = stage.name + "_" + range.var->name;
      origin[position] = bound(name + "_first", substitute(computed.low, placed));
      is_needed = is_needed &&
                  lt(range.var,
                     bound(name + "_count", substitute(computed.high + 1 - computed.low, placed)));
      shifted[range.var] = origin[position] + range.var;
      range.extent = shape[position];
    }
    stage = with_substitution(stage, shifted);
    stage.predicate = is_needed;
    if (!fused.is_kept[number]) {
      const Buffer whole = std::exchange(
          stage.target,
          variant.tiles.emplace_back(make_shared(stage.name, stage.target->element, shape)));
      stage.indices = variables_of(stage.axes);
      for (Stage& later : std::span(stages).subspan(number + 1)) {
        later.value = redirect_loads(later.value, whole, stage.target, [&](Exprs indices) {
          for (size_t axis = 0; axis < indices.size(); ++axis)
            indices[axis] = indices[axis] - origin[axis];
          return indices;
        });
      }
    }
    ScheduleWriter write(stage);
    write.set_kind(write.split(write.fuse(ids_of(stage.axes)), context.group_threads()).inner,
                   LoopKind::thread_x);
  }
  return variant;
}

// A barrier orders only the accesses of shared memory, so no stage may read one that is stored
// whole.
bool suits_workgroups(const FusedStages& fused) {
  for (size_t number = 0; number < fused.stages.size(); ++number) {
    const Stage& stage = fused.stages[number];
    const auto reads_it = [&](const Stage& each) { return reads(Step(each), stage.target); };
    if (!stage.ordered.empty() || !is_true(stage.condition) ||
        innermost_value(stage)->has_reduction ||
        (fused.is_kept[number] && std::ranges::any_of(fused.stages, reads_it)))
      return false;
  }
  return !std::ranges::all_of(fused.axes, &TileableAxis::is_pointwise);
}

}  // namespace

std::optional<Match> tiles_on_gpu(const RuleContext& context, size_t first) {
  for (std::vector<Stage> run = longest_tileable_run(context, first, false); run.size() > 1;
       run.pop_back()) {
    const auto fused = analyze_run(run, first, context);
    const auto lengths =
        fused && suits_workgroups(*fused) ? choose_lengths(*fused, context) : std::nullopt;
    if (!fused || !lengths) continue;
    Expr applies =
        is_safe_to_interleave(run, context.graph, [](const Expr&, const Stage&) { return false; });
    // Most of a workgroup's threads must have work.
    for (size_t i = 0; i < lengths->size(); ++i)
      applies = applies && le(context.capabilities.is_for_tests() ? 1 : (3 * (*lengths)[i] + 3) / 4,
                              fused->axes[i].extent);
    Group group = empty_tile_group(*fused);
    group.variants = {write_tiles(*fused, *lengths, context)};
    const Expr& condition = group.variants[0].condition = simplify(applies, context.graph.facts);
    if (!is_false(condition)) return Match{group, run.size(), !is_true(condition)};
  }
  return std::nullopt;
}

}  // namespace stridegen::lower
