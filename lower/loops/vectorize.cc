// Vectorization for the CPU. Legality was settled when the schedule was applied, so this only
// widens expressions.
#include <algorithm>
#include <span>

#include "lower/loops/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Widens expressions over the lanes of one loop variable.
class Vectorizer {
 public:
  Vectorizer(Var var, int lanes) : var_(std::move(var)), lanes_(lanes) {}

  // The result stays a scalar if it is the same in all lanes.
  Expr operator()(const Expr& expr) { return rewriter_(expr); }

  Stmt store(const Store& scalar) {
    Exprs indices = map_each(scalar.indices, std::ref(*this));
    indices.back() = broadcast(indices.back(), lanes_);
    return Store{scalar.buffer, indices, broadcast(value_of(scalar), lanes_),
                 (*this)(scalar.predicate), scalar.mode};
  }

 private:
  // The value to store. If it adds the previous element of the same buffer, the loop is an integer
  // prefix sum (see is_running_sum), and becomes a prefix sum across the lanes plus the carry from
  // before lane 0.
  Expr value_of(const Store& store) {
    for (size_t side = 0; store.value.op() == Op::add && side < 2; ++side) {
      const bool carries =
          std::ranges::any_of(find_all(store.value[side], Op::load), [&](const Expr& each) {
            return each->buffer == store.buffer &&
                   is_integer(simplify(store.indices.back() - indices_of(each).back()), 1);
          });
      if (!carries || !is_integer(simplify(store.indices.back() -
                                           substitute(store.indices.back(), {{var_, var_ - 1}})),
                                  1))
        continue;
      return prefix_sums(broadcast((*this)(store.value[1 - side]), lanes_)) +
             substitute(store.value[side], {{var_, 0}});
    }
    return (*this)(store.value);
  }

  // Sklansky's parallel prefix sum. In each of log2(lanes) rounds, the upper half of every block
  // adds the last lane of its lower half.
  [[nodiscard]] Expr prefix_sums(Expr sums) const {
    const Expr zero = make_int(0, sums.type());
    for (int half = 1; half < lanes_; half *= 2) {
      std::vector<int> sources(lanes_);
      for (int lane = 0; lane < lanes_; ++lane) {
        sources[lane] = (lane & half) != 0 ? (lane & -half) - 1 : lanes_ + lane;
      }
      sums = sums + shuffle({sums, zero}, sources);
    }
    return sums;
  }

  Expr vectorized(const Expr& expr) {
    if (!contains(expr, var_)) return expr;
    if (expr.type() == Scalar::index) {
      if (Expr simple = as_ramp_or_pattern(expr); simple.defined()) return simple;
    }
    Expr node = map_children(expr, std::ref(*this));
    if (node.op() == Op::load && node->operands.size() == 2) {
      return load(node->buffer, {broadcast(node[0], lanes_)}, node[1]);
    }
    const bool orders = node.op() == Op::lt || node.op() == Op::le;
    return orders && node[0].scalar() == Scalar::index ? narrowed_comparison(node) : node;
  }

  // Writes an index as a ramp, or as a scalar plus constant offsets for the lanes, such as for l
  // / 2. Undefined if it is neither.
  Expr as_ramp_or_pattern(const Expr& expr) try {
    if (const auto stride = stride_along(expr, var_))
      return ramp(substitute(expr, {{var_, 0}}), *stride, lanes_);
    std::vector<Polynomial::Term> uniform;
    std::vector<Polynomial::Term> varying;
    const Polynomial whole = Polynomial::of(expr);
    for (const Polynomial::Term& term : whole.terms()) {
      (contains_any_lane(term) ? varying : uniform).push_back(term);
    }
    const Expr pattern = Polynomial(varying).to_expr();
    Exprs offsets;
    for (int lane = 0; lane < lanes_; ++lane) {
      offsets.push_back(substitute(pattern, {{var_, lane}}));
      if (!as_integer(offsets.back())) return {};
    }
    return Expr({.op = Op::add,
                 .type = {Scalar::index, lanes_},
                 .operands = {broadcast(Polynomial(uniform).to_expr(), lanes_), concat(offsets)}});
  } catch (const TooComplex&) {
    return {};
  }

  [[nodiscard]] bool contains_any_lane(const Polynomial::Term& term) const {
    return std::ranges::any_of(term.atoms, [&](const Expr& atom) { return contains(atom, var_); });
  }

  // Computes a tail's mask, such as t + l < n, in 32-bit lanes: l < clamp(n - t).
  [[nodiscard]] Expr narrowed_comparison(const Expr& node) const {
    const bool ramp_is_first = node[0].op() == Op::ramp;
    const Expr& moving = node[ramp_is_first ? 0 : 1];
    const Expr& fixed = node[ramp_is_first ? 1 : 0];
    const Wide step = moving.op() == Op::ramp ? as_integer(moving[1]).value_or(0) : 0;
    if (fixed.op() != Op::broadcast || step == 0 || step > INT16_MAX || step < INT16_MIN)
      return node;
    const int64_t reach = static_cast<int64_t>(step < 0 ? -step : step) * lanes_;
    const Expr offsets = ramp(make_int(0, Scalar::i32), make_int(step, Scalar::i32), lanes_);
    const Expr bound =
        cast(Scalar::i32, clamp(fixed[0], moving[0] - reach, moving[0] + reach) - moving[0]);
    return ramp_is_first ? apply(node.op(), {offsets, bound}) : apply(node.op(), {bound, offsets});
  }

  Var var_;
  int lanes_;
  Rewriter rewriter_{[this](const Expr& expr, Rewriter&) { return vectorized(expr); }};
};

