#include "lower/loops/steady_state.h"

#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

// An edge of up to this many elements is thin.
constexpr int max_thin_edge = 256;

bool orders_indices(const Expr& condition) {
  return (condition.op() == Op::lt || condition.op() == Op::le) &&
         condition[0].type() == Scalar::index;
}

// At least 0 where the comparison holds.
Expr slack_of(const Expr& comparison) {
  return comparison[1] - comparison[0] - (comparison.op() == Op::lt ? 1 : 0);
}

// The comparisons that all hold where the condition does, with negations pushed inward.
Exprs comparisons_in(const Expr& condition) {
  Exprs found;
  for (const Expr& given : conjuncts(condition)) {
    const Expr part = push_negation(given);
    if (part.op() == Op::logical_and && part->depth < 16) {
      for (const Expr& each : comparisons_in(part)) found.push_back(each);
    }
    if (orders_indices(part)) found.push_back(part);
  }
  return found;
}

// Whether the expression grows with one of the loops.
bool rises_with(const Expr& expr, const Ranges& loops) {
  return std::ranges::any_of(loops, [&](const Range& loop) {
    const auto step = stride_along(expr, loop.var);
    return step && as_integer(*step).value_or(0) > 0;
  });
}

}  // namespace

bool is_straight_line(const For* nest) {
  return nest != nullptr && is_unrolled_or_vectorized(nest->kind);
}

Expr all_nonnegative(const std::vector<Polynomial>& slacks) {
  Expr all = make_bool(true);
  for (const Polynomial& slack : slacks) all = all && nonnegative_condition(slack);
  return all;
}

SteadyState::SteadyState(const Stmt& stmt, const Facts& facts, Options options)
    : options_(std::move(options)) {
  std::vector<Store> stores;
  walk(stmt, [&](const Stmt& node) {
    if (const auto* nest = node.as<For>())
      (is_straight_line(nest) ? straight_line_ : serial_).push_back({nest->var, nest->end});
    if (node.as<For>() != nullptr && node.as<For>()->kind == LoopKind::unrolled)
      unrolled_.push_back(node.as<For>()->var);
    if (const auto* store = node.as<Store>()) stores.push_back(*store);
  });
  facts_ = facts.with(straight_line_).with(options_.likely);
  if (!stores.empty() && !stores.back().predicate->reads_memory)
    facts_ = facts_.with(stores.back().predicate);
  for (const Store& store : stores) {
    predict_predicate(store.predicate, true);
    for (const Expr& index : store.indices) predict_interior(index);
    for (const Expr& expr : own_exprs(store)) {
      for (const Expr& access : find_all(expr, Op::load)) {
        predict_predicate(predicate_of(access), false);
        for (const Expr& index : indices_of(access)) predict_interior(index);
      }
      for (const Expr& choice : find_all(expr, Op::select)) {
        if (varies_by_lane(choice[0])) predict_side(choice[0]);
      }
    }
  }
}

Stmt SteadyState::simplified(const Stmt& stmt) const {
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    if (const auto found = simpler_.find(expr); found != simpler_.end()) return found->second;
    Expr node = self.children(expr);
    const auto found = simpler_.find(node);
    return found != simpler_.end() ? found->second : node;
  });
  return map_exprs(stmt, std::ref(rewriter));
}

bool SteadyState::has_thin_edge(const Polynomial& slack) const {
  return facts_.proves_nonnegative(slack + max_thin_edge);
}

bool SteadyState::varies_by_lane(const Expr& expr) const {
  return options_.lane.defined() ? contains(expr, options_.lane)
                                 : contains_any(expr, variables_of(straight_line_));
}

// Decides by how far the value can go each way: a boundary condition's is bounded by the filter's
// radius on one side, and by the tensor's size on the other. Nothing if that does not tell.
std::optional<bool> SteadyState::is_mostly_nonnegative(const Expr& value) const {
  for (const int reach : {4, max_thin_edge / 2, 1 << 16}) {
    const bool is_bounded_below = facts_.proves(le(-reach, value));
    const bool is_bounded_above = facts_.proves(le(value, reach));
    if (is_bounded_below != is_bounded_above) return is_bounded_below;
    if (is_bounded_below) break;
  }
  return std::nullopt;
}

// Guesses `otherwise` where the value's bounds do not decide, and notes that in `other_piece`.
bool SteadyState::guess_nonnegative(const Expr& value, bool otherwise) {
  const std::optional<bool> decided = is_mostly_nonnegative(value);
  if (!decided && !other_piece.defined() && varies_by_lane(value) && !value->reads_memory)
    other_piece = otherwise ? lt(value, 0) : le(0, value);
  return decided.value_or(otherwise);
}

// Adds the condition that the expression is at least 0 in every lane. Returns whether it could.
bool SteadyState::add_condition(const Expr& nonnegative) try {
  constexpr size_t max_slacks = 24;
  if (nonnegative->reads_memory || contains_any(nonnegative, variables_of(serial_)) ||
      (options_.keeps_uniform_conditions && !varies_by_lane(nonnegative)))
    return false;
  Intervals varying = intervals_of(straight_line_);
  const Expr value = simplify(nonnegative);
  if (options_.lane.defined()) {
    // The lane stays a variable, but a bounded term such as `x % 2` is replaced by its interval.
    // The slack may then no longer depend on the lane.
    for (const Expr& atom : Polynomial::of(value).atoms()) {
      if (varies_by_lane(atom) && (atom.op() == Op::mod || atom.op() == Op::cast))
        varying[atom] = interval_of(atom, varying);
    }
    varying.erase(options_.lane);
  }
  const Expr minimum = interval_of(value, varying).low;
  if (!minimum.defined()) return false;
  const Polynomial slack = Polynomial::of(simplify(minimum));
  if (slack.as_constant()) return slack.as_constant() >= 0;
  if (options_.keeps_uniform_conditions && !varies_by_lane(slack.to_expr())) return false;
  saves_masks = saves_masks || varies_by_lane(nonnegative);
  for (Polynomial& known : slacks) {
    const auto gap = (slack - known).as_constant();
    if (gap && *gap < 0) known = slack;
    if (gap) return true;
  }
  if (slacks.size() == max_slacks) return false;
  slacks.push_back(slack);
  return true;
} catch (const TooComplex&) {
  return false;
}

