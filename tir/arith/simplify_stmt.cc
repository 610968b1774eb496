// The simplifier for statements. It collects facts from loops and branches as it descends.
#include "tir/arith/simplify.h"

namespace stridegen::tir {

Stmt map_children(const Stmt& stmt, const Facts& facts,
                  const std::function<Stmt(const Stmt&, const Facts&)>& change) {
  // A condition that reads memory is not kept as a fact, since a store could make it false.
  const auto with = [&](const Expr& condition) {
    Facts more = facts;
    for (const Expr& part : conjuncts(condition)) {
      if (!part->reads_memory) more = more.with(part);
    }
    return more;
  };
  if (const auto* choice = stmt.as<If>()) {
    const Stmt then_case = change(choice->then_case, with(choice->condition));
    if (choice->else_case.is_empty()) return branch(choice->condition, then_case);
    return branch(choice->condition, then_case,
                  change(choice->else_case, with(!choice->condition)));
  }
  Facts inside = facts;
  if (const auto* nest = stmt.as<For>()) {
    inside = nest->end->reads_memory ? with(le(nest->begin, nest->var))
                                     : facts.with_range(nest->var, nest->begin, nest->end);
  }
  return map_children(stmt, [&](const Stmt& child) { return change(child, inside); });
}

Stmt simplify(const Stmt& stmt, const Facts& facts) {
  if (facts.is_contradictory()) return {};
  const Exprs simplified = simplify(own_exprs(stmt), facts);
  size_t next = 0;
  const Stmt node = map_own_exprs(stmt, [&](const Expr&) { return simplified[next++]; });

  if (const auto* choice = node.as<If>(); choice != nullptr && as_integer(choice->condition)) {
    return simplify(is_true(choice->condition) ? choice->then_case : choice->else_case, facts);
  }
  if (const auto* store = node.as<Store>(); store != nullptr && is_false(store->predicate)) {
    return {};
  }
  if (const auto* nest = node.as<For>(); nest != nullptr && nest->var.type() == Scalar::index) {
    if (facts.proves(le(nest->end, nest->begin))) return {};
    const bool on_grid = is_block(nest->kind) || is_thread(nest->kind);
    if (!on_grid && is_integer(simplify(nest->end - nest->begin, facts), 1)) {
      return simplify(substitute(nest->body, {{nest->var, nest->begin}}), facts);
    }
  }
  return map_children(node, facts,
                      [](const Stmt& child, const Facts& known) { return simplify(child, known); });
}

}  // namespace stridegen::tir
