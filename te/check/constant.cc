#include "te/check/constant.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using tir::Op;

std::optional<long double> result_of(const tir::Expr& node) {
  const long double a = node[0]->real;
  const long double b = node->operands.back()->real;
  switch (node.op()) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::fma:
      // A wider result would be rounded twice.
      if (node.scalar() == tir::Scalar::f64)
        return std::fma(node[0]->real, node[1]->real, node[2]->real);
      return std::fma(static_cast<float>(a), static_cast<float>(node[1]->real),
                      static_cast<float>(b));
    case Op::min: return std::isnan(b) ? b : std::min(a, b);
    case Op::max: return std::isnan(b) ? b : std::max(a, b);
    case Op::abs: return std::abs(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::rsqrt: return 1 / std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::pow: return std::pow(a, b);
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
    const auto result = result_of(node);
    if (!result) return node;
    return is_comparison(node.op()) ? tir::make_bool(*result != 0)
                                    : tir::make_float(*result, node.type());
  });
}

}  // namespace stridegen::te
