// Shape inference and inversion for index maps. Here a split is a pair `e / k` and `e % k`.
//
// The stored shape comes from interval arithmetic. The inverse comes from propagating known values
// to a fixed point. It starts with the stored indices, and applies two rules:
//
//   undo a split:   e / k and e % k are known                   ->  e is known
//   undo a fusion:  k * a + b is known, and b spans less than k  ->  a and b are known
#include "tir/index_map.h"

#include <algorithm>
#include <map>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::tir {
namespace {

// What may be assumed: the indices are in range, and the divisors are positive (checked at entry).
Facts facts_of(const IndexMap& map) {
  Facts facts;
  for (const Expr& result : map.stored) {
    walk(result, [&](const Expr& node) {
      const bool splits = node.op() == Op::div || node.op() == Op::mod;
      if (splits && !as_integer(node[1]) && !contains_any(node[1], variables_of(map.logical))) {
        facts = facts.with(lt(0, node[1]));
      }
      return true;
    });
  }
  return facts.with(map.logical);
}

// Simplified bounds of `expr` over the logical shape. An unknown bound is undefined.
Interval bounds(const Expr& expr, const IndexMap& map, const Facts& facts) {
  const auto tidy = [&](const Expr& end) { return end.defined() ? simplify(end, facts) : end; };
  // A stride such as k + 2 is bounded as a whole, since k alone may be negative.
  for (const Range& range : map.logical) {
    const auto step = stride_along(expr, range.var);
    if (!step || contains_any(*step, variables_of(map.logical)) ||
        Polynomial::of(*step).terms().size() < 2 || !facts.proves(le(0, *step))) {
      continue;
    }
    const Interval rest = bounds(substitute(expr, {{range.var, 0}}), map, facts);
    return {rest.low, rest.high.defined() ? tidy(rest.high + *step * (range.extent - 1)) : Expr()};
  }
  const Interval found = interval_of(expr, intervals_of(map.logical));
  return {tidy(found.low), tidy(found.high)};
}

// The maximum of `expr`. Interval arithmetic overestimates a sum of e / k and e % k, since they do
// not peak together. Such a sum peaks at the largest e, or at the end of the last whole block.
Expr largest_value(const Expr& expr, const IndexMap& map, const Facts& facts) {
  const Polynomial whole = Polynomial::of(expr);
  for (const Expr& atom : whole.atoms()) {
    if (atom.op() != Op::mod || !contains_any(atom[0], variables_of(map.logical))) continue;
    const Interval reach = bounds(atom[0], map, facts);
    const Expr block = simplify(atom[0] / atom[1], facts);
    const auto [per_element, others] = whole.split(atom);
    const auto [per_block, rest] = others.split(block);
    Exprs own = find_all(atom[0], Op::variable);
    std::erase_if(own, [&](const Var& var) { return !is_among(var, variables_of(map.logical)); });
    const bool rises =
        facts.proves_nonnegative(per_element) && facts.proves_nonnegative(per_block) &&
        !contains_any((per_element + per_block).to_expr(), variables_of(map.logical));
    if (!rises || !reach.low.defined() || !reach.high.defined() ||
        contains_any(rest.to_expr(), own))
      continue;
    const auto at = [&, per_element = per_element, per_block = per_block](const Expr& e) {
      return per_block.to_expr() * (e / atom[1]) + per_element.to_expr() * (e % atom[1]);
    };
    const Expr largest_rest = largest_value(rest.to_expr(), map, facts);
    if (!largest_rest.defined()) break;
    const Expr block_end = max(reach.high / atom[1] * atom[1] - 1, reach.low);
    return simplify(max(at(reach.high), at(block_end)) + largest_rest, facts);
  }
  return bounds(expr, map, facts).high;
}

// Canonicalises division by constants: the added constant is reduced below the divisor, and nested
// divisions are merged. So (i / 2 + 1) / 4 and (i - 6) / 8 + 1 both become (i + 2) / 8. The
// simplifier does not do this, since on arbitrary values the larger constant could overflow.
Expr canonicalize_splits(const Expr& expr) {
  return rewrite_up(expr, [](const Expr& node) {
    const bool splits = node.op() == Op::div || node.op() == Op::mod;
    if (!splits || as_integer(node[1]).value_or(0) <= 0) return node;
    Wide divisor = node[1]->integer;
    Polynomial dividend = Polynomial::of(node[0]);
    const Expr inner = (dividend - dividend.constant_term()).to_expr();
    if (node.op() == Op::div && inner.op() == Op::div && as_integer(inner[1]) > 0) {
      dividend =
          Polynomial::of(inner[0]) + Polynomial(dividend.constant_term()) * inner[1]->integer;
      divisor *= inner[1]->integer;
    }
    const Wide whole = floor_div(dividend.constant_term(), divisor);
    const Expr split =
        apply(node.op(), {(dividend - whole * divisor).to_expr(), Polynomial(divisor).to_expr()});
    return node.op() == Op::div ? split + make_int(whole, Scalar::index) : split;
  });
}

// Works back from the stored indices, one invertible step at a time, to the map's variables.
class Inverter {
 public:
  explicit Inverter(const IndexMap& map) : map_(map), facts_(facts_of(map)) {}

