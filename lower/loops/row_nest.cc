#include "lower/loops/row_nest.h"

#include "lower/loops/vectorize.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {

Expr RowNest::stored_length() const {
  Expr first = 0;
  Expr end = length;
  for (const Expr& part : conjuncts(store().predicate)) {
    if (part.op() == Op::lt && part[0].type() == Scalar::index && !part->reads_memory &&
        !contains_any(part, variables_of(unrolled)) && !contains_any(part, variables_of(channels)))
      restrict_to(Polynomial::of(part[1] - part[0] - 1), lane.var, first, end);
  }
  return end;
}

Stmt RowNest::vector_at(const Stmt& version, const Expr& start, const Expr& lanes) const {
  const Var own = make_var(lane.var->name);
  return loop(own, lanes, LoopKind::vectorized,
              wrap_in_loops(channels, substitute(version, {{lane.var, start + own}}),
                            LoopKind::vectorized));
}

std::optional<RowNest> as_row_nest(const For& outer, const Facts& facts) {
  if (outer.kind != LoopKind::serial || !is_integer(outer.begin, 0) || outer.end->reads_memory)
    return std::nullopt;
  RowNest row;
  Stmt inner = outer.body;
  for (; inner.as<For>() != nullptr && inner.as<For>()->kind == LoopKind::unrolled;
       inner = Stmt(inner.as<For>()->body))
    row.unrolled.push_back({inner.as<For>()->var, inner.as<For>()->end});
  const auto [loops, body] = vector_loops_at(inner);
  if (loops.empty() || body.back().as<Store>() == nullptr ||
      is_prefetch(body.back().as<Store>()->mode))
    return std::nullopt;
  row.lane = loops[0];
  row.channels = {loops.begin() + 1, loops.end()};
  row.body = statements_of(substitute(block(body), {{outer.var, 0}}));
  row.length = outer.end * row.lane.extent;
  const Facts inside = facts.with_range(outer.var, 0, outer.end).with(row.unrolled).with(loops);
  const Expr position = outer.var * row.lane.extent + row.lane.var;
  const Exprs restored = substitute(own_exprs(row.body.back()), {{row.lane.var, position}});
  if (simplify(restored, inside) != simplify(own_exprs(body.back()), inside)) return std::nullopt;
  return row;
}

bool restrict_to(const Polynomial& slack, const Var& position, Expr& first, Expr& end) {
  const Expr value = slack.to_expr();
  if (const auto stride = stride_along(value, position)) {
    const auto step = static_cast<int64_t>(as_integer(*stride).value_or(0));
    const Expr at_start = substitute(value, {{position, 0}});
    if (step > 0) first = max(first, ceil_div(-at_start, step));
    if (step < 0) end = min(end, at_start / -step + 1);
    return step != 0;
  }
  for (const Expr& atom : slack.atoms()) {
    if (atom.op() != Op::div || !contains(atom, position) || as_integer(atom[1]).value_or(0) < 1)
      continue;
    const auto [factor, rest] = slack.split(atom);
    const Wide sign = factor.as_constant().value_or(0);
    if ((sign != 1 && sign != -1) || contains(rest.to_expr(), position)) return false;
    const Expr scaled = rest.to_expr() * atom[1];
    return restrict_to(Polynomial::of(sign > 0 ? scaled + atom[0] : scaled + atom[1] - 1 - atom[0]),
                       position, first, end);
  }
  return false;
}

}  // namespace stridegen::lower
