#include "lower/loops/build_loops.h"

#include <algorithm>

#include "lower/loops/compute_at.h"
#include "lower/loops/fuse_nests.h"
#include "lower/sort/cpu_sort.h"
#include "lower/workgroup/algorithms.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The condition that the processor's best level is this one, or extends it. A GPU runs the tuned
// level if all the shaders of the call fit the device.
Expr has_level(const Target& target, size_t level) {
  if (target.is_gpu())
    return eq(field(Field::shaders_fit), target.levels[level].shaders.is_portable ? 0 : 1);
  Expr condition = eq(field(Field::cpu_level), static_cast<int64_t>(level));
  for (size_t higher = level + 1; higher < target.levels.size(); ++higher) {
    if (target.levels[higher].extends == level) condition = condition || has_level(target, higher);
  }
  return condition;
}

// A temporary takes no memory in the calls whose fused group does without it, or that do not run
// its version of the kernel. A scalar has no extent to make 0.
Stmt allocation_of(const Buffer& temporary, const Plan& plan, const Expr& runs) {
  Expr is_unstored = make_bool(temporary->rank() > 0) && !runs;
  for (const Group& group : plan) {
    if (std::ranges::count(group.unstored, temporary) != 0)
      is_unstored = is_unstored || group.variants.back().condition;
  }
  if (is_false(is_unstored)) return Allocate{temporary};
  BufferInfo info = *temporary;
  info.shape[0] = select(is_unstored, 0, info.shape[0]);
  return Allocate{make_buffer(info)};
}

// The stages that one function computes: `last`, and those that run inside its loops or beside it.
std::vector<Origin> origins_of(const Stage& last, const Variant& variant) {
  std::vector<Origin> origins;
  for (const Stage& stage : variant.stages) {
    const bool is_joined = std::all_of(&stage + 1, std::max(&stage, &last) + 1,
                                       [](const Stage& later) { return later.joins_previous; });
    if (!variant.shared_loops.empty() || stage.schedule.attachment ||
        (&stage <= &last && is_joined))
      origins.push_back({stage.target->name, stage.span});
  }
  return origins;
}

class KernelBuilder {
 public:
  KernelBuilder(const KernelVersion& version, const Target& target, Lowered& lowered)
      : version_(version), graph_(*version.graph), target_(target), lowered_(lowered) {}

  // The statements for a level and the levels that extend it. Each group is a statement of its own,
  // since plan_memory counts live ranges in those.
  void add_body(Stmts& stmts, size_t level) {
    const std::vector<Plan>& plans = *version_.plans;
    for (const Buffer& temporary : graph_.temporaries)
      stmts.push_back(allocation_of(temporary, plans[level], version_.condition));
    const Plan& plan = plans[level];
    Stmts in_step;
    for (size_t group = 0; group < plan.size(); ++group) {
      for (const Buffer& temporary : plan[group].temporaries)
        stmts.push_back(
            allocation_of(temporary, plan, version_.condition && plan[group].condition));
      // A Let must stay in scope for the later groups, so it is not put under the version's branch.
      if (const auto* let = plan[group].prologue.as<Let>();
          let != nullptr && plan[group].variants.empty()) {
        stmts.emplace_back(Let{let->var, guard_loads(let->value, version_.condition)});
        continue;
      }
      in_step.push_back(build_extensions(plans, group, level, level, build(plan[group], level)));
      if (group + 1 < plan.size() && plan[group].shares_steps_with(plan[group + 1])) continue;
      stmts.push_back(branch(version_.condition && simplify(plan[group].has_steps, graph_.facts),
                             wrap_in_loops(plan[group].steps, block(std::exchange(in_step, {})))));
    }
  }

