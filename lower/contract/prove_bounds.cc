#include "lower/contract/prove_bounds.h"

#include <algorithm>

#include "lower/contract/subscripts.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// Adds the entry check.
void impose(const Obligation& obligation, Contract& contract) {
  const auto& [condition, status, message, span, test] = obligation;
  if (!test) return contract.require(condition, status, message, span);
  const Stmt each = wrap_in_loops(test->loops, contract.make_check(test->holds, status, message));
  const Expr passes = holds_without_overflow(simplify(condition, contract.facts()));
  contract.add(branch(simplify(!passes && test->is_reached, contract.facts()), each));
}

// Whether the selects choose among the positions from `first` to before `end`, each of them can go
// either way, and no item depends on the list's subscript.
bool has_independent_items(const Expr& list, const Expr& position, Wide first, Wide end) {
  if (!contains(list, position[0])) return true;
  if (list.op() != Op::select || list[0].op() != Op::lt || list[0][0] != position) return false;
  const Wide middle = as_integer(list[0][1]).value_or(first);
  return first < middle && middle < end &&
         has_independent_items(list[1], position, first, middle) &&
         has_independent_items(list[2], position, middle, end);
}

struct Proof {
  Assignment assignment;
  std::vector<Obligation> obligations;
  std::set<std::string> narrow_assumptions;

  [[nodiscard]] auto bounds_checks() const {
    return std::ranges::count_if(obligations, [](const Obligation& each) {
      return each.status == Status::bounds && !is_true(each.condition);
    });
  }
};

class Translator {
 public:
  Translator(Frame& frame, const GraphBuilder& builder, Assumptions assumptions, Span span)
      : frame_(frame), prover_(frame, builder, std::move(assumptions), span), span_(span) {}

  Proof run(const Assignment& source, const Ranges& axes, const Buffer& target) {
    ProofContext& root = prover_.inside(prover_.outermost(), variables_of(source.axes), axes);
    scan_ = source.scan;
    axes_ = axes;
    Assignment result = {axes};
    if (target) result.indices = subscripts(target, source.indices, root, span_).first;
    result.value = translate(source.value, root);
    return {result, prover_.obligations, prover_.narrow_assumptions};
  }

 private:
  // Returns the logical indices, and whether they rely on the guards.
  std::pair<Exprs, bool> subscripts(const Buffer& source, const Exprs& written,
                                    ProofContext& context, Span span) {
    const Exprs& shape = binding_of(source, frame_).shape;
    Exprs indices;
    bool needs_guard = false;
    for (size_t axis = 0; axis < written.size(); ++axis) {
      const Expr value = translate(written[axis], context);
      const Subscript subscript = {source, written, span, axis, value, shape[axis]};
      Expr index = uses_guard_ ? Expr() : index_proved_by_loops(subscript, context, prover_);
      if (!index.defined()) {
        index = checked_index(subscript, context, prover_);
        needs_guard = needs_guard || context.unguarded != &context;
      }
      indices.push_back(index);
    }
    return {indices, needs_guard};
  }

  void prove_earlier(const Expr& read, const Exprs& indices, ProofContext& context) {
    const auto is_at_least = [&](const Expr& given, size_t axis, int least) {
      const Expr lag = simplify(given, context.facts);
      return context.facts.proves(le(least, lag)) ||
             is_true(prover_.within(lag, least, axes_[axis].extent, context, true));
    };
    const auto at_entry = [&](const Expr& given) {
      const Expr lag = simplify(given, context.facts);
      return !as_integer(lag) && prover_.site_of(context).is_entry_value(lag) ? lag : Expr();
    };
    const Expr slack = scan_.prove_earlier(indices, axes_, {is_at_least, at_entry}, read->span);
    if (!slack.defined()) return;
    const std::string text =
        fmt::format("{}{}[{}] would not be an earlier element of the scan", frame_.context,
                    read->buffer->name, to_string(indices_of(read)));
    prover_.obligations.push_back({nonnegative_at(slack, prover_.site_of(context)), Status::bounds,
                                   with_values({text}, {slack}), read->span});
  }

