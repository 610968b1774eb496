// Chooses how each target computes a function: by the polynomials of functions.h, or by its own
// routine. A device's API allows an error at every argument, so the results that the language
// fixes are selected around the driver's.
#include "lower/legalize/functions.h"

#include <cmath>

#include "tir/print.h"

namespace stridegen::lower {
namespace {

[[noreturn]] void unknown_function(Op op) {
  throw InternalError("expand_functions has no code for " + to_string(op));
}

// The first and second powers are those of arithmetic, whether or not y is known when compiling.
Expr with_low_powers(const Expr& x, const Expr& y, const Expr& power) {
  const Expr& constant = y.op() == Op::broadcast ? y[0] : y;
  if (constant.op() != Op::constant) return select(eq(y, 1), x, select(eq(y, 2), x * x, power));
  return constant->real == 1 ? x : constant->real == 2 ? x * x : power;
}

// ---- OpenCL ----

// For the functions that vectorize_accesses calls on a float4. A driver may have another routine
// for a float, with other last bits, as PoCL 3.1 does. So a float takes a lane of the float4's too.
Expr through_vector(const Expr& node) {
  if (node.type() != Type(Scalar::f32)) return node;
  return shuffle({apply(node.op(), {concat(Exprs(4, node[0]))})}, {0});
}

Expr within_one(const Expr& value) {
  return select(lt(1, value), real(value, 1), select(lt(value, -1), real(value, -1), value));
}

// `power` is the driver's pow(x, y), which gives the sign.
Expr with_exact_powers_of_two(const Expr& power) {
  const Expr& x = power[0];
  const Expr& y = power[1];
  const bool is_wide = x.scalar() == Scalar::f64;
  const int fraction_bits = is_wide ? 52 : 23;
  const int bias = is_wide ? 1023 : 127;
  const Expr word = bits_of(abs(x));
  const Expr biased = shift_right(word, fraction_bits);
  const Expr exponent = (cast(x.scalar(), cast(Scalar::i32, biased)) - bias) * y;
  const Expr is_exact = eq(shift_left(biased, fraction_bits), word) && lt(0, biased) &&
                        le(biased, 2 * bias) && eq(apply(Op::round, {y}), y) &&
                        le(1 - bias, exponent) && le(exponent, bias);
  const Expr shifted = exponent + real(x, std::ldexp(1.5L, fraction_bits) + bias);
  const Expr size = bitcast(x.scalar(), shift_left(bits_of(shifted), fraction_bits));
  return select(is_exact, with_sign_of(size, power), power);
}

// OpenCL itself fixes the values that C does, such as exp(0) and pow(1, y).
Expr on_opencl(const Expr& node) {
  switch (node.op()) {
    case Op::exp:
    case Op::log:
    case Op::tanh:
    case Op::erf: return through_vector(node);
    case Op::sin:
    case Op::cos: return within_one(node);
    case Op::pow: return with_low_powers(node[0], node[1], with_exact_powers_of_two(node));
    default: unknown_function(node.op());
  }
}

// ---- The CPU and Vulkan ----

// A GPU has an instruction for it, of which Vulkan promises nothing outside the finite results.
Expr vulkan_exp(const Expr& node) {
  const Expr& x = node[0];
  const Expr is_past_range = is_nan(x) || lt(real(x, 0x1.62e42ep6), x);
  return select(is_past_range, x + real(x, HUGE_VAL),
                select(lt(x, real(x, -104)), real(x, 0), select(eq(x, 0), real(x, 1), node)));
}

Expr by_polynomials(const Expr& node, const Capabilities& capabilities) {
  const Expr& x = node[0];
  switch (node.op()) {
    case Op::exp: return capabilities.is_gpu() ? vulkan_exp(node) : exp_of(x, capabilities);
    case Op::exp_nonpositive: return nonpositive_exp_of(x, capabilities);
    case Op::log: return log_of(x);
    case Op::tanh: return tanh_of(x);
    case Op::erf: return erf_of(x);
    case Op::sin: return sin_of(x, capabilities);
    case Op::cos: return cos_of(x, capabilities);
    case Op::pow: return with_low_powers(x, node[1], pow_of(x, node[1], capabilities));
    default: unknown_function(node.op());
  }
}

Expr expanded(const Expr& node, const Capabilities& capabilities, Span kernel) {
  const Op op = node.op();
  if ((op == Op::sqrt || op == Op::rsqrt) && capabilities.is_gpu())
    return select(eq(node[0], 1), node[0], node);
  if ((op < Op::exp || op > Op::pow) && op != Op::exp_nonpositive) return node;
  if (capabilities.device == Device::opencl) return on_opencl(node);
  if (node.scalar() != Scalar::f64) return by_polynomials(node, capabilities);
  if (capabilities.is_gpu())
    fail(kernel, "Vulkan has no {} for f64; compute it in f32", to_string(op));
  return node;  // libm's
}

}  // namespace

Expr is_infinite(const Expr& x) { return eq(abs(x), real(x, HUGE_VAL)); }

Expr polynomial(const Expr& x, const std::vector<long double>& coefficients) {
  Expr sum = real(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = mul_add(sum, x, real(x, coefficients[i]));
  return sum;
}

Stmt expand_functions(const Stmt& body, const Capabilities& capabilities, Span kernel) {
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    const Expr node = self.children(expr);
    // Where folding has left just an operand, that one is expanded already.
    return node.op() == expr.op() ? expanded(node, capabilities, kernel) : node;
  });
  return map_exprs(body, std::ref(rewriter));
}

}  // namespace stridegen::lower
