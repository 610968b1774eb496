// Transposition in registers. If further vectorized loops lie inside the two that are exchanged,
// their lanes move together as one cell, such as a pixel or the four bytes of a dot product.
#include <algorithm>
#include <bit>
#include <span>

#include "lower/loops/passes.h"
#include "lower/loops/vectorize.h"
#include "lower/loops/vectorizer.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Transposes a square block of vectors in registers. Shuffles are cheapest within 16 bytes, so
// whole 16-byte groups are exchanged first, which can often be folded into the loads, and the
// remaining rounds interleave within the groups.
Exprs transpose_block(Exprs rows, Stmts& lets) {
  const auto side = static_cast<int>(rows.size());
  const int cell = rows[0].lanes() / side;
  const auto cells_in_group = static_cast<unsigned>(16 / (cell * bytes(rows[0].scalar())));
  const int group = std::clamp(static_cast<int>(std::bit_floor(cells_in_group)), 1, side);
  const auto name_all = [&](const Exprs& values) {
    for (int i = 0; i < side; ++i) {
      rows[i] = make_var("row", values[i].type());
      lets.emplace_back(Let{rows[i], values[i]});
    }
  };
  const auto mix = [&](int a, int b, const auto& source_of_lane) {
    std::vector<int> lanes(rows[a].lanes());
    for (int lane = 0; lane < side * cell; ++lane)
      lanes[lane] = source_of_lane(lane / cell) * cell + lane % cell;
    return shuffle({rows[a], rows[b]}, lanes);
  };
  name_all(Exprs(rows));
  Exprs next(side);
  for (int size = side / 2; size >= group; size /= 2) {
    for (int i = 0; i < side; ++i) {
      next[i] = mix(i & ~size, i | size, [&](int lane) {
        return ((lane & size) != 0 ? side : 0) + ((lane & ~size) | (i & size));
      });
    }
    name_all(next);
  }
  for (int round = 1; round < group; round *= 2) {
    for (int i = 0; i < side; ++i) {
      const int first = i / group * group + i % group / 2;
      next[i] = mix(first, first + group / 2, [&](int lane) {
        return lane % 2 * side + lane / group * group + i % 2 * (group / 2) + lane % group / 2;
      });
    }
    name_all(next);
  }
  return rows;
}

// Unrolls the store over `rows`. Each row's address is the previous one plus the stride (strength
// reduction), since keeping every multiple of the stride would spill registers.
std::vector<Store> unroll_rows(const Store& store, const Range& rows, const Ranges& lanes,
                               Stmts& lets) {
  Exprs loops = variables_of(lanes);
  loops.push_back(rows.var);
  ExprMap<Expr> firsts;  // each index at lane 0 of the previous row
  const auto advance_row = [&](const Exprs& indices, int row, ExprSet& done) -> Exprs {
    const Expr& index = indices[0];
    const auto stride = stride_along(index, rows.var);
    const auto step = stride_across(index, lanes);
    if (indices.size() != 1 || !stride || !step || as_integer(*stride) || index->reads_memory ||
        contains_any(*stride + *step, loops))
      return indices;
    if (done.insert(index).second) {
      const Expr first = row == 0
                             ? simplify(substitute(index, pair_up(loops, Exprs(loops.size(), 0))))
                             : firsts[index] + *stride;
      lets.emplace_back(Let{firsts[index] = make_var("first"), first});
    }
    Expr lane = 0;
    for (const Range& loop : lanes) lane = lane * loop.extent + loop.var;
    return {firsts[index] + *step * lane};
  };
  std::vector<Store> stores;
  for (int row = 0; row < lanes_in({rows}); ++row) {
    ExprSet done;
    Store own = store;
    own.indices = advance_row(store.indices, row, done);
    own.value = rewrite_up(store.value, [&](const Expr& node) {
      return node.op() == Op::load
                 ? load(node->buffer, advance_row(indices_of(node), row, done), predicate_of(node))
                 : node;
    });
    const auto at_row = [&](const Expr& expr) {
      return simplify(substitute(expr, {{rows.var, row}}));
    };
    stores.push_back(*map_own_exprs(own, at_row).as<Store>());
  }
  return stores;
}

}  // namespace

Stmt vectorize_transposed(const For& outer) {
  const auto [along, body] = vector_loops_at(outer.body);
  const Store* store = along.empty() ? nullptr : body.back().as<Store>();
  if (store == nullptr || is_prefetch(store->mode) || along[0].extent != outer.end)
    return For{outer.var, outer.begin, outer.end, LoopKind::serial, vectorize(outer.body)};
  Ranges across = along;
  across[0].var = outer.var;
  Stmts stmts;
  // Prefetches come before the store, and run along the loads.
  for (const Stmt& prefetch : std::span(body).first(body.size() - 1)) {
    for (const Store& row : unroll_rows(*prefetch.as<Store>(), along[0], across, stmts))
      stmts.push_back(vectorize_store(row, across));
  }
  Exprs rows;
  for (const Store& row : unroll_rows({store->buffer, {0}, store->value}, along[0], across, stmts))
    rows.push_back(Vectorizer(across).vector_over(row.value, across));
  rows = transpose_block(rows, stmts);
  Store destination = *store;
  destination.value = 0;
  auto next_row = rows.begin();
  Vectorizer vectorizer(along);
  for (const Store& row : unroll_rows(destination, across[0], along, stmts)) {
    Exprs indices = map_each(row.indices, std::ref(vectorizer));
    indices.back() = broadcast(indices.back(), lanes_in(along));
    stmts.emplace_back(
        Store{row.buffer, indices, *next_row++, vectorizer(row.predicate), row.mode});
  }
  return block(stmts);
}

}  // namespace stridegen::lower
