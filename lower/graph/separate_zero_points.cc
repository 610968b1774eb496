// A quantised factor is narrow data plus an offset that is the same for all terms. Over k terms,
//
//   sum((a + p) * (b + q)) = sum(a * b) + q * sum(a) + p * sum(b) + k * p * q
//
// Integers wrap, so they form a ring, and this is exact whatever overflows. Moving 128 between the
// data and the offset turns a signed byte into an unsigned one, or back.
#include <algorithm>
#include <set>

#include "lower/dot_products.h"
#include "lower/graph/data_ranges.h"
#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// data + offset
struct Factor {
  Expr data;
  Expr offset;

  [[nodiscard]] bool has_offset() const { return !is_integer(offset, 0); }
};

// One way to compute a sum with an instruction.
struct Split {
  std::vector<std::pair<Factor, Factor>> products;
  // To minimise: instructions for each term, then sums for the offsets, then factors whose
  // signedness is flipped.
  std::tuple<double, size_t, int> cost;
};

class ZeroPointSeparator {
 public:
  ZeroPointSeparator(const Stage& stage, StageGraph& graph)
      : stage_(stage),
        graph_(graph),
        sum_(main_reduction(stage)),
        terms_(ranges_of(sum_)),
        ranges_(data_ranges(graph.facts.with(stage.condition), no_buffers_)) {}

  // Appends the stages for the offsets' sums to the graph, and returns the stage's new value.
  Expr run(const std::vector<Instruction>& instructions) {
    std::optional<Split> best;
    for (const Instruction& each : instructions) {
      if (each.op != Op::dot_product || bits(each.result) != bits(sum_.scalar())) continue;
      for (const bool exchanges : {false, true}) {
        auto split = split_for(each, exchanges);
        if (split && (!best || split->cost < best->cost)) best = split;
      }
    }
    if (!best || std::get<1>(best->cost) == 0) return stage_.value;
    return substitute(stage_.value, {{sum_, corrected_sum(*best)}});
  }

 private:
  [[nodiscard]] bool is_invariant(const Expr& expr) const {
    return !contains_any(expr, variables_of(terms_));
  }

  [[nodiscard]] Ranges axes_of(const Expr& expr) const {
    Ranges used = stage_.axes;
    std::erase_if(used, [&](const Range& axis) { return !contains(expr, axis.var); });
    return used;
  }

  [[nodiscard]] Factor split_offset(const Expr& factor) const {
    const Op op = factor.op();
    if ((op == Op::add || op == Op::sub) && is_invariant(factor[1])) {
      const Factor inner = split_offset(factor[0]);
      return {inner.data, apply(op, {inner.offset, factor[1]})};
    }
    if (op == Op::add && is_invariant(factor[0])) return split_offset(factor[1] + factor[0]);
    if (op == Op::sub && is_invariant(factor[0])) {
      const Factor inner = split_offset(factor[1]);
      return {-inner.data, factor[0] - inner.offset};
    }
    // Padding: select(c, a + p, v) = select(c, a, v - p) + p.
    for (size_t side = 1; op == Op::select && side <= 2; ++side) {
      if (!is_invariant(factor[3 - side]) || is_invariant(factor[side])) continue;
      const Factor inner = split_offset(factor[side]);
      // An offset that is loaded may be readable only on its own side.
      const bool is_guarded =
          std::ranges::any_of(find_all(inner.offset, Op::load),
                              [](const Expr& e) { return !is_true(predicate_of(e)); });
      if (is_guarded) break;
      Exprs operands = factor->operands;
      operands[side] = inner.data;
      operands[3 - side] = operands[3 - side] - inner.offset;
      return {apply(op, operands), inner.offset};
    }
    return {factor, make_int(0, factor.type())};
  }

  // The factor with data that fits the type, if there is such a form. Counts a change of the data's
  // signedness in `flips`.
  std::optional<Factor> fit(const Expr& factor, Scalar type, int& flips) {
    if (ranges_(factor).fits(type)) return Factor{factor, make_int(0, factor.type())};
    Factor split = split_offset(factor);
    const ValueRange range = ranges_(split.data);
    if (range.fits(type)) return split;
    const Wide shift = lowest(type) - range.low;
    // In an unsigned sum, negative data could not be told from large data.
    if (range.high + shift > highest(type) || !range_of_type(type).fits(factor.scalar()))
      return std::nullopt;
    ++flips;
    const Expr moved = make_int(shift, factor.type());
    return Factor{split.data + moved, split.offset - moved};
  }

