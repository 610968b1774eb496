// Sign analysis for the arguments of exp.
#include <algorithm>

#include "lower/graph/passes.h"

namespace stridegen::lower {
namespace {

constexpr int max_depth = 6;  // of the expressions that are analysed

// 1 or -1 where an expression's form decides its sign, and otherwise 0. NaN and zero count as
// either.
int sign_of(const Expr& value, int depth = 0);

// Leaves in `odd` the factors of a product that occur an odd number of times, and returns the sign
// of the rest.
int cancel_squares(const Expr& value, Exprs& odd, int depth) {
  if (depth <= max_depth && value.op() == Op::neg) return -cancel_squares(value[0], odd, depth + 1);
  if (depth <= max_depth && value.op() == Op::mul) {
    const int first = cancel_squares(value[0], odd, depth + 1);
    return first * cancel_squares(value[1], odd, depth + 1);
  }
  if (std::erase(odd, value) == 0) odd.push_back(value);
  return 1;
}

int sign_of_product(const Expr& product, int depth) {
  Exprs odd;
  int sign = cancel_squares(product, odd, depth);
  for (const Expr& factor : odd) sign *= sign_of(factor, depth + 1);
  return sign;
}

int sign_of(const Expr& value, int depth) {
  if (depth > max_depth) return 0;
  const auto operand = [&](size_t i) { return sign_of(value[i], depth + 1); };
  const auto common = [](int a, int b) { return a == b ? a : 0; };
  switch (value.op()) {
    case Op::constant: return value->real < 0 ? -1 : 1;
    case Op::abs: return 1;
    case Op::neg:
    case Op::mul: return sign_of_product(value, depth);
    case Op::add: return common(operand(0), operand(1));
    case Op::fma:
    case Op::mul_add: return common(sign_of_product(value[0] * value[1], depth), operand(2));
    // A divisor that may be zero could be a zero of the other sign.
    case Op::div:
      return value[1].op() == Op::constant && value[1]->real != 0 ? operand(0) * operand(1) : 0;
    case Op::min:
    case Op::max: {
      const int winner = value.op() == Op::max ? 1 : -1;
      const auto wins = [&](size_t i) {
        return operand(i) == winner || (value[i].op() == Op::constant && value[i]->real == 0);
      };
      return wins(0) || wins(1) ? winner : 0;
    }
    default: return 0;
  }
}

class Marker {
 public:
  explicit Marker(const Facts& facts) : facts_(facts) {}

  void visit(Step& step) {
    // Forget each maximum whose inputs or result this step overwrites.
    std::erase_if(maxima_, [&](const Stage& each) {
      return std::ranges::any_of(accesses_of(each),
                                 [&](const Expr& access) { return writes(step, access->buffer); });
    });
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr) return;
    stage->value = marked(stage->value, stage->axes);
    if (stage->kind == Stage::Kind::define && stage->value.op() == Op::reduce &&
        stage->value->reducer == Reducer::max && !reads(step, stage->target)) {
      maxima_.push_back(*stage);
    }
  }

 private:
  // `loops` are those around the expression. A reduction's own loops count only inside its term.
  [[nodiscard]] Expr marked(const Expr& value, const Ranges& loops) const {
    return Rewriter([&](const Expr& expr, Rewriter& self) {
      if (expr.op() == Op::reduce) {
        const Ranges own = ranges_of(expr);
        Ranges inside = loops;
        inside.insert(inside.end(), own.begin(), own.end());
        return reduce(expr->reducer, own, marked(expr[0], inside));
      }
      const Expr node = self.children(expr);
      const bool is_marked = node.op() == Op::exp && node.scalar() == Scalar::f32 &&
                             (sign_of(node[0]) < 0 || is_term_minus_maximum(node[0], loops));
      return is_marked ? apply(Op::exp_nonpositive, {node[0]}) : node;
    })(value);
  }

  // Whether the value is `t - M[...]`, where M is a stored maximum and t is one of its terms.
  [[nodiscard]] bool is_term_minus_maximum(const Expr& value, const Ranges& loops) const {
    if (value.op() != Op::sub || value[1].op() != Op::load) return false;
    const auto source = std::ranges::find(maxima_, value[1]->buffer, &Stage::target);
    if (source == maxima_.end()) return false;
    const Expr maximum =
        substitute(source->value, pair_up(variables_of(source->axes), indices_of(value[1])));
    return is_a_term(value[0], maximum[0], ranges_of(maximum), loops, facts_.with(loops));
  }

  // Whether substituting some of `loops` for the reduction's `open` variables turns `term` into
  // `value`, with each such loop inside the range that it stands for.
  static bool is_a_term(const Expr& value, const Expr& term, const Ranges& open,
                        const Ranges& loops, const Facts& facts) {
    constexpr size_t max_ranges = 3;
    if (open.empty()) return value == term;
    return open.size() <= max_ranges && std::ranges::any_of(loops, [&](const Range& loop) {
             if (!contains(value, loop.var) || !facts.proves(lt(loop.var, open[0].extent)))
               return false;
             const Substitution substituted = {{open[0].var, loop.var}};
             Ranges rest(open.begin() + 1, open.end());
             for (Range& range : rest) range.extent = substitute(range.extent, substituted);
             return is_a_term(value, substitute(term, substituted), rest, loops, facts);
           });
  }

  const Facts& facts_;
  std::vector<Stage> maxima_;  // the earlier stages that are max reductions
};

}  // namespace

StageGraph mark_nonpositive_exponents(StageGraph graph) {
  Marker marker(graph.facts);
  for (Step& step : graph.steps) marker.visit(step);
  return graph;
}

}  // namespace stridegen::lower
