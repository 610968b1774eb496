// Folds float operations on constants, for untyped values and the elements of tables.
#include "te/check/constant.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "te/math_functions.h"
#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using tir::Op;

template <class Real>
std::optional<Real> result_in(Op op, const std::vector<long double>& operands) {
  const auto a = static_cast<Real>(operands.front());
  const auto b = static_cast<Real>(operands.back());
  if (is_math_function(op)) return static_cast<Real>(math_function(op).in_long_double(a, b));
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::neg: return -a;
    case Op::fma: return std::fma(a, static_cast<Real>(operands[1]), b);
    case Op::is_nan: return std::isnan(a);
    case Op::is_inf: return std::isinf(a);
    case Op::copy_sign: return std::copysign(a, b);
    case Op::min: return std::isnan(b) ? b : std::min(a, b);
    case Op::max: return std::isnan(b) ? b : std::max(a, b);
    case Op::abs: return std::abs(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::trunc: return std::trunc(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::rsqrt: return 1 / std::sqrt(a);
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return a < b;
    case Op::le: return a <= b;
    default: return std::nullopt;
  }
}

// Nothing for a NaN, whose bits a constant would not keep.
std::optional<double> float_with_bits(uint64_t bits, tir::Scalar type) {
  using tir::Scalar;
  const auto single = [](uint64_t word) {
    return std::bit_cast<float>(static_cast<uint32_t>(word));
  };
  double value = type == Scalar::f64 ? std::bit_cast<double>(bits)
                                     : single(type == Scalar::bf16 ? bits << 16 : bits);
  if (type == Scalar::f16) {
    const uint64_t size = (bits & 0x7FFF) << 13;
    value = (bits & 0x7C00) == 0x7C00 ? single(size | 0x7F800000) : single(size) * 0x1p112;
    if ((bits & 0x8000) != 0) value = -value;
  }
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

}  // namespace

std::optional<FloatResult> float_result(Op op, const std::vector<long double>& operands) {
  const auto wide = result_in<long double>(op, operands);
  if (!wide) return std::nullopt;
  // Rounding a wider result would round twice. A function's is still the better one.
  const bool is_arithmetic = op == Op::add || op == Op::sub || op == Op::mul || op == Op::div ||
                             op == Op::sqrt || op == Op::fma;
  return FloatResult{*wide, is_arithmetic ? result_in<double>(op, operands).value_or(0)
                                          : static_cast<double>(*wide)};
}

tir::Expr fold_floats(const tir::Expr& expr) {
  return rewrite_up(expr, [](const tir::Expr& node) {
    const auto is_real = [](const tir::Expr& each) {
      return each.op() == Op::constant && is_float(each.scalar());
    };
    if (node.op() == Op::bitcast && node[0].op() == Op::constant && is_integer(node[0].scalar())) {
      const auto value = float_with_bits(static_cast<uint64_t>(node[0]->integer), node.scalar());
      return value ? tir::make_float(*value, node.type()) : node;
    }
    if (node->operands.empty() || !std::ranges::all_of(node->operands, is_real)) return node;
    std::vector<long double> operands;
    for (const tir::Expr& operand : node->operands) operands.push_back(operand->real);
    const auto result = float_result(node.op(), operands);
    if (!result) return node;
    if (node.scalar() == tir::Scalar::boolean) return tir::make_bool(result->rounded != 0);
    const bool is_single_fma = node.op() == Op::fma && node.scalar() != tir::Scalar::f64;
    return tir::make_float(
        is_single_fma ? result_in<float>(Op::fma, operands).value_or(0) : result->rounded,
        node.type());
  });
}

}  // namespace stridegen::te
