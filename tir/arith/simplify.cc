// The simplifier for expressions: a memoised bottom-up rewrite under a fixed set of facts.
//
// Most of it concerns division and remainder, which loop splitting and tiled layouts produce. The
// dividend is written as `divisor * whole + rest`. If the prover shows 0 <= rest < divisor, then
// the quotient is `whole` and the remainder is `rest`.
#include "tir/arith/simplify.h"

#include <algorithm>

namespace stridegen::tir {
namespace {

using Term = Polynomial::Term;

// dividend = divisor * whole + rest.
struct Division {
  Polynomial whole;
  Polynomial rest;
};

// Splits the dividend for a divisor of one term. The constant term is divided toward 0, so that
// `rest` cannot overflow where the dividend did not.
Division divide_terms(const Polynomial& dividend, const Term& divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (const Term& term : dividend.terms()) {
    Term part = {term.atoms, term.coefficient / divisor.coefficient};
    const Wide left_over = term.coefficient % divisor.coefficient;
    bool divides = left_over == 0 || term.atoms.empty();
    for (const Expr& atom : divisor.atoms) {
      const auto found = std::ranges::find(part.atoms, atom);
      divides = divides && found != part.atoms.end();
      if (divides) part.atoms.erase(found);
    }
    if (divides) whole.push_back(std::move(part));
    rest.push_back(divides ? Term{{}, left_over} : term);
  }
  return {Polynomial(std::move(whole)), Polynomial(std::move(rest))};
}

class Simplifier {
 public:
  explicit Simplifier(Facts facts) : facts_(std::move(facts)) {}

  Expr operator()(const Expr& expr) {
    if (expr.op() == Op::constant) return expr;
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    Expr result;
    try {
      result = simplify_node(expr);
    } catch (const TooComplex&) {
      result = map_children(expr, std::ref(*this));
    }
    done_.emplace(expr, result);
    return result;
  }

 private:
  Expr simplify_node(const Expr& expr) {
    if (expr.op() == Op::reduce) return simplify_reduction(expr);
    if (expr.type() == Scalar::index && is_ring_operation(expr.op())) {
      return recombine_divisions(simplify_atoms(expr)).to_expr();
    }
    Expr node = map_children(expr, std::ref(*this));
    if (node.op() != expr.op()) return node;
    if (node.op() == Op::load) return fold_table_load(node);
    if (node.type() == Scalar::boolean) return simplify_condition(node);
    if (node.type() != Scalar::index) return node;
    switch (node.op()) {
      case Op::variable: {
        const Congruence known = facts_.congruence(node);
        return known.modulus == 0 ? make_int(known.remainder, Scalar::index) : node;
      }
      case Op::div:
      case Op::mod: return divide(node.op(), Polynomial::of(node[0]), node[1]).to_expr();
      case Op::min:
      case Op::max: {
        const Polynomial gap = Polynomial::of(node[1]) - Polynomial::of(node[0]);
        const size_t if_ordered = node.op() == Op::min ? 0 : 1;
        if (facts_.proves_nonnegative(gap)) return node[if_ordered];
        return facts_.proves_nonnegative(-gap) ? node[1 - if_ordered] : node;
      }
      case Op::abs: return facts_.proves(le(0, node[0])) ? node[0] : node;
      default: return node;
    }
  }

  [[nodiscard]] Expr simplify_reduction(const Expr& expr) const {
    Facts inside = facts_;
    Ranges ranges = ranges_of(expr);
    for (Range& range : ranges) {
      range.extent = simplify(range.extent, inside);
      inside = inside.with(Ranges{range});
    }
    if (inside.is_contradictory() && !gives_index(expr->reducer) && !sorts(expr->reducer)) {
      return identity(expr->reducer, expr.scalar());
    }
    return reduce(expr->reducer, ranges,
                  inside.is_contradictory() ? expr[0] : simplify(expr[0], inside));
  }

