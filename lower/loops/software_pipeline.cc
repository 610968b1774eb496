#include "lower/loops/software_pipeline.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// A perfect nest of serial loops around a vectorized one, which holds one store and any prefetches.
struct VectorNest {
  Ranges serial;
  For vector;
  Store store;
};

std::optional<VectorNest> as_vector_nest(Stmt stmt) {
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
  return VectorNest{serial, *nest, *stmts.back().as<Store>()};
}

// Whether there is a dependence between the two: one writes memory that the other accesses.
bool has_dependence(const Stmt& first, const Stmt& second) {
  const std::vector<Access> others = accesses_of(second);
  return std::ranges::any_of(accesses_of(first), [&](const Access& one) {
    return std::ranges::any_of(others, [&](const Access& other) {
      return (one.writes || other.writes) && may_share_memory(one.buffer, other.buffer);
    });
  });
}

// Whether the two nests can be fused: the reader loads only the element that the writer overwrites
// in the same iteration.
bool can_fuse(const VectorNest& reader, const VectorNest& writer, const Var& iteration,
              const Facts& facts) {
  if (reader.serial.size() != writer.serial.size() || reader.vector.end != writer.vector.end ||
      std::ranges::any_of(writer.store.indices,
                          [&](const Expr& e) { return contains(e, iteration); }))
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

// Fuses two nests. Each body runs only where its condition holds, and only within its own extents.
Stmt fuse_under_conditions(const VectorNest& first, Expr first_runs, const VectorNest& second,
                           Expr second_runs) {
  const Substitution same_point = pair_up(variables_of(first.serial), variables_of(second.serial));
  Ranges loops = second.serial;
  for (size_t i = 0; i < loops.size(); ++i) {
    const Expr other = substitute(first.serial[i].extent, same_point);
    if (other == loops[i].extent) continue;
    first_runs = first_runs && lt(loops[i].var, other);
    second_runs = second_runs && lt(loops[i].var, loops[i].extent);
    loops[i].extent = max(loops[i].extent, other);
  }
  return wrap_in_loops(loops, block({branch(first_runs, substitute(Stmt(first.vector), same_point)),
                                     branch(second_runs, second.vector)}));
}

// The loop's last statement is the consumer, and the first statement that it depends on is the
// producer. Nothing if they cannot be pipelined.
std::optional<Stmt> pipeline_loop(const For& nest, const Facts& facts) {
  const Var& iteration = nest.var;
  Stmts memory;
  Stmts work;
  for (const Stmt& stmt :
       statements_of(simplify(nest.body, facts.with_range(iteration, 0, nest.end)))) {
    const auto* allocate = stmt.as<Allocate>();
    if (stmt.as<Let>() != nullptr ||
        (allocate != nullptr && contains(product(allocate->buffer->shape), iteration)))
      return std::nullopt;
    (allocate != nullptr ? memory : work).push_back(stmt);
  }
  if (work.empty()) return std::nullopt;
  const Stmt last = work.back();
  work.pop_back();
  const auto producer =
      std::ranges::find_if(work, [&](const Stmt& s) { return has_dependence(s, last); });
  const auto delayed_consumer = as_vector_nest(substitute(last, {{iteration, iteration - 1}}));
  const auto producer_nest = producer != work.end() ? as_vector_nest(*producer) : std::nullopt;
  if (!delayed_consumer || !producer_nest ||
      reads(Step(block(work)), delayed_consumer->store.buffer) ||
      !can_fuse(*delayed_consumer, *producer_nest, iteration, facts))
    return std::nullopt;
  const Expr is_in_range = lt(iteration, nest.end);
  const Stmt body = block(
      {branch(is_in_range, block({work.begin(), producer})),
       fuse_under_conditions(*delayed_consumer, lt(0, iteration), *producer_nest, is_in_range),
       branch(is_in_range, block({producer + 1, work.end()}))});
  memory.push_back(loop(iteration, nest.end + 1, LoopKind::serial, body));
  return block(memory);
}

}  // namespace

Stmt software_pipeline(const Stmt& stmts, const Var& iteration, const Facts& facts) {
  Stmts changed = statements_of(stmts);
  for (Stmt& stmt : changed) {
    const auto* nest = stmt.as<For>();
    if (nest != nullptr && nest->var == iteration)
      stmt = pipeline_loop(*nest, facts).value_or(stmt);
  }
  return block(changed);
}

}  // namespace stridegen::lower
