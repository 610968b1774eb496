#include "lower/loops/shift_reduction_tail.h"

#include <algorithm>

#include "lower/dot_products.h"
#include "lower/loops/vectorize.h"
#include "lower/loops/vectorizer.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The step that accumulates only where the condition holds.
Expr only_where(const Expr& condition, const Expr& step, const Expr& accumulator, bool is_folded) {
  if (!is_folded) return select(condition, step, accumulator);
  const auto reducer = reducer_of(step, accumulator);
  if (!reducer) return {};
  return combine(*reducer, accumulator, term_or_identity(*reducer, condition, step[1]));
}

}  // namespace

std::optional<Stmt> shift_reduction_tail(const For& nest, const Stmt& steady, const Expr& excess,
                                         const Facts& facts, const Capabilities& capabilities) {
  const auto* rows = steady.as<For>();
  if (rows != nullptr && rows->kind == LoopKind::unrolled && nest.body.as<For>() != nullptr) {
    const For inner = {nest.var, nest.begin, nest.end, nest.kind, nest.body.as<For>()->body};
    const auto body = shift_reduction_tail(inner, rows->body, excess,
                                           facts.with_range(rows->var, 0, rows->end), capabilities);
    return body ? std::optional(loop(rows->var, rows->end, rows->kind, *body)) : std::nullopt;
  }
  const auto [loops, body] = vector_loops_at(steady);
  const auto* store = loops.empty() ? nullptr : body.back().as<Store>();
  const Stmts guarded = vector_loops_at(nest.body).body;
  const auto* original = guarded.empty() ? nullptr : guarded.back().as<Store>();
  if (store == nullptr || original == nullptr || store->buffer->scope != Scope::local ||
      !is_true(original->predicate))
    return std::nullopt;
  const Expr accumulator = load(store->buffer, store->indices);
  const Var held = make_var("accumulator", accumulator.type());
  const Expr step = substitute(store->value, {{accumulator, held}});
  const Exprs loads = find_all(step, Op::load);
  // A masked load whose stride is known only at run time goes lane by lane.
  const auto lacks_masks = [&, lane = loops.back().var](const Expr& each) {
    const auto stride = stride_along(indices_of(each).back(), lane);
    return !capabilities.can_mask(each.scalar()) || (stride && !as_integer(*stride));
  };
  const auto is_own = [&](const Expr& each) { return each->buffer == store->buffer; };
  if (contains(accumulator, nest.var) || !contains(step, held) ||
      std::ranges::none_of(loads, lacks_masks) || std::ranges::any_of(loads, is_own))
    return std::nullopt;

  // The term must depend only on the flattened position. It is then the term with the position in
  // place of the innermost variable, and 0 for the others.
  Expr lane = 0;
  Substitution at_start = {{nest.var, 0}};
  for (const Range& each : loops) {
    lane = lane * each.extent + each.var;
    if (each.var != loops.back().var) at_start[each.var] = 0;
  }
  const Expr position = nest.var * lanes_in(loops) + lane;
  const auto at = [&, general = substitute(step, at_start)](const Expr& where) {
    return substitute(general, {{loops.back().var, where}});
  };
  const Facts inside = facts.with_range(nest.var, nest.begin, nest.end).with(loops);
  if (!is_integer(simplify(excess - substitute(excess, {{nest.var, nest.var - 1}})),
                  lanes_in(loops)) ||
      simplify(at(position), inside) != simplify(step, inside))
    return std::nullopt;

  // The lanes past the end must have no effect, and the others must need no predicate.
  const Expr exists = lt(lane + excess, lanes_in(loops));
  if (simplify(original->value, inside.with(!exists)) !=
          simplify(accumulator, inside.with(!exists)) ||
      simplify(original->value, inside.with(exists)) != simplify(store->value, inside.with(exists)))
    return std::nullopt;

  const bool is_folded = !contains(accumulator, loops.back().var);
  const Expr value = only_where(le(excess, lane), at(position - excess), held, is_folded);
  if (!value.defined()) return std::nullopt;
  const Store shifted = {store->buffer, store->indices, substitute(value, {{held, accumulator}})};
  return wrap_in_loops(loops, shifted, LoopKind::vectorized);
}

}  // namespace stridegen::lower
