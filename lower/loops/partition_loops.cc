// Loop partitioning, also called index-set splitting or loop peeling. Predicates and clamps matter
// only near a tensor's edges. This pass finds the steady state, in which all of them hold for every
// lane, and gives it a copy of the code without them.
#include <algorithm>

#include "lower/loops/passes.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether this is a loop that becomes straight-line code.
bool is_straight_line(const For* nest) {
  return nest != nullptr && is_unrolled_or_vectorized(nest->kind);
}

// The shape that software pipelining leaves: several straight-line loops, each under a condition.
bool is_software_pipelined(const Stmt& body) {
  const Stmts stmts = statements_of(body);
  return stmts.size() > 1 && std::ranges::all_of(stmts, [](const Stmt& stmt) {
           const auto* choice = stmt.as<If>();
           return choice != nullptr && choice->else_case.is_empty() &&
                  is_straight_line(choice->then_case.as<For>());
         });
}

// Collects the conditions that are likely to hold in all iterations of a statement's straight-line
// loops: predicates are true, and clamps have no effect.
class SteadyState {
 public:
  explicit SteadyState(const Stmt& stmt) {
    walk(stmt, [&](const Stmt& node) {
      const auto* nest = node.as<For>();
      if (nest != nullptr)
        (is_straight_line(nest) ? straight_line_ : serial_).push_back({nest->var, nest->end});
    });
    walk(stmt, [&](const Stmt& node) {
      if (const auto* store = node.as<Store>()) {
        expect_true(store->predicate);
        for (const Expr& index : store->indices) expect_unclamped(index);
      }
      for (const Expr& expr : node.as<Store>() != nullptr ? own_exprs(node) : Exprs()) scan(expr);
    });
  }

  // The steady state is where each of these is at least 0.
  std::vector<Polynomial> slacks;
  Substitution simpler;      // what the conditions and clamps become there
  bool saves_masks = false;  // some condition differs from lane to lane

 private:
  void scan(const Expr& expr) {
    walk(expr, [&](const Expr& node) {
      if (node.op() == Op::load) {
        expect_true(predicate_of(node));
        for (const Expr& index : indices_of(node)) expect_unclamped(index);
      }
      if (node.op() == Op::select && contains_any(node[0], variables_of(straight_line_)))
        expect_true(node[0]);
      return true;
    });
  }