  // The guards of a scan's read of itself, less the inner ones that it does not need. Reads of one
  // element on both sides of a select are then one load.
  [[nodiscard]] Expr weakest_guard(const Exprs& indices, const ProofContext& context) const {
    const auto is_safe = [&](const Facts& facts) {
      for (size_t axis = 0; axis < indices.size(); ++axis) {
        if (!facts.proves(le(0, indices[axis]) && lt(indices[axis], axes_[axis].extent)))
          return false;
      }
      return facts.proves(lt(0, scan_.lag(scan_.axes[0], indices, axes_)));
    };
    const ProofContext* weakest = &context;
    while (weakest->parent->unguarded == context.unguarded && is_safe(weakest->parent->facts))
      weakest = weakest->parent;
    return weakest->guard;
  }

  // A sort's rank is bounded like the subscript of a tensor that has `count` elements.
  Expr checked_rank(const Expr& sort, const Expr& count, ProofContext& context) {
    const Expr written = rank_of(sort);
    const std::string name = to_string(sort->reducer) + "[...]";
    uses_guard_ = uses_guard_ || context.unguarded != &context;
    if (prover_.site_of(context).is_entry_value(count)) {
      const Buffer sorted = make_buffer({.name = name, .shape = {ranges_of(sort)[0].extent}});
      frame_.bindings.emplace(sorted->id, TensorBinding{.buffer = sorted, .shape = {count}});
      return subscripts(sorted, {written}, context, span_).first[0];
    }
    Expr rank = context.lifter->value(translate(written, context));
    const ProofSite site = prover_.site_of(context);
    const Expr condition = nonnegative_at(rank, site) && nonnegative_at(count - 1 - rank, site);
    const std::string text = fmt::format("{}{}[{}]", frame_.context, name, to_string(written));
    if (is_false(condition)) {
      fail(span_, "{0} may be out of range; write `select(0 <= {1} < {2}, ..., 0)` around it", text,
           to_string(written), to_string(ranges_of(sort)[0].extent));
    }
    prover_.obligations.push_back(
        {condition, Status::bounds,
         with_values({text + " would leave the sort's range"}, {condition}), span_});
    return rank;
  }

  // Memoised for each context.
  Expr translate(const Expr& expr, ProofContext& context) {
    if (expr.op() == Op::constant) return expr;
    for (ProofContext* scope = &context; scope != nullptr; scope = scope->parent) {
      for (const ProofContext* holder : {scope, scope->unguarded}) {
        const auto found = holder->translated.find(expr);
        if (found == holder->translated.end()) continue;
        uses_guard_ = uses_guard_ || (holder != holder->unguarded && expr.op() != Op::variable);
        return found->second;
      }
    }
    // A result that did not depend on the guards is valid under any others, so it is memoised
    // without them. That keeps the cost linear in the size of the DAG.
    const bool used_before = std::exchange(uses_guard_, false);
    Expr result = translated(expr, context);
    (uses_guard_ ? context : *context.unguarded).translated[expr] = result;
    uses_guard_ = uses_guard_ || used_before;
    return result;
  }

  Expr translated(const Expr& expr, ProofContext& context) {
    const auto guarded = [&](const Expr& side, const Expr& condition) {
      const bool has_obligations =
          side->reads_memory || side->has_reduction || side.scalar() == Scalar::f16;
      return translate(side, has_obligations ? prover_.under(context, condition) : context);
    };
    switch (expr.op()) {
      case Op::variable: return frame_.scalars.at(expr);
      case Op::load: {
        auto [indices, needs_guard] =
            subscripts(expr->buffer, indices_of(expr), context, expr->span);
        Expr predicate = needs_guard ? context.guard : make_bool(true);
        if (expr->buffer == scan_.tensor) {
          prove_earlier(expr, indices, context);
          predicate = weakest_guard(indices, context);
          needs_guard = context.unguarded != &context;
        }
        uses_guard_ = uses_guard_ || needs_guard;
        if (expr->buffer->name == te::list_positions) return cast(Scalar::i64, indices[0]);
        const TensorBinding& binding = binding_of(expr->buffer, frame_);
        return load(binding.buffer, binding.buffer_indices(indices), predicate, expr->span);
      }
      case Op::select: {
        const Expr test = translate(expr[0], context);
        if (as_integer(test)) return translate(expr[is_true(test) ? 1 : 2], context);
        if (reaches_every_item(expr, context)) return unguarded_items(expr, expr[0][0], context);
        const Expr if_true = guarded(expr[1], test);
        return select(test, if_true, guarded(expr[2], !test));
      }
      case Op::logical_and:
      case Op::logical_or: {
        const Expr left = translate(expr[0], context);
        const Expr needs_right = expr.op() == Op::logical_and ? left : !left;
        return is_false(needs_right) ? left
                                     : apply(expr.op(), {left, guarded(expr[1], needs_right)});
      }
      case Op::reduce: return sorts(expr->reducer) ? sort(expr, context) : reduction(expr, context);
      default: {
        const Expr node =
            map_children(expr, [&](const Expr& each) { return translate(each, context); });
        if (expr.op() == Op::cast && expr.scalar() == Scalar::f16)
          check_size_fits_f16(expr[0], context);
        return prover_.made_exact(node, *context.unguarded);
      }
    }
  }

