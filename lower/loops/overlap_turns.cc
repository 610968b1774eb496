#include "lower/loops/overlap_turns.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Serial loops around a vectorized one, which holds one store and any prefetches.
struct Pass {
  Ranges serial;
  For vector;
  Store store;
};

std::optional<Pass> as_pass(Stmt stmt) {
  Ranges serial;
  const For* nest = stmt.as<For>();
  for (; nest != nullptr && nest->kind == LoopKind::serial; nest = nest->body.as<For>()) {
    if (!is_integer(nest->begin, 0) || nest->end->reads_memory) return std::nullopt;
    serial.push_back({nest->var, nest->end});
  }
  if (nest == nullptr || nest->kind != LoopKind::vectorized) return std::nullopt;
  const Stmts stmts = statements_of(nest->body);
  const auto is_hint = [](const Stmt& each) {
    return each.as<Store>() != nullptr && is_prefetch(each.as<Store>()->mode);
  };
  if (stmts.empty() || stmts.back().as<Store>() == nullptr ||
      !std::all_of(stmts.begin(), stmts.end() - 1, is_hint))
    return std::nullopt;
  return Pass{serial, *nest, *stmts.back().as<Store>()};
}

// Whether the order of the two matters.
bool conflict(const Stmt& first, const Stmt& second) {
  const std::vector<Access> others = accesses_of(second);
  return std::ranges::any_of(accesses_of(first), [&](const Access& one) {
    return std::ranges::any_of(others, [&](const Access& other) {
      return (one.writes || other.writes) && may_share_memory(one.buffer, other.buffer);
    });
  });
}

// The reader wants only the element that the writer stores at the same point of their loops.
bool keep_step(const Pass& reader, const Pass& writer, const Var& turn, const Facts& facts) {
  if (reader.serial.size() != writer.serial.size() || reader.vector.end != writer.vector.end ||
      std::ranges::any_of(writer.store.indices, [&](const Expr& e) { return contains(e, turn); }))
    return false;
  Substitution same_point = pair_up(variables_of(reader.serial), variables_of(writer.serial));
  same_point[reader.vector.var] = writer.vector.var;
  const Exprs written = simplify(writer.store.indices, facts);
  for (const Expr& expr : own_exprs(reader.store)) {
    for (const Expr& access : find_all(expr, Op::load)) {
      if (!may_share_memory(access->buffer, writer.store.buffer)) continue;
      if (access->buffer != writer.store.buffer ||
          simplify(substitute(indices_of(access), same_point), facts) != written)
        return false;
    }
  }
  return true;
}

// Each runs only where its condition holds, and only as far as its own loops go.
Stmt joined(const Pass& first, Expr first_runs, const Pass& second, Expr second_runs) {
  const Substitution same_point = pair_up(variables_of(first.serial), variables_of(second.serial));
  Ranges loops = second.serial;
  for (size_t i = 0; i < loops.size(); ++i) {
    const Expr other = substitute(first.serial[i].extent, same_point);
    if (other == loops[i].extent) continue;
    first_runs = first_runs && lt(loops[i].var, other);
    second_runs = second_runs && lt(loops[i].var, loops[i].extent);
    loops[i].extent = max(loops[i].extent, other);
  }
  Stmt body = block({branch(first_runs, substitute(Stmt(first.vector), same_point)),
                     branch(second_runs, second.vector)});
  for (size_t i = loops.size(); i-- > 0;)
    body = loop(loops[i].var, loops[i].extent, LoopKind::serial, body);
  return body;
}

std::optional<Stmt> overlapped(const For& nest, const Facts& facts) {
  const Var& turn = nest.var;
  Stmts memory;
  Stmts work;
  for (const Stmt& stmt : statements_of(simplify(nest.body, facts.with_range(turn, 0, nest.end)))) {
    const auto* allocate = stmt.as<Allocate>();
    if (stmt.as<Let>() != nullptr ||
        (allocate != nullptr && contains(product(allocate->buffer->shape), turn)))
      return std::nullopt;
    (allocate != nullptr ? memory : work).push_back(stmt);
  }
  if (work.empty()) return std::nullopt;
  const Stmt last = work.back();
  work.pop_back();
  const auto carrier = std::ranges::find_if(work, [&](const Stmt& s) { return conflict(s, last); });
  const auto late = as_pass(substitute(last, {{turn, turn - 1}}));
  const auto early = carrier != work.end() ? as_pass(*carrier) : std::nullopt;
  if (!late || !early || reads(Step(block(work)), late->store.buffer) ||
      !keep_step(*late, *early, turn, facts))
    return std::nullopt;
  const Expr is_turn = lt(turn, nest.end);
  const Stmt body = block({branch(is_turn, block({work.begin(), carrier})),
                           joined(*late, lt(0, turn), *early, is_turn),
                           branch(is_turn, block({carrier + 1, work.end()}))});
  memory.push_back(loop(turn, nest.end + 1, LoopKind::serial, body));
  return block(memory);
}

}  // namespace

Stmt overlap_turns(const Stmt& stmts, const Var& turn, const Facts& facts) {
  Stmts changed = statements_of(stmts);
  for (Stmt& stmt : changed) {
    const auto* nest = stmt.as<For>();
    if (nest != nullptr && nest->var == turn) stmt = overlapped(*nest, facts).value_or(stmt);
  }
  return block(changed);
}

}  // namespace stridegen::lower
