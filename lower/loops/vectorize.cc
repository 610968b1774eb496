// Vectorization for the CPU: turns the stores in vectorized loops into vector stores. Legality was
// settled when the schedule was applied.
#include "lower/loops/vectorize.h"

#include <algorithm>

#include "lower/loops/passes.h"
#include "lower/loops/vectorizer.h"
#include "tir/arith/simplify.h"
#include "tir/arith/value_range.h"

namespace stridegen::lower {
namespace {

// Sklansky's parallel prefix sum. In each of log2(lanes) rounds, the upper half of every block adds
// the last lane of its lower half.
Expr prefix_sums(Expr sums) {
  const int lanes = sums.lanes();
  // Sums of bytes fit in 16 bits, of which a register holds more.
  if (const ValueRange terms = value_range(sums);
      bits(sums.scalar()) > 16 &&
      ValueRange{terms.low * lanes, terms.high * lanes}.fits(Scalar::i16))
    return cast(sums.scalar(), prefix_sums(cast(Scalar::i16, sums)));
  const Expr zero = make_int(0, sums.type());
  for (int half = 1; half < lanes; half *= 2) {
    std::vector<int> sources(lanes);
    for (int lane = 0; lane < lanes; ++lane)
      sources[lane] = (lane & half) != 0 ? (lane & -half) - 1 : lanes + lane;
    sums = sums + shuffle({sums, zero}, sources);
  }
  return sums;
}

// If the store adds to the previous element of its buffer, the loop is an integer prefix sum (see
// is_running_sum). Returns the prefix sum across the lanes plus the carry from before lane 0, or
// else an undefined Expr.
Expr as_running_sum(const Store& store, const Range& loop) {
  const Expr& index = store.indices.back();
  for (size_t side = 0; store.value.op() == Op::add && side < 2; ++side) {
    const bool carries =
        std::ranges::any_of(find_all(store.value[side], Op::load), [&](const Expr& each) {
          return each->buffer == store.buffer &&
                 is_integer(simplify(index - indices_of(each).back()), 1);
        });
    if (!carries || !is_integer(simplify(index - substitute(index, {{loop.var, loop.var - 1}})), 1))
      continue;
    return prefix_sums(Vectorizer({loop}).vector_over(store.value[1 - side], {loop})) +
           substitute(store.value[side], {{loop.var, 0}});
  }
  return {};
}

// If all iterations of the last loop accumulate into one element, returns the accumulator combined
// with a horizontal reduction over that loop. Otherwise returns an undefined Expr.
Expr as_lane_reduction(const Store& store, const Ranges& loops) {
  const Expr accumulator = load(store.buffer, store.indices, store.predicate);
  if (contains(accumulator, loops.back().var)) return {};
  const auto reducer = reducer_of(store.value, accumulator);
  if (!reducer) return {};
  Vectorizer vectorizer(loops);
  return combine(*reducer,
                 vectorizer.vector_over(accumulator, without_loop(loops, loops.size() - 1)),
                 fold_lanes(*reducer, vectorizer.vector_over(store.value[1], loops),
                            lanes_in({loops.back()})));
}

// Whether pixels are better computed one channel at a time and then interleaved, than as they lie
// in memory. That resolves the selects on the channel, and suits inputs that are not laid out as
// the output is.
bool suits_separate_channels(const Expr& value, const Ranges& loops) {
  if (lanes_in({loops.back()}) > max_channels) return false;
  const Exprs pixels = variables_of(without_loop(loops, loops.size() - 1));
  for (const Expr& choice : find_all(value, Op::select)) {
    if (!choice[0]->reads_memory && contains(choice[0], loops.back().var) &&
        !contains_any(choice[0], pixels))
      return true;
  }
  int margin = 0;  // of the loads that are laid out as the output is, over the others
  for (const Expr& access : find_all(value, Op::load)) {
    const Expr index = indices_of(access).back();
    // Pixels that fill a word each can be shuffled whole, even if they lie apart.
    const Wide pixel_bytes = lanes_in({loops.back()}) * bytes(access.scalar());
    const bool has_word_pixels =
        (pixel_bytes == 4 || pixel_bytes == 8) && bytes(access.scalar()) < 4 &&
        !index->reads_memory && stride_along(index, loops.back().var) == Expr(1) &&
        std::ranges::all_of(
            pixels,
            [&](const Var& pixel) {
              return as_integer(stride_along(index, pixel).value_or(Expr(pixel))).has_value();
            });
    if (contains_any(index, pixels))
      margin += stride_across(index, loops) || has_word_pixels ? 1 : -1;
  }
  return margin < 0;
}

Stmt unroll_and_vectorize(const Store& store, const Ranges& loops, size_t position) {
  Stmts stores;
  for (int i = 0; i < lanes_in({loops[position]}); ++i) {
    const Stmt own = map_own_exprs(store, [&](const Expr& expr) {
      return simplify(substitute(expr, {{loops[position].var, i}}));
    });
    if (!is_false(own.as<Store>()->predicate))
      stores.push_back(vectorize_store(*own.as<Store>(), without_loop(loops, position)));
  }
  return block(stores);
}

// A prefetch covers as many adjacent elements as it has lanes, from its first one on.
Stmt vectorize_prefetch(const Store& prefetch, const Ranges& loops) {
  const Substitution first = pair_up(variables_of(loops), Exprs(loops.size(), 0));
  return Store{prefetch.buffer, substitute(prefetch.indices, first),
               broadcast(prefetch.value, lanes_in(loops)), substitute(prefetch.predicate, first),
               prefetch.mode};
}

}  // namespace

VectorLoops vector_loops_at(Stmt stmt) {
  Ranges loops;
  for (const For* nest = stmt.as<For>(); nest != nullptr && nest->kind == LoopKind::vectorized;
       nest = stmt.as<For>()) {
    loops.push_back({nest->var, nest->end});
    stmt = Stmt(nest->body);
  }
  return {loops, statements_of(stmt)};
}

std::optional<Reducer> reducer_of(const Expr& step, const Expr& accumulator) {
  if (step->operands.size() != 2 || step[0] != accumulator) return std::nullopt;
  for (const Reducer reducer : reducers) {
    if (!gives_index(reducer) && combine(reducer, step[0], step[1]) == step) return reducer;
  }
  return std::nullopt;
}

Stmt vectorize_store(const Store& store, Ranges loops) {
  if (is_prefetch(store.mode)) return vectorize_prefetch(store, loops);
  Expr value = as_lane_reduction(store, loops);
  if (value.defined()) {
    loops.pop_back();
  } else if (loops.size() == 1) {
    value = as_running_sum(store, loops[0]);
  } else if (!stride_across(store.indices.back(), loops) ||
             (store.indices.size() > 1 && contains_any(store.indices[0], variables_of(loops)))) {
    return unroll_and_vectorize(store, loops, loop_to_unroll(store.indices.back(), loops));
  } else if (suits_separate_channels(store.value, loops)) {
    return unroll_and_vectorize(store, loops, loops.size() - 1);
  }
  Vectorizer vectorizer(loops);
  Exprs indices = map_each(store.indices, std::ref(vectorizer));
  indices.back() = broadcast(indices.back(), lanes_in(loops));
  return Store{store.buffer, indices,
               value.defined() ? value : vectorizer.vector_over(store.value, loops),
               vectorizer(store.predicate), store.mode};
}

Stmt vectorize(const Stmt& body) {
  const auto* nest = body.as<For>();
  if (nest != nullptr && nest->kind == LoopKind::transposed) return vectorize_transposed(*nest);
  auto [loops, stores] = vector_loops_at(body);
  if (loops.empty()) return map_children(body, vectorize);
  for (Stmt& each : stores) {
    expect(each.as<Store>() != nullptr, "a vectorized loop holds more than stores");
    each = vectorize_store(*each.as<Store>(), loops);
  }
  return block(stores);
}

}  // namespace stridegen::lower
