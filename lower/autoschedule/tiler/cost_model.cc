#include "lower/autoschedule/tiler/cost_model.h"

#include <bit>

#include "lower/autoschedule/tiler/access_costs.h"
#include "lower/autoschedule/tiler/elementwise.h"
#include "lower/autoschedule/tiler/step_counts.h"

namespace stridegen::lower {
namespace {

using enum Tiling::Form;
using Kind = Movement::Kind;

// Cycles, fitted on AMD's Zen 5 with `./dev bench --check-model`.
constexpr double tile_cycles = 12;        // starting and ending a register tile
constexpr double border_row_cycles = 30;  // both edges of a row, for one term
constexpr double fold_cycles = 8;         // combining one accumulator's lanes
constexpr double joint_fold_cycles = 3;   // the same for each of several together
// A step takes at least this many times an accumulation's latency. A tile with just enough
// accumulators to hide that latency cannot make up for a late load.
constexpr double latency_margin = 1.2;
// A copy that gathers its lanes is this many times slower from beyond L2, on Zen 3.
constexpr double uncached_gather_slowdown = 4;

// What the model needs of a tiling, whatever the call.
struct TilingCounts {
  StepCounts step;
  DepthBlocks blocks;
  double epilogue_operations = 0;
  int sweep_depth = 1;
};

TilingCounts counts_of(const IterationSpace& space, const Tiling& tiling,
                       const Capabilities& capabilities) {
  const Expr reduction = main_reduction(space.stage);
  return {count_step(space, tiling, capabilities), depth_blocks(space, tiling, capabilities),
          static_cast<double>(cost_of(space.stage.value) - cost_of(reduction)),
          tiling.form == sweeps ? sweep_depth(space) : 1};
}

template <class Number>
class Estimate {
 public:
  Estimate(const IterationSpace& space, const Tiling& tiling, const TilingCounts& counts,
           const CallSizes<Number>& call, const Capabilities& capabilities)
      : space_(space), tiling_(tiling), counts_(counts), call_(call), machine_(capabilities) {}

  Number cycles() {
    const LoopSet reduction = ~space_.axes();
    const LoopSet tiled = tiling_.columns | tiling_.rows.loops | tiling_.inner.loops;
    const bool is_outer_product = (tiling_.columns & space_.axes()) != 0;
    tiles_ =
        size_of(space_.axes() & ~tiled) * tiles_along(tiling_.rows) * tiles_along(tiling_.inner);
    if (is_outer_product) tiles_ = tiles_ * blocks_of(size_of(tiling_.columns), tiling_.width());
    const size_t innermost = !is_outer_product        ? tiling_.along
                             : tiling_.form == packed ? counts_.blocks.loop
                                                      : space_.loops.size() - 1;
    const Number inner_loops = tiles_ * size_of(reduction & ~only(innermost));
    const double step_terms = (is_outer_product ? 1 : tiling_.width()) * tiling_.terms;
    // A sweep's last group of terms takes as long as a whole one, and longer if it has to test
    // each.
    const double group = std::max<double>(counts_.sweep_depth, step_terms);
    const bool tests_terms = tiling_.form == sweeps && !as_integer(space_.loops[innermost].extent);
    steps_ = inner_loops * (blocks_of(call_.extents[innermost], group) + (tests_terms ? 1 : 0)) *
             (group / step_terms);

    const Number computing = steps_ * step_cycles() + inner_loops * inner_loop_cycles(innermost) +
                             tiles_ * finishing_cycles() + border_cycles();
    return overlapped(computing, traffic_cycles(innermost)) + packing_cycles();
  }

 private:
  [[nodiscard]] Number size_of(LoopSet loops) const {
    Number size = 1;
    for (size_t loop = 0; loop < call_.extents.size(); ++loop) {
      if ((loops & only(loop)) != 0) size = size * call_.extents[loop];
    }
    return size;
  }

  [[nodiscard]] Number tiles_along(const TileSide& side) const {
    return side.loops == 0 ? Number(1) : blocks_of(size_of(side.loops), side.count);
  }

  // ---- Instructions ----

