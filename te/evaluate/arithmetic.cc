// Running error analysis. Each operation computes its exact result, rounds it, and bounds how far a
// correct kernel's result may differ: the error propagated from the operands, plus the operation's
// own. The bounds cover every freedom that docs/language.md gives the compiler.
#include "te/evaluate/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "te/math_functions.h"

namespace stridegen::te::reference {
namespace {

using tir::Device;
using tir::Op;
using tir::Reducer;
using tir::Scalar;
using tir::Wide;

Wide min_integer(Scalar type) {
  return tir::is_signed(type) ? -(Wide{1} << (tir::bits(type) - 1)) : 0;
}
Wide greatest_integer(Scalar type) { return min_integer(type) + (Wide{1} << tir::bits(type)) - 1; }

Wide divide_down(Wide a, Wide b) {
  if (b == 0) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

// One bit at a time, from the top.
Wide count_bits(Op op, Scalar type, Wide a) {
  Wide count = 0;
  for (int position = tir::bits(type) - 1; position >= 0; --position) {
    const bool is_set = (a >> position & 1) != 0;
    if (op == Op::clz && is_set) break;
    if (op == Op::clz || is_set) ++count;
  }
  return count;
}

Wide integer_operation(Op op, Scalar type, Wide a, Wide b) {
  const bool count_fits = b >= 0 && b < tir::bits(type);
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    case Op::div: return divide_down(a, b);
    case Op::mod: return b == 0 ? 0 : a - divide_down(a, b) * b;
    case Op::neg: return -a;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::abs: return a < 0 ? -a : a;
    case Op::shl: return count_fits ? static_cast<uint64_t>(a) << b : 0;
    case Op::shr: return a >> (count_fits ? b : 64);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_not: return type == Scalar::boolean ? a == 0 : ~a;
    case Op::popcount:
    case Op::clz: return count_bits(op, type, a);
    case Op::logical_not: return a == 0;
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return a < b;
    case Op::le: return a <= b;
    case Op::floor:
    case Op::ceil:
    case Op::round: return a;
    case Op::is_nan: return 0;
    default: break;
  }
  throw InternalError("the evaluator met an integer operation that the language lacks");
}

// A float operand: the evaluator's number, and the interval that a kernel's may lie in.
struct Real {
  double number = 0;
  double error = 0;

  [[nodiscard]] double low() const { return widened(-1); }
  [[nodiscard]] double high() const { return widened(1); }
  [[nodiscard]] bool is_exact() const {
    return error <= Estimate::tiny_error || !std::isfinite(number);
  }
  [[nodiscard]] bool may_be_zero() const { return error > 0 && std::fabs(number) <= error; }
  [[nodiscard]] bool may_be_finite() const { return error > 0 && std::isinf(number); }

