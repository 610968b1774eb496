#include "lower/contract/prove_bounds.h"

#include <algorithm>
#include <deque>

#include "lower/contract/exact.h"
#include "lower/contract/value_bounds.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// What is known at a point of an expression: the loops around it, and its path condition.
struct Context {
  Facts facts;
  Expr guard = make_bool(true);
  Context* parent = nullptr;     // with one guard fewer, or outside the innermost reduction
  Context* unguarded = nullptr;  // the same loops with no guard; itself if there is none
  Ranges loops;
  Substitution translated;
  ExprMap<Context*> children;
  std::optional<Lifter> lifter;
};

// A condition that a proof relies on, and that the contract must therefore check.
struct Obligation {
  Expr condition;
  Status status = Status::bounds;
  Message message;
  Span span;
  std::optional<PointTest> exhaustive_test;  // decides the calls that fail the condition
};

// Adds the entry check.
void impose(const Obligation& obligation, Contract& contract) {
  const auto& [condition, status, message, span, test] = obligation;
  if (!test) return contract.require(condition, status, message, span);
  const Stmt each = wrap_in_loops(test->loops, contract.make_check(test->holds, status, message));
  const Expr passes = holds_without_overflow(simplify(condition, contract.facts()));
  contract.add(branch(simplify(!passes && test->is_reached, contract.facts()), each));
}

bool has_bit_operations(const Expr& index) {
  return std::ranges::any_of(std::array{Op::bit_and, Op::bit_or, Op::bit_xor, Op::shl, Op::shr},
                             [&](Op op) { return !find_all(index, op).empty(); });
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

  [[nodiscard]] auto bounds_checks() const {
    return std::ranges::count_if(obligations, [](const Obligation& each) {
      return each.status == Status::bounds && !is_true(each.condition);
    });
  }
};

class Translator {
 public:
  // With `trusts_scalars`, arithmetic on the caller's scalars may be assumed not to wrap, at the
  // price of an entry check that refuses the calls in which it does.
  Translator(Frame& frame, const GraphBuilder& builder, bool trusts_scalars, Span span)
      : frame_(frame),
        contract_(builder.contract),
        steps_(builder.graph.steps),
        trusts_scalars_(trusts_scalars),
        span_(span) {}

  Assignment run(const Assignment& source, const Ranges& axes, const Buffer& target) {
    Context& outside = new_context(contract_.facts(), nullptr);
    Context& root = inside(outside, variables_of(source.axes), axes);
    scan_ = source.scan;
    axes_ = axes;
    Assignment result = {axes};
    if (target) result.indices = subscripts(target, source.indices, root, span_).first;
    result.value = translate(source.value, root);
    return result;
  }

  std::vector<Obligation> obligations;

 private:
  Context& new_context(const Facts& facts, Context* parent) {
    constexpr size_t max_contexts = 20000;
    if (contexts_.size() > max_contexts)
      fail(span_, "this statement has too many guards to prove its bounds");
    Context& context = contexts_.emplace_back(Context{.facts = facts, .parent = parent});
    context.unguarded = &context;
    if (parent != nullptr) {
      context.guard = parent->guard;
      context.loops = parent->loops;
    }
    context.lifter.emplace(
        [this, &context](const Expr& value, Scalar type) { return fits(value, type, context); });
    return context;
  }

  Context& inside(Context& outer, const Exprs& source_variables, const Ranges& ranges) {
    Context& context = new_context(outer.facts.with(ranges), &outer);
    for (size_t i = 0; i < ranges.size(); ++i) {
      context.translated[source_variables[i]] = cast(Scalar::i64, ranges[i].var);
      context.loops.push_back(ranges[i]);
    }
    if (outer.unguarded != &outer) {
      context.unguarded = &inside(*outer.unguarded, source_variables, ranges);
    }
    return context;
  }

