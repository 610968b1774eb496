// Writes the schedule for a tiling: its register tile, the cache blocks around that, and the tasks
// that threads share out. No choice here that depends on the number of threads changes the order of
// a reduction's terms.
#include <algorithm>
#include <bit>
#include <ranges>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "lower/autoschedule/tiler/elementwise.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using enum Tiling::Form;

// In a sweep there is one lane for each result, so 10^8 terms need longer blocks.
constexpr int64_t sweep_block_terms = 4096;
// A task has at least about this many steps, to pay for the divisions that find its place.
constexpr int64_t min_task_steps = 1024;

class TilingWriter {
 public:
  TilingWriter(const IterationSpace& space, const Tiling& tiling, const Capabilities& capabilities,
               Placement placement)
      : space_(space),
        tiling_(tiling),
        capabilities_(capabilities),
        placement_(placement),
        has_threads_(placement == Placement::alone),
        stage_(with_wide_byte_sums(with_columns_fused())),
        write_(stage_) {}

  TiledStage run() {
    switch (tiling_.form) {
      case scalar:
      case dots: write_inner_products(); break;
      case short_rows: write_short_rows(); break;
      case sweeps: write_sweeps(); break;
      case registers:
      case unpacked:
      case packed: write_outer_products(); break;
      case transposed: throw InternalError("a reduction has a transposing tiling");
    }
    if (tiling_.has_short_sums)
      stage_ = with_whole_blocks(stage_, std::countr_zero(tiling_.rows.loops), tiling_.rows.count);
    return {stage_, block(lets_)};
  }

 private:
  [[nodiscard]] Stage with_columns_fused() const {
    Stage stage = space_.stage;
    for (size_t axis = tiling_.along; axis > 0 && (tiling_.columns & only(axis - 1)) != 0; --axis)
      stage = fuse_axes(std::move(stage), axis - 1, space_.facts);
    return stage;
  }

  // A sum of absolute differences yields 64-bit lanes. Accumulating those saves narrowing them at
  // each step, and the result wraps alike.
  [[nodiscard]] Stage with_wide_byte_sums(Stage stage) const {
    if (tiling_.form != dots || tiling_.dot == nullptr || tiling_.dot->op != Op::sum_abs_diff)
      return stage;
    const Expr sum = main_reduction(stage);
    const auto& [guard, term] = split_guard(sum);
    if (!is_true(guard)) return stage;
    const Expr wide = reduce(Reducer::sum, ranges_of(sum), cast(tiling_.dot->result, term));
    stage.value = substitute(stage.value, {{sum, cast(sum.scalar(), wide)}});
    return stage;
  }

  [[nodiscard]] LoopList loops_in(LoopSet some) const { return ids_of(space_.ranges_in(some)); }
  [[nodiscard]] LoopId loop_in(LoopSet one) const { return one != 0 ? loops_in(one)[0] : LoopId(); }
  [[nodiscard]] const Range& along() const { return space_.loops[tiling_.along]; }
  [[nodiscard]] Expr size_of(LoopSet some) const {
    Expr size = 1;
    for (size_t loop = 0; loop < space_.loops.size(); ++loop) {
      if ((some & only(loop)) != 0) size = size * space_.typical_extents[loop];
    }
    return size;
  }

  // The independent axes that are neither in the register tile nor run over by another stage.
  [[nodiscard]] LoopSet batch_axes() const {
    return space_.axes() & ~(only(space_.fused_axes) - 1) & ~tiling_.columns & ~tiling_.rows.loops &
           ~tiling_.inner.loops & ~space_.ordered;
  }

  void make_parallel(const LoopList& tasks) {
    if (has_threads_) write_.parallel(tasks);
  }

  // Splits a loop into tasks of `count` iterations, or of one where each has many `steps` already.
  ScheduleWriter::Parts split_into_tasks(const LoopId& loop, int64_t count, const Expr& steps,
                                         int64_t unit = 1) {
    if (!has_threads_) return {{}, loop};
    return write_.split(loop, count * unit, select(le(min_task_steps, steps), 1, count) * unit);
  }

