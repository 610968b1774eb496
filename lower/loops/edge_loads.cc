#include "lower/loops/edge_loads.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether the guards on this loop only cut off its last iterations, independently of `others`.
bool is_only_cut_short(const Loop& loop, const Exprs& guards, const Exprs& others) {
  return std::ranges::all_of(guards, [&](const Expr& guard) {
    if (!contains(guard, loop.var)) return true;
    if (guard.op() != Op::lt || guard[0].type() != Scalar::index || guard->reads_memory ||
        contains(guard[1], loop.var) || contains_any(guard, others))
      return false;
    const auto step = stride_along(guard[0], loop.var);
    return step && as_integer(*step).value_or(0) > 0;
  });
}

bool bounds_a_loop(const Loop& loop, const std::vector<Loop>& loops) {
  return std::ranges::any_of(loops,
                             [&](const Loop& each) { return contains(each.extent, loop.var); });
}

}  // namespace

Expr load_for_accumulators(const Expr& access, const Var& marker, const Expr& condition,
                           const std::vector<Loop>& loops) {
  const Exprs guards = conjuncts(condition);
  Exprs tile_loops;
  for (const Loop& loop : loops) {
    if (loop.is_unrolled_or_vectorized()) tile_loops.push_back(loop.var);
  }
  Substitution first;
  Substitution clamped;
  for (const Loop& loop : loops) {
    Exprs others = tile_loops;
    std::erase(others, loop.var);
    // A load that the iterations share has no subscript to clamp, so its guard may involve other
    // loops.
    if (!contains(access, loop.var)) others.clear();
    // A row past the edge of a triangle has more terms than the last row, so it cannot borrow
    // those.
    if (!loop.is_unrolled_or_vectorized() || loop.reduces || bounds_a_loop(loop, loops) ||
        !contains(condition, loop.var) ||
        (loop.kind == LoopKind::vectorized && contains(access, loop.var)) ||
        !is_only_cut_short(loop, guards, others))
      continue;
    first[loop.var] = 0;
    clamped[loop.var] = min(loop.var, clipped_extent(loop, guards, {}) - 1);
  }
  return substitute(substitute(access, clamped), {{marker, substitute(condition, first)}});
}

Expr at_start_of_other_loops(const Expr& condition, const Expr& user,
                             const std::vector<Loop>& loops) {
  Substitution first;
  for (const Loop& loop : loops) {
    if (!contains(user, loop.var) && !bounds_a_loop(loop, loops) &&
        is_only_cut_short(loop, conjuncts(condition), {}))
      first[loop.var] = 0;
  }
  return substitute(condition, first);
}

Expr load_for_all_lanes(const Expr& access, const Var& marker, const Expr& condition,
                        const std::vector<Loop>& loops) {
  // A broadcast operand has subscripts along its axes of stride 0.
  const Expr address = address_of(access->buffer, indices_of(access));
  const bool is_flat = access->buffer->scope == Scope::global;
  Substitution first;
  for (const Loop& loop : loops) {
    if (loop.kind == LoopKind::vectorized && !contains(is_flat ? address : access, loop.var) &&
        !contains(predicate_of(access), loop.var) &&
        is_only_cut_short(loop, conjuncts(condition), {}))
      first[loop.var] = 0;
  }
  return substitute(substitute(access, first), {{marker, substitute(condition, first)}});
}

}  // namespace stridegen::lower