  // The context under one more guard. Each conjunct gets a context of its own, so that a load in a
  // guard and the same load behind that guard translate to one expression.
  Context& under(Context& outer, const Expr& given) {
    const Expr condition = push_negation(given);
    if (condition.op() == Op::logical_and) return under(under(outer, condition[0]), condition[1]);
    Context*& child = outer.children[condition];
    if (child == nullptr) {
      child = &new_context(outer.facts.with(outer.lifter->condition(condition)), &outer);
      child->guard = outer.guard && condition;
      child->unguarded = outer.unguarded;
    }
    return *child;
  }

  [[nodiscard]] ProofSite site_of(const Context& context) const {
    return {contract_, context.facts, context.loops, context.guard};
  }

  // The entry condition under which the value lies from `low` to `high`. Each end is proved from
  // the index algebra alone, or with the ranges that value_bounds.h finds for the rest. With
  // `needs_value_bounds`, only those ranges may give rise to an entry check.
  Expr within(const Expr& value, const Expr& low, const Expr& high, Context& context,
              bool needs_value_bounds) {
    ProofSite site = site_of(context);
    const auto ends = [&](const Expr& form) {
      const Expr above = nonnegative_at(form - low, site);
      return std::pair(above, nonnegative_at(high - form, site));
    };
    auto [above, below] = ends(value);
    if (is_true(above && below)) return above;
    if (needs_value_bounds) {
      above = make_bool(is_true(above));
      below = make_bool(is_true(below));
    }
    const Bounded bounded = with_known_bounds(value, site, *context.lifter, steps_);
    if (bounded.value != value) {
      is_approximate_ = is_approximate_ || bounded.is_approximate;
      site.facts = bounded.facts;
      const auto [also_above, also_below] = ends(bounded.value);
      above = above || (bounded.assumed && also_above);
      below = below || (bounded.assumed && also_below);
    }
    Expr condition = above && below;
    const bool divides = !find_all(bounded.value, Op::div).empty();
    if (as_integer(condition) || !divides) return condition;
    return condition || (bounded.assumed && within_by_intervals(bounded.value, low, high, site));
  }

  // Whether the polynomial is of sizes, small constants and data of up to 32 bits, so that it
  // overflows only for sizes that no memory holds. A check against that refuses no real call. A
  // scalar counts as a size if it is known to be small, or if it is a reduction's length, such as
  // a filter's radius.
  [[nodiscard]] bool is_modest(const Polynomial& p, const Facts& facts) const {
    constexpr Wide largest_factor = 1 << 20;
    const auto is_like_a_size = [&](const Expr& atom) {
      if (atom.op() == Op::abs || atom.op() == Op::min || atom.op() == Op::max) {
        const auto is_modest_operand = [&](const Expr& each) {
          return is_modest(Polynomial::of(each), facts);
        };
        if (std::ranges::all_of(atom->operands, is_modest_operand)) return true;
      }
      return is_among(atom, lengths_) || facts.proves(le(INT32_MIN, atom) && le(atom, INT32_MAX));
    };
    return std::ranges::all_of(p.terms(), [&](const Polynomial::Term& term) {
      const auto is_size = [&](const Expr& atom) {
        if (atom->reads_memory) {
          const ValueRange range = value_range(atom);
          return term.atoms.size() == 1 && range.low >= INT32_MIN && range.high <= UINT32_MAX;
        }
        return (atom.op() != Op::cast || bits(atom[0].scalar()) < 64) &&
               (trusts_scalars_ || !contains_any(atom, frame_.free_scalars) ||
                is_like_a_size(atom));
      };
      return term.coefficient <= largest_factor && term.coefficient >= -largest_factor &&
             term.atoms.size() <= 3 && std::ranges::all_of(term.atoms, is_size);
    });
  }

