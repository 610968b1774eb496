#include "lower/graph/narrower.h"

#include <algorithm>

#include "lower/dot_products.h"

namespace stridegen::lower {
namespace {

constexpr int min_bits = 8;

// The narrowest type of at least that many bits that holds the range, or `own` if that is no wider.
// Processors have more instructions for unsigned bytes, and convert i32 to floats faster than u32.
Scalar narrowest_type(const ValueRange& range, int at_least, Scalar own) {
  for (int width = at_least; width < bits(own); width *= 2) {
    for (const bool has_sign : {width >= 32, width < 32}) {
      if (range.fits(integer_type(width, has_sign))) return integer_type(width, has_sign);
    }
  }
  return own;
}

bool is_modular(const Expr& expr) {
  switch (expr.op()) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::neg:
    case Op::select: return true;
    case Op::shl: {
      const Wide count = as_integer(expr[1]).value_or(-1);
      return count >= 0 && count < bits(expr.scalar());
    }
    default: return has_class(expr.op(), OpClass::bitwise);
  }
}

// Whether some product in the term multiplies data by data, as a contraction's does.
bool multiplies_data(const Expr& term) {
  return std::ranges::any_of(products_in(term), [](const Product& each) {
    return each.left->reads_memory && each.right->reads_memory;
  });
}

}  // namespace

Expr Narrower::rewrite(const Expr& expr) {
  if (expr.scalar() == Scalar::index || expr.op() == Op::constant) return expr;
  if (is_data_integer(expr)) return cast(expr.scalar(), narrowed(expr));
  if (expr.op() == Op::load) return expr;
  if (const auto found = rewritten_.find(expr); found != rewritten_.end()) return found->second;
  Expr result;
  if (expr.op() == Op::cast && is_data_integer(expr[0])) {
    result = cast(expr.scalar(), narrowed(expr[0]));
  } else if (is_comparison(expr.op()) && is_data_integer(expr[0])) {
    result = in_common_type(expr);
  } else {
    result = map_children(expr, [&](const Expr& operand) { return rewrite(operand); });
  }
  return rewritten_[expr] = result;
}

Expr Narrower::narrowed(const Expr& expr) {
  if (const auto found = narrowed_.find(expr); found != narrowed_.end()) return found->second;
  const Expr result = narrow(expr);
  return narrowed_[expr] = result;
}

Expr Narrower::narrowed_root(const Expr& value) {
  return keeps_factors_ && value.op() == Op::mul ? with_narrow_factors(value) : narrowed(value);
}

Expr Narrower::narrow(const Expr& expr) {
  const Scalar narrowest = narrowest_type(ranges_(expr), min_bits, expr.scalar());
  switch (expr.op()) {
    case Op::constant:
    case Op::variable: return cast(narrowest, expr);
    case Op::cast: return narrow_cast(expr);
    case Op::reduce: return narrow_reduction(expr);
    case Op::load: {
      if (expr->buffer->scope != Scope::table || narrowest == expr.scalar()) return expr;
      Buffer& table = tables_[{expr->buffer->id, narrowest}];
      if (!table) {
        BufferInfo info = *expr->buffer;
        info.element = narrowest;
        info.constants =
            map_each(info.constants, [&](const Expr& e) { return cast(narrowest, e); });
        info.handle = {};
        table = make_buffer(info);
      }
      return load(table, indices_of(expr), predicate_of(expr), expr->span);
    }
    default: break;
  }
  if (is_modular(expr)) return modular_operation(expr, type_for(expr));
  if (!has_class(expr.op(), OpClass::arithmetic, OpClass::shift))
    return map_children(expr, [&](const Expr& operand) { return rewrite(operand); });
  Expr idiom = expr.op() == Op::abs ? as_abs_diff(expr) : as_fixed_point_shift(expr);
  if (idiom.defined()) return idiom;
  const Expr quotient = as_float_quotient(expr);
  return quotient.defined() ? quotient : in_common_type(expr);
}

