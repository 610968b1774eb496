// Redundant barrier elimination. See passes.h.
#include "lower/loops/passes.h"

namespace stridegen::lower {
namespace {

// Walks backward. `is_covered` says that what follows `stmt` is a barrier or the shader's end.
Stmt without_idle_barriers(const Stmt& stmt, bool is_covered) {
  const Stmts given = statements_of(stmt);
  Stmts kept;
  for (size_t i = given.size(); i-- > 0;) {
    const Stmt& each = given[i];
    const bool is_barrier = each.as<Barrier>() != nullptr;
    if (is_barrier && is_covered) continue;
    const auto* nest = each.as<For>();
    const bool runs_once = nest == nullptr || is_thread(nest->kind) || is_block(nest->kind);
    kept.push_back(map_children(each, [&](const Stmt& child) {
      return without_idle_barriers(child, is_covered && runs_once);
    }));
    is_covered = is_barrier;
  }
  return block({kept.rbegin(), kept.rend()});
}

}  // namespace

Stmt drop_idle_barriers(const Stmt& body) { return without_idle_barriers(body, true); }

}  // namespace stridegen::lower
