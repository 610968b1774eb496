// Strip-mines masked vector tails, and copies partial transposed blocks row by row. See passes.h.
#include <algorithm>

#include "lower/loops/passes.h"
#include "lower/schedule/loop_nest.h"

namespace stridegen::lower {
namespace {

// Whether this is an accumulator that LLVM keeps in registers. A loop index into it would force it
// into memory.
bool is_in_registers(const Expr& access, const Var& lane) {
  return access->buffer->scope == Scope::local &&
         std::ranges::all_of(find_all(access[0], Op::variable),
                             [&](const Var& var) { return var == lane; });
}

// Strip-mines a predicated vector loop that is several registers wide.
Stmt strip_mine(const For& nest, const Capabilities& capabilities) {
  const auto* store = statements_of(nest.body).back().as<Store>();
  if (store == nullptr || !contains(store->predicate, nest.var)) return nest;
  int widest = bytes(store->buffer->element);
  bool holds_accumulators = is_in_registers(load(store->buffer, store->indices), nest.var);
  walk(store->value, [&](const Expr& node) {
    if (node.scalar() != Scalar::index) widest = std::max(widest, bytes(node.scalar()));
    holds_accumulators =
        holds_accumulators || (node.op() == Op::load && is_in_registers(node, nest.var));
    return true;
  });
  const int lanes = capabilities.vector_bytes / widest;
  if (holds_accumulators || lanes < 2 || extent_of(nest) <= lanes || extent_of(nest) % lanes != 0)
    return nest;
  const Loop part = {make_var(nest.var->name + "_part"), extent_of(nest) / lanes};
  const Var lane = make_var(nest.var->name);
  const Stmt body = substitute(Stmt(*store), {{nest.var, part.var * lanes + lane}});
  const Expr end = clipped_extent(part, conjuncts(body.as<Store>()->predicate), {lane});
  if (end == part.extent || end->reads_memory) return nest;
  const Stmt parts =
      loop(part.var, end, LoopKind::serial, loop(lane, lanes, LoopKind::vectorized, body));
  // A mask that changes from one register to the next costs as much as a cheap body does, and
  // without masked accesses as much as a costly one. The full vectors are then peeled, which leaves
  // one mask that is the same for every row.
  constexpr int64_t max_cheap_cost = 40;
  const bool peels = cost_of(store->value) <= max_cheap_cost || !capabilities.can_mask(Scalar::u32);
  return peels ? peel_tail(parts) : parts;
}

// A partial block at a packed tile's edge is copied one source row at a time, with scattered
// stores, in place of a masked transpose. The tile has room for the whole block.
Stmt copy_row_by_row(const For& across) {
  const auto* along = across.body.as<For>();
  const auto* store = along != nullptr ? statements_of(along->body).back().as<Store>() : nullptr;
  if (store == nullptr || !is_true(store->predicate) || store->value.op() != Op::load ||
      is_true(predicate_of(store->value)))
    return across;
  const auto step = stride_along(store->indices.back(), across.var);
  if (!step || as_integer(*step).value_or(0) * bytes(store->buffer->element) <= 2 * cache_line)
    return across;
  return loop(along->var, along->end, LoopKind::serial,
              loop(across.var, across.end, LoopKind::vectorized, *store));
}

}  // namespace

Stmt narrow_tails(const Stmt& body, const Capabilities& capabilities) {
  const auto* nest = body.as<For>();
  if (nest != nullptr && nest->kind == LoopKind::vectorized) return strip_mine(*nest, capabilities);
  if (nest != nullptr && nest->kind == LoopKind::transposed) return copy_row_by_row(*nest);
  // Unrolled iterations share their loads, which a loop inside each would prevent.
  if (nest != nullptr && nest->kind == LoopKind::unrolled) return body;
  return map_children(body, [&](const Stmt& child) { return narrow_tails(child, capabilities); });
}

}  // namespace stridegen::lower
