// The constructors of operations. They fold integer constants and apply the algebraic identities
// that hold for every value, such as x + 0 = x. Float arithmetic is never folded.
#include <algorithm>
#include <bit>
#include <cmath>

#include "tir/expr.h"

namespace stridegen::tir {
namespace {

int widest(const Exprs& operands) {
  int lanes = 1;
  for (const Expr& operand : operands) lanes = std::max(lanes, operand.lanes());
  return lanes;
}

void match_lanes(Exprs& operands) {
  const int lanes = widest(operands);
  for (Expr& operand : operands) operand = broadcast(operand, lanes);
}

// Lets `x + 1` be written for an x of any type.
void match_constant(Expr& a, Expr& b) {
  if (a.scalar() == b.scalar()) return;
  if (a.scalar() == Scalar::index && as_integer(a)) {
    a = make_int(*as_integer(a), b.scalar());
  } else if (b.scalar() == Scalar::index && as_integer(b)) {
    b = make_int(*as_integer(b), a.scalar());
  }
}

Wide wrapping_product(Wide a, Wide b) {
  uint64_t low_bits = static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  return low_bits;
}

std::optional<Wide> fold_constants(Op op, Scalar type, Wide a, Wide b) {
  const bool shifts_out = b < 0 || b >= bits(type);
  const auto outside = [&](Wide value) { return wrap(value, type) != value; };
  const auto pattern = static_cast<uint64_t>(a) & (UINT64_MAX >> (64 - bits(type)));
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return wrapping_product(a, b);
    case Op::div:
    case Op::quotient: return floor_div(a, b);
    case Op::mod:
    case Op::remainder: return floor_mod(a, b);
    case Op::neg: return -a;
    case Op::abs: return a < 0 ? -a : a;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::shl:
    case Op::shl_in_range: return shifts_out ? 0 : wrapping_product(a, Wide{1} << b);
    case Op::shr:
    case Op::shr_in_range: return a >> (shifts_out ? 64 : b);
    case Op::bit_and:
    case Op::logical_and: return a & b;
    case Op::bit_or:
    case Op::logical_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_not: return ~a;
    case Op::popcount: return std::popcount(pattern);
    case Op::clz: return std::countl_zero(pattern) - (64 - bits(type));
    case Op::logical_not: return a == 0;
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return a < b;
    case Op::le: return a <= b;
    case Op::add_overflows: return outside(a + b);
    case Op::sub_overflows: return outside(a - b);
    case Op::mul_overflows: return outside(a * b);
    default: return std::nullopt;
  }
}

Expr negate_condition(const Expr& condition) {
  if (condition.op() == Op::logical_not) return condition[0];
  if (!is_comparison(condition.op()) || is_float(condition[0].scalar())) return {};
  switch (condition.op()) {
    case Op::eq: return ne(condition[0], condition[1]);
    case Op::ne: return eq(condition[0], condition[1]);
    case Op::lt: return le(condition[1], condition[0]);
    case Op::le: return lt(condition[1], condition[0]);
    default: return {};
  }
}

// For integers and bools; undefined where no identity applies.
Expr fold_identity(Op op, const Expr& a, const Expr& b) {
  const auto if_one_is = [&](Wide value) {
    return is_integer(a, value) ? b : is_integer(b, value) ? a : Expr();
  };
  const bool has_zero = is_integer(a, 0) || is_integer(b, 0);
  const int lanes = a.lanes();
  switch (op) {
    case Op::add:
    case Op::bit_or:
    case Op::bit_xor: return if_one_is(0);
    case Op::sub: return is_integer(b, 0) ? a : a == b ? make_int(0, a.type()) : Expr();
    case Op::mul: return has_zero ? make_int(0, a.type()) : if_one_is(1);
    case Op::div:
    case Op::quotient: return is_integer(b, 1) ? a : Expr();
    case Op::mod:
    case Op::remainder: return is_integer(b, 1) ? make_int(0, a.type()) : Expr();
    case Op::shl_in_range:
    case Op::shr_in_range:
    case Op::advance: return is_integer(b, 0) ? a : Expr();
    case Op::min:
    case Op::max: return a == b ? a : Expr();
    case Op::logical_and: return has_zero ? make_bool(false, lanes) : a == b ? a : if_one_is(1);
    case Op::logical_or:
      return is_true(a) || is_true(b) ? make_bool(true, lanes) : a == b ? a : if_one_is(0);
    case Op::logical_not: return negate_condition(a);
    case Op::eq:
    case Op::le: return a == b ? make_bool(true, lanes) : Expr();
    case Op::ne:
    case Op::lt: return a == b ? make_bool(false, lanes) : Expr();
    case Op::add_overflows: return has_zero ? make_bool(false) : Expr();
    case Op::sub_overflows: return is_integer(b, 0) ? make_bool(false) : Expr();
    case Op::mul_overflows: return has_zero || if_one_is(1).defined() ? make_bool(false) : Expr();
    default: return {};
  }
}

Scalar result_scalar(ResultType result, Scalar operand) {
  switch (result) {
    case ResultType::boolean: return Scalar::boolean;
    case ResultType::widened: return integer_type(2 * bits(operand), is_signed(operand));
    case ResultType::magnitude: return integer_type(bits(operand), false);
    default: return operand;
  }
}

Expr fold_cast(Scalar to, const Expr& value) {
  if (const auto integer = as_integer(value)) return make_int(*integer, to);
  const double real = value->real;
  if (is_float(to)) return make_float(real, to);
  if (to == Scalar::boolean) return make_bool(real != 0);
  if (std::isnan(real)) return make_int(0, to);
  const auto truncated = static_cast<Wide>(std::clamp(real, -0x1p65, 0x1p65));
  return make_int(std::clamp(truncated, lowest(to), highest(to)), to);
}

}  // namespace

