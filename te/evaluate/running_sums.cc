#include "te/evaluate/running_sums.h"

#include <algorithm>

namespace stridegen::te::reference {

using tir::Op;

std::optional<Estimate> RunningSums::define(const Estimate& element, const tir::Expr& value) {
  Parts parts;
  if (!collect(value, parts)) return std::nullopt;
  Accumulator sum =
      parts.earlier != nullptr
          ? *parts.earlier
          : Accumulator(tir::Reducer::sum, compute_type(scan_->element), frame_.device());
  for (const Estimate& term : parts.terms) sum.add(term);
  return sums_.emplace(&element, sum).first->second.result();
}

bool RunningSums::collect(const tir::Expr& expr, Parts& parts) {
  if (!reads_scan(expr)) {
    parts.terms.push_back(perhaps_rounded(frame_.evaluate_unrounded(expr), expr.scalar()));
    return true;
  }
  if (expr.op() == Op::add) return collect(expr[0], parts) && collect(expr[1], parts);
  if (expr.op() == Op::select && !reads_scan(expr[0])) {
    const Estimate condition = frame_.evaluate(expr[0]);
    return condition.is_known() && collect(expr[condition.bits != 0 ? 1 : 2], parts);
  }
  if (expr.op() != Op::load || expr->buffer != scan_ || parts.earlier != nullptr) return false;
  const auto found = sums_.find(&frame_.array(scan_).at(frame_.integers(tir::indices_of(expr))));
  if (found != sums_.end()) parts.earlier = &found->second;
  return parts.earlier != nullptr;
}

bool RunningSums::reads_scan(const tir::Expr& expr) {
  const auto [entry, is_new] = reads_scan_.try_emplace(expr);
  if (is_new) {
    entry->second = std::ranges::any_of(tir::find_all(expr, Op::load), [&](const tir::Expr& each) {
      return each->buffer == scan_;
    });
  }
  return entry->second;
}

}  // namespace stridegen::te::reference
