#include "lower/graph/patterns.h"

#include <algorithm>

namespace stridegen::lower {

Patterns::Patterns(const std::vector<Step>& steps) : found_(steps.size()) {
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto* stage = std::get_if<Stage>(&steps[step]);
    if (stage == nullptr) continue;
    for (const Expr& expr : expressions_of(*stage)) find(expr, found_[step]);
    definitions_.erase(stage->target->id);
    if (stage->kind == Stage::Kind::define)
      definitions_[stage->target->id] = of(step, stage->value);
  }
}

Pattern Patterns::find(const Expr& expr, ExprMap<Pattern>& found) {
  if (const auto known = found.find(expr); known != found.end()) return known->second;
  std::vector<uint64_t> parts;
  for (const Expr& operand : expr->operands) parts.push_back(find(operand, found).hash);
  const Op op = expr.op();
  if (op == Op::load) {
    const auto defined = definitions_.find(expr->buffer->id);
    return found[expr] = defined != definitions_.end()
                             ? defined->second
                             : Pattern{expr->buffer->handle->fingerprint.low, op};
  }
  if (!is_float(expr.scalar()) && !expr->reads_memory) return found[expr] = {};
  if (op == Op::reduce) parts = {parts[0], static_cast<uint64_t>(expr->reducer)};
  if (op == Op::mul) std::ranges::sort(parts);
  if (parts.empty()) return found[expr] = {expr->fingerprint.low, op};
  parts.insert(parts.end(), {static_cast<uint64_t>(op), static_cast<uint64_t>(expr.scalar())});
  return found[expr] = {hash_words(parts).low, op};
}

}  // namespace stridegen::lower