Expr apply(Op op, Exprs operands) {
  if (op == Op::select) return select(operands[0], operands[1], operands[2]);
  // As a comparison it rounds an f16 that is held as an f32, so that it sees an overflow.
  if (op == Op::is_inf) return eq(abs(operands[0]), make_float(INFINITY, operands[0].type()));
  if (operands.size() == 2 && op != Op::advance) match_constant(operands[0], operands[1]);
  match_lanes(operands);
  const ResultType result = info_of(op).result;
  const Type operand_type = (result == ResultType::last ? operands.back() : operands[0]).type();
  const Type type = operand_type.with(result_scalar(result, operand_type.scalar));
  const Expr& a = operands.front();
  const Expr& b = operands.back();
  if (operands.size() <= 2 && !is_float(operand_type.scalar)) {
    if (as_integer(a) && as_integer(b)) {
      if (const auto value = fold_constants(op, a.scalar(), *as_integer(a), *as_integer(b))) {
        return make_int(*value, type);
      }
    }
    if (Expr folded = fold_identity(op, a, b); folded.defined()) return folded;
  }
  if (op == Op::neg && a.op() == Op::constant) return Expr({.type = type, .real = -a->real});
  if (op == Op::is_nan && a.op() == Op::constant) return make_bool(std::isnan(a->real));
  return Expr({.op = op, .type = type, .operands = std::move(operands)});
}

Expr convert(Op op, Scalar to, const Expr& value) {
  return Expr({.op = op, .type = value.type().with(to), .operands = {value}});
}

Expr cast(Scalar to, const Expr& value) {
  // An f16 may be held as an f32, so even a cast to its own type rounds.
  if (value.scalar() == to && !is_half(to)) return value;
  if (value.op() == Op::constant) return fold_cast(to, value);
  if (value.op() == Op::broadcast) return broadcast(cast(to, value[0]), value.lanes());
  if (value.op() == Op::cast && is_integer(value.scalar()) && is_integer(value[0].scalar())) {
    const Scalar first = value[0].scalar();
    const Scalar middle = value.scalar();
    const bool keeps_value = lowest(middle) <= lowest(first) && highest(first) <= highest(middle);
    if (is_integer(to) && (keeps_value || bits(to) <= bits(middle))) return cast(to, value[0]);
  }
  return convert(Op::cast, to, value);
}

