#include "lower/autoschedule/cpu_loops.h"

#include <algorithm>
#include <ranges>

#include "lower/schedule/loop_nest.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {

int pixel_lanes(const Stage& stage, const Facts& facts, const Capabilities& capabilities) {
  const size_t rank = stage.axes.size();
  const int natural = natural_lanes(stage, capabilities);
  const Wide channels = rank < 2 ? 0 : as_integer(stage.axes.back().extent).value_or(0);
  if (channels < 1 || (channels >= natural && channels > max_channels) ||
      stage.target->scope != Scope::global || !stage.ordered.empty())
    return 0;
  const auto stride = stride_of(load(stage.target, stage.indices), stage.axes[rank - 2].var, facts);
  if (!stride || *stride != stage.axes.back().extent) return 0;
  // Each channel fills a register of the output, if that takes at most two for the arithmetic.
  // Longer pixels only need to fill whole registers together.
  int pixels = channels <= max_channels
                   ? std::min(capabilities.lanes_of(stage.target->element), 2 * natural)
                   : std::max(1, channels % 2 == 0 ? natural / 2 : natural);
  while (pixels * channels > limits::vector_lanes) pixels /= 2;
  while (pixels > 1 && as_integer(stage.axes[rank - 2].extent).value_or(INT32_MAX) <= pixels / 2)
    pixels /= 2;
  return pixels;
}

void vectorize_elements(ScheduleWriter& write, const Stage& stage, const LoopId& loop, int pixels,
                        const Capabilities& capabilities) {
  write.vectorize(
      write.split(loop, pixels > 0 ? pixels : elementwise_lanes(stage, capabilities)).inner);
  if (pixels > 0) write.vectorize(stage.axes.back().var);
}

void vectorize_together(std::span<Stage> stages, const Facts& facts,
                        const Capabilities& capabilities) {
  constexpr int64_t max_cheap_cost = 32;
  int lanes = INT32_MAX;
  int in_one_register = 1;
  int64_t cost = 0;
  const auto pixels_of = [&](const Stage& stage) {
    return has_channels(stage.axes.back().extent) ? pixel_lanes(stage, facts, capabilities) : 0;
  };
  for (const Stage& stage : stages) {
    lanes = std::min(
        lanes, pixels_of(stage) > 0 ? pixels_of(stage) : elementwise_lanes(stage, capabilities));
    in_one_register = std::max(in_one_register, natural_lanes(stage, capabilities));
    cost += cost_of(stage.value);
  }
  // The registers must hold the values of all the stages.
  if (cost > max_cheap_cost) lanes = std::min(lanes, 2 * in_one_register);
  for (Stage& stage : stages) {
    stage.joins_previous = &stage != stages.data();
    ScheduleWriter write(stage);
    const bool has_pixels = pixels_of(stage) > 0;
    write.vectorize(write.split(stage.axes.rbegin()[has_pixels ? 1 : 0].var, lanes).inner);
    if (has_pixels) write.vectorize(stage.axes.back().var);
  }
}

bool rows_share_loads(const Stage& stage) {
  if (stage.axes.size() < 2) return false;
  const Var& row = stage.axes[stage.axes.size() - 2].var;
  const Exprs loads = map_each(loads_of(stage), [](const Expr& each) {
    return simplify(load(each->buffer, indices_of(each)));
  });
  return std::ranges::any_of(loads, [&](const Expr& each) {
    return contains(each, row) && contains(each, stage.axes.back().var) &&
           is_among(simplify(substitute(each, {{row, row + 1}})), loads);
  });
}

Expr is_worth_streaming(const Stage& stage, int64_t min_bytes, const Capabilities& capabilities) {
  if (!capabilities.has_non_temporal_stores || stage.is_temporary ||
      reads(Step(stage), stage.target))
    return make_bool(false);
  const auto has_bytes = [&](int64_t count) {
    return le(count / bytes(stage.target->element), product(extents_of(stage.axes)));
  };
  if (capabilities.has_test_sizes()) return has_bytes(cache_line);
  // On Ice Lake a copy of this size gains more from them than the next kernel loses in reading it.
  constexpr int64_t min_bytes_with_slow_l3 = 5 << 20;
  return has_bytes(min_bytes_with_slow_l3) &&
         (has_bytes(min_bytes) || eq(field(Field::cpu_has_slow_l3), 1));
}

Expr has_rows_to_stream(const Stage& stage, const Capabilities& capabilities) {
  constexpr int min_store_bytes = 16;  // bytes in the smallest non-temporal store
  const Buffer& target = stage.target;
  const int size = bytes(target->element);
  const int natural = natural_lanes(stage, capabilities);
  if (target->rank() < 2 || stage.axes.size() != target->rank()) return make_bool(true);
  if (pixel_lanes(stage, {}, capabilities) > 0) return has_long_plain_rows(stage, capabilities);
  const Expr& width = stage.axes.back().extent;
  const Expr& pitch = target->strides[target->rank() - 2];
  // A tail is stored one register of the widest type at a time, which for a narrower output may be
  // less than the smallest non-temporal store.
  const int unit = natural * size % min_store_bytes == 0 ? min_store_bytes / size
                                                         : elementwise_lanes(stage, capabilities);
  const Expr is_all_streamed = eq(width % unit, 0) && eq(pitch % (min_store_bytes / size), 0);
  return le((32 << 10) / size, width) ||
         (is_all_streamed && (eq(pitch, width) || le(8 * cache_line / size, width)));
}