  LoopList reduction_loops_without(size_t left_out) {
    return in_summation_blocks(write_, stage_, space_.ranges_in(~space_.axes() & ~only(left_out)));
  }

  // ---- Inner products ----

  // Whether data chooses among an operand's matrices along a batch axis, as a token chooses an
  // expert's weights. Many choose alike, so a block of the rows of all the matrices goes outermost,
  // and stays in the cache.
  [[nodiscard]] bool is_reused_through_data() const {
    return has_threads_ && std::ranges::any_of(space_.reads, [&](const AccessPattern& read) {
             const auto is_chosen = [&](size_t axis) {
               return (batch_axes() & only(axis)) != 0 &&
                      read.along[axis].kind == Movement::Kind::indirect;
             };
             return space_.reduces(read.loops) && (read.loops & tiling_.rows.loops) != 0 &&
                    std::ranges::any_of(std::views::iota(size_t{0}, space_.rank()), is_chosen);
           });
  }

  // The hardware prefetcher does not follow several short rows that are read in turn. With less
  // than a cache line in each step, the prefetches would cost more than they save: 15% on Zen 3.
  void prefetch_later_rows(int64_t step) {
    constexpr int rows_ahead = 16;
    const Var row = space_.ranges_in(tiling_.rows.loops)[0].var;
    for (const AccessPattern& read : space_.reads) {
      const bool is_affine = std::ranges::all_of(read.along, [](const Movement& each) {
        return each.kind == Movement::Kind::invariant || each.kind == Movement::Kind::affine;
      });
      if (is_affine && read.access->buffer->scope == Scope::global &&
          is_true(predicate_of(read.access)) && (read.loops & tiling_.columns) != 0 &&
          contains(read.access, row) && step * bytes(read.access.scalar()) >= cache_line)
        write_.prefetch(substitute(read.access, {{row, row + rows_ahead}}), 0);
    }
  }

  //   for tasks, tiles of rows, tiles of inner { for terms { unrolled rows, inner { vector } } }
  void write_inner_products() {
    LoopList outer = loops_in(batch_axes());
    const int64_t spread = is_reused_through_data() ? 1 : tiling_.spread;
    auto rows = write_.split(loop_in(tiling_.rows.loops), tiling_.rows.count * spread);
    const auto inner = write_.split(loop_in(tiling_.inner.loops), tiling_.inner.count);
    LoopId in_block;
    if (spread > 1) {
      const auto apart = write_.split(rows.inner, spread);
      rows.inner = apart.outer;
      in_block = apart.inner;
    }
    if (is_reused_through_data()) {
      // For 8 matrices with rows of 4 KiB, such blocks fill half of L2.
      const int block_rows = std::clamp(capabilities_.caches.l2 >> 16, 8, 16);
      const auto blocks = write_.split(rows.outer, block_rows / tiling_.rows.count);
      outer = LoopList{blocks.outer} + outer;
      in_block = blocks.inner;
    } else {
      outer = outer + rows.outer;
    }
    outer = outer + inner.outer;
    const int64_t step = int64_t{tiling_.width()} * tiling_.terms;
    LoopId in_task;
    if (outer.size() > 1 && has_threads_) {
      const auto tasks =
          split_into_tasks(outer.back(), 16, size_of(~space_.axes()) * spread / step);
      outer.back() = tasks.outer;
      in_task = tasks.inner;
    }
    if (tiling_.form == scalar) {
      if (space_.ordered != 0) write_.reorder(outer + in_task + loops_in(space_.ordered));
      in_summation_blocks(write_, stage_, space_.ranges_in(~space_.axes()));
      return make_parallel(outer);
    }
    const bool in_blocks =
        !tiling_.assumes_one_block && needs_blocks(space_, tiling_.along, lane_block_terms * step);
    const auto blocks = in_blocks ? write_.split(along().var, lane_block_terms * step)
                                  : ScheduleWriter::Parts{{}, along().var};
    const auto steps = write_.split(blocks.inner, step);
    // The later axis goes inside, so that its results are stored as a vector.
    const LoopList tile = tiling_.inner.loops > tiling_.rows.loops
                              ? LoopList() + rows.inner + inner.inner
                              : LoopList() + inner.inner + rows.inner;
    write_.reorder(outer + in_task + in_block + loops_in(space_.ordered) +
                   reduction_loops_without(tiling_.along) + blocks.outer + steps.outer + tile +
                   steps.inner);
    if (in_blocks) write_.accumulate(steps.outer);
    for (const LoopId& loop : tile) write_.unroll(loop);
    if (tiling_.has_short_sums) prefetch_later_rows(step);
    const auto lanes = write_.split_unless_one(steps.inner, tiling_.terms);
    write_.vectorize(lanes.outer);
    tiling_.dot != nullptr ? write_.vectorize(lanes.inner) : write_.unroll(lanes.inner);
    make_parallel(outer);
  }

