// The planning passes that look at one stage's expressions at a time.
#include <algorithm>

#include "lower/plan/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

template <class Change>
Flow map_stages(Flow flow, const Change& change) {
  for (Step& step : flow.steps) {
    if (auto* stage = std::get_if<Stage>(&step)) *stage = change(*stage, flow.facts);
  }
  return flow;
}

// Vectors would run along the reduction rather than across it.
bool reads_along(const Expr& reduction, const Stage& stage, const Facts& facts) {
  constexpr int fills_a_vector = 8;
  const Range last = ranges_of(reduction).back();
  if (as_integer(last.extent) < fills_a_vector) return false;
  return stage.axes.empty() ||
         std::ranges::any_of(find_all(reduction, Op::load), [&](const Expr& each) {
           if (each->buffer->scope == Scope::table || each->buffer->rank() == 0 ||
               !contains(each, stage.axes.back().var))
             return false;
           const auto across = stride_of(each, stage.axes.back().var, facts);
           return contains(indices_of(each).back(), last.var) &&
                  !(across && is_integer(*across, 1)) &&
                  !contains(indices_of(each).back(), stage.axes.back().var);
         });
}

Expr written_out(const Expr& reduction, const Stage& stage, const Facts& facts) {
  constexpr Wide most_terms = 49;
  constexpr Wide most_cost = 600;
  const Ranges ranges = ranges_of(reduction);
  Wide terms = 1;
  for (const Range& range : ranges) {
    terms *= std::clamp<Wide>(as_integer(range.extent).value_or(0), 0, most_terms + 1);
  }
  if (terms == 0 || terms > most_terms || terms * cost_of(reduction[0]) > most_cost ||
      gives_index(reduction->reducer) || reduction[0]->has_reduction ||
      reads_along(reduction, stage, facts) ||
      (terms > 4 && as_contraction(stage.axes, reduction))) {
    return reduction;
  }
  Expr total;
  for (Wide term = 0; term < terms; ++term) {
    Substitution at;
    Wide left = term;
    for (size_t i = ranges.size(); i-- > 0; left /= *as_integer(ranges[i].extent)) {
      at[ranges[i].var] = make_int(left % *as_integer(ranges[i].extent), Scalar::index);
    }
    const Expr value = substitute(reduction[0], at);
    total = total.defined() ? accumulated(reduction->reducer, total, value) : value;
  }
  return simplify(total, facts);
}

Expr extreme_of_integers(const Expr& node) {
  if (node.scalar() != Scalar::f32 ||
      (node->reducer != Reducer::max && node->reducer != Reducer::min))
    return node;
  // Its own inverse: negative floats count the other way.
  const auto ordered = [](const Expr& word) {
    return word ^ (apply(Op::shr, {word, make_int(31, word.type())}) & INT32_MAX);
  };
  // The losing infinity becomes the reducer's identity, and the NaNs behind it wrap around.
  constexpr int nans_of_one_sign = 0x7FFFFF;
  const int shift = node->reducer == Reducer::max ? -nans_of_one_sign : nans_of_one_sign;
  const Expr term = ordered(bitcast(Scalar::i32, node[0])) + shift;
  return bitcast(Scalar::f32, ordered(reduce(node->reducer, ranges_of(node), term) - shift));
}

}  // namespace

Flow unroll_short_reductions(Flow flow) {
  return map_stages(std::move(flow), [](Stage stage, const Facts& facts) {
    if (!stage.value->has_reduction) return stage;
    const Facts inside = facts.with(stage.axes);
    stage.value = rewrite_up(stage.value, [&](const Expr& node) {
      return node.op() == Op::reduce && !is_scheduled(node, stage)
                 ? written_out(node, stage, inside)
                 : node;
    });
    return stage;
  });
}

Flow compare_floats_as_integers(Flow flow) {
  return map_stages(std::move(flow), [](Stage stage, const Facts&) {
    const Expr reduction = main_reduction(stage);
    if (reduction.defined() && !stage.is_user_scheduled)
      stage.value = substitute(stage.value, {{reduction, extreme_of_integers(reduction)}});
    return stage;
  });
}

}  // namespace stridegen::lower
