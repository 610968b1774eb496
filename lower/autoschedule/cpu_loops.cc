#include "lower/autoschedule/cpu_loops.h"

#include <algorithm>
#include <ranges>

#include "lower/schedule/loop_nest.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

// The size of one thread's task: elements of a row, and rows.
constexpr int64_t task_columns = 1 << 13;
constexpr int64_t task_rows = 32;

// If the stage has a few rows, which an input holds as the channels of its pixels: their number.
// They are then computed together, so that the input is loaded once. Otherwise 0.
int rows_interleaved_in_input(const Stage& stage, const Facts& facts) {
  const size_t rank = stage.axes.size();
  if (rank < 2 || !has_channels(stage.axes[rank - 2].extent)) return 0;
  const auto step_along = [&](const Expr& access, size_t axis) {
    const auto stride = stride_of(access, stage.axes[axis].var, facts);
    return stride ? as_integer(abs(*stride)).value_or(0) : 0;
  };
  const bool is_interleaved = std::ranges::any_of(loads_of(stage), [&](const Expr& each) {
    const Wide pixel_step = step_along(each, rank - 1);
    return pixel_step > 1 && pixel_step <= max_channels && step_along(each, rank - 2) == 1;
  });
  return is_interleaved ? static_cast<int>(stage.axes[rank - 2].extent->integer) : 0;
}

// Whether one vector's loads and shuffles take most of the registers, as for the fields of records.
bool has_many_strided_loads(const Stage& stage, const Facts& facts) {
  constexpr Wide min_shuffled_registers = 12;
  Wide registers = 0;
  for (const Expr& access : loads_of(stage)) {
    const auto stride = stride_of(access, stage.axes.back().var, facts);
    const Wide step = stride ? as_integer(*stride).value_or(0) : 0;
    if (step > 1 && step <= max_channels && bytes(access.scalar()) >= 4) registers += step;
  }
  return registers >= min_shuffled_registers;
}

// How many rows unroll-and-jam computes together: as many as the registers allow, unless they would
// read more rows of memory at once than the hardware prefetcher follows.
int jammed_rows(const Stage& stage, const Capabilities& capabilities) {
  constexpr size_t max_streams = 14;
  const Var& row = stage.axes.rbegin()[1].var;
  const auto streams_for = [&](int rows) {
    ExprSet streams;
    for (const Expr& access : loads_of(stage)) {
      Exprs indices = indices_of(access);
      if (!contains(access, row) || !contains(access, stage.axes.back().var)) continue;
      indices.back() = 0;
      for (int i = 0; i < rows; ++i)
        streams.insert(simplify(substitute(load(access->buffer, indices), {{row, row + i}})));
    }
    return streams.size();
  };
  const bool has_room = capabilities.vector_registers >= 32 && cost_of(stage.value) <= 64;
  return has_room && streams_for(8) <= max_streams ? 8 : streams_for(4) <= max_streams ? 4 : 2;
}

// Whether the access divides the column by a number that is not a constant.
bool is_scaled(const Expr& access, const Var& column) {
  return std::ranges::any_of(find_all(access, Op::div), [&](const Expr& each) {
    return contains(each, column) && !as_integer(each[1]);
  });
}

// Whether the stage does nothing but copy elements that are scattered along its rows, as in
// rotating a picture or resizing it by the nearest neighbour. Gathering a vector would then only
// add work.
bool copies_scattered_elements(const Stage& stage, bool has_pixels, const Facts& facts) {
  const size_t rank = stage.axes.size();
  const Exprs loads = loads_of(stage);
  if (rank < (has_pixels ? 3 : 2) || loads.size() != 1 || stage.value != loads[0] ||
      (has_pixels && !has_channels(stage.axes.back().extent)))
    return false;
  const Var& column = stage.axes[rank - (has_pixels ? 2 : 1)].var;
  if (!has_pixels) return is_scaled(loads[0], column);
  const auto channel_step = stride_of(loads[0], stage.axes.back().var, facts);
  const auto pixel_step = stride_of(loads[0], column, facts);
  return channel_step && is_integer(*channel_step, 1) &&
         (is_scaled(loads[0], column) ||
          (pixel_step && as_integer(abs(*pixel_step)).value_or(INT32_MAX) > 4 * max_channels));
}

// Copies one pixel at a time. If a column's subscript has a division, several rows share it.
// Otherwise the input's rows are the output's columns, and a few of them are read at a time.
Stage by_single_pixels(Stage stage, bool has_pixels) {
  constexpr int64_t unrolled = 8;
  constexpr int64_t tile_rows = 64;
  ScheduleWriter write(stage);
  LoopList outer = loops_before(stage, has_pixels ? 2 : 1);
  const Var column = stage.axes[outer.size()].var;
  const bool jams_rows = is_scaled(stage.value, column);
  // Pixels that turn out to be near each other are best read from only a few rows at a time.
  const Expr step = stride_of(stage.value, column, {}).value_or(cache_line);
  const Expr is_far =
      is_known_before(step, loops_of(stage)) ? le(cache_line, abs(step)) : make_bool(true);
  const auto rows = jams_rows
                        ? write.split(outer.back(), unrolled)
                        : write.split(outer.back(), tile_rows, select(is_far, tile_rows, unrolled));
  const auto columns = write.split_unless_one(column, jams_rows ? 1 : unrolled);
  outer.back() = rows.outer;
  write.reorder(LoopList{rows.outer, columns.outer, rows.inner} + columns.inner);
  write.parallel(outer);
  write.unroll(jams_rows ? rows.inner : columns.inner);
  if (has_pixels) write.vectorize(stage.axes.back().var);
  return stage;
}

}  // namespace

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