  // One vector holds several short rows, and a tree of shuffles reduces them all together.
  void write_short_rows() {
    constexpr int64_t task_terms = 1 << 14;
    constexpr int64_t block_rows = 16;
    const size_t rank = space_.rank();
    LoopList outer = loops_in(batch_axes());
    const LoopId last = stage_.axes.back().var;
    const auto tasks = has_threads_ ? write_.split(last, task_terms / space_.constant_extent(rank))
                                    : ScheduleWriter::Parts{{}, last};
    const auto vectors = write_.split(tasks.inner, tiling_.rows.count);
    // If an operand is the same all along the axis before, as in a matrix times a vector, a block
    // of that axis goes innermost. The operand is then loaded and unpacked once for the block.
    const auto is_shared = [&](const AccessPattern& read) {
      return space_.reduces(read.loops) && (read.loops & only(rank - 2)) == 0;
    };
    // A consumer's loops over the fused rows stay as they are, since its producers run in them.
    const size_t kept_axes = stage_.fused_axes > 0 ? 0 : space_.fused_axes;
    if (rank > kept_axes + 1 && std::ranges::any_of(space_.reads, is_shared)) {
      const auto blocks = write_.split(stage_.axes[rank - 2].var, block_rows);
      if (!outer.empty()) outer.back() = blocks.outer;
      write_.reorder(LoopList{blocks.outer} + tasks.outer + vectors.outer + blocks.inner +
                     vectors.inner);
    }
    make_parallel(outer + tasks.outer);
    write_.vectorize(vectors.inner);
    write_.vectorize(along().var);
  }

  // ---- Outer products ----

  //   for strips { for groups of terms { for vectors of the strip { unrolled terms { vector } } } }
  void write_sweeps() {
    constexpr int64_t strip_bytes = 8192;
    const int64_t width = tiling_.width();
    const int64_t widest = strip_bytes / bytes(space_.term().scalar());
    // Strips are narrower where there would be too few for the threads.
    const Expr threads = field(Field::context_threads);
    const Expr all_columns = along().extent * size_of(batch_axes());
    const Expr is_few =
        make_bool(has_threads_) && lt(1, threads) && lt(all_columns, threads * widest);
    const Expr vectors_in_strip = select(
        is_few,
        select(lt(all_columns, threads * (widest / 2)), widest / 8 / width, widest / 2 / width),
        widest / width);
    const auto strips = write_.split(along().var, widest, vectors_in_strip * width);
    const auto vectors = write_.split(strips.inner, width);
    const size_t last = space_.loops.size() - 1;
    const bool in_blocks = needs_blocks(space_, last, sweep_block_terms);
    const auto blocks = in_blocks ? write_.split(space_.loops[last].var, sweep_block_terms)
                                  : ScheduleWriter::Parts{{}, space_.loops[last].var};
    const auto groups = write_.split(blocks.inner, sweep_depth(space_));
    const auto steps = write_.split_unless_one(groups.inner, tiling_.terms);
    const LoopId channel = loop_in(tiling_.inner.loops);
    const LoopList tasks = loops_in(batch_axes()) + strips.outer;
    write_.reorder(tasks + loops_in(space_.ordered) + reduction_loops_without(last) + blocks.outer +
                   groups.outer + vectors.outer + steps.outer + vectors.inner + channel +
                   steps.inner);
    if (in_blocks) write_.accumulate(groups.outer);
    write_.unroll(steps.outer);
    for (const LoopId& loop : {vectors.inner, channel, steps.inner}) write_.vectorize(loop);
    make_parallel(tasks);
  }

