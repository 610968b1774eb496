// Common subexpression elimination for float sums and products. Each stage orders the terms in its
// own way, so a sum that is written twice has the same bits only if it is computed once.
#include <algorithm>

#include "lower/plan/passes.h"
#include "lower/plan/patterns.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

struct Occurrence {
  size_t step = 0;
  Expr sum;
  Ranges around;  // the stage's axes, then the ranges of the reductions that enclose it
};

void gather(const Expr& expr, size_t step, const Ranges& around, std::vector<Occurrence>& found) {
  for (const Expr& reduction : outer_reductions(expr)) {
    if (is_float(reduction.scalar()) &&
        (reduction->reducer == Reducer::sum || reduction->reducer == Reducer::prod))
      found.push_back({step, reduction, around});
    Ranges inside = around;
    for (const Range& range : ranges_of(reduction)) inside.push_back(range);
    gather(reduction[0], step, inside, found);
  }
}

Exprs bound_variables(const Expr& expr) {
  Exprs bound;
  for (const Expr& reduction : find_all(expr, Op::reduce)) {
    for (const Range& range : ranges_of(reduction)) bound.push_back(range.var);
  }
  return bound;
}

// The values of `free` that turn `general` into `instance`, by solving its subscripts for them.
std::optional<Exprs> unify(const Expr& general, const Exprs& free, const Expr& instance,
                           const Facts& facts) {
  // The two may share variables.
  const Exprs unknowns = map_each(free, [](const Expr& var) { return make_var(var->name); });
  const Expr form = substitute(general, pair_up(free, unknowns));
  const Exprs bound = bound_variables(form);
  const Exprs theirs = bound_variables(instance);
  if (bound.size() != theirs.size()) return std::nullopt;
  const Expr wanted = substitute(instance, pair_up(theirs, bound));
  const Exprs loads = find_all(form, Op::load);
  const Exprs their_loads = find_all(wanted, Op::load);
  Substitution solved;
  for (const Expr& own : loads) {
    for (const Expr& other : their_loads) {
      if (own->buffer != other->buffer || (loads.size() == their_loads.size() &&
                                           &own - loads.data() != &other - their_loads.data()))
        continue;
      for (size_t axis = 0; axis < own->buffer->rank(); ++axis) {
        for (const Var& var : unknowns) {
          if (!contains(own[axis], var) || solved.contains(var)) continue;
          const Expr value = simplify(other[axis] - own[axis] + var);
          if (!contains_any(value, unknowns) && !contains_any(value, bound)) solved[var] = value;
        }
      }
    }
  }
  if (solved.size() != unknowns.size() ||
      simplify(substitute(form, solved), facts) != simplify(wanted, facts))
    return std::nullopt;
  return substitute(unknowns, solved);
}

// Whether a compute_at names one of the sum's loops, or moves a stage that the sum reads.
bool is_tied_to_attached_stage(const Expr& sum, const Stage& stage,
                               const std::vector<Step>& steps) {
  return std::ranges::any_of(steps, [&](const Step& step) {
    const auto* producer = std::get_if<Stage>(&step);
    if (producer == nullptr || attachment_of(*producer) == nullptr) return false;
    return is_computed_at(*producer, sum, stage) ||
           std::ranges::any_of(find_all(sum, Op::load), [&](const Expr& access) {
             return access->buffer == producer->target;
           });
  });
}

class Sharer {
 public:
  explicit Sharer(Flow& flow) : flow_(flow) {}

  // Returns whether it found something to share.
  bool share_one() {
    std::vector<Occurrence> all;
    for (size_t step = 0; step < flow_.steps.size(); ++step) {
      const auto* stage = std::get_if<Stage>(&flow_.steps[step]);
      if (stage != nullptr) gather(stage->value, step, stage->axes, all);
    }
    std::erase_if(all, [&](const Occurrence& each) { return is_placed_by_schedule(each); });
    if (all.size() < 2) return false;
    const Patterns patterns(flow_.steps);
    std::map<uint64_t, std::vector<Occurrence>> alike;
    for (const Occurrence& each : all) alike[patterns.of(each.step, each.sum).hash].push_back(each);
    return std::ranges::any_of(all, [&](const Occurrence& each) {
      return share(each, alike.at(patterns.of(each.step, each.sum).hash));
    });
  }

