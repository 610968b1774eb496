#include <algorithm>

#include "lower/loops/passes.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

bool is_flat(const For* nest) {
  return nest != nullptr &&
         (nest->kind == LoopKind::vectorized || nest->kind == LoopKind::unrolled ||
          nest->kind == LoopKind::transposed);
}

// As overlap_turns leaves them: flat loops side by side, each under a condition.
bool is_overlapped(const Stmt& body) {
  const Stmts stmts = statements_of(body);
  return stmts.size() > 1 && std::ranges::all_of(stmts, [](const Stmt& stmt) {
           const auto* choice = stmt.as<If>();
           return choice != nullptr && choice->else_case.is_empty() &&
                  is_flat(choice->then_case.as<For>());
         });
}

// What probably holds throughout some flat loops, and what they become where it does.
class SteadyState {
 public:
  explicit SteadyState(const Stmt& stmt) {
    walk(stmt, [&](const Stmt& node) {
      const auto* nest = node.as<For>();
      if (nest != nullptr) (is_flat(nest) ? flat_ : serial_).push_back({nest->var, nest->end});
    });
    walk(stmt, [&](const Stmt& node) {
      if (const auto* store = node.as<Store>()) {
        expect_true(store->predicate);
        for (const Expr& index : store->indices) expect_unclamped(index);
      }
      for (const Expr& expr : node.as<Store>() != nullptr ? own_exprs(node) : Exprs()) scan(expr);
    });
  }

  // Each is at least 0 in the steady state.
  std::vector<Polynomial> margins;
  Substitution simpler;
  bool saves_masks = false;

 private:
  void scan(const Expr& expr) {
    walk(expr, [&](const Expr& node) {
      if (node.op() == Op::load) {
        expect_true(predicate_of(node));
        for (const Expr& index : indices_of(node)) expect_unclamped(index);
      }
      if (node.op() == Op::select && contains_any(node[0], variables_of(flat_)))
        expect_true(node[0]);
      return true;
    });
  }