  // Whether the tile reads all the fields of each record, which are then loaded once for all.
  [[nodiscard]] bool shares_records(const AccessPattern& read) const {
    return !tiling_.has_channels_in_lanes &&
           std::ranges::any_of(std::array{tiling_.rows, tiling_.inner}, [&](const TileSide& side) {
             return std::has_single_bit(side.loops) &&
                    is_integer(read.along[std::countr_zero(side.loops)].stride, 1) &&
                    is_integer(read.along[tiling_.along].stride, side.count);
           });
  }

  [[nodiscard]] Number vector_load_cycles(size_t position) const {
    const AccessPattern& read = space_.reads[position];
    const Movement& movement = read.along[tiling_.along];
    const double lanes = counts_.step.load_lanes[position];
    if (movement.kind == Kind::indirect) return 2 * lanes * gather_lane_cycles;
    // A border along the reduction is met in most of its vectors.
    if (movement.kind == Kind::bordered && tiling_.has_vectors_of_terms())
      return lanes * gather_lane_cycles / 2;
    Number stride = call_.reads[position].strides[tiling_.along];
    double extra = (read.predicated_by & tiling_.columns) != 0 ? mask_cycles : 0;
    if (tiling_.has_channels_in_lanes && (read.loops & tiling_.inner.loops) != 0) {
      const auto channels = static_cast<double>(space_.constant_extent(space_.rank() - 1));
      stride = stride / channels;
      extra += channels < tiling_.inner.count ? 1 : 0;
    }
    // A unit stride is tested for first.
    const bool is_tested = !as_integer(movement.stride) && !tiling_.assumes_strides;
    return stride_cycles(stride, lanes) * (shares_records(read) ? 0.5 : 1) + extra +
           (is_tested
                ? if_at_most(stride, 1, Number(stride_test_cycles), Number(3 * stride_test_cycles))
                : Number(0));
  }

  [[nodiscard]] Number shuffle_cycles() const {
    Number cycles = 0;
    for (size_t read = 0; read < space_.reads.size(); ++read) {
      const double count = counts_.step.vector_loads[read];
      if (count > 0) cycles = cycles + vector_load_cycles(read) * count;
    }
    return cycles;
  }

  // Whether one register serves for the addresses of all the tile's rows.
  [[nodiscard]] bool has_constant_row_offsets() const {
    if (!std::has_single_bit(tiling_.rows.loops)) return false;
    const size_t axis = std::countr_zero(tiling_.rows.loops);
    return space_.constant_extent(axis) == tiling_.rows.count &&
           std::ranges::all_of(space_.reads, [&](const AccessPattern& read) {
             return as_integer(read.along[axis].stride).has_value();
           });
  }

  [[nodiscard]] Number step_cycles() const {
    const Throughput& rate = machine_.throughput;
    double operations = counts_.step.operations;
    double loads = counts_.step.loads;
    double loop_instructions = 3;
    // The addresses of more rows than this do not stay in general registers.
    constexpr int rows_in_registers = 6;
    if (!tiling_.packs_rows && !has_constant_row_offsets())
      loads += 2 * std::max(tiling_.rows.count - rows_in_registers, 0);
    // Rows that have vectors of their own each advance an address.
    for (size_t read = 0; read < space_.reads.size() && tiling_.form == registers; ++read) {
      if (counts_.step.vector_loads[read] > 0 &&
          (space_.reads[read].loops & tiling_.rows.loops) != 0 && !has_constant_row_offsets())
        loop_instructions += tiling_.rows.count;
    }
    const bool is_slow = is_float(space_.term().scalar()) || tiling_.dot != nullptr;
    double latency = is_slow ? rate.latency * latency_margin : 1;
    if (tiling_.form == sweeps) {
      const double share = static_cast<double>(tiling_.terms) / counts_.sweep_depth;
      loads += 3 * share * tiling_.accumulators();
      loop_instructions *= share;
      // Each of a dot product's terms is loaded from its own row, and they are interleaved.
      if (tiling_.dot != nullptr) operations += loads * tiling_.terms;
    }
    // Independent accumulators are then near enough for the processor to overlap their chains.
    if (tiling_.form == sweeps || tiling_.form == short_rows) latency = 0;
    if (tiling_.form == scalar) latency /= 2;
    const double issue = (operations + loads + loop_instructions) / rate.instructions;
    const double bound = std::max({operations / rate.operations, loads / rate.loads, issue});
    return larger<Number>(shuffle_cycles() + bound, latency) + issue_fraction * issue;
  }

