// A number that is either known or an f32 expression. The cost model is one template over `double`
// and this type, so the entry point chooses a variant by the very model that chose the variants.
#pragma once

#include <algorithm>
#include <cmath>

#include "tir/expr.h"

namespace stridegen::lower {

class Formula {
 public:
  Formula(double known = 0) : known_(known) {}
  // From an index, or an f32 expression.
  explicit Formula(const tir::Expr& expr) {
    if (const auto constant = tir::as_integer(expr)) {
      known_ = static_cast<double>(*constant);
    } else {
      expr_ = tir::cast(tir::Scalar::f32, expr);
    }
  }

  [[nodiscard]] tir::Expr expr() const {
    return is_known() ? tir::make_float(known_, tir::Scalar::f32) : expr_;
  }

  friend Formula operator+(const Formula& a, const Formula& b) {
    if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
    return a.is_known() && b.is_known() ? a.known_ + b.known_ : Formula(a.expr() + b.expr());
  }
  friend Formula operator*(const Formula& a, const Formula& b) {
    if (a.is(0) || b.is(1)) return a;
    if (b.is(0) || a.is(1)) return b;
    return a.is_known() && b.is_known() ? a.known_ * b.known_ : Formula(a.expr() * b.expr());
  }
  friend Formula operator/(const Formula& a, const Formula& b) {
    return b.is_known() ? a * (1 / b.known_) : Formula(a.expr() / b.expr());
  }
  // a <= b ? then : otherwise
  friend Formula if_at_most(const Formula& a, const Formula& b, const Formula& then,
                            const Formula& otherwise) {
    if (a.is_known() && b.is_known()) return a.known_ <= b.known_ ? then : otherwise;
    return Formula(select(le(a.expr(), b.expr()), then.expr(), otherwise.expr()));
  }
  // How many blocks of this size cover a whole number.
  friend Formula blocks_of(const Formula& whole, double size) {
    if (whole.is_known() || size == 1) return size == 1 ? whole : std::ceil(whole.known_ / size);
    const tir::Expr count = ((whole + (size - 0.5)) / size).expr();
    // The baseline processor can truncate only by way of an integer.
    const Formula capped = if_at_most(Formula(count), 1 << 30, Formula(count), 1 << 30);
    return Formula(convert(tir::Op::truncate, tir::Scalar::i32, capped.expr()));
  }

 private:
  [[nodiscard]] bool is_known() const { return !expr_.defined(); }
  [[nodiscard]] bool is(double value) const { return is_known() && known_ == value; }

  double known_ = 0;
  tir::Expr expr_;
};

inline double if_at_most(double a, double b, double then, double otherwise) {
  return a <= b ? then : otherwise;
}
inline double blocks_of(double whole, double size) { return std::ceil(whole / size); }

template <class Number>
Number larger(const Number& a, const Number& b) {
  return if_at_most(a, b, b, a);
}
template <class Number>
Number smaller(const Number& a, const Number& b) {
  return if_at_most(a, b, a, b);
}

}  // namespace stridegen::lower