  std::optional<Exprs> solve(const Exprs& stored_indices) try {
    const Exprs results =
        map_each(map_.stored, [&](const Expr& result) { return normalize(result); });
    for (size_t axis = 0; axis < results.size(); ++axis) learn(results[axis], stored_indices[axis]);
    for (const Range& range : map_.logical) {
      if (facts_.proves(eq(range.var, 0))) learn(range.var, 0);
    }
    for (size_t before = 0; before != known_.size();) {
      before = known_.size();
      for (size_t i = 0; i < known_.size(); ++i) unfuse(known_[i]);
      // Simplification can hide a split, so the indices are also searched as the user wrote them.
      for (const Exprs& form : {results, map_.stored}) {
        for (const Expr& result : form) join_splits(result);
      }
    }
    Exprs logical;
    for (const Range& range : map_.logical) {
      logical.push_back(value_of(range.var));
      if (!logical.back().defined()) return std::nullopt;
    }
    return logical;
  } catch (const TooComplex&) {
    return std::nullopt;
  }

 private:
  [[nodiscard]] Expr normalize(const Expr& expr) const {
    return simplify(canonicalize_splits(simplify(expr, facts_)), facts_);
  }

  [[nodiscard]] Expr value_of(const Expr& expr) const {
    const Expr value = substitute(normalize(expr), values_);
    return contains_any(value, variables_of(map_.logical)) ? Expr() : value;
  }

  void learn(const Expr& expr, const Expr& value) {
    if (value_of(expr).defined()) return;
    values_.emplace(expr, value);
    known_.push_back(expr);
  }

  // e / k and e % k give e.
  void join_splits(const Expr& result) {
    walk(result, [&](const Expr& node) {
      if (node.op() != Op::div && node.op() != Op::mod) return true;
      const Expr whole = value_of(node[0] / node[1]);
      const Expr rest = value_of(node[0] % node[1]);
      const Expr divisor = value_of(node[1]);
      if (whole.defined() && rest.defined() && divisor.defined() && facts_.proves(lt(0, divisor))) {
        learn(normalize(node[0]), whole * divisor + rest);
      }
      return true;
    });
  }

  // Undoes a fusion: a known sum determines the term whose stride exceeds the other terms' range.
  void unfuse(const Expr sum) {  // NOLINT(performance-unnecessary-value-param): known_ grows
    const Polynomial whole = Polynomial::of(sum);
    for (const Expr& atom : whole.atoms()) {
      if (value_of(atom).defined()) continue;
      const auto [factor, rest] = whole.split(atom);
      const Expr step = value_of(factor.to_expr());
      if (!step.defined()) continue;
      const Expr others = substitute(rest.to_expr(), values_);
      const Interval span = bounds(others, map_, facts_);
      if (!span.low.defined() || !span.high.defined()) continue;
      const Expr sum_value = values_.at(sum);
      if (facts_.proves(lt(span.high - span.low, step))) {
        learn(atom, (sum_value - span.low) / step);
        learn(rest.to_expr(), (sum_value - span.low) % step + span.low);
      } else if (facts_.proves(lt(span.high - span.low, -step))) {
        learn(atom, (span.high - sum_value) / -step);
        learn(rest.to_expr(), span.high - (span.high - sum_value) % -step);
      }
    }
  }

