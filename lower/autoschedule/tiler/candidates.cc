// Lists the tilings of an iteration space: every loop as the vectorized one, with every register
// tile that fits, and each way to bring the operands to it.
#include <algorithm>
#include <bit>
#include <set>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"
#include "lower/autoschedule/tiler/elementwise.h"
#include "lower/dot_products.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

using enum Tiling::Form;

// Each row of a tile that is read in place takes a general register for its address.
constexpr int max_tile_rows = 8;
// The most taps that a block of a packed tiling holds: those of a 7 x 7 filter.
constexpr int64_t max_taps = 49;
// The most accumulators in one vector of the IR.
constexpr int max_accumulator_lanes = 64;

// The powers of two that the term's subscripts and shifts divide a loop by, such as 2 for the two
// halves of a byte and 32 for the scale of a block.
std::set<int> divisors_of(const Expr& term, const Var& loop) {
  std::set<int> divisors;
  walk(term, [&](const Expr& node) {
    const bool divides = (node.op() == Op::div || node.op() == Op::mod) && node[0] == loop;
    const Wide divisor = divides ? as_integer(node[1]).value_or(0) : 0;
    if (divisor > 1 && divisor <= limits::vector_lanes &&
        std::has_single_bit(static_cast<uint64_t>(divisor)))
      divisors.insert(static_cast<int>(divisor));
    return true;
  });
  return divisors;
}

class Enumerator {
 public:
  Enumerator(const IterationSpace& space, const Exprs& free_strides,
             const Capabilities& capabilities, Placement placement)
      : space_(space),
        free_strides_(free_strides),
        capabilities_(capabilities),
        placement_(placement),
        natural_(space.natural_lanes(capabilities)),
        dot_(best_dot_product(space.stage, capabilities)) {
    for (size_t axis = space.fused_axes; axis < space.rank(); ++axis) {
      if (((space.bounding | space.ordered) & only(axis)) == 0 && space.constant_extent(axis) > 1)
        tileable_.push_back(axis);
    }
  }

  std::vector<Tiling> run() {
    found_.push_back({.along = space_.loops.size() - 1, .columns = only(space_.loops.size() - 1)});
    if (space_.term()->has_reduction) return found_;
    for (size_t loop = space_.rank(); loop < space_.loops.size(); ++loop) {
      if ((space_.bounding & only(loop)) == 0 && space_.constant_extent(loop) > 1) add_dots(loop);
    }
    add_short_rows();
    for (const size_t axis : tileable_) add_outer_products(axis);
    return found_;
  }

 private:
  // Adds the tiling, and versions of it for the calls in which its vector loads are contiguous, or
  // take one channel of a few.
  void add(Tiling tiling) {
    if (meets_a_border(tiling)) return;
    found_.push_back(tiling);
    if (placement_ != Placement::alone || tiling.form == packed) return;
    Exprs strides;
    for (const AccessPattern& read : space_.reads) {
      const Expr& stride = read.along[tiling.along].stride;
      if (space_.reduces(read.loops) && is_among(stride, free_strides_) &&
          !is_among(stride, strides))
        strides.push_back(stride);
    }
    tiling.assumes_strides = true;
    for (int step = 1; step <= (tiling.form == dots || tiling.form == sweeps ? max_channels : 1) &&
                       !strides.empty();
         ++step) {
      Tiling& own = found_.emplace_back(tiling);
      for (const Expr& stride : strides) own.condition = own.condition && eq(stride, step);
    }
  }

  // Whether a vector would be gathered at the edges of a window that slides along an axis. Only a
  // sweep peels those edges, and a packing copy meets them once for many uses.
  [[nodiscard]] bool meets_a_border(const Tiling& tiling) const {
    return tiling.form != sweeps && tiling.form != packed &&
           std::ranges::any_of(space_.reads, [&](const AccessPattern& read) {
             const auto is_bordered = [&](size_t loop) {
               return read.along[loop].kind == Movement::Kind::bordered;
             };
             return is_bordered(tiling.along) && std::ranges::any_of(tileable_, is_bordered);
           });
  }