Expr bitcast(Scalar to, const Expr& value) {
  if (value.scalar() == to) return value;
  if (is_integer(to) && is_integer(value.scalar())) return cast(to, value);
  if (value.op() == Op::constant && is_integer(to)) {
    return make_int(float_bits(round_to(value->real, value.scalar()), value.scalar()), to);
  }
  return convert(Op::bitcast, to, value);
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  Exprs operands = {condition, if_true, if_false};
  match_constant(operands[1], operands[2]);
  match_lanes(operands);
  if (is_true(condition) || operands[1] == operands[2]) return operands[1];
  if (is_false(condition)) return operands[2];
  const Type type = operands[1].type();
  return Expr({.op = Op::select, .type = type, .operands = std::move(operands)});
}

Expr load(Buffer buffer, Exprs indices, const Expr& predicate, Span span) {
  indices.push_back(predicate);
  const Type type(buffer->element, widest(indices));
  if (is_false(predicate)) return make_int(0, type);
  return Expr({.op = Op::load,
               .type = type,
               .operands = std::move(indices),
               .buffer = std::move(buffer),
               .span = span});
}

Expr reduce(Reducer reducer, const Ranges& ranges, const Expr& body) {
  Exprs operands = {body};
  for (const Range& range : ranges) operands.insert(operands.end(), {range.var, range.extent});
  return Expr({.op = Op::reduce,
               .type = gives_index(reducer) ? Type(Scalar::i64) : body.type(),
               .operands = std::move(operands),
               .reducer = reducer});
}

Expr ranked(Reducer reducer, const Range& range, const Expr& key, const Expr& rank) {
  return reduce(reducer, {range, {make_var("rank", rank.type()), rank + 1}}, key);
}

Expr rank_of(const Expr& sort) {
  const Expr count = ranges_of(sort)[1].extent;
  return count.op() == Op::add && is_integer(count[1], 1) ? count[0] : count - 1;
}

Expr field(Field which, const Expr& handle, int axis) {
  const bool is_pointer = which == Field::data || which == Field::shape_pointer ||
                          which == Field::strides_pointer || which == Field::window_handle;
  return Expr({.op = Op::field,
               .type = is_pointer ? Scalar::handle : Scalar::index,
               .operands = handle.defined() ? Exprs{handle} : Exprs{},
               .immediates = {static_cast<int>(which), axis}});
}

Expr with_operands(const Expr& expr, Exprs operands) {
  if (operands == expr->operands) return expr;
  switch (expr.op()) {
    case Op::load: {
      const Expr predicate = operands.back();
      operands.pop_back();
      return load(expr->buffer, std::move(operands), predicate, expr->span);
    }
    case Op::cast: return cast(expr.scalar(), operands[0]);
    case Op::bitcast: return bitcast(expr.scalar(), operands[0]);
    case Op::truncate:
    case Op::truncate_or_lowest:
    case Op::round_or_lowest:
    case Op::saturating_cast:
    case Op::half_to_float:
    case Op::float_to_half:
    case Op::address: return convert(expr.op(), expr.scalar(), operands[0]);
    case Op::ramp: return ramp(operands[0], operands[1], expr.lanes());
    case Op::broadcast: return broadcast(operands[0], expr.lanes());
    case Op::shuffle: return shuffle(std::move(operands), expr->immediates);
    case Op::fold_lanes:
      return fold_lanes(expr->reducer, operands[0], expr[0].lanes() / expr.lanes());
    case Op::interleave: return interleave(std::move(operands));
    case Op::deinterleave:
      return deinterleave(operands[0], expr->immediates[0], expr->immediates[1]);
    case Op::reinterpret: return reinterpret(expr.scalar(), operands[0]);
    case Op::prefix_mask: return prefix_mask(operands[0], expr.lanes());
    case Op::lookup: return lookup(operands[0], operands[1]);
    case Op::dot_product:
    case Op::sum_abs_diff:
    case Op::matrix_product:
      return multiply_accumulate(expr.op(), operands[0], operands[1], operands[2]);
    case Op::if_else: return if_else(operands[0], operands[1], operands[2]);
    case Op::field:
    case Op::reduce: {
      ExprNode node = *expr;
      node.operands = std::move(operands);
      return Expr(std::move(node));
    }
    default: return apply(expr.op(), std::move(operands));
  }
}