  const IndexMap& map_;
  Facts facts_;
  Exprs known_;
  Substitution values_;
};

}  // namespace

Exprs IndexMap::apply(const Exprs& logical_indices) const {
  return substitute(stored, pair_up(variables_of(logical), logical_indices));
}

std::optional<std::vector<StoredExtent>> stored_shape(const IndexMap& map) try {
  const Facts facts = facts_of(map);
  std::vector<StoredExtent> shape;
  for (const Expr& result : map.stored) {
    if (result.op() == Op::mod && !contains_any(result[1], variables_of(map.logical))) {
      shape.push_back({result[1], make_bool(true)});
      continue;
    }
    const Expr plain = simplify(result, facts);
    const Expr largest = largest_value(plain, map, facts);
    if (!largest.defined() || !facts.proves(le(0, plain))) return std::nullopt;
    const Expr extent = simplify(largest + 1, facts);

    // An extent must be 0 if a logical axis is empty. Add a condition only where it is not already.
    Facts nonnegative_extents;
    for (const Range& range : map.logical)
      nonnegative_extents = nonnegative_extents.with(le(0, range.extent));
    Expr occupied = make_bool(true);
    for (const Range& range : map.logical) {
      if (!contains(result, range.var)) continue;
      const Facts empty = nonnegative_extents.with(eq(range.extent, 0));
      if (!empty.proves(eq(simplify(extent, empty), 0))) occupied = occupied && lt(0, range.extent);
    }
    shape.push_back({extent, occupied});
  }
  return shape;
} catch (const TooComplex&) {
  return std::nullopt;
}

std::optional<Inverse> invert(const IndexMap& map, const Exprs& stored_indices) {
  const auto logical = Inverter(map).solve(stored_indices);
  if (!logical) return std::nullopt;
  Expr is_element = make_bool(true);
  for (size_t axis = 0; axis < logical->size(); ++axis) {
    const Expr& index = (*logical)[axis];
    is_element = is_element && le(0, index) && lt(index, map.logical[axis].extent);
  }
  const Exprs image = map.apply(*logical);
  for (size_t axis = 0; axis < image.size(); ++axis) {
    is_element = is_element && eq(image[axis], stored_indices[axis]);
  }
  return Inverse{*logical, is_element};
}

std::optional<Collision> find_collision(const IndexMap& map) {
  constexpr int64_t symbol_value = 40;
  constexpr int tries = 20000;
  const auto with_symbols_fixed = [&](const Expr& expr) {
    return rewrite_up(expr, [&](const Expr& node) {
      const bool is_symbol =
          node.op() == Op::variable && !is_among(node, variables_of(map.logical));
      return is_symbol ? make_int(symbol_value, node.type()) : node;
    });
  };
  const Exprs extents = map_each(extents_of(map.logical), with_symbols_fixed);
  const IndexMap fixed = {map.logical, map_each(map.stored, with_symbols_fixed)};

  // Searches cubes of growing size, so that the counterexample is a small one.
  std::map<std::vector<Wide>, std::vector<int64_t>> first_at;
  int tried = 0;
  for (int64_t side = 2; side <= 2 * symbol_value && tried < tries; side *= 2) {
    for (int64_t count = 0; tried < tries; ++count, ++tried) {
      std::vector<int64_t> index(extents.size());
      int64_t left = count;
      for (size_t axis = extents.size(); axis-- > 0;) {
        const Wide extent = std::clamp<Wide>(as_integer(extents[axis]).value_or(1), 1, side);
        index[axis] = left % static_cast<int64_t>(extent);
        left /= static_cast<int64_t>(extent);
      }
      if (left != 0) break;
      std::vector<Wide> position;
      for (const Expr& result : fixed.apply({index.begin(), index.end()})) {
        position.push_back(as_integer(result).value_or(0));
      }
      const auto& first = first_at.emplace(position, index).first->second;
      if (first != index) return Collision{first, index};
    }
  }
  return std::nullopt;
}

}  // namespace stridegen::tir
