// Replaces the clamp of a stored index with a branch that is seldom taken. See passes.h.
#include <algorithm>

#include "lower/legalize/passes.h"

namespace stridegen::lower {
namespace {

// An index that is loaded from a tensor is seldom out of range, so one predictable branch is
// cheaper than both halves of its clamp.
Expr with_likely_index(const Expr& node, const Var& counter) {
  if (node.op() != Op::min || node.type() != Scalar::index) return node;
  const size_t side = node[0]->reads_memory ? 0 : 1;
  const Expr& raised = node[side];
  const Expr& last = node[1 - side];
  if (raised.op() != Op::max || !is_integer(raised[1], 0) || !raised->reads_memory ||
      last->reads_memory || !contains(raised, counter))
    return node;
  const auto is_stored_index = [](const Expr& each) {
    return is_integer(each.scalar()) && bits(each.scalar()) >= 32;
  };
  if (!std::ranges::all_of(find_all(raised, Op::load), is_stored_index)) return node;
  const Expr count = cast(Scalar::u64, max(last, -1)) + 1;
  return apply(Op::select_rare, {le(count, cast(Scalar::u64, raised[0])), node, raised[0]});
}

Stmt with_likely_indices(const Stmt& stmt) {
  const auto* nest = stmt.as<For>();
  const auto* store = nest != nullptr ? nest->body.as<Store>() : nullptr;
  if (store == nullptr || store->value.lanes() > 1) return stmt;
  const Stmt body = map_own_exprs(nest->body, [&](const Expr& expr) {
    return rewrite_up(expr, [&](const Expr& node) { return with_likely_index(node, nest->var); });
  });
  return For{nest->var, nest->begin, nest->end, nest->kind, body};
}

}  // namespace

Stmt branch_on_clamps(const Stmt& body) { return rewrite_up(body, with_likely_indices); }

}  // namespace stridegen::lower
