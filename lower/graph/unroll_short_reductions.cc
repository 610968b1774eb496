// Full unrolling of reductions with few terms, so that vectors can run along the stage's own axes.
#include <algorithm>

#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// The extent of the reduction's last range, times those of the ranges before it that continue it in
// every load, as the rows of a plane do.
Wide contiguous_terms(const Expr& reduction) {
  const Ranges ranges = ranges_of(reduction);
  Wide terms = as_integer(ranges.back().extent).value_or(0);
  for (size_t count = 2; count <= ranges.size(); ++count) {
    const Range& outer = ranges[ranges.size() - count];
    const Range& inner = ranges[ranges.size() - count + 1];
    const auto continues = [&](const Expr& access) {
      const size_t rank = access->buffer->rank();
      return !contains_any(access, variables_of(ranges)) ||
             (rank >= count && access[rank - count] == outer.var &&
              access[rank - count + 1] == inner.var &&
              access->buffer->shape[rank - count + 1] == inner.extent);
    };
    if (!std::ranges::all_of(find_all(reduction, Op::load), continues)) break;
    terms *= as_integer(outer.extent).value_or(0);
  }
  return terms;
}

// Whether the stage's last axis only slides a window along another, as the taps of a filter do.
bool ends_in_taps(const Stage& stage) {
  if (!stage.is_temporary || stage.axes.size() < 2 || stage.value->has_reduction) return false;
  const Var& tap = stage.axes.back().var;
  const Exprs others = variables_of(Ranges(stage.axes.begin(), stage.axes.end() - 1));
  return std::ranges::all_of(loads_of(stage), [&](const Expr& access) {
    return std::ranges::all_of(indices_of(access), [&](const Expr& index) {
      return !contains(index, tap) || contains_any(index, others);
    });
  });
}

// Whether the loads are contiguous along the reduction and not along the output, so that it is
// better to vectorize the reduction itself. Those of `taps` do not count, as they will be inlined.
bool is_contiguous_along_terms(const Expr& reduction, const Stage& stage, const Facts& facts,
                               const std::set<uint64_t>& taps) {
  constexpr int fills_a_vector = 8;
  const Range last = ranges_of(reduction).back();
  if (contiguous_terms(reduction) < fills_a_vector) return false;
  return stage.axes.empty() ||
         std::ranges::any_of(find_all(reduction, Op::load), [&](const Expr& each) {
           if (each->buffer->scope == Scope::table || each->buffer->rank() == 0 ||
               taps.contains(each->buffer->id) || !contains(each, stage.axes.back().var))
             return false;
           const auto across = stride_of(each, stage.axes.back().var, facts);
           return contains(indices_of(each).back(), last.var) &&
                  !(across && is_integer(*across, 1)) &&
                  !contains(indices_of(each).back(), stage.axes.back().var);
         });
}

// Counts the loads whose address differs among the stage's elements in a way that data or a hash
// decides. Such a subscript is cast to an index.
Wide gathers_in(const Expr& term, const Stage& stage) {
  const auto varies = [&](const Expr& each) {
    return contains_any(each, variables_of(stage.axes));
  };
  return std::ranges::count_if(find_all(term, Op::load), [&](const Expr& access) {
    return std::ranges::any_of(indices_of(access), [&](const Expr& index) {
      return std::ranges::any_of(find_all(index, Op::cast), varies);
    });
  });
}

// Whether the unrolled terms would need more general registers for their addresses than there are,
// as the taps of a depthwise convolution do if the channels are last. A loop over them needs few.
bool has_many_addresses(const Expr& reduction, const Stage& stage, const Facts& facts) {
  constexpr Wide max_addresses = 16;
  if (stage.axes.empty() || !is_float(reduction.scalar())) return false;
  return std::ranges::any_of(find_all(reduction, Op::load), [&](const Expr& access) {
    Wide addresses = 1;
    for (const Range& range : ranges_of(reduction)) {
      const auto stride = stride_of(access, range.var, facts);
      if (stride && !as_integer(*stride)) addresses *= as_integer(range.extent).value_or(1);
    }
    return addresses > max_addresses && stride_of(access, stage.axes.back().var, facts) == Expr(1);
  });
}

