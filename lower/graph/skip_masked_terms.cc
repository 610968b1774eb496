// Turns the mask on one factor of a contraction into a guard on its whole term. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/masks.h"
#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Larger than any loop variable. A loop of more iterations would take hours for each result.
constexpr int64_t no_bound = int64_t{1} << 40;
// Testing a factor pays only if each of its elements is used at least this often.
constexpr int64_t min_uses = 8;

class MaskSkipper {
 public:
  explicit MaskSkipper(StageGraph graph) : graph_(std::move(graph)), analysis_(graph_) {}

  StageGraph run() {
    const std::set<std::string> attached = attached_stages(graph_);
    for (const bool contracts : {true, false}) {
      for (size_t position = 0; position < graph_.steps.size(); ++position) {
        auto* stage = std::get_if<Stage>(&graph_.steps[position]);
        const Expr reduction =
            is_automatic_definition(stage, attached) ? main_reduction(*stage) : Expr();
        if (!reduction.defined() || reduction[0]->has_reduction ||
            !is_rectangular(all_ranges(*stage), {}) ||
            has_operand_reuse(stage->axes, reduction) != contracts)
          continue;
        contracts ? guard_contraction(*stage, position) : guard_row_reduction(*stage);
      }
    }
    for (auto test = tests_.rbegin(); test != tests_.rend(); ++test)
      graph_.steps.insert(graph_.steps.begin() + static_cast<ptrdiff_t>(test->first), test->second);
    return std::move(graph_);
  }

 private:
  // The condition that keeps the terms of `value` that matter, with each bound loosened by `reach`.
  // The terms outside a mask must be at least as harmless as `needed` says. Unless they are the
  // zeros of a sum, the first of them is kept, since it stands for all the others.
  Expr guard_for(const Stage& stage, const Expr& value, Masked needed, const Expr& reach,
                 std::set<size_t>& sources) const {
    const Facts inside = graph_.facts.with(all_ranges(stage));
    Expr guard = make_bool(true);
    for (const Range& loop : ranges_of(main_reduction(stage))) {
      Exprs firsts;
      Exprs lasts;
      for (const Mask& mask : analysis_.masks_of(value, loop, inside, sources)) {
        if (mask.outside < needed || !contains_any(mask.bound, variables_of(stage.axes)) ||
            contains_any(mask.bound, variables_of(ranges_of(main_reduction(stage)))))
          continue;
        // A border excludes too few terms to pay for a guard, unless the window is the whole axis.
        if (mask.is_border && !is_among(loop.extent, extents_of(stage.axes))) continue;
        const bool is_sum = main_reduction(stage)->reducer == Reducer::sum;
        const int kept = is_sum && mask.outside == Masked::zero ? 0 : 1;
        mask.is_upper ? lasts.push_back(mask.bound + kept) : firsts.push_back(mask.bound - kept);
      }
      for (const Expr& last : lasts)
        guard = guard && le(loop.var, simplify(max(last, 0), inside) + reach);
      for (const Expr& first : firsts) {
        // The term that stands for one side must not be cut off by the other.
        if (std::ranges::all_of(lasts,
                                [&](const Expr& last) { return inside.proves(le(first, last)); }))
          guard = guard && le(simplify(min(first, loop.extent - 1), inside), loop.var + reach);
      }
      if (!is_true(guard)) break;
    }
    return guard;
  }

  static void add_guard(Stage& stage, const Expr& guard) {
    const Expr whole = main_reduction(stage);
    const Expr term = select(guard, whole[0], identity(whole->reducer, whole.scalar()));
    stage.value =
        substitute(stage.value, {{whole, reduce(whole->reducer, ranges_of(whole), term)}});
  }

