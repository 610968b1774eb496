// Index-set splitting for boundary conditions, to the single element. A row of a stencil is cut
// into three parts, so that no vector needs a boundary condition along the row:
//
//   the interior    the unrolled and vectorized body, without predicates or boundary conditions
//   its remainder   one register at a time, and not unrolled. This also takes the whole interior of
//                   the rows for which another condition fails, such as those next to the top edge.
//   the two edges   the body as it was written, as a scalar loop
#include "lower/loops/peel_borders.h"

#include <algorithm>
#include <numeric>

#include "lower/loops/passes.h"
#include "lower/loops/steady_state.h"
#include "lower/loops/vectorizer.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"

namespace stridegen::lower {
namespace {

// The least common multiple of the constants that the position is divided by, or 0 if that is
// large. A vector that starts at a multiple of it has the same pattern of quotients in each
// iteration.
int64_t period_of(const Store& store, const Var& position) {
  int64_t period = 1;
  for (const Expr& expr : own_exprs(store)) {
    walk(expr, [&](const Expr& node) {
      const bool divides = (node.op() == Op::div || node.op() == Op::mod) &&
                           node.type() == Scalar::index && contains(node[0], position) &&
                           stride_along(node[0], position);
      const Wide divisor = divides ? as_integer(node[1]).value_or(1) : 1;
      const bool is_short =
          divisor >= 1 && divisor <= limits::vector_lanes && period <= limits::vector_lanes;
      period = is_short ? std::lcm(period, static_cast<int64_t>(divisor)) : 0;
      return true;
    });
  }
  return period;
}

class BorderPeeler {
 public:
  BorderPeeler(RowNest row, Facts facts, const Capabilities& capabilities, const Exprs& may_alias)
      : row_(std::move(row)), facts_(std::move(facts)), capabilities_(capabilities) {
    const Store& store = row_.store();
    int widest = bytes(store.buffer->element);
    for (const Expr& expr : own_exprs(store)) {
      walk(expr, [&](const Expr& node) {
        if (node.scalar() != Scalar::index) widest = std::max(widest, bytes(node.scalar()));
        has_functions_ = has_functions_ || is_math_function(node.op());
        if (node.op() == Op::load) note_load(node, may_alias);
        return true;
      });
    }
    can_mask_ = can_mask_ && capabilities.can_mask(store.buffer->element);
    register_lanes_ = std::min<int64_t>(capabilities.vector_bytes / widest, lanes_in({row_.lane}));
  }

  // Nothing where masked vectors at the edges are as good.
  std::optional<Stmt> run() {
    const Store store = row_.store();
    const Var& position = row_.lane.var;
    if (has_dependence_ || !contains(store.indices.back(), position)) return std::nullopt;
    // The analysis takes the whole row for one vectorized loop.
    Ranges loops = row_.unrolled;
    loops.insert(loops.end(), row_.channels.begin(), row_.channels.end());
    const Stmt whole = For{position, 0, row_.length, LoopKind::vectorized,
                           wrap_in_loops(loops, store, LoopKind::unrolled)};
    const SteadyState interior(whole, facts_, {.lane = position});
    // A masked load that the processor lacks takes several branches.
    constexpr int min_costly_loads = 3;
    const bool has_costly_masks =
        shifts_inward() && masked_loads_ >= min_costly_loads && store.mode == StoreMode::plain;
    if (!interior.saves_gathers && !has_costly_masks) return std::nullopt;
    // Non-temporal stores are slow in a cache line that the edge's ordinary ones also write.
    row_.body.back() = Store{store.buffer, store.indices, store.value, store.predicate};
    const SteadyState any_row(whole, facts_, {.lane = position, .keeps_uniform_conditions = true});
    const Stmt remainder = any_row.simplified(row_.body.back());
    if (remainder.as<Store>() == nullptr) return std::nullopt;

    Expr first = 0;
    Expr end = row_.length;
    std::vector<Polynomial> uniform;
    for (const SteadyState* state : {&interior, &any_row}) {
      for (const Polynomial& slack : state->slacks) {
        if (!contains(slack.to_expr(), position)) {
          expect(state == &interior, "the remainder's loop needs a condition that it never tests");
          uniform.push_back(slack);
        } else if (!restrict_to(slack, position, first, end) ||
                   ((has_functions_ || !interior.saves_gathers) && !state->has_thin_edge(slack))) {
          return std::nullopt;
        }
      }
    }
    const int64_t period = period_of(*remainder.as<Store>(), position);
    if (period == 0 || register_lanes_ % period != 0 || lanes_in({row_.lane}) % period != 0)
      return std::nullopt;

    const Expr length = named("row_end", row_.stored_length());
    const Expr periods_before = named("interior_begin", ceil_div(first, period));
    const Expr periods = min(end, length) / period - periods_before;
    const Expr periods_inside =
        named("interior_length",
              select(le(shifts_inward() ? register_lanes_ / period : 1, periods), periods, 0));
    first = periods_before * period;
    const Expr inside = periods_inside * period;
    // The remainder's loop can take the whole interior. A separate loop gains only if it is
    // unrolled, wider than a register, or free of masks or tests that the remainder needs.
    Expr done = 0;
    if (!shifts_inward() || !row_.unrolled.empty() || !uniform.empty() ||
        register_lanes_ < lanes_in({row_.lane})) {
      const Expr vectors =
          named("vectors", select(all_nonnegative(uniform), inside / row_.lane.extent, 0));
      stmts_.push_back(interior_loop(interior.simplified(block(row_.body)), first, vectors));
      done = vectors * row_.lane.extent;
    }
    stmts_.push_back(remainder_loop(*remainder.as<Store>(), first, done, inside));
    stmts_.push_back(edge_loop(first, inside, length));
    return block(stmts_);
  }