void vectorize_together(std::span<Stage> stages, const Capabilities& capabilities) {
  constexpr int64_t max_cheap_cost = 32;
  int lanes = INT32_MAX;
  int in_one_register = 1;
  int64_t cost = 0;
  for (const Stage& stage : stages) {
    lanes = std::min(lanes, elementwise_lanes(stage, capabilities));
    in_one_register = std::max(in_one_register, natural_lanes(stage, capabilities));
    cost += cost_of(stage.value);
  }
  // The registers must hold the values of all the stages.
  if (cost > max_cheap_cost) lanes = std::min(lanes, 2 * in_one_register);
  for (Stage& stage : stages) {
    stage.joins_previous = &stage != stages.data();
    ScheduleWriter write(stage);
    const LoopId lane = write.split(stage.axes.back().var, lanes).inner;
    write.vectorize(lane);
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
  if (cost_of(stage.value) > max_cost || stage.value->has_reduction) return stage;
  ScheduleWriter(stage).stream(is_worth_streaming(stage, min_streamed_bytes, capabilities) &&
                               has_long_plain_rows(stage, capabilities));
  return stage;
}

LoopList loops_before(const Stage& stage, size_t last_axes) {
  return ids_of({stage.axes.begin(), stage.axes.end() - static_cast<ptrdiff_t>(last_axes)});
}

Stage by_rows(Stage stage, const Facts& facts, const Capabilities& capabilities, bool is_dense,
              bool has_tasks) {
  if (stage.axes.empty()) return stage;
  ScheduleWriter write(stage);
  const int natural = natural_lanes(stage, capabilities);
  int64_t lanes = elementwise_lanes(stage, capabilities);
  if (!is_dense) lanes = std::min<int64_t>(lanes, std::max(32, natural));
  if (has_many_strided_loads(stage, facts)) lanes = natural;
  LoopList loops = ids_of(stage.axes);
  const Wide width = std::max<Wide>(as_integer(stage.axes.back().extent).value_or(INT32_MAX), 1);
  const int pixels = pixel_lanes(stage, facts, capabilities);
  const bool has_pixels = pixels > 0;
  if (is_dense && copies_scattered_elements(stage, has_pixels, facts))
    return by_single_pixels(std::move(stage), has_pixels);
  // Channels that do not lie together are computed one after another, along the pixels.
  const size_t rank = stage.axes.size();
  if (!has_pixels && rank >= 2 && has_channels(stage.axes.back().extent) &&
      !has_channels(stage.axes[rank - 2].extent) && stage.target->channels == 1) {
    std::swap(stage.axes[rank - 2], stage.axes[rank - 1]);
    stage.schedule.applied.push_back({Reorder{{stage.axes[rank - 2].var, stage.axes.back().var}}});
    return by_rows(std::move(stage), facts, capabilities, is_dense, has_tasks);
  }
  const int interleaved_rows = has_pixels ? 0 : rows_interleaved_in_input(stage, facts);
  const LoopId channel = has_pixels ? loops.back() : LoopId();
  if (has_pixels) loops.pop_back();
  const LoopId column = loops.back();
  loops.pop_back();
  if (has_pixels) {
    lanes = pixels;
  } else if (width <= Wide{4} * natural) {
    lanes = static_cast<int64_t>(width);
  }
  const bool unrolls_rows =
      is_dense && !has_pixels && rows_share_loads(stage) && cost_of(stage.value) <= 160;
  if (interleaved_rows > 0)
    lanes = std::min<int64_t>(
        lanes, std::max({natural, capabilities.lanes_of(stage.target->element) / 2, 16}));
  if (unrolls_rows) lanes = std::min<int64_t>(lanes, int64_t{2} * natural);

  LoopList inner;
  const bool is_one_vector = !has_pixels && lanes == width;
  const auto chunks = is_one_vector || !has_tasks
                          ? ScheduleWriter::Parts{{}, column}
                          : write.split(column, task_columns / lanes * lanes);
  const auto vectors = is_one_vector ? chunks : write.split(chunks.inner, lanes);
  LoopId unrolled;
  if (interleaved_rows > 0) {
    unrolled = loops.back();
    loops.pop_back();
  } else if (!loops.empty()) {
    // Short rows go into larger tasks, to amortise each task's index arithmetic.
    const int64_t usual = is_one_vector ? task_columns / lanes : task_rows;
    const Expr is_short = is_one_vector || has_pixels || unrolls_rows
                              ? make_bool(false)
                              : le(stage.axes.back().extent, 256);
    const auto rows = has_tasks
                          ? write.split(loops.back(), usual, select(is_short, 4 * usual, usual))
                          : ScheduleWriter::Parts{{}, loops.back()};
    loops.pop_back();
    loops = loops + rows.outer;
    const auto pairs = unrolls_rows ? write.split(rows.inner, jammed_rows(stage, capabilities))
                                    : ScheduleWriter::Parts{rows.inner, {}};
    inner = {pairs.outer};
    unrolled = pairs.inner;
  }
  write.reorder(loops + chunks.outer + inner + vectors.outer + unrolled + vectors.inner + channel);
  write.parallel(loops + chunks.outer);
  write.unroll(unrolled);
  write.vectorize(vectors.inner);
  write.vectorize(channel);
  return stage;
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
  if (stage.kind == Stage::Kind::scan || stage.value->has_reduction) return false;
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
  if (main_reduction(stage).defined()) return tile_attached(stage, facts, capabilities, fused_axes);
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
