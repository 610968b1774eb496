// Walks over expressions that visit each distinct node once.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "tir/expr.h"

namespace stridegen::tir {

// For look-ups only: no output may depend on their order.
template <class Value>
using ExprMap = std::unordered_map<Expr, Value, ExprHash>;
using ExprSet = std::unordered_set<Expr, ExprHash>;
using Substitution = ExprMap<Expr>;

using ExprFunction = std::function<Expr(const Expr&)>;

Expr map_children(const Expr& expr, const ExprFunction& change);
Exprs map_each(const Exprs& exprs, const ExprFunction& change);

// A memoised top-down rewrite. The rule gets a node and the rewriter itself, to recurse with.
class Rewriter {
 public:
  using Rule = std::function<Expr(const Expr&, Rewriter&)>;
  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}

  Expr operator()(const Expr& expr);
  Expr children(const Expr& expr);

 private:
  Rule rule_;
  Substitution done_;
};

// Applies `change` to each node after its operands.
Expr rewrite_up(const Expr& expr, const ExprFunction& change);
// Replaces whole subexpressions, usually variables, all at once.
Expr substitute(const Expr& expr, const Substitution& replacements);
Exprs substitute(const Exprs& exprs, const Substitution& replacements);
Substitution pair_up(const Exprs& from, const Exprs& to);

// Parents first, left to right. Goes into a node's operands where `visit` returns true.
void walk(const Expr& expr, const std::function<bool(const Expr&)>& visit);
Exprs find_all(const Expr& expr, Op op);
bool contains(const Expr& expr, const Expr& part);
bool contains_any(const Expr& expr, const Exprs& parts);
bool is_among(const Expr& expr, const Exprs& list);

// Adds `condition` to every load's predicate, so that no memory is read where it is false.
Expr guard_loads(const Expr& expr, const Expr& condition);

}  // namespace stridegen::tir