  Stmt with_short_rows(const Stmt& usual) {
    constexpr int max_registers = 8;
    constexpr int64_t max_cost = 32;  // beside a costlier body, a mask hardly shows
    const Store store = row_.store();
    const Var& position = row_.lane.var;
    if (capabilities_.can_mask(Scalar::u8) || !is_idempotent_ || row_.body.size() > 1 ||
        !row_.channels.empty() || !row_.unrolled.empty() || store.mode != StoreMode::plain ||
        store.buffer->scope != Scope::global || cost_of(store.value) > max_cost ||
        period_of(store, position) != 1 || register_lanes_ < 2)
      return usual;
    const SteadyState state(For{position, 0, row_.length, LoopKind::vectorized, store}, facts_,
                            {.lane = position, .keeps_uniform_conditions = true});
    const Stmt unmasked = state.simplified(store);
    Expr first = 0;
    Expr end = row_.length;
    for (const Polynomial& slack : state.slacks) {
      if (!restrict_to(slack, position, first, end)) return usual;
    }
    const Expr length = simplify(row_.stored_length(), facts_);
    if (unmasked.as<Store>() == nullptr || !is_true(unmasked.as<Store>()->predicate) ||
        as_integer(length) || !is_integer(first, 0) || !facts_.proves(le(length, end)))
      return usual;
    can_mask_ = false;
    return branch(le(register_lanes_, length) && le(length, max_registers * register_lanes_),
                  remainder_loop(*unmasked.as<Store>(), 0, 0, length), usual);
  }

 private:
  void note_load(const Expr& access, const Exprs& may_alias) {
    const Store& store = row_.store();
    const bool is_written = may_share_memory(access->buffer, store.buffer);
    has_dependence_ =
        has_dependence_ ||
        (is_written && (access->buffer != store.buffer || indices_of(access) != store.indices));
    const auto can_run_in_place = [&](const Buffer& buffer) {
      return std::ranges::any_of(may_alias, [&](const Expr& handle) {
        return handle == buffer->handle || is_among(handle, buffer->aliases);
      });
    };
    const bool may_be_in_place = can_run_in_place(access->buffer) && can_run_in_place(store.buffer);
    is_idempotent_ = is_idempotent_ && !is_written && !may_be_in_place;
    const Expr index = indices_of(access).back();
    if (!contains(index, row_.lane.var)) return;
    // A gather cannot be masked. We recognise one by a cast in its subscript that depends on the
    // lane.
    can_mask_ = can_mask_ && capabilities_.can_mask(access.scalar()) &&
                std::ranges::none_of(find_all(index, Op::cast), [&](const Expr& each) {
                  return contains(each, row_.lane.var);
                });
    masked_loads_ += contains(predicate_of(access), row_.lane.var) ? 1 : 0;
  }