  // Whether the accumulators leave enough registers for the operands of one step.
  [[nodiscard]] bool fits(const Tiling& tiling, int operands) const {
    const bool has_fma = capabilities_.has_fma && is_float(space_.term().scalar());
    const bool is_one_instruction = dot_ != nullptr ? dot_->cost == 1
                                                    : has_fma && space_.term().op() == Op::mul &&
                                                          space_.term()[0] != space_.term()[1];
    const bool is_short = dot_ != nullptr && dot_->cost == 2 && capabilities_.vector_bytes > 16;
    // Products need registers of their own, and more if their operands' halves are extracted too.
    const int temporaries = is_one_instruction ? 0 : is_short ? 1 : dot_ != nullptr ? 4 : 2;
    // Code for a long term is not repeated many times.
    constexpr int64_t max_unrolled_cost = 400;
    return tiling.accumulators() * space_.stage.joint_reductions + operands + temporaries <=
               capabilities_.vector_registers &&
           (tiling.vectors * tiling.rows.count == 1 ||
            tiling.accumulators() * term_cost_ <= max_unrolled_cost);
  }

  // The numbers of iterations worth trying on a side of the tile.
  [[nodiscard]] std::vector<int> counts_for(LoopSet loops, std::vector<int> usual) const {
    const auto extent = as_integer(product(extents_of(space_.ranges_in(loops))));
    if (!extent) return usual;
    std::erase_if(usual, [&](int count) { return count >= *extent; });
    for (int count = 2; count <= max_tile_rows; ++count) {
      if (*extent % count == 0 && std::ranges::count(usual, count) == 0) usual.push_back(count);
    }
    return usual;
  }

  // Fewer lanes than a register has, if the loop is too short for more.
  [[nodiscard]] int lanes_for(size_t loop, int terms) const {
    int lanes = natural_;
    while (lanes > 2 && space_.constant_extent(loop) <= lanes * terms / 2) lanes /= 2;
    return lanes;
  }

  // ---- Inner products ----

  void add_dots(size_t loop) {
    Tiling tiling = {.form = dots, .along = loop, .columns = only(loop), .dot = dot_};
    constexpr int max_packed_terms = 8;
    const std::set<int> divisors = divisors_of(space_.term(), space_.loops[loop].var);
    tiling.terms = dot_ != nullptr                                              ? dot_->terms
                   : !divisors.empty() && *divisors.begin() <= max_packed_terms ? *divisors.begin()
                                                                                : 1;
    tiling.lanes = lanes_for(loop, tiling.terms);
    if (dot_ != nullptr)
      tiling.lanes = std::min(tiling.lanes, capabilities_.lanes_of(dot_->result));
    // A step that stays within one block loads the block's scale once.
    const int64_t longest_step = std::min<int64_t>(
        tiling.terms > 1 && divisors.size() > 1 ? *divisors.rbegin() : limits::vector_lanes,
        2 * space_.constant_extent(loop) - 1);
    for (const int vectors : {1, 2, 4}) {
      tiling.vectors = vectors;
      if (vectors > 1 && (tiling.width() > max_accumulator_lanes ||
                          int64_t{tiling.width()} * tiling.terms > longest_step))
        break;
      add(tiling);
      for (const size_t axis : tileable_) add_dot_tiles(tiling, axis);
    }
    // For a short sum, the loop over summation blocks would cost as much as the terms do.
    tiling.vectors = 1;
    const int64_t block = lane_block_terms * tiling.width() * tiling.terms;
    const Expr& extent = space_.loops[loop].extent;
    if (placement_ != Placement::alone || space_.loops.size() > space_.rank() + 1 ||
        !needs_blocks(space_, loop, block) || !is_known_before(extent, variables_of(space_.loops)))
      return;
    tiling.assumes_one_block = true;
    tiling.condition = le(extent, block);
    for (const size_t axis : tileable_) add_dot_tiles(tiling, axis);
  }

