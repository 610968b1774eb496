#include "lower/shaders/index_width.h"

#include <algorithm>

#include "lower/legalize/passes.h"
#include "tir/arith/interval.h"

namespace stridegen::lower {
namespace {

// Makes index arithmetic of the language's i64 arithmetic on indices and narrower integers, such as
// `i ^ 1` or `f32(i * j)`.
Stmt with_i64_as_indices(const Stmt& body) {
  const auto as_index = [](const Expr& value) -> Expr {
    if (value.type() != Scalar::i64) return value.scalar() == Scalar::boolean ? value : Expr();
    if (value.op() == Op::constant) return cast(Scalar::index, value);
    if (value.op() != Op::cast || is_float(value[0].scalar())) return {};
    return value[0].scalar() == Scalar::index || bits(value[0].scalar()) <= 32
               ? cast(Scalar::index, value[0])
               : Expr();
  };
  const auto rewritten = [&](const Expr& node) {
    const Op op = node.op();
    const auto is_i64 = [](const Expr& each) { return each.type() == Scalar::i64; };
    if (has_class(op, OpClass::bit_count)) {
      const Expr index = as_index(node[0]);
      if (!index.defined()) return node;
      const Expr high = cast(Scalar::u32, apply(Op::shr, {index, 32}));
      return cast(Scalar::i64, count_bits_of_words(op, high, cast(Scalar::u32, index)));
    }
    const bool is_arithmetic =
        has_class(op, OpClass::arithmetic, OpClass::bitwise, OpClass::shift, OpClass::comparison) ||
        op == Op::select;
    if ((!is_arithmetic && op != Op::cast) || std::ranges::none_of(node->operands, is_i64))
      return node;
    const Exprs operands = map_each(node->operands, as_index);
    if (!std::ranges::all_of(operands, &Expr::defined)) return node;
    return cast(node.scalar(), op == Op::cast ? operands[0] : apply(op, operands));
  };
  return map_exprs(body, [&](const Expr& expr) { return rewrite_up(expr, rewritten); });
}

class IndexSizer {
 public:
  IndexSizer(const Stmt& body, bool is_all_wide, bool wraps_subscripts)
      : is_all_wide_(is_all_wide),
        wraps_subscripts_(wraps_subscripts),
        free_(free_variables(body)) {
    result_.body = sized(body);
    // The bounds are floats, which cannot overflow.
    Expr largest = number(0);
    for (const Expr& bound : bounds_) largest = select(lt(largest, bound), bound, largest);
    result_.is_safe = bounds_.empty() ? make_bool(true) : lt(largest, number(INT32_MAX));
  }

  [[nodiscard]] const SizedBody& result() const { return result_; }

 private:
  static Expr number(Wide value) { return make_int(value < 0 ? -value : value, Scalar::f64); }
  // Stands for the bound of a value that comes from an i32 of data. It fits in 32 bits, but a sum
  // with it may not.
  static Expr any_i32() { return make_float(-1, Scalar::f64); }
  static Expr larger(const Expr& a, const Expr& b) {
    return a == any_i32() || b == any_i32() ? any_i32() : select(lt(a, b), b, a);
  }

  void require_small(const Expr& bound) {
    if (bound.op() == Op::constant && bound->real < INT32_MAX) return;
    if (is_among(bound, bounds_)) return;
    // A sum is at least as large as its terms, so those need no test of their own.
    if (bound.op() == Op::add)
      std::erase_if(bounds_, [&](const Expr& e) { return is_among(e, bound->operands); });
    bounds_.push_back(bound);
  }

  [[nodiscard]] bool is_host_value(const Expr& expr) const {
    return !expr->reads_memory &&
           std::ranges::all_of(find_all(expr, Op::variable),
                               [&](const Var& var) { return is_among(var, free_); });
  }

  // An upper bound on an index's absolute value, as an f64 that the host can compute. Undefined
  // where the index needs 64 bits. Each bound is also recorded for `is_safe`.
  Expr magnitude(const Expr& expr) {
    if (const auto found = magnitudes_.find(expr); found != magnitudes_.end()) return found->second;
    Expr bound = is_all_wide_ ? Expr() : computed_magnitude(expr);
    if (bound.defined()) require_small(bound);
    return magnitudes_[expr] = bound;
  }

