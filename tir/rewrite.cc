// Memoised traversals of expression DAGs. Searches prune by age: a node records the largest id of
// any variable in it, so an older node cannot hold a newer variable.
#include "tir/rewrite.h"

#include <algorithm>

namespace stridegen::tir {
namespace {

// Nothing older than the oldest of `parts` can hold one of them.
template <class Parts, class Project>
uint64_t oldest(const Parts& parts, Project project) {
  uint64_t id = UINT64_MAX;
  for (const auto& part : parts) id = std::min(id, project(part)->newest);
  return id;
}

}  // namespace

Exprs map_each(const Exprs& exprs, const ExprFunction& change) {
  Exprs changed;
  changed.reserve(exprs.size());
  for (const Expr& expr : exprs) changed.push_back(change(expr));
  return changed;
}

Expr map_children(const Expr& expr, const ExprFunction& change) {
  return with_operands(expr, map_each(expr->operands, change));
}

Expr Rewriter::operator()(const Expr& expr) {
  if (const auto found = done_.find(expr); found != done_.end()) return found->second;
  Expr result = rule_(expr, *this);
  done_.emplace(expr, result);
  return result;
}

Expr Rewriter::children(const Expr& expr) { return map_children(expr, std::ref(*this)); }

Expr rewrite_up(const Expr& expr, const ExprFunction& change) {
  return Rewriter([&](const Expr& node, Rewriter& self) { return change(self.children(node)); })(
      expr);
}

Exprs substitute(const Exprs& exprs, const Substitution& replacements) {
  const uint64_t first = oldest(replacements, [](const auto& entry) { return entry.first; });
  Rewriter rewriter([&](const Expr& node, Rewriter& self) {
    if (node->newest < first) return node;
    const auto found = replacements.find(node);
    return found != replacements.end() ? found->second : self.children(node);
  });
  return map_each(exprs, std::ref(rewriter));
}

Expr substitute(const Expr& expr, const Substitution& replacements) {
  return substitute(Exprs{expr}, replacements)[0];
}

Substitution pair_up(const Exprs& from, const Exprs& to) {
  Substitution pairs;
  for (size_t i = 0; i < from.size(); ++i) pairs.emplace(from[i], to.at(i));
  return pairs;
}

void walk(const Expr& expr, const std::function<bool(const Expr&)>& visit) {
  ExprSet seen;
  std::vector<const Expr*> pending = {&expr};
  while (!pending.empty()) {
    const Expr& node = *pending.back();
    pending.pop_back();
    if (!seen.insert(node).second || !visit(node)) continue;
    for (size_t i = node->operands.size(); i-- > 0;) pending.push_back(&node[i]);
  }
}

Exprs find_all(const Expr& expr, Op op) {
  Exprs found;
  walk(expr, [&](const Expr& node) {
    if (node.op() == op) found.push_back(node);
    return op != Op::load || node->reads_memory;
  });
  return found;
}

bool is_among(const Expr& expr, const Exprs& list) {
  return std::ranges::find(list, expr) != list.end();
}

bool contains_any(const Expr& expr, const Exprs& parts) {
  const uint64_t first = oldest(parts, std::identity());
  if (expr->newest < first) return false;
  bool found = false;
  walk(expr, [&](const Expr& node) {
    found = found || is_among(node, parts);
    return !found && node->newest >= first;
  });
  return found;
}

bool contains(const Expr& expr, const Expr& part) { return contains_any(expr, {part}); }

Expr guard_loads(const Expr& expr, const Expr& condition) {
  if (is_true(condition)) return expr;
  return Rewriter([&](const Expr& node, Rewriter& self) {
    if (!node->reads_memory && !node->has_reduction) return node;
    Exprs operands = map_each(node->operands, std::ref(self));
    if (node.op() == Op::load) operands.back() = condition && operands.back();
    // An extent that is loaded is unspecified where the condition is false, so it becomes 0 there.
    for (size_t i = 2; node.op() == Op::reduce && i < operands.size(); i += 2) {
      if (operands[i]->reads_memory) operands[i] = select(condition, operands[i], 0);
    }
    return with_operands(node, std::move(operands));
  })(expr);
}

}  // namespace stridegen::tir
