#include "lower/hoistable_parts.h"

#include <algorithm>

namespace stridegen::lower {
namespace {

// As cost_of counts. A part that is the same in all lanes is computed once for each row anyway, so
// it gains only if it has a division or a function, which the tile computes for a vector of rows.
constexpr int64_t min_vector_cost = 3;
constexpr int64_t min_scalar_cost = 7;

bool is_costly(const Expr& part, const Var& vector_axis, const Facts& facts) {
  if (!vector_axis.defined() || !contains(part, vector_axis))
    return cost_of(part) >= min_scalar_cost;
  const auto needs_shuffles = [&](const Expr& access) {
    const auto stride = stride_of(access, vector_axis, facts);
    return !stride || !(is_integer(*stride, 0) || is_integer(*stride, 1));
  };
  return cost_of(part) >= min_vector_cost ||
         std::ranges::any_of(find_all(part, Op::load), needs_shuffles);
}

}  // namespace

Exprs hoistable_parts(const Stage& stage, const Exprs& axes, const Var& vector_axis,
                      const Facts& facts) {
  const Expr value = innermost_value(stage);
  if (value->has_reduction) return {};
  // The passes that speed up a gather need to see how a coordinate becomes a subscript. Only the
  // coordinate itself, which is a float, may be hoisted.
  ExprSet in_subscripts;
  for (const Expr& access : find_all(value, Op::load)) {
    for (const Expr& index : indices_of(access)) {
      walk(index, [&](const Expr& node) {
        const bool is_rounded = node.op() == Op::floor || node.op() == Op::ceil ||
                                node.op() == Op::trunc || node.op() == Op::round;
        return (!is_float(node.scalar()) || is_rounded) && in_subscripts.insert(node).second;
      });
    }
  }
  const auto reads_target = [&](const Expr& access) {
    return may_share_memory(access->buffer, stage.target);
  };
  Exprs parts;
  walk(value, [&](const Expr& node) {
    const auto varying =
        std::ranges::count_if(axes, [&](const Var& axis) { return contains(node, axis); });
    if (varying == 0) return false;
    if (varying == std::ssize(axes) || node.scalar() == Scalar::boolean ||
        node.scalar() == Scalar::index || in_subscripts.contains(node) ||
        std::ranges::any_of(find_all(node, Op::load), reads_target))
      return true;
    if (is_costly(node, vector_axis, facts)) parts.push_back(node);
    return false;
  });
  return parts;
}

}  // namespace stridegen::lower
