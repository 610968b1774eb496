#include "lower/loops/align_stores.h"

#include <algorithm>
#include <numeric>

#include "lower/loops/vectorizer.h"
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

// The store, for only the positions before `end`. The first lane must be one of them, so what all
// lanes share needs no guard.
Store masked_from(Store store, const Var& position, const Expr& end) {
  const Expr exists = lt(position, end);
  store.value = rewrite_up(store.value, [&](const Expr& node) {
    const bool moves = node.op() == Op::load && contains(node, position);
    return moves ? load(node->buffer, indices_of(node), exists) : node;
  });
  store.predicate = exists;
  store.mode = StoreMode::plain;
  return store;
}

// How many steps of `step_bytes` lead from the buffer's element `first` to the start of a cache
// line, if any number of them does.
Expr steps_to_line(const Buffer& buffer, const Expr& first, int64_t step_bytes) {
  const int64_t unit = std::gcd(step_bytes, cache_line);
  const int64_t period = cache_line / unit;
  int64_t inverse = 1;  // of step_bytes / unit, modulo the period
  while ((inverse * (step_bytes / unit) - 1) % period != 0) ++inverse;
  const int size = bytes(buffer->element);
  return -((handle_in_elements(buffer) + first) / (unit / size)) % period * inverse % period;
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
    return row.vector_at(masked_from(*store, position, end), start, lanes);
  };
  const Var head = make_var("head");
  const Var vectors = make_var("aligned_vectors");
  const Var vector = make_var("aligned");
  const Expr tail = head + vectors * lanes;
  const Stmt aligned = block(
      {masked(0, head), Let{vectors, (length - head) / lanes},
       loop(vector, vectors, LoopKind::serial, row.vector_at(body, head + vector * lanes, lanes)),
       branch(lt(tail, length), masked(tail, length))});
  return block({Let{head, steps_to_line(target, first, bytes(target->element))},
                branch(lt(0, head) && is_long, aligned, usual)});
}

std::optional<Stmt> with_whole_lines_streamed(const RowNest& row, const Facts& facts) {
  if (row.store().mode != StoreMode::non_temporal || row.store().buffer->scope != Scope::global)
    return std::nullopt;
  // Each unrolled row has an alignment of its own, so they run one after another.
  const Var position = row.lane.var;
  Exprs has_row = conjuncts(row.store().predicate);
  std::erase_if(has_row, [&](const Expr& part) { return contains(part, position); });
  const Facts in_row = facts.with(row.unrolled).with(all_of(has_row));
  const Expr length = simplify(row.stored_length(), in_row);
  const Stmts body = statements_of(
      simplify(block(row.body), in_row.with_range(position, 0, length).with(row.channels)));
  const auto* store = body.empty() ? nullptr : body.back().as<Store>();
  if (store == nullptr || is_prefetch(store->mode) || !is_true(store->predicate) ||
      contains_any(all_of(has_row), variables_of(row.channels)))
    return std::nullopt;
  Ranges loops = row.channels;
  loops.insert(loops.begin(), row.lane);
  const auto step = stride_across(store->indices[0], loops);
  const bool starts_anywhere =
      std::ranges::all_of(find_all(store->value, Op::load), [&](const Expr& access) {
        return !may_share_memory(access->buffer, store->buffer) && is_true(predicate_of(access)) &&
               stride_along(indices_of(access).back(), position);
      });
  if (!step || !is_integer(*step, 1) || !starts_anywhere) return std::nullopt;

  const Buffer& target = store->buffer;
  const int64_t lanes = lanes_in({row.lane});
  const int64_t step_bytes = int64_t{lanes_in(row.channels)} * bytes(target->element);
  const int64_t block_length = std::lcm(lanes, cache_line / std::gcd(step_bytes, cache_line));
  const Expr first =
      substitute(store->indices[0], pair_up(variables_of(loops), Exprs(loops.size(), 0)));
  const Var head = make_var("head");
  const Var vectors = make_var("streamed_vectors");
  const Var vector = make_var("streamed");
  const Stmt streamed = loop(vector, vectors, LoopKind::serial,
                             row.vector_at(block(body), head + vector * lanes, lanes));
  // A loop of two iterations lets both ends share one copy of their code.
  const Var side = make_var("side");
  const Var begin = make_var("part_begin");
  const Var end = make_var("part_end");
  const Var part = make_var("part");
  const Stmt ends =
      block({Let{begin, select(eq(side, 0), 0, head + vectors * lanes)},
             Let{end, select(eq(side, 0), head, length)},
             loop(part, ceil_div(end - begin, lanes), LoopKind::serial,
                  row.vector_at(masked_from(*store, position, end), begin + part * lanes, lanes))});
  const Stmt one_row =
      block({Let{head, min(steps_to_line(target, simplify(first, in_row), step_bytes), length)},
             Let{vectors, (length - head) / block_length * (block_length / lanes)},
             loop(side, 2, LoopKind::serial, block({ends, branch(eq(side, 0), streamed)}))});
  return wrap_in_loops(row.unrolled, branch(all_of(has_row), one_row));
}

}  // namespace stridegen::lower
