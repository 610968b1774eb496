// Line buffering around a scan down columns. The stages advance together, one row at a time, and
// each intermediate is folded into a ring of the rows that are still read.
#include <algorithm>
#include <bit>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/schedule/loop_nest.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// How many rows above its own a stage may read.
constexpr Wide max_lag = 15;

size_t row_axis(const Stage& stage) { return stage.axes.size() - 2; }

bool scans_down(const Stage& stage) {
  return stage.kind == Stage::Kind::scan && stage.ordered[0] == stage.axes[row_axis(stage)].var;
}

// How many rows above the reader's own the load is, in the same plane. Nothing if that varies.
std::optional<Wide> lag_of(const Expr& access, const Stage& reader) {
  const size_t row = row_axis(reader);
  if (access->buffer->rank() != reader.axes.size()) return std::nullopt;
  for (size_t axis = 0; axis < row; ++axis) {
    if (access[axis] != reader.axes[axis].var) return std::nullopt;
  }
  return as_integer(simplify(reader.axes[row].var - access[row]));
}

// Whether the stage can compute a row as soon as the `earlier` ones have computed theirs.
bool can_follow(const Stage& stage, std::span<const Stage> earlier) {
  const bool is_plain = (stage.kind == Stage::Kind::define || stage.kind == Stage::Kind::scan) &&
                        stage.axes.size() >= 2 && stage.indices == variables_of(stage.axes) &&
                        !stage.value->has_reduction && is_true(stage.predicate) &&
                        stage.target->scope == Scope::global && is_rectangular(stage.axes, {}) &&
                        !has_channels(stage.axes.back().extent);
  if (!is_plain || (stage.kind == Stage::Kind::scan && !scans_down(stage) &&
                    stage.ordered[0] != stage.axes.back().var))
    return false;
  const auto planes = [](const Stage& each) {
    return extents_of({each.axes.begin(), each.axes.end() - 2});
  };
  return std::ranges::all_of(earlier, [&](const Stage& producer) {
    return planes(producer) == planes(stage) && !reads(Step(producer), stage.target) &&
           !may_share_memory(producer.target, stage.target) &&
           std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
             if (!may_share_memory(each->buffer, producer.target)) return true;
             const Wide lag = lag_of(each, stage).value_or(-1);
             return each->buffer == producer.target && lag >= 0 && lag <= max_lag;
           });
  });
}

// The rows of the producer that are live at once; nothing if all of it must be stored.
std::optional<int64_t> live_rows(const Stage& producer, const std::vector<Stage>& stages) {
  Wide longest = 0;
  for (const Stage& reader : stages) {
    for (const Expr& access : loads_of(reader)) {
      if (access->buffer != producer.target) continue;
      const Wide lag = lag_of(access, reader).value_or(-1);
      if (lag < 0 || lag > max_lag) return std::nullopt;
      // A scan may read only its own column, so it can replace the element that it has just read.
      longest = std::max(longest, reader.target == producer.target && lag > 0 ? lag - 1 : lag);
    }
  }
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(longest + 1)));
}

// One row of a buffer, as a buffer of rank 1.
Buffer row_of(const Buffer& buffer, Exprs indices) {
  BufferInfo info = *buffer;
  indices.back() = 0;
  info.elem_offset = address_of(buffer, indices);
  info.align_bytes = bytes(info.element);
  info.shape = {info.shape.back()};
  info.strides = {info.strides.back()};
  info.separators.clear();
  return make_buffer(info);
}

// The stage for one iteration of the shared loops.
Stage for_one_row(const Stage& whole, const Ranges& shared) {
  Stage stage = whole;
  const Ranges own = {whole.axes.begin(), whole.axes.end() - 1};
  stage = with_substitution(stage, pair_up(variables_of(own), variables_of(shared)));
  stage.condition = stage.condition && lt(shared.back().var, own.back().extent);
  stage.axes = {whole.axes.back()};
  stage.is_nameable = false;
  if (scans_down(whole)) {
    stage.kind = Stage::Kind::assign;
    stage.ordered.clear();
  }
  return stage;
}

// Replaces the producer's tensor with a ring of rows, in all of the stages.
Buffer fold_storage(const Buffer& whole, int64_t rows, std::vector<Stage>& stages) {
  const int line = cache_line / bytes(whole->element);
  const Buffer ring = make_buffer({.name = whole->name,
                                   .element = whole->element,
                                   .shape = {rows, ceil_div(whole->shape.back(), line) * line},
                                   .align_bytes = cache_line});
  const auto folded = [&](const Exprs& indices) {
    return Exprs{indices.rbegin()[1] % rows, indices.back()};
  };
  for (Stage& stage : stages) {
    stage.value = redirect_loads(stage.value, whole, ring, folded);
    if (stage.target != whole) continue;
    stage.target = ring;
    stage.indices = folded(stage.indices);
  }
  return ring;
}

