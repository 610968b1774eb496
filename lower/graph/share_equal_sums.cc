// Common subexpression elimination for float sums and products. Each stage orders the terms in its
// own way, so a sum that is written twice has the same bits only if it is computed once.
#include <algorithm>

#include "lower/graph/passes.h"
#include "lower/graph/patterns.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

struct Occurrence {
  size_t step = 0;
  Expr sum;
  Ranges around;  // the stage's axes, then the ranges of the reductions that enclose it
};

// Where an occurrence finds its value in the stage that it shares.
struct Lookup {
  Exprs indices;
  Expr has_terms = make_bool(true);  // elsewhere the sum is empty, and the indices may be invalid
};

// What the bounds proof has shown about the subscripts that do not vary along the sum.
Expr subscripts_in_range(const Expr& sum) {
  const Exprs bound = variables_of(ranges_of(sum));
  Expr all = make_bool(true);
  for (const Expr& access : find_all(sum, Op::load)) {
    if (!is_true(predicate_of(access))) continue;
    for (size_t axis = 0; axis < access->buffer->rank(); ++axis) {
      if (contains_any(access[axis], bound)) continue;
      all = all && le(0, access[axis]) && lt(access[axis], access->buffer->shape[axis]);
    }
  }
  return all;
}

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
  explicit Sharer(StageGraph& graph) : graph_(graph) {}

  // Returns whether it found something to share.
  bool share_one() {
    std::vector<Occurrence> all;
    for (size_t step = 0; step < graph_.steps.size(); ++step) {
      const auto* stage = std::get_if<Stage>(&graph_.steps[step]);
      if (stage != nullptr) gather(stage->value, step, stage->axes, all);
    }
    std::erase_if(all, [&](const Occurrence& each) { return is_placed_by_schedule(each); });
    if (all.size() < 2) return false;
    const Patterns patterns(graph_.steps);
    std::map<uint64_t, std::vector<Occurrence>> alike;
    for (const Occurrence& each : all) alike[patterns.of(each.step, each.sum).hash].push_back(each);
    return std::ranges::any_of(all, [&](const Occurrence& each) {
      return share(each, alike.at(patterns.of(each.step, each.sum).hash));
    });
  }

 private:
  Stage& stage_of(const Occurrence& each) { return std::get<Stage>(graph_.steps[each.step]); }

  // Whether the user's schedule needs the sum to stay in its stage: it names one of the sum's loops
  // or a stage made from it, or computes what the sum reads inside another stage.
  bool is_placed_by_schedule(const Occurrence& each) {
    const Stage& stage = stage_of(each);
    const auto is_for_a_part = [&](const te::Directive& directive) {
      return directive.stage != stage.name;
    };
    return is_scheduled(each.sum, stage) || std::ranges::any_of(stage.directives, is_for_a_part) ||
           is_tied_to_attached_stage(each.sum, stage, graph_.steps);
  }

  // What the sum reads is the same from the start of one step to the end of another.
  bool is_unchanged(const Expr& sum, size_t first, size_t last) {
    for (const Expr& access : find_all(sum, Op::load)) {
      for (size_t step = first; step <= last; ++step) {
        if (writes(graph_.steps[step], access->buffer)) return false;
      }
    }
    return true;
  }

  // Where `other` finds its value in a stage that computes `source` over `axes` whenever `runs`
  // holds. Nothing if it differs, or may be needed where that stage has not computed it.
  std::optional<Lookup> look_up(const Occurrence& source, const Ranges& axes, const Expr& runs,
                                const Occurrence& other) {
    const bool is_same_expr = other.step == source.step && other.sum == source.sum;
    if (is_same_expr && variables_of(other.around) == variables_of(source.around))
      return Lookup{variables_of(axes)};
    const Facts facts = graph_.facts.with(stage_of(other).condition).with(other.around);
    const auto indices =
        is_same_expr ? variables_of(axes) : unify(source.sum, variables_of(axes), other.sum, facts);
    if (!indices || !is_unchanged(source.sum, std::min(source.step, other.step),
                                  std::max(source.step, other.step)))
      return std::nullopt;
    Expr is_computed = runs;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const Expr& index = (*indices)[axis];
      is_computed = is_computed && le(0, index) && lt(index, axes[axis].extent);
    }
    if (!is_computed->reads_memory && facts.proves(is_computed)) return Lookup{*indices};

    // Otherwise, assume that the sum is not empty. Its loads then run, so the bounds proof has
    // shown their subscripts to be in range, which may prove the lookup in range too.
    if (other.sum[0]->has_reduction || !is_rectangular(ranges_of(other.sum), {}))
      return std::nullopt;
    const Expr has_terms = all_positive(extents_of(ranges_of(other.sum)));
    if (!facts.with(has_terms).with(subscripts_in_range(other.sum)).proves(is_computed))
      return std::nullopt;
    return Lookup{*indices, has_terms};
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
    std::vector<std::pair<Occurrence, Lookup>> served;
    std::vector<Occurrence> unserved;
    for (const Occurrence& other : others) {
      if (const auto lookup = look_up(source, axes, runs, other)) {
        served.emplace_back(other, *lookup);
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
    shared.condition = simplify(runs, graph_.facts);
    for (const auto& [occurrence, lookup] : served) {
      const Expr& sum = occurrence.sum;
      const Expr stored = guard_loads(load(shared.target, lookup.indices), lookup.has_terms);
      Expr& value = stage_of(occurrence).value;
      value = substitute(
          value, {{sum, select(lookup.has_terms, stored, identity(sum->reducer, sum.scalar()))}});
    }
    graph_.temporaries.push_back(shared.target);
    graph_.steps.emplace(graph_.steps.begin() + static_cast<ptrdiff_t>(served[0].first.step),
                         shared);
    return true;
  }

  StageGraph& graph_;
};

}  // namespace

StageGraph share_equal_sums(StageGraph graph) {
  Sharer sharer(graph);
  while (sharer.share_one()) {
  }
  return graph;
}

}  // namespace stridegen::lower
