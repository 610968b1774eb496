#include "lower/autoschedule/shared_axes.h"

#include <algorithm>

namespace stridegen::lower {
namespace {

// Follows one axis of the last stage back through the loads of its producers.
std::optional<SharedAxis> traced(std::span<const Stage> stages, size_t axis, const Facts& facts) {
  SharedAxis positions(stages.size());
  positions.back() = axis;
  for (size_t writer = stages.size() - 1; writer-- > 0;) {
    const Stage& producer = stages[writer];
    std::optional<size_t> found;
    for (size_t reader = writer + 1; reader < stages.size(); ++reader) {
      for (const Expr& access : loads_of(stages[reader])) {
        if (!may_share_memory(access->buffer, producer.target)) continue;
        const Exprs indices = indices_of(access);
        const auto own = std::ranges::find(indices, stages[reader].axes[positions[reader]].var);
        const auto position = static_cast<size_t>(own - indices.begin());
        if (access->buffer != producer.target || own == indices.end() ||
            found.value_or(position) != position)
          return std::nullopt;
        found = position;
      }
    }
    if (!found || producer.indices != variables_of(producer.axes) ||
        !facts.proves(eq(producer.axes[*found].extent, stages.back().axes[axis].extent)))
      return std::nullopt;
    positions[writer] = *found;
  }
  return positions;
}

// Whether a stage reads what it or a later one writes, other than at its own place along the axis.
bool has_antidependence(std::span<const Stage> stages, const SharedAxis& axis) {
  for (size_t writer = 0; writer < stages.size(); ++writer) {
    for (size_t reader = 0; reader <= writer; ++reader) {
      for (const Expr& access : loads_of(stages[reader])) {
        const bool is_carry = reader == writer && stages[writer].kind == Stage::Kind::scan;
        if (may_share_memory(access->buffer, stages[writer].target) &&
            (access->buffer != stages[writer].target || (writer + 1 < stages.size() && !is_carry) ||
             !stays_within(stages, {axis}, access, reader, writer)))
          return true;
      }
      if (reader < writer && may_share_memory(stages[reader].target, stages[writer].target))
        return true;
    }
  }
  return false;
}

}  // namespace

std::vector<SharedAxis> shared_axes_of(std::span<const Stage> stages, const Facts& facts) {
  std::vector<SharedAxis> axes;
  for (size_t axis = 0; axis < stages.back().axes.size(); ++axis) {
    const auto positions = traced(stages, axis, facts);
    if (positions && !has_antidependence(stages, *positions)) axes.push_back(*positions);
  }
  return axes;
}

bool stays_within(std::span<const Stage> stages, const std::vector<SharedAxis>& axes,
                  const Expr& access, size_t reader, size_t writer) {
  const Exprs& stored = stages[writer].indices;
  const Exprs indices = indices_of(access);
  return indices.size() == stored.size() && std::ranges::all_of(axes, [&](const SharedAxis& axis) {
           const auto own = std::ranges::find(stored, stages[writer].axes[axis[writer]].var);
           return own != stored.end() &&
                  indices[own - stored.begin()] == stages[reader].axes[axis[reader]].var;
         });
}

}  // namespace stridegen::lower
