// Promotes f16 and bf16 arithmetic to f32, with excess precision between roundings.
//
// A store, a cast and a comparison round. So that equal expressions have equal values, an
// expression that is rounded in one place is rounded everywhere: `x / 3 - max(x / 3)` is then never
// positive.
#include <algorithm>
#include <set>

#include "lower/graph/passes.h"
#include "lower/graph/patterns.h"

namespace stridegen::lower {
namespace {

bool is_argmax_or_argmin(const Expr& expr) {
  return expr.op() == Op::reduce && gives_index(expr->reducer);
}

// Whether the result is one of the operands, up to its sign. Then rounding the operands and
// rounding the result are the same.
bool picks_an_operand(const Expr& expr) {
  const Op op = expr.op();
  if (op == Op::reduce) return expr->reducer == Reducer::max || expr->reducer == Reducer::min;
  return op == Op::select || op == Op::min || op == Op::max || op == Op::neg || op == Op::abs;
}

bool rounds_operands(const Expr& expr) {
  return is_comparison(expr.op()) || is_argmax_or_argmin(expr) || expr.op() == Op::bitcast ||
         (expr.op() == Op::cast && expr.scalar() == expr[0].scalar());
}

// The patterns (see patterns.h) of all expressions that are rounded somewhere in the kernel.
std::set<uint64_t> rounded_patterns(const std::vector<Step>& steps, const Patterns& patterns) {
  std::set<uint64_t> rounded;
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto* stage = std::get_if<Stage>(&steps[step]);
    if (stage == nullptr) continue;
    const auto mark = [&](const Expr& value) {
      walk(value, [&](const Expr& part) {
        if (!is_half(part.scalar())) return false;
        rounded.insert(patterns.of(step, part).hash);
        return picks_an_operand(part);
      });
    };
    mark(stage->value);
    for (const Expr& expr : expressions_of(*stage)) {
      walk(expr, [&](const Expr& node) {
        if (rounds_operands(node)) std::ranges::for_each(node->operands, mark);
        return true;
      });
    }
  }
  return rounded;
}

// Two mutually recursive rewrites. `wide` gives a half's value as an f32, and `same_type` gives any
// expression in its own type, with the arithmetic inside it promoted.
class HalfWidener {
 public:
  using Test = std::function<bool(const Expr&)>;

  // Loads of `scan`, if there is one, read `carry` instead.
  explicit HalfWidener(Test is_rounded, Buffer scan = nullptr, Buffer carry = nullptr)
      : is_rounded_(std::move(is_rounded)), scan_(std::move(scan)), carry_(std::move(carry)) {}

  Expr same_type(const Expr& expr) { return same_type_(expr); }
  Expr wide(const Expr& expr) { return wide_(expr); }

 private:
  [[nodiscard]] bool is_carried(const Expr& expr) const {
    return scan_ && std::ranges::any_of(find_all(expr, Op::load),
                                        [&](const Expr& each) { return each->buffer == scan_; });
  }

  // Whether the value is a half already, so that rounding it would change nothing.
  [[nodiscard]] bool is_exact(const Expr& expr) const {
    const Op op = expr.op();
    return (op == Op::load && expr->buffer != scan_) || op == Op::bitcast || op == Op::cast;
  }

  Expr operand_of(const Expr& parent, const Expr& operand) {
    if (!is_half(operand.scalar())) return same_type_(operand);
    const bool is_left_to_parent = picks_an_operand(parent) && is_rounded_(parent);
    const bool rounds = rounds_operands(parent) ||
                        (is_rounded_(operand) && !is_left_to_parent && !is_carried(operand));
    return rounds && operand.op() != Op::constant ? cast(Scalar::f32, same_type_(operand))
                                                  : wide_(operand);
  }

