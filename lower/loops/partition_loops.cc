// Loop partitioning, also called index-set splitting or loop peeling. Predicates and clamps matter
// only near a tensor's edges. This pass finds the steady state, in which all of them hold for every
// lane, and gives it a copy of the code without them.
#include <algorithm>
#include <ranges>

#include "lower/loops/align_stores.h"
#include "lower/loops/passes.h"
#include "lower/loops/peel_borders.h"
#include "lower/loops/shift_reduction_tail.h"
#include "lower/loops/steady_state.h"
#include "lower/loops/vectorize.h"
#include "lower/schedule/loop_nest.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// One straight-line loop, or several, as fusion leaves them. Each may be under a condition, as in a
// software pipeline, or be the step of a scan whose state is in registers.
bool has_only_straight_line_loops(const Stmt& body) {
  const auto is_straight = [](const Stmt& stmt) { return is_straight_line(stmt.as<For>()); };
  const std::function<bool(const Stmt&)> is_simple = [&](const Stmt& stmt) {
    if (const auto* choice = stmt.as<If>()) {
      return is_simple(choice->then_case) &&
             (choice->else_case.is_empty() || is_simple(choice->else_case));
    }
    const auto* steps = stmt.as<For>();
    if (steps == nullptr || !is_straight(steps->body)) return is_straight(stmt);
    const auto* store = steps->body.as<For>()->body.as<Store>();
    return is_straight(stmt) || (store != nullptr && store->buffer->scope == Scope::local &&
                                 !contains(store->indices[0], steps->var));
  };
  const Stmts stmts = statements_of(body);
  return stmts.size() > 1 ? std::ranges::all_of(stmts, is_simple)
                          : std::ranges::all_of(stmts, is_straight);
}

struct Versions {
  std::vector<Polynomial> slacks;
  Stmt steady;
  Stmt edge;  // for the other iterations
};

Stmt partition_straight_line(const Stmt& nest, const Facts& facts);

// A long body is not unrolled at the edges. Its unrolled loop becomes a serial one, whose
// iterations are partitioned in turn. Accumulators stay unrolled, or they could not be kept in
// registers.
Stmt for_edges(const Stmt& stmt, const Facts& facts) {
  constexpr int64_t max_unrolled_cost = 32;
  const auto* nest = stmt.as<For>();
  if (nest == nullptr || nest->kind != LoopKind::unrolled) return stmt;
  const auto [loops, body] = vector_loops_at(nest->body);
  const auto* store = loops.empty() ? nullptr : body.back().as<Store>();
  if (store == nullptr || is_true(store->predicate) || cost_of(store->value) <= max_unrolled_cost)
    return stmt;
  const Loop rows = {nest->var, nest->end};
  const Expr end = clipped_extent(rows, conjuncts(store->predicate), variables_of(loops));
  return loop(nest->var, end->reads_memory ? nest->end : end, LoopKind::serial,
              partition_straight_line(nest->body, facts.with_range(nest->var, 0, nest->end)));
}

// A row may have several long pieces, as in a concatenation or a triangular mask. The steady state
// is the first. For one cheap store, this gives each of the next few its own copy too.
Stmt with_other_pieces(const Stmt& stmt, const SteadyState& first, const Facts& facts) {
  constexpr int max_pieces = 4;
  constexpr int64_t max_cost = 32;
  Stmt edge = for_edges(stmt, facts);
  const auto [loops, body] = vector_loops_at(stmt);
  const auto* store = loops.empty() || body.size() > 1 ? nullptr : body[0].as<Store>();
  if (store == nullptr || cost_of(store->value) > max_cost) return edge;
  std::vector<SteadyState> pieces = {first};
  Expr likely = make_bool(true);
  while (pieces.size() < max_pieces && pieces.back().other_piece.defined()) {
    likely = likely && pieces.back().other_piece;
    pieces.emplace_back(stmt, facts, SteadyState::Options{.likely = likely});
  }
  Stmt all = edge;
  for (const SteadyState& piece : pieces | std::views::drop(1) | std::views::reverse)
    all = branch(simplify(all_nonnegative(piece.slacks), facts), piece.simplified(stmt), all);
  return all;
}

std::optional<Versions> versions_of(const Stmt& stmt, const Facts& facts) {
  const SteadyState state(stmt, facts, {});
  if (!state.saves_masks) return std::nullopt;
  return Versions{state.slacks, state.simplified(stmt), with_other_pieces(stmt, state, facts)};
}

// Splits off a prologue and an epilogue, for a steady state from `first` to `end` that exists only
// where `is_reached` holds. A loop of two iterations lets both share one copy of their code.
Stmt between_edges(const For& nest, const Versions& versions, const Expr& first, const Expr& end,
                   const Expr& is_reached) {
  const Var steady_begin = make_var(nest.var->name + "_begin");
  const Var steady_end = make_var(nest.var->name + "_steady");
  const Var side = make_var("side");
  const Expr is_before = eq(side, 0);
  const For edge = {nest.var, select(is_before, nest.begin, steady_end),
                    select(is_before, steady_begin, nest.end), nest.kind, versions.edge};
  const For steady = {nest.var, steady_begin, steady_end, nest.kind, versions.steady};
  return block({Let{steady_begin, max(min(first, nest.end), nest.begin)},
                Let{steady_end, select(is_reached, max(end, steady_begin), steady_begin)},
                loop(side, 2, LoopKind::serial, block({edge, branch(is_before, steady)}))});
}

