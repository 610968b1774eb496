// Constant folding of untyped values, and their conversion to a type.
//
// An untyped value need not be constant: `select(c, 1, 2) * 3` has no type yet either. Operations
// are distributed over such selects, giving `select(c, 3, 6)`, so that each outcome is exact and
// can be checked against the final type. Past max_outcomes the operation is deferred to run time,
// and interval arithmetic chooses a type in which it cannot overflow.
#include "te/check/untyped.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>

#include "te/check/constant.h"
#include "tir/limits.h"

namespace stridegen::te {
namespace {

using namespace tir;
using Operands = std::vector<UntypedPtr>;

// The most outcomes that a tree of selects may have before its arithmetic is deferred.
constexpr int max_outcomes = 16;
constexpr int max_bits = 120;
constexpr Wide max_magnitude = Wide{1} << max_bits;

ValueRange hull_of(ValueRange a, ValueRange b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

bool fits(ValueRange range, Scalar type) {
  return lowest(type) <= range.low && range.high <= highest(type);
}

// Completes `result` with what it inherits from its operands: inexactness, hull and depth.
UntypedPtr make_untyped(Untyped result, const Operands& operands) {
  const bool is_constant = result.outcomes == 1;
  result.hull = result.range;
  for (const UntypedPtr& operand : operands) {
    if (!result.inexact) result.inexact = operand->inexact;
    if (is_constant) continue;
    result.hull = hull_of(result.hull, operand->hull);
    result.depth = std::max(result.depth, operand->depth + 1);
  }
  if (result.depth > 2 * limits::nesting) {
    fail(result.span, "with its defs expanded, this nests more than {} operations deep",
         2 * limits::nesting);
  }
  return std::make_shared<const Untyped>(std::move(result));
}

// ---- Arithmetic on constants ----

[[noreturn]] void too_wide(Span span) {
  fail(span, "this integer has more than {} bits, so it does not fit in any type", max_bits);
}

Wide checked_product(Wide a, Wide b, Span span) {
  Wide product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > max_magnitude || product < -max_magnitude)
    too_wide(span);
  return product;
}

Wide integer_result(Op op, Wide a, Wide b, Span span) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return checked_product(a, b, span);
    case Op::div: return floor_div(a, b);
    case Op::mod: return floor_mod(a, b);
    case Op::neg: return -a;
    case Op::abs: return a < 0 ? -a : a;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::shl:
      return b < 0 ? 0 : checked_product(a, Wide{1} << std::min<Wide>(b, max_bits + 1), span);
    case Op::shr: return a >> (b < 0 || b > max_bits ? max_bits + 1 : b);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_not: return ~a;
    case Op::popcount:
      return std::popcount(static_cast<uint64_t>(a)) +
             std::popcount(static_cast<uint64_t>(a >> 64));
    default: throw InternalError("an operation on untyped integers is missing");
  }
}

UntypedPtr fold_integers(Op op, const Operands& operands, Span span) {
  const Untyped::Integer& a = *operands.front()->integer();
  const Untyped::Integer& b = *operands.back()->integer();
  Untyped result = *untyped_integer(integer_result(op, a.value, b.value, span), span);
  const bool keeps_masks =
      op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor || op == Op::shl;
  // A mask stands for leading ones of any width. Once they are gone, it is a plain number.
  auto& integer = std::get<Untyped::Integer>(result.form);
  integer.is_mask =
      integer.value < 0 && (op == Op::bit_not || (keeps_masks && (a.is_mask || b.is_mask)));
  if (op == Op::div && (b.value == 0 || a.value % b.value != 0)) result.inexact = span;
  return make_untyped(result, operands);
}

long double number_in(const UntypedPtr& constant) {
  const auto* real = std::get_if<Untyped::Real>(&constant->form);
  return real != nullptr ? real->value : static_cast<long double>(constant->integer()->value);
}

// Rounds to f64, unless that overflows or underflows. Such a value is kept as it is, so that the
// conversion to its final type can report it.
long double as_f64(long double value, double rounded) {
  return std::isinf(rounded) || rounded == 0 ? value : rounded;
}

long double real_result(Op op, const Operands& operands) {
  std::vector<long double> numbers;
  for (const UntypedPtr& operand : operands) numbers.push_back(number_in(operand));
  const auto [wide, rounded] = float_result(op, numbers).value();
  const bool were_held = std::ranges::all_of(
      numbers, [](long double each) { return std::isnan(each) || double(each) == each; });
  return as_f64(wide, were_held ? rounded : static_cast<double>(wide));
}

