// The normal form of index expressions: multivariate polynomials with integer coefficients.
//
// The polynomials' variables are called atoms. An atom is any expression other than a sum, a
// difference, a product or a constant, such as a variable, `i / 4`, `min(a, b)` or a load:
//
//   (i + 1) * (n - i / 4)   ->   n + n*i - [i / 4] - i*[i / 4]
//
// Atoms are ordered by age. Variables get increasing ids as they are created, and an atom is as new
// as the newest variable in it. So the newest atom usually belongs to the innermost loop.
#pragma once

#include <optional>
#include <vector>

#include "tir/expr.h"

namespace stridegen::tir {

// Thrown when a coefficient or the number of terms is too large. Callers then answer "unknown".
struct TooComplex : std::exception {};

class Polynomial {
 public:
  struct Term {
    Exprs atoms;  // sorted; none for the constant
    Wide coefficient = 0;
    bool operator==(const Term&) const = default;
  };

  Polynomial() = default;
  Polynomial(Wide constant);
  explicit Polynomial(std::vector<Term> terms);
  static Polynomial of(const Expr& expr);
  static Polynomial atom(const Expr& expr);

  // Sums the older terms first, so that the loop-invariant part is a subexpression to hoist.
  [[nodiscard]] Expr to_expr() const;

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] Wide constant_term() const;
  [[nodiscard]] std::optional<Wide> as_constant() const;
  [[nodiscard]] Exprs atoms() const;  // sorted
  [[nodiscard]] const Expr& newest_atom() const { return terms_.back().atoms.back(); }

  struct Linear;
  // Writes the polynomial as `factor * atom + rest`. Only the factor may still hold the atom.
  [[nodiscard]] Linear split(const Expr& atom) const;
  // Divides `p >= 0` by the gcd of its coefficients, rounding the constant down: over the integers,
  // 4*i - 3 >= 0 is i - 1 >= 0.
  [[nodiscard]] Polynomial tightened() const;

  friend Polynomial operator+(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b);
  Polynomial operator-() const { return *this * -1; }
  bool operator==(const Polynomial&) const = default;

 private:
  // `a + sign * b`
  static Polynomial sum(const Polynomial& a, const Polynomial& b, int sign);

  std::vector<Term> terms_;  // sorted by their newest atoms; no coefficient is 0
};

struct Polynomial::Linear {
  Polynomial factor;
  Polynomial rest;
};

struct PolynomialHash {
  size_t operator()(const Polynomial& p) const;
};

Wide gcd(Wide a, Wide b);
// `p >= 0`, with positive terms on one side and negative ones on the other.
Expr nonnegative_condition(const Polynomial& p);
// The `s` for which `expr` is `s * var + e`, where neither s nor e holds `var`, if there is one.
std::optional<Expr> stride_along(const Expr& expr, const Var& var);

}  // namespace stridegen::tir
