// The cost model for a stage without a reduction. As for reductions, it counts the instructions of
// one step of the inner loop, and weighs them against the traffic to the caches.
#include <algorithm>
#include <bit>
#include <cmath>

#include "lower/autoschedule/tiler/access_costs.h"
#include "lower/autoschedule/tiler/elementwise.h"
#include "lower/schedule/writer.h"

namespace stridegen::lower {
namespace {

using enum Tiling::Form;
using Kind = Movement::Kind;

// Cycles, fitted on AMD's Zen 3.
constexpr double pixel_cycles = 1.5;           // copying one pixel by itself
constexpr double tail_register_cycles = 4;     // each register of a row's last, partial step
constexpr double scalar_operation_cycles = 2;  // of a row's own work, which little overlaps with
constexpr double spill_cycles = 1;             // storing a vector and loading it again
// Tiles of hoisted parts take room in L1 and shorten the rows, which costs this factor.
constexpr double tile_slowdown = 1.03;
// The registers that the operands and temporaries of one operation take.
constexpr double working_registers = 4;

// The instructions of one step, which computes `rows.count` rows of `width()` elements.
struct StepCounts {
  double operations = 0;
  double loads = 0;
  double stores = 0;
  double spills = 0;
  double longest_chain = 0;          // of dependent operations
  double row_operations = 0;         // those that are the same all along a row
  std::vector<double> vector_loads;  // for each read
  double streams = 0;                // rows of memory that the step reads
  // For the tiles of hoisted parts: the same for each step's columns, and for each row.
  double hoisted_operations = 0;
  double hoisted_row_operations = 0;
  std::vector<double> hoisted_loads;
};

class StepCounter {
 public:
  StepCounter(const IterationSpace& space, const Tiling& tiling, const Capabilities& capabilities)
      : space_(space),
        tiling_(tiling),
        capabilities_(capabilities),
        natural_(natural_lanes(space.stage, capabilities)) {}

  StepCounts run() {
    counts_.vector_loads.resize(space_.reads.size());
    counts_.hoisted_loads.resize(space_.reads.size());
    const Exprs hoisted = tiling_.form == packed ? parts_to_hoist(space_, tiling_) : Exprs();
    // For each node that the loop evaluates, the longest chain from it to the store.
    std::vector<double> chains(space_.nodes.size(), -1);
    chains.back() = 0;
    for (size_t i = space_.nodes.size(); i-- > 0;) {
      const TermNode& node = space_.nodes[i];
      const bool is_hoisted = chains[i] < 0 || is_among(node.expr, hoisted);
      if (is_hoisted) {
        if (chains[i] >= 0 && (node.loops & tiling_.columns) != 0)
          counts_.loads += registers_of(node.loops);
        count_hoisted(node);
        continue;
      }
      count_in_loop(node);
      const double chain = chains[i] + ((node.loops & tiling_.columns) != 0 ? cost_of(node) : 0);
      counts_.longest_chain = std::max(counts_.longest_chain, chain);
      for (const size_t operand : node.operands) chains[operand] = std::max(chains[operand], chain);
    }
    counts_.streams = streams_of(space_, tiling_);
    counts_.stores = registers_of(space_.output.loops) * tiling_.rows.count;
    // Values that do not stay in registers from one row to the next are loaded again.
    const double room = capabilities_.vector_registers - working_registers;
    counts_.loads += std::max(shared_registers_ - room, 0.0) * tiling_.rows.count;
    // The vectors of a step are interleaved, so each adds its own live values. A gather's latency
    // hides their spills.
    const bool gathers = std::ranges::any_of(space_.reads, [&](const AccessPattern& read) {
      return read.along[tiling_.along].kind == Kind::indirect;
    });
    const double excess = gathers ? 0 : peak_registers(chains) - capabilities_.vector_registers;
    counts_.spills = std::max(excess, 0.0) * tiling_.rows.count;
    return counts_;
  }

 private:
  static double cost_of(const TermNode& node) {
    const bool is_free = node.read || node.expr.scalar() == Scalar::index;
    return is_free ? 0 : info_of(node.expr.op()).cost;
  }

  [[nodiscard]] double registers_of(LoopSet loops) const {
    const int channels = (loops & tiling_.inner.loops) != 0 ? tiling_.inner.count : 1;
    return blocks_of(tiling_.width() * channels, natural_);
  }