  std::optional<Split> split_for(const Instruction& instruction, bool exchanges) {
    Split split;
    auto& [instructions, sums, flips] = split.cost;
    const double per_product = static_cast<double>(instruction.cost) / instruction.terms;
    for (const Product& product : products_in(sum_[0])) {
      const auto left = fit(product.left, exchanges ? instruction.right : instruction.left, flips);
      const auto right =
          fit(product.right, exchanges ? instruction.left : instruction.right, flips);
      if (!left || !right) return std::nullopt;
      const auto [first, second] = exchanges ? std::pair(*right, *left) : std::pair(*left, *right);
      if (!takes(instruction, ranges_(first.data), ranges_(second.data))) return std::nullopt;
      instructions += per_product;
      for (const auto& [own, other] : {std::pair(*left, *right), {*right, *left}}) {
        if (!own.has_offset()) continue;
        // A sum that no two output elements share is as much work as the product itself.
        const size_t axes = axes_of(other.data).size();
        if (axes == stage_.axes.size()) instructions += per_product;
        sums += 1 + axes;
      }
      split.products.emplace_back(*left, *right);
    }
    return split;
  }

  // Adds a stage that sums the data, and returns the load of its result.
  Expr sum_in_stage(const Expr& data) {
    const Ranges used = axes_of(data);
    Stage own = make_temporary_stage(stage_.name + ".sums", used,
                                     reduce(Reducer::sum, terms_, data), stage_.span);
    // The bounds of its loads were proved only for where the stage has elements.
    Ranges unused = stage_.axes;
    std::erase_if(unused, [&](const Range& axis) { return contains(data, axis.var); });
    own.condition = simplify(stage_.condition && all_positive(extents_of(unused)), graph_.facts);
    graph_.temporaries.push_back(own.target);
    graph_.steps.emplace_back(own);
    return load(own.target, variables_of(used));
  }

  Expr corrected_sum(const Split& split) {
    const Expr zero = make_int(0, sum_.type());
    Expr term = zero;
    Expr offset_products = zero;
    std::vector<Factor> corrections;  // each offset, and the data that it multiplies
    const auto correct = [&](const Factor& own, const Factor& other) {
      if (!own.has_offset()) return;
      const auto same = std::ranges::find(corrections, own.offset, &Factor::offset);
      if (same != corrections.end() &&
          variables_of(axes_of(same->data)) == variables_of(axes_of(other.data))) {
        same->data = same->data + other.data;
      } else {
        corrections.push_back({other.data, own.offset});
      }
    };
    for (const auto& [left, right] : split.products) {
      term = term + left.data * right.data;
      offset_products = offset_products + left.offset * right.offset;
      correct(left, right);
      correct(right, left);
    }
    Expr count = 1;
    for (const Range& range : terms_) count = count * max(range.extent, 0);
    // An empty sum must not read its offsets. They are then multiplied by 0.
    const Expr has_terms = simplify(all_positive(extents_of(terms_)), graph_.facts);
    Expr correction = cast(sum_.scalar(), count) * guard_loads(offset_products, has_terms);
    for (const Factor& each : corrections)
      correction = correction + guard_loads(each.offset, has_terms) * sum_in_stage(each.data);
    return reduce(Reducer::sum, terms_, term) + correction;
  }

  const Stage& stage_;
  StageGraph& graph_;
  Expr sum_;
  Ranges terms_;
  BufferRanges no_buffers_;
  RangeAnalysis ranges_;
};

// The instructions to prepare for: those of the lowest level that multiplies the narrowest data,
// and if possible without saturating. Higher levels can use the same form, and lower ones widen it.
const std::vector<Instruction>& instructions_to_suit(const Target& target) {
  const auto operand_bits = [](const Capabilities& level) {
    int narrowest = 64;
    for (const Instruction& each : level.instructions) {
      if (each.op == Op::dot_product)
        narrowest = std::min(narrowest, bits(each.left) + (each.max_product != 0 ? 1 : 0));
    }
    return narrowest;
  };
  return std::ranges::min_element(target.levels, {}, operand_bits)->instructions;
}

// A schedule that a user wrote uses dot products only if it vectorizes two loops. Nothing can be
// moved out of a stage that is computed together with another.
bool may_separate(const Stage& stage, bool has_attachments) {
  const Expr sum = main_reduction(stage);
  if (!sum.defined() || sum->reducer != Reducer::sum || !is_integer(sum.scalar()) ||
      sum[0]->has_reduction || !is_true(stage.predicate) || has_attachments ||
      !is_rectangular(ranges_of(sum), variables_of(stage.axes)) || !is_rectangular(stage.axes, {}))
    return false;
  return !stage.is_user_scheduled || std::ranges::count(stage.directives, te::Primitive::vectorize,
                                                        &te::Directive::primitive) > 1;
}

}  // namespace

StageGraph separate_zero_points(StageGraph graph, const Target& target) {
  const std::set<std::string> attached = attached_stages(graph);
  for (Step& step : std::exchange(graph.steps, {})) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage != nullptr && may_separate(*stage, attached.contains(stage->name)))
      stage->value = ZeroPointSeparator(*stage, graph).run(instructions_to_suit(target));
    graph.steps.push_back(std::move(step));
  }
  return graph;
}

}  // namespace stridegen::lower
