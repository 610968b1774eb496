// The two passes that make divisions of indices cheap: use_machine_division and hoist_divisions.
#include <algorithm>
#include <bit>

#include "lower/loops/passes.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// Hoists to the start of the loop's body each division that is invariant in the loops inside it.
Stmt with_named_divisions(const For& nest) {
  ExprSet inner;
  walk(nest.body, [&](const Stmt& stmt) {
    if (const auto* loop = stmt.as<For>()) inner.insert(loop->var);
    if (const auto* let = stmt.as<Let>()) inner.insert(let->var);
  });
  Stmts stmts;
  Rewriter name([&](const Expr& expr, Rewriter& self) {
    Expr node = self.children(expr);
    const bool divides = (node.op() == Op::quotient || node.op() == Op::remainder) &&
                         node.type() == Scalar::index && !as_integer(node[1]);
    if (!divides || node->reads_memory ||
        std::ranges::any_of(find_all(node, Op::variable),
                            [&](const Var& var) { return inner.contains(var); })) {
      return node;
    }
    // The hoisted division runs even where the divisor is 0, so the divisor is clamped.
    Var var = make_var(to_string(node.op()));
    stmts.emplace_back(Let{var, apply(node.op(), {node[0], max(node[1], 1)})});
    return var;
  });
  const Stmt body = map_exprs(nest.body, std::ref(name));
  stmts.push_back(body);
  return For{nest.var, nest.begin, nest.end, nest.kind, block(stmts)};
}

}  // namespace

Stmt use_machine_division(const Stmt& body, const Facts& facts, Device device) {
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    Expr node = self.children(expr);
    const bool divides =
        (expr.op() == Op::div || expr.op() == Op::mod) && expr.type() == Scalar::index;
    if (!divides || std::has_single_bit(static_cast<uint64_t>(as_integer(expr[1]).value_or(0))) ||
        !facts.proves(le(0, expr[0]) && lt(0, expr[1]))) {
      return node;
    }
    Expr whole = apply(Op::quotient, node->operands);
    if (expr.op() == Op::div) return whole;
    // A fused loop needs the quotient as well, and a multiplication is cheaper than a second
    // division.
    if (device == Device::cpu && !as_integer(node[1])) return node[0] - whole * node[1];
    return apply(Op::remainder, node->operands);
  });
  // The children go first. Their facts come from this statement's floor divisions, which the prover
  // understands.
  const Stmt inside = map_children(body, facts, [&](const Stmt& child, const Facts& known) {
    return use_machine_division(child, known, device);
  });
  return map_own_exprs(inside, std::ref(rewriter));
}

Stmt hoist_divisions(const Stmt& body) {
  const auto* nest = body.as<For>();
  if (nest == nullptr) return map_children(body, hoist_divisions);
  const Stmt named = with_named_divisions(*nest);
  return map_children(named, hoist_divisions);
}

}  // namespace stridegen::lower
