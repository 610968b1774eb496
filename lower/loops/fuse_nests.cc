#include "lower/loops/fuse_nests.h"

#include <algorithm>

namespace stridegen::lower {

using namespace tir;

namespace {

bool are_same_loop(const For* first, const For* second) {
  return first != nullptr && second != nullptr && first->kind == second->kind &&
         !is_unrolled_or_vectorized(first->kind) && first->begin == second->begin &&
         first->end == second->end && !first->end->reads_memory;
}

bool are_same_branch(const If* first, const If* second) {
  return first != nullptr && second != nullptr && first->condition == second->condition &&
         !first->condition->reads_memory;
}

bool has_versions_of(const If* choice, const For* nest) {
  return choice != nullptr && !choice->condition->reads_memory &&
         are_same_loop(choice->then_case.as<For>(), nest) &&
         are_same_loop(choice->else_case.as<For>(), nest);
}

// One statement that does both; nothing if they do not match.
std::optional<Stmt> fuse_statements(const Stmt& first, const Stmt& second, Dependence dependence) {
  const auto fuse = [&](const Stmt& a, const Stmt& b) { return fuse_nests(a, b, dependence); };
  const auto* nest = first.as<For>();
  const auto* other_nest = second.as<For>();
  if (are_same_loop(nest, other_nest)) {
    const Stmt other_body = substitute(other_nest->body, {{other_nest->var, nest->var}});
    return For{nest->var, nest->begin, nest->end, nest->kind, fuse(nest->body, other_body)};
  }
  const auto* choice = first.as<If>();
  const auto* other_choice = second.as<If>();
  if (are_same_branch(choice, other_choice)) {
    return branch(choice->condition, fuse(choice->then_case, other_choice->then_case),
                  fuse(choice->else_case, other_choice->else_case));
  }
  // One of them has two versions of the loop, such as with and without non-temporal stores.
  if (has_versions_of(choice, other_nest)) {
    return branch(choice->condition, fuse(choice->then_case, second),
                  fuse(choice->else_case, second));
  }
  if (has_versions_of(other_choice, nest)) {
    return branch(other_choice->condition, fuse(first, other_choice->then_case),
                  fuse(first, other_choice->else_case));
  }
  return std::nullopt;
}

}  // namespace

// Each statement of `second` joins the next one of `first` that matches it. Those in between keep
// their order, with the first stage's ahead.
Stmt fuse_nests(const Stmt& first, const Stmt& second, Dependence dependence) {
  if (dependence != Dependence::none)
    return fuse_statements(first, second, dependence).value_or(block({first, second}));
  const Stmts firsts = statements_of(first);
  auto next = firsts.begin();
  Stmts fused;
  Stmts waiting;
  for (const Stmt& own : statements_of(second)) {
    std::optional<Stmt> both;
    auto partner = next;
    for (; partner != firsts.end() && !both; ++partner)
      both = fuse_statements(*partner, own, dependence);
    if (!both) {
      waiting.push_back(own);
      continue;
    }
    fused.insert(fused.end(), {block({next, partner - 1}), block(waiting), *both});
    waiting.clear();
    next = partner;
  }
  return block({block(fused), block({next, firsts.end()}), block(waiting)});
}

}  // namespace stridegen::lower