Expr Narrower::narrow_cast(const Expr& expr) {
  const Scalar to = expr.scalar();
  const Expr& source = expr[0];
  if (!is_data_integer(source)) return cast(to, rewrite(source));
  if (Expr idiom = as_saturating(to, source); idiom.defined()) return idiom;
  if (ranges_(source).fits(to) && bits(type_for(source)) <= bits(to)) return narrowed(source);
  if (bits(to) >= bits(source.scalar())) return cast(to, narrowed(source));
  const int width = std::max(bits(to), operand_bits(source));
  return cast(to, low_bits(source, integer_type(width, is_signed(to))));
}

Expr Narrower::narrow_reduction(const Expr& reduction) {
  const Reducer reducer = reduction->reducer;
  const Expr& term = reduction[0];
  const Ranges ranges = ranges_of(reduction);
  // The scheduler looks for products, and has dot-product instructions widen them.
  if ((reducer == Reducer::sum && multiplies_data(term)) ||
      (keeps_factors_ && term.op() == Op::mul))
    return reduce(reducer, ranges, with_narrow_factors(term));
  const int width = reducer == Reducer::sum ? operand_bits(term) : bits(narrowed(term).scalar());
  Scalar type = narrowest_type(hull(ranges_(reduction), ranges_(term)), width, term.scalar());
  // An unsigned maximum of no terms is 0, which a signed one is not.
  if (reducer == Reducer::max && !is_signed(term.scalar())) type = integer_type(bits(type), false);
  return reduce(reducer, ranges, low_bits(term, type));
}

Expr Narrower::with_narrow_factors(const Expr& term) {
  if (term.op() != Op::mul && term.op() != Op::add) return rewrite(term);
  Expr sum = make_int(0, term.type());
  for (const auto& [left, right] : products_in(term)) sum = sum + rewrite(left) * rewrite(right);
  return sum;
}

// The operation in a type that holds its operands and its result.
Expr Narrower::in_common_type(const Expr& expr) {
  const Scalar type = common_type(expr->operands, ranges_(is_data_integer(expr) ? expr : expr[0]));
  return apply(expr.op(), map_each(expr->operands,
                                   [&](const Expr& each) { return cast(type, narrowed(each)); }));
}

// A value of `type` that has the expression's low bits.
Expr Narrower::low_bits(const Expr& expr, Scalar type) {
  if (!is_modular(expr) || bits(type_for(expr)) < bits(type)) return cast(type, narrowed(expr));
  return modular_operation(expr, type);
}

Expr Narrower::modular_operation(const Expr& expr, Scalar type) {
  if (const auto found = low_bits_[type].find(expr); found != low_bits_[type].end())
    return found->second;
  Expr result = as_widening(expr, type);
  if (!result.defined()) {
    result = apply(expr.op(), map_each(expr->operands, [&](const Expr& operand) {
                     if (!is_data_integer(operand)) return rewrite(operand);
                     const Expr product = as_accumulated(expr, operand, type);
                     return product.defined() ? product : low_bits(operand, type);
                   }));
  }
  return low_bits_[type][expr] = result;
}

// The width of the widest value that modular operations start from, other than scalars.
int Narrower::operand_bits(const Expr& expr) {
  if (has_class(expr.op(), OpClass::leaf) || !is_data_integer(expr)) return min_bits;
  if (!is_modular(expr)) return bits(narrowed(expr).scalar());
  if (const auto found = operand_bits_.find(expr); found != operand_bits_.end())
    return found->second;
  int widest = min_bits;
  for (const Expr& operand : expr->operands) widest = std::max(widest, operand_bits(operand));
  return operand_bits_[expr] = widest;
}

// The type of narrowed(expr).
Scalar Narrower::type_for(const Expr& expr) {
  return is_modular(expr) ? narrowest_type(ranges_(expr), operand_bits(expr), expr.scalar())
                          : narrowed(expr).scalar();
}

// The narrowest type that holds the values and the range, and needs none of them truncated.
Scalar Narrower::common_type(const Exprs& values, ValueRange range) {
  int width = min_bits;
  for (const Expr& value : values) {
    range = hull(range, ranges_(value));
    width = std::max(width, bits(type_for(value)));
  }
  return narrowest_type(range, width, values[0].scalar());
}

}  // namespace stridegen::lower