// ---- Selects ----

// The operands where the condition has this value.
Operands assuming(Operands operands, const Expr& condition, bool holds) {
  for (UntypedPtr& operand : operands) {
    const auto* choice = std::get_if<Untyped::Choice>(&operand->form);
    if (choice != nullptr && choice->condition == condition)
      operand = UntypedPtr(holds ? choice->if_true : choice->if_false);
  }
  return operands;
}

// Undefined if all are constants.
Expr first_condition(const Operands& operands) {
  for (const UntypedPtr& operand : operands) {
    if (const auto* choice = std::get_if<Untyped::Choice>(&operand->form)) return choice->condition;
  }
  return {};
}

bool has_few_outcomes(const Operands& operands) {
  int outcomes = 1;
  for (const UntypedPtr& operand : operands) outcomes *= operand->outcomes;
  return outcomes <= max_outcomes;
}

// Interval arithmetic.
ValueRange range_of(Op op, ValueRange a, ValueRange b, Span span) {
  Wide size = 1;  // a power of two, such that both lie in [-size, size)
  while (std::max({a.high, b.high, ~a.low, ~b.low}) >= size) size *= 2;
  const bool are_natural = a.low >= 0 && b.low >= 0;
  if (op == Op::bit_and && (a.low >= 0 || b.low >= 0))
    return {0, std::min(a.low >= 0 ? a.high : b.high, b.low >= 0 ? b.high : a.high)};
  if (op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor)
    return {are_natural ? 0 : -size, size - 1};
  if (op == Op::popcount) return {0, integer_result(op, size - 1, 0, span)};
  if (op == Op::mod) return {std::min<Wide>(b.low + 1, 0), std::max<Wide>(b.high - 1, 0)};
  // The others are monotonic in each operand on either side of 0.
  const auto extreme_points = [](ValueRange range) {
    std::vector<Wide> points = {range.low, range.high};
    for (const Wide near_zero : {-1, 0, 1})
      points.push_back(std::clamp(near_zero, range.low, range.high));
    return points;
  };
  const Wide first = integer_result(op, a.low, b.low, span);
  ValueRange range = {first, first};
  for (const Wide x : extreme_points(a)) {
    for (const Wide y : extreme_points(b)) {
      const Wide value = integer_result(op, x, y, span);
      range = hull_of(range, {value, value});
    }
  }
  if (range.low < -max_magnitude || range.high > max_magnitude) too_wide(span);
  return range;
}

// ---- Conversion ----

class Converter {
 public:
  Converter(Scalar type, Use use) : type_(type), use_(use) {}

  Expr operator()(const UntypedPtr& value) {
    Expr& made = made_[value.get()];
    if (!made.defined())
      made = std::visit([&](const auto& form) { return of(form, *value); }, value->form);
    return made;
  }

 private:
  [[nodiscard]] bool accepts(ValueRange range, bool is_mask) const {
    const Wide count = Wide{1} << bits(type_);
    if (is_mask || use_ == Use::bits) return -count <= range.low && range.high < count;
    return use_ == Use::cast ? -count / 2 <= range.low && range.high < count : fits(range, type_);
  }

  [[nodiscard]] Expr real(long double value, const std::string& text, Span span) const {
    const auto keeps_size = [&](Scalar type) {
      const double rounded = round_to(value, type);
      return !std::isfinite(value) || value == 0 || (std::isfinite(rounded) && rounded != 0);
    };
    const bool is_held =
        is_half(type_) && (use_ == Use::operand || (use_ == Use::comparison && !keeps_size(type_)));
    const Scalar held = is_held ? Scalar::f32 : type_;
    if (!keeps_size(held)) {
      fail(span, "{:.40} does not fit in {}, where it would be {}", text, to_string(held),
           std::abs(value) < 1 ? "0" : "infinite");
    }
    return Expr({.type = type_, .real = round_to(value, held)});
  }

  [[nodiscard]] Expr of(const Untyped::Integer& integer, const Untyped& whole) const {
    const std::string text = tir::to_string(integer.value);
    if (is_float(type_)) return real(static_cast<long double>(integer.value), text, whole.span);
    if (type_ == Scalar::boolean && use_ != Use::cast)
      fail(whole.span, "expected a bool, but {} is a number; write true or false", text);
    if (type_ != Scalar::boolean && !accepts(whole.range, integer.is_mask))
      fail(whole.span, "{} does not fit in {}", text, to_string(type_));
    return make_int(integer.value, type_);
  }

