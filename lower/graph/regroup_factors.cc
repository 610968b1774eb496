// Reassociates the factors of a sum's term. Those that are invariant along the sum are applied to
// its result, and the rest are grouped as the two sides of a contraction where that is possible.
#include <algorithm>
#include <cmath>

#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

struct Factor {
  Expr value;
  bool divides = false;
};
using Factors = std::vector<Factor>;

void flatten(const Expr& term, bool divides, int depth, Factors& factors) {
  constexpr int max_depth = 8;
  const bool is_quotient = term.op() == Op::div && is_float(term.scalar());
  if (depth == max_depth || (term.op() != Op::mul && !is_quotient)) {
    factors.push_back({term, divides});
    return;
  }
  flatten(term[0], divides, depth + 1, factors);
  flatten(term[1], divides != is_quotient, depth + 1, factors);
}

Expr applied_to(Expr value, const Factors& factors) {
  for (const Factor& factor : factors)
    value = factor.divides ? value / factor.value : value * factor.value;
  return value;
}

// The product of the factors; undefined if all of them are divisors.
Expr product_of(Factors factors) {
  const auto first = std::ranges::find(factors, false, &Factor::divides);
  if (first == factors.end()) return {};
  const Expr start = first->value;
  factors.erase(first);
  return applied_to(start, factors);
}

// The factors that use one of the variables, and the others.
std::pair<Factors, Factors> partition(const Factors& factors, const Exprs& variables) {
  std::pair<Factors, Factors> parts;
  for (const Factor& factor : factors)
    (contains_any(factor.value, variables) ? parts.first : parts.second).push_back(factor);
  return parts;
}

// The sum, with the factors that have the stage's last axis on the right and the others on the
// left. Undefined unless that is a contraction, or the channels of a pixel share the left side.
Expr grouped_as_contraction(const Factors& factors, const Ranges& ranges, const Ranges& axes) {
  if (axes.empty()) return {};
  const auto [right, left] = partition(factors, {axes.back().var});
  const Expr left_product = product_of(left);
  const Expr right_product = product_of(right);
  if (!left_product.defined() || !right_product.defined()) return {};
  const Expr sum = reduce(Reducer::sum, ranges, left_product * right_product);
  const bool is_shared = has_channels(axes.back().extent) && left.size() > 1;
  return is_shared || as_contraction(axes, sum) ? sum : Expr();
}

Expr regrouped(const Expr& sum, const Ranges& axes, const Facts& facts) {
  const Ranges ranges = ranges_of(sum);
  Factors factors;
  flatten(sum[0], false, 0, factors);
  if (factors.size() == 1 || !is_rectangular(ranges, {})) return sum;
  const auto [varying, invariant] = partition(factors, variables_of(ranges));
  const Expr term = invariant.empty() ? sum[0] : product_of(varying);
  if (!term.defined()) return sum;
  Expr inner_sum = reduce(Reducer::sum, ranges, term);
  if (!as_contraction(axes, inner_sum)) {
    const Expr contraction = grouped_as_contraction(varying, ranges, axes);
    if (contraction.defined()) inner_sum = contraction;
  }
  // An empty sum is 0 whatever its factors are, and must not read them.
  const bool keeps_zero = std::ranges::all_of(invariant, [](const Factor& factor) {
    const double number = factor.value->real;
    return factor.value.op() == Op::constant && std::isfinite(number) &&
           (number != 0 || !factor.divides);
  });
  const Expr has_terms =
      keeps_zero ? make_bool(true) : simplify(all_positive(extents_of(ranges)), facts);
  Factors guarded = invariant;
  for (Factor& factor : guarded) factor.value = guard_loads(factor.value, has_terms);
  return select(has_terms, applied_to(inner_sum, guarded), make_int(0, sum.type()));
}

// Whether the user's directives still apply if the stage computes `value`: it has one reduction,
// whose term has each operand that they pack.
bool fits_directives(const Expr& value, const Stage& stage) {
  const Exprs sums = find_all(value, Op::reduce);
  if (sums.size() != 1) return false;
  const auto reads_tensor = [](const Expr& expr, const std::string& name) {
    return std::ranges::any_of(find_all(expr, Op::load),
                               [&](const Expr& each) { return each->buffer->name == name; });
  };
  return std::ranges::all_of(stage.directives, [&](const te::Directive& each) {
    if (each.primitive != te::Primitive::pack && each.primitive != te::Primitive::densify)
      return true;
    const std::string& name = each.names[0];
    const bool names_a_factor = (name == "left" || name == "right") && !reads_tensor(value, name);
    return names_a_factor ? as_contraction(stage.axes, sums[0]).has_value()
                          : reads_tensor(sums[0], name);
  });
}

}  // namespace

StageGraph regroup_factors(StageGraph graph) {
  const std::set<std::string> attached = attached_stages(graph);
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr || !stage->value->has_reduction) continue;
    const Expr value = rewrite_up(stage->value, [&](const Expr& node) {
      const bool is_sum = node.op() == Op::reduce && node->reducer == Reducer::sum;
      return is_sum ? regrouped(node, stage->axes, graph.facts) : node;
    });
    if (!stage->is_user_scheduled ||
        (!attached.contains(stage->name) && fits_directives(value, *stage)))
      stage->value = value;
  }
  return graph;
}

}  // namespace stridegen::lower