  // The loops over the output, from the tasks down to the register tile.
  struct OutputLoops {
    LoopList tasks;
    LoopId in_task;  // several iterations of a batch axis
    LoopId panels;
    LoopId row_tiles;
    LoopId column_tiles;  // of one panel
    LoopId rows;
    LoopId columns;
  };

  Var named(const char* name, const Expr& value) {
    Var var = make_var(name);
    lets_.emplace_back(Let{var, value});
    return var;
  }

  // The tiles of rows and the panels in one task. Each task packs its own panels, so tasks are as
  // large as the number of threads allows.
  std::pair<Expr, Expr> largest_task(int64_t panel_columns) {
    // ceil_div for positive operands, which can use truncating division.
    const auto parts = [](const Expr& whole, const Expr& size) {
      return apply(Op::quotient, {whole + size - 1, size});
    };
    const auto count = [&](LoopSet loops) { return max(size_of(loops), 1); };
    const Expr row_tiles =
        named("all_row_tiles", parts(count(tiling_.rows.loops), tiling_.rows.count));
    const Expr panels = named("all_panels", parts(count(tiling_.columns), panel_columns));
    const Expr wanted = named("tasks", parts(field(Field::context_threads), count(batch_axes())));
    // Dividing the columns copies nothing twice, unless the rows are packed too. So only they are
    // divided if each task gets two panels, or if there are too few rows to share. Otherwise a task
    // gets about four panels, and the rows are divided as well.
    const Expr column_ways =
        named("column_ways", select(le(wanted, apply(Op::quotient, {panels, 2})), wanted,
                                    select(le(row_tiles, wanted), min(panels, wanted),
                                           max(apply(Op::quotient, {panels, 4}), 1))));
    const Expr row_ways = named("row_ways", parts(wanted, column_ways));
    const auto share = [&](const Expr& whole, const Expr& ways, int64_t most) {
      return min(parts(whole, parts(whole, ways * most) * ways), most);
    };
    const int64_t max_panels =
        max_task_panels *
        std::max<int64_t>(1, panel_row_bytes / bytes(space_.term().scalar()) / panel_columns);
    // With ordered axes, the task's part of the output is visited many times, and must stay in L2.
    const Var own_rows = named(
        "row_tiles", share(row_tiles, row_ways,
                           max_task_rows / (space_.ordered != 0 ? 4 : 1) / tiling_.rows.count));
    return {max(own_rows, 1), max(named("panels", share(panels, column_ways, max_panels)), 1)};
  }

  // The batch axes that only shift a window along a later axis, as the displacements of a cost
  // volume do. They go inside the others, since they read much the same elements again.
  [[nodiscard]] LoopSet shifting_axes() const {
    LoopSet found = 0;
    for (size_t axis = 0; axis < space_.rank(); ++axis) {
      const auto shifts = [&](const AccessPattern& read) {
        const auto moves_alike = [&](size_t later) {
          return read.along[later].kind == Movement::Kind::affine &&
                 read.along[later].stride == read.along[axis].stride;
        };
        return (read.loops & only(axis)) == 0 ||
               std::ranges::any_of(std::views::iota(axis + 1, space_.rank()), moves_alike);
      };
      if (std::ranges::all_of(space_.reads, shifts)) found |= only(axis);
    }
    return found & batch_axes();
  }