  static bool is_ring_operation(Op op) {
    return op == Op::add || op == Op::sub || op == Op::mul || op == Op::neg;
  }

  Polynomial simplify_atoms(const Expr& expr) {
    Polynomial given = Polynomial::of(expr);
    const auto is_simple = [&](const Expr& atom) { return (*this)(atom) == atom; };
    if (std::ranges::all_of(given.atoms(), is_simple)) return given;
    Polynomial sum;
    for (const Term& term : given.terms()) {
      Polynomial value = term.coefficient;
      for (const Expr& atom : term.atoms) value = value * Polynomial::of((*this)(atom));
      sum = sum + value;
    }
    return sum;
  }

  // Rewrites k * (e / k) + e % k to e.
  Polynomial recombine_divisions(const Polynomial& p) {
    const Exprs atoms = p.atoms();
    for (const Expr& atom : atoms) {
      if (atom.op() != Op::mod || atoms.size() < 2) continue;
      const Expr whole = (*this)(atom[0] / atom[1]);
      if (whole.op() != Op::div || !is_among(whole, atoms) || !facts_.proves(lt(0, atom[1]))) {
        continue;
      }
      const auto [factor, rest] = p.split(atom);
      const Polynomial joined =
          factor * (Polynomial::of(atom[0]) - Polynomial::of(atom[1]) * Polynomial::atom(whole)) +
          rest;
      if (!is_among(whole, joined.atoms())) return recombine_divisions(joined);
    }
    return p;
  }

  [[nodiscard]] bool is_below(const Polynomial& value, const Polynomial& end) const {
    return facts_.proves_nonnegative(value) && facts_.proves_nonnegative(end - 1 - value);
  }

  Polynomial divide(Op op, const Polynomial& dividend, const Expr& by) {
    const bool wants_whole = op == Op::div;
    const Polynomial divisor = Polynomial::of(by);
    if (dividend.as_constant() == 0) return 0;
    if (!facts_.proves_nonnegative(divisor - 1)) {
      return Polynomial::of(apply(op, {dividend.to_expr(), by}));
    }
    const auto [whole, rest] = divisor.terms().size() == 1
                                   ? divide_terms(dividend, divisor.terms()[0])
                                   : Division{0, dividend};
    if (is_below(rest, divisor)) return wants_whole ? whole : rest;
    if (is_below(rest + divisor, divisor)) return wants_whole ? whole - 1 : rest + divisor;
    const auto constant = divisor.as_constant();
    const Polynomial part = constant ? divide_by_constant(op, rest, *constant)
                                     : Polynomial::of(apply(op, {rest.to_expr(), by}));
    return wants_whole ? whole + part : part;
  }

  Polynomial divide_by_constant(Op op, const Polynomial& dividend, Wide divisor) {
    const auto constant = [](Wide value) { return Polynomial(value).to_expr(); };
    const Expr value = dividend.to_expr();
    if (const Congruence known = facts_.congruence(value);
        op == Op::mod && known.modulus % divisor == 0) {
      return floor_mod(known.remainder, divisor);
    }
    const Wide inner = value->operands.size() == 2 ? as_integer(value[1]).value_or(0) : 0;
    if (inner > 0 && value.op() == op && (op == Op::div || inner % divisor == 0)) {
      return divide(op, Polynomial::of(value[0]),
                    constant(op == Op::div ? inner * divisor : divisor));
    }
    // (4 * a + b) / 8 is a / 2 where 0 <= b < 4.
    for (const Term& term : dividend.terms()) {
      const Wide common = gcd(term.coefficient, divisor);
      if (term.atoms.empty() || common == 1) continue;
      const auto [high, low] = divide_terms(dividend, {{}, common});
      if (!is_below(low, common)) continue;
      const Polynomial reduced = divide(op, high, constant(divisor / common));
      return op == Op::div ? reduced : reduced * common + low;
    }
    return Polynomial::of(apply(op, {value, constant(divisor)}));
  }

