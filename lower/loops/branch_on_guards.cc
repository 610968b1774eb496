// Turns a predicate that all of a GPU thread's stores share into a branch. See passes.h.
#include <optional>

#include "lower/loops/passes.h"

namespace stridegen::lower {
namespace {

// The guards that all stores to non-local memory in here share, and that are invariant in its
// loops. Nothing if it holds a barrier, which every thread must reach.
std::optional<Exprs> common_guards(const Stmt& stmt) {
  std::optional<Exprs> common;
  bool synchronises = false;
  Exprs defined;
  walk(stmt, [&](const Stmt& node) {
    synchronises = synchronises || node.as<Barrier>() != nullptr;
    if (const auto* nest = node.as<For>()) defined.push_back(nest->var);
    const auto* store = node.as<Store>();
    if (store == nullptr || store->buffer->scope == Scope::local) return;
    const Exprs own = conjuncts(store->predicate);
    if (!common) common = own;
    std::erase_if(*common, [&](const Expr& guard) { return !is_among(guard, own); });
  });
  if (synchronises || !common) return std::nullopt;
  std::erase_if(*common, [&](const Expr& guard) {
    return guard->reads_memory || contains_any(guard, defined);
  });
  return common;
}

}  // namespace

Stmt branch_on_guards(const Stmt& body) {
  const auto* nest = body.as<For>();
  if (nest == nullptr || !(is_thread(nest->kind) || is_block(nest->kind))) {
    return map_children(body, branch_on_guards);
  }
  Expr guard = all_of(common_guards(nest->body).value_or(Exprs()));
  // The branch goes inside the innermost loop of the grid.
  const auto* inner = nest->body.as<For>();
  if (inner != nullptr && (is_thread(inner->kind) || is_block(inner->kind)))
    guard = make_bool(true);
  return For{nest->var, nest->begin, nest->end, nest->kind,
             branch(guard, branch_on_guards(nest->body))};
}

}  // namespace stridegen::lower