// An argmax or argmin as a chain that carries the best term so far and its position. A later term
// wins if it is strictly better, or is the first NaN.
Expr unroll_search(const Expr& reduction, Wide terms) {
  const auto term_at = [&](Wide position) {
    return substitute(reduction[0],
                      {{ranges_of(reduction)[0].var, make_int(position, Scalar::index)}});
  };
  Expr best = term_at(0);
  Expr found = make_int(0, Scalar::i32);
  for (Wide position = 1; position < terms; ++position) {
    const Expr term = term_at(position);
    Expr wins = reduction->reducer == Reducer::argmax ? lt(best, term) : lt(term, best);
    if (is_float(term.scalar()))
      wins = wins || (apply(Op::is_nan, {term}) && !apply(Op::is_nan, {best}));
    best = select(wins, term, best);
    found = select(wins, make_int(position, Scalar::i32), found);
  }
  return cast(reduction.scalar(), found);
}

// The reduction as a chain of its terms, or unchanged if it is too long, or is better left a loop.
Expr unroll_reduction(const Expr& reduction, const Stage& stage, const Facts& facts,
                      const std::set<uint64_t>& taps) {
  constexpr Wide max_cost = 600;
  const Ranges ranges = ranges_of(reduction);
  Wide terms = 1;
  for (const Range& range : ranges) {
    terms *= std::clamp<Wide>(as_integer(range.extent).value_or(0), 0, max_unrolled_terms + 1);
  }
  // Vector code does a gather lane by lane.
  constexpr Wide gather_cost = 32;
  const Wide cost = cost_of(reduction[0]) + gather_cost * gathers_in(reduction[0], stage);
  if (terms == 0 || terms > max_unrolled_terms || terms * cost > max_cost ||
      reduction[0]->has_reduction || is_contiguous_along_terms(reduction, stage, facts, taps) ||
      (terms > 4 && as_contraction(stage.axes, reduction)) ||
      has_many_addresses(reduction, stage, facts)) {
    return reduction;
  }
  if (gives_index(reduction->reducer)) return simplify(unroll_search(reduction, terms), facts);
  // A float sum is one chain, so that each step is a multiply-add. Other reductions are grouped by
  // rows of terms, which adjacent elements of a stencil then share.
  const bool is_one_chain = reduction->reducer == Reducer::sum && is_float(reduction.scalar());
  const Wide in_group = is_one_chain ? terms : *as_integer(ranges.back().extent);
  Expr result;
  Expr group;
  for (Wide term = 0; term < terms; ++term) {
    Substitution at;
    Wide rest = term;
    for (size_t i = ranges.size(); i-- > 0; rest /= *as_integer(ranges[i].extent)) {
      at[ranges[i].var] = make_int(rest % *as_integer(ranges[i].extent), Scalar::index);
    }
    const Expr value = substitute(reduction[0], at);
    group = term % in_group == 0 ? value : accumulated(reduction->reducer, group, value);
    if (term % in_group == in_group - 1)
      result = result.defined() ? combine(reduction->reducer, result, group) : group;
  }
  return simplify(result, facts);
}

// Whether a schedule could tell that an argmax or argmin was unrolled. It may name its loop or the
// stages that it becomes, and the names of other reductions' stages depend on its being there.
bool must_keep_search(const Expr& reduction, const Stage& stage, const StageGraph& graph) {
  const auto is_for_a_part = [&](const te::Directive& each) { return each.stage != stage.name; };
  const auto is_attached = [&](const Step& step) {
    const auto* producer = std::get_if<Stage>(&step);
    return producer != nullptr && is_computed_at(*producer, reduction, stage);
  };
  return gives_index(reduction->reducer) && (outer_reductions(stage.value).size() > 1 ||
                                             std::ranges::any_of(stage.directives, is_for_a_part) ||
                                             std::ranges::any_of(graph.steps, is_attached));
}

}  // namespace

StageGraph unroll_short_reductions(StageGraph graph) {
  std::set<uint64_t> taps;
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage != nullptr && ends_in_taps(*stage)) taps.insert(stage->target->id);
    if (stage == nullptr || !stage->value->has_reduction) continue;
    const Facts inside = graph.facts.with(stage->axes);
    stage->value = rewrite_up(stage->value, [&](const Expr& node) {
      return node.op() == Op::reduce && !is_scheduled(node, *stage) &&
                     !must_keep_search(node, *stage, graph)
                 ? unroll_reduction(node, *stage, inside, taps)
                 : node;
    });
  }
  return graph;
}

}  // namespace stridegen::lower