  // Whether the value fits in the type, if need be by adding an entry check.
  bool fits(const Expr& value, Scalar type, Context& context) try {
    const Polynomial p = Polynomial::of(value);
    const Polynomial above = p - lowest(type);
    const Polynomial below = std::min<Wide>(highest(type), INT64_MAX) - p;
    const auto proves = [&](const Facts& facts) {
      return facts.proves_nonnegative(above) && facts.proves_nonnegative(below);
    };
    if (proves(context.facts) || (type == Scalar::i64 && contract_.refuses_overflow_of(value)))
      return true;
    const bool may_check =
        may_check_ && (type == Scalar::i64 ? is_modest(p, context.facts) : trusts_scalars_);
    // Some headroom keeps the constants of the condition itself from overflowing.
    const Wide headroom = bits(type) == 64 ? Wide{1} << 60 : 0;
    const Expr low = make_int(lowest(type) + (is_signed(type) ? headroom : 0), Scalar::index);
    const Expr high = make_int(std::min<Wide>(highest(type), INT64_MAX) - headroom, Scalar::index);
    const bool is_opaque = value->reads_memory || value->has_reduction;
    if (!may_check && !is_opaque && !has_bit_operations(value)) return false;
    const bool is_modest_i64 = may_check && type == Scalar::i64;
    const Expr condition = within(value, low, high, context, value->reads_memory && !is_modest_i64);
    if (is_true(condition)) return true;
    if (!may_check && !(may_check_ && is_opaque && trusts_scalars_)) return false;
    if (is_false(condition)) return false;
    const std::string text = fmt::format("{}the index arithmetic {} may overflow {}",
                                         frame_.context, to_string(value), to_string(type));
    obligations.push_back({condition, Status::limit, with_values({text}, {condition}), span_});
    return true;
  } catch (const TooComplex&) {
    return false;
  }

  // ---- Subscripts ----

  // Gives a u64 under `% n` or `min(., n)` explicit bounds, which the index algebra cannot derive.
  Expr bounded_u64(const Expr& subscript, Context& context) {
    const bool is_bounded = subscript.op() == Op::mod || subscript.op() == Op::min;
    if (subscript.scalar() != Scalar::u64 || !is_bounded || subscript[1]->reads_memory) return {};
    const Expr last = context.lifter->subscript(subscript[1]) - (subscript.op() == Op::mod ? 1 : 0);
    return min(max(cast(Scalar::index, subscript), 0), last);
  }

  // Tries several liftings of a subscript, and returns the one that is best proved to stay inside
  // the extent, with the entry condition for that.
  std::pair<Expr, Expr> best_form(const Expr& given, bool is_bare_data, const Expr& extent,
                                  Context& context) {
    Context& plain = *context.unguarded;
    Expr index = plain.lifter->subscript(given);
    Expr condition = make_bool(false);
    Exprs tried;
    // A guard may speak of the value as it is without the other guards.
    for (const Expr& form : {context.lifter->subscript(given), context.lifter->value(given),
                             plain.lifter->value(given), bounded_u64(given, context)}) {
      if (!form.defined() || is_true(condition) || is_among(form, tried)) continue;
      tried.push_back(form);
      const Expr needed = within(form, 0, extent - 1, context, is_bare_data);
      if (is_true(needed) || (is_false(condition) && !is_false(needed))) {
        condition = needed;
        index = form;
      }
    }
    if (is_false(condition) && contract_.facts().proves(le(extent, 0)))
      condition = is_never_reached(site_of(context));
    return {index, condition};
  }

  // Clamps a subscript whose bound comes from float arithmetic. That bound could be one rounding
  // off, and the access must be safe even then.
  [[nodiscard]] Expr made_safe(const Expr& index, const Expr& extent) const {
    const bool may_hold_floats =
        index->reads_memory || std::ranges::any_of(find_all(index, Op::cast), [](const Expr& each) {
          return is_float(each[0].scalar());
        });
    return is_approximate_ && may_hold_floats ? clamp(index, 0, extent - 1) : index;
  }

