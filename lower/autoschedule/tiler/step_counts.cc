#include "lower/autoschedule/tiler/step_counts.h"

#include <algorithm>

#include "lower/autoschedule/tiler/access_costs.h"

namespace stridegen::lower {
namespace {

using enum Tiling::Form;

class StepCounter {
 public:
  StepCounter(const IterationSpace& space, const Tiling& tiling, const Capabilities& capabilities)
      : space_(space), tiling_(tiling), capabilities_(capabilities), uses_(space.nodes.size()) {}

  StepCounts run() {
    counts_.vector_loads.resize(space_.reads.size());
    counts_.load_lanes.resize(space_.reads.size());
    std::vector<size_t> packed_parts;
    if (tiling_.form == packed)
      packed_parts = space_.invariant_parts(tiling_.columns, tiling_.rows.loops);
    if (tiling_.packs_rows) {
      for (const size_t part : space_.invariant_parts(tiling_.rows.loops, tiling_.columns))
        packed_parts.push_back(part);
    }
    uses_.back() = Use::in_loop;
    for (size_t i = space_.nodes.size(); i-- > 0;) {
      const TermNode& node = space_.nodes[i];
      if (uses_[i] == Use::none || !space_.reduces(node.loops)) continue;
      if (std::ranges::count(packed_parts, i) != 0) {
        counts_.loads += copies_of(node.loops);
        uses_[i] = Use::in_copy;
      }
      uses_[i] == Use::in_loop ? count_in_loop(node) : count_in_copy(node);
      for (const size_t operand : node.operands)
        uses_[operand] = std::max(uses_[operand], uses_[i]);
    }
    counts_.operations += tiling_.accumulators() * accumulation_cost();
    return counts_;
  }

 private:
  enum class Use : uint8_t { none, in_copy, in_loop };

  // How often a step evaluates something that depends on these loops.
  [[nodiscard]] double copies_of(LoopSet loops) const {
    const bool is_vector = (loops & tiling_.columns) != 0;
    const bool has_inner = (loops & tiling_.inner.loops) != 0;
    return (is_vector ? tiling_.vectors : 1) *
           ((loops & tiling_.rows.loops) != 0 ? tiling_.rows.count : 1) *
           (has_inner && (is_vector || !tiling_.has_channels_in_lanes) ? tiling_.inner.count : 1) *
           (tiling_.dot == nullptr ? tiling_.terms : 1);
  }

  // The share of those that a node takes whose type is narrower than the accumulators'.
  [[nodiscard]] double narrowing_of(const TermNode& node) const {
    if (tiling_.terms > 1 || tiling_.dot != nullptr || (node.loops & tiling_.columns) == 0 ||
        !is_integer(node.expr.scalar()))
      return 1;
    return std::min(1.0, blocks_of(tiling_.width(), capabilities_.lanes_of(node.expr.scalar())) /
                             tiling_.vectors);
  }

  // Whether one instruction both multiplies the term's factors and accumulates.
  [[nodiscard]] bool fuses_product() const {
    return space_.reducer == Reducer::sum && space_.term().op() == Op::mul &&
           capabilities_.has_fma && is_float(space_.term().scalar());
  }

  [[nodiscard]] double accumulation_cost() const {
    if (tiling_.dot != nullptr) return tiling_.dot->cost;
    const bool passes_nan = is_float(space_.term().scalar()) &&
                            (space_.reducer == Reducer::max || space_.reducer == Reducer::min);
    return (passes_nan ? 3 : 1) * tiling_.terms;
  }

  // A subscript is divided by a run-time value one lane at a time.
  [[nodiscard]] double division_operations(const AccessPattern& read, bool is_vector) const {
    return read.divisions * index_division_cycles * capabilities_.throughput.operations *
           (is_vector ? tiling_.lanes : 1);
  }

  // Whether a filter's taps move the vector by single elements, so that it has every alignment.
  [[nodiscard]] bool slides_along_vector(const AccessPattern& read) const {
    const auto has_unit_stride = [](const Movement& each) { return is_integer(each.stride, 1); };
    return has_unit_stride(read.along[tiling_.along]) &&
           std::ranges::any_of(std::span(read.along).subspan(space_.rank()), has_unit_stride);
  }

  void count_in_loop(const TermNode& node) {
    const double copies = copies_of(node.loops) * narrowing_of(node);
    const Op op = node.expr.op();
    if (node.read) {
      counts_.loads += copies;
      const AccessPattern& read = space_.reads[*node.read];
      if (tiling_.form != scalar && (read.loops & tiling_.columns) != 0)
        counts_.vector_loads[*node.read] = copies;
      // A vector that straddles two cache lines takes two loads. That shows only where each row of
      // the tile has vectors of its own.
      if (tiling_.form == registers && (read.loops & tiling_.rows.loops) != 0 &&
          slides_along_vector(read))
        counts_.loads += copies * tiling_.lanes * bytes(node.expr.scalar()) / cache_line;
      counts_.load_lanes[*node.read] =
          tiling_.lanes * (tiling_.dot != nullptr ? tiling_.terms : 1) / narrowing_of(node);
      counts_.operations +=
          copies *
          division_operations(read, tiling_.form != scalar && (read.loops & tiling_.columns) != 0);
      if (space_.reduces(read.predicated_by)) counts_.operations += 2 * copies;
    } else if (!node.expr->reads_memory || node.expr.scalar() == Scalar::index) {
      // Unrolling the terms that share an element makes constants of their shifts.
      counts_.operations += tiling_.terms > 1 ? 0 : copies;
    } else if (tiling_.dot != nullptr ? op != Op::cast && op != Op::mul && op != Op::abs_diff
                                      : node.expr != space_.term() || !fuses_product()) {
      counts_.operations += copies * info_of(op).cost;
    }
  }

  void count_in_copy(const TermNode& node) {
    if (node.read) counts_.packed_reads.push_back(*node.read);
    double& operations =
        (node.loops & tiling_.columns) != 0 ? counts_.panel_operations : counts_.row_operations;
    operations += node.read ? division_operations(space_.reads[*node.read], true)
                            : info_of(node.expr.op()).cost;
  }

  const IterationSpace& space_;
  const Tiling& tiling_;
  const Capabilities& capabilities_;
  std::vector<Use> uses_;
  StepCounts counts_;
};

}  // namespace

StepCounts count_step(const IterationSpace& space, const Tiling& tiling,
                      const Capabilities& capabilities) {
  return StepCounter(space, tiling, capabilities).run();
}

}  // namespace stridegen::lower