  [[nodiscard]] Expr of(const Untyped::Real& number, const Untyped& whole) const {
    const bool is_literal = !number.literal.empty();
    const std::string text = is_literal ? number.literal : fmt::format("{:g}", number.value);
    if (is_float(type_)) {
      // Read at the final precision, since rounding twice can be wrong.
      const float single = is_literal ? std::strtof(text.c_str(), nullptr) : 0;
      const bool is_read = type_ == Scalar::f32 && std::isfinite(single) && single != 0;
      return real(is_read ? single : number.value, text, whole.span);
    }
    if (use_ != Use::cast) {
      fail(whole.span,
           "the float {:.40} cannot become {}; compute in a float type, with f32(...) around each "
           "integer operand",
           text, to_string(type_));
    }
    const long double truncated = std::trunc(number.value);
    if (type_ != Scalar::boolean && std::isfinite(truncated) &&
        (truncated < static_cast<long double>(lowest(type_)) ||
         truncated > static_cast<long double>(highest(type_)))) {
      fail(whole.span, "{:.40} does not fit in {}", text, to_string(type_));
    }
    return cast(type_, make_float(number.value, Scalar::f64));
  }

  Expr of(const Untyped::Choice& choice, const Untyped& /*whole*/) {
    const Expr if_true = (*this)(choice.if_true);
    return select(choice.condition, if_true, (*this)(choice.if_false));
  }

  Expr of(const Untyped::Deferred& deferred, const Untyped& whole) {
    if (whole.holds_float && !is_float(type_) && use_ != Use::cast)
      fail(whole.span, "this float cannot become {}", to_string(type_));
    if (!whole.holds_float && type_ == Scalar::boolean && use_ != Use::cast)
      fail(whole.span, "expected a bool, but this is a number");
    const Scalar working = working_type(whole, is_integer(type_) && fits(whole.hull, type_));
    if (deferred.op == Op::select || working == type_) {
      Exprs operands;
      if (deferred.condition.defined()) operands.push_back(deferred.condition);
      for (const UntypedPtr& operand : deferred.operands) operands.push_back((*this)(operand));
      return apply(deferred.op, operands);
    }
    if (!whole.holds_float && is_integer(type_) && !accepts(whole.range, false)) {
      fail(whole.span, "this runs from {} to {}, which does not fit in {}",
           tir::to_string(whole.range.low), tir::to_string(whole.range.high), to_string(type_));
    }
    std::unique_ptr<Converter>& wider = wider_[working];
    if (!wider) wider = std::make_unique<Converter>(working, Use::value);
    return cast(type_, wider->of(deferred, whole));
  }

  [[nodiscard]] Scalar working_type(const Untyped& whole, bool all_fits) const {
    if (whole.holds_float) return Scalar::f64;
    if (all_fits) return type_;
    if (!fits(whole.hull, Scalar::i64)) fail(whole.span, "a part of this may not fit in i64");
    return fits(whole.hull, Scalar::i32) ? Scalar::i32 : Scalar::i64;
  }

  Scalar type_;
  Use use_;
  std::map<const Untyped*, Expr> made_;
  std::map<Scalar, std::unique_ptr<Converter>> wider_;
};

void reject_remainder(const UntypedPtr& value) {
  if (!value->inexact) return;
  fail(*value->inexact,
       "this divides integers and leaves a remainder, but a float is wanted; "
       "write one side as a float, as in 1.0 / 2");
}

// An untyped integer has no width, and so no number of leading zeros or ones.
void reject_count_of_leading_bits(Op op, const Untyped& operand, Span span) {
  if (op != Op::clz && (op != Op::popcount || operand.range.low >= 0)) return;
  fail(span,
       "{0} of {1} depends on the width of its type, but this one has no type; cast it, as in "
       "{0}(i32(...))",
       info_of(op).spelling, op == Op::clz ? "a number" : "a negative number");
}

}  // namespace

UntypedPtr untyped_integer(Wide value, Span span) {
  if (value > max_magnitude || value < -max_magnitude) too_wide(span);
  return make_untyped({.form = Untyped::Integer{value}, .span = span, .range = {value, value}}, {});
}