// Where the steady state is a range of the iterations, splits the loop into a main loop without
// any test, and the rest. With `capabilities`, a reduction's tail avoids the masks that those lack.
std::optional<Stmt> split_loop(const For& nest, const Versions& versions, const Facts& facts,
                               const Capabilities* capabilities) {
  Expr first = nest.begin;
  Expr end = nest.end;
  std::vector<Polynomial> fixed;
  Exprs excesses;
  for (const Polynomial& slack : versions.slacks) {
    const auto stride = stride_along(slack.to_expr(), nest.var);
    if (!stride || !as_integer(*stride)) return std::nullopt;
    if (!restrict_to(slack, nest.var, first, end)) fixed.push_back(slack);
    if (as_integer(*stride) < 0) excesses.push_back((-slack).to_expr());
  }
  if (first != nest.begin) return between_edges(nest, versions, first, end, all_nonnegative(fixed));
  const Var steady_end = make_var(nest.var->name + "_steady");
  // A tail of one iteration becomes a branch. Its masks are then the same in every row, so LLVM
  // computes them once.
  const Facts before_last = facts.with_range(nest.var, nest.begin, nest.end - 1);
  const bool is_one_iteration = std::ranges::all_of(versions.slacks, [&](const Polynomial& slack) {
    return before_last.proves_nonnegative(slack);
  });
  Stmt last = versions.edge;
  if (excesses.size() == 1 && capabilities != nullptr) {
    const auto shifted = shift_reduction_tail(nest, versions.steady, excesses[0],
                                              facts.with(all_nonnegative(fixed)), *capabilities);
    if (shifted) last = branch(lt(nest.begin, steady_end), *shifted, last);
  }
  const Stmt tail = is_one_iteration ? branch(lt(steady_end, nest.end),
                                              substitute(last, {{nest.var, steady_end}}))
                                     : For{nest.var, steady_end, nest.end, nest.kind, last};
  return block({Let{steady_end, select(all_nonnegative(fixed), max(end, nest.begin), nest.begin)},
                For{nest.var, nest.begin, steady_end, nest.kind, versions.steady}, tail});
}

std::optional<Stmt> split_loop(const For* nest, const Facts& facts,
                               const Capabilities* capabilities) {
  if (nest == nullptr || nest->kind != LoopKind::serial || nest->end->reads_memory ||
      !has_only_straight_line_loops(nest->body))
    return std::nullopt;
  const auto versions =
      versions_of(nest->body, facts.with_range(nest->var, nest->begin, nest->end));
  return versions ? split_loop(*nest, *versions, facts, capabilities) : std::nullopt;
}

// Loop unswitching, for an innermost loop over several straight-line nests whose steady state does
// not depend on it. With the branch outside, LLVM can hoist their invariant loads.
std::optional<Stmt> unswitch_loop(const For& nest, const Facts& facts) {
  const Stmts stmts = statements_of(nest.body);
  const auto is_simple = [](const Stmt& stmt) {
    const auto* inner = stmt.as<For>();
    const bool is_unrolled_store = is_straight_line(inner) && inner->body.as<Store>() != nullptr;
    return stmt.as<Allocate>() != nullptr || is_unrolled_store ||
           (inner != nullptr && !vector_loops_at(stmt).loops.empty());
  };
  if (nest.kind != LoopKind::serial || stmts.size() < 2 || !std::ranges::all_of(stmts, is_simple))
    return std::nullopt;
  const auto versions = versions_of(nest.body, facts.with_range(nest.var, nest.begin, nest.end));
  const Expr is_steady = versions ? all_nonnegative(versions->slacks) : Expr();
  if (!versions || contains(is_steady, nest.var)) return std::nullopt;
  return branch(simplify(is_steady, facts),
                For{nest.var, nest.begin, nest.end, nest.kind, versions->steady}, nest);
}

// Partitions one unrolled or vectorized nest, by a branch.
Stmt partition_straight_line(const Stmt& nest, const Facts& facts) try {
  const auto versions = versions_of(nest, facts);
  if (!versions) return nest;
  return branch(simplify(all_nonnegative(versions->slacks), facts), versions->steady,
                versions->edge);
} catch (const TooComplex&) {
  return nest;
}

}  // namespace

Stmt partition_loops(const Stmt& body, const Facts& facts, const Capabilities& capabilities,
                     const Exprs& may_alias) try {
  const auto* nest = body.as<For>();
  if (is_straight_line(nest)) return partition_straight_line(body, facts);
  const auto row = nest != nullptr ? as_row_nest(*nest, facts) : std::nullopt;
  if (auto peeled = row ? peel_borders(*row, facts, capabilities, may_alias) : std::nullopt)
    return *peeled;
  if (auto streamed = row ? with_whole_lines_streamed(*row, facts) : std::nullopt) return *streamed;
  if (auto unswitched = nest != nullptr ? unswitch_loop(*nest, facts) : std::nullopt)
    return *unswitched;
  if (auto split = split_loop(nest, facts, &capabilities)) {
    if (!row) return *split;
    return with_short_rows_shifted(with_aligned_stores(*split, *row, facts, capabilities), *row,
                                   facts, capabilities, may_alias);
  }
  return map_children(body, facts, [&](const Stmt& child, const Facts& inside) {
    return partition_loops(child, inside, capabilities, may_alias);
  });
} catch (const TooComplex&) {
  return body;
}

Stmt peel_tail(const Stmt& nest) try {
  return split_loop(nest.as<For>(), {}, nullptr).value_or(nest);
} catch (const TooComplex&) {
  return nest;
}

Stmt partition_vector_loops(const Stmt& body, const Facts& facts) {
  const auto* nest = body.as<For>();
  const bool is_vector = nest != nullptr && nest->kind == LoopKind::vectorized;
  return is_vector ? partition_straight_line(body, facts)
                   : map_children(body, facts, partition_vector_loops);
}

}  // namespace stridegen::lower