  // Returns the logical indices, and whether they rely on the guards.
  std::pair<Exprs, bool> subscripts(const Buffer& source, const Exprs& written, Context& context,
                                    Span span) {
    const TensorBinding& binding = binding_of(source, frame_);
    Exprs indices;
    bool needs_guard = false;
    for (size_t axis = 0; axis < written.size(); ++axis) {
      const Expr given = translate(written[axis], context);
      const Expr& extent = binding.shape[axis];
      const bool is_bare_data =
          written[axis].op() == Op::load ||
          (written[axis].op() == Op::cast && written[axis][0].op() == Op::load);
      Context& plain = *context.unguarded;
      if (const Expr index = plain.lifter->subscript(given);
          !uses_guard_ && plain.facts.proves(le(0, index) && lt(index, extent))) {
        indices.push_back(made_safe(index, extent));
        continue;
      }
      auto [index, condition] = best_form(given, is_bare_data, extent, context);
      auto test =
          is_true(condition) ? std::nullopt : test_of_each_point(index, extent, site_of(context));
      if (const auto decided = test ? test->decided() : std::nullopt) {
        condition = make_bool(*decided);
        test.reset();
      }
      // Drop the run-time test, so that a subscript that is out of range in every call is a compile
      // error.
      if (is_false(condition) && !has_bit_operations(index)) test.reset();
      const std::string text =
          fmt::format("{}{}[{}]", frame_.context, source->name, to_string(written));
      if (is_false(condition) && !test) {
        report(text, written[axis], index, extent, context, span,
               edge_advice(source, written, axis, index, context.facts, span));
      }
      obligations.push_back(
          {condition, Status::bounds,
           with_values({fmt::format("{} would leave axis {} of {}, whose extent is {{}}", text,
                                    axis, source->name),
                        {extent}},
                       {condition}),
           span, test});
      needs_guard = needs_guard || &plain != &context;
      indices.push_back(made_safe(index, extent));
    }
    return {indices, needs_guard};
  }

  void prove_earlier(const Expr& read, const Exprs& indices, Context& context) {
    const auto is_at_least = [&](const Expr& given, size_t axis, int least) {
      const Expr lag = simplify(given, context.facts);
      return context.facts.proves(le(least, lag)) ||
             is_true(within(lag, least, axes_[axis].extent, context, true));
    };
    const auto at_entry = [&](const Expr& given) {
      const Expr lag = simplify(given, context.facts);
      return !as_integer(lag) && site_of(context).is_entry_value(lag) ? lag : Expr();
    };
    const Expr slack = scan_.prove_earlier(indices, axes_, {is_at_least, at_entry}, read->span);
    if (!slack.defined()) return;
    const std::string text =
        fmt::format("{}{}[{}] would not be an earlier element of the scan", frame_.context,
                    read->buffer->name, to_string(indices_of(read)));
    obligations.push_back({nonnegative_at(slack, site_of(context)), Status::bounds,
                           with_values({text}, {slack}), read->span});
  }

  // The guards of a scan's read of itself, less the inner ones that it does not need. Reads of one
  // element on both sides of a select are then one load.
  [[nodiscard]] Expr weakest_guard(const Exprs& indices, const Context& context) const {
    const auto is_safe = [&](const Facts& facts) {
      for (size_t axis = 0; axis < indices.size(); ++axis) {
        if (!facts.proves(le(0, indices[axis]) && lt(indices[axis], axes_[axis].extent)))
          return false;
      }
      return facts.proves(lt(0, scan_.lag(scan_.axes[0], indices, axes_)));
    };
    const Context* weakest = &context;
    while (weakest->parent->unguarded == context.unguarded && is_safe(weakest->parent->facts))
      weakest = weakest->parent;
    return weakest->guard;
  }