bool SteadyState::add_comparison(const Expr& comparison) {
  if (const auto found = simpler_.find(comparison); found != simpler_.end())
    return is_true(found->second);
  if (!add_condition(slack_of(comparison))) return false;
  simpler_[comparison] = make_bool(true);
  simpler_[!comparison] = make_bool(false);
  return true;
}

// A load's predicate is likely to be true, unless the load is for the edge itself.
void SteadyState::predict_predicate(const Expr& predicate, bool is_of_store) {
  for (const Expr& part : comparisons_in(predicate)) {
    if (simpler_.contains(part)) continue;
    extents_.push_back(part[1]);
    if (is_of_store || !varies_by_lane(part) || guess_nonnegative(slack_of(part), true))
      add_comparison(part);
  }
}

// `is_likely` is the guess for a condition that its own bounds do not decide.
void SteadyState::predict_side(const Expr& condition, std::optional<bool> is_likely) {
  if (condition.op() == Op::logical_not)
    return predict_side(condition[0], is_likely ? std::optional(!*is_likely) : std::nullopt);
  const bool is_either = condition.op() == Op::logical_or;
  const Exprs parts = comparisons_in(is_either ? !condition : condition);
  const bool guess = parts.size() > 1 || is_likely.value_or(true);
  for (const Expr& part : parts) {
    if (simpler_.contains(part)) continue;
    add_comparison(guess_nonnegative(slack_of(part), guess) ? part : !part);
  }
}

// Of a boundary condition's two subscripts, the interior's is the one that rises along the row, or
// else the shorter one: it is not reflected, and has no period added.
bool SteadyState::is_plainer(const Expr& first, const Expr& second) const {
  const auto rank = [&](const Expr& index) {
    return std::pair(!rises_with(index, straight_line_), find_all(index, Op::variable).size());
  };
  return rank(first) <= rank(second);
}

// Handles inner boundary conditions first, so that an outer one sees its operand simplified.
void SteadyState::predict_interior(const Expr& index) {
  rewrite_up(index, [&](const Expr& node) {
    if (const auto found = simpler_.find(node); found != simpler_.end()) return found->second;
    if (node.type() != Scalar::index || node->reads_memory || !varies_by_lane(node)) return node;
    const Expr piece = interior_piece(node);
    if (!piece.defined()) return node;
    saves_gathers = true;
    return simpler_[node] = piece;
  });
}

// Undefined if the node is no boundary condition, or the conditions cannot be tested.
Expr SteadyState::interior_piece(const Expr& node) {
  const auto where_nonnegative = [&](const Expr& nonnegative, const Expr& piece) {
    return add_condition(nonnegative) ? piece : Expr();
  };
  switch (node.op()) {
    case Op::min:
    case Op::max: {
      // A register tile's clamped row is the same in every step, so its address is hoisted.
      if (node.op() == Op::min && is_among(node[0], unrolled_) && !options_.lane.defined())
        return {};
      const Expr first_wins = node.op() == Op::min ? node[1] - node[0] : node[0] - node[1];
      const bool is_first =
          varies_by_lane(node[0]) != varies_by_lane(node[1])
              ? varies_by_lane(node[0])
              : is_mostly_nonnegative(first_wins).value_or(rises_with(node[0], straight_line_));
      return is_first ? where_nonnegative(first_wins, node[0])
                      : where_nonnegative(-first_wins, node[1]);
    }
    case Op::abs: {
      const Expr magnitude = guess_nonnegative(node[0], true) ? node[0] : -node[0];
      return where_nonnegative(magnitude, magnitude);
    }
    case Op::mod: {
      // A short period, such as a parity, is no boundary condition.
      if (varies_by_lane(node[1]) ||
          as_integer(node[1]).value_or(INT32_MAX) <= limits::vector_lanes)
        return {};
      // Users add the period to keep the dividend from being negative.
      const Expr lowered = simplify(node[0] - node[1]);
      const bool has_period_added = as_integer(node[1])
                                        ? is_mostly_nonnegative(lowered) == true
                                        : !contains_any(lowered, find_all(node[1], Op::variable));
      const Expr& wrapped = has_period_added ? lowered : node[0];
      // Nor is one that repeats many times, as in the index of a fused loop.
      if (!is_among(node[1], extents_) && !facts_.proves(le(wrapped, node[1] + max_thin_edge)))
        return {};
      return add_condition(wrapped) ? where_nonnegative(node[1] - 1 - wrapped, wrapped) : Expr();
    }
    case Op::select: {
      if (!varies_by_lane(node[0])) return {};
      predict_side(node[0], is_plainer(node[1], node[2]));
      const Expr condition = substitute(node[0], simpler_);
      return as_integer(condition) ? node[is_true(condition) ? 1 : 2] : Expr();
    }
    default: return {};
  }
}

}  // namespace stridegen::lower
