#include "lower/sort/keys.h"

#include <cmath>

namespace stridegen::lower {
namespace {

Expr sign_bit(Scalar type) { return make_int(Wide{1} << (bits(type) - 1), type); }

}  // namespace

// A float is a sign and a magnitude. Setting the sign bit puts a positive one above all negative
// ones, and flipping every bit of a negative one reverses their order.
Expr to_key(const Expr& value, bool merges_zeros) {
  const Scalar type = value.scalar();
  const Scalar key = integer_type(bits(type), false);
  const Expr word = bitcast(key, value);
  const Expr sign = sign_bit(key);
  if (!is_float(type)) return is_signed(type) ? word ^ sign : word;
  const Expr magnitude = word & (sign - 1);
  const Expr negative = merges_zeros ? sign - magnitude : apply(Op::bit_not, {word});
  const Expr is_nan = lt(bitcast(key, make_float(HUGE_VAL, type)), magnitude);
  return select(is_nan, make_int(-1, key), select(lt(word, sign), word | sign, negative));
}

Expr from_key(const Expr& key, Scalar type) {
  const Expr sign = sign_bit(key.scalar());
  if (!is_float(type)) return bitcast(type, is_signed(type) ? key ^ sign : key);
  return bitcast(type, select(lt(key, sign), apply(Op::bit_not, {key}), key ^ sign));
}

}  // namespace stridegen::lower
