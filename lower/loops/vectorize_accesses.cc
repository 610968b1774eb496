// Vectorization for GPUs: scalar arithmetic between 128-bit loads and stores.
#include "lower/legalize/passes.h"
#include "lower/loops/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

constexpr int texel = 4;  // channels, and the lanes of a vec4

// The indices of the whole aligned group of four that holds an element.
Exprs texel_of(Exprs indices, const Facts& facts) {
  indices.back() = ramp(simplify(indices.back() / texel * texel, facts), 1, texel);
  return indices;
}

// The first index of an aligned run of four 32-bit elements, or undefined.
Expr aligned_run(const Buffer& buffer, const Exprs& indices, const Expr& predicate, const For& nest,
                 const Facts& facts) {
  const auto stride = stride_along(indices.back(), nest.var);
  if (extent_of(nest) != texel || bytes(buffer->element) != 4 || !stride ||
      !is_integer(*stride, 1) || !is_true(predicate)) {
    return {};
  }
  Expr first = simplify(substitute(indices.back(), {{nest.var, 0}}), facts);
  return facts.alignment(first, texel) == texel ? first : Expr();
}

// Unrolls a vectorized loop, and merges the lanes' loads and stores where they are contiguous.
Stmt lane_by_lane(const For& nest, const Facts& facts, Device device) {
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
  // Vector loads are bound to variables first, so that all of them precede the stores.
  Stmts stmts;
  Substitution vectors;
  const auto named = [&](const Expr& vector) {
    Var& name = vectors[vector];
    if (!name.defined()) {
      name =
          make_var(vector.op() == Op::load ? vector->buffer->name + "4" : "lanes", vector.type());
      stmts.emplace_back(Let{name, vector});
    }
    return name;
  };
  ExprMap<Exprs> done;
  const std::function<Exprs(const Expr&)> lanes_of = [&](const Expr& expr) {
    if (const auto found = done.find(expr); found != done.end()) return found->second;
    Exprs lanes(extent_of(nest), expr);
    if (!contains(expr, nest.var)) return lanes;
    std::vector<Exprs> operands;
    for (const Expr& operand : expr->operands) operands.push_back(lanes_of(operand));
    Expr whole;
    if (expr.op() == Op::load && expr->buffer->scope == Scope::global) {
      const Expr first =
          aligned_run(expr->buffer, indices_of(expr), predicate_of(expr), nest, facts);
      if (first.defined()) whole = named(load(expr->buffer, {ramp(first, 1, texel)}));
    } else if (device == Device::opencl && opencl_takes_vectors(expr.op()) &&
               expr.scalar() == Scalar::f32 && lanes.size() == texel) {
      whole = named(apply(expr.op(), {concat(operands[0])}));
    }
    for (int lane = 0; lane < extent_of(nest); ++lane) {
      Exprs own;
      for (const Exprs& operand : operands) own.push_back(operand[lane]);
      lanes[lane] = whole.defined()    ? shuffle({whole}, {lane})
                    : expr == nest.var ? Expr(lane)
                                       : with_operands(expr, own);
    }
    return done[expr] = lanes;
  };
  const Exprs values = simplify(lanes_of(store->value), facts);
  const Exprs predicates = simplify(lanes_of(store->predicate), facts);
  const auto indices_at = [&](int lane) {
    return simplify(
        map_each(store->indices, [&](const Expr& index) { return lanes_of(index)[lane]; }), facts);
  };
  const bool is_whole =
      store->buffer->channels == texel ||
      (store->mode == StoreMode::plain &&
       (store->buffer->scope == Scope::global || store->buffer->scope == Scope::shared) &&
       aligned_run(store->buffer, store->indices, store->predicate, nest, facts).defined());
  for (int lane = 0; lane < (is_whole ? std::min(1, extent_of(nest)) : extent_of(nest)); ++lane) {
    const Exprs indices = indices_at(lane);
    stmts.emplace_back(Store{store->buffer, is_whole ? texel_of(indices, facts) : indices,
                             is_whole ? concat(values) : values[lane], predicates[lane],
                             store->mode});
  }
  return block(stmts);
}

// An image is read a whole texel at a time, so a load of one channel selects it from the texel.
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

Stmt without_vector_loops(const Stmt& stmt, const Facts& facts, Device device) {
  const auto* nest = stmt.as<For>();
  if (nest != nullptr && nest->kind == LoopKind::vectorized)
    return lane_by_lane(*nest, facts, device);
  return map_children(stmt, facts, [&](const Stmt& child, const Facts& known) {
    return without_vector_loops(child, known, device);
  });
}

}  // namespace

Stmt vectorize_accesses(const Stmt& body, const Facts& facts, Device device) {
  return with_whole_texels(without_vector_loops(body, facts, device), facts);
}

}  // namespace stridegen::lower
