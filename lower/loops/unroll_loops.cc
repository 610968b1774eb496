// Full unrolling of the loops that a schedule marks as unrolled.
#include "lower/loops/passes.h"

namespace stridegen::lower {

Stmt unroll_loops(const Stmt& body) {
  return rewrite_up(body, [](const Stmt& stmt) {
    const auto* nest = stmt.as<For>();
    if (nest == nullptr || nest->kind != LoopKind::unrolled) return stmt;
    Stmts copies;
    for (int64_t iteration = 0; iteration < as_integer(nest->end).value(); ++iteration) {
      copies.push_back(substitute(nest->body, {{nest->var, iteration}}));
    }
    return block(copies);
  });
}

}  // namespace stridegen::lower