Expr has_long_plain_rows(const Stage& stage, const Capabilities& capabilities) {
  constexpr int min_row_bytes = 16 * cache_line;
  const size_t row_axes = pixel_lanes(stage, {}, capabilities) > 0 ? 2 : 1;
  if (stage.axes.size() < row_axes) return make_bool(false);
  const Ranges row = {stage.axes.end() - static_cast<ptrdiff_t>(row_axes), stage.axes.end()};
  const bool is_plain = std::ranges::all_of(loads_of(stage), [&](const Expr& each) {
    return is_true(predicate_of(each)) && stride_of(each, row[0].var, {});
  });
  return make_bool(is_plain) &&
         le(min_row_bytes / bytes(stage.target->element), product(extents_of(row)));
}

Stage with_large_output_streamed(Stage stage, const Capabilities& capabilities) {
  // A costlier body is not bound by memory, and a second copy of it would slow the compiler.
  constexpr int64_t max_cost = 32;
  const auto transposes = [](const Transform& each) {
    const auto* set = std::get_if<SetKind>(&each.action);
    return set != nullptr && set->kind == LoopKind::transposed;
  };
  if (cost_of(stage.value) > max_cost || stage.value->has_reduction ||
      !is_false(stage.schedule.streams) ||
      std::ranges::any_of(stage.schedule.transforms, transposes))
    return stage;
  ScheduleWriter(stage).stream(is_worth_streaming(stage, min_streamed_bytes, capabilities) &&
                               has_long_plain_rows(stage, capabilities));
  return stage;
}

LoopList loops_before(const Stage& stage, size_t last_axes) {
  return ids_of({stage.axes.begin(), stage.axes.end() - static_cast<ptrdiff_t>(last_axes)});
}

int elementwise_lanes(const Stage& stage, const Capabilities& capabilities) {
  const int64_t cost = cost_of(stage.value);
  // A cheap body is bound by memory, where the hardware prefetcher does best with two cache lines
  // for each iteration. A costlier one interleaves as many vectors as its registers allow, to hide
  // latency.
  const int in_two_lines = std::min(4, 2 * cache_line / capabilities.vector_bytes);
  bool has_polynomials = false;  // whose steps each wait for the one before
  walk(stage.value, [&](const Expr& node) {
    has_polynomials = has_polynomials || is_math_function(node.op());
    return !has_polynomials;
  });
  const int64_t max_cost_of_four = has_polynomials ? 100 : 32;
  const int64_t max_cost_of_two = has_polynomials ? 200 : 64;
  // The factors of widening products fill a register only with two registers of results.
  const bool widens = find_all(stage.value, Op::widening_mul).size() > 1;
  const int vectors = cost <= 8                           ? in_two_lines
                      : cost <= max_cost_of_four          ? 4
                      : cost <= max_cost_of_two || widens ? 2
                                                          : 1;
  // A gather's latency is long, however costly the rest is.
  const bool gathers = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    return each->buffer->rank() > 0 && !stage.axes.empty() &&
           std::ranges::any_of(find_all(indices_of(each).back(), Op::cast), [&](const Expr& part) {
             return is_float(part[0].scalar()) && contains(part, stage.axes.back().var);
           });
  });
  return std::clamp(natural_lanes(stage, capabilities) * vectors, gathers ? 32 : 1, 64);
}

bool unroll_short_scatter(Stage& stage) {
  constexpr Wide max_points = 16;
  if (stage.reads_itself() || stage.value->has_reduction) return false;
  Wide points = 1;
  for (const Range& axis : stage.axes | std::views::drop(1) | std::views::reverse) {
    if (!is_among(axis.var, stage.ordered) || !has_channels(axis.extent) ||
        points * axis.extent->integer > max_points || axis.extent->integer < 2)
      break;
    points *= axis.extent->integer;
    ScheduleWriter(stage).unroll(axis.var);
  }
  return points > 1;
}

void vectorize_attached(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                        size_t fused_axes) {
  const bool has_planes =
      fused_axes > 0 && stage.axes.size() > fused_axes + 1 && stage.ordered.empty();
  if (main_reduction(stage).defined() || has_planes)
    return tile_attached(stage, facts, capabilities, fused_axes);
  if (stage.axes.size() <= fused_axes) return;
  if (unroll_short_scatter(stage)) return;
  ScheduleWriter write(stage);
  if (is_among(stage.axes.back().var, stage.ordered)) {
    // The carry from one vector to the next goes through memory, so a vector is long.
    const int lanes = std::min(4 * natural_lanes(stage, capabilities), 64);
    if (is_running_sum(stage)) write.vectorize(write.split(stage.axes.back().var, lanes).inner);
    if (stage.kind != Stage::Kind::scan && cost_of(stage.value) <= 8) {
      write.unroll(write.split(stage.axes.back().var, 8).inner);
    }
    return;
  }
  if (stage.kind != Stage::Kind::define && !stage.ordered.empty() &&
      has_channels(stage.axes.back().extent))
    return write.unroll(stage.axes.back().var);
  const int pixels =
      stage.axes.size() > fused_axes + 1 ? pixel_lanes(stage, facts, capabilities) : 0;
  const Range& column = stage.axes[stage.axes.size() - (pixels > 0 ? 2 : 1)];
  vectorize_elements(write, stage, column.var, pixels, capabilities);
}

}  // namespace stridegen::lower
