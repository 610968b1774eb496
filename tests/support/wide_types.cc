#include "tests/support/wide_types.h"

#include <stridegen/abi.h>

#include "tir/rewrite.h"

namespace stridegen::test {
namespace {

using tir::Scalar;

uint32_t features_of_type(Scalar type) {
  if (type == Scalar::f64) return SG_FEATURE_FLOAT64;
  return type == Scalar::i64 || type == Scalar::u64 ? SG_FEATURE_INT64 : 0;
}

uint32_t features_of(const tir::Expr& expr, bool is_subscript) {
  uint32_t features = 0;
  tir::walk(expr, [&](const tir::Expr& node) {
    const bool is_load = node.op() == tir::Op::load;
    const bool is_data = is_load
                             ? !node->buffer->constants.empty()
                             : node.op() == tir::Op::cast && node->reads_memory && !is_subscript;
    const bool gives_i64 = (node.op() == tir::Op::reduce) ||
                           (node.op() == tir::Op::cast && is_float(node[0].scalar()));
    if (node.scalar() != Scalar::i64 || is_data || gives_i64)
      features |= features_of_type(node.scalar());
    if (!is_load) return true;
    for (const tir::Expr& subscript : node->operands) features |= features_of(subscript, true);
    return false;
  });
  return features;
}

}  // namespace

uint32_t wide_features(const te::Kernel& kernel) {
  uint32_t features = 0;
  for (const te::Operand& param : kernel.params) {
    if (param.tensor) features |= features_of_type(param.tensor->buffer->element);
  }
  for (const te::Statement& statement : kernel.body) {
    if (const auto* define = std::get_if<te::Define>(&statement)) {
      features |= features_of(define->value, false) | features_of_type(define->value.scalar());
    } else if (const auto* update = std::get_if<te::Update>(&statement)) {
      features |= features_of(update->value, false);
      for (const tir::Expr& subscript : update->indices) features |= features_of(subscript, true);
    } else if (const auto* view = std::get_if<te::View>(&statement)) {
      features |= features_of_type(view->target->buffer->element);
    } else if (const auto* call = std::get_if<te::Call>(&statement)) {
      features |= wide_features(*call->callee);
    }
  }
  return features;
}

}  // namespace stridegen::test