  OutputLoops tile_output() {
    const int64_t width = tiling_.width();
    const int64_t rows = tiling_.rows.count;
    const LoopSet shifting = shifting_axes();
    LoopList batch = loops_in(batch_axes() & ~shifting) + loops_in(shifting);
    write_.reorder(batch + loops_in(tiling_.rows.loops) + along().var +
                   loop_in(tiling_.inner.loops));
    const LoopId row = write_.fuse(loops_in(tiling_.rows.loops));
    const int64_t tiles_in_panel =
        tiling_.form == packed
            ? std::max<int64_t>(1, panel_row_bytes / bytes(space_.term().scalar()) / width)
            : 1;
    OutputLoops loops;
    ScheduleWriter::Parts row_blocks;
    ScheduleWriter::Parts column_blocks;
    if (tiling_.form != registers && placement_ == Placement::in_tile) {
      // The outer accumulators need a size that is known on entry.
      row_blocks = write_.split(row, max_task_rows / rows * rows);
      column_blocks = write_.split(along().var, max_task_panels / 2 * tiles_in_panel * width);
    } else if (tiling_.form == registers || !has_threads_) {
      const Expr steps = size_of(~space_.axes());
      row_blocks = split_into_tasks(row, 16, steps, rows);
      column_blocks = split_into_tasks(along().var, 16, steps, width);
      if (!batch.empty() && has_threads_) {
        const auto items = split_into_tasks(
            batch.back(), 16,
            steps * size_of(tiling_.rows.loops | tiling_.columns) / (rows * width));
        batch.back() = items.outer;
        loops.in_task = items.inner;
      }
    } else {
      const int64_t panel_columns = tiles_in_panel * width;
      const auto [row_tiles, panels] = largest_task(panel_columns);
      row_blocks = write_.split(row, max_task_rows / 2 / rows * rows, row_tiles * rows);
      column_blocks =
          write_.split(along().var, max_task_panels / 2 * panel_columns, panels * panel_columns);
    }
    const auto row_tiles = write_.split(row_blocks.inner, rows);
    const auto panels = write_.split(column_blocks.inner, tiles_in_panel * width);
    const auto column_tiles = tiles_in_panel > 1 ? write_.split(panels.inner, width)
                                                 : ScheduleWriter::Parts{{}, panels.inner};
    loops.tasks = batch + column_blocks.outer + row_blocks.outer;
    loops.panels = panels.outer;
    loops.row_tiles = row_tiles.outer;
    loops.column_tiles = column_tiles.outer;
    loops.rows = row_tiles.inner;
    loops.columns = column_tiles.inner;
    return loops;
  }

  // The reduction's loops, outside and inside the loops over a task's tiles.
  struct DepthLoops {
    LoopList outside;
    LoopList inside;
    LoopId unrolled;
    LoopId lanes;  // the terms of one dot product
  };

  // Whether the operands that are read in place are contiguous across the reduction's loops as they
  // are written. Those loops are then coalesced into one.
  [[nodiscard]] bool reads_terms_in_order() const {
    const Facts inside = space_.facts.with(space_.loops);
    for (const AccessPattern& read : space_.reads) {
      if ((read.loops & tiling_.columns) != 0) continue;
      for (size_t loop = space_.rank() + 1; loop < space_.loops.size(); ++loop) {
        if (!continues_across(read.access, space_.loops[loop - 1], space_.loops[loop], inside))
          return false;
      }
    }
    return true;
  }

