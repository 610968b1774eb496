#include "lower/graph/masks.h"

#include <algorithm>
#include <cmath>

#include "lower/graph/automatic.h"
#include "lower/guard_bounds.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

using enum Masked;

// The comparisons that must all hold for the select to take this side.
Exprs conditions_for(const Expr& choice, size_t side) {
  return map_each(conjuncts(push_negation(side == 1 ? choice[0] : !choice[0])), push_negation);
}

// Evaluates expressions in the iterations of `loop` for which `mask` is false.
class Propagation {
 public:
  Propagation(Var loop, Expr mask) : loop_(std::move(loop)), mask_(std::move(mask)) {}

  Masked of(const Expr& value) {
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    const Masked result = evaluate(value);
    return known_[value] = result;
  }

 private:
  Masked evaluate(const Expr& value) {
    if (value.op() == Op::constant) {
      if (value->real == -INFINITY) return minus_infinity_or_nan;
      return value->real == 0 && value->integer == 0 ? zero : uniform;
    }
    if (!contains(value, loop_)) return uniform;
    if (value.op() == Op::select) return of_select(value);
    if (!is_float(value.scalar()) || value.op() == Op::load || value.op() == Op::reduce ||
        std::ranges::any_of(value->operands, [&](const Expr& each) { return of(each) == varying; }))
      return varying;
    const auto is_lowest = [&](size_t operand) {
      return of(value[operand]) == minus_infinity_or_nan;
    };
    const auto is_zero = [&](size_t operand) { return of(value[operand]) >= zero_or_nan; };
    const auto scales_lowest = [&](size_t operand) {
      const Expr& factor = value[1 - operand];
      return is_lowest(operand) && factor.op() == Op::constant && factor->real > 0;
    };
    const auto if_so = [](bool holds, Masked result) { return holds ? result : uniform; };
    switch (value.op()) {
      case Op::cast: return of(value[0]);
      case Op::exp:
      case Op::exp_nonpositive: return if_so(is_lowest(0), zero_or_nan);
      case Op::add: return if_so(is_lowest(0) || is_lowest(1), minus_infinity_or_nan);
      case Op::sub: return if_so(is_lowest(0), minus_infinity_or_nan);
      case Op::mul_add: return if_so(scales_lowest(0) || scales_lowest(1), minus_infinity_or_nan);
      case Op::mul:
        if (is_zero(0) || is_zero(1)) return zero_or_nan;
        return if_so(scales_lowest(0) || scales_lowest(1), minus_infinity_or_nan);
      case Op::div:
        return is_zero(0) ? zero_or_nan : if_so(scales_lowest(0), minus_infinity_or_nan);
      default: return uniform;
    }
  }

  Masked of_select(const Expr& choice) {
    for (const size_t side : {1, 2}) {
      if (is_among(mask_, conditions_for(choice, side))) return of(choice[3 - side]);
    }
    // One mask inside another, with the same constant outside both.
    for (const size_t side : {1, 2}) {
      const Expr& inner = choice[side];
      const Expr& constant = choice[3 - side];
      if (constant.op() == Op::constant && inner.op() == Op::select && inner[2] == constant &&
          is_among(mask_, conditions_for(inner, 1)))
        return of(constant);
    }
    return varying;
  }

  Var loop_;
  Expr mask_;
  ExprMap<Masked> known_;
};

// Nothing unless the comparison bounds the loop's variable from one side.
std::optional<Mask> as_mask(const Expr& comparison, const Range& loop, const Facts& inside) {
  if ((comparison.op() != Op::lt && comparison.op() != Op::le) || comparison->reads_memory ||
      comparison[0].type() != Scalar::index || !is_safe_to_rearrange(comparison, loop, inside))
    return std::nullopt;
  // The mask holds where this is at least 0.
  const Expr slack = simplify(comparison[1] - comparison[0] - (comparison.op() == Op::lt ? 1 : 0));
  const auto step = stride_along(slack, loop.var);
  if (step && is_integer(*step, -1)) return Mask{simplify(slack + loop.var), true};
  if (step && is_integer(*step, 1)) return Mask{simplify(loop.var - slack), false};
  return std::nullopt;
}

bool slides_with(const Expr& access, const Var& loop, const Expr& bound) {
  return std::ranges::any_of(indices_of(access), [&](const Expr& index) {
    return contains(index, loop) && contains_any(index, find_all(bound, Op::variable));
  });
}

}  // namespace

MaskAnalysis::MaskAnalysis(const StageGraph& graph) {
  const std::set<std::string> attached = attached_stages(graph);
  for (size_t position = 0; position < graph.steps.size(); ++position) {
    const auto* stage = std::get_if<Stage>(&graph.steps[position]);
    if (!is_automatic_definition(stage, attached) || !stage->is_temporary ||
        stage->is_materialized || !is_true(stage->condition) || !stage->ordered.empty() ||
        stage->indices != variables_of(stage->axes))
      continue;
    const auto defines = [&](const Step& step) { return writes(step, stage->target); };
    if (std::ranges::count_if(graph.steps, defines) == 1)
      definitions_.emplace(stage->target->id, std::pair(position, *stage));
  }
}

Expr MaskAnalysis::expanded(const Expr& value, const Var& loop, int depth,
                            std::set<size_t>& sources) const {
  constexpr int max_depth = 4;
  return Rewriter([&](const Expr& node, Rewriter& self) {
    if (!node->reads_memory || node.op() == Op::reduce) return node;
    if (node.op() != Op::load) return self.children(node);
    const auto found = definitions_.find(node->buffer->id);
    if (found == definitions_.end() || depth == max_depth || !contains(node, loop) ||
        !is_true(predicate_of(node)))
      return node;
    const auto& [position, stage] = found->second;
    sources.insert(position);
    const Expr own = substitute(stage.value, pair_up(stage.indices, indices_of(node)));
    return expanded(own, loop, depth + 1, sources);
  })(value);
}

std::vector<Mask> MaskAnalysis::masks_of(const Expr& value, const Range& loop, const Facts& inside,
                                         std::set<size_t>& sources) const {
  const Expr whole = expanded(value, loop.var, 0, sources);
  Exprs comparisons;
  walk(whole, [&](const Expr& node) {
    for (size_t side = 1; node.op() == Op::select && side <= 2; ++side) {
      for (const Expr& each : conditions_for(node, side)) {
        if (!is_among(each, comparisons)) comparisons.push_back(each);
      }
    }
    return node.op() != Op::reduce && node.op() != Op::load;
  });
  std::vector<Mask> masks;
  for (const Expr& comparison : comparisons) {
    auto mask = as_mask(comparison, loop, inside);
    if (!mask) continue;
    mask->outside = Propagation(loop.var, comparison).of(whole);
    mask->is_border = std::ranges::all_of(find_all(whole, Op::load), [&](const Expr& each) {
      return !contains(each, loop.var) || slides_with(each, loop.var, mask->bound);
    });
    if (mask->outside != varying) masks.push_back(*mask);
  }
  return masks;
}

}  // namespace stridegen::lower
