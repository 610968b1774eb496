// Each merge of two sorted runs first compares mirrored positions, and then halves the distance
// down to 1. Every comparator puts the smaller key first, so the keys past the end can count as
// infinite, and their comparators be left out. Distances under a vector's length are shuffles in a
// register.
#include "lower/sort/bitonic_sort.h"

namespace stridegen::lower {
namespace {

// Compares each lane with the one whose number differs by these bits.
Expr exchange_lanes(const Expr& vector, int bits) {
  const int lanes = vector.lanes();
  std::vector<int> partners;
  std::vector<int> results;
  for (int lane = 0; lane < lanes; ++lane) {
    partners.push_back(lane ^ bits);
    results.push_back(lane < (lane ^ bits) ? lane : lanes + lane);
  }
  const Expr other = shuffle({vector}, partners);
  return shuffle({min(vector, other), max(vector, other)}, results);
}

// The end of a merge, from this distance on.
Expr finish_merge(Expr vector, int distance) {
  for (; distance > 0; distance /= 2) vector = exchange_lanes(vector, distance);
  return vector;
}

Expr sort_lanes(Expr vector) {
  for (int run = 2; run <= vector.lanes(); run *= 2)
    vector = finish_merge(exchange_lanes(vector, run - 1), run / 4);
  return vector;
}

Expr power_of_two(const Expr& exponent) {
  return apply(Op::shl_in_range, {make_int(1, Scalar::i32), cast(Scalar::i32, exponent)});
}

}  // namespace

Stmt bitonic_sort(const Buffer& keys, const Expr& count, int lanes) {
  const Type type(keys->element, lanes);
  const Expr vectors = ceil_div(count, lanes);
  const auto at = [&](const Expr& vector) {
    return Exprs{0, ramp(cast(Scalar::index, vector) * lanes, 1, lanes)};
  };
  const auto store = [&](const Expr& vector, const Expr& value) {
    return Store{keys, at(vector), value};
  };
  const auto for_each_vector = [&](const ExprFunction& change) {
    const Var vector = make_var("vector");
    return loop(vector, vectors, LoopKind::serial, store(vector, change(load(keys, at(vector)))));
  };
  // `distance` is in vectors.
  const auto exchange_vectors = [&](const Expr& distance, bool mirrors) {
    const Var pair = make_var("pair");
    const Var low = make_var("low", Scalar::i32);
    const Var high = make_var("high", Scalar::i32);
    const Var a = make_var("a", type);
    const Var b = make_var("b", type);
    const auto oriented = [&](const Expr& vector) { return mirrors ? reverse(vector) : vector; };
    const Expr number = cast(Scalar::i32, pair);
    const Stmt exchange =
        block({Let{a, load(keys, at(low))}, Let{b, oriented(load(keys, at(high)))},
               store(low, min(a, b)), store(high, oriented(max(a, b)))});
    return loop(pair, (vectors + cast(Scalar::index, distance)) / 2, LoopKind::serial,
                block({Let{low, number + (number & -distance)},
                       Let{high, low ^ (mirrors ? 2 * distance - 1 : distance)},
                       branch(lt(high, cast(Scalar::i32, vectors)), exchange)}));
  };

  Expr merges = 0;
  for (int level = 0; lanes << level < max_bitonic_keys; ++level)
    merges = select(lt(1 << level, vectors), level + 1, merges);
  const Var merge = make_var("merge");
  const Var step = make_var("step");
  const Stmt pad = Store{keys, {0, ramp(count, 1, lanes)}, make_int(-1, type)};
  const Stmt each_merge = block(
      {exchange_vectors(power_of_two(merge), true),
       loop(step, merge, LoopKind::serial, exchange_vectors(power_of_two(merge - 1 - step), false)),
       for_each_vector([&](const Expr& vector) { return finish_merge(vector, lanes / 2); })});
  return block(
      {pad, for_each_vector(sort_lanes), loop(merge, merges, LoopKind::serial, each_merge)});
}

}  // namespace stridegen::lower
