#include "lower/loops/align_stores.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// A costlier body hides the accesses, and in a shorter row the two masks cost more than they save.
constexpr int64_t max_cost = 24;
constexpr int min_vectors = 4;

// Whether each access is the same all along the row, or is contiguous and of the output's width. A
// tile on the stack is aligned already, and would no longer be.
bool is_plain_stream(const Store& store, const Var& position) {
  const auto is_plain = [&](const Expr& access) {
    if (!contains(access, position)) return !may_share_memory(access->buffer, store.buffer);
    const auto step = stride_along(access[0], position);
    return access->buffer->scope == Scope::global && step && is_integer(*step, 1) &&
           is_true(predicate_of(access)) && bytes(access.scalar()) == bytes(store.value.scalar()) &&
           (!may_share_memory(access->buffer, store.buffer) || access[0] == store.indices[0]);
  };
  return store.indices.size() == 1 && contains(store.indices[0], position) &&
         !store.indices[0]->reads_memory &&
         is_plain(load(store.buffer, store.indices, store.predicate)) &&
         std::ranges::all_of(find_all(store.value, Op::load), is_plain);
}

}  // namespace

Stmt with_aligned_stores(const Stmt& usual, const RowNest& row, const Facts& facts,
                         const Capabilities& capabilities) {
  const Buffer& target = row.store().buffer;
  const int lanes = capabilities.lanes_of(target->element);
  if (capabilities.vector_bytes != cache_line || !row.unrolled.empty() || !row.channels.empty() ||
      target->scope != Scope::global || row.store().mode != StoreMode::plain ||
      as_integer(row.lane.extent) < lanes || cost_of(row.store().value) > max_cost)
    return usual;
  const Var& position = row.lane.var;
  const Expr length = simplify(row.stored_length(), facts);
  const Stmt body = simplify(block(row.body), facts.with_range(position, 0, length));
  const Stmts stmts = statements_of(body);
  const auto* store = stmts.empty() ? nullptr : stmts.back().as<Store>();
  if (store == nullptr || is_prefetch(store->mode) || !is_plain_stream(*store, position))
    return usual;
  const Expr first = simplify(substitute(store->indices[0], {{position, 0}}), facts);
  const Expr is_long = simplify(le(min_vectors * lanes, length), facts);
  if (is_false(is_long) ||
      (target->align_bytes >= cache_line && facts.alignment(first, lanes) == lanes))
    return usual;

  const auto masked = [&](const Expr& start, const Expr& end) {
    const Expr exists = lt(position, end);
    Store part = *store;
    // The first lane exists, so what all lanes share needs no guard.
    part.value = rewrite_up(part.value, [&](const Expr& node) {
      const bool moves = node.op() == Op::load && contains(node, position);
      return moves ? load(node->buffer, indices_of(node), exists) : node;
    });
    part.predicate = exists;
    return row.vector_at(part, start, lanes);
  };
  const Expr address = convert(Op::address, Scalar::index, target->handle);
  const Var head = make_var("head");
  const Var vectors = make_var("aligned_vectors");
  const Var vector = make_var("aligned");
  const Expr tail = head + vectors * lanes;
  const Stmt aligned = block(
      {masked(0, head), Let{vectors, (length - head) / lanes},
       loop(vector, vectors, LoopKind::serial, row.vector_at(body, head + vector * lanes, lanes)),
       branch(lt(tail, length), masked(tail, length))});
  return block({Let{head, -(address / bytes(target->element) + first) % lanes},
                branch(lt(0, head) && is_long, aligned, usual)});
}

}  // namespace stridegen::lower