  // An unpacked tiling takes few rows of the operand at a time if it comes from memory: as many as
  // L1 has ways if they all map to one set, and otherwise twice that.
  ScheduleWriter::Parts split_into_blocks(const DepthBlocks& blocks) {
    constexpr int64_t cached_depth = 1024;
    const LoopId loop = space_.loops[blocks.loop].var;
    Expr depth = 2 * blocks.depth;
    if (capabilities_.is_for_tests()) return write_.split(loop, 2 * blocks.depth);
    for (const AccessPattern& read : space_.reads) {
      if ((read.loops & tiling_.columns) == 0 || (read.loops & only(blocks.loop)) == 0) continue;
      const int size = bytes(read.access.scalar());
      const Expr is_cached = le(size_of(read.loops), capabilities_.caches.l2 / 2 / size);
      const Expr is_one_set = eq(read.along[blocks.loop].stride % (page_bytes / size), 0);
      depth = select(is_cached, cached_depth, select(is_one_set, blocks.depth, 2 * blocks.depth));
    }
    depth = simplify(depth, space_.facts);
    return write_.split(loop, as_integer(depth).value_or(cached_depth), depth);
  }

  DepthLoops tile_depth() {
    DepthLoops loops;
    if (tiling_.form == registers) {
      loops.inside = in_summation_blocks(write_, stage_, space_.ranges_in(~space_.axes()));
      constexpr int64_t max_unrolled_cost = 256;
      const int64_t last = space_.constant_extent(space_.loops.size() - 1);
      // Each unrolled term of each row would need a register for its address.
      const bool has_many_addresses =
          std::ranges::any_of(space_.reads, [&](const AccessPattern& read) {
            return (read.loops & tiling_.rows.loops) != 0 && (read.loops & tiling_.columns) != 0 &&
                   !as_integer(read.along.back().stride);
          });
      if (!has_many_addresses &&
          last * tiling_.accumulators() * cost_of(space_.term()) <= max_unrolled_cost &&
          loops.inside.back() == LoopId(space_.loops.back().var)) {
        loops.unrolled = loops.inside.back();
        loops.inside.pop_back();
      }
      return loops;
    }
    const DepthBlocks blocks = depth_blocks(space_, tiling_, capabilities_);
    const LoopId longest = space_.loops[blocks.loop].var;
    const auto parts = tiling_.form == unpacked ? split_into_blocks(blocks)
                       : space_.constant_extent(blocks.loop) > blocks.depth
                           ? write_.split(longest, blocks.depth)
                           : ScheduleWriter::Parts{{}, longest};
    loops.outside = loops_in(blocks.outer) + parts.outer;
    const auto steps = write_.split_unless_one(parts.inner, tiling_.terms);
    loops.lanes = steps.inner;
    const LoopSet later_taps = blocks.taps & ~(only(blocks.loop) - 1);
    if (later_taps != 0 && tiling_.dot == nullptr && reads_terms_in_order()) {
      loops.inside = loops_in(blocks.taps & ~later_taps) + steps.outer + loops_in(later_taps);
      return loops;
    }
    loops.inside = loops_in(blocks.taps) + steps.outer;
    return loops;
  }

  // The columns of a tile are one vector of the IR where that is possible. Otherwise each register
  // is its own, as it must be for the subscripts of a blocked layout to simplify.
  [[nodiscard]] int64_t lanes_in_one_vector() const {
    constexpr int max_lanes = 64;
    const bool has_blocks = std::ranges::any_of(space_.reads, [&](const AccessPattern& read) {
      return tiling_.form != packed && read.along[tiling_.along].kind == Movement::Kind::blocked;
    });
    const bool is_one = !has_blocks && std::has_single_bit(static_cast<unsigned>(tiling_.vectors));
    return tiling_.has_channels_in_lanes ? tiling_.width()
           : is_one ? std::max(tiling_.lanes, std::min(tiling_.width(), max_lanes))
                    : tiling_.lanes;
  }

