// Constructors and traversals for statements.
#include "tir/stmt.h"

#include <algorithm>

namespace stridegen::tir {

bool is_block(LoopKind kind) { return std::ranges::count(block_kinds, kind) != 0; }
bool is_thread(LoopKind kind) { return std::ranges::count(thread_kinds, kind) != 0; }

bool is_unrolled_or_vectorized(LoopKind kind) {
  return kind == LoopKind::unrolled || kind == LoopKind::vectorized || kind == LoopKind::transposed;
}

int grid_axis(LoopKind kind) {
  const auto& kinds = is_block(kind) ? block_kinds : thread_kinds;
  return static_cast<int>(std::ranges::find(kinds, kind) - kinds.begin());
}

Stmt::Stmt() : Stmt(Block{}) {}

bool Stmt::is_empty() const { return as<Block>() != nullptr && as<Block>()->stmts.empty(); }

Stmts statements_of(const Stmt& stmt) {
  return stmt.as<Block>() != nullptr ? stmt.as<Block>()->stmts : Stmts{stmt};
}

Stmt block(const Stmts& stmts) {
  Stmts flat;
  for (const Stmt& stmt : stmts) {
    for (const Stmt& inner : statements_of(stmt)) flat.push_back(inner);
  }
  return flat.size() == 1 ? flat[0] : Stmt(Block{std::move(flat)});
}

Stmt loop(const Var& var, const Expr& extent, LoopKind kind, const Stmt& body) {
  return body.is_empty() ? body : Stmt(For{var, 0, extent, kind, body});
}

Stmt branch(const Expr& condition, const Stmt& then_case, const Stmt& else_case) {
  if (is_true(condition) || (then_case.is_empty() && else_case.is_empty())) return then_case;
  if (is_false(condition)) return else_case;
  if (then_case.is_empty()) return If{!condition, else_case, {}};
  return If{condition, then_case, else_case};
}

Stmt map_children(const Stmt& stmt, const StmtFunction& change) {
  if (const auto* list = stmt.as<Block>()) {
    Stmts changed;
    for (const Stmt& child : list->stmts) changed.push_back(change(child));
    return block(changed);
  }
  if (const auto* nest = stmt.as<For>()) {
    const Stmt body = change(nest->body);
    return body.is_empty() ? body : Stmt(For{nest->var, nest->begin, nest->end, nest->kind, body});
  }
  if (const auto* choice = stmt.as<If>()) {
    const Stmt then_case = change(choice->then_case);
    return branch(choice->condition, then_case, change(choice->else_case));
  }
  return stmt;
}

Stmt map_own_exprs(const Stmt& stmt, const ExprFunction& change) {
  const auto rebuild = Overloaded{
      [&](const Let& let) -> Stmt { return Let{let.var, change(let.value)}; },
      [&](const For& nest) -> Stmt {
        return For{nest.var, change(nest.begin), change(nest.end), nest.kind, nest.body};
      },
      [&](const If& choice) -> Stmt {
        return If{change(choice.condition), choice.then_case, choice.else_case};
      },
      [&](const Store& store) -> Stmt {
        return Store{store.buffer, map_each(store.indices, change), change(store.value),
                     change(store.predicate), store.mode};
      },
      [&](const Check& check) -> Stmt {
        return Check{change(check.condition), check.status, check.message,
                     map_each(check.values, change)};
      },
      [&](Request request) -> Stmt {
        request.operands = map_each(request.operands, change);
        return request;
      },
      [&](const Invoke& invoke) -> Stmt {
        return Invoke{invoke.function, change(invoke.count), change(invoke.in_parallel)};
      },
      [&](CallExtern call) -> Stmt {
        for (auto& argument : call.arguments) {
          argument.value = change(argument.value);
          argument.byte_offset = change(argument.byte_offset);
          argument.shape = map_each(argument.shape, change);
          argument.strides = map_each(argument.strides, change);
        }
        return call;
      },
      [&](const Block&) { return stmt; },
      [&](const Allocate&) { return stmt; },
      [&](const Barrier&) { return stmt; },
  };
  return std::visit(rebuild, stmt.node());
}

Exprs own_exprs(const Stmt& stmt) {
  Exprs found;
  map_own_exprs(stmt, [&](const Expr& expr) { return found.emplace_back(expr); });
  return found;
}

Stmt rewrite_up(const Stmt& stmt, const StmtFunction& change) {
  return change(map_children(stmt, [&](const Stmt& child) { return rewrite_up(child, change); }));
}

Stmt map_exprs(const Stmt& stmt, const ExprFunction& change) {
  return rewrite_up(stmt, [&](const Stmt& node) { return map_own_exprs(node, change); });
}

Stmt substitute(const Stmt& stmt, const Substitution& replacements) {
  return map_exprs(stmt, [&](const Expr& expr) { return substitute(expr, replacements); });
}

void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit) {
  visit(stmt);
  if (const auto* list = stmt.as<Block>()) {
    for (const Stmt& child : list->stmts) walk(child, visit);
  } else if (const auto* nest = stmt.as<For>()) {
    walk(nest->body, visit);
  } else if (const auto* choice = stmt.as<If>()) {
    walk(choice->then_case, visit);
    walk(choice->else_case, visit);
  }
}