  // The register pressure of one row: the most vectors that are live at once, if the nodes are
  // evaluated in their order. Those with a negative chain are not evaluated in the loop.
  [[nodiscard]] double peak_registers(const std::vector<double>& chains) const {
    std::vector<bool> is_live(space_.nodes.size());
    double live = 0;
    double peak = 0;
    for (size_t i = space_.nodes.size(); i-- > 0;) {
      if (chains[i] < 0) continue;
      if (is_live[i]) live -= registers_of(space_.nodes[i].loops);
      for (const size_t operand : space_.nodes[i].operands) {
        const TermNode& used = space_.nodes[operand];
        if (is_live[operand] || chains[operand] < 0 || (used.loops & tiling_.columns) == 0 ||
            used.expr.scalar() == Scalar::index)
          continue;
        is_live[operand] = true;
        live += registers_of(used.loops);
      }
      peak = std::max(peak, live);
    }
    return peak;
  }

  void count_in_loop(const TermNode& node) {
    const bool is_shared = (node.reused & tiling_.rows.loops) != 0;
    const double rows = is_shared ? 1 : tiling_.rows.count;
    if ((node.loops & tiling_.columns) == 0) {
      if ((node.loops & ~tiling_.inner.loops) != 0) counts_.row_operations += rows * cost_of(node);
      return;
    }
    const double registers = registers_of(node.loops);
    counts_.operations += rows * registers * cost_of(node);
    if (!node.read) return;
    counts_.loads += rows * registers;
    counts_.vector_loads[*node.read] = rows * registers;

    if (is_shared && tiling_.rows.count > 1) shared_registers_ += registers;
    // The fields of wide records take a register each until they have been shuffled.
    const Wide step = as_integer(space_.reads[*node.read].along[tiling_.along].stride).value_or(0);
    if (step > 1 && step <= max_channels && bytes(node.expr.scalar()) >= 4)
      shared_registers_ += registers * static_cast<double>(step) / 2;
  }

  void count_hoisted(const TermNode& node) {
    if ((node.loops & tiling_.columns) == 0) {
      counts_.hoisted_row_operations += (1 + cost_of(node)) / natural_;
      return;
    }
    counts_.hoisted_operations += registers_of(node.loops) * (1 + cost_of(node));
    if (node.read) counts_.hoisted_loads[*node.read] = registers_of(node.loops);
  }

  const IterationSpace& space_;
  const Tiling& tiling_;
  const Capabilities& capabilities_;
  int natural_;
  double shared_registers_ = 0;
  StepCounts counts_;
};

class Estimate {
 public:
  Estimate(const IterationSpace& space, const Tiling& tiling, const Capabilities& capabilities)
      : space_(space),
        tiling_(tiling),
        machine_(capabilities),
        counts_(StepCounter(space, tiling, capabilities).run()),
        task_(task_shape(space, tiling, capabilities)),
        lanes_(std::min(natural_lanes(space.stage, capabilities),
                        tiling.width() * tiling.inner.count)) {
    for (const AccessPattern& read : space.reads)
      is_scaled_.push_back(is_scaled(read.access, space.loops[tiling.along].var));
  }

  [[nodiscard]] double cycles(const CallSizes<double>& call) const {
    const double columns = call.extents[tiling_.along];
    double rows = 1;
    double batch = 1;
    for (size_t axis = 0; axis < call.extents.size(); ++axis) {
      if (((tiling_.columns | tiling_.inner.loops) & only(axis)) == 0)
        ((tiling_.rows.loops & only(axis)) != 0 ? rows : batch) *= call.extents[axis];
    }
    const double steps = std::floor(columns / tiling_.width());
    const double tail = blocks_of(columns - steps * tiling_.width(), tiling_.lanes);
    const double row_cycles = (steps + tail / tiling_.vectors) * step_cycles(call) +
                              tail * tail_register_cycles * tiling_.rows.count + loop_cycles +
                              counts_.row_operations * scalar_operation_cycles;
    const double all_rows = batch * blocks_of(rows, tiling_.rows.count);
    const double hoisting = blocks_of(rows, static_cast<double>(task_.rows)) *
                                blocks_of(columns, tiling_.width()) *
                                (counts_.hoisted_operations / machine_.throughput.operations +
                                 shuffle_cycles(counts_.hoisted_loads, call)) +
                            rows * counts_.hoisted_row_operations;
    return overlapped(all_rows * row_cycles + batch * hoisting, traffic_cycles(call, all_rows)) *
           (counts_.hoisted_operations > 0 ? tile_slowdown : 1);
  }

  // There is one copy for whole steps, and one for the edges.
  [[nodiscard]] double code_size() const {
    return 2 * (counts_.operations + counts_.loads + counts_.stores) + counts_.hoisted_operations;
  }

 private:
  // In elements of a channel, where the vector holds a pixel's channels too.
  [[nodiscard]] double stride_in_vector(const AccessPattern& access,
                                        const std::vector<double>& strides) const {
    return strides[tiling_.along] /
           ((access.loops & tiling_.inner.loops) != 0 ? tiling_.inner.count : 1);
  }

