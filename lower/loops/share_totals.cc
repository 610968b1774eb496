#include <algorithm>

#include "lower/loops/passes.h"

namespace stridegen::lower {
namespace {

// The store with which one thread ends the loop, just after a barrier.
const Store* lone_last_store(const For& threads) {
  const Stmts stmts = statements_of(threads.body);
  if (stmts.size() < 2 || stmts[stmts.size() - 2].as<Barrier>() == nullptr) return nullptr;
  const auto* last = stmts.back().as<If>();
  if (last == nullptr || last->condition != lt(threads.var, 1) || !last->else_case.is_empty())
    return nullptr;
  const auto* store = last->then_case.as<Store>();
  return store != nullptr && store->buffer->scope == Scope::shared && is_true(store->predicate)
             ? store
             : nullptr;
}

size_t access_count(const Stmt& body, const Buffer& buffer) {
  size_t count = 0;
  walk(body, [&](const Stmt& stmt) {
    if (const auto* store = stmt.as<Store>()) count += store->buffer == buffer ? 1 : 0;
    for (const Expr& expr : own_exprs(stmt)) {
      count += std::ranges::count(find_all(expr, Op::load), buffer,
                                  [](const Expr& access) { return access->buffer; });
    }
  });
  return count;
}

// The loop without its last store, if any thread can work out that value at any later time: it
// needs only shared memory that nothing else can write, which is then declared before the loop.
std::optional<Stmt> without_last_store(const For& threads, const Expr& value) {
  Stmts inside = statements_of(threads.body);
  inside.pop_back();
  Stmts before;
  Exprs loads = find_all(value, Op::load);
  Exprs own = {threads.var};
  std::erase_if(inside, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) own.push_back(let->var);
    const auto* allocate = stmt.as<Allocate>();
    if (allocate == nullptr || allocate->buffer->scope != Scope::shared) return false;
    std::erase_if(loads, [&](const Expr& access) { return access->buffer == allocate->buffer; });
    before.push_back(stmt);
    return true;
  });
  if (!loads.empty() || contains_any(value, own)) return std::nullopt;
  before.emplace_back(For{threads.var, threads.begin, threads.end, threads.kind, block(inside)});
  return block(before);
}

Stmt with_own_totals(const Stmt& body) {
  Stmts stmts = statements_of(body);
  for (size_t i = 0; i + 2 < stmts.size(); ++i) {
    const auto* threads = stmts[i].as<For>();
    const auto* let = stmts[i + 2].as<Let>();
    if (threads == nullptr || !is_thread(threads->kind) || stmts[i + 1].as<Barrier>() == nullptr ||
        let == nullptr)
      continue;
    const Store* store = lone_last_store(*threads);
    if (store == nullptr || let->value != load(store->buffer, store->indices) ||
        access_count(body, store->buffer) != 2)
      continue;
    const auto declaration = std::ranges::find_if(stmts, [&](const Stmt& stmt) {
      const auto* allocate = stmt.as<Allocate>();
      return allocate != nullptr && allocate->buffer == store->buffer;
    });
    const auto shorter = without_last_store(*threads, store->value);
    if (declaration == stmts.end() || !shorter) continue;
    stmts[i + 2] = Let{let->var, store->value};
    *declaration = stmts[i + 1] = Stmt();
    stmts[i] = *shorter;
  }
  return block(stmts);
}

}  // namespace

Stmt share_totals(const Stmt& body) {
  // A next turn would overwrite the partial results while they are being read.
  if (const auto* nest = body.as<For>(); nest != nullptr && !is_block(nest->kind)) return body;
  return with_own_totals(map_children(body, share_totals));
}

}  // namespace stridegen::lower
