// Case analysis on the polynomial's atoms, until the varying ones have cancelled. An added maximum
// must be bounded for each of its operands, and an added minimum for any one of them.
#include "tir/arith/uniform_bound.h"

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"

namespace stridegen::tir {
namespace {

class BoundFinder {
 public:
  BoundFinder(const Exprs& varying, const Var& required) : varying_(varying), required_(required) {}

  Expr bound(const Polynomial& p) {
    constexpr size_t max_cases = 4000;
    if (const auto known = bounds_.find(p); known != bounds_.end()) return known->second;
    if (bounds_.size() > max_cases) throw TooComplex();
    const Expr found = search(p);
    return bounds_[p] = found;
  }

 private:
  // A part of the polynomial, as `coefficient * atom + rest`.
  struct Part {
    Expr atom;
    Wide coefficient = 0;
    Polynomial rest;

    [[nodiscard]] Polynomial with_operand(size_t operand) const {
      return Polynomial::of(atom[operand]) * coefficient + rest;
    }
  };

  Expr search(const Polynomial& p) {
    std::vector<Part> choices;
    std::optional<Polynomial> at_zero;  // without a subtracted variable, which is never negative
    bool is_uniform = true;
    for (const Expr& atom : p.atoms()) {
      if (!atom->reads_memory && !contains_any(atom, varying_)) continue;
      is_uniform = false;
      const auto [factor, rest] = p.split(atom);
      const Part part = {atom, factor.as_constant().value_or(0), rest};
      if (part.coefficient == 0) continue;
      const Op op = atom.op();
      if (op == Op::select) return of_both(part, 1);
      if (op == (part.coefficient > 0 ? Op::max : Op::min)) return of_both(part, 0);
      if (op == Op::div && as_integer(atom[1]) > 0) return of_quotient(part);
      if (op == Op::abs)
        return bound(Polynomial::atom(apply(Op::max, {atom[0], -atom[0]})) * part.coefficient +
                     rest);
      if (op == Op::min || op == Op::max) choices.push_back(part);
      if (op == Op::variable && part.coefficient < 0) at_zero = rest;
    }
    if (is_uniform) {
      Expr value = p.to_expr();
      if (!required_.defined() || p.as_constant() || contains(value, required_)) return value;
      // It may still have a constant bound, as 2 * (n / 2) - n does.
      const Expr& atom = p.newest_atom();
      const auto [factor, rest] = p.split(atom);
      const bool divides = atom.op() == Op::div && as_integer(atom[1]) > 0 && factor.as_constant();
      return divides ? of_quotient({atom, *factor.as_constant(), rest}) : Expr();
    }
    Expr least;
    for (const Part& part : choices) {
      for (const size_t operand : {0, 1})
        least = extremum(Op::min, least, bound(part.with_operand(operand)));
    }
    return least.defined() || !at_zero ? least : bound(*at_zero);
  }

  static Expr extremum(Op op, const Expr& a, const Expr& b) {
    return a.defined() && b.defined() ? simplify(apply(op, {a, b})) : apply_to_known(op, a, b);
  }

  Expr of_both(const Part& part, size_t first) {
    const Expr one = bound(part.with_operand(first));
    const Expr other = one.defined() ? bound(part.with_operand(first + 1)) : one;
    return other.defined() ? extremum(Op::max, one, other) : other;
  }

  // For d > 0, d * (a / d) is between a - (d - 1) and a.
  Expr of_quotient(const Part& part) {
    const Expr& divisor = part.atom[1];
    const Polynomial dividend =
        Polynomial::of(part.atom[0]) - (part.coefficient < 0 ? divisor->integer - 1 : 0);
    return apply_to_both(Op::div, bound(dividend * part.coefficient + part.rest * divisor->integer),
                         divisor);
  }

  const Exprs& varying_;
  const Var& required_;
  std::unordered_map<Polynomial, Expr, PolynomialHash> bounds_;
};

}  // namespace

Expr uniform_upper_bound(const Expr& expr, const Exprs& varying, const Var& required) try {
  const Expr bound = BoundFinder(varying, required).bound(Polynomial::of(expr));
  return bound.defined() ? simplify(bound) : bound;
} catch (const TooComplex&) {
  return {};
}

Expr with_selects_as_extrema(const Expr& index, const Facts& facts) {
  return rewrite_up(index, [&](const Expr& node) {
    if (node.op() != Op::select || node.type() != Scalar::index || node->reads_memory) return node;
    const Facts if_true = facts.with(node[0]);
    const Facts if_false = facts.with(!node[0]);
    const Expr first_is_less = le(node[1], node[2]);
    const Expr second_is_less = le(node[2], node[1]);
    if (if_true.proves(first_is_less) && if_false.proves(second_is_less))
      return min(node[1], node[2]);
    return if_true.proves(second_is_less) && if_false.proves(first_is_less) ? max(node[1], node[2])
                                                                            : node;
  });
}

}  // namespace stridegen::tir
