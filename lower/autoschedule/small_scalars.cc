#include "lower/autoschedule/small_scalars.h"

#include <algorithm>

#include "lower/contract/exact.h"
#include "tir/arith/value_range.h"

namespace stridegen::lower {
namespace {

// A sum of a few products of two such numbers fits in 64 bits.
constexpr int64_t max_small = 1 << 30;

// A comparison or a subscript that is computed in i64, from the loops and from what is known on
// entry.
bool may_be_lifted(const Expr& node, const Exprs& loops) {
  const bool is_subscript = node.op() == Op::cast && node.scalar() == Scalar::index;
  return (is_subscript || is_comparison(node.op())) && node[0].scalar() == Scalar::i64 &&
         !node->reads_memory && !node->has_reduction && contains_any(node, loops);
}

}  // namespace

std::optional<SmallScalars> with_small_scalars(const Stage& stage) {
  const Ranges loops = all_ranges(stage);
  if (innermost_value(stage)->has_reduction || !is_rectangular(loops, {})) return std::nullopt;
  Exprs conditions;
  ExprSet bounded;
  RangeAnalysis ranges([&](const Expr& node) -> std::optional<ValueRange> {
    if (node.op() != Op::variable || bits(node.scalar()) < 64 || is_float(node.scalar()))
      return std::nullopt;
    const auto loop = std::ranges::find(loops, node, &Range::var);
    if (loop != loops.end() && as_integer(loop->extent))
      return ValueRange{0, std::max<Wide>(loop->extent->integer, 0)};
    const Expr value = loop != loops.end() ? loop->extent : cast(Scalar::index, node);
    const int64_t low = loop != loops.end() || is_unsigned(node.scalar()) ? 0 : -max_small;
    if (bounded.insert(node).second) conditions.push_back(le(value, max_small) && le(low, value));
    return ValueRange{low, max_small};
  });
  const auto fits = [&](const Expr& value, Scalar type) {
    bool holds = ranges.without_wrapping(value).fits(type);
    walk(value, [&](const Expr& part) {
      if (part.scalar() != Scalar::index || part->operands.empty()) return false;
      holds = holds && ranges.without_wrapping(part).fits(Scalar::i64);
      return holds;
    });
    return holds;
  };
  Lifter lifter(fits);
  const Exprs variables = variables_of(loops);
  const auto lift = [&](const Expr& node) {
    if (!may_be_lifted(node, variables)) return node;
    const Expr lifted = node.op() == Op::cast ? lifter.value(node[0]) : lifter.condition(node);
    const auto is_opaque = [&](const Expr& each) {
      return each.scalar() == Scalar::index && contains_any(each, variables);
    };
    return std::ranges::any_of(find_all(lifted, Op::cast), is_opaque) ? node : lifted;
  };
  Stage small = stage;
  small.value = rewrite_up(stage.value, lift);
  if (small.value == stage.value) return std::nullopt;
  return SmallScalars{small, all_of(conditions)};
}

}  // namespace stridegen::lower