  void add_dot_tiles(Tiling tiling, size_t axis) {
    for (const int count : counts_for(only(axis), {2, 4, 8})) {
      tiling.rows = {only(axis), count};
      tiling.inner = {};
      // Each row holds its packed numbers and their scale in registers for all the unrolled terms.
      if (dot_ == nullptr && tiling.terms > 1 && 4 * count > capabilities_.vector_registers)
        continue;
      if (fits(tiling, 2 * tiling.vectors + 1)) add(for_short_sums(tiling, axis));
      for (const size_t second : tileable_) {
        if (second == axis || !shares_work(axis, second) || count > 4) continue;
        for (const int inner : counts_for(only(second), {2, 4})) {
          tiling.inner = {only(second), inner};
          if (inner <= 4 && fits(tiling, std::min(count, inner) * tiling.vectors + 1)) add(tiling);
        }
      }
    }
  }

  // For a short sum, clamping each row's address would cost as much as its terms do. Computing some
  // rows twice is harmless unless the stage reads the element that it writes, as it may in place.
  [[nodiscard]] Tiling for_short_sums(Tiling tiling, size_t axis) const {
    constexpr int64_t max_terms = 512;
    const Stage& stage = space_.stage;
    const auto may_be_output = [&](const Expr& each) {
      return may_share_memory(each->buffer, stage.target) ||
             (each->buffer->rank() == stage.target->rank() &&
              contains(each, space_.loops[axis].var));
    };
    if (!tiling.assumes_one_block || stage.kind != Stage::Kind::define ||
        std::ranges::any_of(loads_of(stage), may_be_output))
      return tiling;
    tiling.has_short_sums = true;
    tiling.condition = le(space_.loops[tiling.along].extent, max_terms) &&
                       le(tiling.rows.count, space_.loops[axis].extent);
    return tiling;
  }

  // Whether a tile over both axes computes some part of the term once for each of their iterations.
  [[nodiscard]] bool shares_work(size_t first, size_t second) const {
    const auto is_shared = [&](size_t axis) {
      return std::ranges::any_of(space_.reads, [&](const AccessPattern& read) {
        return space_.reduces(read.loops) && (read.loops & only(axis)) == 0;
      });
    };
    return is_shared(first) && is_shared(second);
  }

  // For a reduction so short that combining an accumulator's lanes would cost as much as its terms,
  // as in a block of quantised weights.
  void add_short_rows() {
    constexpr int64_t usual_block = 32;
    constexpr int min_rows = 4;
    constexpr int max_term_cost = 24;
    const size_t loop = space_.rank();
    const int64_t count = space_.loops.size() == loop + 1 ? space_.constant_extent(loop) : 0;
    const int terms = dot_ != nullptr ? dot_->terms : 1;
    if (count < 2 || space_.ordered != 0 ||
        count > std::clamp<int64_t>(int64_t{2} * natural_ * terms, usual_block, 2 * usual_block) ||
        !std::has_single_bit(static_cast<uint64_t>(count)) || tileable_.empty() ||
        tileable_.back() + 1 != loop || space_.constant_extent(loop - 1) < min_rows ||
        term_cost_ > max_term_cost)
      return;
    const int rows =
        std::min(lanes_for(loop - 1, 1), static_cast<int>(limits::vector_lanes / count));
    const int lanes = std::max(1, std::min(natural_, static_cast<int>(count) / terms));
    add({.form = short_rows,
         .along = loop,
         .columns = only(loop),
         .lanes = lanes,
         .vectors = std::max(1, static_cast<int>(count) / terms / lanes),
         .terms = terms,
         .dot = dot_,
         .rows = {only(loop - 1), rows}});
  }

  // ---- Outer products ----

