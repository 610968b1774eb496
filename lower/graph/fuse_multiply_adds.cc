// Floating-point contraction: a * b + c as one operation, with one rounding.
//
// A fused product differs from the rounded one, so a product is fused only if it has a single use
// in the whole kernel. That keeps `x * s - max(x * s)` from being positive. Nor is a product fused
// in a difference of products, since `a * a - b * b` must be 0 where a equals b.
#include <algorithm>
#include <set>

#include "lower/graph/passes.h"
#include "lower/graph/patterns.h"

namespace stridegen::lower {
namespace {

bool is_float_product(const Expr& expr) { return expr.op() == Op::mul && is_float(expr.scalar()); }

// Whether this is an inner node of a chain of additions, such as a + b - c.
bool is_chain_node(const Expr& expr) {
  const Op op = expr.op();
  return is_float(expr.scalar()) && (op == Op::add || op == Op::sub || op == Op::neg);
}

// Whether an odd number of the factors and divisors are negated or are negative constants.
bool has_minus_sign(const Expr& term, ExprMap<bool>& known) {
  if (const auto found = known.find(term); found != known.end()) return found->second;
  const Op op = term.op();
  bool is_negative = op == Op::neg || (op == Op::constant && term->real < 0);
  if (op == Op::neg || op == Op::mul || op == Op::div) {
    for (const Expr& factor : term->operands) is_negative ^= has_minus_sign(factor, known);
  }
  return known[term] = is_negative;
}

// Finds the patterns of the products that must be rounded.
class ProductUses {
 public:
  ProductUses(const std::vector<Step>& steps, const Patterns& patterns) : patterns_(patterns) {
    for (step_ = 0; step_ < steps.size(); ++step_) {
      const auto* stage = std::get_if<Stage>(&steps[step_]);
      if (stage == nullptr) continue;
      ExprSet seen;
      ExprMap<int> parents;
      for (const Expr& expr : expressions_of(*stage)) {
        add_use_outside_chains(expr);
        walk(expr, [&](const Expr& node) {
          if (!seen.insert(node).second) return false;
          for (const Expr& operand : node->operands) {
            if (!is_chain_node(node)) add_use_outside_chains(operand);
            if (is_float_product(operand) && ++parents[operand] > 1) keep_rounded(operand);
          }
          return true;
        });
      }
    }
  }

  [[nodiscard]] bool may_fuse(size_t step, const Expr& expr) const {
    return is_float_product(expr) && !rounded_.contains(patterns_.of(step, expr).hash);
  }

 private:
  void keep_rounded(const Expr& product) { rounded_.insert(patterns_.of(step_, product).hash); }

  void add_use_outside_chains(const Expr& expr) {
    if (is_float_product(expr)) keep_rounded(expr);
    if (is_chain_node(expr)) add_chain(expr);
  }

  // Collects the products that a chain adds and those that it subtracts.
  void add_chain(const Expr& root) {
    std::array<ExprSet, 2> seen;    // by sign
    std::array<Exprs, 2> products;  // by sign
    std::vector<std::pair<Expr, bool>> pending = {{root, false}};
    while (!pending.empty()) {
      const auto [node, is_negated] = pending.back();
      pending.pop_back();
      if (!seen.at(is_negated).insert(node).second) continue;
      if (is_chain_node(node) && has_like_sums(node)) {
        for (const Expr& sum : node->operands) add_chain(sum);
      } else if (is_chain_node(node)) {
        for (const Expr& operand : node->operands) note_parent(operand, node);
        pending.emplace_back(node[0], is_negated != (node.op() == Op::neg));
        if (node.op() != Op::neg)
          pending.emplace_back(node[1], is_negated != (node.op() == Op::sub));
      } else if (patterns_.of(step_, node).op == Op::mul) {
        products.at(is_negated != has_minus_sign(node, signs_)).push_back(node);
      }
    }
    if (products[0].empty() || products[1].empty()) return;
    for (const Exprs& of_one_sign : products) {
      for (const Expr& product : of_one_sign) keep_rounded(product);
    }
  }

  // Two sums of one pattern, with one product each, are fused alike. So their difference is 0 where
  // their operands are equal, as the rows of a bilinear interpolation may be.
  [[nodiscard]] bool has_like_sums(const Expr& node) const {
    if (node.op() != Op::sub || node[0].op() != Op::add || node[1].op() != Op::add ||
        patterns_.of(step_, node[0]).hash != patterns_.of(step_, node[1]).hash)
      return false;
    const auto is_plain = [&](const Expr& term) {
      const Op op = patterns_.of(step_, term).op;
      return op != Op::mul && op != Op::add && op != Op::sub && op != Op::neg;
    };
    return std::ranges::any_of(node[0]->operands, is_plain) &&
           std::ranges::none_of(node[0]->operands, is_chain_node);
  }

  void note_parent(const Expr& operand, const Expr& node) {
    const Pattern product = patterns_.of(step_, operand);
    const uint64_t parent = patterns_.of(step_, node).hash;
    if (product.op == Op::mul && parents_.emplace(product.hash, parent).first->second != parent)
      keep_rounded(operand);
  }

  const Patterns& patterns_;
  size_t step_ = 0;
  ExprMap<bool> signs_;
  std::set<uint64_t> rounded_;
  std::map<uint64_t, uint64_t> parents_;  // for each product, the first sum that has it
};

// A scan's step is often select(k > 0, S[k - 1] * a, 0) + b. Adding b inside the select lets the
// product fuse, which halves the latency from one step to the next.
Expr sink_addition(const Expr& node) {
  for (size_t side = 0; node.op() == Op::add && side < 2; ++side) {
    const Expr& choice = node[side];
    const Expr& addend = node[1 - side];
    if (choice.op() == Op::select && is_float_product(choice[1]) &&
        choice[2].op() == Op::constant && !is_float_product(addend))
      return select(choice[0], choice[1] + addend, choice[2] + addend);
  }
  return node;
}

}  // namespace

StageGraph fuse_multiply_adds(StageGraph graph) {
  for (Step& step : graph.steps) {
    if (auto* stage = std::get_if<Stage>(&step); stage != nullptr && stage->reads_itself())
      stage->value = rewrite_up(stage->value, sink_addition);
  }
  const Patterns patterns(graph.steps);
  const ProductUses uses(graph.steps, patterns);
  for (size_t step = 0; step < graph.steps.size(); ++step) {
    auto* stage = std::get_if<Stage>(&graph.steps[step]);
    if (stage == nullptr) continue;
    Rewriter fuse([&](const Expr& expr, Rewriter& self) {
      Expr node = self.children(expr);
      if (!is_chain_node(expr) || expr.op() == Op::neg) return node;
      const auto signed_as_second = [&](const Expr& value) {
        return expr.op() == Op::sub ? -value : value;
      };
      const Expr& a = node[0];
      const Expr& b = node[1];
      if (uses.may_fuse(step, expr[1]))
        return apply(Op::mul_add, {signed_as_second(b[0]), b[1], a});
      if (uses.may_fuse(step, expr[0]))
        return apply(Op::mul_add, {a[0], a[1], signed_as_second(b)});
      return node;
    });
    *stage = map_expressions(*stage, std::ref(fuse));
  }
  return graph;
}

}  // namespace stridegen::lower
