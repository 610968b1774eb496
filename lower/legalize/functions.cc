// Chooses how each target computes a function: by the polynomials of functions.h, or by its own
// routine. GPU APIs allow rounding error at every argument, so a select supplies the results that
// the language defines exactly.
#include "lower/legalize/functions.h"

#include <algorithm>
#include <cmath>

#include "lower/legalize/range_reduction.h"
#include "tir/instruction_selection.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// ---- OpenCL ----

// For the functions that vectorize_accesses calls on a float4. A driver may have another routine
// for a scalar, with other last bits, as PoCL 3.1 does. So a scalar is computed as a float4 too.
Expr through_vector(const Expr& node) {
  if (node.type() != Type(Scalar::f32)) return node;
  return shuffle({apply(node.op(), {concat(Exprs(4, node[0]))})}, {0});
}

Expr as_built_in(const Expr& node) { return node; }

Expr within_one(const Expr& value) {
  return select(lt(1, value), real(value, 1), select(lt(value, -1), real(value, -1), value));
}

// `power` is the driver's pow(x, y), which gives the sign.
Expr with_exact_powers_of_two(const Expr& power) {
  const Expr& x = power[0];
  const Expr& y = power[1];
  const int fraction_bits = fraction_bits_of(x);
  const int bias = exponent_bias_of(x);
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

// ---- The CPU and Vulkan ----

// Uses the GPU's exp, and corrects NaN, overflow, underflow and exp(0), which Vulkan leaves open.
Expr vulkan_exp(const Expr& node) {
  const Expr& x = node[0];
  const Expr is_past_range = is_nan(x) || lt(real(x, 0x1.62e42ep6), x);
  return select(is_past_range, x + real(x, HUGE_VAL),
                select(lt(x, real(x, -104)), real(x, 0), select(eq(x, 0), real(x, 1), node)));
}

// rsqrt by one step of Newton's method from the processor's estimate, which is several times faster
// than a square root and a division.
Expr refined_rsqrt(const Expr& node, const Capabilities& capabilities) {
  const Expr x = node.lanes() == 1 ? broadcast(node[0], 4) : node[0];
  const Expr y = apply(Op::rsqrt_estimate, {x});
  if (instruction_for(y, capabilities) == nullptr) return node;
  const Expr error = mul_add(-(x * y), y, real(x, 1));
  // The error is NaN at 0 and at infinity, where the estimate is exact.
  const Expr result = select(is_nan(error), y, mul_add(y * real(x, 0.5), error, y));
  return node.lanes() == 1 ? shuffle({result}, {0}) : result;
}

// ---- The table of expansions ----

struct Expansion {
  Op op;
  // In f32 arithmetic, for the CPU and Vulkan.
  Expr (*in_f32)(const Expr& call, const Capabilities& capabilities);
  // Not for Vulkan. Null for an operation that only f32 has.
  Expr (*in_f64)(const Expr& call, const Capabilities& capabilities);
  // In terms of OpenCL's built-in of the same name, which has C's special values, such as exp(0).
  // Null where OpenCL takes the expansions above.
  Expr (*on_opencl)(const Expr& call);
};

// sin, cos and tan stay scalar on OpenCL: in PoCL 3.1 one large lane of a vector spoils the others.
// OpenCL's exp2 and log2 need not be exact for powers of two, and to correct them would cost as
// much as to expand them.
constexpr Expansion expansions[] = {
    {Op::exp,
     [](const Expr& call, const Capabilities& target) {
       return target.is_gpu() ? vulkan_exp(call) : exp_of(call[0], target);
     },
     exp_in_f64, through_vector},
    {Op::exp_nonpositive,
     [](const Expr& call, const Capabilities& target) {
       return nonpositive_exp_of(call[0], target);
     },
     nullptr, nullptr},
    {Op::exp2, exp2_of, exp2_in_f64, nullptr},
    {Op::expm1, expm1_of, expm1_of, through_vector},
    {Op::log, log_of, log_of, through_vector},
    {Op::log2, log2_of, log2_of, nullptr},
    {Op::log1p, log1p_of, log1p_of, through_vector},
    {Op::sinh, sinh_of, sinh_of, through_vector},
    {Op::cosh, cosh_of, cosh_of, through_vector},
    {Op::tanh, [](const Expr& call, const Capabilities&) { return tanh_of(call[0]); }, tanh_in_f64,
     through_vector},
    {Op::erf, [](const Expr& call, const Capabilities&) { return erf_of(call[0]); }, erf_in_f64,
     through_vector},
    {Op::sin, [](const Expr& call, const Capabilities& target) { return sin_of(call[0], target); },
     sin_in_f64, within_one},
    {Op::cos, [](const Expr& call, const Capabilities& target) { return cos_of(call[0], target); },
     cos_in_f64, within_one},
    {Op::tan, tan_of, tan_in_f64, as_built_in},
    {Op::asin, asin_of, asin_of, through_vector},
    {Op::acos, acos_of, acos_of, through_vector},
    {Op::atan, atan_of, atan_of, through_vector},
    {Op::atan2, atan2_of, atan2_of, as_built_in},
    {Op::hypot, hypot_of, hypot_of, as_built_in},
    {Op::pow,
     [](const Expr& call, const Capabilities& target) {
       return with_low_powers(call[0], call[1], pow_of(call[0], call[1], target));
     },
     pow_in_f64,
     [](const Expr& call) {
       return with_low_powers(call[0], call[1], with_exact_powers_of_two(call));
     }},
};

constexpr bool needs_expansion(const OpInfo& row) { return is_math_function(row.op); }
static_assert(has_one_row_for_each(expansions, needs_expansion),
              "each math function of operations.def needs its expansion here");

const Expansion& expansion_of(Op op) { return *std::ranges::find(expansions, op, &Expansion::op); }

Expr expanded(const Expr& node, const Capabilities& capabilities, Span kernel) {
  const Op op = node.op();
  if ((op == Op::sqrt || op == Op::rsqrt) && capabilities.is_gpu())
    return select(eq(node[0], 1), node[0], node);
  if (op == Op::rsqrt) return refined_rsqrt(node, capabilities);
  if (!is_math_function(op)) return node;
  const Expansion& expansion = expansion_of(op);
  if (capabilities.device == Device::opencl && expansion.on_opencl != nullptr)
    return expansion.on_opencl(node);
  if (node.scalar() != Scalar::f64) return expansion.in_f32(node, capabilities);
  if (capabilities.device == Device::vulkan)
    fail(kernel, "Vulkan has no {} for f64; compute it in f32", to_string(op));
  return expansion.in_f64(node, capabilities);
}

}  // namespace

bool opencl_takes_vectors(Op op) {
  return is_math_function(op) && expansion_of(op).on_opencl == through_vector;
}

Expr with_low_powers(const Expr& x, const Expr& y, const Expr& power) {
  const Expr constant = as_scalar(y);
  if (constant.op() != Op::constant) return select(eq(y, 1), x, select(eq(y, 2), x * x, power));
  return constant->real == 1 ? x : constant->real == 2 ? x * x : power;
}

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
