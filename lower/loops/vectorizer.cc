#include "lower/loops/vectorizer.h"

#include <algorithm>

#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

int extent_of(const Range& loop) { return static_cast<int>(as_integer(loop.extent).value()); }

// Each loop's iteration in one lane.
Substitution iterations_at(int lane, const Ranges& loops) {
  Substitution iterations;
  for (size_t i = loops.size(); i-- > 0; lane /= extent_of(loops[i]))
    iterations[loops[i].var] = lane % extent_of(loops[i]);
  return iterations;
}

// For each lane over `to`, the lane over `from` with the same iterations. `from` has some of the
// loops of `to`, in any order.
std::vector<int> source_lanes(const Ranges& from, const Ranges& to) {
  std::vector<int> sources(lanes_in(to));
  int weight = 1;
  for (size_t i = from.size(); i-- > 0; weight *= extent_of(from[i])) {
    const auto own = std::ranges::find(to, from[i].var, &Range::var);
    const int inner = lanes_in({own + 1, to.end()});
    for (size_t lane = 0; lane < sources.size(); ++lane)
      sources[lane] += static_cast<int>(lane) / inner % extent_of(from[i]) * weight;
  }
  return sources;
}

// Repeats the lanes of a vector over `from`, so that it is one over `to`.
Expr spread(const Expr& vector, const Ranges& from, const Ranges& to) {
  if (from.size() == to.size()) return vector;
  const int lanes = lanes_in(to);
  // Shuffling the narrower values moves fewer bytes, and leaves the cast for instruction selection.
  if (vector.op() == Op::cast && is_integer(vector[0].scalar()) &&
      bits(vector[0].scalar()) < bits(vector.scalar()))
    return cast(vector.scalar(), spread(vector[0], from, to));
  const bool are_outer = from.back().var == to[from.size() - 1].var;
  const Expr count = are_outer ? prefix_length(vector) : Expr();
  if (count.defined()) return prefix_mask(count * (lanes / vector.lanes()), lanes);
  return shuffle({vector}, source_lanes(from, to));
}

// Writes an index as a ramp, or as a scalar plus constant offsets for the lanes, such as for l / 2.
// Undefined if it is neither.
Expr as_ramp_or_pattern(const Expr& index, const Ranges& loops) try {
  const int lanes = lanes_in(loops);
  if (const auto stride = stride_across(index, loops))
    return ramp(substitute(index, iterations_at(0, loops)), *stride, lanes);
  std::vector<Polynomial::Term> uniform;
  std::vector<Polynomial::Term> varying;
  const Polynomial whole = Polynomial::of(index);
  for (const Polynomial::Term& term : whole.terms())
    (contains_any(product(term.atoms), variables_of(loops)) ? varying : uniform).push_back(term);
  const Expr pattern = Polynomial(varying).to_expr();
  Exprs offsets;
  for (int lane = 0; lane < lanes; ++lane) {
    offsets.push_back(substitute(pattern, iterations_at(lane, loops)));
    if (!as_integer(offsets.back())) return {};
  }
  return Expr({.op = Op::add,
               .type = {Scalar::index, lanes},
               .operands = {broadcast(Polynomial(uniform).to_expr(), lanes), concat(offsets)}});
} catch (const TooComplex&) {
  return {};
}

// Writes the comparison of a ramp with a scalar as a prefix mask, or as the negation of one.
Expr as_prefix_mask(const Expr& comparison) {
  if (comparison[0].op() == Op::broadcast && comparison[1].op() == Op::ramp)
    return !as_prefix_mask(!comparison);
  const Expr& moving = comparison[0];
  const Wide step = moving.op() == Op::ramp ? as_integer(moving[1]).value_or(0) : 0;
  if (comparison[1].op() != Op::broadcast || step == 0 || step > INT16_MAX || step < INT16_MIN)
    return comparison;
  const auto size = static_cast<int64_t>(step < 0 ? -step : step);
  const int64_t reach = size * moving.lanes();
  // The comparison is now step * lane < distance.
  const Expr distance = clamp(comparison[1][0], moving[0] - reach, moving[0] + reach) - moving[0] +
                        (comparison.op() == Op::le ? 1 : 0);
  return step > 0 ? prefix_mask(ceil_div(distance, size), moving.lanes())
                  : !prefix_mask(ceil_div(1 - distance, size), moving.lanes());
}

// Whether a condition that holds in some iteration of the loop also holds in the first one.
bool only_cuts_off_the_end(const Expr& condition, const Var& loop) {
  return std::ranges::all_of(conjuncts(condition), [&](const Expr& part) {
    if (!contains(part, loop)) return true;
    if ((part.op() != Op::lt && part.op() != Op::le) || part[0].type() != Scalar::index)
      return false;
    const auto step = stride_along(part[0] - part[1], loop);
    return step && as_integer(*step).value_or(-1) >= 0;
  });
}

}  // namespace