  [[nodiscard]] Number inner_loop_cycles(size_t innermost) const {
    if (tiling_.form == sweeps || tiling_.form == short_rows) return 0;
    if (tiling_.form == unpacked) {
      // Each block adds its tile to the accumulators in memory.
      const auto depth = static_cast<double>(counts_.blocks.depth);
      Number blocks = 1;
      for (size_t read = 0; read < space_.reads.size(); ++read) {
        if (counts_.step.vector_loads[read] == 0) continue;
        const Number& terms = call_.extents[innermost];
        blocks = larger<Number>(blocks,
                                if_at_most(call_.reads[read].footprint, machine_.caches.l2 / 2.0, 1,
                                           if_pages_apart(read, innermost, blocks_of(terms, depth),
                                                          blocks_of(terms, 2 * depth))));
      }
      return blocks * (tile_cycles + 1.5 * tiling_.accumulators());
    }
    // The last vector of terms is masked, which is slow for one that is not contiguous.
    if (tiling_.form != dots) return loop_cycles;
    if (space_.constant_extent(innermost) == int64_t{tiling_.width()} * tiling_.terms) return 0;
    const bool has_blocks = !tiling_.assumes_one_block &&
                            needs_blocks(space_, innermost, lane_block_terms * tiling_.width());
    return shuffle_cycles() + loop_cycles + 0.25 * counts_.step.loads +
           (has_blocks ? tile_cycles + tiling_.rows.count : 0);
  }

  // Starts the accumulators, combines their lanes, evaluates the epilogue and stores the results.
  [[nodiscard]] Number finishing_cycles() const {
    const double epilogue = 1 + counts_.epilogue_operations / machine_.throughput.operations;
    const double outputs = tiling_.rows.count * tiling_.inner.count;
    if (tiling_.form == scalar) return epilogue;
    if (tiling_.form == short_rows) return outputs * 1.5 + epilogue;
    if (tiling_.form == dots) {
      const int together =
          tiling_.inner.loops > tiling_.rows.loops ? tiling_.inner.count : tiling_.rows.count;
      const bool is_joint = together > 1 && std::has_single_bit(static_cast<unsigned>(together));
      return tile_cycles +
             outputs * (tiling_.vectors + (is_joint ? joint_fold_cycles + epilogue / together
                                                    : fold_cycles + epilogue));
    }
    // The channels of a pixel are interleaved and stored together. Other strides are scattered.
    const double contiguous = tiling_.inner.count;
    const Number storing = if_at_most(call_.output.strides[tiling_.along], contiguous,
                                      contiguous - 1, tiling_.lanes * gather_lane_cycles);
    const double spilling = tiling_.rows.count > 1 || tiling_.form == sweeps ? 1.5 : 0.5;
    return (storing + (epilogue + spilling)) * tiling_.accumulators() +
           (tiling_.form == sweeps ? 2 : tile_cycles);
  }

  // At each end of a row, a sweep computes a few elements with a boundary condition one at a time.
  // A tile there loads lane by lane if the processor cannot mask its type.
  [[nodiscard]] Number border_cycles() const {
    double cycles = 0;
    for (size_t position = 0; position < space_.reads.size(); ++position) {
      const AccessPattern& read = space_.reads[position];
      if (tiling_.form == sweeps && read.along[tiling_.along].kind == Kind::bordered)
        cycles += border_row_cycles;
      if ((read.predicated_by & tiling_.columns) != 0 && !machine_.can_mask(read.access.scalar()))
        cycles += 2 * gather_lane_cycles * counts_.step.vector_loads[position] *
                  counts_.step.load_lanes[position];
    }
    if (cycles == 0) return 0;
    return steps_ / blocks_of(size_of(tiling_.columns), tiling_.width()) * cycles;
  }

  // ---- Memory ----

  // Chooses by whether a read's rows along the loop are whole pages apart, and so share cache sets.
  [[nodiscard]] Number if_pages_apart(size_t read, size_t loop, const Number& if_so,
                                      const Number& otherwise) const {
    const Number pitch =
        call_.reads[read].strides[loop] * bytes(space_.reads[read].access.scalar());
    return if_at_most(blocks_of(larger<Number>(pitch, 1), page_bytes) * page_bytes, pitch, if_so,
                      otherwise);
  }