  // Folds a condition that the facts decide. No term moves across a comparison: that could
  // overflow.
  [[nodiscard]] Expr simplify_condition(const Expr& node) const {
    if (node.op() == Op::logical_and || node.op() == Op::logical_or) {
      const bool is_and = node.op() == Op::logical_and;
      const auto implies = [&](const Expr& a, const Expr& b) {
        return a->depth + b->depth < 16 && facts_.with(a).proves(b);
      };
      if (implies(node[0], node[1])) return node[is_and ? 0 : 1];
      if (implies(node[1], node[0])) return node[is_and ? 1 : 0];
    }
    if (tests_overflow(node.op())) {
      const Op op = node.op() == Op::add_overflows   ? Op::add
                    : node.op() == Op::sub_overflows ? Op::sub
                                                     : Op::mul;
      const Polynomial value = Polynomial::of(apply(op, node->operands));
      const bool fits = facts_.proves_nonnegative(value - lowest(Scalar::index)) &&
                        facts_.proves_nonnegative(highest(Scalar::index) - value);
      return fits ? make_bool(false) : node;
    }
    if (facts_.proves(node)) return make_bool(true);
    return facts_.proves(!node) ? make_bool(false) : node;
  }

  static Expr fold_table_load(const Expr& node) {
    const Buffer& buffer = node->buffer;
    if (buffer->scope != Scope::table || node.lanes() != 1) return node;
    Expr offset = 0;
    for (size_t axis = 0; axis < buffer->rank(); ++axis) {
      offset = offset + node[axis] * buffer->strides[axis];
    }
    const Wide at = as_integer(offset).value_or(-1);
    const bool is_known = at >= 0 && at < static_cast<Wide>(buffer->constants.size());
    return is_known ? buffer->constants[static_cast<size_t>(at)] : node;
  }

  Facts facts_;
  Substitution done_;
};

}  // namespace

Expr simplify(const Expr& expr, const Facts& facts) { return Simplifier(facts)(expr); }

Exprs simplify(const Exprs& exprs, const Facts& facts) {
  return map_each(exprs, Simplifier(facts));
}

std::optional<int64_t> constant_upper_bound(const Expr& expr, const Facts& facts, int64_t limit) {
  if (const auto constant = as_integer(expr)) {
    return *constant <= limit ? std::optional(static_cast<int64_t>(*constant)) : std::nullopt;
  }
  if (!facts.proves(le(expr, limit))) return std::nullopt;
  int64_t low = 0;
  while (low < limit) {
    const int64_t middle = low + (limit - low) / 2;
    if (facts.proves(le(expr, middle))) {
      limit = middle;
    } else {
      low = middle + 1;
    }
  }
  return limit;
}

Expr stays_in_range(const Expr& expr) {
  Expr overflows = make_bool(false);
  walk(expr, [&](const Expr& node) {
    if (node.type() != Scalar::index) return true;
    Expr here = make_bool(false);
    if (node.op() == Op::add) here = apply(Op::add_overflows, node->operands);
    if (node.op() == Op::sub) here = apply(Op::sub_overflows, node->operands);
    if (node.op() == Op::mul) here = apply(Op::mul_overflows, node->operands);
    if (node.op() == Op::neg || node.op() == Op::abs) here = eq(node[0], int64_t{INT64_MIN});
    if (node.op() == Op::div) here = eq(node[1], -1) && eq(node[0], int64_t{INT64_MIN});
    overflows = overflows || here;
    return true;
  });
  return !overflows;
}

Expr holds_without_overflow(const Expr& condition) {
  return Rewriter([](const Expr& node, Rewriter& self) {
    const Expr part = push_negation(node);
    if (part.op() == Op::logical_and || part.op() == Op::logical_or) return self.children(part);
    return stays_in_range(part) && part;
  })(condition);
}

}  // namespace stridegen::tir