  // Whether the last register overlaps the one before it, in place of a mask.
  [[nodiscard]] bool shifts_inward() const { return !can_mask_ && is_idempotent_; }

  // False in the iterations of the unrolled loops that are past the last row or the last term.
  [[nodiscard]] Expr has_work() const {
    const Store& store = row_.store();
    const Expr& value = store.value;
    const bool may_keep = value.op() == Op::select && value[2] == load(store.buffer, store.indices);
    Exprs parts = conjuncts(may_keep ? store.predicate && value[0] : store.predicate);
    std::erase_if(parts, [&](const Expr& part) {
      return part->reads_memory || contains(part, row_.lane.var) ||
             contains_any(part, variables_of(row_.channels));
    });
    return all_of(parts);
  }

  Expr named(const char* name, const Expr& given) {
    Expr value = simplify(given, facts_);
    if (as_integer(value)) return value;
    Var var = make_var(name);
    stmts_.emplace_back(Let{var, value});
    return var;
  }

  [[nodiscard]] Stmt interior_loop(const Stmt& body, const Expr& first, const Expr& vectors) const {
    const Var vector = make_var("interior");
    const Stmt work = row_.vector_at(body, first + vector * row_.lane.extent, row_.lane.extent);
    return loop(vector, vectors, LoopKind::serial,
                wrap_in_loops(row_.unrolled, work, LoopKind::unrolled));
  }

  // For the elements from `done` to `inside` of the interior, which begins at `first`.
  [[nodiscard]] Stmt remainder_loop(Store store, const Expr& first, const Expr& done,
                                    const Expr& inside) const {
    const Var part = make_var("remainder");
    Expr start = done + part * register_lanes_;
    if (shifts_inward()) {
      const int64_t period = period_of(store, row_.lane.var);
      start = min(start / period, (inside - register_lanes_) / period) * period;
    } else {
      const Expr exists = lt(row_.lane.var, first + inside);
      store = *map_own_exprs(store, [&](const Expr& expr) {
                 return guard_loads(expr, exists);
               }).as<Store>();
      store.predicate = exists && store.predicate;
    }
    const Stmt parts = loop(part, ceil_div(inside - done, register_lanes_), LoopKind::serial,
                            row_.vector_at(store, first + start, register_lanes_));
    // Computing each mask would cost as much as a cheap body.
    const bool peels = !shifts_inward() && cost_of(store.value) <= 8;
    return branch(
        lt(done, inside),
        wrap_in_loops(row_.unrolled, branch(has_work(), peels ? peel_tail(parts) : parts)));
  }

  // One loop serves both edges: it skips the interior.
  [[nodiscard]] Stmt edge_loop(const Expr& first, const Expr& inside, const Expr& length) const {
    const Var edge = make_var("edge");
    const Var position = make_var(row_.lane.var->name);
    const Stmt element =
        wrap_in_loops(row_.channels, substitute(row_.body.back(), {{row_.lane.var, position}}));
    return loop(edge, length - inside, LoopKind::serial,
                block({Let{position, select(lt(edge, first), edge, edge + inside)},
                       wrap_in_loops(row_.unrolled, branch(has_work(), element))}));
  }

  RowNest row_;
  Facts facts_;
  const Capabilities& capabilities_;
  Stmts stmts_;
  int64_t register_lanes_ = 1;
  int masked_loads_ = 0;
  bool can_mask_ = true;         // the processor has masked forms of all the vector accesses
  bool is_idempotent_ = true;    // computing an element twice does no harm
  bool has_dependence_ = false;  // an element is computed from another one of the same buffer
  bool has_functions_ = false;   // scalar code would be many times slower than a gather
};

}  // namespace

std::optional<Stmt> peel_borders(const RowNest& row, const Facts& facts,
                                 const Capabilities& capabilities, const Exprs& may_alias) {
  return BorderPeeler(row, facts, capabilities, may_alias).run();
}

Stmt with_short_rows_shifted(const Stmt& usual, const RowNest& row, const Facts& facts,
                             const Capabilities& capabilities, const Exprs& may_alias) {
  return BorderPeeler(row, facts, capabilities, may_alias).with_short_rows(usual);
}

}  // namespace stridegen::lower