  bool assume(const Expr& nonnegative) try {
    constexpr size_t most = 24;
    if (nonnegative->reads_memory || contains_any(nonnegative, variables_of(serial_))) return false;
    const Expr least = interval_of(simplify(nonnegative), intervals_of(flat_)).low;
    if (!least.defined()) return false;
    const Polynomial margin = Polynomial::of(simplify(least));
    if (margin.as_constant()) return margin.as_constant() >= 0;
    saves_masks = saves_masks || contains_any(nonnegative, variables_of(flat_));
    for (Polynomial& known : margins) {
      const auto gap = (margin - known).as_constant();
      if (gap && *gap < 0) known = margin;
      if (gap) return true;
    }
    if (margins.size() == most) return false;
    margins.push_back(margin);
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

  // Inner clamps first, so that an outer one sees what is left of its operand.
  void expect_unclamped(const Expr& index) {
    rewrite_up(index, [&](const Expr& node) {
      if ((node.op() != Op::min && node.op() != Op::max) || node.type() != Scalar::index)
        return node;
      const bool first_moves = contains_any(node[0], variables_of(flat_));
      if (first_moves == contains_any(node[1], variables_of(flat_))) return node;
      const Expr& moving = node[first_moves ? 0 : 1];
      const Expr& bound = node[first_moves ? 1 : 0];
      if (!assume(node.op() == Op::min ? bound - moving : moving - bound)) return node;
      return simpler[node] = moving;
    });
  }

  Ranges flat_;
  Ranges serial_;
};

struct Versions {
  std::vector<Polynomial> margins;
  Stmt steady;
};

std::optional<Versions> versions_of(const Stmt& stmt) {
  SteadyState state(stmt);
  if (!state.saves_masks) return std::nullopt;
  const auto simpler = [&](const Expr& node) {
    const auto found = state.simpler.find(node);
    return found != state.simpler.end() ? found->second : node;
  };
  return Versions{state.margins,
                  map_exprs(stmt, [&](const Expr& expr) { return rewrite_up(expr, simpler); })};
}

Expr all_nonnegative(const std::vector<Polynomial>& margins) {
  Expr all = make_bool(true);
  for (const Polynomial& margin : margins) all = all && nonnegative_condition(margin);
  return all;
}

// Where the steady turns come first, they get a loop of their own, with no test inside.
std::optional<Stmt> split_loop(const For& nest, const Versions& versions, const Facts& facts) {
  Expr end = nest.end;
  std::vector<Polynomial> fixed;
  for (const Polynomial& margin : versions.margins) {
    const Expr value = margin.to_expr();
    const auto stride = stride_along(value, nest.var);
    const Wide step = stride ? as_integer(*stride).value_or(1) : 1;
    if (step > 0) return std::nullopt;
    if (step == 0) fixed.push_back(margin);
    if (step < 0)
      end = min(end, substitute(value, {{nest.var, 0}}) / static_cast<int64_t>(-step) + 1);
  }
  const Var steady_end = make_var(nest.var->name + "_steady");
  // A tail that is no loop has the same masks in every row, which are then worked out once.
  const Facts before_last = facts.with_range(nest.var, nest.begin, nest.end - 1);
  const bool is_one_turn = std::ranges::all_of(versions.margins, [&](const Polynomial& margin) {
    return before_last.proves_nonnegative(margin);
  });
  const Stmt tail = is_one_turn ? branch(lt(steady_end, nest.end),
                                         substitute(nest.body, {{nest.var, steady_end}}))
                                : For{nest.var, steady_end, nest.end, nest.kind, nest.body};
  return block({Let{steady_end, select(all_nonnegative(fixed), max(end, nest.begin), nest.begin)},
                For{nest.var, nest.begin, steady_end, nest.kind, versions.steady}, tail});
}

std::optional<Stmt> split_loop(const For* nest, const Facts& facts) {
  if (nest == nullptr || nest->kind != LoopKind::serial || nest->end->reads_memory ||
      !(is_flat(nest->body.as<For>()) || is_overlapped(nest->body)))
    return std::nullopt;
  const auto versions = versions_of(nest->body);
  return versions ? split_loop(*nest, *versions, facts) : std::nullopt;
}

// The conditions under which every store to the caller's memory in here happens.
std::optional<Exprs> common_guards(const Stmt& stmt) {
  std::optional<Exprs> common;
  bool synchronises = false;
  Exprs defined;
  walk(stmt, [&](const Stmt& node) {
    synchronises = synchronises || node.as<Barrier>() != nullptr;
    if (const auto* nest = node.as<For>()) defined.push_back(nest->var);
    const auto* store = node.as<Store>();
    if (store == nullptr || store->buffer->scope == Scope::local) return;
    const Exprs own = conjuncts(store->predicate);
    if (!common) common = own;
    std::erase_if(*common, [&](const Expr& guard) { return !is_among(guard, own); });
  });
  if (synchronises || !common) return std::nullopt;
  std::erase_if(*common, [&](const Expr& guard) {
    return guard->reads_memory || contains_any(guard, defined);
  });
  return common;
}

}  // namespace

Stmt partition_loops(const Stmt& body, const Facts& facts) try {
  const auto* nest = body.as<For>();
  if (is_flat(nest)) {
    const auto versions = versions_of(body);
    if (!versions) return body;
    return branch(simplify(all_nonnegative(versions->margins), facts), versions->steady, body);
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

Stmt branch_on_guards(const Stmt& body) {
  const auto* nest = body.as<For>();
  if (nest == nullptr || !(is_thread(nest->kind) || is_block(nest->kind))) {
    return map_children(body, branch_on_guards);
  }
  Expr guard = all_of(common_guards(nest->body).value_or(Exprs()));
  // A thread's local totals matter only to its own stores.
  const auto* inner = nest->body.as<For>();
  if (inner != nullptr && (is_thread(inner->kind) || is_block(inner->kind)))
    guard = make_bool(true);
  return For{nest->var, nest->begin, nest->end, nest->kind,
             branch(guard, branch_on_guards(nest->body))};
}

}  // namespace stridegen::lower
