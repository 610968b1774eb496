// Expands division, shifts, min, max and casts into machine operations. See passes.h.
#include <bit>
#include <cmath>
#include <numeric>

#include "lower/legalize/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// floor, ceil, trunc or round without an instruction for it. Adding and subtracting 2^23 (2^52 for
// f64) rounds to the nearest integer, ties to even.
Expr rounded_by_adding(Op op, const Expr& value) {
  const Expr large = real(value, value.scalar() == Scalar::f32 ? 0x1p23 : 0x1p52);
  if (op == Op::trunc) {
    const Expr size = abs(value);
    const Expr whole = select(lt(size, large), size + large - large, size);
    return with_sign_of(select(lt(size, whole), whole - 1, whole), value);
  }
  Expr nearest =
      select(lt(abs(value), large), with_sign_of(abs(value) + large - large, value), value);
  if (op == Op::round) return nearest;
  if (op == Op::floor) return select(lt(value, nearest), nearest - 1, nearest);
  return select(lt(nearest, value), with_sign_of(abs(nearest + 1), value), nearest);
}

// ---- Integers ----

// Floor division of vectors, for which no CPU has an instruction: in f32 for 8 and 16 bits, and in
// f64 for 32. That leaves at least 8 spare bits, so rounding errors cannot reach the next integer.
// The divisor is neither 0 nor -1.
Expr divide_as_floats(const Expr& a, const Expr& b, bool is_uniform_divisor,
                      const Capabilities& capabilities) {
  const bool is_narrow = bits(a.scalar()) < 32;
  const Scalar whole = is_narrow ? Scalar::i32 : a.scalar();
  const Scalar real_type = is_narrow ? Scalar::f32 : Scalar::f64;
  const Expr top = cast(real_type, cast(whole, a));
  const Expr bottom = cast(real_type, cast(whole, b));
  // The reciprocal leaves the loop. The half keeps an exact quotient from falling just short.
  const Expr ratio = is_uniform_divisor
                         ? (top + with_sign_of(real(top, 0.5), bottom)) * (real(top, 1) / bottom)
                         : top / bottom;
  const Expr rounded = is_unsigned(a.scalar())      ? ratio
                       : capabilities.rounds_floats ? apply(Op::floor, {ratio})
                                                    : rounded_by_adding(Op::floor, ratio);
  return cast(a.scalar(), convert(Op::truncate, whole, rounded));
}

// Floor division or its remainder, which are 0 for a divisor of 0, from unsigned machine division.
Expr floor_divide(Op op, const Expr& a, const Expr& b, const Capabilities& capabilities) {
  const Scalar type = a.scalar();
  const Scalar natural = integer_type(bits(type), false);
  const bool wants_whole = op == Op::div;
  const Wide constant = as_integer(b).value_or(0);
  if (constant > 0 && std::has_single_bit(static_cast<uint64_t>(constant))) {
    return wants_whole ? shift_right(a, std::countr_zero(static_cast<uint64_t>(constant)))
                       : a & (b - 1);
  }
  const auto unless_zero = [&](const Expr& value) { return select(eq(b, 0), 0, value); };
  // LLVM turns a division by a constant into a multiplication.
  if (!capabilities.is_gpu() && a.lanes() > 1 && bits(type) <= 32 && !as_integer(b)) {
    const auto by = [&](const Expr& divisor) {
      return divide_as_floats(a, divisor, b.op() == Op::broadcast, capabilities);
    };
    const Expr whole = is_unsigned(type)
                           ? by(max(b, 1))
                           : select(eq(b, -1), -a, by(select(eq(b, 0) || eq(b, -1), 1, b)));
    return unless_zero(wants_whole ? whole : a - whole * b);
  }
  if (is_unsigned(type)) {
    return unless_zero(apply(wants_whole ? Op::quotient : Op::remainder, {a, max(b, 1)}));
  }
  Expr whole;
  if (constant > 0) {
    // For a negative a, a / b is ~(~a / b).
    const Expr sign = shift_right(a, bits(type) - 1);
    whole = apply(Op::quotient, {a ^ sign, b}) ^ sign;
  } else {
    const Expr top = cast(natural, abs(a));
    const Expr bottom = max(cast(natural, abs(b)), 1);
    const Expr count = apply(Op::quotient, {top, bottom});
    const Expr rounded_up = count + cast(natural, ne(count * bottom, top));
    whole = cast(type, select(lt(a ^ b, 0), -rounded_up, count));
  }
  return unless_zero(wants_whole ? whole : a - whole * b);
}

