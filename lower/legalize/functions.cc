// f32 functions as vector code. The coefficients are weighted minimax fits on the stated ranges,
// and nothing relies on a fused multiply-add being fused.
#include <cmath>
#include <numbers>

#include "lower/legalize/passes.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

using std::numbers::ln2_v;
using std::numbers::log2e_v;
using std::numbers::pi_v;

Expr mul_add(const Expr& a, const Expr& b, const Expr& c) { return apply(Op::mul_add, {a, b, c}); }
Expr is_infinite(const Expr& x) { return eq(abs(x), real(x, HUGE_VAL)); }

// Lowest power first.
Expr polynomial(const Expr& x, const std::vector<long double>& coefficients) {
  Expr sum = real(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = mul_add(sum, x, real(x, coefficients[i]));
  return sum;
}

// With ln 2 in two parts, the first of which has so few bits that its multiples are exact.
constexpr long double ln2_high = 0.693359375L;
constexpr long double ln2_low = ln2_v<long double> - ln2_high;

struct Exponential {
  Expr excess;  // e^x = (1 + excess) * 2^n
  Expr n;
  Expr biased;  // its low bits are n + bias
};

Exponential split_exponential(const Expr& x, int bias) {
  const Expr shifter = real(x, 0x1.8p23L + bias);
  const Expr shifted = mul_add(x, real(x, log2e_v<long double>), shifter);
  const Expr n = shifted - shifter;
  const Expr r = mul_add(n, real(x, -ln2_low), mul_add(n, real(x, -ln2_high), x));
  // |r| <= ln 2 / 2. In pairs of terms, since the length of the chain limits a loop of these.
  const Expr square = r * r;
  const Expr curve = mul_add(square, polynomial(r, {0.0418839678, 0.00830099266}),
                             polynomial(r, {0.499992996, 0.166672453}));
  return {mul_add(square, curve, r), n, bits_of(shifted)};
}

bool scales_in_one_step(const Expr& x, const Capabilities& capabilities) {
  return capabilities.scales_floats &&
         x.lanes() * bytes(x.scalar()) % capabilities.vector_bytes == 0;
}

Expr exp_of(const Expr& x, const Capabilities& capabilities) {
  const auto [excess, n, biased] = split_exponential(clamp(x, real(x, -104), real(x, 89)), 254);
  if (scales_in_one_step(x, capabilities)) return apply(Op::scale, {excess + 1, n});
  // 2^n in two halves, each a normal float, so that overflow and underflow come out by themselves.
  const Expr first = shift_left(biased, 22) & 0x7F800000;
  const Expr second = shift_left(biased, 23) - first;
  const Expr scale = bitcast(Scalar::f32, first);
  return mul_add(excess, scale, scale) * bitcast(Scalar::f32, second);
}

// The same bits with less work: nothing overflows, and a constant can be one half of 2^n.
Expr nonpositive_exp_of(const Expr& x, const Capabilities& capabilities) {
  constexpr int lift = 32;
  const auto [excess, n, biased] = split_exponential(max(x, real(x, -104)), 127 + lift);
  if (scales_in_one_step(x, capabilities)) return apply(Op::scale, {excess + 1, n});
  const Expr drop = real(x, std::ldexp(1, -lift));
  return mul_add(excess, drop, drop) * bitcast(Scalar::f32, shift_left(biased, 23));
}

// A GPU has an instruction for it, of which Vulkan promises nothing outside the finite results.
Expr device_exp(const Expr& node) {
  const Expr& x = node[0];
  const Expr is_past_range = is_nan(x) || lt(real(x, 0x1.62e42ep6), x);
  return select(is_past_range, x + real(x, HUGE_VAL),
                select(lt(x, real(x, -104)), real(x, 0), node));
}

Expr log_of(const Expr& x) {
  const Expr is_tiny = lt(x, real(x, 0x1p-126));
  const Expr word = bitcast(Scalar::i32, select(is_tiny, x * real(x, 0x1p24), x));
  constexpr int sqrt_half = 0x3F3504F3;
  const Expr exponent = shift_right(word - sqrt_half, 23);
  const Expr f = bitcast(Scalar::f32, word - shift_left(exponent, 23)) - 1;
  const Expr n = cast(Scalar::f32, exponent) - select(is_tiny, real(x, 24), real(x, 0));
  // sqrt(1/2) <= 1 + f < sqrt(2)
  const Expr curve =
      polynomial(f, {-0.499999881, 0.333333254, -0.250015885, 0.200019911, -0.166089907,
                     0.141814336, -0.132433787, 0.129071817, -0.0762422383});
  const Expr value = mul_add(n, real(x, ln2_high), mul_add(f * f, curve, n * real(x, ln2_low)) + f);
  const Expr special = select(eq(x, 0), real(x, -HUGE_VAL), select(lt(x, 0), real(x, NAN), x));
  return select(lt(0, x) && lt(x, real(x, HUGE_VAL)), value, special);
}

Expr tanh_of(const Expr& x) {
  const Expr size = abs(x);
  const Expr square = x * x;
  // |x| < 0.625
  const Expr near = mul_add(
      size * square,
      polynomial(square, {-0.333332807, 0.133314416, -0.0537397154, 0.020639088, -0.00570498779}),
      size);
  const auto [excess, n, biased] = split_exponential(min(size + size, real(x, 20)), 127);
  const Expr scale = bitcast(Scalar::f32, shift_left(biased, 23));
  const Expr far = 1 - 2 / mul_add(excess, scale, scale + 1);
  return with_sign_of(abs(select(lt(size, real(x, 0.625)), near, far)), x);
}

Expr erf_of(const Expr& x) {
  const Expr size = abs(x);
  // |x| < 1
  const Expr near = mul_add(size,
                            polynomial(x * x, {0.128379166, -0.37612626, 0.112835854, -0.0268538129,
                                               0.00518832961, -0.000801021, 7.85391167e-05}),
                            size);
  // The fourth root of erfc, for 1 <= |x| <= 4; past that erf rounds to 1.
  const Expr root = polynomial(min(size, real(x, 4)) - 2,
                               {0.261521995, -0.288866043, 0.0991355628, 0.00693519926,
                                -0.0121959792, 0.00150244648, 0.000703011989, -0.000176576737});
  const Expr square = root * root;
  return with_sign_of(select(lt(size, 1), near, mul_add(-square, square, real(x, 1))), x);
}

// Both are a sine of x less a multiple of pi, or for cos an odd multiple of half of it.
Expr sine_of(const Expr& node, const Capabilities& capabilities) {
  const Expr& x = node[0];
  const bool is_cosine = node.op() == Op::cos;
  const Expr wide = capabilities.is_gpu() ? x : cast(Scalar::f64, x);
  const Expr shifter = real(wide, capabilities.is_gpu() ? 0x1.8p23 : 0x1.8p52);
  const Expr shifted =
      mul_add(wide, real(wide, 1 / pi_v<long double>), real(wide, is_cosine ? 0.5 : 0)) + shifter;
  const Expr turns = is_cosine ? shifted - shifter - real(wide, 0.5) : shifted - shifter;
  const long double pi_high = capabilities.is_gpu() ? 0x1.92p1L : 0x1.921FB544p1L;
  const long double pi_low =
      capabilities.is_gpu() ? pi_v<long double> - pi_high : 0x1.0B4611A626331p-33L;
  Expr r = cast(Scalar::f32,
                mul_add(turns, real(wide, -pi_low), mul_add(turns, real(wide, -pi_high), wide)));
  if (capabilities.is_gpu()) r = clamp(r, real(x, -1.65), real(x, 1.65));
  const Expr square = r * r;
  // |r| <= 1.65
  const Expr sine = mul_add(r * square,
                            polynomial(square, {-0.166666672, 0.00833333004, -0.000198407288,
                                                2.75183834e-06, -2.37689939e-08}),
                            r);
  const Expr flip = shift_left(cast(Scalar::u32, bits_of(shifted)), 31);
  Expr value = bitcast(Scalar::f32, bits_of(sine) ^ flip);
  if (!is_cosine) value = select(eq(x, 0), x, value);
  if (capabilities.is_gpu()) return select(is_infinite(x), real(x, NAN), value);
  // Further out, the reduction needs more digits of pi than two doubles hold.
  return apply(Op::select_rare, {lt(real(x, 0x1p19), abs(x)), node, value});
}

// |x|^y in f64, since the logarithm's error is multiplied by y.
Expr power_in_f64(const Expr& size, const Expr& y) {
  const Expr x = cast(Scalar::f64, size);
  const Expr word = bits_of(x);
  constexpr int64_t sqrt_half = 0x3FE6A09E667F3BCD;
  const Expr scale = (word - sqrt_half) & -(int64_t{1} << 52);
  const Expr m = bitcast(Scalar::f64, word - scale);
  const Expr exponent =
      cast(Scalar::f64, shift_right(cast(Scalar::i32, shift_right(scale, 32)), 20));
  const Expr s = (m - 1) / (m + 1);
  std::vector<long double> atanh;
  for (int power = 1; power <= 13; power += 2) atanh.push_back(2 * log2e_v<long double> / power);
  Expr log2 = mul_add(s, polynomial(s * s, atanh), exponent);
  log2 = select(eq(x, 0), real(x, -HUGE_VAL), select(lt(x, real(x, HUGE_VAL)), log2, x));

  const Expr t = clamp(log2 * cast(Scalar::f64, y), real(x, -200), real(x, 200));
  const Expr shifter = real(x, 0x1.8p52L + 1023);
  const Expr shifted = t + shifter;
  std::vector<long double> taylor = {1};
  for (int power = 1; power <= 8; ++power)
    taylor.push_back(taylor.back() * ln2_v<long double> / power);
  return cast(Scalar::f32, polynomial(t - (shifted - shifter), taylor) *
                               bitcast(Scalar::f64, shift_left(bits_of(shifted), 52)));
}

Expr pow_of(const Expr& x, const Expr& y, const Capabilities& capabilities) {
  const Expr& constant = y.op() == Op::broadcast ? y[0] : y;
  if (constant.op() == Op::constant && constant->real == 2) return x * x;
  const Expr size =
      capabilities.is_gpu() ? exp_of(y * log_of(abs(x)), capabilities) : power_in_f64(abs(x), y);
  const Expr half = y * real(y, 0.5);
  const Expr is_whole = eq(apply(Op::round, {y}), y);
  const Expr is_odd = is_whole && lt(0, abs(apply(Op::round, {half}) - half));
  const Expr value = select(is_odd, with_sign_of(abs(size), x), size);
  const Expr has_no_root = lt(x, 0) && !is_infinite(x) && !is_whole;
  const Expr is_one = eq(y, 0) || eq(x, 1) || (eq(x, -1) && is_infinite(y));
  return select(is_one, real(x, 1),
                select(has_no_root || is_nan(x) || is_nan(y), real(x, NAN), value));
}

}  // namespace

Stmt expand_functions(const Stmt& body, const Capabilities& capabilities, Span kernel) {
  if (capabilities.device == Device::opencl) return body;
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    Expr node = self.children(expr);
    const Op op = expr.op();
    if (op == Op::exp_nonpositive) return nonpositive_exp_of(node[0], capabilities);
    if (op < Op::exp || op > Op::pow) return node;
    if (node.scalar() == Scalar::f64) {
      if (capabilities.is_gpu())
        fail(kernel, "Vulkan has no {} for f64; compute it in f32", to_string(op));
      return node;
    }
    switch (op) {
      case Op::exp: return capabilities.is_gpu() ? device_exp(node) : exp_of(node[0], capabilities);
      case Op::log: return log_of(node[0]);
      case Op::tanh: return tanh_of(node[0]);
      case Op::erf: return erf_of(node[0]);
      case Op::pow: return pow_of(node[0], node[1], capabilities);
      default: return sine_of(node, capabilities);
    }
  });
  return map_exprs(body, std::ref(rewriter));
}

}  // namespace stridegen::lower