Expr operator+(const Expr& a, const Expr& b) { return apply(Op::add, {a, b}); }
Expr operator-(const Expr& a, const Expr& b) { return apply(Op::sub, {a, b}); }
Expr operator*(const Expr& a, const Expr& b) { return apply(Op::mul, {a, b}); }
Expr operator/(const Expr& a, const Expr& b) { return apply(Op::div, {a, b}); }
Expr operator%(const Expr& a, const Expr& b) { return apply(Op::mod, {a, b}); }
Expr operator&(const Expr& a, const Expr& b) { return apply(Op::bit_and, {a, b}); }
Expr operator|(const Expr& a, const Expr& b) { return apply(Op::bit_or, {a, b}); }
Expr operator^(const Expr& a, const Expr& b) { return apply(Op::bit_xor, {a, b}); }
Expr operator&&(const Expr& a, const Expr& b) { return apply(Op::logical_and, {a, b}); }
Expr operator||(const Expr& a, const Expr& b) { return apply(Op::logical_or, {a, b}); }
Expr operator-(const Expr& a) { return apply(Op::neg, {a}); }
Expr operator!(const Expr& a) { return apply(Op::logical_not, {a}); }
Expr min(const Expr& a, const Expr& b) { return apply(Op::min, {a, b}); }
Expr max(const Expr& a, const Expr& b) { return apply(Op::max, {a, b}); }
Expr eq(const Expr& a, const Expr& b) { return apply(Op::eq, {a, b}); }
Expr ne(const Expr& a, const Expr& b) { return apply(Op::ne, {a, b}); }
Expr lt(const Expr& a, const Expr& b) { return apply(Op::lt, {a, b}); }
Expr le(const Expr& a, const Expr& b) { return apply(Op::le, {a, b}); }
Expr abs(const Expr& a) { return apply(Op::abs, {a}); }

Expr clamp(const Expr& value, const Expr& low, const Expr& high) {
  return min(max(value, low), high);
}

Expr ceil_div(const Expr& a, const Expr& b) { return (a + (b - 1)) / b; }

Expr product(const Exprs& factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

Expr all_of(const Exprs& conditions) {
  Expr result = make_bool(true);
  for (const Expr& condition : conditions) result = result && condition;
  return result;
}

Expr all_positive(const Exprs& extents) {
  Expr result = make_bool(true);
  for (const Expr& extent : extents) result = result && lt(0, extent);
  return result;
}

Expr combine(Reducer reducer, const Expr& a, const Expr& b) {
  switch (reducer) {
    case Reducer::sum: return a + b;
    case Reducer::prod: return a * b;
    case Reducer::max: return max(a, b);
    case Reducer::min: return min(a, b);
    case Reducer::any: return a || b;
    case Reducer::all: return a && b;
    default: throw InternalError("argmax and argmin do not combine");
  }
}

Expr identity(Reducer reducer, Scalar type) {
  switch (reducer) {
    case Reducer::sum:
    case Reducer::any: return make_int(0, type);
    case Reducer::prod:
    case Reducer::all: return make_int(1, type);
    case Reducer::max:
      return is_float(type) ? make_float(-HUGE_VAL, type) : make_int(lowest(type), type);
    case Reducer::min:
      return is_float(type) ? make_float(HUGE_VAL, type) : make_int(highest(type), type);
    default: throw InternalError("argmax and argmin have no identity");
  }
}

}  // namespace stridegen::tir