  // Whether this select is part of a list whose subscript is a loop over all of its items, on which
  // nothing else depends. The items then need no guard, so what they share is translated once.
  bool reaches_every_item(const Expr& choice, ProofContext& context) {
    if (choice[0].op() != Op::lt) return false;
    const Expr& position = choice[0][0];
    if (position.op() != Op::load || position->buffer->name != te::list_positions ||
        position[0].op() != Op::variable)
      return false;
    const Wide items = std::ssize(position->buffer->constants);
    const Expr var = cast(Scalar::index, translate(position[0], context));
    const auto loop = std::ranges::find(context.loops, var, &Range::var);
    const auto varies = [&](const Range& other) { return contains(other.extent, var); };
    // The order of a scan's elements may rest on which item is being computed.
    const bool is_ordered =
        std::ranges::any_of(scan_.axes, [&](size_t axis) { return axes_[axis].var == var; });
    return loop != context.loops.end() && is_integer(loop->extent, items) &&
           !contains(context.guard, var) && std::ranges::none_of(context.loops, varies) &&
           !is_ordered && has_independent_items(choice, position, 0, items);
  }

  Expr unguarded_items(const Expr& list, const Expr& position, ProofContext& context) {
    if (!contains(list, position)) return translate(list, context);
    const Expr first = unguarded_items(list[1], position, context);
    return select(translate(list[0], context), first, unguarded_items(list[2], position, context));
  }

  // Refuses a call in which a size that is cast to f16 overflows. A mean would be divided by
  // infinity.
  void check_size_fits_f16(const Expr& written, ProofContext& context) {
    constexpr int64_t largest = 65519;  // the last that rounds to a finite f16
    const Expr size = translate(written, context);
    if (size.scalar() != Scalar::i64 || !prover_.site_of(context).is_entry_value(size)) return;
    const Expr exact = context.unguarded->lifter->value(size);
    Exprs guards = conjuncts(context.guard);
    std::erase_if(guards,
                  [&](const Expr& each) { return !prover_.site_of(context).is_entry_value(each); });
    uses_guard_ = uses_guard_ || !guards.empty();
    prover_.obligations.push_back(
        {is_never_reached(prover_.site_of(context)) || !all_of(guards) ||
             (le(-largest, exact) && le(exact, largest)),
         Status::limit,
         {fmt::format("{0}{1} is {{}}, which does not fit in f16; compute with f32({1}) instead",
                      frame_.context, to_string(written)),
          {exact}},
         span_});
  }

  Expr reduction(const Expr& expr, ProofContext& outer) {
    ProofContext* context = &outer;
    Ranges ranges;
    for (const Range& range : ranges_of(expr)) {
      const Expr written = translate(range.extent, *context);
      prover_.note_length(context->unguarded->lifter->subscript(written));
      Expr extent = context->unguarded->lifter->value(written);
      // Where its guards fail, an extent that comes from data could be anything.
      if (extent->reads_memory && !is_true(context->guard)) {
        extent = select(context->guard, extent, 0);
        uses_guard_ = true;
      }
      ranges.push_back({make_var(range.var->name), extent});
      context = &prover_.inside(*context, {range.var}, {ranges.back()});
    }
    return reduce(expr->reducer, ranges, translate(expr[0], *context));
  }