  Expr computed_magnitude(const Expr& expr) {
    const Op op = expr.op();
    if (op == Op::variable) return abs(cast(Scalar::f64, expr));
    if (op == Op::constant || op == Op::cast) {
      const ValueRange range = value_range(expr);
      const Wide max_value = std::max(-range.low, range.high);
      if (max_value < (op == Op::cast ? 1 << 20 : 1 << 30)) return number(max_value);
      return range.fits(Scalar::i32) ? any_i32() : Expr();
    }
    Exprs parts;
    for (const Expr& operand : expr->operands) {
      if (operand.scalar() != Scalar::index) continue;
      parts.push_back(magnitude(operand));
      if (!parts.back().defined()) return {};
    }
    if (is_among(any_i32(), parts)) return magnitude_of_data(expr, parts);
    switch (op) {
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor: return number(2) * larger(parts[0], parts[1]) + number(1);
      case Op::bit_not: return parts[0] + number(1);
      case Op::shr: return parts[0];
      case Op::shl:
        if (!is_host_value(expr[1])) return {};
        return parts[0] * cast(Scalar::f64, apply(Op::shl, {1, clamp(expr[1], 0, 32)}));
      case Op::add:
      case Op::sub: return parts[0] + parts[1];
      case Op::ramp: return parts[0] + number(expr.lanes());
      case Op::mul: return parts[0] * parts[1];
      case Op::mod:
      case Op::remainder: return parts[1];
      case Op::div:
      case Op::quotient:
        return is_host_value(expr[1])
                   ? parts[0] / larger(abs(cast(Scalar::f64, expr[1])), number(1)) + number(1)
                   : parts[0];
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

  // The same where an operand may be any i32.
  Expr magnitude_of_data(const Expr& expr, const Exprs& parts) {
    const Op op = expr.op();
    if (op == Op::min || op == Op::max) {
      const size_t data = parts[0] == any_i32() ? 0 : 1;
      if (expr[data].op() != (op == Op::min ? Op::max : Op::min)) return any_i32();
      // A clamp lies between its bounds.
      const Expr bound = magnitude(expr[data][magnitude(expr[data][0]) == any_i32() ? 1 : 0]);
      return larger(bound, parts[1 - data]);
    }
    if (op == Op::select) return any_i32();
    if (op == Op::shr) return parts[0];
    const bool divides = op == Op::div || op == Op::quotient;
    if ((!divides && op != Op::mod && op != Op::remainder) || as_integer(expr[1]).value_or(0) < 1)
      return {};
    return divides ? any_i32() : parts[1];
  }

  // The low 32 bits of an index or an i64, as an i32. Those of a sum or a product follow from its
  // operands' low bits.
  Expr low_bits(const Expr& expr) {
    const Op op = expr.op();
    const bool is_long = expr.scalar() == Scalar::index || expr.scalar() == Scalar::i64;
    if (is_long && op == Op::cast && !is_float(expr[0].scalar())) return low_(expr[0]);
    if (is_long && op == Op::select) return select(any_(expr[0]), low_(expr[1]), low_(expr[2]));
    if (is_long && (op == Op::add || op == Op::sub || op == Op::mul || op == Op::neg ||
                    has_class(op, OpClass::bitwise)))
      return apply(op, map_each(expr->operands, std::ref(low_)));
    return cast(Scalar::i32,
                op == Op::constant || (is_long && is_among(expr, free_)) ? expr : any_(expr));
  }

  // A subscript that is used lies in its buffer. So if the buffer is small, 32 bits are enough,
  // however large the data is that the subscript is computed from.
  Exprs subscripts(const Buffer& buffer, const Exprs& indices) {
    if (is_all_wide_ || indices.size() != 1 || buffer->scope == Scope::texture ||
        (!wraps_subscripts_ && magnitude(indices[0]).defined()))
      return map_each(indices, std::ref(any_));
    if (buffer->scope == Scope::global) {
      const Buffer& whole = buffer->unflattened;
      const auto size = [](const Expr& each) { return abs(cast(Scalar::f64, each)); };
      Expr end = size(whole->elem_offset) + number(1);
      for (size_t axis = 0; axis < whole->rank(); ++axis)
        end = end + size(whole->shape[axis] - 1) * size(whole->strides[axis]);
      require_small(
          store_halves_as_bits(Let{make_var("end", Scalar::f64), end}, {}).as<Let>()->value);
    }
    const Expr& index = indices[0];
    if (index.op() == Op::ramp)
      return {ramp(cast(Scalar::index, low_(index[0])), 1, index.lanes())};
    return {cast(Scalar::index, low_(index))};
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
    const Op op = expr.op();
    if (expr.scalar() == Scalar::index) {
      if (!magnitude(expr).defined()) return wide(expr);
      if (op != Op::shl && op != Op::shr) return map_children(expr, std::ref(any_));
      const Expr count = cast(Scalar::i32, clamp(any_(expr[1]), -1, 32));
      return cast(Scalar::index, apply(op, {low_(expr[0]), count}));
    }
    if (op == Op::load)
      return load(expr->buffer, subscripts(expr->buffer, indices_of(expr)),
                  any_(predicate_of(expr)));
    const bool truncates = op == Op::cast && is_integer(expr.scalar()) &&
                           bits(expr.scalar()) <= 32 && expr[0].type() == Scalar::index;
    if (truncates && !is_all_wide_ && !magnitude(expr[0]).defined())
      return cast(expr.scalar(), low_(expr[0]));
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
    if (const auto* store = stmt.as<Store>())
      return Store{store->buffer, subscripts(store->buffer, store->indices), any_(store->value),
                   any_(store->predicate), store->mode};
    const auto* nest = stmt.as<For>();
    if (nest == nullptr) {
      return map_children(map_own_exprs(stmt, std::ref(any_)),
                          [&](const Stmt& child) { return sized(child); });
    }
    Expr bound = magnitude(nest->end);
    if (bound.defined() && nest->end.op() == Op::min) {
      Exprs sides = {magnitude(nest->end[0]), magnitude(nest->end[1])};
      std::erase(sides, any_i32());
      if (!sides.empty()) bound = select(lt(sides[0], sides.back()), sides[0], sides.back());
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
  bool wraps_subscripts_;
  std::vector<Var> free_;
  SizedBody result_;
  Substitution magnitudes_;
  Substitution renamed_;
  Exprs bounds_;
  Rewriter any_{[this](const Expr& expr, Rewriter&) { return sized(expr); }};
  Rewriter low_{[this](const Expr& expr, Rewriter&) { return low_bits(expr); }};
  Rewriter wide_{[this](const Expr& expr, Rewriter&) { return widened(expr); }};
};

}  // namespace

SizedBody with_32_bit_indices(const Stmt& body, bool is_portable) {
  return IndexSizer(is_portable ? with_i64_as_indices(body) : body, false, is_portable).result();
}
SizedBody with_64_bit_indices(const Stmt& body) { return IndexSizer(body, true, false).result(); }

}  // namespace stridegen::lower
