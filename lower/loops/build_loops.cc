#include "lower/loops/build_loops.h"

#include <algorithm>

#include "lower/loops/compute_at.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Estimates a stage's work, in operations on single elements, to decide whether to use threads.
Expr work_of(const Stage& stage) {
  Expr work = product(extents_of(stage.axes)) * (cost_of(stage.value) + 1);
  const Expr reduction = main_reduction(stage);
  if (!reduction.defined()) return work;
  const Intervals loops = intervals_of(ranges_of(reduction), intervals_of(stage.axes));
  for (const Range& range : ranges_of(reduction)) {
    const Expr last = loops.at(range.var).high;
    constexpr int assumed_extent = 16;
    work = work * (last.defined() ? last + 1 : Expr(assumed_extent));
  }
  return work;
}

class KernelBuilder {
 public:
  KernelBuilder(const StageGraph& graph, const Target& target, Lowered& lowered)
      : graph_(graph), target_(target), lowered_(lowered) {}

  // For each group, a chain of branches that runs the first variant whose condition holds. A
  // variant's code is built under its own condition and the negations of those before it.
  Stmt build(const Plan& plan, size_t level) {
    level_ = level;
    Stmts stmts;
    for (const Buffer& temporary : graph_.temporaries) stmts.emplace_back(Allocate{temporary});
    for (const Group& group : plan) {
      const Expr runs = simplify(group.condition, graph_.facts);
      if (is_false(runs)) continue;
      Facts facts = graph_.facts.with(group.condition);
      std::vector<std::pair<Expr, Stmt>> choices;
      for (const Variant& variant : group.variants) {
        const Expr condition = simplify(variant.condition, facts);
        if (is_false(condition)) continue;
        choices.emplace_back(condition, build(group.rule, variant, facts.with(condition)));
        if (is_true(condition)) break;
        facts = facts.with(!condition);
      }
      Stmt chosen;
      for (size_t i = choices.size(); i-- > 0;) {
        chosen = branch(choices[i].first, choices[i].second, chosen);
      }
      stmts.push_back(branch(runs, block({group.prologue, chosen})));
    }
    return block(stmts);
  }

 private:
  Stmt build(Rule rule, const Variant& variant, const Facts& facts) {
    Stmts stmts = {variant.prologue};
    for (const Buffer& temporary : variant.temporaries) stmts.emplace_back(Allocate{temporary});
    Stmts in_order;
    for (const Stage& stage : variant.stages) {
      if (attachment_of(stage) != nullptr) continue;
      Expr runs = stage.condition;
      Expr work = 0;
      Expr has_elements = make_bool(false);
      for (const Stage& member : variant.stages) {
        if (attachment_of(member) == nullptr && &member != &stage) continue;
        work = work + work_of(member);
        if (&member == &stage || !member.is_temporary || member.is_materialized) {
          has_elements = has_elements || all_positive(extents_of(member.axes));
        }
      }
      const Facts outside = facts.with(variant.host_loops);
      runs = simplify(runs && has_elements, outside);
      const Facts inside = outside.with(runs);
      if (inside.is_contradictory()) continue;
      const Stmt body = build_with_producers(stage, variant.stages, inside, target_.levels[level_],
                                             lowered_.nests[&variant]);
      in_order.push_back(branch(runs, invoke(stage, rule, variant, body, inside, work)));
    }
    return block({block(stmts), serial_loops(variant.host_loops, block(in_order))});
  }

  // Makes `body` a function of the kernel, and returns the call of it.
  Stmt invoke(const Stage& stage, Rule rule, const Variant& variant, const Stmt& body,
              const Facts& facts, const Expr& work) {
    // Waking a thread takes about as long as this many operations.
    constexpr int64_t min_parallel_work = 1 << 18;
    std::string name = graph_.signature.name + "_" + stage.name;
    if (!variant.name.empty()) name += "_" + variant.full_name();
    Kernel& kernel = lowered_.kernel;
    kernel.functions.push_back(
        {.name = name,
         .body = body,
         .variant = fmt::format("{}/{}", to_string(rule), variant.short_name()),
         .level = level_,
         .may_alias = graph_.may_alias});
    lowered_.facts.push_back(facts);
    return Invoke{kernel.functions.size() - 1, 1, simplify(le(min_parallel_work, work), facts)};
  }

  const StageGraph& graph_;
  const Target& target_;
  Lowered& lowered_;
  size_t level_ = 0;
};

}  // namespace

Stmt by_level(const Stmts& bodies) {
  Stmt body = bodies[0];
  for (size_t level = 1; level < bodies.size(); ++level)
    body = branch(eq(field(Field::cpu_level), static_cast<int64_t>(level)), bodies[level], body);
  return body;
}

Lowered build_loops(const StageGraph& graph, const std::vector<Plan>& plans, const Target& target) {
  Lowered lowered = {.kernel = {.signature = graph.signature}, .entry_facts = graph.facts};
  lowered.kernel.entry = {
      .name = graph.signature.name, .params = graph.params, .body = block(graph.contract)};
  for (size_t level = 0; level < plans.size(); ++level) {
    lowered.bodies.push_back(KernelBuilder(graph, target, lowered).build(plans[level], level));
  }
  return lowered;
}

}  // namespace stridegen::lower
