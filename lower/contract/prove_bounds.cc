#include "lower/contract/prove_bounds.h"

#include <algorithm>
#include <deque>

#include "lower/contract/exact.h"
#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// The guards around a point of an expression, inside one set of loops.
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

struct Obligation {
  Expr condition;
  Status status = Status::bounds;
  Message message;
  Span span;
};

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
  // With `trusts_scalars`, arithmetic on the caller's scalars may be made exact by an entry check,
  // which refuses calls that wrapping would have served.
  Translator(Frame& frame, const Contract& contract, bool trusts_scalars, Span span)
      : frame_(frame), contract_(contract), trusts_scalars_(trusts_scalars), span_(span) {}

  Assignment run(const Assignment& source, const Ranges& axes, const Buffer& target) {
    Context& outside = new_context(contract_.facts(), nullptr);
    Context& root = inside(outside, variables_of(source.axes), axes);
    Assignment result = {axes};
    if (target) result.indices = subscripts(target, source.indices, root, span_).first;
    result.value = translate(source.value, root);
    return result;
  }

  std::vector<Obligation> obligations;

 private:
  Context& new_context(const Facts& facts, Context* parent) {
    constexpr size_t most = 20000;
    if (contexts_.size() > most)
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

  // One context for each conjunct, so that a load in a guard is the same load behind it.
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

  [[nodiscard]] Expr derive(const Polynomial& p, const Context& context) const {
    return derive_condition(p, context.facts, contract_.facts(), contract_.last_entry_id());
  }

  // Sizes times modest constants overflow only for sizes that no memory holds.
  [[nodiscard]] bool is_modest(const Polynomial& p) const {
    constexpr Wide largest_factor = 1 << 20;
    return std::ranges::all_of(p.terms(), [&](const Polynomial::Term& term) {
      const auto is_size = [&](const Expr& atom) {
        return !atom->reads_memory && (atom.op() != Op::cast || bits(atom[0].scalar()) < 64) &&
               (trusts_scalars_ || !contains_any(atom, frame_.free_scalars));
      };
      return term.coefficient <= largest_factor && term.coefficient >= -largest_factor &&
             term.atoms.size() <= 3 && std::ranges::all_of(term.atoms, is_size);
    });
  }

  bool fits(const Expr& value, Scalar type, const Context& context) try {
    const Polynomial p = Polynomial::of(value);
    const Polynomial above = p - lowest(type);
    const Polynomial below = std::min<Wide>(highest(type), INT64_MAX) - p;
    const auto proves = [&](const Facts& facts) {
      return facts.proves_nonnegative(above) && facts.proves_nonnegative(below);
    };
    if (proves(context.facts) || (type == Scalar::i64 && contract_.refuses_overflow_of(value)))
      return true;
    if (!may_check_ || !(type == Scalar::i64 ? is_modest(p) : trusts_scalars_) ||
        value->reads_memory) {
      return false;
    }
    // A margin keeps the constants of the condition itself in range.
    const Wide margin = bits(type) == 64 ? Wide{1} << 60 : 0;
    const Expr condition =
        derive(above - (is_signed(type) ? margin : 0), context) && derive(below - margin, context);
    if (is_false(condition)) return false;
    const std::string text = fmt::format("{}the index arithmetic {} may overflow {}",
                                         frame_.context, to_string(value), to_string(type));
    obligations.push_back({condition, Status::limit, with_values({text}, {condition}), span_});
    return true;
  } catch (const TooComplex&) {
    return false;
  }

  // ---- Subscripts ----

  // A u64 under `% n` or `min(., n)` is small, which its type cannot say.
  Expr bounded_u64(const Expr& subscript, Context& context) {
    const bool is_bounded = subscript.op() == Op::mod || subscript.op() == Op::min;
    if (subscript.scalar() != Scalar::u64 || !is_bounded || subscript[1]->reads_memory) return {};
    const Expr last = context.lifter->subscript(subscript[1]) - (subscript.op() == Op::mod ? 1 : 0);
    return min(max(cast(Scalar::index, subscript), 0), last);
  }

  // The entry condition under which 0 <= index < extent.
  [[nodiscard]] Expr in_range(const Expr& index, const Expr& extent, const Context& context) const
      try {
    const Polynomial p = Polynomial::of(index);
    const Expr low = derive(p, context);
    return is_false(low) ? low : low && derive(Polynomial::of(extent) - 1 - p, context);
  } catch (const TooComplex&) {
    return make_bool(false);
  }

  // Returns the logical indices, and whether they rely on the guards.
  std::pair<Exprs, bool> subscripts(const Buffer& source, const Exprs& written, Context& context,
                                    Span span) {
    const Place& place = place_of(source, frame_);
    Exprs indices;
    bool needs_guard = false;
    for (size_t axis = 0; axis < written.size(); ++axis) {
      const Expr given = translate(written[axis], context);
      const Expr& extent = place.shape[axis];
      const bool is_bare_data =
          written[axis].op() == Op::load ||
          (written[axis].op() == Op::cast && written[axis][0].op() == Op::load);
      Context& plain = *context.unguarded;
      Expr index = plain.lifter->subscript(given);
      if (!uses_guard_ && plain.facts.proves(le(0, index) && lt(index, extent))) {
        indices.push_back(index);
        continue;
      }
      Expr condition = make_bool(false);
      // A guard may speak of the value as it is without the other guards.
      for (const Expr& form : {context.lifter->subscript(given), context.lifter->value(given),
                               plain.lifter->value(given), bounded_u64(given, context)}) {
        if (!form.defined() || is_true(condition)) continue;
        const Expr needed = in_range(form, extent, context);
        if (is_true(needed) || (is_false(condition) && !is_false(needed) && !is_bare_data)) {
          condition = needed;
          index = form;
        }
      }
      const std::string text =
          fmt::format("{}{}[{}]", frame_.context, source->name, to_string(written));
      if (is_false(condition)) report(text, written[axis], index, extent, context, span);
      obligations.push_back(
          {condition, Status::bounds,
           with_values({fmt::format("{} would leave axis {} of {}, whose extent is {{}}", text,
                                    axis, source->name),
                        {extent}},
                       {condition}),
           span});
      needs_guard = needs_guard || &plain != &context;
      indices.push_back(index);
    }
    return {indices, needs_guard};
  }

  [[noreturn]] static void report(const std::string& text, const Expr& written, const Expr& index,
                                  const Expr& extent, const Context& context, Span span) {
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
      fail(span, "{} is out of range: the extent of that axis is {}", text, to_string(extent));
    }
    fail(span, "{} may be out of range: {} runs from {} to {}, but the extent of that axis is {}",
         text, to_string(written), show(reach.low), show(reach.high), to_string(extent));
  }

  // ---- Expressions ----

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
    // What made no use of the guards serves under any others, which keeps a DAG's cost linear.
    const bool used_before = std::exchange(uses_guard_, false);
    Expr result = translated(expr, context);
    (uses_guard_ ? context : *context.unguarded).translated[expr] = result;
    uses_guard_ = uses_guard_ || used_before;
    return result;
  }

  Expr translated(const Expr& expr, Context& context) {
    const auto guarded = [&](const Expr& side, const Expr& condition) {
      return translate(side, side->reads_memory ? under(context, condition) : context);
    };
    switch (expr.op()) {
      case Op::variable: return frame_.scalars.at(expr);
      case Op::load: {
        const auto [indices, needs_guard] =
            subscripts(expr->buffer, indices_of(expr), context, expr->span);
        uses_guard_ = uses_guard_ || needs_guard;
        const Place& place = place_of(expr->buffer, frame_);
        return load(place.buffer, place.buffer_indices(indices),
                    needs_guard ? context.guard : make_bool(true), expr->span);
      }
      case Op::select: {
        const Expr test = translate(expr[0], context);
        if (as_integer(test)) return translate(expr[is_true(test) ? 1 : 2], context);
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
      case Op::reduce: return reduction(expr, context);
      default:
        return made_exact(
            map_children(expr, [&](const Expr& each) { return translate(each, context); }),
            *context.unguarded);
    }
  }

  // Arithmetic on indices alone joins the algebra, where later passes can reason about it.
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

  Expr reduction(const Expr& expr, Context& outer) {
    Context* context = &outer;
    Ranges ranges;
    for (const Range& range : ranges_of(expr)) {
      Expr extent = context->unguarded->lifter->value(translate(range.extent, *context));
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

  Frame& frame_;
  const Contract& contract_;
  bool trusts_scalars_;
  Span span_;
  std::deque<Context> contexts_;
  bool uses_guard_ = false;
  bool may_check_ = true;
};

}  // namespace

const Place& place_of(const Buffer& source, Frame& frame) {
  if (source->scope == Scope::table && !frame.places.contains(source->id)) {
    BufferInfo info = *source;
    info.shape = map_each(source->shape, as_exact);
    frame.places.emplace(source->id, Place{.buffer = make_buffer(info), .shape = info.shape});
  }
  return frame.places.at(source->id);
}

Assignment prove_bounds(const Assignment& source, const Buffer& target, Span span, Frame& frame,
                        Contract& contract) {
  Ranges axes;
  for (const Range& range : source.axes) {
    axes.push_back({make_var(range.var->name), size_in(frame, range.extent, contract, span)});
  }
  const auto attempt = [&](bool trusts_scalars) {
    Translator translator(frame, contract, trusts_scalars, span);
    const Assignment assignment = translator.run(source, axes, target);
    return Proof{assignment, std::move(translator.obligations)};
  };
  const auto accept = [&](const Proof& proof) {
    for (const Obligation& each : proof.obligations) {
      contract.require(each.condition, each.status, each.message, each.span);
    }
    return proof.assignment;
  };
  const auto fewer_checks = [&](const Proof& wary) {
    if (wary.bounds_checks() == 0 || frame.free_scalars.empty()) return wary;
    // A guard that may wrap is passed over, so a check would refuse what the guard makes safe.
    try {
      const Proof trusting = attempt(true);
      return trusting.bounds_checks() < wary.bounds_checks() ? trusting : wary;
    } catch (const CompileError&) {
      return wary;
    }
  };
  try {
    return accept(fewer_checks(attempt(false)));
  } catch (const CompileError&) {
    return accept(attempt(true));
  }
}

}  // namespace stridegen::lower
