// Lists the tilings of a stage without a reduction: each axis that vectors may run along, with each
// axis whose rows could share work.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/tiler/elementwise.h"
#include "lower/hoistable_parts.h"

namespace stridegen::lower {
namespace {

using enum Tiling::Form;

// A body that costs more is not repeated for several rows.
constexpr int64_t max_jammed_cost = 160;
// Each hoisted part takes a pointer and a share of L1.
constexpr size_t max_hoisted_parts = 8;

class Enumerator {
 public:
  Enumerator(const IterationSpace& space, const Capabilities& capabilities, Placement placement)
      : space_(space),
        stage_(space.stage),
        capabilities_(capabilities),
        placement_(placement),
        last_(space.rank() - 1),
        natural_(natural_lanes(stage_, capabilities)) {}

  std::vector<Tiling> run() {
    if (const int pixels = pixel_lanes(stage_, space_.facts, capabilities_); pixels > 0) {
      add_tiles({.form = registers,
                 .along = last_ - 1,
                 .columns = only(last_ - 1),
                 .lanes = pixels,
                 .inner = {only(last_), static_cast<int>(space_.constant_extent(last_))},
                 .has_channels_in_lanes = true});
    } else {
      for (size_t axis = space_.rank(); axis-- > 0;) {
        if (may_vectorize(axis)) add_vectors(axis);
      }
    }
    if (placement_ != Placement::fallback && space_.fused_axes == 0) add_single_pixels(found_[0]);
    if (placement_ == Placement::alone) add_transposes();
    return found_;
  }

 private:
  // The last axis, the one before it if the last is short, and any along which the output is
  // contiguous. An image is written a whole texel at a time.
  [[nodiscard]] bool may_vectorize(size_t axis) const {
    if (axis == last_) return true;
    if (stage_.target->channels > 1 || space_.bounding != 0 || axis < space_.fused_axes ||
        space_.constant_extent(axis) <= max_channels)
      return false;
    const Movement& output = space_.output.along[axis];
    return (axis + 1 == last_ && space_.constant_extent(last_) <= max_channels) ||
           (output.kind == Movement::Kind::affine && is_integer(output.stride, 1));
  }

  void add_vectors(size_t axis) {
    constexpr int max_registers_in_row = 4;
    constexpr int max_fallback_lanes = 32;
    Tiling tiling = {.form = registers, .along = axis, .columns = only(axis), .lanes = natural_};
    if (space_.constant_extent(axis) <= int64_t{max_registers_in_row} * natural_) {
      tiling.lanes = static_cast<int>(std::max<int64_t>(space_.constant_extent(axis), 1));
      return add_tiles(tiling);
    }
    int most = elementwise_lanes(stage_, capabilities_);
    if (placement_ == Placement::fallback) most = std::min(most, max_fallback_lanes);
    for (tiling.vectors = std::max(most / natural_, 1); tiling.vectors > 0; tiling.vectors /= 2)
      add_tiles(tiling);
  }

  void add_tiles(Tiling tiling) {
    found_.push_back(tiling);
    if (space_.bounding != 0) return;
    for (size_t axis = space_.rank(); axis-- > space_.fused_axes;) {
      if (((tiling.columns | tiling.inner.loops) & only(axis)) != 0 ||
          space_.constant_extent(axis) < 2)
        continue;
      for (const int count : jammed_counts(tiling, axis)) {
        tiling.rows = {only(axis), count};
        found_.push_back(tiling);
      }
      tiling.rows = {only(axis), 1};
      if (placement_ == Placement::fallback || stage_.target->channels > 1) continue;
      const size_t parts = parts_to_hoist(space_, tiling).size();
      if (parts > 0 && parts <= max_hoisted_parts) found_.emplace_back(tiling).form = packed;
    }
  }

  // The numbers of rows along this axis that are worth computing together.
  [[nodiscard]] std::vector<int> jammed_counts(const Tiling& tiling, size_t axis) const {
    if (tiling.has_channels_in_lanes) return {};
    const int64_t extent = space_.constant_extent(axis);
    const auto holds_fields = [&](const AccessPattern& each) {
      return has_fields_along(each, axis, tiling.along);
    };
    if (extent <= max_channels && std::ranges::any_of(space_.reads, holds_fields))
      return {static_cast<int>(extent)};
    // Sharing one or two invariant loads gains less than writing several rows at once loses.
    constexpr int min_invariant_loads = 3;
    int shared = 0;
    for (const TermNode& node : space_.nodes) {
      if (node.read && (node.loops & tiling.columns) != 0 && (node.reused & only(axis)) != 0)
        shared += (node.loops & only(axis)) != 0 ? min_invariant_loads : 1;
    }
    if (shared < min_invariant_loads || placement_ == Placement::fallback || tiling.vectors > 2 ||
        cost_of(stage_.value) > max_jammed_cost)
      return {};
    const bool has_room = capabilities_.vector_registers >= 32 && cost_of(stage_.value) <= 64;
    std::vector<int> counts = {2};
    // With all of a short axis in the tile, its subscripts and its entries of tables are constants.
    constexpr int max_whole_rows = 12;
    if (extent > 4 && extent <= max_whole_rows &&
        extent * cost_of(stage_.value) <= 4 * max_jammed_cost)
      counts.push_back(static_cast<int>(extent));
    for (int count = 3; count <= (has_room ? 8 : 4); ++count) {
      Tiling taller = tiling;
      taller.rows = {only(axis), count};
      if ((count % 4 == 0 || extent == 3) && count <= extent &&
          streams_of(space_, taller) <= max_streams)
        counts.push_back(count);
    }
    return counts;
  }