 private:
  [[nodiscard]] double widened(double side) const {
    return is_exact() ? number : std::nextafter(number + side * error, side * INFINITY);
  }
};

// Below this, a device may take a number for zero. It holds `f16` and `bf16` as `f32`.
double flush_limit(Scalar type, Device device) {
  return device == Device::cpu ? 0 : min_normal(type == Scalar::f64 ? type : Scalar::f32);
}

Real operand_of(Estimate value, Scalar type, Device device) {
  const double number = to_real(value, type);
  const double limit = flush_limit(type, device);
  const bool may_flush = (number != 0 || value.error > Estimate::tiny_error) &&
                         std::fabs(number) - value.error < limit;
  return {number, may_flush ? value.error + limit : value.error};
}

double float_operation(Op op, double a, double b) {
  if (is_math_function(op)) return math_function(op).in_double(a, b);
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::min: return std::isnan(a) || a < b ? a : b;
    case Op::max: return std::isnan(a) || a > b ? a : b;
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::trunc: return std::trunc(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::rsqrt: return 1 / std::sqrt(a);
    default: throw InternalError("the evaluator met a float operation that the language lacks");
  }
}

// Whether the operands' intervals may hold a pole or a branch cut of the operation.
bool may_jump(Op op, Real a, Real b) {
  switch (op) {
    case Op::rsqrt:
    case Op::pow: return a.may_be_zero();
    case Op::div: return b.may_be_zero();
    case Op::tan: return !a.is_exact() && (a.error >= 1 || std::tan(a.low()) > std::tan(a.high()));
    case Op::atan2: return (a.may_be_zero() && b.low() <= 0) || (a.number == 0 && b.may_be_zero());
    default: return false;
  }
}

// How far the operands' errors can move the result. Between its jumps each operation but `sin` and
// `cos` is monotonic or convex in each operand, so the corners of the intervals are the worst
// cases.
double spread_of(Op op, Real a, Real b, double result) {
  if (may_jump(op, a, b)) return Estimate::unbounded;
  if (a.is_exact() && b.is_exact()) return 0;
  if (op == Op::sin || op == Op::cos) return a.error;
  if (op == Op::pow && a.low() < 0 && !b.is_exact()) return Estimate::unbounded;
  // pow(NaN, 0) and pow(1, NaN) are 1, which no corner shows.
  if (op == Op::pow && ((std::isnan(a.number) && b.may_be_zero()) ||
                        (std::isnan(b.number) && a.low() <= 1 && 1 <= a.high()))) {
    return Estimate::unbounded;
  }
  if (op == Op::mul && (std::isinf(a.number) || std::isinf(b.number)) &&
      (a.may_be_zero() || b.may_be_zero())) {
    return Estimate::unbounded;
  }
  double spread = 0;
  for (const double x : {a.low(), a.high()}) {
    for (const double y : {b.low(), b.high()}) {
      const double corner = float_operation(op, x, y);
      if (std::isnan(corner) != std::isnan(result)) return Estimate::unbounded;
      if (corner != result && !std::isnan(corner)) {
        spread = std::max(spread, std::fabs(corner - result));
      }
    }
  }
  return spread;
}

// The error of the operation itself, beyond a correct rounding, for an `f32` or `f64` result.
double own_error(Op op, Scalar type, Real a, Real b, double result, Device device) {
  const bool is_cpu = device == Device::cpu;
  const bool is_vulkan = device == Device::vulkan;
  const auto ulps = [&](double count) { return count * spacing(result, type); };
  if (is_math_function(op)) {
    const ErrorBound bound = math_function(op).error_bound(device, a.number, b.number);
    return ulps(bound.ulps) + bound.absolute;
  }
  switch (op) {
    case Op::div: {
      // Vulkan bounds a quotient's error only where the divisor's reciprocal is a normal number.
      const bool is_extreme =
          is_vulkan && std::isfinite(b.number) && std::fabs(b.number) * min_normal(type) > 1;
      return is_extreme ? Estimate::unbounded : is_cpu ? 0 : ulps(3);
    }
    case Op::sqrt: return is_cpu ? 0 : ulps(5);
    case Op::rsqrt: return ulps(is_cpu ? 2 : 5);
    default: return 0;  // IEEE 754 fixes the rest
  }
}

// Rounds `exact` to the type, given how far a kernel's unrounded result may be from it.
Estimate finish(long double exact, double spread, Scalar type, Device device) {
  Estimate result = from_real(exact, type);
  const double number = to_real(result, type);
  if (std::isnan(number)) return {result.bits, std::isinf(spread) ? spread : Estimate::tiny_error};
  if (!(spread < Estimate::unbounded)) return unknown_value;
  if (std::isinf(exact)) return result;
  const double greatest = greatest_finite(type);
  const double magnitude = std::fabs(static_cast<double>(exact));
  if (std::isinf(number)) {
    if (spread > 0 && magnitude - spread <= greatest * 1.01) return unknown_value;
    return {result.bits, Estimate::tiny_error};
  }
  if (spread > 0) {
    if (magnitude + spread >= greatest) return unknown_value;
    result.error = spread + spacing(magnitude + spread, type);
  }
  const double limit = flush_limit(type, device);
  if ((exact != 0 || spread > 0) && magnitude - spread < limit) result.error += limit;
  return result;
}

// The rounding error of a tiny product underflows in a double.
bool product_is_rounded(double a, double b, double product) {
  if (std::fabs(product) > 0x1p-900) return std::fma(a, b, -product) != 0;
  return a != 0 && b != 0 && std::fmal(a, b, -product) != 0;
}

Estimate float_result(Op op, Scalar type, Real a, Real b, Device device) {
  if (a.may_be_finite() || b.may_be_finite()) return unknown_value;
  const double exact = float_operation(op, a.number, b.number);
  double spread = spread_of(op, a, b, exact);
  if (std::isfinite(exact)) spread += own_error(op, type, a, b, exact, device);
  Estimate result = finish(exact, spread, type, device);
  if (!result.is_known()) return result;

  // A fused product skips the rounding.
  const double number = to_real(result, type);
  const bool from_finite = std::isfinite(a.number) && std::isfinite(b.number);
  if (op == Op::mul && from_finite && !std::isnan(number)) {
    const bool is_inexact =
        type == Scalar::f64 ? product_is_rounded(a.number, b.number, number) : exact != number;
    const double rounding = std::max(spacing(number, type) / 2, 2 * Estimate::tiny_error);
    if (is_inexact) result.error += std::isinf(number) ? 0 : rounding;
    if (is_inexact) result.error = std::max(result.error, Estimate::tiny_error);
  }
  const bool either_zero = op == Op::min || op == Op::max || a.error > 0 || b.error > 0 ||
                           (device != Device::cpu && op != Op::mul && op != Op::div);
  if (number == 0 && either_zero) result.error = std::max(result.error, Estimate::tiny_error);
  return result;
}

Estimate compare_floats(Op op, Real a, Real b) {
  if (a.may_be_finite() || b.may_be_finite()) return unknown_value;
  const bool may_cross = a.low() <= b.high() && b.low() <= a.high();
  if (may_cross && !(a.is_exact() && b.is_exact())) return unknown_value;
  switch (op) {
    case Op::le: return {a.number <= b.number};
    case Op::eq: return {a.number == b.number};
    case Op::ne: return {a.number != b.number};
    case Op::lt: return {a.number < b.number};
    default: throw InternalError("the evaluator met a comparison that the language lacks");
  }
}

Estimate saturate(double number, Scalar type) {
  if (std::isnan(number)) return {};
  const auto whole = static_cast<Wide>(std::clamp(number, -0x1p65, 0x1p65));
  return from_integer(std::clamp(whole, min_integer(type), greatest_integer(type)), type);
}

// The ends of the interval are rounded as the value is.
Estimate round_interval(Real real, Scalar type) {
  Estimate result = from_real(real.number, type);
  const double number = to_real(result, type);
  if (std::isnan(number)) return {result.bits, Estimate::tiny_error};
  for (const double end : {real.low(), real.high()}) {
    const double rounded = to_real(from_real(end, type), type);
    if (rounded != number) result.error = std::max(result.error, std::fabs(rounded - number));
  }
  if ((number == 0 || real.may_be_finite()) && real.error > 0) {
    result.error = std::max(result.error, Estimate::tiny_error);
  }
  return result;
}

Estimate convert(Scalar type, Scalar from, Estimate value, Device device) {
  if (!tir::is_float(from)) {
    const Wide number = to_integer(value, from);
    return tir::is_float(type) ? from_real(static_cast<long double>(number), type)
                               : from_integer(number, type);
  }
  const Real real = operand_of(value, from, device);
  if (type == Scalar::boolean) return compare_floats(Op::ne, real, {});
  if (real.may_be_finite() && type != from) return unknown_value;
  if (!tir::is_float(type)) {
    const Estimate low = saturate(real.low(), type);
    return low.bits == saturate(real.high(), type).bits ? low : unknown_value;
  }
  Estimate result = round_interval(real, type);
  // A device may flush what only became subnormal in the new type.
  if (real.number != 0 && std::fabs(real.number) < (device == Device::cpu ? 0 : min_normal(type))) {
    result.error += min_normal(type);
  }
  // A product may still fuse across a cast that changes nothing.
  if (type == from && !tir::is_half(type)) result.error = std::max(result.error, real.error);
  return result;
}

Estimate reinterpret(Scalar type, Scalar from, Estimate value) {
  if (value.error > 0) return unknown_value;
  return type == Scalar::boolean || from == Scalar::boolean ? Estimate{value.bits != 0} : value;
}

Estimate change_sign(Op op, Scalar type, Estimate value, Device device) {
  const uint64_t sign = uint64_t{1} << (tir::bits(type) - 1);
  const Real real = operand_of(value, type, device);
  return {op == Op::neg ? value.bits ^ sign : value.bits & ~sign,
          std::isnan(real.number) ? Estimate::tiny_error : real.error};
}

// The sign of a NaN is not known, since a conversion or an operation may have chosen it.
Estimate copy_sign(Scalar type, Estimate size, Estimate sign, Device device) {
  const Real source = {to_real(sign, type), sign.error};
  if (std::isnan(source.number) || source.may_be_zero()) return unknown_value;
  const Estimate magnitude = change_sign(Op::abs, type, size, device);
  const uint64_t sign_bit = uint64_t{1} << (tir::bits(type) - 1);
  return {magnitude.bits | (sign.bits & sign_bit), magnitude.error};
}

Estimate fused(Scalar type, const Operands& operands, Device device) {
  const auto [x, y, z] = operands;
  const auto single = [&](Estimate each) { return static_cast<float>(to_real(each, type)); };
  const double result = type == Scalar::f64
                            ? std::fma(to_real(x, type), to_real(y, type), to_real(z, type))
                            : std::fma(single(x), single(y), single(z));
  Estimate value = finish(result, 0, type, device);
  if (result == 0 || std::isinf(result)) value.error = std::max(value.error, Estimate::tiny_error);
  return value;
}

// The exponent of the lowest bit that is set, for a finite number that is not 0.
int lowest_bit(double number) {
  const auto bits = std::bit_cast<uint64_t>(number);
  const int field = static_cast<int>(bits >> 52 & 0x7FF);
  return field - 1075 + std::countr_zero(bits | uint64_t{1} << 52);
}

}  // namespace

Estimate compute(Op op, Scalar type, Scalar from, const Operands& operands, Device device) {
  const auto [x, y, z] = operands;
  if (!x.is_known() || !y.is_known() || !z.is_known()) return unknown_value;
  if (op == Op::cast) return convert(type, from, x, device);
  if (op == Op::bitcast) return reinterpret(type, from, x);
  if (op == Op::fma) {
    const auto is_exact = [&](Estimate each) { return operand_of(each, type, device).error == 0; };
    if (device != Device::vulkan && std::ranges::all_of(operands, is_exact))
      return fused(type, operands, device);
    return compute(Op::add, type, from, {compute(Op::mul, type, from, {x, y}, device), z}, device);
  }
  if (!tir::is_float(from)) {
    return from_integer(integer_operation(op, from, to_integer(x, from), to_integer(y, from)),
                        type);
  }
  if (op == Op::neg || op == Op::abs) return change_sign(op, type, x, device);
  if (op == Op::copy_sign) return copy_sign(type, x, y, device);
  const Real a = operand_of(x, from, device);
  const Real b = operand_of(y, from, device);
  if (op == Op::is_nan) return {std::isnan(a.number)};
  if (type == Scalar::boolean) return compare_floats(op, a, b);
  return float_result(op, type, a, b, device);
}

Scalar compute_type(Scalar type) { return tir::is_half(type) ? Scalar::f32 : type; }

Estimate widened(Estimate value, Scalar type) {
  if (!tir::is_half(type) || !value.is_known()) return value;
  // A NaN keeps its payload, as it does in a copy.
  const double number = to_real(value, type);
  if (type == Scalar::bf16) return {value.bits << 16, value.error};
  const uint64_t nan = (value.bits & 0x8000) << 16 | 0x7F800000 | (value.bits & 0x3FF) << 13;
  return {std::isnan(number) ? nan : from_real(number, Scalar::f32).bits, value.error};
}

Estimate narrowed(Estimate value, Scalar type) {
  if (type == Scalar::boolean) return {value.bits != 0, value.error};
  if (!tir::is_half(type) || !value.is_known()) return value;
  const double number = to_real(value, Scalar::f32);
  if (!std::isnan(number) || value.error > 0) return round_interval({number, value.error}, type);
  const uint64_t high = value.bits >> 16;
  return {type == Scalar::bf16 ? high : (high & 0x8000) | 0x7C00 | (value.bits >> 13 & 0x3FF)};
}

Estimate perhaps_rounded(Estimate value, Scalar type) {
  const double number = to_real(value, Scalar::f32);
  if (!tir::is_half(type) || !value.is_known() || !std::isfinite(number)) return value;
  const Estimate rounded = narrowed(value, type);
  const double reach = std::fabs(to_real(rounded, type) - number) + rounded.error;
  return {value.bits, std::max(value.error, reach)};
}

Estimate perhaps_regrouped(Estimate term, const std::vector<double>& factors, Scalar type) {
  double largest = 1;
  double smallest = 1;
  for (const double factor : factors) {
    if (!std::isfinite(factor)) return unknown_value;
    if (factor != 0) (std::fabs(factor) > 1 ? largest : smallest) *= std::fabs(factor);
  }
  constexpr double max_terms = 0x1p32;
  if (largest * max_terms > greatest_finite(type) || smallest < min_normal(type))
    return unknown_value;
  const double number = to_real(term, type);
  const auto roundings = static_cast<double>(4 * factors.size());  // a device's division takes 3
  if (number != 0) term.error += roundings * spacing(number, type);
  return term;
}

Accumulator::Accumulator(Reducer reducer, Scalar type, Device device)
    : reducer_(reducer), type_(type), device_(device) {
  const bool is_float = tir::is_float(type);
  if (reducer == Reducer::prod || reducer == Reducer::all) {
    best_.bits = 1;
    accumulator_ = magnitude_ = 1;
  } else if (reducer == Reducer::max) {
    best_ = is_float ? from_real(-INFINITY, type) : from_integer(min_integer(type), type);
  } else if (reducer == Reducer::min) {
    best_ = is_float ? from_real(INFINITY, type) : from_integer(greatest_integer(type), type);
  }
}

void Accumulator::add(Estimate term) {
  const auto combine = [&](Op op) { best_ = compute(op, type_, type_, {best_, term}, device_); };
  known_ = known_ && term.is_known();
  if (!known_) return;
  const bool is_float = tir::is_float(type_);
  switch (reducer_) {
    case Reducer::sum: is_float ? add_to_float_sum(term) : combine(Op::add); break;
    case Reducer::prod: is_float ? add_to_float_product(term) : combine(Op::mul); break;
    case Reducer::any: combine(Op::bit_or); break;
    case Reducer::all: combine(Op::bit_and); break;
    case Reducer::max:
    case Reducer::min:
    case Reducer::argmax:
    case Reducer::argmin: add_candidate(term); break;
    case Reducer::sort:
    case Reducer::argsort: throw InternalError("a sort does not accumulate");
  }
  ++count_;
}

void Accumulator::add_to_float_sum(Estimate term) {
  const Real real = operand_of(term, type_, device_);
  known_ = !real.may_be_finite();
  accumulator_ += real.number;
  if (!std::isfinite(real.number)) return;
  magnitude_ += std::fabs(real.number);
  if (!real.is_exact()) error_ += real.error;
  if (real.number != 0) quantum_ = std::min(quantum_, lowest_bit(real.number));
}

void Accumulator::add_to_float_product(Estimate term) {
  const Real real = operand_of(term, type_, device_);
  known_ = !real.may_be_finite() && (real.is_exact() || !real.may_be_zero());
  accumulator_ *= real.number;
  if (!std::isfinite(real.number) || real.number == 0) return;
  const double size = std::fabs(real.number);
  (size > 1 ? magnitude_ : smallest_) *= size;
  if (!real.is_exact()) error_ += std::log1p(real.error / size);
}

void Accumulator::add_candidate(Estimate term) {
  const bool wants_greatest = reducer_ == Reducer::max || reducer_ == Reducer::argmax;
  bool wins = count_ == 0;
  if (tir::is_float(type_)) {
    // A minimum is handled as the maximum of the negated values.
    const double side = wants_greatest ? 1 : -1;
    const Real candidate = operand_of(term, type_, device_);
    const Real leader = operand_of(best_, type_, device_);
    known_ = !candidate.may_be_finite();
    if (count_ > 0 && std::isnan(leader.number)) return;
    wins = wins || std::isnan(candidate.number) || side * candidate.number > side * leader.number;
    if (!candidate.is_exact()) error_ = std::max(error_, candidate.error);
    if (const Real loser = wins ? leader : candidate; count_ > 0) {
      best_rival_ = std::max(best_rival_, side * loser.number + loser.error);
    }
  } else {
    const Wide difference = to_integer(term, type_) - to_integer(best_, type_);
    wins = wins || (wants_greatest ? difference > 0 : difference < 0);
  }
  if (wins) {
    best_ = term;
    best_at_ = count_;
  }
}

Estimate Accumulator::rounded(double error) const {
  Estimate result = finish(accumulator_, error, type_, device_);
  // An operation that follows may be fused with a last product.
  const double number = to_real(result, type_);
  if (std::isfinite(number) && number != accumulator_ && error == 0) {
    result.error += spacing(number, type_) / 2;
  }
  if (number == 0) result.error = std::max(result.error, Estimate::tiny_error);
  return result;
}

Estimate Accumulator::float_sum() const {
  if (magnitude_ + error_ > greatest_finite(type_) / 2) return unknown_value;
  // Where every partial sum is a small enough multiple of one power of two, no order rounds.
  const double step = spacing(magnitude_ + error_, type_);
  const bool is_exact =
      count_ <= 1 || (error_ == 0 && (magnitude_ == 0 || std::ilogb(step) <= quantum_));
  return rounded(error_ + (is_exact ? 0 : static_cast<double>(count_) * step));
}

Estimate Accumulator::float_product() const {
  if (magnitude_ > greatest_finite(type_) / 2 || smallest_ < 2 * min_normal(type_)) {
    return unknown_value;
  }
  const double roundings = count_ <= 1 ? 0 : static_cast<double>(count_) * spacing(1, type_);
  const double size =
      std::isfinite(accumulator_) ? std::fabs(static_cast<double>(accumulator_)) : 0;
  return rounded(size * std::expm1(error_ + roundings));
}

Estimate Accumulator::result() const {
  if (!known_) return unknown_value;
  const bool wants_index = gives_index(reducer_);
  const Estimate index = from_integer(best_at_, Scalar::i64);
  if (!tir::is_float(type_)) return wants_index ? index : best_;
  if (reducer_ == Reducer::sum) return float_sum();
  if (reducer_ == Reducer::prod) return float_product();

  const Real leader = operand_of(best_, type_, device_);
  const double side = reducer_ == Reducer::max || reducer_ == Reducer::argmax ? 1 : -1;
  const bool is_contested = error_ > 0 && best_rival_ >= side * leader.number - leader.error;
  if (wants_index) return is_contested ? unknown_value : index;
  if (std::isinf(leader.number)) return best_;
  const bool has_several_encodings = leader.number == 0 || std::isnan(leader.number);
  return {best_.bits, std::max(is_contested ? error_ : leader.error,
                               has_several_encodings ? Estimate::tiny_error : 0)};
}

}  // namespace stridegen::te::reference