  // A sort's rank is bounded like the subscript of a tensor that has `count` elements.
  Expr checked_rank(const Expr& sort, const Expr& count, Context& context) {
    const Expr written = rank_of(sort);
    const std::string name = to_string(sort->reducer) + "[...]";
    uses_guard_ = uses_guard_ || context.unguarded != &context;
    if (site_of(context).is_entry_value(count)) {
      const Buffer sorted = make_buffer({.name = name, .shape = {ranges_of(sort)[0].extent}});
      frame_.bindings.emplace(sorted->id, TensorBinding{.buffer = sorted, .shape = {count}});
      return subscripts(sorted, {written}, context, span_).first[0];
    }
    Expr rank = context.lifter->value(translate(written, context));
    const ProofSite site = site_of(context);
    const Expr condition = nonnegative_at(rank, site) && nonnegative_at(count - 1 - rank, site);
    const std::string text = fmt::format("{}{}[{}]", frame_.context, name, to_string(written));
    if (is_false(condition)) {
      fail(span_, "{0} may be out of range; write `select(0 <= {1} < {2}, ..., 0)` around it", text,
           to_string(written), to_string(ranges_of(sort)[0].extent));
    }
    obligations.push_back({condition, Status::bounds,
                           with_values({text + " would leave the sort's range"}, {condition}),
                           span_});
    return rank;
  }

  // The end of the message for a subscript that leaves its axis: the usual boundary conditions.
  [[nodiscard]] std::string edge_advice(const Buffer& source, const Exprs& written, size_t axis,
                                        const Expr& index, const Facts& facts, Span span) const {
    // In a called kernel, the advice must use the callee's names for the extent.
    const Expr& declared = source->shape[axis];
    const auto before_end = [&](Wide distance) {
      const Expr& extent = binding_of(source, frame_).shape[axis];
      return frame_.context.empty()
                 ? to_string(simplify(extent - make_int(distance, extent.scalar())))
                 : fmt::format("{} - {}", to_string(declared), tir::to_string(distance));
    };
    if (const auto constant = as_integer(index)) {
      if (*constant >= 0) return "; subscripts count from 0";
      return fmt::format("; a negative subscript does not count from the end, so write `{}`",
                         before_end(-*constant));
    }
    if (facts.proves(lt(index, 0))) {
      return fmt::format("; a negative subscript does not count from the end, so write `{} + ({})`",
                         to_string(declared), to_string(written[axis]));
    }
    if (source->name.ends_with("]")) return "; limit it with a clamp, a % or a guard";  // no tensor
    const bool is_store = span.offset == span_.offset;
    if (is_store) return "; shorten the range of the update";
    return fmt::format(
        ". To repeat the edge, use the subscript `clamp({0}, 0, {1})` (except where a scan reads "
        "itself); for zeros outside, write `select(0 <= {0} < {2}, {3}[{4}], 0)`; or make {3} "
        "large enough for every read",
        to_string(written[axis]), before_end(1),
        frame_.context.empty() ? before_end(0) : to_string(declared), source->name,
        to_string(written));
  }

  [[noreturn]] static void report(const std::string& text, const Expr& written, const Expr& index,
                                  const Expr& extent, const Context& context, Span span,
                                  const std::string& advice) {
    if (index->reads_memory || index->has_reduction) {
      fail(span,
           "{} may be out of range: {} comes from data, so it needs a clamp, a % or a guard "
           "that keeps it from 0 to {}, such as clamp(i64({}), 0, {})",
           text, to_string(written), to_string(simplify(extent - 1)), to_string(written),
           to_string(simplify(extent - 1)));
    }
    const Interval reach = interval_of(index, intervals_of(context.loops));
    if (!reach.low.defined() || !reach.high.defined()) {
      fail(
          span,
          "{} may be out of range: the range of {} could not be worked out; add a clamp or a guard",
          text, to_string(written));
    }
    const auto show = [&](const Expr& end) { return to_string(simplify(end, context.facts)); };
    if (as_integer(index)) {
      fail(span, "{} is out of range: the extent of that axis is {}{}", text, to_string(extent),
           advice);
    }
    fail(span, "{} may be out of range: {} runs from {} to {}, but the extent of that axis is {}{}",
         text, to_string(written), show(reach.low), show(reach.high), to_string(extent), advice);
  }

