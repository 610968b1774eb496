#include "lower/loops/scalar_reductions.h"

#include "tir/arith/interval.h"

namespace stridegen::lower {
namespace {

// An f32 sum that may be long becomes a sum of sums: one for each range, and for each block of it.
Expr in_blocks(const Expr& reduction) {
  if (reduction->reducer != Reducer::sum || reduction.scalar() != Scalar::f32) return reduction;
  const Ranges ranges = ranges_of(reduction);
  const auto most = [](const Expr& extent) { return value_range(extent).high; };
  Expr sum = reduction[0];
  for (size_t i = ranges.size(); i-- > 0;) {
    const auto& [var, extent] = ranges[i];
    if (most(extent) <= longest_chain) {
      sum = reduce(Reducer::sum, {ranges[i]}, sum);
      continue;
    }
    const Range block = {make_var(var->name + "_block"), ceil_div(extent, chain_block)};
    const Expr start = block.var * chain_block;
    const Range term = {make_var(var->name), min(chain_block, extent - start)};
    sum = reduce(Reducer::sum, {block},
                 reduce(Reducer::sum, {term}, substitute(sum, {{var, start + term.var}})));
  }
  return sum;
}

Stmt expanded(const Stmt& stmt) {
  Stmts before;
  Rewriter expand([&](const Expr& node, Rewriter& self) {
    if (!node->has_reduction) return node;
    if (node.op() != Op::reduce) return self.children(node);
    const Buffer total =
        make_buffer({.name = "total", .element = node.scalar(), .scope = Scope::local});
    const Expr own = with_fresh_reductions(node);
    Stmt body = expanded(Store{total, {}, accumulated(own->reducer, load(total, {}), own[0])});
    const Ranges ranges = ranges_of(own);
    for (size_t i = ranges.size(); i-- > 0;)
      body = expanded(loop(ranges[i].var, ranges[i].extent, LoopKind::serial, body));
    before.insert(before.end(),
                  {Allocate{total}, Store{total, {}, identity(own->reducer, own.scalar())}, body});
    return load(total, {});
  });
  const Stmt changed = map_own_exprs(stmt, std::ref(expand));
  before.push_back(changed);
  return block(before);
}

}  // namespace

Stmt with_reductions_as_loops(const Stmt& stmt) {
  Rewriter blocked([](const Expr& node, Rewriter& self) {
    if (!node->has_reduction) return node;
    return node.op() == Op::reduce ? in_blocks(self.children(node)) : self.children(node);
  });
  return expanded(map_own_exprs(stmt, std::ref(blocked)));
}

}  // namespace stridegen::lower
