#include "lower/autoschedule/footprints.h"

#include <algorithm>
#include <numeric>

#include "tir/arith/simplify.h"
#include "tir/arith/uniform_bound.h"

namespace stridegen::lower {
namespace {

// The least common multiple of the small constants that the stage divides one of its axes by, if
// vectors run along that axis.
int64_t period_along(const Stage& stage, size_t position) {
  constexpr int64_t max_period = 64;
  const size_t inner_axes = stage.axes.size() - position - 1;
  int64_t period = 1;
  if (inner_axes > (has_channels(stage.axes.back().extent) ? 1 : 0)) return period;
  walk(stage.value, [&](const Expr& node) {
    const bool divides = (node.op() == Op::div || node.op() == Op::mod) &&
                         node.type() == Scalar::index &&
                         contains(node[0], stage.axes[position].var);
    const Wide divisor = divides ? as_integer(node[1]).value_or(1) : 1;
    if (divisor > 1 && divisor <= max_period &&
        std::lcm(period, static_cast<int64_t>(divisor)) <= max_period)
      period = std::lcm(period, static_cast<int64_t>(divisor));
    return true;
  });
  return period;
}

// Follows one axis of the last stage back through the loads of its producers.
class AxisTracer {
 public:
  AxisTracer(std::span<const Stage> stages, const std::vector<bool>& is_kept, const Facts& facts)
      : stages_(stages), is_kept_(is_kept), outside_(facts) {
    axis_.footprints.resize(stages.size());
  }

  std::optional<TileableAxis> run(size_t position) {
    axis_.footprints.back().position = position;
    for (size_t stage = stages_.size() - 1; stage-- > 0;) {
      if (!find_position(stage)) return std::nullopt;
    }
    axis_.extent = range_of(stages_.size() - 1).extent;
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      const auto excess = as_integer(simplify(range_of(stage).extent - axis_.extent, outside_));
      axis_.is_pointwise = axis_.is_pointwise && excess == 0;
      if (!is_divided(stage)) continue;
      if (!excess) return std::nullopt;
      if (*excess > 0) axis_.extent = range_of(stage).extent;
    }
    facts_ = outside_.with_range(axis_.start, 0, axis_.extent).with(lt(0, axis_.length));
    for (size_t stage = stages_.size(); stage-- > 0;) {
      if (!find_footprint(stage)) return std::nullopt;
    }
    return axis_;
  }

 private:
  [[nodiscard]] const Range& range_of(size_t stage) const {
    return stages_[stage].axes[axis_.footprints[stage].position];
  }

  [[nodiscard]] bool scans_along_axis(size_t stage) const {
    return is_among(range_of(stage).var, stages_[stage].ordered) && !stages_[stage].may_restart;
  }

  // Whether each tile computes exactly its own part of the stage.
  [[nodiscard]] bool is_divided(size_t stage) const {
    return is_kept_[stage] || scans_along_axis(stage);
  }

  [[nodiscard]] Exprs loads_from(size_t producer, size_t reader) const {
    Exprs loads = loads_of(stages_[reader]);
    std::erase_if(loads,
                  [&](const Expr& each) { return each->buffer != stages_[producer].target; });
    return loads;
  }

  // The producer's axis is the first whose subscripts all move with the readers' own. An output
  // that no other stage reads must be laid out like the last one.
  bool find_position(size_t producer) {
    const size_t rank = stages_[producer].axes.size();
    std::vector<bool> moves(rank, true);
    bool is_read = false;
    for (size_t reader = producer + 1; reader < stages_.size(); ++reader) {
      for (const Expr& access : loads_from(producer, reader)) {
        is_read = true;
        for (size_t axis = 0; axis < rank; ++axis) {
          moves[axis] = moves[axis] && !access[axis]->reads_memory &&
                        contains(access[axis], range_of(reader).var);
        }
      }
    }
    size_t& position = axis_.footprints[producer].position;
    position =
        is_read ? std::ranges::find(moves, true) - moves.begin() : axis_.footprints.back().position;
    return is_read ? position < rank : is_kept_[producer] && rank == stages_.back().axes.size();
  }