  // ---- Expressions ----

  // Memoised for each context.
  Expr translate(const Expr& expr, Context& context) {
    if (expr.op() == Op::constant) return expr;
    for (Context* scope = &context; scope != nullptr; scope = scope->parent) {
      for (const Context* holder : {scope, scope->unguarded}) {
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

  Expr translated(const Expr& expr, Context& context) {
    const auto guarded = [&](const Expr& side, const Expr& condition) {
      const bool has_obligations =
          side->reads_memory || side->has_reduction || side.scalar() == Scalar::f16;
      return translate(side, has_obligations ? under(context, condition) : context);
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
        return made_exact(node, *context.unguarded);
      }
    }
  }

  // Whether this select is part of a list whose subscript is a loop over all of its items, on which
  // nothing else depends. The items then need no guard, so what they share is translated once.
  bool reaches_every_item(const Expr& choice, Context& context) {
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

  Expr unguarded_items(const Expr& list, const Expr& position, Context& context) {
    if (!contains(list, position)) return translate(list, context);
    const Expr first = unguarded_items(list[1], position, context);
    return select(translate(list[0], context), first, unguarded_items(list[2], position, context));
  }

  // Refuses a call in which a size that is cast to f16 overflows. A mean would be divided by
  // infinity.
  void check_size_fits_f16(const Expr& written, Context& context) {
    constexpr int64_t largest = 65519;  // the last that rounds to a finite f16
    const Expr size = translate(written, context);
    if (size.scalar() != Scalar::i64 || !site_of(context).is_entry_value(size)) return;
    const Expr exact = context.unguarded->lifter->value(size);
    Exprs guards = conjuncts(context.guard);
    std::erase_if(guards, [&](const Expr& each) { return !site_of(context).is_entry_value(each); });
    uses_guard_ = uses_guard_ || !guards.empty();
    obligations.push_back(
        {is_never_reached(site_of(context)) || !all_of(guards) ||
             (le(-largest, exact) && le(exact, largest)),
         Status::limit,
         {fmt::format("{0}{1} is {{}}, which does not fit in f16; compute with f32({1}) instead",
                      frame_.context, to_string(written)),
          {exact}},
         span_});
  }

  // Lifts comparisons and divisions of indices to the index algebra, where later passes can reason
  // about them.
  Expr made_exact(const Expr& expr, Context& context) {
    if (expr->reads_memory || expr->has_reduction || expr->operands.empty()) return expr;
    if (expr[0].scalar() != Scalar::i64) return expr;
    if (is_comparison(expr.op())) return context.lifter->condition(expr);
    const bool divides = expr.op() == Op::div || expr.op() == Op::mod || expr.op() == Op::shr ||
                         expr.op() == Op::bit_and;
    if (!divides) return expr;
    const bool checked = std::exchange(may_check_, false);
    Lifter proven([&](const Expr& value, Scalar type) { return fits(value, type, context); });
    const Expr exact = proven.value(expr);
    may_check_ = checked;
    // A part that may wrap stays as written, so that a subscript can still ask for a check.
    const bool may_wrap = std::ranges::any_of(find_all(exact, Op::cast), [](const Expr& each) {
      return each.scalar() == Scalar::index && each[0].scalar() == Scalar::i64;
    });
    return may_wrap ? expr : cast(Scalar::i64, exact);
  }

  // Records the scalar, if the extent is one scalar times a positive constant, plus a constant.
  void note_length(const Expr& extent) try {
    const Polynomial length = Polynomial::of(extent);
    const Exprs atoms = length.atoms();
    if (atoms.size() == 1 && atoms[0].op() == Op::variable &&
        length.split(atoms[0]).factor.as_constant() > 0)
      lengths_.push_back(atoms[0]);
  } catch (const TooComplex&) {
    return;
  }

  Expr reduction(const Expr& expr, Context& outer) {
    Context* context = &outer;
    Ranges ranges;
    for (const Range& range : ranges_of(expr)) {
      const Expr written = translate(range.extent, *context);
      note_length(context->unguarded->lifter->subscript(written));
      Expr extent = context->unguarded->lifter->value(written);
      // Where its guards fail, an extent that comes from data could be anything.
      if (extent->reads_memory && !is_true(context->guard)) {
        extent = select(context->guard, extent, 0);
        uses_guard_ = true;
      }
      ranges.push_back({make_var(range.var->name), extent});
      context = &inside(*context, {range.var}, {ranges.back()});
    }
    return reduce(expr->reducer, ranges, translate(expr[0], *context));
  }

  // All ranks share the keys, so those are translated without the guards on a rank's own variables.
  Expr sort(const Expr& expr, Context& outer) {
    const Range written = ranges_of(expr)[0];
    Exprs of_rank;
    for (const Var& var : find_all(rank_of(expr), Op::variable)) {
      for (const Context* scope = &outer; scope != nullptr; scope = scope->parent) {
        const auto found = scope->translated.find(var);
        if (found != scope->translated.end() && !contains(expr[0], var) &&
            !contains(written.extent, var))
          of_rank.push_back(cast(Scalar::index, found->second));
      }
    }
    std::erase_if(of_rank,
                  [&](const Expr& var) { return !is_among(var, variables_of(outer.loops)); });
    Context* keys = outer.unguarded;
    for (const Expr& guard : conjuncts(outer.guard)) {
      if (!is_true(guard) && !contains_any(guard, of_rank)) keys = &under(*keys, guard);
    }
    const Range range = {make_var(written.var->name),
                         keys->unguarded->lifter->value(translate(written.extent, *keys))};
    const Expr key = translate(expr[0], inside(*keys, {written.var}, {range}));
    // Where its guards fail, the rank could be anything. Its range must not be empty even there.
    return ranked(expr->reducer, range, key, max(checked_rank(expr, range.extent, outer), 0));
  }

  Frame& frame_;
  const Contract& contract_;
  const std::vector<Step>& steps_;
  bool trusts_scalars_;
  Span span_;
  Ranges axes_;
  ScanOrder scan_;
  std::deque<Context> contexts_;
  Exprs lengths_;  // the scalars that decide the extents of the reductions so far
  bool uses_guard_ = false;
  bool may_check_ = true;
  bool is_approximate_ = false;  // some proof so far rests on a bound from float arithmetic
};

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
  const auto attempt = [&](bool trusts_scalars) {
    Translator translator(frame, builder, trusts_scalars, span);
    const Assignment assignment = translator.run(source, axes, target);
    return Proof{assignment, std::move(translator.obligations)};
  };
  const auto accept = [&](const Proof& proof) {
    for (const Obligation& each : proof.obligations) impose(each, contract);
    return proof.assignment;
  };
  // A guard whose arithmetic may wrap gives no facts, so a bounds check could refuse calls that the
  // guard makes safe. In that case, try again with the scalars trusted not to wrap.
  const auto fewer_checks = [&](const Proof& cautious) {
    if (cautious.bounds_checks() == 0 || frame.free_scalars.empty()) return cautious;
    try {
      const Proof trusting = attempt(true);
      return trusting.bounds_checks() < cautious.bounds_checks() ? trusting : cautious;
    } catch (const CompileError&) {
      return cautious;
    }
  };
  try {
    return accept(fewer_checks(attempt(false)));
  } catch (const CompileError&) {
    return accept(attempt(true));
  }
}

}  // namespace stridegen::lower