  Expr over_wide_operands(const Expr& expr) {
    const Exprs operands =
        map_each(expr->operands, [&](const Expr& each) { return operand_of(expr, each); });
    if (expr.op() == Op::load)
      return load(carry_, {operands.begin(), operands.end() - 1}, operands.back());
    if (expr.op() != Op::reduce) return with_operands(expr, operands);
    Ranges ranges = ranges_of(expr);
    for (Range& range : ranges) range.extent = same_type_(range.extent);
    return reduce(expr->reducer, ranges, operands[0]);
  }

  Rewriter wide_{[this](const Expr& expr, Rewriter&) {
    if (expr.op() == Op::constant) return make_float(expr->real, Scalar::f32);
    return is_exact(expr) ? cast(Scalar::f32, same_type_(expr)) : over_wide_operands(expr);
  }};

  Rewriter same_type_{[this](const Expr& expr, Rewriter& self) {
    const Op op = expr.op();
    if (op == Op::cast && expr[0].scalar() == expr.scalar()) return self(expr[0]);
    if (op == Op::select) return self.children(expr);
    if (is_half(expr.scalar()) && !is_exact(expr)) return cast(expr.scalar(), wide_(expr));
    return op == Op::bitcast || op == Op::load ? self.children(expr) : over_wide_operands(expr);
  }};

  Test is_rounded_;
  Buffer scan_;
  Buffer carry_;
};

// The scan runs in an f32 tensor, and a second stage rounds that into the scan's own.
void add_carrying_scan(const Stage& scan, const HalfWidener::Test& is_rounded, StageGraph& graph) {
  const Buffer carry = make_buffer({.name = scan.name + "_carry",
                                    .element = Scalar::f32,
                                    .shape = scan.target->shape,
                                    .align_bytes = cache_line});
  graph.temporaries.push_back(carry);
  HalfWidener widener(is_rounded, scan.target, carry);
  Stage wide = scan;
  wide.target = carry;
  wide.value = widener.wide(scan.value);
  wide.is_temporary = true;
  wide.is_materialized = false;
  graph.steps.emplace_back(wide);

  Stage rounding = {.name = scan.name + "_rounded",
                    .kind = scan.is_materialized ? Stage::Kind::assign : Stage::Kind::define,
                    .target = scan.target,
                    .axes = fresh_ranges(scan.axes),
                    .condition = scan.condition,
                    .is_temporary = scan.is_temporary,
                    .is_materialized = scan.is_materialized,
                    .span = scan.span};
  const Exprs axes = variables_of(rounding.axes);
  // A materialised tensor may have a layout, whose padding the scan does not write.
  rounding.indices = scan.is_materialized
                         ? substitute(scan.indices, pair_up(variables_of(scan.axes), axes))
                         : axes;
  rounding.value = cast(scan.target->element, load(carry, rounding.indices));
  graph.steps.emplace_back(rounding);
}

}  // namespace

StageGraph widen_halves(StageGraph graph) {
  HalfWidener at_entry([](const Expr&) { return false; });
  const auto widen = [&](const Expr& expr) { return at_entry.same_type(expr); };
  for (Stmt& stmt : graph.contract) stmt = map_exprs(stmt, widen);

  const std::vector<Step> steps = std::exchange(graph.steps, {});
  const Patterns patterns(steps);
  const std::set<uint64_t> rounded = rounded_patterns(steps, patterns);
  for (size_t step = 0; step < steps.size(); ++step) {
    const auto* stage = std::get_if<Stage>(&steps[step]);
    const auto is_rounded = [&](const Expr& expr) {
      return rounded.contains(patterns.of(step, expr).hash);
    };
    if (stage == nullptr) {
      graph.steps.emplace_back(map_exprs(std::get<Stmt>(steps[step]), widen));
    } else if (stage->reads_itself() && is_half(stage->target->element)) {
      add_carrying_scan(*stage, is_rounded, graph);
    } else {
      HalfWidener widener(is_rounded);
      graph.steps.emplace_back(
          map_expressions(*stage, [&](const Expr& expr) { return widener.same_type(expr); }));
    }
  }
  return graph;
}

}  // namespace stridegen::lower