  //   for tasks { for blocks of terms { for panels { pack; for tiles { for terms { tile } } } } }
  void write_outer_products() {
    const OutputLoops output = tile_output();
    const DepthLoops depth = tile_depth();
    const LoopList around_panels = loops_in(space_.ordered) + depth.outside;
    // A matrix product takes blocks of 2 x 2 accumulators, which must be adjacent lanes.
    const int block = tiling_.dot != nullptr && tiling_.dot->op == Op::matrix_product ? 2 : 1;
    const auto rows = write_.split_unless_one(output.rows, block);
    const auto columns = write_.split_unless_one(output.columns, block);
    const auto vectors = block == 1 && lanes_in_one_vector() < tiling_.width()
                             ? write_.split(columns.outer, lanes_in_one_vector())
                             : ScheduleWriter::Parts{{}, columns.outer};
    const LoopId channel = loop_in(tiling_.inner.loops);
    const bool in_lanes = tiling_.has_channels_in_lanes;
    const LoopList unrolled =
        LoopList() + depth.unrolled + rows.outer + vectors.outer + (in_lanes ? LoopId() : channel);
    const LoopList lanes = LoopList{vectors.inner} + rows.inner + columns.inner +
                           (in_lanes ? channel : LoopId()) + depth.lanes;
    // A block's few columns stay in the cache, so the other operand is read only once.
    const bool has_rows_outside = placement_ == Placement::in_block && tiling_.form == registers &&
                                  as_integer(along().extent).has_value();
    const LoopList tiles = has_rows_outside ? LoopList() + output.row_tiles + output.panels
                                            : LoopList() + output.panels + output.row_tiles;
    write_.reorder(output.tasks + output.in_task + around_panels + tiles + output.column_tiles +
                   depth.inside + unrolled + lanes);
    const LoopId task = has_threads_ ? write_.parallel(output.tasks)
                        : placement_ == Placement::in_tile && tiling_.form == packed
                            ? output.tasks.back()
                            : LoopId();
    if (!depth.outside.empty()) write_.accumulate(depth.inside[0]);
    for (const LoopId& loop : unrolled) write_.unroll(loop);
    for (const LoopId& loop : lanes) write_.vectorize(loop);
    if (tiling_.form == packed) {
      write_packs(output.panels, around_panels.empty() ? task : around_panels.back(),
                  {output.row_tiles, rows.outer});
    }
  }

  void write_packs(const LoopId& panel, const LoopId& block, const LoopList& rows) {
    // Fusing the columns has changed the operands' expressions.
    const IterationSpace fused =
        tiling_.columns == only(tiling_.along) ? space_ : analyze_accesses(stage_, space_.facts);
    const auto moved = [&](LoopSet loops) {
      LoopSet found = 0;
      for (size_t loop = 0; loop < fused.loops.size(); ++loop) {
        if (std::ranges::count(loops_in(loops), LoopId(fused.loops[loop].var)) != 0)
          found |= only(loop);
      }
      return found;
    };
    const LoopSet columns = moved(tiling_.columns);
    const LoopSet row_loops = moved(tiling_.rows.loops);
    for (const size_t part : fused.invariant_parts(columns, row_loops))
      write_.pack(fused.nodes[part].expr, panel);
    // The rows are read an element at a time, so a filter's windows are best left in place. One
    // row of a matrix is too, if it is contiguous.
    const DepthBlocks blocks = depth_blocks(space_, tiling_, capabilities_);
    for (const size_t part : fused.invariant_parts(row_loops, columns)) {
      const TermNode& node = fused.nodes[part];
      if (tiling_.packs_rows) {
        write_.pack(node.expr, block, rows);
      } else if (has_threads_ && node.read && is_true(predicate_of(node.expr)) &&
                 blocks.taps == 0 && std::has_single_bit(row_loops) &&
                 (node.loops & moved(tiling_.inner.loops)) == 0) {
        write_.densify(node.expr, block, rows);
      }
    }
  }

  const IterationSpace& space_;
  const Tiling& tiling_;
  const Capabilities& capabilities_;
  Placement placement_;
  bool has_threads_;
  Stage stage_;
  ScheduleWriter write_;
  Stmts lets_;
};

}  // namespace

TiledStage schedule_tiling(const IterationSpace& space, const Tiling& tiling,
                           const Capabilities& capabilities, Placement placement) {
  if (!space.has_reduction()) return {schedule_elementwise(space, tiling, capabilities, placement)};
  return TilingWriter(space, tiling, capabilities, placement).run();
}

}  // namespace stridegen::lower
