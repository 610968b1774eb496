#include "te/check/warnings.h"

#include <algorithm>
#include <numeric>

#include "tir/arith/interval.h"
#include "tir/rewrite.h"

namespace stridegen::te {
namespace {

using namespace tir;

// Range analysis takes time in proportion to the expression, so a deeper one goes without.
constexpr int max_depth = 200;

bool is_narrow(Scalar type) { return is_integer(type) && bits(type) <= 16; }

RangeAnalysis analysis_with(const TensorRanges& ranges) {
  return RangeAnalysis([&ranges](const Expr& expr) -> std::optional<ValueRange> {
    if (expr.op() != Op::load) return std::nullopt;
    if (const auto found = ranges.find(expr->buffer->id); found != ranges.end())
      return found->second;
    const Interval table = expr->buffer->scope == Scope::table ? table_range(expr) : Interval();
    if (!table.low.defined()) return std::nullopt;
    return ValueRange{table.low->integer, table.high->integer};
  });
}

// Writes out the short sums, since each of a filter's taps has a weight of its own.
Expr with_taps_listed(const Expr& expr) {
  constexpr Wide max_taps = 64;
  return Rewriter([](const Expr& node, Rewriter& self) {
    if (!node->has_reduction) return node;
    if (node.op() != Op::reduce) return self.children(node);
    Exprs terms = {node[0]};
    for (const auto& [var, extent] : ranges_of(node)) {
      const Wide count = as_integer(extent).value_or(0);
      if (node->reducer != Reducer::sum || count < 1 || count * std::ssize(terms) > max_taps)
        return node;
      for (const Expr& term : std::exchange(terms, {})) {
        for (Wide tap = 0; tap < count; ++tap)
          terms.push_back(substitute(term, {{var, make_int(tap, var.type())}}));
      }
    }
    return std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
  })(expr);
}

// Range analysis gives a value that may have wrapped the whole range of its type.
bool may_have_wrapped(const Expr& expr, const TensorRanges& ranges) {
  if (expr->depth > max_depth) return false;
  const ValueRange range = analysis_with(ranges)(with_taps_listed(expr));
  return range.low == lowest(expr.scalar()) && range.high == highest(expr.scalar());
}

// As in max(a, b) - min(a, b), which interval arithmetic cannot tell from any other difference.
bool is_ordered_difference(const Expr& expr) {
  if (expr.op() != Op::sub || is_signed(expr.scalar())) return false;
  const auto bounds = [](const Expr& side, Op op) {
    Exprs found = {side};
    if (side.op() == op) found.insert(found.end(), side->operands.begin(), side->operands.end());
    return found;
  };
  const Exprs below_left = bounds(expr[0], Op::max);
  return std::ranges::any_of(bounds(expr[1], Op::min),
                             [&](const Expr& each) { return is_among(each, below_left); });
}

// As in x * a + y * (255 - a), whose weights cannot both be large.
bool has_complementary_weights(const Expr& expr) {
  const auto complements = [](const Expr& one, const Expr& other) {
    return std::ranges::any_of(find_all(one, Op::sub), [&](const Expr& difference) {
      return as_integer(difference[0]) && contains(other, difference[1]);
    });
  };
  return std::ranges::any_of(find_all(expr, Op::add), [&](const Expr& sum) {
    return sum[0].op() == Op::mul && sum[1].op() == Op::mul &&
           (complements(sum[0], sum[1]) || complements(sum[1], sum[0]));
  });
}

// What needs more than the low bits of its operands, or null.
const char* needs_whole_value(Op op, Scalar from, Scalar to) {
  if (op == Op::div || op == Op::mod || op == Op::shr) return "divided";
  if (op == Op::lt || op == Op::le || op == Op::min || op == Op::max) return "compared";
  if (op == Op::abs) return "made absolute";
  return op == Op::cast && (is_float(to) || bits(to) > bits(from)) ? "widened" : nullptr;
}

}  // namespace

void note_range(const Define& definition, TensorRanges& ranges) {
  const Buffer& target = definition.target->buffer;
  if (is_integer(target->element))
    ranges[target->id] = analysis_with(ranges)(with_taps_listed(definition.value));
}

void follow_wrapping(Op op, const std::vector<Value>& operands, Value& result,
                     const TensorRanges& ranges, std::vector<Diagnostic>& warnings) {
  if (!result.is_typed()) return;
  const Expr& expr = result.typed;
  const bool keeps_low_bits = op == Op::add || op == Op::sub || op == Op::mul || op == Op::shl;
  for (const Value& operand : operands) {
    if (keeps_low_bits && operand.wrapping) result.wrapping = operand.wrapping;
    if (!operand.wrapping && !operand.narrow_sum) continue;
    const Scalar type = operand.typed.scalar();
    const char* use = needs_whole_value(op, type, expr.scalar());
    if (use == nullptr) continue;
    std::optional<Span> wrapping = operand.wrapping;
    if (operand.narrow_sum && may_have_wrapped(operand.typed, ranges))
      wrapping = operand.narrow_sum->span;
    if (!wrapping) continue;
    warnings.push_back(
        {*wrapping,
         fmt::format("this {0} arithmetic may wrap before it is {1}; write {2}(...) around each "
                     "operand, or {0}(...) around the result to wrap on purpose",
                     to_string(type), use, bits(type) == 8 && op != Op::cast ? "i16" : "i32"),
         {{result.span, fmt::format("it is {} here", use)}}});
  }
  if (!keeps_low_bits || result.wrapping || !is_narrow(expr.scalar()) ||
      is_ordered_difference(expr))
    return;
  if (expr->depth > max_depth) return;
  const ValueRange exact = analysis_with(ranges).without_wrapping(with_taps_listed(expr));
  const bool may_wrap = exact.low < lowest(expr.scalar()) || exact.high > highest(expr.scalar());
  if (may_wrap && !has_complementary_weights(expr)) result.wrapping = result.span;
}

bool may_rule_out_wrapping(const Value& condition) {
  bool orders = false;
  if (!condition.is_typed()) return orders;
  walk(condition.typed, [&](const Expr& node) {
    orders =
        orders || ((node.op() == Op::lt || node.op() == Op::le) && is_narrow(node[0].scalar()));
    return !orders && node.scalar() == Scalar::boolean;
  });
  return orders;
}

void warn_of_scalar_loops(const Kernel& kernel, std::vector<Diagnostic>& warnings) {
  for (const Statement& statement : kernel.body) {
    const auto* define = std::get_if<Define>(&statement);
    if (define == nullptr || !define->scan_axes.empty()) continue;
    const Directive* arranges = nullptr;
    bool has_vectors = false;
    for (const Directive& each : kernel.on_cpu) {
      using enum Primitive;
      if (each.stage != define->target->name()) continue;
      has_vectors = has_vectors || each.primitive == vectorize;
      const bool is_about_loops = each.primitive == split || each.primitive == reorder ||
                                  each.primitive == fuse || each.primitive == parallel;
      if (is_about_loops && arranges == nullptr) arranges = &each;
    }
    if (arranges == nullptr || has_vectors) continue;
    bool is_costly = define->value->has_reduction;
    walk(define->value, [&](const Expr& node) {
      is_costly = is_costly || is_math_function(node.op());
      return !is_costly;
    });
    if (!is_costly) continue;
    warnings.push_back(
        {arranges->span,
         fmt::format("this schedule gives {0} no vectors, which the automatic one does; split an "
                     "inner loop and vectorize it, or leave {0} out of the schedule",
                     arranges->stage)});
  }
}

std::vector<Diagnostic> without_repeats(std::vector<Diagnostic> warnings) {
  const auto place = [](const Diagnostic& each) { return each.span.offset; };
  std::ranges::stable_sort(warnings, {}, place);
  const auto repeats = std::ranges::unique(warnings, {}, place);
  warnings.erase(repeats.begin(), repeats.end());
  return warnings;
}

}  // namespace stridegen::te