  [[nodiscard]] bool shares_records(const AccessPattern& access) const {
    return tiling_.rows.count > 1 &&
           has_fields_along(access, std::countr_zero(tiling_.rows.loops), tiling_.along);
  }

  [[nodiscard]] double shuffle_cycles(const std::vector<double>& registers,
                                      const CallSizes<double>& call) const {
    double cycles = 0;
    for (size_t position = 0; position < space_.reads.size(); ++position) {
      const AccessPattern& read = space_.reads[position];
      double each = stride_cycles(stride_in_vector(read, call.reads[position].strides), lanes_);
      const Movement& movement = read.along[tiling_.along];
      // Only a vector along one loop can test its stride at run time.
      if (movement.kind == Kind::indirect ||
          (tiling_.has_channels_in_lanes && !as_integer(movement.stride)))
        each = lanes_ * gather_lane_cycles;
      if (is_scaled_[position]) each = lanes_ * gather_lane_cycles + index_division_cycles;
      if (tiling_.form == transposed) each = std::min(each, transposing_copy_cycles);
      cycles += registers[position] * each / (shares_records(read) ? tiling_.rows.count : 1);
    }
    return cycles;
  }

  [[nodiscard]] double step_cycles(const CallSizes<double>& call) const {
    if (tiling_.form == scalar) return pixel_cycles;
    constexpr double loop_instructions = 3;
    const Throughput& rate = machine_.throughput;
    const double loads = counts_.loads + std::max(counts_.streams - max_streams, 0.0);
    const double issue =
        (counts_.operations + loads + counts_.stores + loop_instructions) / rate.instructions;
    const double bound =
        std::max({counts_.operations / rate.operations, loads / rate.loads, counts_.stores, issue});
    // Stores with a stride are not shuffled together.
    const bool scatters = stride_in_vector(space_.output, call.output.strides) > 1;
    return bound + issue_fraction * (issue + counts_.longest_chain) +
           counts_.spills * spill_cycles + shuffle_cycles(counts_.vector_loads, call) +
           (scatters ? counts_.stores * lanes_ * gather_lane_cycles : 0);
  }

  // Each operand comes once from where it lies. A row that is read again comes from L1 or L2, and
  // so does the rest of a cache line that a strided load has touched.
  [[nodiscard]] double traffic_cycles(const CallSizes<double>& call, double all_rows) const {
    const double columns = call.extents[tiling_.along];
    const double run = std::min(columns, static_cast<double>(task_.columns));
    double first_pass = call.output.footprint * byte_cycles(call.output.footprint, machine_);
    double row_bytes = 0;  // for each column
    std::vector<Buffer> seen;
    for (size_t position = 0; position < space_.reads.size(); ++position) {
      const AccessPattern& read = space_.reads[position];
      const CallSizes<double>::Operand& sizes = call.reads[position];
      if (std::ranges::count(seen, read.access->buffer) == 0)
        first_pass += sizes.footprint * byte_cycles(sizes.footprint, machine_);
      seen.push_back(read.access->buffer);
      const double size = bytes(read.access.scalar());
      if (counts_.vector_loads[position] > 0) {
        const double touched =
            std::clamp<double>(sizes.strides[tiling_.along] * size, size, cache_line);
        row_bytes = std::max(row_bytes, tiling_.form == transposed ? size : touched);
      }
    }
    first_pass *= run < columns / 4 ? unprefetched_slowdown : 1;

    row_bytes *= counts_.streams;
    return std::max(first_pass, all_rows * columns * row_bytes *
                                    std::min(byte_cycles(run * row_bytes, machine_),
                                             1 / machine_.throughput.l2_bytes));
  }

  const IterationSpace& space_;
  const Tiling& tiling_;
  const Capabilities& machine_;
  StepCounts counts_;
  TaskShape task_;
  double lanes_;                 // in one register
  std::vector<bool> is_scaled_;  // for each read
};

}  // namespace

std::vector<double> elementwise_cycles(const IterationSpace& space, const Tiling& tiling,
                                       const std::vector<CallSizes<double>>& calls,
                                       const Capabilities& capabilities) {
  const Estimate estimate(space, tiling, capabilities);
  std::vector<double> cycles;
  cycles.reserve(calls.size());
  for (const CallSizes<double>& call : calls) cycles.push_back(estimate.cycles(call));
  return cycles;
}

double elementwise_code_size(const IterationSpace& space, const Tiling& tiling,
                             const Capabilities& capabilities) {
  return Estimate(space, tiling, capabilities).code_size();
}

}  // namespace stridegen::lower
