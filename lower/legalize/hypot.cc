// hypot, for f32 and f64. Both legs are scaled by a power of two, so that the longer one's square
// can neither overflow nor underflow.
#include <cmath>

#include "lower/legalize/functions.h"
#include "lower/legalize/range_reduction.h"

namespace stridegen::lower {

Expr hypot_of(const Expr& call, const Capabilities& capabilities) {
  const Expr a = abs(call[0]);
  const Expr b = abs(call[1]);
  const Scalar type = call.scalar();
  // Magnitudes are in the order of their bits, with NaN last.
  const Expr longer = max(bits_of(a), bits_of(b));
  // The exponent's two top bits choose a quarter of its range, and the unit is the middle of that.
  const int64_t eighth = int64_t{1} << (bits(type) - 4);
  const Expr unit = (longer & (6 * eighth)) | eighth;
  const int64_t twice_the_bias = int64_t{2} * exponent_bias_of(call) << fraction_bits_of(call);
  const Expr reciprocal = bitcast(type, twice_the_bias - unit);
  const Expr x = a * reciprocal;
  const Expr y = b * reciprocal;
  // The sum is not fused, since C makes hypot symmetric.
  Expr length = apply(Op::sqrt, {x * x + y * y}) * bitcast(type, unit);
  // C also makes hypot(x, 0) exact, and a GPU's square root is not. There a subnormal may compare
  // equal to 0 and still count in a sum, so a + b would not do.
  if (capabilities.is_gpu()) length = select(eq(a, 0) || eq(b, 0), bitcast(type, longer), length);
  return select(is_infinite(call[0]) || is_infinite(call[1]), real(call, HUGE_VAL), length);
}

}  // namespace stridegen::lower
