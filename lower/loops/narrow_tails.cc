#include <algorithm>

#include "lower/loops/loop_nest.h"
#include "lower/loops/passes.h"

namespace stridegen::lower {
namespace {

// Totals stay in registers only while constants index them.
bool is_in_registers(const Expr& access, const Var& lane) {
  return access->buffer->scope == Scope::local &&
         std::ranges::all_of(find_all(access[0], Op::variable),
                             [&](const Var& var) { return var == lane; });
}

Stmt narrowed(const For& nest, const Capabilities& capabilities) {
  const auto* store = statements_of(nest.body).back().as<Store>();
  if (store == nullptr || !contains(store->predicate, nest.var)) return nest;
  int widest = bytes(store->buffer->element);
  bool holds_totals = is_in_registers(load(store->buffer, store->indices), nest.var);
  walk(store->value, [&](const Expr& node) {
    if (node.scalar() != Scalar::index) widest = std::max(widest, bytes(node.scalar()));
    holds_totals = holds_totals || (node.op() == Op::load && is_in_registers(node, nest.var));
    return true;
  });
  const int lanes = capabilities.vector_bytes / widest;
  if (holds_totals || lanes < 2 || extent_of(nest) <= lanes || extent_of(nest) % lanes != 0)
    return nest;
  const Loop part = {make_var(nest.var->name + "_part"), extent_of(nest) / lanes};
  const Var lane = make_var(nest.var->name);
  const Stmt body = substitute(Stmt(*store), {{nest.var, part.var * lanes + lane}});
  const Expr end = clipped_extent(part, conjuncts(body.as<Store>()->predicate), {lane});
  if (end == part.extent || end->reads_memory) return nest;
  return loop(part.var, end, LoopKind::serial, loop(lane, lanes, LoopKind::vectorized, body));
}

}  // namespace

Stmt narrow_tails(const Stmt& body, const Capabilities& capabilities) {
  const auto* nest = body.as<For>();
  if (nest != nullptr && nest->kind == LoopKind::vectorized) return narrowed(*nest, capabilities);
  // The copies of an unrolled loop share their loads, and a square needs its side.
  if (nest != nullptr && (nest->kind == LoopKind::unrolled || nest->kind == LoopKind::transposed))
    return body;
  return map_children(body, [&](const Stmt& child) { return narrow_tails(child, capabilities); });
}

}  // namespace stridegen::lower