bool uses(const Stmt& stmt, const Var& var) {
  bool found = false;
  walk(stmt, [&](const Stmt& node) {
    if (found) return;
    found = std::ranges::any_of(own_exprs(node), [&](const Expr& e) { return contains(e, var); });
  });
  return found;
}

std::vector<Access> accesses_of(const Stmt& stmt) {
  std::vector<Access> found;
  const auto add = [&](const Buffer& buffer, bool writes) {
    const auto same = [&](const Access& old) {
      return old.buffer == buffer && old.writes == writes;
    };
    if (std::ranges::none_of(found, same)) found.push_back({buffer, writes});
  };
  walk(stmt, [&](const Stmt& node) {
    for (const Expr& expr : own_exprs(node)) {
      for (const Expr& read : find_all(expr, Op::load)) add(read->buffer, false);
    }
    if (const auto* store = node.as<Store>()) add(store->buffer, true);
    if (const auto* call = node.as<CallExtern>()) {
      for (const auto& argument : call->arguments) {
        if (argument.buffer) add(argument.buffer, true);
      }
    }
  });
  return found;
}

std::vector<Var> free_variables(const Stmt& stmt) {
  ExprSet used;
  ExprSet defined;
  ExprSet seen;
  const auto use_buffer = [&](const Buffer& buffer) {
    if (buffer->scope != Scope::table) used.insert(buffer->handle);
  };
  const auto use = [&](const Expr& expr) {
    walk(expr, [&](const Expr& node) {
      if (node.op() == Op::variable) used.insert(node);
      if (node.op() == Op::load) use_buffer(node->buffer);
      return seen.insert(node).second;
    });
  };
  walk(stmt, [&](const Stmt& node) {
    std::ranges::for_each(own_exprs(node), use);
    if (const auto* let = node.as<Let>()) defined.insert(let->var);
    if (const auto* nest = node.as<For>()) defined.insert(nest->var);
    if (const auto* store = node.as<Store>()) use_buffer(store->buffer);
    if (const auto* allocate = node.as<Allocate>()) defined.insert(allocate->buffer->handle);
    if (const auto* request = node.as<Request>(); request != nullptr && request->result.defined()) {
      defined.insert(request->result);
    }
  });
  std::vector<Var> free;
  std::ranges::copy_if(used, std::back_inserter(free),
                       [&](const Var& var) { return !defined.contains(var); });
  std::ranges::sort(free, {}, [](const Var& var) { return var->id; });
  return free;
}

}  // namespace stridegen::tir
