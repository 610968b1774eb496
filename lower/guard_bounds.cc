#include "lower/guard_bounds.h"

#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The intervals of the inner loops, and of the remainders that recover an axis from a fused one.
// Those wrap around in few tiles, and otherwise move no further than their dividend.
Intervals intervals_in_tile(const Expr& value, const Ranges& inner, const Facts& facts) {
  Intervals intervals = intervals_of(inner);
  for (const Expr& remainder : find_all(value, Op::mod)) {
    const Expr& period = remainder[1];
    const auto [low, high] = interval_of(remainder[0], intervals);
    if (!low.defined() || !high.defined() || contains_any(period, variables_of(inner)) ||
        !facts.proves(lt(0, period)))
      continue;
    const Expr first = low % period;
    const Expr last = first + simplify(high - low);
    intervals[remainder] = {select(lt(last, period), first, 0), min(last, period - 1)};
  }
  return intervals;
}

}  // namespace

bool is_safe_to_rearrange(const Expr& comparison, const Range& loop, const Facts& facts) {
  constexpr int64_t max_scalar = int64_t{1} << 32;
  bool is_safe = true;
  walk(comparison, [&](const Expr& node) {
    if (node.op() == Op::cast || node.op() == Op::constant) {
      is_safe = is_safe && node.type() == Scalar::index && facts.proves(le(-max_scalar, node)) &&
                (facts.proves(le(node, max_scalar)) || facts.proves(le(node, loop.extent)));
    }
    return is_safe && node.op() != Op::cast;
  });
  return is_safe;
}

LoopBounds bounds_under_guard(const Range& loop, const Expr& guard, const Ranges& inner,
                              const Facts& facts) {
  LoopBounds bounds = {.end = loop.extent};
  for (const Expr& given : conjuncts(guard)) {
    const Expr part = push_negation(given);
    if ((part.op() != Op::lt && part.op() != Op::le) || part[0].type() != Scalar::index ||
        part->reads_memory || !is_safe_to_rearrange(part, loop, facts))
      continue;
    // The guard holds where this is at least 0.
    const Expr slack = simplify(part[1] - part[0] - (part.op() == Op::lt ? 1 : 0));
    const Expr largest = interval_of(slack, intervals_in_tile(slack, inner, facts)).high;
    const auto stride = largest.defined() ? stride_along(largest, loop.var) : std::nullopt;
    if (!stride || !as_integer(*stride) || largest->reads_memory) continue;
    const auto step = static_cast<int64_t>((*stride)->integer);
    const Expr at_start = substitute(largest, {{loop.var, 0}});
    if (step > 0) bounds.begin = max(bounds.begin, ceil_div(-at_start, step));
    if (step < 0) bounds.end = min(bounds.end, at_start / -step + 1);
    // A guard that does not depend on the loop lets it run fully or not at all. With `min`, the
    // prover still knows the loop's own bound.
    if (step == 0) bounds.end = min(bounds.end, select(le(0, at_start), int64_t{INT64_MAX / 2}, 0));
  }
  return bounds;
}

}  // namespace stridegen::lower