UntypedPtr untyped_real(long double value, std::string literal, Span span) {
  if (!literal.empty()) value = as_f64(value, std::strtod(literal.c_str(), nullptr));
  return make_untyped(
      {.form = Untyped::Real{value, std::move(literal)}, .span = span, .holds_float = true}, {});
}

UntypedPtr untyped_select(const Expr& condition, const UntypedPtr& if_true,
                          const UntypedPtr& if_false, Span span) {
  const bool holds_float = if_true->holds_float || if_false->holds_float;
  if (as_integer(condition)) {
    const UntypedPtr& chosen = is_true(condition) ? if_true : if_false;
    if (chosen->holds_float == holds_float) return chosen;
  }
  Untyped result = {.form = Untyped::Choice{condition, if_true, if_false},
                    .span = span,
                    .holds_float = holds_float,
                    .outcomes = std::min(if_true->outcomes + if_false->outcomes, max_outcomes + 1),
                    .range = hull_of(if_true->range, if_false->range)};
  if (result.outcomes > max_outcomes)
    result.form = Untyped::Deferred{Op::select, condition, {if_true, if_false}};
  return make_untyped(result, {if_true, if_false});
}

UntypedPtr untyped_operation(Op op, const Operands& operands, bool as_floats, Span span) {
  if (as_floats) std::ranges::for_each(operands, reject_remainder);
  reject_count_of_leading_bits(op, *operands[0], span);
  if (!has_few_outcomes(operands)) {
    Untyped result = {.form = Untyped::Deferred{op, {}, operands},
                      .span = span,
                      .holds_float = as_floats,
                      .outcomes = max_outcomes + 1};
    if (!as_floats) result.range = range_of(op, operands[0]->range, operands.back()->range, span);
    if (!as_floats && op == Op::div) result.inexact = span;
    return make_untyped(result, operands);
  }
  if (const Expr condition = first_condition(operands); condition.defined()) {
    const auto side = [&](bool holds) {
      return untyped_operation(op, assuming(operands, condition, holds), as_floats, span);
    };
    const UntypedPtr if_true = side(true);
    return untyped_select(condition, if_true, side(false), span);
  }
  return as_floats ? untyped_real(real_result(op, operands), "", span)
                   : fold_integers(op, operands, span);
}

Expr untyped_test(Op op, const Operands& operands) {
  const bool as_floats = info_of(op).operands == OperandTypes::floats || operands[0]->holds_float ||
                         operands[1]->holds_float;
  if (as_floats) std::ranges::for_each(operands, reject_remainder);
  if (!has_few_outcomes(operands)) {
    Exprs sides;
    for (const UntypedPtr& operand : operands)
      sides.push_back(convert(operand, as_floats ? Scalar::f64 : Scalar::i64, Use::value));
    return apply(op, sides);
  }
  if (const Expr condition = first_condition(operands); condition.defined()) {
    const Expr if_true = untyped_test(op, assuming(operands, condition, true));
    return select(condition, if_true, untyped_test(op, assuming(operands, condition, false)));
  }
  if (as_floats) return make_bool(real_result(op, operands) != 0);
  const Wide difference = operands[0]->integer()->value - operands[1]->integer()->value;
  return apply(op, {make_int(std::clamp<Wide>(difference, -1, 1), Scalar::i64), 0});
}

UntypedPtr map_conditions(const UntypedPtr& value, const ExprFunction& change) {
  Rewriter conditions([&](const Expr& condition, Rewriter&) { return change(condition); });
  std::map<UntypedPtr, UntypedPtr> done;
  const std::function<UntypedPtr(const UntypedPtr&)> mapped = [&](const UntypedPtr& part) {
    if (part->outcomes == 1) return part;
    if (const auto found = done.find(part); found != done.end()) return found->second;
    Untyped copy = *part;
    if (auto* choice = std::get_if<Untyped::Choice>(&copy.form)) {
      *choice = {conditions(choice->condition), mapped(choice->if_true), mapped(choice->if_false)};
    } else if (auto* deferred = std::get_if<Untyped::Deferred>(&copy.form)) {
      if (deferred->condition.defined()) deferred->condition = conditions(deferred->condition);
      for (UntypedPtr& operand : deferred->operands) operand = mapped(operand);
    }
    return done[part] = std::make_shared<const Untyped>(std::move(copy));
  };
  return mapped(value);
}

Expr convert(const UntypedPtr& value, Scalar type, Use use) {
  if (is_float(type)) reject_remainder(value);
  return Converter(type, use)(value);
}

}  // namespace stridegen::te