  [[nodiscard]] Number byte_cycles(const Number& working_set) const {
    return lower::byte_cycles(working_set, machine_);
  }

  [[nodiscard]] bool is_packed(size_t read) const {
    return std::ranges::count(counts_.step.packed_reads, read) != 0;
  }

  // Each operand is read once from where it lies, and again for each tile that reuses it, from the
  // cache that holds what is read in between.
  [[nodiscard]] Number traffic_cycles(size_t innermost) const {
    Number cycles = call_.output.footprint * byte_cycles(call_.output.footprint);
    const bool is_outer_product = (tiling_.columns & space_.axes()) != 0;
    for (size_t position = 0; position < space_.reads.size(); ++position) {
      const AccessPattern& read = space_.reads[position];
      if (!space_.reduces(read.loops)) continue;
      const Number& footprint = call_.reads[position].footprint;
      const double size = bytes(read.access.scalar());
      Number first_pass = footprint * byte_cycles(footprint);
      const bool is_vector = (read.loops & tiling_.columns) != 0;
      if (tiling_.form == scalar || (tiling_.form == registers && is_vector)) {
        // Many short runs, far apart.
        const Number run =
            if_at_most(call_.reads[position].strides[innermost] * size,
                       2 * size * tiling_.width() * tiling_.inner.count, 1, unprefetched_slowdown);
        first_pass = first_pass * if_at_most(call_.extents[innermost], 16, 1, run);
      }
      // Several rows stream in a little faster if a step takes more than a cache line of each.
      if (tiling_.form == dots)
        first_pass =
            first_pass *
            (1 + 0.1 * std::min(1.0, cache_line / (size * tiling_.width() * tiling_.terms)));
      if (!is_packed(position)) cycles = cycles + first_pass;
      cycles = cycles + (is_outer_product ? outer_product_rereads(position, is_vector)
                                          : inner_product_rereads(position));
    }
    return cycles;
  }

  [[nodiscard]] Number outer_product_rereads(size_t position, bool is_vector) const {
    const AccessPattern& read = space_.reads[position];
    const double size = bytes(read.access.scalar());
    const Number depth = size_of(read.loops & ~space_.axes());
    if (!is_vector) {
      const double count = (read.loops & tiling_.rows.loops) != 0 ? tiling_.rows.count : 1;
      const Number all_rows = size_of(read.loops & tiling_.rows.loops) * depth * size;
      return steps_ * (count * size * tiling_.terms) * byte_cycles(all_rows);
    }
    const bool has_own_rows = (read.loops & tiling_.rows.loops) != 0;
    const double step_bytes =
        size * tiling_.width() * tiling_.terms * (has_own_rows ? tiling_.rows.count : 1);
    if (tiling_.form == packed) {
      const Number panel = smaller<Number>(depth * (size * tiling_.width()), machine_.caches.l2);
      return steps_ * step_bytes * byte_cycles(panel);
    }
    const LoopSet reusing = space_.axes() & ~read.loops & ~tiling_.inner.loops;
    if (reusing == 0) return 0;
    // Without rows in the tile, all the columns go by before an element is read again. Rows that
    // are not contiguous fill the caches' sets unevenly, and their vectors straddle cache lines.
    // Those that are whole pages apart share a few sets, which overflow at about half their size.
    constexpr double uneven_use = 4;
    const Number row_bytes = if_pages_apart(position, space_.loops.size() - 1, 2.0 * page_bytes,
                                            step_bytes * uneven_use);
    const Number between =
        tiling_.form == unpacked ? smaller<Number>(depth, 32) * step_bytes
        : tiling_.rows.loops == 0
            ? size_of(read.loops & tiling_.columns) * depth * size
            : depth * (read.along[tiling_.along].kind == Kind::blocked ? Number(step_bytes)
                                                                       : row_bytes);
    const Number passes = tiling_.rows.loops != 0 ? tiles_along(tiling_.rows) : size_of(reusing);
    return if_at_most(passes, 1, 0, steps_ * (1.5 * step_bytes) * byte_cycles(between));
  }

