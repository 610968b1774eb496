#include "lower/autoschedule/softmax_sums.h"

#include <algorithm>

#include "lower/graph/integer_keys.h"

namespace stridegen::lower {
namespace {

// The stage's value with those of the earlier stages in place of their loads.
Expr inlined(const Stage& stage, std::span<const Stage> earlier, const Facts& outside) {
  const Facts facts = outside.with(all_ranges(stage));
  return rewrite_up(stage.value, [&](const Expr& node) {
    if (node.op() != Op::load) return node;
    const auto producer = std::ranges::find(earlier, node->buffer, &Stage::target);
    if (producer == earlier.end()) return node;
    Expr value = substitute(producer->value, pair_up(producer->indices, indices_of(node)));
    // Without a needless predicate, the copies of a score stay equal.
    for (size_t axis = 0; axis < producer->axes.size(); ++axis) {
      if (!facts.proves(le(0, node[axis]) && lt(node[axis], producer->axes[axis].extent)))
        return guard_loads(value, predicate_of(node));
    }
    return value;
  });
}

// A term as `weight * value`, multiplied and divided by normalisers. The score is the only
// reduction that varies with the key, so a factor that has one is a weight if it varies too.
struct Factors {
  Exprs weights;
  Expr value;
  std::vector<std::pair<Op, Expr>> normalisers;
};

void add_factors(Factors& factors, const Expr& term, const Var& key) {
  const auto is_normaliser = [&](const Expr& each) {
    return each->has_reduction && !contains(each, key);
  };
  if (!term->has_reduction) {
    factors.value = factors.value.defined() ? factors.value * term : term;
  } else if (is_normaliser(term)) {
    factors.normalisers.emplace_back(Op::mul, term);
  } else if (term.op() == Op::mul) {
    for (const Expr& factor : term->operands) add_factors(factors, factor, key);
  } else if (term.op() == Op::div && is_normaliser(term[1])) {
    add_factors(factors, term[0], key);
    factors.normalisers.emplace_back(Op::div, term[1]);
  } else {
    factors.weights.push_back(term);
  }
}

// Whether the reduction has one range, which is as long as the keys'.
bool runs_over_keys(const Expr& reduction, const Range& keys) {
  const Ranges ranges = ranges_of(reduction);
  return ranges.size() == 1 && ranges[0].extent == keys.extent;
}

// `value` is the last stage's, inlined, and `reduction` the part of it that may be the weighted
// sum.
std::optional<SoftmaxSum> match(const Expr& value, const Expr& reduction) {
  if (reduction->reducer != Reducer::sum || reduction.scalar() != Scalar::f32 ||
      ranges_of(reduction).size() != 1)
    return std::nullopt;
  SoftmaxSum found = {.keys = ranges_of(reduction)[0]};
  const Var& key = found.keys.var;
  Factors factors;
  add_factors(factors, reduction[0], key);
  if (factors.weights.size() != 1 || !factors.value.defined()) return std::nullopt;
  found.value = factors.value;
  const Expr& weight = factors.weights[0];
  if (weight.op() != Op::exp || weight[0].op() != Op::sub || contains(weight[0][1], key))
    return std::nullopt;
  found.score = weight[0][0];
  const Exprs products = outer_reductions(found.score);
  if (products.size() != 1 || products[0][0]->has_reduction) return std::nullopt;
  found.product = products[0];

  Substitution parts = {{reduction, found.sum}};
  for (const Expr& each : find_all(value, Op::reduce)) {
    if (each == reduction || !runs_over_keys(each, found.keys)) continue;
    const Ranges own = ranges_of(each);
    const Substitution renamed = {{key, own[0].var}};
    const Expr peak = reduce(Reducer::max, own, substitute(found.score, renamed));
    parts[peak] = parts[reduce_integer_keys(peak)] = found.peak;
    parts[reduce(Reducer::sum, own, substitute(weight, renamed))] = found.total;
  }
  found.shift = substitute(weight[0][1], parts);
  Expr sum = found.sum;
  for (const auto& [op, normaliser] : factors.normalisers) {
    const Expr own = substitute(normaliser, parts);
    if (!contains(own, found.total)) return std::nullopt;
    // A row without keys has a total of 0, and no term to divide by it.
    sum = select(lt(0, found.keys.extent), apply(op, {sum, own}), found.sum);
  }
  found.result = substitute(substitute(value, parts), {{found.sum, sum}});
  if (found.result->has_reduction || found.shift->has_reduction ||
      !contains(found.shift, found.peak) || contains(found.shift, found.total))
    return std::nullopt;
  return found;
}

}  // namespace

std::optional<SoftmaxSum> find_softmax_sum(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 8;
  const std::vector<Stage> stages = context.stages_from(first, max_stages);
  std::vector<Stage> earlier;
  for (const Stage& stage : stages) {
    if (stage.kind != Stage::Kind::define || !stage.ordered.empty() ||
        !is_true(stage.predicate && stage.condition) || !is_rectangular(stage.axes, {}) ||
        stage.target->scope != Scope::global)
      break;
    const size_t end = first + earlier.size() + 1;
    const Expr value = inlined(stage, earlier, context.graph.facts);
    const auto outlives = [&](const Stage& each) { return context.outlives(each, end); };
    const bool may_be_last = earlier.size() > 1 && std::ranges::none_of(earlier, outlives);
    for (const Expr& reduction : may_be_last ? outer_reductions(value) : Exprs()) {
      if (auto found = match(value, reduction)) {
        found->stages = {stages.begin(), stages.begin() + static_cast<ptrdiff_t>(end - first)};
        return found;
      }
    }
    // Any other stage is inlined, so it must be a plain intermediate.
    if (!stage.is_temporary || stage.is_materialized || stage.indices != variables_of(stage.axes) ||
        reads(Step(stage), stage.target) ||
        std::ranges::count(earlier, stage.target, &Stage::target) != 0)
      break;
    earlier.push_back(stage);
    earlier.back().value = value;
  }
  return std::nullopt;
}

}  // namespace stridegen::lower