// A shift by any count, from one whose count is less than the type's width.
Expr shift_by_any_count(Op op, const Expr& a, const Expr& count) {
  const int width = bits(a.scalar());
  const Expr is_in_range = lt(cast(integer_type(width, false), count), width);
  if (op == Op::shr && is_signed(a.scalar())) {
    return apply(Op::shr_in_range, {a, select(is_in_range, count, width - 1)});
  }
  const Expr moved =
      apply(op == Op::shl ? Op::shl_in_range : Op::shr_in_range, {a, count & (width - 1)});
  return select(is_in_range, moved, 0);
}

// popcount or clz of any integer from those of u32s, which are all that Vulkan has. A shader holds
// a narrower integer in 32 bits, where a signed one has copies of its sign bit.
Expr count_bits_on_gpu(Op op, const Expr& value) {
  const int width = bits(value.scalar());
  const Expr natural = cast(integer_type(width, false), value);
  const Expr low = cast(Scalar::u32, natural);
  if (width == 64)
    return cast(value.scalar(),
                count_bits_of_words(op, cast(Scalar::u32, shift_right(natural, 32)), low));
  return cast(value.scalar(), apply(op, {low}) - (op == Op::clz ? 32 - width : 0));
}

// ---- Floats ----

Expr all_ones(const Expr& like) {
  return bitcast(like.scalar(), make_int(-1, bits_of(like).type()));
}

// A float min or max that propagates NaN. x86's instructions return one fixed operand if either is
// NaN, so only the other operand needs a test.
Expr min_or_max(Op op, Expr a, Expr b, const Capabilities& capabilities) {
  // The test of a constant folds, and that of a broadcast may leave the loop.
  if (as_scalar(a).op() == Op::constant || (a.op() == Op::broadcast && b.op() != Op::broadcast))
    std::swap(a, b);
  const auto beats = [&] { return op == Op::max ? lt(a, b) : lt(b, a); };
  Expr any_is_nan = broadcast(is_nan(as_scalar(b)), b.lanes());
  // A driver may turn that pattern into its own max, which drops NaN, so both operands are tested.
  if (capabilities.is_gpu()) return select(is_nan(a), a, select(any_is_nan || beats(), b, a));
  // A chain of them, as over a pooling window, collects its tests and applies them once.
  const auto has_nan_select = [](const Expr& e) {
    return e.op() == Op::select && e[1] == all_ones(e);
  };
  if (has_nan_select(b)) {
    any_is_nan = b[0] || is_nan(b[2]);
    b = Expr(b[2]);
  }
  if (has_nan_select(a) && !is_false(any_is_nan)) {
    any_is_nan = a[0] || any_is_nan;
    a = Expr(a[2]);
  }
  // Producing the all-ones NaN takes one `or` with the comparison's mask, in place of a blend.
  return select(any_is_nan, all_ones(b), select(beats(), b, a));
}

// A saturating cast from a float to an integer, in which NaN becomes 0.
Expr saturating_cast(Scalar to, const Expr& value, const Capabilities& capabilities) {
  const Expr low = real(value, static_cast<long double>(lowest(to)));
  const Expr end = real(value, static_cast<long double>(highest(to) + 1));
  const Expr raised = select(lt(low, value), value, low);
  const Expr number = is_signed(to) || capabilities.is_gpu()
                          ? select(is_nan(value), real(value, 0), raised)
                          : raised;
  if (bits(to) < 32) {
    const Expr high = real(value, static_cast<long double>(highest(to)));
    const Expr whole = convert(Op::truncate, Scalar::i32, select(lt(number, high), number, high));
    // This clamp changes nothing, but lets LLVM narrow a vector by saturating packs.
    const bool packs = value.lanes() > 1 && !capabilities.is_gpu() && !capabilities.can_mask(to);
    return cast(to, packs ? clamp(whole, make_int(lowest(to), whole.type()),
                                  make_int(highest(to), whole.type()))
                          : whole);
  }
  const Expr fits = lt(number, end);
  return select(fits, convert(Op::truncate, to, select(fits, number, low)),
                make_int(highest(to), value.type().with(to)));
}