 private:
  // `code` runs the group as it was compiled for the level `built`. Wraps it in a branch for each
  // extension of `level` that has a better dot product.
  Stmt build_extensions(const std::vector<Plan>& plans, size_t group, size_t level, size_t built,
                        Stmt code) {
    const Group& base = plans[built][group];
    for (size_t higher = level + 1; higher < plans.size(); ++higher) {
      if (target_.levels[higher].extends != level) continue;
      const Group& own = plans[higher][group];
      if (own.level == higher) {
        code = branch(has_level(target_, higher),
                      build_extensions(plans, group, higher, higher, build(own, higher)), code);
        continue;
      }
      // This level reuses the base's code, so `explain` reports the base's loops.
      for (size_t i = 0; i < own.variants.size(); ++i) {
        const auto nests = lowered_.nests.find(&base.variants[i]);
        if (nests != lowered_.nests.end()) lowered_.nests[&own.variants[i]] = nests->second;
      }
      code = build_extensions(plans, group, higher, built, code);
    }
    return code;
  }

  // A chain of branches that runs the first variant whose condition holds. A variant's code is
  // built under its own condition and the negations of those before it.
  Stmt build(const Group& group, size_t level) {
    level_ = level;
    const Expr runs = simplify(group.condition, graph_.facts);
    if (is_false(runs)) return {};
    Facts facts = graph_.facts.with(group.has_steps).with(group.steps).with(group.condition);
    std::vector<std::pair<Expr, Stmt>> choices;
    for (const Variant& variant : group.variants) {
      const Expr condition = simplify(variant.condition, facts);
      if (is_false(condition)) continue;
      choices.emplace_back(condition, build(group.rule, variant, facts.with(condition)));
      if (is_true(condition)) break;
      facts = facts.with(!condition);
    }
    Stmt chosen;
    for (size_t i = choices.size(); i-- > 0;)
      chosen = branch(choices[i].first, choices[i].second, chosen);
    return branch(runs, block({group.prologue, chosen}));
  }

  Stmt build(Rule rule, const Variant& variant, const Facts& facts) {
    Stmts stmts = {variant.prologue};
    for (const Buffer& temporary : variant.temporaries) stmts.emplace_back(Allocate{temporary});
    if (!variant.shared_loops.empty())
      return block({block(stmts), build_shared_nest(rule, variant, facts)});
    Stmts in_order;
    Stmt joined;  // the loops of the stages that the next one joins
    Expr work = 0;
    for (const Stage& stage : variant.stages) {
      if (stage.schedule.attachment) continue;
      Expr runs = stage.condition;
      Expr has_elements = make_bool(false);
      for (const Stage& member : variant.stages) {
        if (!member.schedule.attachment && &member != &stage) continue;
        if (!target_.is_gpu()) work = work + work_of(member);
        if (&member == &stage || !member.is_temporary || member.is_materialized) {
          Exprs extents = extents_of(member.axes);
          std::erase_if(extents, [&](const Expr& each) {
            return contains_any(each, variables_of(member.axes));
          });
          has_elements = has_elements || all_positive(extents);
        }
      }
      const Facts outside = facts.with(variant.host_loops);
      runs = simplify(runs && has_elements, outside);
      const Facts inside = outside.with(runs);
      if (inside.is_contradictory()) {
        work = 0;
        continue;
      }
      NestsByStage& nests = lowered_.nests[&variant];
      const Stmt body =
          stage.sorts() ? build_cpu_sort(stage, target_.levels[level_])
          : stage.schedule.algorithm
              ? build_workgroup_algorithm(stage, variant.stages)
              : build_with_producers(stage, variant.stages, inside, target_.levels[level_], nests);
      joined = fuse_nests(joined, body, Dependence::none);
      if (&stage != &variant.stages.back() && std::next(&stage)->joins_previous) continue;
      in_order.push_back(branch(runs, invoke(stage, rule, variant, std::exchange(joined, {}),
                                             inside, std::exchange(work, 0))));
    }
    return block({block(stmts), wrap_in_loops(variant.host_loops, block(in_order))});
  }

