#include "lower/autoschedule/block_regions.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "lower/guard_bounds.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// A schedule may unroll a loop of up to this constant extent, which must then stay as it is.
constexpr Wide max_fixed_extent = 16;

// A guard discards the terms that read elements which nobody has computed, but it may still
// evaluate them. That is harmless only for floats, which cannot become a subscript or a divisor.
bool tolerates_uncomputed_elements(const Stage& stage) {
  return is_float(innermost_value(stage).scalar()) &&
         std::ranges::none_of(find_all(innermost_value(stage), Op::cast), [](const Expr& each) {
           return is_float(each[0].scalar()) && !is_float(each.scalar());
         });
}

// The part of each of the reduction's ranges that its guard leaves.
ExprMap<LoopBounds> bounds_of_terms(const Stage& stage, const Var& block, const Facts& facts) {
  ExprMap<LoopBounds> bounds;
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined() || !tolerates_uncomputed_elements(stage)) return bounds;
  for (const Range& range : ranges_of(reduction)) {
    Ranges others = all_ranges(stage);
    std::erase_if(others, [&](const Range& each) { return each.var == range.var; });
    const auto [begin, end] =
        bounds_under_guard(range, split_guard(reduction).guard, others, facts);
    bounds[range.var] = {contains(begin, block) ? simplify(begin, facts) : 0,
                         contains(end, block) ? simplify(end, facts) : range.extent};
  }
  return bounds;
}

// Moves the range's start to `begin`, and notes that in `shifted`.
void narrow(Range& range, const LoopBounds& bounds, const Facts& facts, Substitution& shifted) {
  if (bounds.end == range.extent && is_integer(bounds.begin, 0)) return;
  range.extent = simplify(max(bounds.end - bounds.begin, 0), facts);
  if (!is_integer(bounds.begin, 0)) shifted[range.var] = bounds.begin + range.var;
}

Stage narrowed(Stage stage, const ExprMap<LoopBounds>& bounds, const Facts& facts) {
  Substitution shifted;
  for (Range& axis : stage.axes) {
    if (bounds.contains(axis.var)) narrow(axis, bounds.at(axis.var), facts, shifted);
  }
  // The loops follow the guard by themselves, but a packing copy does not. A constant range stays,
  // since it may be the extent of the packed tile.
  if (const Expr whole = main_reduction(stage); !stage.schedule.packs.empty()) {
    Ranges ranges = ranges_of(whole);
    for (Range& range : ranges) {
      if (bounds.contains(range.var) && !as_integer(range.extent))
        narrow(range, bounds.at(range.var), facts, shifted);
    }
    const Expr term = substitute(whole[0], shifted);
    shifted[whole] = reduce(whole->reducer, ranges, term);
  }
  stage.condition = all_positive(extents_of(stage.axes));
  return with_substitution(std::move(stage), shifted);
}

}  // namespace

void narrow_to_needed_regions(std::vector<Stage>& stages, const std::vector<Buffer>& tiles,
                              const Var& block, const Facts& facts) {
  std::map<uint64_t, std::vector<LoopBounds>> needed;  // of each tile, by id
  for (Stage& stage : stages | std::views::reverse) {
    ExprMap<LoopBounds> bounds = bounds_of_terms(stage, block, facts);
    // A tile's last axis is over the block's rows, which are all needed.
    const std::vector<LoopBounds>& own = needed[stage.target->id];
    for (size_t axis = 0; axis + 1 < own.size(); ++axis) {
      if (as_integer(stage.axes[axis].extent).value_or(INT32_MAX) > max_fixed_extent)
        bounds[stage.axes[axis].var] = own[axis];
    }
    for (const Expr& access : loads_of(stage)) {
      const Buffer& tile = access->buffer;
      if (std::ranges::count(tiles, tile) == 0) continue;
      std::vector<LoopBounds>& region = needed[tile->id];
      for (size_t axis = 0; axis < tile->rank(); ++axis) {
        const auto found = bounds.find(access[axis]);
        const LoopBounds read = found != bounds.end() && is_float(tile->element)
                                    ? found->second
                                    : LoopBounds{0, tile->shape[axis]};
        if (axis == region.size()) region.push_back(read);
        region[axis] = {simplify(min(region[axis].begin, read.begin), facts),
                        simplify(max(region[axis].end, read.end), facts)};
      }
    }
    stage = narrowed(stage, bounds, facts);
  }
}

}  // namespace stridegen::lower