  // The tiles along `rows` are the outer loop, and those along `inner` the inner one.
  [[nodiscard]] Number inner_product_rereads(size_t position) const {
    const AccessPattern& read = space_.reads[position];
    const double size = bytes(read.access.scalar());
    const LoopSet reusing = space_.axes() & ~read.loops & ~(only(space_.fused_axes) - 1);
    const auto copies_along = [&](const TileSide& side) {
      return (read.loops & side.loops) != 0 ? side.count : 1;
    };
    const double copies = copies_along(tiling_.rows) * copies_along(tiling_.inner);
    // What the operand has within the innermost loop that reuses it.
    LoopSet within = ~space_.axes();
    Number passes = 1;
    if ((reusing & tiling_.inner.loops) != 0) {
      passes = tiles_along(tiling_.inner);
    } else if ((reusing & tiling_.rows.loops) != 0) {
      passes = tiles_along(tiling_.rows);
      within |= tiling_.inner.loops;
    } else if (reusing != 0) {
      passes = size_of(reusing);
      within |= tiling_.rows.loops | tiling_.inner.loops | ~(std::bit_ceil(reusing + 1) - 1);
    }
    const Number between =
        size_of(read.loops & within) * (size * ((within & space_.axes()) != 0 ? 1 : copies));
    const double step_bytes = copies * size * tiling_.width() * tiling_.terms;
    return if_at_most(passes, 1, 0, steps_ * step_bytes * byte_cycles(between));
  }

  // The vectors that are copied into panels, or into rows. A panel is copied again for each task's
  // rows, and the rows for each task's columns.
  [[nodiscard]] Number packed_vectors(bool is_panel) const {
    const size_t along = is_panel ? tiling_.along : counts_.blocks.loop;
    const LoopSet others =
        ~(is_panel ? tiling_.rows.loops : tiling_.columns) & ~only(along) & ~tiling_.inner.loops;
    const Number copies =
        is_panel ? blocks_of(size_of(tiling_.rows.loops), max_task_rows) / tiling_.terms
                 : blocks_of(size_of(tiling_.columns),
                             static_cast<double>(max_task_panels) * tiling_.width());
    return size_of(others) *
           blocks_of(call_.extents[along], tiling_.lanes * (is_panel ? 1 : tiling_.terms)) * copies;
  }

  // For one vector: it is loaded as it lies, or transposed in registers, or gathered.
  [[nodiscard]] Number copy_cycles_of(size_t position, bool is_panel) const {
    const AccessPattern& read = space_.reads[position];
    const std::vector<Number>& strides = call_.reads[position].strides;
    const size_t along = is_panel ? tiling_.along : counts_.blocks.loop;
    const bool is_fused = is_panel && tiling_.columns != only(along);
    Number irregular = if_at_most(call_.reads[position].footprint, machine_.caches.l2, Number(1),
                                  Number(uncached_gather_slowdown)) *
                       (tiling_.lanes * tiling_.terms * gather_lane_cycles);
    for (size_t across = 0; across < space_.loops.size() && !is_fused; ++across) {
      const LoopSet tile = is_panel ? ~space_.axes() : tiling_.rows.loops;
      if ((tile & only(across)) == 0 || read.along[across].kind != Kind::affine) continue;
      const Number transposing = if_at_most(call_.extents[across], tiling_.lanes / 2.0, irregular,
                                            transposing_copy_cycles);
      irregular = if_at_most(strides[across], 1, transposing, irregular);
    }
    const double extra = (read.predicated_by != 0 ? 2 * mask_cycles : 0) + (is_fused ? 1 : 0);
    if (read.along[along].kind == Kind::indirect) return irregular + extra;
    return if_at_most(strides[along], max_channels,
                      strides[along] * (copy_cycles * (is_panel ? tiling_.terms : 1)), irregular) +
           extra;
  }

  [[nodiscard]] Number packing_cycles() const {
    if (tiling_.form != packed) return 0;
    const double operation_cycles =
        1 / machine_.throughput.operations + issue_fraction / machine_.throughput.instructions;
    Number for_panels = copy_cycles / 2 + counts_.step.panel_operations * operation_cycles;
    Number for_rows = counts_.step.row_operations * operation_cycles;
    Number waiting = 0;
    for (const size_t position : counts_.step.packed_reads) {
      const bool is_panel = (space_.reads[position].loops & tiling_.columns) != 0;
      Number& each = is_panel ? for_panels : for_rows;
      each = each + copy_cycles_of(position, is_panel);
      waiting =
          waiting + call_.reads[position].footprint * byte_cycles(call_.reads[position].footprint);
    }
    return packed_vectors(true) * for_panels + packed_vectors(false) * for_rows + waiting;
  }