  void add_outer_products(size_t axis) {
    const Tiling plain = {.along = axis, .columns = only(axis), .lanes = lanes_for(axis, 1)};
    add_sweeps(plain);
    add_tiles(plain);
    const size_t last = space_.rank() - 1;
    if (axis == last || tileable_.back() != last || space_.constant_extent(last) > max_channels)
      return;
    Tiling with_channels = plain;
    const auto channels = static_cast<int>(space_.constant_extent(last));
    with_channels.inner = {only(last), channels};
    add_tiles(with_channels);
    const int pixels =
        axis + 1 == last ? pixel_lanes(space_.stage, space_.facts, capabilities_) : 0;
    if (pixels < 2) return;
    with_channels.has_channels_in_lanes = true;
    with_channels.inner.count = static_cast<int>(std::bit_ceil(static_cast<unsigned>(channels)));
    with_channels.lanes = std::min(plain.lanes, pixels);
    with_channels.vectors = pixels / with_channels.lanes;
    for (const Tiling::Form form : {registers, sweeps}) {
      with_channels.form = form;
      add(with_channels);
    }
  }

  void add_sweeps(Tiling tiling) {
    tiling.form = sweeps;
    if (space_.constant_extent(tiling.along) > tiling.lanes &&
        2 * tiling.lanes <= max_accumulator_lanes)
      tiling.vectors = 2;
    if (dot_ != nullptr && space_.term().op() == Op::mul && sweep_depth(space_) >= dot_->terms) {
      tiling.dot = dot_;
      tiling.terms = dot_->terms;
    }
    add(tiling);
  }

  // The axes along which the vector loads are reused, and some other part of the term varies.
  [[nodiscard]] LoopSet rows_for(const Tiling& tiling) const {
    LoopSet rows = 0;
    for (const size_t axis : tileable_) rows |= only(axis);
    rows &= space_.nodes.back().loops & ~tiling.columns & ~tiling.inner.loops;
    for (const AccessPattern& read : space_.reads) {
      if ((read.loops & tiling.columns) != 0 && space_.reduces(read.loops)) rows &= ~read.loops;
    }
    return rows;
  }

  void add_tiles(Tiling tiling) {
    const LoopSet rows = rows_for(tiling);
    const bool may_block = placement_ != Placement::attached && rows != 0 &&
                           is_true(space_.stage.predicate) && is_rectangular(space_.loops, {}) &&
                           !space_.invariant_parts(tiling.columns, rows).empty();
    const std::vector<int> counts =
        rows != 0 ? counts_for(rows, {tiling.inner.loops != 0 ? 3 : 2, 4, 6, 8})
                  : std::vector<int>();
    for (const int vectors : {1, 2, 3, 4, 8}) {
      tiling.vectors = vectors;
      const bool is_needed =
          space_.constant_extent(tiling.along) > int64_t{vectors - 1} * tiling.lanes;
      tiling.form = registers;
      tiling.rows = {};
      if (is_needed && (vectors == 1 || fits(tiling, 4))) add(tiling);
      for (const int count : counts) {
        tiling.rows = {rows, count};
        // LLVM needs a few spare registers for the tallest tiles, or it copies accumulators.
        if (vectors > 4 || !fits(tiling, vectors + (count > 6 ? 6 : 1))) continue;
        if (is_needed) add(tiling);
        if (is_needed && may_block && placement_ == Placement::alone) add_blocked(tiling, unpacked);
        if (may_block) add_packed(tiling, is_needed);
      }
    }
    if (may_block && tiling.inner.loops == 0) add_matrix_products(tiling, rows);
    for (const size_t axis : tileable_) {
      if (((rows | tiling.columns | tiling.inner.loops) & only(axis)) == 0)
        add_partial_reuse(tiling, axis, rows != 0);
    }
  }

