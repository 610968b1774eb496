#include "lower/rectangular_ranges.h"

#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether the load is within its tensor for all the values of the loops.
bool is_in_bounds(const Expr& access, const Facts& inside) {
  for (size_t axis = 0; axis < access->buffer->rank(); ++axis) {
    if (!inside.proves(le(0, access[axis]) && lt(access[axis], access->buffer->shape[axis])))
      return false;
  }
  return access->buffer->scope == Scope::global;
}

// An axis that every subscript adds to the range's variable, or an undefined Expr. The range then
// starts at that axis, as in sum[t < n - i](B[i + t, j]).
Expr start_of(const Range& range, const Expr& term, const Ranges& axes) {
  for (const Range& axis : axes) {
    if (!contains(range.extent, axis.var)) continue;
    const Expr unshifted = simplify(substitute(term, {{range.var, range.var - axis.var}}));
    const auto uses_axis = [&](const Expr& expr) {
      return std::ranges::count_if(find_all(expr, Op::load),
                                   [&](const Expr& each) { return contains(each, axis.var); });
    };
    if (uses_axis(unshifted) < uses_axis(term)) return axis.var;
  }
  return {};
}

}  // namespace

Expr with_rectangular_ranges(const Stage& stage, const Facts& facts) {
  const Expr reduction = main_reduction(stage);
  if (gives_index(reduction->reducer) || reduction[0]->has_reduction) return {};
  Ranges ranges = ranges_of(reduction);
  Expr term = reduction[0];
  Expr guard = make_bool(true);
  for (Range& range : ranges) {
    if (range.extent->reads_memory || contains_any(range.extent, variables_of(ranges))) return {};
    if (!contains_any(range.extent, variables_of(stage.axes))) continue;
    if (const Expr start = stage.is_user_scheduled ? Expr() : start_of(range, term, stage.axes);
        start.defined()) {
      term = simplify(substitute(term, {{range.var, range.var - start}}));
      range.extent = simplify(range.extent + start);
      guard = guard && le(start, range.var);
    }
    const Expr largest = interval_of(range.extent, intervals_of(stage.axes)).high;
    if (!largest.defined()) return {};
    if (contains_any(range.extent, variables_of(stage.axes)))
      guard = guard && lt(range.var, range.extent);
    range.extent = simplify(largest, facts);
  }
  const Facts inside = facts.with(stage.condition).with(stage.axes).with(ranges);
  if (!std::ranges::all_of(find_all(term, Op::load), [&](const Expr& each) {
        return is_in_bounds(each, inside.with(predicate_of(each)));
      }))
    return {};
  return reduce(reduction->reducer, ranges,
                select(guard, term, identity(reduction->reducer, term.scalar())));
}

}  // namespace stridegen::lower