  // One function for all the stages, which run in turn in each iteration of the shared loops.
  Stmt build_shared_nest(Rule rule, const Variant& variant, const Facts& facts) {
    const Ranges& shared = variant.shared_loops;
    const Facts inside = facts.with(shared);
    Stmts stmts = variant.tile_bounds;
    for (const Stage& stage : variant.stages) {
      const Expr runs = simplify(stage.condition, inside);
      if (is_false(runs)) continue;
      const Stmt own =
          branch(runs, build_with_producers(stage, {}, inside.with(runs), target_.levels[level_],
                                            lowered_.nests[&variant]));
      if (stage.joins_previous && !stmts.empty()) {
        stmts.back() = fuse_nests(stmts.back(), own, Dependence::same_element);
      } else {
        stmts.push_back(own);
      }
      if (target_.is_gpu()) stmts.emplace_back(Barrier{});
    }
    const auto serial = shared.begin() + static_cast<ptrdiff_t>(variant.parallel_loops);
    Stmts task;
    for (const Buffer& tile : variant.tiles) task.emplace_back(Allocate{tile});
    task.push_back(wrap_in_loops({serial, shared.end()}, block(stmts)));
    const Stmt body = with_largest_tiles(
        wrap_in_loops({shared.begin(), serial}, block(task),
                      target_.is_gpu() ? LoopKind::block_x : LoopKind::parallel));
    const Expr work =
        variant.work.defined()
            ? variant.work
            : substitute(
                  work_of(*std::ranges::max_element(
                      variant.stages, {}, [](const Stage& each) { return cost_of(each.value); })) *
                      product(extents_of(shared)),
                  pair_up(variables_of(shared), Exprs(shared.size(), 0)));
    return invoke(variant.stages.back(), rule, variant, body, facts, work);
  }

  // Makes `body` a function of the kernel, and returns the call of it.
  Stmt invoke(const Stage& stage, Rule rule, const Variant& variant, const Stmt& body,
              const Facts& facts, const Expr& work) {
    // Waking a thread takes about as long as this many operations.
    constexpr int64_t min_parallel_work = 1 << 18;
    std::string name = graph_.signature.name + "_" + stage.name;
    if (!variant.name.empty()) name += "_" + variant.full_name();
    const bool is_portable = target_.levels[level_].shaders.is_portable;
    if (is_portable) name += "_portable";
    Kernel& kernel = lowered_.kernel;
    kernel.functions.push_back(
        {.name = name + version_.suffix,
         .body = body,
         .variant = fmt::format("{}/{}", to_string(rule), variant.short_name()),
         .origins = origins_of(stage, variant),
         .level = level_,
         .may_alias = graph_.may_alias});
    lowered_.facts.push_back(facts);
    return Invoke{kernel.functions.size() - 1, 1, simplify(le(min_parallel_work, work), facts)};
  }

  const KernelVersion& version_;
  const StageGraph& graph_;
  const Target& target_;
  Lowered& lowered_;
  size_t level_ = 0;
};

}  // namespace

Stmt by_level(const Lowered& lowered) {
  Stmt body = lowered.bodies[0];
  for (size_t i = 1; i < lowered.bodies.size(); ++i)
    body = branch(lowered.body_conditions[i], lowered.bodies[i], body);
  return body;
}

Lowered build_loops(const std::vector<KernelVersion>& versions, const Target& target) {
  const StageGraph& graph = *versions[0].graph;
  Lowered lowered = {.kernel = {.signature = graph.signature}, .entry_facts = graph.facts};
  lowered.kernel.entry = {
      .name = graph.signature.name, .params = graph.params, .body = block(graph.contract)};
  for (size_t level = 0; level < target.levels.size(); ++level) {
    if (target.levels[level].extends) continue;
    Stmts stmts;
    for (const KernelVersion& version : versions)
      KernelBuilder(version, target, lowered).add_body(stmts, level);
    lowered.bodies.push_back(block(stmts));
    lowered.body_conditions.push_back(has_level(target, level));
  }
  return lowered;
}

}  // namespace stridegen::lower