  // Rows that share only some of their vectors, as the pixels of a depthwise convolution share its
  // weights. Rows that share nothing still hide each other's latency, where a row is short.
  void add_partial_reuse(Tiling tiling, size_t axis, bool needs_sharing) {
    const auto is_shared = [&](const AccessPattern& read) {
      return space_.reduces(read.loops) && (read.loops & tiling.columns) != 0 &&
             (read.loops & only(axis)) == 0;
    };
    const bool shares = std::ranges::any_of(space_.reads, is_shared);
    const auto is_guarded = [&](const AccessPattern& read) {
      return (read.predicated_by & only(axis)) != 0 ||
             read.along[axis].kind == Movement::Kind::bordered;
    };
    if ((!shares && (needs_sharing || std::ranges::any_of(space_.reads, is_guarded) ||
                     axis + 2 < space_.rank())) ||
        (space_.nodes.back().loops & only(axis)) == 0)
      return;
    tiling.form = registers;
    for (const int vectors : {1, 2, 3}) {
      if (space_.constant_extent(tiling.along) <= int64_t{vectors - 1} * tiling.lanes) break;
      tiling.vectors = vectors;
      std::vector<int> counts = counts_for(only(axis), {2, 4, 6});
      // Rows that are a constant apart need no registers for their addresses.
      if (const int64_t all = space_.constant_extent(axis);
          all > max_tile_rows && all < capabilities_.vector_registers)
        counts.push_back(static_cast<int>(all));
      for (const int count : counts) {
        tiling.rows = {only(axis), count};
        if (fits(tiling, vectors + 1)) add(tiling);
      }
    }
  }

  // A panel may also run across the axes before the columns, if the output is contiguous there.
  void add_packed(Tiling tiling, bool is_needed_for_one_axis) {
    if (dot_ != nullptr && space_.term().op() == Op::mul) {
      tiling.dot = dot_;
      tiling.terms = dot_->terms;
      if (tiling.width() * tiling.terms > limits::vector_lanes || tiling.inner.loops != 0) return;
    }
    const std::vector<size_t> parts = space_.invariant_parts(tiling.rows.loops, tiling.columns);
    const bool are_plain = std::ranges::all_of(parts, [&](size_t part) {
      const Expr& expr = space_.nodes[part].expr;
      return expr.op() == Op::load && is_true(predicate_of(expr));
    });
    for (const bool packs_rows : {false, true}) {
      if (tiling.dot != nullptr ? !packs_rows
                                : packs_rows && (are_plain || placement_ != Placement::alone))
        continue;
      Tiling own = tiling;
      own.packs_rows = packs_rows;
      if (is_needed_for_one_axis) add_blocked(own, packed);
      own.lanes = natural_;
      for (size_t axis = own.along; axis > space_.fused_axes && joins_columns(axis - 1, own);
           --axis) {
        own.columns |= only(axis - 1);
        add_blocked(own, packed);
      }
    }
  }

  [[nodiscard]] bool joins_columns(size_t axis, const Tiling& tiling) const {
    if (placement_ != Placement::alone || ((space_.bounding | space_.ordered) & only(axis)) != 0 ||
        (tiling.rows.loops & only(axis)) != 0 ||
        space_.output.along[axis + 1].kind != Movement::Kind::affine)
      return false;
    const bool moves_alike = std::ranges::all_of(space_.reads, [&](const AccessPattern& read) {
      return ((read.loops & only(axis)) != 0) == ((read.loops & only(tiling.along)) != 0) &&
             (space_.reduces(read.loops) || (read.loops & only(axis)) == 0);
    });
    const Movement& outer = space_.output.along[axis];
    return moves_alike && outer.kind == Movement::Kind::affine &&
           space_.facts.proves(eq(
               outer.stride, space_.output.along[axis + 1].stride * space_.loops[axis + 1].extent));
  }

  // An instruction that multiplies 2 x 2 blocks fixes the tile's shape.
  void add_matrix_products(Tiling tiling, LoopSet rows) {
    constexpr int side = 8;
    tiling.dot = best_dot_product(space_.stage, capabilities_, Op::matrix_product);
    if (tiling.dot == nullptr || space_.term().op() != Op::mul ||
        space_.constant_extent(tiling.along) <= side / 2)
      return;
    tiling.terms = tiling.dot->terms;
    tiling.lanes = natural_;
    tiling.vectors = side / natural_;
    tiling.rows = {rows, side};
    tiling.packs_rows = true;
    add_blocked(tiling, packed);
  }