// f16 to f32 and back in integer arithmetic, for targets without an instruction. 112 is the
// difference between the exponent biases.
Expr f16_to_f32(const Expr& half) {
  const Expr word = cast(Scalar::u32, half);
  const Expr magnitude = word & 0x7FFF;
  const Expr rebiased = shift_left(magnitude, 13) +
                        select(le(0x7C00, magnitude), make_int(224 << 23, word.type()), 112 << 23);
  const Expr tiny = cast(Scalar::f32, cast(Scalar::i32, magnitude));
  const Expr unsigned_bits =
      select(lt(magnitude, 0x400), bits_of(tiny * real(tiny, 0x1p-24)), rebiased);
  return bitcast(Scalar::f32, unsigned_bits | shift_left(word & 0x8000, 16));
}

Expr f32_to_f16(const Expr& value) {
  const Expr word = bits_of(value);
  const Expr magnitude = cast(Scalar::i32, word & 0x7FFFFFFF);
  const Expr normal =
      shift_right(magnitude - (112 << 23) + 0xFFF + (shift_right(magnitude, 13) & 1), 13);
  // For a subnormal result: the ULP of 0.5 in f32 is the smallest f16, so adding 0.5 does the
  // rounding.
  const Expr tiny = bitcast(Scalar::i32, abs(value) + real(value, 0.5)) - (126 << 23);
  const Expr finite = select(lt(magnitude, 113 << 23), tiny, min(normal, 0x7C00));
  const Expr unsigned_bits = select(lt(0x7F800000, magnitude), 0x7E00, finite);
  return cast(Scalar::u16, cast(Scalar::u32, unsigned_bits) | (shift_right(word, 16) & 0x8000));
}

class Legalizer {
 public:
  explicit Legalizer(const Capabilities& capabilities) : capabilities_(capabilities) {}

  [[nodiscard]] Expr legalize(const Expr& node) const {
    const Op op = node.op();
    const bool is_real = is_float(node.scalar());
    switch (op) {
      case Op::div:
      case Op::mod:
        if (is_real) return avoid_driver_bugs(node, capabilities_.device);
        if (node.scalar() != Scalar::index)
          return floor_divide(op, node[0], node[1], capabilities_);
        if (const auto by = static_cast<uint64_t>(as_integer(node[1]).value_or(0));
            std::has_single_bit(by)) {
          return floor_divide(op, node[0], node[1], capabilities_);
        }
        return cast(Scalar::index, floor_divide(op, as_machine_integer(node[0]),
                                                as_machine_integer(node[1]), capabilities_));
      case Op::shl:
      case Op::shr: return shift_by_any_count(op, node[0], node[1]);
      case Op::min:
      case Op::max: return is_real ? min_or_max(op, node[0], node[1], capabilities_) : node;
      case Op::abs: return is_unsigned(node.scalar()) ? node[0] : node;
      case Op::popcount:
      case Op::clz: return capabilities_.is_gpu() ? count_bits_on_gpu(op, node[0]) : node;
      case Op::copy_sign: return with_sign_of(abs(node[0]), node[1]);
      case Op::cast:
        if (node.scalar() == Scalar::boolean) return ne(node[0], 0);
        if (!is_real && is_float(node[0].scalar()))
          return saturating_cast(node.scalar(), node[0], capabilities_);
        return avoid_driver_bugs(node, capabilities_.device);
      case Op::trunc:
        return capabilities_.rounds_floats ? avoid_driver_bugs(node, capabilities_.device)
                                           : rounded_by_adding(op, node[0]);
      case Op::floor:
      case Op::ceil:
      case Op::round: {
        // lavapipe (Mesa 22.3) gets roundEven of a double wrong.
        const bool has_driver_bug = capabilities_.device == Device::vulkan && op == Op::round &&
                                    node.scalar() == Scalar::f64;
        return capabilities_.rounds_floats && !has_driver_bug ? node
                                                              : rounded_by_adding(op, node[0]);
      }
      case Op::mul_add:
        // Only an OpenCL driver knows whether its device has the instruction.
        if (capabilities_.device == Device::opencl && node.type() == Scalar::f32)
          return apply(Op::driver_mul_add, node->operands);
        return capabilities_.has_fma ? legalize(apply(Op::fma, node->operands))
                                     : node[0] * node[1] + node[2];
      case Op::rsqrt: return real(node, 1) / apply(Op::sqrt, {node[0]});
      case Op::half_to_float: return capabilities_.converts_f16 ? node : f16_to_f32(node[0]);
      case Op::float_to_half: {
        // Vulkan's packHalf2x16 may round toward zero.
        const bool rounds_to_nearest =
            capabilities_.converts_f16 && capabilities_.device != Device::vulkan;
        return rounds_to_nearest ? node : f32_to_f16(node[0]);
      }
      case Op::fold_lanes:
        if (node->reducer == Reducer::all && node.lanes() == 1) return node;
        return reduce_lanes(node->reducer, node[0], node.lanes());
      default: return avoid_driver_bugs(node, capabilities_.device);
    }
  }

