#include "lower/loops/scalar_reductions.h"

#include "tir/arith/interval.h"

namespace stridegen::lower {
namespace {

// Blocked summation: an f32 sum that may be long becomes nested sums, one for each range and one
// for each block of a long range.
Expr in_blocks(const Expr& reduction) {
  if (reduction->reducer != Reducer::sum || reduction.scalar() != Scalar::f32) return reduction;
  const Ranges ranges = ranges_of(reduction);
  const auto max_value = [](const Expr& extent) { return value_range(extent).high; };
  Expr sum = reduction[0];
  for (size_t i = ranges.size(); i-- > 0;) {
    const auto& [var, extent] = ranges[i];
    if (max_value(extent) <= max_sequential_terms) {
      sum = reduce(Reducer::sum, {ranges[i]}, sum);
      continue;
    }
    const Range block = {make_var(var->name + "_block"), ceil_div(extent, summation_block)};
    const Expr start = block.var * summation_block;
    const Range term = {make_var(var->name), min(summation_block, extent - start)};
    sum = reduce(Reducer::sum, {block},
                 reduce(Reducer::sum, {term}, substitute(sum, {{var, start + term.var}})));
  }
  return sum;
}

Stmt expand_reductions(const Stmt& stmt) {
  Stmts before;
  Rewriter expand([&](const Expr& node, Rewriter& self) {
    if (!node->has_reduction) return node;
    if (node.op() != Op::reduce) return self.children(node);
    const Buffer accumulator =
        make_buffer({.name = "accumulator", .element = node.scalar(), .scope = Scope::local});
    const Expr own = with_fresh_reductions(node);
    Stmt body = expand_reductions(
        Store{accumulator, {}, accumulated(own->reducer, load(accumulator, {}), own[0])});
    const Ranges ranges = ranges_of(own);
    for (size_t i = ranges.size(); i-- > 0;)
      body = expand_reductions(loop(ranges[i].var, ranges[i].extent, LoopKind::serial, body));
    before.insert(before.end(),
                  {Allocate{accumulator},
                   Store{accumulator, {}, identity(own->reducer, own.scalar())}, body});
    return load(accumulator, {});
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
  return expand_reductions(map_own_exprs(stmt, std::ref(blocked)));
}

}  // namespace stridegen::lower