  const IterationSpace& space_;
  const Tiling& tiling_;
  const TilingCounts& counts_;
  const CallSizes<Number>& call_;
  const Capabilities& machine_;
  Number tiles_ = 0;
  Number steps_ = 0;
};

// `value_of` gives the Number for an index that is known on entry.
template <class Number, class Evaluate>
CallSizes<Number> sizes_of(const IterationSpace& space, const Evaluate& value_of) {
  CallSizes<Number> sizes;
  for (const Expr& extent : space.typical_extents) sizes.extents.push_back(value_of(extent));
  const auto operand = [&](const AccessPattern& pattern) {
    typename CallSizes<Number>::Operand own = {
        .footprint = static_cast<double>(bytes(pattern.access.scalar()))};
    Number whole = own.footprint;
    bool may_overlap = false;
    for (size_t loop = 0; loop < space.loops.size(); ++loop) {
      const Number stride = value_of(pattern.along[loop].stride);
      own.strides.push_back(larger<Number>(stride, stride * -1));
      if ((pattern.loops & only(loop)) != 0) own.footprint = own.footprint * sizes.extents[loop];
    }
    for (size_t axis = 0; axis < pattern.access->buffer->rank(); ++axis) {
      whole = whole * value_of(pattern.access->buffer->shape[axis]);
      may_overlap = may_overlap || pattern.access[axis].op() != Op::variable;
    }
    // Windows read each element several times.
    if (may_overlap) own.footprint = smaller(own.footprint, whole);
    return own;
  };
  for (const AccessPattern& read : space.reads) sizes.reads.push_back(operand(read));
  sizes.output = operand(space.output);
  return sizes;
}

}  // namespace

CostModel::CostModel(const IterationSpace& space, const std::vector<SampleCall>& calls,
                     const Capabilities& capabilities)
    : space_(space), capabilities_(capabilities) {
  for (const SampleCall& call : calls) calls_.push_back(sizes_of<double>(space, call));
}

std::vector<double> CostModel::cycles_of(const Tiling& tiling) const {
  if (!space_.has_reduction()) return elementwise_cycles(space_, tiling, calls_, capabilities_);
  const TilingCounts counts = counts_of(space_, tiling, capabilities_);
  std::vector<double> cycles;
  cycles.reserve(calls_.size());
  for (const CallSizes<double>& call : calls_)
    cycles.push_back(Estimate<double>(space_, tiling, counts, call, capabilities_).cycles());
  return cycles;
}

Expr CostModel::formula_for(const Tiling& tiling) const {
  const auto sizes = sizes_of<Formula>(space_, [](const Expr& expr) { return Formula(expr); });
  const TilingCounts counts = counts_of(space_, tiling, capabilities_);
  return Estimate<Formula>(space_, tiling, counts, sizes, capabilities_).cycles().expr();
}

double CostModel::code_size_of(const Tiling& tiling) const {
  if (!space_.has_reduction()) return elementwise_code_size(space_, tiling, capabilities_);
  constexpr double outer_loop_instructions = 700;
  constexpr double copy_instructions = 200;
  constexpr double stride_test_instructions = 40;
  const TilingCounts counts = counts_of(space_, tiling, capabilities_);
  double step = counts.step.operations + counts.step.loads;
  for (size_t read = 0; read < space_.reads.size() && !tiling.assumes_strides; ++read) {
    if (!is_integer(space_.reads[read].along[tiling.along].stride, 1))
      step += counts.step.vector_loads[read] * stride_test_instructions;
  }
  // There is one copy for whole tiles, and one for the edges.
  return (tiling.form == scalar ? 0.2 : 1) * outer_loop_instructions +
         2 * step * counts.sweep_depth + tiling.vectors * counts.epilogue_operations +
         static_cast<double>(counts.step.packed_reads.size()) * copy_instructions;
}

}  // namespace stridegen::lower
