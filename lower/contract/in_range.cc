#include "lower/contract/in_range.h"

#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

Expr eliminated(const Expr& value, const Facts& facts, const Contract& contract) try {
  return derive_condition(Polynomial::of(value), facts, contract.facts(), contract.last_entry_id());
} catch (const TooComplex&) {
  return make_bool(false);
}

// The facts at the site beyond those of the entry checks, oldest first.
Exprs own_facts(const ProofSite& site) {
  Exprs known;
  for (const auto* fact = site.facts.last(); fact != site.contract.facts().last();
       fact = fact->earlier.get()) {
    if (fact->is_true) known.push_back(fact->subject);
    if (!fact->nonnegative.as_constant()) known.push_back(le(0, fact->nonnegative.to_expr()));
  }
  std::ranges::reverse(known);
  return known;
}

// A proof by cases on a loop variable's residue, for where a guard or the value takes a remainder.
Expr by_parity(const Expr& value, const ProofSite& site) try {
  constexpr Wide max_cases = 16;
  const Exprs known = own_facts(site);
  for (const Expr& remainder : find_all(all_of(known) && le(0, value), Op::mod)) {
    const auto cases = static_cast<int64_t>(as_integer(remainder[1]).value_or(0));
    const auto loop = std::ranges::find_if(
        site.loops, [&](const Range& range) { return contains(remainder[0], range.var); });
    if (cases < 2 || cases > max_cases || loop == site.loops.end() || remainder->reads_memory)
      continue;
    Expr condition = make_bool(true);
    for (int64_t residue = 0; residue < cases && !is_false(condition); ++residue) {
      // From here on the variable stands for its quotient.
      const Substitution split = {{loop->var, loop->var * cases + residue}};
      Facts facts = site.contract.facts();
      for (const Expr& fact : known) facts = facts.with(simplify(substitute(fact, split)));
      condition = condition && eliminated(simplify(substitute(value, split)), facts, site.contract);
    }
    return condition;
  }
  return make_bool(false);
} catch (const TooComplex&) {
  return make_bool(false);
}

bool is_affine(const Expr& expr, const Exprs& variables) {
  bool affine = true;
  walk(expr, [&](const Expr& node) {
    if (!contains_any(node, variables)) return false;
    const Op op = node.op();
    const bool is_square =
        op == Op::mul && contains_any(node[0], variables) && contains_any(node[1], variables);
    affine = affine && !is_square && !is_float(node.scalar()) && op != Op::div && op != Op::mod &&
             op != Op::shl && op != Op::shr && op != Op::bit_and && op != Op::bit_or &&
             op != Op::bit_xor;
    return affine;
  });
  return affine;
}

bool depends_on_data(const Expr& expr) { return expr->reads_memory || expr->has_reduction; }

}  // namespace

Expr nonnegative_at(const Expr& value, const ProofSite& site) {
  Expr direct = eliminated(value, site.facts, site.contract);
  return is_true(direct) ? direct : direct || by_parity(value, site);
}

Expr within_by_intervals(const Expr& value, const Expr& low, const Expr& high,
                         const ProofSite& site) {
  const Interval reach = interval_of(value, intervals_of(site.loops));
  if (!reach.low.defined() || !reach.high.defined()) return make_bool(false);
  const Expr condition = le(low, reach.low) && le(reach.high, high);
  return site.is_entry_value(condition) ? condition : make_bool(false);
}

Expr is_never_reached(const ProofSite& site) {
  Exprs extents = extents_of(site.loops);
  std::erase_if(extents, [&](const Expr& extent) { return !site.is_entry_value(extent); });
  return simplify(!all_positive(extents), site.contract.facts());
}

std::optional<bool> PointTest::decided() const {
  constexpr Wide max_points = 1 << 12;
  Wide points = 1;
  for (const Range& loop : loops) {
    points *= std::max<Wide>(as_integer(loop.extent).value_or(max_points + 1), 0);
    if (points > max_points) return std::nullopt;
  }
  bool is_known = true;
  for (Wide point = 0; point < points; ++point) {
    Substitution at;
    Wide left = point;
    for (const Range& loop : loops) {
      at[loop.var] = make_int(left % loop.extent->integer, Scalar::index);
      left /= loop.extent->integer;
    }
    const Expr here = substitute(holds, at);
    if (is_false(here)) return false;
    is_known = is_known && is_true(here);
  }
  return is_known ? std::optional(true) : std::nullopt;
}

std::optional<PointTest> test_of_each_point(const Expr& index, const Expr& extent,
                                            const ProofSite& site) {
  const Exprs variables = variables_of(site.loops);
  // Leaving a guard out only tests more points.
  Exprs guards = conjuncts(site.guard);
  std::erase_if(guards, [&](const Expr& guard) {
    return depends_on_data(guard) ||
           (!site.is_entry_value(guard) && std::ranges::none_of(variables, [&](const Var& var) {
             return contains(guard, var) && contains(index, var);
           }));
  });
  const Expr holds = !all_of(guards) || (le(0, index) && lt(index, extent));
  if (depends_on_data(holds) || is_affine(holds, variables)) return std::nullopt;

  ProofSite others = {site.contract};
  Ranges loops;
  Expr used = holds;
  for (size_t i = site.loops.size(); i-- > 0;) {
    const Range& loop = site.loops[i];
    if (!contains(used, loop.var)) {
      others.loops.push_back(loop);
      continue;
    }
    if (depends_on_data(loop.extent)) return std::nullopt;
    loops.insert(loops.begin(), loop);
    used = used && lt(0, loop.extent);
  }
  const Ranges own = fresh_ranges(loops);
  return PointTest{own, !is_never_reached(others),
                   substitute(holds, pair_up(variables_of(loops), variables_of(own)))};
}

}  // namespace stridegen::lower
