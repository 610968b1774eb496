// Loop collapsing, as OpenMP's `collapse` clause does. See passes.h.
#include "lower/loops/passes.h"

namespace stridegen::lower {
namespace {

const For* as_parallel(const Stmt& stmt) {
  const auto* nest = stmt.as<For>();
  return nest != nullptr && nest->kind == LoopKind::parallel && is_integer(nest->begin, 0)
             ? nest
             : nullptr;
}

}  // namespace

Stmt collapse_parallel_loops(const Stmt& body) {
  Ranges loops;
  Stmt inside = body;
  for (const For* nest = as_parallel(inside);
       nest != nullptr && is_known_before(nest->end, variables_of(loops));
       nest = as_parallel(inside)) {
    loops.push_back({nest->var, nest->end});
    inside = Stmt(nest->body);
  }
  if (loops.size() < 2) return map_children(body, collapse_parallel_loops);

  const Var task = make_var("task");
  Expr count = 1;
  Expr rest = task;
  Stmts stmts;
  for (size_t i = loops.size(); i-- > 0;) {
    const auto& [var, extent] = loops[i];
    count = count * max(extent, 0);
    if (i == 0) {
      stmts.emplace_back(Let{var, rest});
      break;
    }
    // Inside the loop every extent is positive.
    const Var outer = make_var("task");
    stmts.emplace_back(Let{outer, apply(Op::quotient, {rest, extent})});
    stmts.emplace_back(Let{var, rest - outer * extent});
    rest = outer;
  }
  stmts.push_back(inside);
  return loop(task, count, LoopKind::parallel, block(stmts));
}

}  // namespace stridegen::lower