// Makes the stage's target the one row that it writes, which is how a running sum is recognised.
void narrow_target(Stage& stage) {
  const Buffer row = row_of(stage.target, stage.indices);
  stage.value = rewrite_up(stage.value, [&](const Expr& node) {
    if (node.op() != Op::load || node->buffer != stage.target) return node;
    const Exprs indices = indices_of(node);
    const bool is_own = std::equal(indices.begin(), indices.end() - 1, stage.indices.begin());
    return is_own ? load(row, {indices.back()}, predicate_of(node)) : node;
  });
  stage.target = row;
  stage.indices = {stage.indices.back()};
}

// Whether each stage reads the rows only at its own column, so that all can advance along them
// together. A tensor of lower rank is not written here: can_follow refuses such views.
bool can_share_a_loop(const std::vector<Stage>& stages) {
  return std::ranges::all_of(stages, [&](const Stage& stage) {
    const auto is_own_column = [&](const Expr& each) {
      return each->buffer == stage.target || each->buffer->rank() < stage.axes.size() ||
             indices_of(each).back() == stage.axes.back().var;
    };
    return extents_of(stage.axes) == extents_of(stages[0].axes) &&
           stage.condition == stages[0].condition &&
           std::ranges::all_of(loads_of(stage), is_own_column);
  });
}

// The last stage would wait for its row of the output, so the first one fetches that as it works.
void prefetch_output(Variant& variant) {
  Stage& first = variant.stages.front();
  const Stage& last = variant.stages.back();
  if (std::ranges::count(variant.tiles, last.target) != 0) return;
  const Exprs indices = substitute(last.indices, {{last.axes[0].var, first.axes[0].var}});
  ScheduleWriter(first).prefetch(load(last.target, indices), 1);
}

}  // namespace

std::optional<Match> scans_on_cpu(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 8;
  std::vector<Stage> whole;
  for (const Stage& stage : context.stages_from(first, max_stages)) {
    const auto feeds = [&](const Stage& producer) { return reads(Step(stage), producer.target); };
    if (!can_follow(stage, whole) || (!whole.empty() && std::ranges::none_of(whole, feeds))) break;
    // Another scan along rows has too long a latency to run on one row at a time.
    if (stage.kind == Stage::Kind::scan && !scans_down(stage) && !is_running_sum(stage)) break;
    whole.push_back(stage);
  }
  if (whole.size() < 2 || std::ranges::none_of(whole, scans_down)) return std::nullopt;

  Ranges shared = fresh_ranges({whole[0].axes.begin(), whole[0].axes.end() - 1});
  for (const Stage& stage : whole)
    shared.back().extent = max(shared.back().extent, stage.axes[row_axis(stage)].extent);
  shared.back().extent = simplify(shared.back().extent, context.graph.facts);
  const Expr may_fuse =
      is_safe_to_interleave(whole, context.graph, [](const Expr& access, const Stage& stage) {
        return lag_of(access, stage).value_or(1) <= 0;
      });
  const Expr is_dense = context.views.dense(whole);
  const bool is_one_loop = can_share_a_loop(whole);
  Group group = {.rule = Rule::scans};
  for (const Expr& view : {is_dense, make_bool(true)}) {
    Variant variant = {.name = is_true(is_dense) ? ""
                               : is_true(view)   ? "any"
                                                 : "dense",
                       .condition = view && may_fuse,
                       .shared_loops = shared,
                       .parallel_loops = shared.size() - 1};
    for (const Stage& stage : whole) variant.stages.push_back(for_one_row(stage, shared));
    for (const Stage& stage : whole) {
      const auto rows = live_rows(stage, whole);
      if (!rows || context.outlives(stage, first + whole.size())) continue;
      variant.tiles.push_back(fold_storage(stage.target, *rows, variant.stages));
      if (group.variants.empty()) group.unstored.push_back(stage.target);
    }
    if (variant.tiles.empty()) return std::nullopt;
    prefetch_output(variant);
    for (Stage& stage : variant.stages) {
      narrow_target(stage);
      if (!is_one_loop)
        vectorize_attached(stage, context.graph.facts.with(view), context.capabilities);
    }
    if (is_one_loop) vectorize_together(variant.stages, context.capabilities);
    group.variants.push_back(variant);
    if (is_true(view)) break;
  }
  return Match{group, whole.size(), !is_true(may_fuse)};
}

}  // namespace stridegen::lower