  // All ranks share the keys, so those are translated without the guards on a rank's own variables.
  Expr sort(const Expr& expr, ProofContext& outer) {
    const Range written = ranges_of(expr)[0];
    Exprs of_rank;
    for (const Var& var : find_all(rank_of(expr), Op::variable)) {
      for (const ProofContext* scope = &outer; scope != nullptr; scope = scope->parent) {
        const auto found = scope->translated.find(var);
        if (found != scope->translated.end() && !contains(expr[0], var) &&
            !contains(written.extent, var))
          of_rank.push_back(cast(Scalar::index, found->second));
      }
    }
    std::erase_if(of_rank,
                  [&](const Expr& var) { return !is_among(var, variables_of(outer.loops)); });
    ProofContext* keys = outer.unguarded;
    for (const Expr& guard : conjuncts(outer.guard)) {
      if (!is_true(guard) && !contains_any(guard, of_rank)) keys = &prover_.under(*keys, guard);
    }
    const Range range = {make_var(written.var->name),
                         keys->unguarded->lifter->value(translate(written.extent, *keys))};
    const Expr key = translate(expr[0], prover_.inside(*keys, {written.var}, {range}));
    // Where its guards fail, the rank could be anything. Its range must not be empty even there.
    return ranked(expr->reducer, range, key, max(checked_rank(expr, range.extent, outer), 0));
  }

  Frame& frame_;
  RangeProver prover_;
  Span span_;
  Ranges axes_;
  ScanOrder scan_;
  bool uses_guard_ = false;
};

// A proof that assumes of scalar parameters only what it gains by. Arithmetic that may wrap gives
// no facts, so without an assumption the proof may fail, or a bounds check may refuse calls that a
// guard makes safe.
Proof with_fewest_assumptions(bool has_scalars, const std::function<Proof(Assumptions)>& prove) {
  const auto attempt = [&](const Assumptions& assumptions) -> std::optional<Proof> {
    try {
      return prove(assumptions);
    } catch (const CompileError&) {
      return std::nullopt;
    }
  };
  const std::optional<Proof> cautious = attempt({});
  if (cautious && (cautious->bounds_checks() == 0 || !has_scalars)) return *cautious;
  // Arithmetic in 8 or 16 bits wraps too soon for that to be worth saving a bounds check.
  Assumptions assumptions = {.are_allowed = true, .min_bits = cautious ? 32 : 8};
  std::optional<Proof> best = cautious ? attempt(assumptions) : prove(assumptions);
  if (cautious && (!best || best->bounds_checks() >= cautious->bounds_checks())) return *cautious;

  // Narrow arithmetic wraps in real calls, so do without each such assumption in turn.
  for (const std::string& each : std::set(best->narrow_assumptions)) {
    assumptions.excluded.insert(each);
    std::optional<Proof> without = attempt(assumptions);
    if (without && without->bounds_checks() <= best->bounds_checks()) {
      best = std::move(without);
    } else {
      assumptions.excluded.erase(each);
    }
  }
  return *best;
}

}  // namespace

const TensorBinding& binding_of(const Buffer& source, Frame& frame) {
  if (source->scope == Scope::table && !frame.bindings.contains(source->id)) {
    BufferInfo info = *source;
    info.shape = map_each(source->shape, as_exact);
    frame.bindings.emplace(source->id,
                           TensorBinding{.buffer = make_buffer(info), .shape = info.shape});
  }
  return frame.bindings.at(source->id);
}

Assignment prove_bounds(const Assignment& source, const Buffer& target, Span span, Frame& frame,
                        GraphBuilder& builder) {
  Contract& contract = builder.contract;
  Ranges axes;
  for (const Range& range : source.axes) {
    axes.push_back({make_var(range.var->name), size_in(frame, range.extent, contract, span)});
  }
  const Proof proof = with_fewest_assumptions(!frame.free_scalars.empty(), [&](Assumptions given) {
    return Translator(frame, builder, std::move(given), span).run(source, axes, target);
  });
  for (const Obligation& each : proof.obligations) impose(each, contract);
  return proof.assignment;
}

}  // namespace stridegen::lower
