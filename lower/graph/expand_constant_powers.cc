// Strength reduction for pow. Each form rounds at most three times, which keeps it within the 4 ULP
// that the language allows, and overflows or underflows on the way only where the result does too.
#include <cmath>

#include "lower/graph/passes.h"

namespace stridegen::lower {
namespace {

// x^n for a positive n, by repeated squaring.
Expr whole_power(const Expr& x, int n) {
  if (n == 1) return x;
  const Expr half = whole_power(x, n / 2);
  return n % 2 == 0 ? half * half : half * half * x;
}

// Undefined where the general pow is needed.
Expr with_whole_exponent(const Expr& x, int n) {
  constexpr int max_in_f64 = 32;
  if (n >= 1 && n <= 4) return whole_power(x, n);
  if (n == -1 || n == -2) return whole_power(1 / x, -n);
  if (n == 0 || x.scalar() != Scalar::f32 || std::abs(n) > max_in_f64) return {};
  // The roundings of f64 are too small to matter to an f32.
  const Expr power = whole_power(cast(Scalar::f64, x), std::abs(n));
  return cast(Scalar::f32, n > 0 ? power : 1 / power);
}

Expr with_fractional_exponent(const Expr& x, double exponent) {
  // pow treats -0 and minus infinity as if they were positive, which sqrt does not.
  const Expr base =
      select(eq(x, make_float(-HUGE_VAL, x.type())), abs(x), x + make_float(0, x.type()));
  Expr root = apply(Op::sqrt, {base});
  if (exponent == 0.25) return apply(Op::sqrt, {root});
  if (exponent == 0.5) return root;
  if (exponent == 1.5) return base * root;
  if (exponent == 2.5) return base * base * root;
  if (exponent == -0.5) return 1 / root;
  return exponent == -1.5 ? 1 / base / root : Expr();
}

Expr expand_power(const Expr& node) {
  constexpr double max_exponent = 1 << 10;
  if (node.op() != Op::pow || node[1].op() != Op::constant ||
      !(std::abs(node[1]->real) <= max_exponent))
    return node;
  const double exponent = node[1]->real;
  const Expr power = exponent == std::floor(exponent)
                         ? with_whole_exponent(node[0], static_cast<int>(exponent))
                         : with_fractional_exponent(node[0], exponent);
  return power.defined() ? power : node;
}

}  // namespace

StageGraph expand_constant_powers(StageGraph graph) {
  Rewriter rewriter(
      [](const Expr& expr, Rewriter& self) { return expand_power(self.children(expr)); });
  for (Step& step : graph.steps) {
    if (auto* stage = std::get_if<Stage>(&step))
      *stage = map_expressions(*stage, std::ref(rewriter));
  }
  return graph;
}

}  // namespace stridegen::lower
