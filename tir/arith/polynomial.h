// Index expressions in normal form: sums of products of atoms. An atom is anything that is not a
// sum, a product or a constant.
#pragma once

#include <optional>
#include <vector>

#include "tir/expr.h"

namespace stridegen::tir {

// A coefficient or the number of terms got out of hand. The algebra then answers "unknown".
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

  // Older terms first, so that what an inner loop leaves unchanged is a subexpression.
  [[nodiscard]] Expr to_expr() const;

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] Wide constant_term() const;
  [[nodiscard]] std::optional<Wide> as_constant() const;
  [[nodiscard]] Exprs atoms() const;  // sorted
  [[nodiscard]] const Expr& newest_atom() const { return terms_.back().atoms.back(); }

  struct Linear;
  // `factor * atom + rest`; only the factor may still hold the atom.
  [[nodiscard]] Linear split(const Expr& atom) const;
  // For `p >= 0`: the same condition with the coefficients' common factor taken out.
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
// `s` where `expr` is `s * var + e` and neither holds `var`.
std::optional<Expr> stride_along(const Expr& expr, const Var& var);

}  // namespace stridegen::tir