// Transposes a square block of vectors in registers. Shuffles are cheapest within 16 bytes, so
// whole 16-byte groups are exchanged first, which can often be folded into the loads, and the
// remaining rounds interleave within the groups.
Exprs transpose_block(Exprs rows, Stmts& lets) {
  const auto side = static_cast<int>(rows.size());
  const int group = std::min(side, 16 / bytes(rows[0].scalar()));
  const auto name_all = [&](const Exprs& values) {
    for (int i = 0; i < side; ++i) {
      rows[i] = make_var("row", values[i].type());
      lets.emplace_back(Let{rows[i], values[i]});
    }
  };
  const auto mix = [&](int a, int b, const auto& source_of_lane) {
    std::vector<int> lanes(side);
    for (int lane = 0; lane < side; ++lane) lanes[lane] = source_of_lane(lane);
    return shuffle({rows[a], rows[b]}, lanes);
  };
  name_all(Exprs(rows));
  Exprs next(side);
  for (int size = side / 2; size >= group; size /= 2) {
    for (int i = 0; i < side; ++i) {
      next[i] = mix(i & ~size, i | size, [&](int lane) {
        return ((lane & size) != 0 ? side : 0) + ((lane & ~size) | (i & size));
      });
    }
    name_all(next);
  }
  for (int round = 1; round < group; round *= 2) {
    for (int i = 0; i < side; ++i) {
      const int first = i / group * group + i % group / 2;
      next[i] = mix(first, first + group / 2, [&](int lane) {
        return lane % 2 * side + lane / group * group + i % 2 * (group / 2) + lane % group / 2;
      });
    }
    name_all(next);
  }
  return rows;
}

// Unrolls the store over `rows`. Each row's address is the previous one plus the stride (strength
// reduction), since keeping every multiple of the stride would spill registers.
std::vector<Store> unroll_rows(const Store& store, const For& rows, const Var& lane, Stmts& lets) {
  ExprMap<Expr> firsts;  // each index at lane 0 of the previous row
  const auto advance_row = [&](const Exprs& indices, int row, ExprSet& done) -> Exprs {
    const Expr& index = indices[0];
    const auto stride = stride_along(index, rows.var);
    const auto step = stride_along(index, lane);
    if (indices.size() != 1 || !stride || !step || as_integer(*stride) || index->reads_memory ||
        contains_any(*stride + *step, {rows.var, lane}))
      return indices;
    if (done.insert(index).second) {
      const Expr first = row == 0 ? simplify(substitute(index, {{rows.var, 0}, {lane, 0}}))
                                  : firsts[index] + *stride;
      lets.emplace_back(Let{firsts[index] = make_var("first"), first});
    }
    return {firsts[index] + *step * lane};
  };
  std::vector<Store> stores;
  for (int row = 0; row < extent_of(rows); ++row) {
    ExprSet done;
    Store own = store;
    own.indices = advance_row(store.indices, row, done);
    own.value = rewrite_up(store.value, [&](const Expr& node) {
      return node.op() == Op::load
                 ? load(node->buffer, advance_row(indices_of(node), row, done), predicate_of(node))
                 : node;
    });
    const auto at_row = [&](const Expr& expr) {
      return simplify(substitute(expr, {{rows.var, row}}));
    };
    stores.push_back(*map_own_exprs(own, at_row).as<Store>());
  }
  return stores;
}

// Loads vectors along the outer loop, transposes them, and stores vectors along the inner loop.
Stmt vectorize_transposed(const For& outer) {
  const auto* inner = outer.body.as<For>();
  const Stmts body = inner != nullptr ? statements_of(inner->body) : Stmts{outer.body};
  const Store* store = inner != nullptr ? body.back().as<Store>() : nullptr;
  if (store == nullptr || is_prefetch(store->mode))
    return For{outer.var, outer.begin, outer.end, LoopKind::serial, vectorize(outer.body)};
  const int side = extent_of(outer);
  Stmts stmts;
  // Prefetches come before the store, and run along the loads.
  for (const Stmt& prefetch : std::span(body).first(body.size() - 1)) {
    for (const Store& row : unroll_rows(*prefetch.as<Store>(), *inner, outer.var, stmts)) {
      stmts.push_back(Vectorizer(outer.var, side).store(row));
    }
  }
  Exprs rows;
  for (const Store& row :
       unroll_rows({store->buffer, {0}, store->value}, *inner, outer.var, stmts)) {
    rows.push_back(broadcast(Vectorizer(outer.var, side)(row.value), side));
  }
  rows = transpose_block(rows, stmts);
  Store destination = *store;
  destination.value = 0;
  auto next_row = rows.begin();
  for (Store& row : unroll_rows(destination, outer, inner->var, stmts)) {
    row.value = *next_row++;
    stmts.push_back(Vectorizer(inner->var, side).store(row));
  }
  return block(stmts);
}

}  // namespace

Stmt vectorize(const Stmt& body) {
  const auto* nest = body.as<For>();
  if (nest != nullptr && nest->kind == LoopKind::transposed) return vectorize_transposed(*nest);
  if (nest == nullptr || nest->kind != LoopKind::vectorized) return map_children(body, vectorize);
  Stmts stores = statements_of(nest->body);
  for (Stmt& each : stores) {
    expect(each.as<Store>() != nullptr, "a vectorized loop holds more than stores");
    each = Vectorizer(nest->var, extent_of(*nest)).store(*each.as<Store>());
  }
  return block(stores);
}

}  // namespace stridegen::lower