  void guard_contraction(Stage& stage, size_t position) {
    const Expr sum = main_reduction(stage);
    if (sum->reducer != Reducer::sum || sum[0].op() != Op::mul) return;
    for (size_t side = 0; side < 2; ++side) {
      const Expr& other = sum[0][1 - side];
      Ranges reusing = stage.axes;
      std::erase_if(reusing, [&](const Range& axis) { return contains(other, axis.var); });
      const Expr pays = simplify(le(min_uses, product(extents_of(reusing))), graph_.facts);
      if (is_false(pays) || !contains_any(other, variables_of(ranges_of(sum)))) continue;
      const Expr reach = is_float(sum.scalar()) ? Expr(make_var("reach")) : Expr(0);
      std::set<size_t> sources;
      const Expr guard = guard_for(stage, sum[0][side], Masked::zero_or_nan, reach, sources);
      if (is_true(guard)) continue;
      if (is_float(sum.scalar())) {
        const size_t first =
            sources.empty() || !is_true(stage.condition) ? position : *sources.begin();
        add_finiteness_test(stage, other, pays, reach, earliest_place(other, first, position));
      }
      masked_.merge(sources);
      return add_guard(stage, guard);
    }
  }

  // For the maximum and the sum of a softmax whose result a contraction has just been found to skip
  // a part of. That part then need not be computed at all.
  void guard_row_reduction(Stage& stage) {
    const Expr reduction = main_reduction(stage);
    if (masked_.empty() || !is_float(reduction.scalar())) return;
    const bool is_idempotent =
        reduction->reducer == Reducer::max || reduction->reducer == Reducer::min;
    if (!is_idempotent && reduction->reducer != Reducer::sum) return;
    std::set<size_t> sources;
    const Expr guard = guard_for(stage, reduction[0],
                                 is_idempotent ? Masked::uniform : Masked::zero_or_nan, 0, sources);
    const auto is_skipped = [&](size_t source) { return masked_.contains(source); };
    if (!is_true(guard) && std::ranges::any_of(sources, is_skipped)) add_guard(stage, guard);
  }

  // The first position from `first` to `last` at which the factor has its final value. A test that
  // stood between the stages there would keep them from being fused.
  [[nodiscard]] size_t earliest_place(const Expr& factor, size_t first, size_t last) const {
    const auto may_change = [&](const Step& step) {
      return std::holds_alternative<Stmt>(step) ||
             std::ranges::any_of(find_all(factor, Op::load),
                                 [&](const Expr& each) { return writes(step, each->buffer); });
    };
    while (last > first && !may_change(graph_.steps[last - 1])) --last;
    return last;
  }

  // Adds the steps that look for NaN and infinities in the factor. They make `reach` 0 if there are
  // none, and otherwise `no_bound`.
  void add_finiteness_test(const Stage& stage, const Expr& factor, const Expr& pays,
                           const Var& reach, size_t position) {
    Ranges used = all_ranges(stage);
    std::erase_if(used, [&](const Range& loop) { return !contains(factor, loop.var); });
    // An element times 0 is NaN if it is not finite, and so is the sum of those.
    const Expr zero = make_int(0, factor.type());
    Stage test = make_temporary_stage(
        stage.name + "_test", {}, with_fresh_reductions(reduce(Reducer::sum, used, factor * zero)),
        stage.span);
    test.condition = stage.condition && pays && all_positive(extents_of(all_ranges(stage)));
    test.is_materialized = true;
    const Expr is_finite =
        test.condition && !apply(Op::is_nan, {load(test.target, {}, test.condition)});
    graph_.temporaries.push_back(test.target);
    tests_.emplace(position, test);
    tests_.emplace(position, Stmt(Let{reach, select(is_finite, 0, no_bound)}));
  }

  StageGraph graph_;
  MaskAnalysis analysis_;
  std::set<size_t> masked_;  // the positions of the stages that a guarded contraction reads
  std::multimap<size_t, Step> tests_;  // the steps to insert, by position
};

}  // namespace

StageGraph skip_masked_terms(StageGraph graph) { return MaskSkipper(std::move(graph)).run(); }

}  // namespace stridegen::lower
