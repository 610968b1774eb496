// Represents f16 and bf16 as u16, with explicit conversions. See store_halves_as_bits in passes.h.
#include <map>

#include "lower/legalize/passes.h"

namespace stridegen::lower {
namespace {

// Rounding to odd avoids double rounding. Both functions below truncate to f32 and set the last bit
// if anything was lost, so that rounding that result to a half gives what a single rounding would.
Expr f64_rounded_to_odd(const Expr& value) {
  const Expr nearest = cast(Scalar::f32, value);
  const Expr back = cast(Scalar::f64, nearest);
  const Expr toward_zero = bits_of(nearest) - cast(Scalar::u32, lt(abs(value), abs(back)));
  return select(lt(back, value) || lt(value, back), bitcast(Scalar::f32, toward_zero | 1), nearest);
}

Expr integer_rounded_to_odd(const Expr& value) {
  const int width = bits(value.scalar());
  const Expr magnitude =
      cast(integer_type(width, false), is_signed(value.scalar()) ? abs(value) : value);
  Expr with_sticky_bit = magnitude;
  for (int lost = 8; lost + 16 < width; lost += 8) {
    const int64_t unit = int64_t{1} << lost;
    const Expr cut = (magnitude & -unit) |
                     select(eq(magnitude & (unit - 1), 0), make_int(0, magnitude.type()), unit);
    with_sticky_bit = select(le(unit << 16, magnitude), cut, with_sticky_bit);
  }
  const Expr result = cast(Scalar::f32, with_sticky_bit);
  return is_signed(value.scalar()) ? select(lt(value, 0), -result, result) : result;
}

Expr f32_to_bf16(const Expr& value) {
  const Expr word = bits_of(value);
  const Expr rounded = shift_right(word + 0x7FFF + (shift_right(word, 16) & 1), 16);
  return cast(Scalar::u16,
              select(apply(Op::is_nan, {value}), shift_right(word, 16) | 0x40, rounded));
}

class HalfLowerer {
 public:
  explicit HalfLowerer(const Capabilities& capabilities) : capabilities_(capabilities) {}

  Stmt operator()(const Stmt& given) {
    Stmt stmt = map_own_exprs(given, std::ref(rewriter_));
    if (const auto* allocate = stmt.as<Allocate>()) return Allocate{allocated(allocate->buffer)};
    const auto* store = stmt.as<Store>();
    if (store == nullptr) return stmt;
    const Expr value =
        has_float_texels(store->buffer) ? widened(store->value, Scalar::f16) : store->value;
    return Store{as_bits(store->buffer), store->indices, value, store->predicate, store->mode};
  }

 private:
  // PoCL 3.1 gets one-channel f16 images wrong, so on OpenCL those hold plain 16-bit integers.
  [[nodiscard]] bool has_float_texels(const Buffer& buffer) const {
    return buffer->scope == Scope::texture && buffer->element == Scalar::f16 &&
           (buffer->channels > 1 || capabilities_.device != Device::opencl);
  }

  Buffer as_bits(const Buffer& buffer) {
    if (!is_half(buffer->element)) return buffer;
    Buffer& result = buffers_[buffer->id];
    if (result) return result;
    BufferInfo info = *buffer;
    info.element = has_float_texels(buffer) ? Scalar::f32 : Scalar::u16;
    info.has_f16_texels = has_float_texels(buffer);
    info.constants = map_each(info.constants, std::ref(rewriter_));
    return result = make_buffer(info);
  }

  // Scratch memory's size is worked out later, from its shape.
  Buffer allocated(const Buffer& given) {
    const Buffer buffer = as_bits(given);
    BufferInfo info = *buffer;
    info.shape = map_each(info.shape, std::ref(rewriter_));
    return info.shape == buffer->shape ? buffer : make_buffer(info);
  }

  // From the bits of a half to f32.
  static Expr widened(const Expr& half_bits, Scalar type) {
    if (type == Scalar::bf16)
      return bitcast(Scalar::f32, shift_left(cast(Scalar::u32, half_bits), 16));
    const bool is_texel = half_bits.op() == Op::float_to_half && half_bits[0].op() == Op::load &&
                          half_bits[0]->buffer->has_f16_texels;
    return is_texel ? half_bits[0] : convert(Op::half_to_float, Scalar::f32, half_bits);
  }

  // From any number to the bits of a half.
  static Expr narrowed(const Expr& value, Scalar type) {
    Expr single = cast(Scalar::f32, value);
    if (value.scalar() == Scalar::f64) single = f64_rounded_to_odd(value);
    // An integer that an f32 cannot hold is past the largest f16 anyway.
    if (type == Scalar::bf16 && is_integer(value.scalar()) && bits(value.scalar()) > 16) {
      single = integer_rounded_to_odd(value.scalar() == Scalar::index ? cast(Scalar::i64, value)
                                                                      : value);
    }
    return type == Scalar::bf16 ? f32_to_bf16(single)
                                : convert(Op::float_to_half, Scalar::u16, single);
  }

  Expr lowered(const Expr& expr, Rewriter& self) {
    const Scalar type = expr.scalar();
    const Op op = expr.op();
    if (op == Op::constant && is_half(type))
      return make_int(float_bits(expr->real, type), Scalar::u16);
    if (op == Op::bitcast) return bitcast(is_half(type) ? Scalar::u16 : type, self(expr[0]));
    if (op == Op::load && is_half(type)) {
      const Expr read = load(as_bits(expr->buffer), map_each(indices_of(expr), std::ref(self)),
                             self(predicate_of(expr)));
      return has_float_texels(expr->buffer) ? narrowed(read, type) : read;
    }
    if (op != Op::cast) return self.children(expr);
    const Scalar from = expr[0].scalar();
    if (from == type) return self(expr[0]);
    const Expr value = is_half(from) ? widened(self(expr[0]), from) : self(expr[0]);
    return is_half(type) ? narrowed(value, type) : cast(type, value);
  }

  const Capabilities& capabilities_;
  std::map<uint64_t, Buffer> buffers_;
  Rewriter rewriter_{[this](const Expr& expr, Rewriter& self) { return lowered(expr, self); }};
};

}  // namespace

Stmt store_halves_as_bits(const Stmt& body, const Capabilities& capabilities) {
  HalfLowerer lowerer(capabilities);
  return rewrite_up(body, std::ref(lowerer));
}

}  // namespace stridegen::lower