 private:
  [[nodiscard]] Expr as_machine_integer(const Expr& index) const {
    return cast(capabilities_.is_gpu() ? Scalar::i32 : Scalar::i64, index);
  }

  // A horizontal reduction to `results` lanes, as a tree that combines the two halves of each run
  // of lanes at each level.
  [[nodiscard]] Expr reduce_lanes(Reducer reducer, const Expr& vector, int results) const {
    const int run = vector.lanes() / results;
    if (run == 1) return vector;
    const std::vector<int> order = cheapest_order(vector, results);
    const auto part = [&](int first, int count) {
      std::vector<int> picked;
      for (int lane = 0; lane < results * count; ++lane)
        picked.push_back(order[lane / count] * run + first + lane % count);
      return shuffle({vector}, picked);
    };
    const int half = run / 2;
    const Expr combined =
        reduce_lanes(reducer, legalize(combine(reducer, part(0, half), part(half, half))), results);
    std::vector<int> positions(results);
    for (int i = 0; i < results; ++i) positions[order[i]] = i;
    return shuffle(
        {run % 2 == 0 ? combined : legalize(combine(reducer, combined, part(run - 1, 1)))},
        positions);
  }

  // The order in which to take a vector's runs. AVX2 shuffles two registers cheaply only within
  // their 16-byte halves, so short runs are taken half by half, and put in order once at the end.
  [[nodiscard]] std::vector<int> cheapest_order(const Expr& vector, int runs) const {
    std::vector<int> order(runs);
    std::iota(order.begin(), order.end(), 0);
    const int run_bytes = vector.lanes() / runs * bytes(vector.scalar());
    if (capabilities_.vector_bytes != 32 || 16 % run_bytes != 0 || runs * run_bytes % 64 != 0)
      return order;
    const int in_half = 16 / run_bytes;
    for (auto pair = order.begin(); pair != order.end(); pair += ptrdiff_t{4} * in_half)
      std::swap_ranges(pair + in_half, pair + ptrdiff_t{2} * in_half,
                       pair + ptrdiff_t{2} * in_half);
    return order;
  }

  const Capabilities& capabilities_;
};

}  // namespace

Expr count_bits_of_words(Op op, const Expr& high, const Expr& low) {
  const Expr in_low = apply(op, {low});
  return apply(op, {high}) + (op == Op::clz ? select(eq(high, 0), in_low, 0) : in_low);
}

Expr bits_of(const Expr& real_value) {
  return bitcast(integer_type(bits(real_value.scalar()), false), real_value);
}

Expr with_sign_of(const Expr& magnitude, const Expr& sign) {
  const Expr word = bits_of(sign);
  const Expr sign_bit = make_int(Wide{1} << (bits(sign.scalar()) - 1), word.type());
  return bitcast(sign.scalar(), bits_of(magnitude) | (word & sign_bit));
}

Stmt legalize_arithmetic(const Stmt& body, const Capabilities& capabilities) {
  const Legalizer legalizer(capabilities);
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    const Expr node = self.children(expr);
    // If a cast's operand has folded to a broadcast, the cast has moved inside that.
    if (expr.op() == Op::cast && node.op() == Op::broadcast && node[0].op() == Op::cast)
      return broadcast(legalizer.legalize(node[0]), node.lanes());
    // Where folding has left just an operand, that one is legal already.
    return is_among(node, map_each(expr->operands, std::ref(self))) ? node
                                                                    : legalizer.legalize(node);
  });
  return map_exprs(body, std::ref(rewriter));
}

}  // namespace stridegen::lower