 private:
  Stage& stage_of(const Occurrence& each) { return std::get<Stage>(flow_.steps[each.step]); }

  // Whether the user's schedule needs the sum to stay in its stage: it names one of the sum's loops
  // or a stage made from it, or computes what the sum reads inside another stage.
  bool is_placed_by_schedule(const Occurrence& each) {
    const Stage& stage = stage_of(each);
    const auto is_for_a_part = [&](const te::Directive& directive) {
      return directive.stage != stage.name;
    };
    return is_scheduled(each.sum, stage) || std::ranges::any_of(stage.schedule, is_for_a_part) ||
           is_tied_to_attached_stage(each.sum, stage, flow_.steps);
  }

  // What the sum reads is the same from the start of one step to the end of another.
  bool is_unchanged(const Expr& sum, size_t first, size_t last) {
    for (const Expr& access : find_all(sum, Op::load)) {
      for (size_t step = first; step <= last; ++step) {
        if (writes(flow_.steps[step], access->buffer)) return false;
      }
    }
    return true;
  }

  // Where `other` finds its value in a stage that computes `source` over `axes` whenever `runs`
  // holds. Nothing if it differs, or may be needed where that stage has not computed it.
  std::optional<Exprs> indices_in_shared(const Occurrence& source, const Ranges& axes,
                                         const Expr& runs, const Occurrence& other) {
    const bool is_same_expr = other.step == source.step && other.sum == source.sum;
    if (is_same_expr && variables_of(other.around) == variables_of(source.around))
      return variables_of(axes);
    const Facts facts = flow_.facts.with(stage_of(other).condition).with(other.around);
    auto indices =
        is_same_expr ? variables_of(axes) : unify(source.sum, variables_of(axes), other.sum, facts);
    if (!indices || !is_unchanged(source.sum, std::min(source.step, other.step),
                                  std::max(source.step, other.step)))
      return std::nullopt;
    Expr is_computed = runs;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const Expr& index = (*indices)[axis];
      is_computed = is_computed && le(0, index) && lt(index, axes[axis].extent);
    }
    return facts.proves(is_computed) ? indices : std::nullopt;
  }

  // Gives `source` a stage of its own, if that serves some of the others too.
  bool share(const Occurrence& source, const std::vector<Occurrence>& others) {
    if (others.size() < 2 || !is_rectangular(source.around, {}) ||
        !is_unchanged(source.sum, source.step, source.step))
      return false;
    Ranges axes;
    Expr runs = stage_of(source).condition;
    for (const Range& range : source.around) {
      if (contains(source.sum, range.var)) {
        axes.push_back(range);
      } else {
        runs = runs && lt(0, range.extent);  // its loads were proved only there
      }
    }
    std::vector<std::pair<Occurrence, Exprs>> served;
    std::vector<Occurrence> unserved;
    for (const Occurrence& other : others) {
      if (const auto indices = indices_in_shared(source, axes, runs, other)) {
        served.emplace_back(other, *indices);
      } else {
        unserved.push_back(other);
      }
    }
    // Substitution replaces every copy of an expression in a stage, so all of them must be served.
    std::erase_if(served, [&](const auto& entry) {
      return std::ranges::any_of(unserved, [&](const Occurrence& other) {
        return other.step == entry.first.step && other.sum == entry.first.sum;
      });
    });
    if (served.size() < 2) return false;

    const Stage& first = stage_of(served[0].first);
    Stage shared = make_temporary_stage(first.name + "_shared", axes, source.sum, first.span);
    shared.condition = simplify(runs, flow_.facts);
    for (const auto& [occurrence, place] : served) {
      Expr& value = stage_of(occurrence).value;
      value = substitute(value, {{occurrence.sum, load(shared.target, place)}});
    }
    flow_.temporaries.push_back(shared.target);
    flow_.steps.emplace(flow_.steps.begin() + static_cast<ptrdiff_t>(served[0].first.step), shared);
    return true;
  }

  Flow& flow_;
};

}  // namespace

Flow share_equal_sums(Flow flow) {
  Sharer sharer(flow);
  while (sharer.share_one()) {
  }
  return flow;
}

}  // namespace stridegen::lower