  // The outer accumulators of an f32 sum take one addition for each block, and only so many.
  void add_blocked(Tiling tiling, Tiling::Form form) {
    tiling.form = form;
    const DepthBlocks blocks = depth_blocks(space_, tiling, capabilities_);
    if (space_.reducer == Reducer::sum && space_.term().scalar() == Scalar::f32) {
      const Expr& longest = space_.loops[blocks.loop].extent;
      tiling.condition = blocks.outer == 0
                             ? le(longest, max_sequential_terms * blocks.depth)
                             : le(product(extents_of(space_.ranges_in(blocks.outer))) *
                                      ceil_div(longest, blocks.depth),
                                  max_sequential_terms);
    }
    if ((blocks.taps & space_.symbolic_taps) != 0)
      tiling.condition =
          tiling.condition && le(product(extents_of(space_.ranges_in(blocks.taps))), max_taps);
    add(tiling);
  }

  const IterationSpace& space_;
  const Exprs& free_strides_;
  const Capabilities& capabilities_;
  Placement placement_;
  int natural_;
  const Instruction* dot_;
  int64_t term_cost_ = cost_of(space_.term());
  std::vector<size_t> tileable_;  // the axes that a register tile may span
  std::vector<Tiling> found_;
};

}  // namespace

const char* to_string(Tiling::Form form) {
  switch (form) {
    case scalar: return "scalar";
    case dots: return "dots";
    case short_rows: return "short_rows";
    case registers: return "registers";
    case sweeps: return "sweeps";
    case unpacked: return "unpacked";
    case packed: return "packed";
    case transposed: return "transposed";
  }
  throw InternalError("a tiling has no name");
}

bool needs_blocks(const IterationSpace& space, size_t loop, int64_t block) {
  return space.reducer == Reducer::sum && is_float(space.term().scalar()) &&
         (space.constant_extent(loop) > block || space.loops.size() > space.rank() + 1);
}

int sweep_depth(const IterationSpace& space) {
  const int64_t cost = cost_of(space.term());
  return cost <= 4 ? 8 : cost <= 8 ? 4 : 1;
}

DepthBlocks depth_blocks(const IterationSpace& space, const Tiling& tiling,
                         const Capabilities& capabilities) {
  constexpr int64_t usual_taps = 3;
  const auto extent_of = [&](size_t loop) {
    return (space.symbolic_taps & only(loop)) != 0 ? usual_taps : space.constant_extent(loop);
  };
  DepthBlocks blocks = {.loop = space.rank()};
  for (size_t loop = space.rank(); loop < space.loops.size(); ++loop) {
    if (extent_of(loop) >= extent_of(blocks.loop)) blocks.loop = loop;
  }
  int64_t taps = 1;
  for (size_t loop = space.rank(); loop < space.loops.size(); ++loop) {
    if (loop == blocks.loop) continue;
    const int64_t extent = extent_of(loop);
    const bool is_tap = tiling.form == packed && extent >= 1 && extent * taps <= max_taps;
    (is_tap ? blocks.taps : blocks.outer) |= only(loop);
    if (is_tap) taps *= extent;
  }
  // The rows that are read at once must not be more than the ways of L1, which they may all map to.
  constexpr int64_t l1_ways = 8;
  // A panel takes half of L2, up to a size past which a deeper one saves nothing.
  constexpr int64_t max_panel_bytes = 256 << 10;
  const int64_t panel_rows =
      std::min<int64_t>(capabilities.caches.l2 / 2, max_panel_bytes) / panel_row_bytes;
  const int in_word =
      tiling.dot != nullptr ? bytes(tiling.dot->result) / bytes(tiling.dot->left) : 1;
  blocks.depth =
      tiling.form == unpacked
          ? l1_ways
          : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(panel_rows / taps))) *
                in_word;
  // Some tests use tiny blocks, so that small calls have several.
  if (capabilities.has_test_sizes()) blocks.depth = int64_t{4} * tiling.terms;
  return blocks;
}

std::vector<Tiling> candidate_tilings(const IterationSpace& space, const Exprs& free_strides,
                                      const Capabilities& capabilities, Placement placement) {
  if (!space.has_reduction()) return elementwise_tilings(space, capabilities, placement);
  return Enumerator(space, free_strides, capabilities, placement).run();
}

}  // namespace stridegen::lower
