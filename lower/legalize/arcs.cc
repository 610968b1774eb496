// The inverse trigonometric functions, for f32 and f64. Each reflects its argument into a range on
// which an odd polynomial serves, and reflects the angle back.
#include <cmath>
#include <numbers>

#include "lower/legalize/functions.h"
#include "lower/legalize/range_reduction.h"

namespace stridegen::lower {
namespace {

constexpr long double pi = std::numbers::pi_v<long double>;

// asin s for |s| <= 1/2.
Expr asin_near_zero(const Expr& s, const Expr& square) {
  const Expr curve =
      is_double(s)
          ? polynomial(square, {0.16666666666665408, 0.07500000000336979, 0.04464285682835241,
                                0.030381959136045952, 0.022371758071738964, 0.017359704448747508,
                                0.013885238527619739, 0.012169191799138742, 0.006528059848731707,
                                0.01952803767727456, -0.016223902646121717, 0.03191203478800294})
          : polynomial(square, {0.16666752, 0.074952975, 0.04547036, 0.024179583, 0.0421662});
  return mul_add(s * square, curve, s);
}

// atan t for |t| <= 1. At 1 it gives pi / 4, correctly rounded.
Expr atan_near_zero(const Expr& t) {
  const Expr square = t * t;
  const Expr curve =
      is_double(t)
          ? polynomial(square, {-0.3333333333333186, 0.19999999999755103, -0.14285714271337835,
                                0.11111110678804711, -0.09090901235984442, 0.07692212934269534,
                                -0.06665860375900153, 0.058773077761292904, -0.052392328159733284,
                                0.04673948540556974, -0.040926347857248566, 0.03406773566538213,
                                -0.025826678401945635, 0.01697789995991489, -0.009184445891993579,
                                0.003855907915868745, -0.0011640451055490015,
                                0.00022301599263625495, -2.025784949690466e-05})
          : polynomial(square, {-0.33333153, 0.19993773, -0.14211053, 0.106659986, -0.07552205,
                                0.043211784, -0.016367896, 0.0029206877});
  return mul_add(t * square, curve, t);
}

// What asin and acos share. Past 1/2, acos |x| = 2 asin sqrt((1 - |x|) / 2).
struct Arc {
  Expr is_outer;  // |x| > 1/2
  Expr angle;     // half of acos |x| if so, and otherwise asin |x|
};

Arc arc_of(const Expr& x, const Capabilities& capabilities) {
  const Expr size = abs(x);
  const Expr half = real(x, 0.5);
  const Expr is_outer = lt(half, size);
  const Expr square = select(is_outer, mul_add(size, -half, half), x * x);
  Expr root = apply(Op::sqrt, {square});
  // Vulkan leaves the root of a negative number undefined.
  if (capabilities.is_gpu()) root = select(lt(1, size), real(x, NAN), root);
  return {is_outer, asin_near_zero(select(is_outer, root, size), square)};
}

// The angle of a slope that is not negative: of `ratio`, or of its reciprocal where `is_steep`.
Expr angle_of_slope(const Expr& ratio, const Expr& is_steep) {
  const Expr angle = atan_near_zero(ratio);
  return select(is_steep, real(ratio, pi / 2) - angle, angle);
}

}  // namespace

Expr asin_of(const Expr& call, const Capabilities& capabilities) {
  const Expr& x = call[0];
  const auto [is_outer, angle] = arc_of(x, capabilities);
  return with_sign_of(select(is_outer, mul_add(angle, real(x, -2), real(x, pi / 2)), angle), x);
}

Expr acos_of(const Expr& call, const Capabilities& capabilities) {
  const Expr& x = call[0];
  const auto [is_outer, angle] = arc_of(x, capabilities);
  const Expr signed_angle = with_sign_of(angle, x);
  const Expr outer = mul_add(signed_angle, real(x, 2), select(lt(x, 0), real(x, pi), real(x, 0)));
  return select(is_outer, outer, real(x, pi / 2) - signed_angle);
}

Expr atan_of(const Expr& call, const Capabilities& /*unused*/) {
  const Expr size = abs(call[0]);
  const Expr is_steep = lt(1, size);
  return with_sign_of(angle_of_slope(select(is_steep, 1 / size, size), is_steep), call[0]);
}

Expr atan2_of(const Expr& call, const Capabilities& /*unused*/) {
  const Expr& y = call[0];
  const Expr& x = call[1];
  const Expr rise = abs(y);
  const Expr run = abs(x);
  const Expr is_steep = lt(run, rise);
  // C takes 0 / 0 for a slope of 0, and inf / inf for one of 1.
  const Expr ratio = select(eq(rise, run), select(eq(run, 0), real(x, 0), real(x, 1)),
                            select(is_steep, run, rise) / select(is_steep, rise, run));
  const Expr angle = angle_of_slope(ratio, is_steep);
  // By the sign bit, since -0 counts as left.
  const Expr is_left = lt(bitcast(integer_type(bits(x.scalar()), true), x), 0);
  return with_sign_of(select(is_left, real(x, pi) - angle, angle), y);
}

}  // namespace stridegen::lower