  // Adds the condition that the expression is at least 0 in every lane. Returns whether it could.
  bool assume(const Expr& nonnegative) try {
    constexpr size_t max_slacks = 24;
    if (nonnegative->reads_memory || contains_any(nonnegative, variables_of(serial_))) return false;
    const Expr minimum = interval_of(simplify(nonnegative), intervals_of(straight_line_)).low;
    if (!minimum.defined()) return false;
    const Polynomial slack = Polynomial::of(simplify(minimum));
    if (slack.as_constant()) return slack.as_constant() >= 0;
    saves_masks = saves_masks || contains_any(nonnegative, variables_of(straight_line_));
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

  void expect_true(const Expr& condition) {
    for (const Expr& given : conjuncts(condition)) {
      const Expr part = push_negation(given);
      if (part.op() == Op::logical_and && part->depth < 16) expect_true(part);
      if ((part.op() != Op::lt && part.op() != Op::le) || part[0].type() != Scalar::index ||
          simpler.contains(part) || simpler.contains(!part)) {
        continue;
      }
      if (!assume(part[1] - part[0] - (part.op() == Op::lt ? 1 : 0))) continue;
      simpler[part] = make_bool(true);
      simpler[!part] = make_bool(false);
    }
  }

  // Handles inner clamps first, so that an outer one sees its operand simplified.
  void expect_unclamped(const Expr& index) {
    rewrite_up(index, [&](const Expr& node) {
      if ((node.op() != Op::min && node.op() != Op::max) || node.type() != Scalar::index)
        return node;
      const bool first_moves = contains_any(node[0], variables_of(straight_line_));
      if (first_moves == contains_any(node[1], variables_of(straight_line_))) return node;
      const Expr& moving = node[first_moves ? 0 : 1];
      const Expr& bound = node[first_moves ? 1 : 0];
      if (!assume(node.op() == Op::min ? bound - moving : moving - bound)) return node;
      return simpler[node] = moving;
    });
  }

  Ranges straight_line_;
  Ranges serial_;
};

struct Versions {
  std::vector<Polynomial> slacks;
  Stmt steady;
};

std::optional<Versions> versions_of(const Stmt& stmt) {
  SteadyState state(stmt);
  if (!state.saves_masks) return std::nullopt;
  const auto simpler = [&](const Expr& node) {
    const auto found = state.simpler.find(node);
    return found != state.simpler.end() ? found->second : node;
  };
  return Versions{state.slacks,
                  map_exprs(stmt, [&](const Expr& expr) { return rewrite_up(expr, simpler); })};
}

Expr all_nonnegative(const std::vector<Polynomial>& slacks) {
  Expr all = make_bool(true);
  for (const Polynomial& slack : slacks) all = all && nonnegative_condition(slack);
  return all;
}

// Where the steady state is a prefix of the iterations, splits the loop into a main loop without
// any test and a tail.
std::optional<Stmt> split_loop(const For& nest, const Versions& versions, const Facts& facts) {
  Expr end = nest.end;
  std::vector<Polynomial> fixed;
  for (const Polynomial& slack : versions.slacks) {
    const Expr value = slack.to_expr();
    const auto stride = stride_along(value, nest.var);
    const Wide step = stride ? as_integer(*stride).value_or(1) : 1;
    if (step > 0) return std::nullopt;
    if (step == 0) fixed.push_back(slack);
    if (step < 0)
      end = min(end, substitute(value, {{nest.var, 0}}) / static_cast<int64_t>(-step) + 1);
  }
  const Var steady_end = make_var(nest.var->name + "_steady");
  // A tail of one iteration becomes a branch. Its masks are then the same in every row, so LLVM
  // computes them once.
  const Facts before_last = facts.with_range(nest.var, nest.begin, nest.end - 1);
  const bool is_one_iteration = std::ranges::all_of(versions.slacks, [&](const Polynomial& slack) {
    return before_last.proves_nonnegative(slack);
  });
  const Stmt tail = is_one_iteration ? branch(lt(steady_end, nest.end),
                                              substitute(nest.body, {{nest.var, steady_end}}))
                                     : For{nest.var, steady_end, nest.end, nest.kind, nest.body};
  return block({Let{steady_end, select(all_nonnegative(fixed), max(end, nest.begin), nest.begin)},
                For{nest.var, nest.begin, steady_end, nest.kind, versions.steady}, tail});
}

std::optional<Stmt> split_loop(const For* nest, const Facts& facts) {
  if (nest == nullptr || nest->kind != LoopKind::serial || nest->end->reads_memory ||
      !(is_straight_line(nest->body.as<For>()) || is_software_pipelined(nest->body)))
    return std::nullopt;
  const auto versions = versions_of(nest->body);
  return versions ? split_loop(*nest, *versions, facts) : std::nullopt;
}

}  // namespace

Stmt partition_loops(const Stmt& body, const Facts& facts) try {
  const auto* nest = body.as<For>();
  if (is_straight_line(nest)) {
    const auto versions = versions_of(body);
    if (!versions) return body;
    return branch(simplify(all_nonnegative(versions->slacks), facts), versions->steady, body);
  }
  if (auto split = split_loop(nest, facts)) return *split;
  return map_children(body, facts, partition_loops);
} catch (const TooComplex&) {
  return body;
}

Stmt partition_vector_loops(const Stmt& body, const Facts& facts) {
  const auto* nest = body.as<For>();
  const bool is_vector = nest != nullptr && nest->kind == LoopKind::vectorized;
  return is_vector ? partition_loops(body, facts)
                   : map_children(body, facts, partition_vector_loops);
}

}  // namespace stridegen::lower
