#include "te/check/constant.h"

#include <algorithm>
#include <cmath>

#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using tir::Op;

std::optional<long double> result_of(Op op, long double a, long double b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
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

}  // namespace

tir::Expr fold_floats(const tir::Expr& expr) {
  return rewrite_up(expr, [](const tir::Expr& node) {
    const auto is_real = [](const tir::Expr& each) {
      return each.op() == Op::constant && is_float(each.scalar());
    };
    if (node->operands.empty() || !std::ranges::all_of(node->operands, is_real)) return node;
    const auto result = result_of(node.op(), node[0]->real, node->operands.back()->real);
    if (!result) return node;
    return is_comparison(node.op()) ? tir::make_bool(*result != 0)
                                    : tir::make_float(*result, node.type());
  });
}

}  // namespace stridegen::te
