// Loop coalescing. See passes.h.
#include "lower/loops/passes.h"
#include "lower/loops/steady_state.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

Exprs all_exprs(const Stmt& stmt) {
  Exprs all;
  walk(stmt, [&](const Stmt& each) {
    for (const Expr& expr : own_exprs(each)) all.push_back(expr);
  });
  return all;
}

bool is_serial_from_zero(const For* nest) {
  return nest != nullptr && nest->kind == LoopKind::serial && is_integer(nest->begin, 0);
}

}  // namespace

Stmt coalesce_loops(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) -> Stmt {
    const auto* outer = stmt.as<For>();
    const auto* inner = is_serial_from_zero(outer) ? outer->body.as<For>() : nullptr;
    constexpr Wide max_inner_extent = 256;
    if (!is_serial_from_zero(inner) || as_integer(inner->end).value_or(0) < 1 ||
        as_integer(inner->end) > max_inner_extent || !is_straight_line(inner->body.as<For>()) ||
        inner->body.as<For>()->kind != LoopKind::unrolled)
      return stmt;
    const Stmt flat = substitute(inner->body, {{outer->var, 0}});
    const Exprs restored =
        substitute(all_exprs(flat), {{inner->var, outer->var * inner->end + inner->var}});
    if (simplify(restored) != simplify(all_exprs(inner->body))) return stmt;
    return loop(inner->var, outer->end * inner->end, LoopKind::serial, flat);
  });
}

}  // namespace stridegen::lower