  // Widens `needed` to hold what the reader's part of the tile loads. Returns whether it is
  // bounded.
  bool add_reads(Interval& needed, size_t producer, size_t reader) {
    Exprs subscripts;
    for (const Expr& access : loads_from(producer, reader)) {
      const Expr& index = access[axis_.footprints[producer].position];
      if (!is_among(index, subscripts)) subscripts.push_back(index);
    }
    if (subscripts.empty()) return true;
    Ranges loops = stages_[reader].axes;
    for (const Expr& reduction : find_all(stages_[reader].value, Op::reduce)) {
      for (const Range& range : ranges_of(reduction)) loops.push_back(range);
    }
    Intervals values = intervals_of(loops);
    values[range_of(reader).var] = axis_.footprints[reader].computed;
    const Facts inside = outside_.with(loops).with(lt(0, range_of(producer).extent));
    for (const Expr& index : subscripts) {
      axis_.is_pointwise = axis_.is_pointwise && index == range_of(reader).var;
      const Interval own = interval_of(with_selects_as_extrema(index, inside), values);
      if (!own.low.defined() || !own.high.defined()) return false;
      needed = {simplify(apply_to_known(Op::min, needed.low, own.low), facts_),
                simplify(apply_to_known(Op::max, needed.high, own.high), facts_)};
    }
    return true;
  }

  [[nodiscard]] Interval clipped(const Interval& some, size_t stage) const {
    return {simplify(max(some.low, 0), facts_),
            simplify(min(some.high, range_of(stage).extent - 1), facts_)};
  }

  bool find_footprint(size_t stage) {
    TileFootprint& own = axis_.footprints[stage];
    const Expr last = axis_.start + axis_.length - 1;
    Interval needed;
    own.period = period_along(stages_[stage], own.position);
    own.computed = clipped({axis_.start, last}, stage);
    for (size_t reader = scans_along_axis(stage) ? stage : stage + 1; reader < stages_.size();
         ++reader) {
      if (!add_reads(needed, stage, reader)) return false;
    }
    if (!is_divided(stage)) {
      if (!needed.low.defined()) return false;
      axis_.is_pointwise =
          axis_.is_pointwise && !is_among(range_of(stage).var, stages_[stage].ordered);
      own.computed = clipped(needed, stage);
      own.computed.low = simplify(own.computed.low / own.period * own.period, facts_);
      // The bound must not be the whole extent, which any subscript has.
      own.size = uniform_upper_bound(own.computed.high - own.computed.low + 1, {axis_.start},
                                     axis_.length);
      return own.size.defined();
    }
    own.size = axis_.length;
    axis_.period = std::lcm(axis_.period, own.period);
    if (!needed.low.defined()) return true;
    constexpr int64_t max_lag = 64;
    const auto lag = constant_upper_bound(max(axis_.start - needed.low, 0), facts_, max_lag);
    if (!lag || !facts_.proves(le(needed.high, last))) return false;
    axis_.is_ordered = axis_.is_ordered || *lag > 0;
    own.size = axis_.length + *lag;
    return true;
  }

  std::span<const Stage> stages_;
  const std::vector<bool>& is_kept_;
  const Facts& outside_;
  Facts facts_;  // for any tile
  TileableAxis axis_;
};

// Whether the two cut the same axis of some stage.
bool collide(const TileableAxis& a, const TileableAxis& b) {
  return !std::ranges::equal(a.footprints, b.footprints, std::ranges::not_equal_to(),
                             &TileFootprint::position, &TileFootprint::position);
}

}  // namespace

std::vector<TileableAxis> tileable_axes(std::span<const Stage> stages,
                                        const std::vector<bool>& is_kept, const Facts& facts) {
  std::vector<TileableAxis> axes;
  for (size_t position = 0; position < stages.back().axes.size(); ++position) {
    if (has_channels(stages.back().axes[position].extent)) continue;
    const auto axis = AxisTracer(stages, is_kept, facts).run(position);
    if (axis && std::ranges::none_of(axes, [&](const auto& each) { return collide(each, *axis); }))
      axes.push_back(*axis);
  }
  return axes;
}

}  // namespace stridegen::lower
