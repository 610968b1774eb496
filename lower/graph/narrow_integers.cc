#include <algorithm>

#include "lower/graph/passes.h"

namespace stridegen::lower {
namespace {

constexpr int narrow_bits = 16;

struct Bounds {
  Wide low = 0;
  Wide high = 0;
};

Bounds bounds_of_type(Scalar type) { return {lowest(type), highest(type)}; }

Bounds spanning(std::initializer_list<Wide> values) { return {std::min(values), std::max(values)}; }

bool is_wide(const Expr& expr) {
  return is_integer(expr.scalar()) && expr.scalar() != Scalar::index &&
         bits(expr.scalar()) > narrow_bits;
}

// Of an operation on values that fit 16 bits; nothing for one that is not understood.
std::optional<Bounds> bounds_of(Op op, const Bounds& a, const Bounds& b) {
  const bool is_count = b.low == b.high && b.low >= 0 && b.low < narrow_bits;
  const auto divided = [&](Wide by) { return Bounds{floor_div(a.low, by), floor_div(a.high, by)}; };
  switch (op) {
    case Op::add: return Bounds{a.low + b.low, a.high + b.high};
    case Op::sub: return Bounds{a.low - b.high, a.high - b.low};
    case Op::mul: return spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Op::neg: return Bounds{-a.high, -a.low};
    case Op::abs: return Bounds{0, std::max(-a.low, a.high)};
    case Op::min: return Bounds{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return Bounds{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::select: return spanning({a.low, a.high, b.low, b.high});
    case Op::div:
      return b.low == b.high && b.low > 0 ? std::optional(divided(b.low)) : std::nullopt;
    case Op::shr: return is_count ? std::optional(divided(Wide{1} << b.low)) : std::nullopt;
    case Op::shl:
      return is_count ? std::optional(Bounds{a.low << b.low, a.high << b.low}) : std::nullopt;
    default: return std::nullopt;
  }
}

// The same value in `type`, if each step of it fits both that and its own type.
class Narrower {
 public:
  explicit Narrower(Scalar type) : type_(type) {}

  struct Narrow {
    Expr value;
    Bounds bounds;
  };

  std::optional<Narrow> operator()(const Expr& expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    const auto narrow = rebuilt(expr);
    const auto fits = [&](Scalar type) {
      return lowest(type) <= narrow->bounds.low && narrow->bounds.high <= highest(type);
    };
    return done_[expr] = narrow && fits(type_) && fits(expr.scalar()) ? narrow : std::nullopt;
  }

 private:
  std::optional<Narrow> rebuilt(const Expr& expr) {
    if (const auto value = as_integer(expr))
      return Narrow{make_int(*value, type_), {*value, *value}};
    if (expr.op() == Op::cast) {
      if (!is_integer(expr[0].scalar()) || bits(expr[0].scalar()) > narrow_bits) return {};
      return Narrow{cast(type_, expr[0]), bounds_of_type(expr[0].scalar())};
    }
    if (!has_class(expr.op(), OpClass::select, OpClass::arithmetic, OpClass::shift)) return {};
    Exprs operands;
    std::vector<Bounds> bounds;
    for (const Expr& operand : expr->operands) {
      if (operand.scalar() == Scalar::boolean) {
        operands.push_back(condition(operand));
        if (!operands.back().defined()) return {};
        continue;
      }
      const auto narrow = (*this)(operand);
      if (!narrow) return {};
      operands.push_back(narrow->value);
      bounds.push_back(narrow->bounds);
    }
    const auto own = bounds_of(expr.op(), bounds.front(), bounds.back());
    if (!own) return {};
    // The distance between two bytes is a byte.
    const Expr& first = operands[0];
    const auto is_byte = [](const Expr& e) {
      return e.op() == Op::cast && e[0].scalar() == Scalar::u8;
    };
    if (expr.op() == Op::abs && first.op() == Op::sub && is_byte(first[0]) && is_byte(first[1])) {
      const Expr& a = first[0][0];
      const Expr& b = first[1][0];
      return Narrow{cast(type_, max(a, b) - min(a, b)), *own};
    }
    return Narrow{apply(expr.op(), operands), *own};
  }

  // Undefined where it compares wide values that do not fit.
  Expr condition(const Expr& test) {
    if (!is_comparison(test.op()) || !is_wide(test[0])) return test;
    const auto a = (*this)(test[0]);
    const auto b = (*this)(test[1]);
    return a && b ? apply(test.op(), {a->value, b->value}) : Expr();
  }

  Scalar type_;
  ExprMap<std::optional<Narrow>> done_;
};

}  // namespace

StageGraph narrow_integers(StageGraph graph) {
  Narrower without_sign(Scalar::u16);
  Narrower with_sign(Scalar::i16);
  Rewriter rewriter([&](const Expr& expr, Rewriter& self) {
    // A subscript stays as the bounds were proved for it.
    if (expr.op() == Op::load || expr.scalar() == Scalar::index) return expr;
    Expr node = self.children(expr);
    if (node.op() != Op::cast || !is_integer(node.scalar()) || is_wide(node) || !is_wide(node[0]))
      return node;
    auto narrow = without_sign(node[0]);
    if (!narrow) narrow = with_sign(node[0]);
    return narrow ? cast(node.scalar(), narrow->value) : node;
  });
  for (Step& step : graph.steps) {
    if (auto* stage = std::get_if<Stage>(&step)) stage->value = rewriter(stage->value);
  }
  return graph;
}

}  // namespace stridegen::lower