  // For a copy of elements that are scattered along its rows, as in rotating a picture or resizing
  // it by the nearest neighbour. Gathering a vector may then only add work.
  void add_single_pixels(Tiling tiling) {
    if (space_.reads.size() != 1 || stage_.value != space_.reads[0].access || tiling.along == 0)
      return;
    const AccessPattern& read = space_.reads[0];
    const bool suits = tiling.has_channels_in_lanes
                           ? tiling.inner.count <= max_channels &&
                                 read.along[last_].kind == Movement::Kind::affine &&
                                 is_integer(read.along[last_].stride, 1)
                           : is_scaled(read.access, space_.loops[last_].var);
    tiling.form = scalar;
    tiling.lanes = tiling.vectors = 1;
    if (suits) found_.push_back(tiling);
  }

  void add_transposes() {
    constexpr size_t max_inputs = 4;
    if (space_.constant_extent(last_) < natural_ || stage_.value->has_reduction ||
        space_.bounding != 0 || space_.reads.size() > max_inputs)
      return;
    const int side = transpose_side(stage_.target->element, capabilities_);
    const Facts inside = space_.facts.with(space_.loops);
    for (size_t across = last_; across-- > 0;) {
      const auto is_contiguous = [&](const AccessPattern& read) {
        return stride_of(read.access, space_.loops[across].var, inside, side) == Expr(1);
      };
      if (std::ranges::any_of(space_.reads, is_contiguous) &&
          !inputs_to_transpose(stage_, across, inside, side).empty()) {
        found_.push_back({.form = transposed,
                          .along = last_,
                          .columns = only(last_),
                          .lanes = side,
                          .rows = {only(across), side}});
      }
    }
  }

  const IterationSpace& space_;
  const Stage& stage_;
  const Capabilities& capabilities_;
  Placement placement_;
  size_t last_;
  int natural_;
  std::vector<Tiling> found_;
};

}  // namespace

int streams_of(const IterationSpace& space, const Tiling& tiling) {
  int streams = 0;
  for (const TermNode& node : space.nodes) {
    if (node.read && (node.loops & tiling.columns) != 0 && (node.reused & tiling.columns) == 0)
      streams += (node.reused & tiling.rows.loops) != 0 ? 1 : tiling.rows.count;
  }
  return streams;
}

Exprs parts_to_hoist(const IterationSpace& space, const Tiling& tiling) {
  const bool is_one_vector = space.constant_extent(tiling.along) == tiling.width();
  if (is_one_vector) return {};  // LLVM keeps such a row's invariants in registers
  return hoistable_parts(space.stage,
                         variables_of(space.ranges_in(tiling.rows.loops | tiling.columns)),
                         space.loops[tiling.along].var, space.facts);
}

TaskShape task_shape(const IterationSpace& space, const Tiling& tiling,
                     const Capabilities& capabilities) {
  constexpr TaskShape usual = {32, 1 << 13};
  const int64_t width = tiling.width();
  int64_t column_bytes = 0;
  for (const Expr& part : tiling.form == packed ? parts_to_hoist(space, tiling) : Exprs()) {
    if (contains(part, space.loops[tiling.along].var))
      column_bytes += int64_t{bytes(part.scalar())} * tiling.inner.count;
  }
  if (tiling.form == packed && capabilities.has_test_sizes()) return {3, 2 * width};
  if (column_bytes == 0) return {usual.rows, usual.columns / width * width};
  // The tiles take a third of L1, and many rows read them.
  const int64_t columns = std::min(capabilities.caches.l1 / 3 / column_bytes, usual.columns);
  return {2 * usual.rows, std::max<int64_t>(columns / width, 1) * width};
}

std::vector<Tiling> elementwise_tilings(const IterationSpace& space,
                                        const Capabilities& capabilities, Placement placement) {
  return Enumerator(space, capabilities, placement).run();
}

}  // namespace stridegen::lower