int lanes_in(const Ranges& loops) {
  int lanes = 1;
  for (const Range& loop : loops) lanes *= extent_of(loop);
  return lanes;
}

std::optional<Expr> stride_across(const Expr& index, const Ranges& loops) {
  auto stride = stride_along(index, loops.back().var);
  if (!stride || contains_any(*stride, variables_of(loops))) return std::nullopt;
  for (auto outer = loops.begin(); outer + 1 != loops.end(); ++outer) {
    const auto own = stride_along(index, outer->var);
    if (!own || !is_integer(simplify(*own - *stride * lanes_in({outer + 1, loops.end()})), 0))
      return std::nullopt;
  }
  return stride;
}

Ranges without_loop(Ranges loops, size_t position) {
  loops.erase(loops.begin() + static_cast<ptrdiff_t>(position));
  return loops;
}

// Best is a loop that leaves contiguous runs longer than a pixel, and then the shortest loop.
size_t loop_to_unroll(const Expr& index, const Ranges& loops) {
  const auto cost = [&](size_t position) {
    const Ranges rest = without_loop(loops, position);
    const auto stride = stride_across(index, rest);
    const bool leaves_runs = stride && is_integer(*stride, 1) && lanes_in(rest) > max_channels;
    return std::pair(!leaves_runs, extent_of(loops[position]));
  };
  size_t best = 0;
  for (size_t position = 1; position < loops.size(); ++position) {
    if (cost(position) <= cost(best)) best = position;
  }
  return best;
}

Expr Vectorizer::vector_over(const Expr& expr, const Ranges& loops) {
  return broadcast(over(expr, loops), lanes_in(loops));
}

Ranges Vectorizer::loops_used_by(const Expr& expr) const {
  Ranges used = loops_;
  std::erase_if(used, [&](const Range& loop) { return !contains(expr, loop.var); });
  return used;
}

Expr Vectorizer::over(const Expr& expr, const Ranges& loops) {
  const Ranges used = loops_used_by(expr);
  if (used.empty()) return expr;
  auto found = widened_.find(expr);
  if (found == widened_.end()) {
    Expr vector = widen(expr, used);
    found = widened_.emplace(expr, std::move(vector)).first;
  }
  return found->second.lanes() == 1 ? found->second : spread(found->second, used, loops);
}

Expr Vectorizer::widen(const Expr& expr, const Ranges& used) {
  if (expr.type() == Scalar::index) {
    if (Expr simple = as_ramp_or_pattern(expr, used); simple.defined()) return simple;
  }
  if (expr.op() == Op::load) return widen_load(expr, used);
  const Expr node = map_children(expr, [&](const Expr& operand) { return over(operand, used); });
  const bool orders = node.op() == Op::lt || node.op() == Op::le;
  return orders && node[0].scalar() == Scalar::index ? as_prefix_mask(node) : node;
}

Expr Vectorizer::widen_load(const Expr& access, const Ranges& used) {
  Exprs indices = indices_of(access);
  const Expr& predicate = predicate_of(access);
  if (used.size() > 1) {
    // An element that all iterations of a loop share is loaded once, if any of them needs it.
    for (const Range& loop : used) {
      if (std::ranges::none_of(indices, [&](const Expr& e) { return contains(e, loop.var); }) &&
          only_cuts_off_the_end(predicate, loop.var))
        return over(substitute(access, {{loop.var, 0}}), used);
    }
    const bool is_one_row = indices.size() == 1 || loops_used_by(indices[0]).empty();
    if (!is_one_row || !stride_across(indices.back(), used))
      return unroll(access, used, loop_to_unroll(indices.back(), used));
  }
  for (Expr& index : indices) index = over(index, used);
  if (indices.size() == 1) indices[0] = broadcast(indices[0], lanes_in(used));
  return load(access->buffer, indices, over(predicate, used));
}

// Computes one vector for each iteration of a loop, and merges their lanes.
Expr Vectorizer::unroll(const Expr& expr, const Ranges& used, size_t position) {
  const Range& loop = used[position];
  Ranges order = without_loop(used, position);
  Exprs parts;
  for (int i = 0; i < extent_of(loop); ++i)
    parts.push_back(vector_over(simplify(substitute(expr, {{loop.var, i}})), order));
  if (position + 1 == used.size()) return interleave(parts);
  order.insert(order.begin(), loop);
  return shuffle(parts, source_lanes(order, used));
}

}  // namespace stridegen::lower
