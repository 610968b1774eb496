#include "lower/loops/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

int extent_of(const For& nest) { return static_cast<int>(as_integer(nest.end).value()); }

constexpr int texel = 4;

Exprs texel_of(Exprs indices, const Facts& facts) {
  indices.back() = ramp(simplify(indices.back() / texel * texel, facts), 1, texel);
  return indices;
}

// The first index of an aligned run of four 32-bit elements, or undefined.
Expr aligned_run(const Buffer& buffer, const Exprs& indices, const Expr& predicate, const For& nest,
                 const Facts& facts) {
  const auto stride = stride_along(indices.back(), nest.var);
  if (extent_of(nest) != texel || buffer->scope != Scope::global || bytes(buffer->element) != 4 ||
      !stride || !is_integer(*stride, 1) || !is_true(predicate)) {
    return {};
  }
  Expr first = simplify(substitute(indices.back(), {{nest.var, 0}}), facts);
  return facts.alignment(first, texel) == texel ? first : Expr();
}

Stmt lane_by_lane(const For& nest, const Facts& facts) {
  const auto* store = nest.body.as<Store>();
  if (store == nullptr) {
    // The last statement stores; those before it compute its reductions.
    const Stmts stmts = statements_of(nest.body);
    Store last = *stmts.back().as<Store>();
    Stmts all;
    Exprs values;
    for (int lane = 0; lane < extent_of(nest); ++lane) {
      values.push_back(make_var("channel", last.value.type()));
      Stmts own(stmts.begin(), stmts.end() - 1);
      own.emplace_back(Let{values.back(), last.value});
      all.push_back(substitute(block(own), {{nest.var, lane}}));
    }
    const Substitution first = {{nest.var, 0}};
    all.emplace_back(Store{last.buffer, texel_of(substitute(last.indices, first), facts),
                           concat(values), substitute(last.predicate, first)});
    return block(all);
  }
  const auto at = [&](const Expr& expr, int lane) {
    const Expr grouped = rewrite_up(expr, [&](const Expr& node) {
      if (node.op() != Op::load) return node;
      const Expr first =
          aligned_run(node->buffer, indices_of(node), predicate_of(node), nest, facts);
      return first.defined() ? shuffle({load(node->buffer, {ramp(first, 1, texel)})}, {lane})
                             : node;
    });
    return simplify(substitute(grouped, {{nest.var, lane}}), facts);
  };
  Exprs values;
  Stmts stores;
  for (int lane = 0; lane < extent_of(nest); ++lane) {
    values.push_back(at(store->value, lane));
    const Exprs indices =
        map_each(store->indices, [&](const Expr& index) { return at(index, lane); });
    stores.emplace_back(
        Store{store->buffer, indices, values.back(), at(store->predicate, lane), store->mode});
  }
  const Store& first = *stores[0].as<Store>();
  const bool is_whole =
      store->mode == StoreMode::plain &&
      aligned_run(store->buffer, store->indices, store->predicate, nest, facts).defined();
  if (!is_whole && store->buffer->channels != texel) return block(stores);
  return Store{first.buffer, texel_of(first.indices, facts), concat(values), first.predicate};
}

Expr channel_of_texel(const Expr& node, const Facts& facts) {
  if (node.op() != Op::load || node->buffer->channels != texel || node.lanes() != 1) return node;
  const Expr whole = load(node->buffer, texel_of(indices_of(node), facts), predicate_of(node));
  const Expr channel = simplify(indices_of(node).back() % texel, facts);
  Expr value = shuffle({whole}, {0});
  for (int lane = 1; lane < texel; ++lane)
    value = select(eq(channel, lane), shuffle({whole}, {lane}), value);
  return value;
}

Stmt with_whole_texels(const Stmt& stmt, const Facts& facts) {
  const Stmt own = map_own_exprs(stmt, [&](const Expr& expr) {
    return rewrite_up(expr, [&](const Expr& node) { return channel_of_texel(node, facts); });
  });
  return map_children(own, facts, with_whole_texels);
}

Stmt without_vector_loops(const Stmt& stmt, const Facts& facts) {
  const auto* nest = stmt.as<For>();
  if (nest != nullptr && nest->kind == LoopKind::vectorized) return lane_by_lane(*nest, facts);
  return map_children(stmt, facts, without_vector_loops);
}

}  // namespace

Stmt vectorize_accesses(const Stmt& body, const Facts& facts) {
  return with_whole_texels(without_vector_loops(body, facts), facts);
}

}  // namespace stridegen::lower
