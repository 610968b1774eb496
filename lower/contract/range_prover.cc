#include "lower/contract/range_prover.h"

#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// The type `index` is not the language's, so a message shows a cast to it as one to i64.
std::string as_in_source(const Expr& value) {
  return to_string(rewrite_up(value, [](const Expr& node) {
    if (node.op() != Op::cast || node.scalar() != Scalar::index) return node;
    return make_var(to_string(cast(Scalar::i64, node[0])));
  }));
}

}  // namespace

bool has_bit_operations(const Expr& index) {
  return std::ranges::any_of(std::array{Op::bit_and, Op::bit_or, Op::bit_xor, Op::shl, Op::shr},
                             [&](Op op) { return !find_all(index, op).empty(); });
}

ProofContext& RangeProver::new_context(const Facts& facts, ProofContext* parent) {
  constexpr size_t max_contexts = 20000;
  if (contexts_.size() > max_contexts)
    fail(span, "this statement has too many guards to prove its bounds");
  ProofContext& context = contexts_.emplace_back(ProofContext{.facts = facts, .parent = parent});
  context.unguarded = &context;
  if (parent != nullptr) {
    context.guard = parent->guard;
    context.loops = parent->loops;
  }
  context.lifter.emplace(
      [this, &context](const Expr& value, Scalar type) { return fits(value, type, context); });
  return context;
}

ProofContext& RangeProver::inside(ProofContext& outer, const Exprs& source_variables,
                                  const Ranges& ranges) {
  ProofContext& context = new_context(outer.facts.with(ranges), &outer);
  for (size_t i = 0; i < ranges.size(); ++i) {
    context.translated[source_variables[i]] = cast(Scalar::i64, ranges[i].var);
    context.loops.push_back(ranges[i]);
  }
  if (outer.unguarded != &outer) {
    context.unguarded = &inside(*outer.unguarded, source_variables, ranges);
  }
  return context;
}

// Each conjunct gets a context of its own, so that a load in a
// guard and the same load behind that guard translate to one expression.
ProofContext& RangeProver::under(ProofContext& outer, const Expr& given) {
  const Expr condition = push_negation(given);
  if (condition.op() == Op::logical_and) return under(under(outer, condition[0]), condition[1]);
  ProofContext*& child = outer.children[condition];
  if (child == nullptr) {
    child = &new_context(outer.facts.with(outer.lifter->condition(condition)), &outer);
    child->guard = outer.guard && condition;
    child->unguarded = outer.unguarded;
  }
  return *child;
}

Expr RangeProver::within(const Expr& value, const Expr& low, const Expr& high,
                         ProofContext& context, bool needs_value_bounds) {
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
bool RangeProver::is_modest(const Polynomial& p, const Facts& facts) const {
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
             (assumptions_.are_allowed || !contains_any(atom, frame.free_scalars) ||
              is_like_a_size(atom));
    };
    return term.coefficient <= largest_factor && term.coefficient >= -largest_factor &&
           term.atoms.size() <= 3 && std::ranges::all_of(term.atoms, is_size);
  });
}

// Whether the value fits in the type, if need be by adding an entry check.
bool RangeProver::fits(const Expr& value, Scalar type, ProofContext& context) try {
  const Polynomial p = Polynomial::of(value);
  const Polynomial above = p - lowest(type);
  const Polynomial below = std::min<Wide>(highest(type), INT64_MAX) - p;
  const auto proves = [&](const Facts& facts) {
    return facts.proves_nonnegative(above) && facts.proves_nonnegative(below);
  };
  if (proves(context.facts) || (type == Scalar::i64 && contract.refuses_overflow_of(value)))
    return true;
  const bool may_check =
      may_check_ && (type == Scalar::i64 ? is_modest(p, context.facts) : assumptions_.are_allowed);
  // Some headroom keeps the constants of the condition itself from overflowing.
  const Wide headroom = bits(type) == 64 ? Wide{1} << 60 : 0;
  const Expr low = make_int(lowest(type) + (is_signed(type) ? headroom : 0), Scalar::index);
  const Expr high = make_int(std::min<Wide>(highest(type), INT64_MAX) - headroom, Scalar::index);
  const bool is_opaque = value->reads_memory || value->has_reduction;
  if (!may_check && !is_opaque && !has_bit_operations(value)) return false;
  const bool is_modest_i64 = may_check && type == Scalar::i64;
  const Expr condition = within(value, low, high, context, value->reads_memory && !is_modest_i64);
  if (is_true(condition)) return true;
  if (!may_check && !(may_check_ && is_opaque && assumptions_.are_allowed)) return false;
  if (is_false(condition)) return false;
  const std::string text = fmt::format("{}the index arithmetic {} may overflow {}", frame.context,
                                       as_in_source(value), to_string(type));
  if (bits(type) < 64) {
    if (bits(type) < assumptions_.min_bits || assumptions_.excluded.contains(text)) return false;
    narrow_assumptions.insert(text);
  }
  obligations.push_back({condition, Status::limit, with_values({text}, {condition}), span});
  return true;
} catch (const TooComplex&) {
  return false;
}

Expr RangeProver::made_exact(const Expr& expr, ProofContext& context) {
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
void RangeProver::note_length(const Expr& extent) try {
  const Polynomial length = Polynomial::of(extent);
  const Exprs atoms = length.atoms();
  if (atoms.size() == 1 && atoms[0].op() == Op::variable &&
      length.split(atoms[0]).factor.as_constant() > 0)
    lengths_.push_back(atoms[0]);
} catch (const TooComplex&) {
  return;
}

}  // namespace stridegen::lower
