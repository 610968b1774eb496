// Polynomial arithmetic, and the conversions from and to expressions. Terms are kept sorted and
// merged, so that equal polynomials have equal representations.
#include "tir/arith/polynomial.h"

#include <algorithm>

#include "tir/rewrite.h"

namespace stridegen::tir {
namespace {

using Term = Polynomial::Term;

constexpr size_t max_terms = 256;
constexpr size_t highest_degree = 16;
constexpr Wide max_coefficient = Wide{1} << 120;

Wide checked(Wide value) {
  if (value > max_coefficient || value < -max_coefficient) throw TooComplex();
  return value;
}

Wide checked_product(Wide a, Wide b) {
  Wide result = 0;
  if (__builtin_mul_overflow(a, b, &result)) throw TooComplex();
  return checked(result);
}

bool older(const Expr& a, const Expr& b) { return compare(a, b) < 0; }

bool comes_first(const Term& a, const Term& b) {
  return std::lexicographical_compare(a.atoms.rbegin(), a.atoms.rend(), b.atoms.rbegin(),
                                      b.atoms.rend(), older);
}

Expr constant_expr(Wide value) {
  if (wrap(value, Scalar::index) != value) throw TooComplex();
  return make_int(value, Scalar::index);
}

// Expressions are DAGs, so expanding one can take exponential time. A budget of steps bounds it.
Polynomial expand(const Expr& expr, int& steps_left) {
  if (--steps_left < 0) throw TooComplex();
  const auto operand = [&](size_t i) { return expand(expr[i], steps_left); };
  switch (expr.op()) {
    case Op::constant: return expr->integer;
    case Op::add: return operand(0) + operand(1);
    case Op::sub: return operand(0) - operand(1);
    case Op::mul: return operand(0) * operand(1);
    case Op::neg: return -operand(0);
    default: return Polynomial::atom(expr);
  }
}

}  // namespace

Wide gcd(Wide a, Wide b) {
  while (b != 0) a = std::exchange(b, a % b);
  return a < 0 ? -a : a;
}

Polynomial::Polynomial(Wide constant) {
  if (constant != 0) terms_.push_back({{}, checked(constant)});
}

Polynomial::Polynomial(std::vector<Term> terms) : terms_(std::move(terms)) {
  if (!std::ranges::is_sorted(terms_, comes_first)) std::ranges::sort(terms_, comes_first);
  for (size_t i = 1; i < terms_.size(); ++i) {
    if (terms_[i].atoms != terms_[i - 1].atoms) continue;
    terms_[i].coefficient =
        checked(terms_[i].coefficient + std::exchange(terms_[i - 1].coefficient, 0));
  }
  std::erase_if(terms_, [](const Term& term) { return term.coefficient == 0; });
  if (terms_.size() > max_terms) throw TooComplex();
}

Polynomial Polynomial::of(const Expr& expr) {
  int steps_left = 8 * max_terms;
  return expand(expr, steps_left);
}

Polynomial Polynomial::atom(const Expr& expr) {
  Polynomial result;
  result.terms_.push_back({{expr}, 1});
  return result;
}

Expr Polynomial::to_expr() const {
  Expr sum;
  Wide constant = constant_term();
  for (const Term& term : terms_) {
    if (term.atoms.empty()) continue;
    if (!sum.defined() && term.coefficient < 0 && constant > 0) {
      sum = constant_expr(std::exchange(constant, 0));
    }
    const bool subtracts = sum.defined() && term.coefficient < 0;
    const Wide coefficient = subtracts ? -term.coefficient : term.coefficient;
    Expr value = coefficient == -1 ? Expr(1) : constant_expr(coefficient);
    for (const Expr& factor : term.atoms) value = value * factor;
    if (coefficient == -1) value = -value;
    sum = !sum.defined() ? value : subtracts ? sum - value : sum + value;
  }
  if (!sum.defined()) return constant_expr(constant);
  return constant < 0 ? sum - constant_expr(-constant) : sum + constant_expr(constant);
}

Wide Polynomial::constant_term() const {
  return !terms_.empty() && terms_[0].atoms.empty() ? terms_[0].coefficient : 0;
}

std::optional<Wide> Polynomial::as_constant() const {
  if (!terms_.empty() && !terms_.back().atoms.empty()) return std::nullopt;
  return constant_term();
}

Exprs Polynomial::atoms() const {
  Exprs all;
  for (const Term& term : terms_) all.insert(all.end(), term.atoms.begin(), term.atoms.end());
  std::ranges::sort(all, older);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

Polynomial::Linear Polynomial::split(const Expr& atom) const {
  std::vector<Term> with;
  std::vector<Term> without;
  without.reserve(terms_.size());
  for (const Term& term : terms_) {
    const auto found = std::ranges::find(term.atoms, atom);
    if (found == term.atoms.end()) {
      without.push_back(term);
      continue;
    }
    Exprs others(term.atoms.begin(), found);
    others.insert(others.end(), found + 1, term.atoms.end());
    with.push_back({std::move(others), term.coefficient});
  }
  return {Polynomial(std::move(with)), Polynomial(std::move(without))};
}

Polynomial Polynomial::tightened() const {
  Wide common = 0;
  for (const Term& term : terms_) {
    if (!term.atoms.empty()) common = gcd(common, term.coefficient);
  }
  if (common <= 1) return *this;
  std::vector<Term> divided = terms_;
  for (Term& term : divided) term.coefficient = floor_div(term.coefficient, common);
  return Polynomial(std::move(divided));
}

Polynomial Polynomial::sum(const Polynomial& a, const Polynomial& b, int sign) {
  Polynomial result;
  std::vector<Term>& terms = result.terms_;
  terms.reserve(a.terms_.size() + b.terms_.size());
  auto left = a.terms_.begin();
  for (const Term& right : b.terms_) {
    while (left != a.terms_.end() && comes_first(*left, right)) terms.push_back(*left++);
    Wide coefficient = sign * right.coefficient;
    if (left != a.terms_.end() && left->atoms == right.atoms) coefficient += left++->coefficient;
    if (coefficient != 0) terms.push_back({right.atoms, checked(coefficient)});
  }
  terms.insert(terms.end(), left, a.terms_.end());
  if (terms.size() > max_terms) throw TooComplex();
  return result;
}

Polynomial operator+(const Polynomial& a, const Polynomial& b) { return Polynomial::sum(a, b, 1); }
Polynomial operator-(const Polynomial& a, const Polynomial& b) { return Polynomial::sum(a, b, -1); }

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  if (a.terms_.size() * b.terms_.size() > 4 * max_terms) throw TooComplex();
  std::vector<Term> terms;
  terms.reserve(a.terms_.size() * b.terms_.size());
  for (const Term& left : a.terms_) {
    for (const Term& right : b.terms_) {
      Term& term = terms.emplace_back();
      term.coefficient = checked_product(left.coefficient, right.coefficient);
      std::ranges::merge(left.atoms, right.atoms, std::back_inserter(term.atoms), older);
      if (term.atoms.size() > highest_degree) throw TooComplex();
    }
  }
  return Polynomial(std::move(terms));
}

size_t PolynomialHash::operator()(const Polynomial& p) const {
  thread_local std::vector<uint64_t> words;
  words.clear();
  for (const Term& term : p.terms()) {
    words.push_back(static_cast<uint64_t>(term.coefficient));
    for (const Expr& atom : term.atoms) words.push_back(atom->fingerprint.low);
  }
  return hash_words(words).low;
}

Expr nonnegative_condition(const Polynomial& p) {
  const bool strict = p.constant_term() < 0;
  const Polynomial difference = strict ? p + 1 : p;
  std::vector<Term> larger;
  std::vector<Term> smaller;
  for (const Term& term : difference.terms()) {
    if (term.coefficient > 0) larger.push_back(term);
    if (term.coefficient < 0) smaller.push_back({term.atoms, -term.coefficient});
  }
  return apply(strict ? Op::lt : Op::le,
               {Polynomial(std::move(smaller)).to_expr(), Polynomial(std::move(larger)).to_expr()});
}

std::optional<Expr> stride_along(const Expr& expr, const Var& var) try {
  if (!contains(expr, var)) return Expr(0);
  if (expr.type() != Scalar::index) return std::nullopt;
  const auto [factor, rest] = Polynomial::of(expr).split(var);
  const auto holds_var = [&](const Expr& atom) { return contains(atom, var); };
  if (std::ranges::any_of(factor.atoms(), holds_var)) return std::nullopt;
  if (std::ranges::any_of(rest.atoms(), holds_var)) return std::nullopt;
  return factor.to_expr();
} catch (const TooComplex&) {
  return std::nullopt;
}

}  // namespace stridegen::tir
