#include "lower/index_width.h"

#include <algorithm>

#include "tir/arith/interval.h"

namespace stridegen::lower {
namespace {

class IndexSizer {
 public:
  IndexSizer(const Stmt& body, bool is_all_wide)
      : is_all_wide_(is_all_wide), free_(free_variables(body)) {
    result_.body = sized(body);
    // The bounds are floats, which cannot overflow.
    Expr largest = number(0);
    for (const Expr& bound : bounds_) largest = select(lt(largest, bound), bound, largest);
    result_.is_safe = bounds_.empty() ? make_bool(true) : lt(largest, number(INT32_MAX));
  }

  [[nodiscard]] const SizedBody& result() const { return result_; }

 private:
  static Expr number(Wide value) { return make_int(value < 0 ? -value : value, Scalar::f64); }
  static Expr larger(const Expr& a, const Expr& b) { return select(lt(a, b), b, a); }

  // An upper bound on an index's absolute value, as an f64 that the host can compute. Undefined
  // where the index needs 64 bits. Each bound is also recorded for `is_safe`.
  Expr magnitude(const Expr& expr) {
    if (const auto found = magnitudes_.find(expr); found != magnitudes_.end()) return found->second;
    Expr bound = is_all_wide_ ? Expr() : computed_magnitude(expr);
    if (bound.defined() && bound.op() != Op::constant && !is_among(bound, bounds_)) {
      // A sum is at least as large as its terms, so those need no test of their own.
      if (bound.op() == Op::add)
        std::erase_if(bounds_, [&](const Expr& e) { return is_among(e, bound->operands); });
      bounds_.push_back(bound);
    }
    return magnitudes_[expr] = bound;
  }

  Expr computed_magnitude(const Expr& expr) {
    const Op op = expr.op();
    if (op == Op::variable) return abs(cast(Scalar::f64, expr));
    if (op == Op::constant || op == Op::cast) {
      const ValueRange range = value_range(expr);
      const Wide max_value = std::max(-range.low, range.high);
      return max_value < (op == Op::cast ? 1 << 20 : 1 << 30) ? number(max_value) : Expr();
    }
    Exprs parts;
    for (const Expr& operand : expr->operands) {
      if (operand.scalar() != Scalar::index) continue;
      parts.push_back(magnitude(operand));
      if (!parts.back().defined()) return {};
    }
    switch (op) {
      case Op::add:
      case Op::sub: return parts[0] + parts[1];
      case Op::ramp: return parts[0] + number(expr.lanes());
      case Op::mul: return parts[0] * parts[1];
      case Op::mod:
      case Op::remainder: return parts[1];
      case Op::div:
      case Op::quotient: {
        const bool is_known =
            std::ranges::all_of(find_all(expr[1], Op::variable),
                                [&](const Var& var) { return is_among(var, free_); }) &&
            !expr[1]->reads_memory;
        return is_known ? parts[0] / larger(abs(cast(Scalar::f64, expr[1])), number(1)) + number(1)
                        : parts[0];
      }
      case Op::neg:
      case Op::abs:
      case Op::min:
      case Op::max:
      case Op::select:
      case Op::shuffle:
      case Op::broadcast: return larger(parts.front(), parts.back());
      default: return {};  // unknown, so the shader with 64-bit indices is used
    }
  }

  Expr wide(const Expr& expr) { return wide_(expr); }

  // An index expression, computed in i64.
  Expr widened(const Expr& expr) {
    if (expr.op() == Op::variable && is_among(expr, free_)) {
      Var copy = make_var(expr->name, Scalar::i64);
      result_.lets.emplace_back(Let{copy, cast(Scalar::i64, expr)});
      return copy;
    }
    if (expr.op() == Op::variable)
      return cast(Scalar::i64, renamed_.contains(expr) ? renamed_.at(expr) : expr);
    if (expr.op() == Op::constant) return cast(Scalar::i64, expr);
    if (expr.op() == Op::cast) return cast(Scalar::i64, any_(expr[0]));
    return with_wide_operands(expr);
  }

  Expr with_wide_operands(const Expr& expr) {
    return map_children(expr, [&](const Expr& operand) {
      return operand.scalar() == Scalar::index ? wide(operand) : any_(operand);
    });
  }

  // Any expression, with those indices in it widened that have no bound.
  Expr sized(const Expr& expr) {
    if (expr.scalar() == Scalar::index) {
      return magnitude(expr).defined() ? map_children(expr, std::ref(any_)) : wide(expr);
    }
    const bool compares_wide = is_comparison(expr.op()) && expr[0].scalar() == Scalar::index &&
                               !(magnitude(expr[0]).defined() && magnitude(expr[1]).defined());
    // A scalar that the kernel uses as a 64-bit value, such as a seed, gets a 64-bit copy.
    // Otherwise a large value of it would force every index to 64 bits.
    const bool is_own_i64 =
        expr.op() == Op::cast && is_among(expr[0], free_) && bits(expr.scalar()) == 64;
    return compares_wide || is_own_i64 ? with_wide_operands(expr)
                                       : map_children(expr, std::ref(any_));
  }

  Stmt sized(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>(); let != nullptr && let->var.scalar() == Scalar::index) {
      const Expr bound = magnitude(let->value);
      magnitudes_[let->var] = bound;
      if (bound.defined()) return Let{let->var, any_(let->value)};
      const Expr value = wide(let->value);
      return Let{renamed_[let->var] = make_var(let->var->name, Scalar::i64), value};
    }
    const auto* nest = stmt.as<For>();
    if (nest == nullptr) {
      return map_children(map_own_exprs(stmt, std::ref(any_)),
                          [&](const Stmt& child) { return sized(child); });
    }
    Expr bound = magnitude(nest->end);
    if (bound.defined() && nest->end.op() == Op::min) {
      const Exprs sides = {magnitude(nest->end[0]), magnitude(nest->end[1])};
      bound = select(lt(sides[0], sides[1]), sides[0], sides[1]);
    }
    // Two loops may share a variable, so each gets a fresh one with a bound of its own.
    const Var own = make_var(nest->var->name);
    const Stmt body = substitute(nest->body, {{nest->var, own}});
    magnitudes_[own] = bound;
    if (bound.defined())
      return For{own, any_(nest->begin), any_(nest->end), nest->kind, sized(body)};
    const Var counter = renamed_[own] = make_var(own->name, Scalar::i64);
    return For{counter, wide(nest->begin), wide(nest->end), nest->kind, sized(body)};
  }

  bool is_all_wide_;
  std::vector<Var> free_;
  SizedBody result_;
  Substitution magnitudes_;
  Substitution renamed_;
  Exprs bounds_;
  Rewriter any_{[this](const Expr& expr, Rewriter&) { return sized(expr); }};
  Rewriter wide_{[this](const Expr& expr, Rewriter&) { return widened(expr); }};
};

}  // namespace

SizedBody with_32_bit_indices(const Stmt& body) { return IndexSizer(body, false).result(); }
SizedBody with_64_bit_indices(const Stmt& body) { return IndexSizer(body, true).result(); }

}  // namespace stridegen::lower
