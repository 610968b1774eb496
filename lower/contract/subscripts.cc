#include "lower/contract/subscripts.h"

#include <algorithm>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

// Gives a u64 under `% n` or `min(., n)` explicit bounds, which the index algebra cannot derive.
Expr bounded_u64(const Expr& subscript, ProofContext& context) {
  const bool is_bounded = subscript.op() == Op::mod || subscript.op() == Op::min;
  if (subscript.scalar() != Scalar::u64 || !is_bounded || subscript[1]->reads_memory) return {};
  const Expr last = context.lifter->subscript(subscript[1]) - (subscript.op() == Op::mod ? 1 : 0);
  return min(max(cast(Scalar::index, subscript), 0), last);
}

// Tries several liftings of a subscript, and returns the one that is best proved to stay inside
// the extent, with the entry condition for that.
std::pair<Expr, Expr> best_form(const Subscript& subscript, ProofContext& context,
                                RangeProver& prover) {
  const Expr& given = subscript.value;
  const Expr& extent = subscript.extent;
  const Expr& written = subscript.written[subscript.axis];
  const bool is_bare_data =
      written.op() == Op::load || (written.op() == Op::cast && written[0].op() == Op::load);
  ProofContext& plain = *context.unguarded;
  Expr index = plain.lifter->subscript(given);
  Expr condition = make_bool(false);
  Exprs tried;
  // A guard may speak of the value as it is without the other guards.
  for (const Expr& form : {context.lifter->subscript(given), context.lifter->value(given),
                           plain.lifter->value(given), bounded_u64(given, context)}) {
    if (!form.defined() || is_true(condition) || is_among(form, tried)) continue;
    tried.push_back(form);
    const Expr needed = prover.within(form, 0, extent - 1, context, is_bare_data);
    if (is_true(needed) || (is_false(condition) && !is_false(needed))) {
      condition = needed;
      index = form;
    }
  }
  if (is_false(condition) && prover.contract.facts().proves(le(extent, 0)))
    condition = is_never_reached(prover.site_of(context));
  return {index, condition};
}

// Clamps a subscript whose bound comes from float arithmetic. That bound could be one rounding
// off, and the access must be safe even then.
Expr made_safe(const Expr& index, const Expr& extent, const RangeProver& prover) {
  const bool may_hold_floats =
      index->reads_memory || std::ranges::any_of(find_all(index, Op::cast), [](const Expr& each) {
        return is_float(each[0].scalar());
      });
  return prover.is_approximate() && may_hold_floats ? clamp(index, 0, extent - 1) : index;
}

// `i ^ 1` swaps pairs, and `i ^ 3` reverses blocks of four. Written with / and %, such a subscript
// becomes a shuffle and not a gather. This follows the proof, which has its own rules for `^`.
Expr with_reversed_blocks_as_arithmetic(const Expr& index, Lifter& lifter) {
  return rewrite_up(index, [&](const Expr& node) {
    if (node.op() != Op::cast || node.scalar() != Scalar::index || node[0].op() != Op::bit_xor ||
        !is_signed(node[0].scalar()) || node->reads_memory)
      return node;
    const Wide mask = as_integer(node[0][1]).value_or(0);
    if (mask <= 0 || mask >= limits::vector_lanes || (mask & (mask + 1)) != 0) return node;
    const auto block = static_cast<int64_t>(mask + 1);
    const Expr whole = lifter.value(node[0][0]);
    return whole / block * block + (block - 1) - whole % block;
  });
}

// The end of the message for a subscript that leaves its axis: the usual boundary conditions.
std::string edge_advice(const Subscript& subscript, const Expr& index, const Facts& facts,
                        const RangeProver& prover) {
  const Buffer& source = subscript.tensor;
  const Exprs& written = subscript.written;
  const size_t axis = subscript.axis;
  const Expr& extent = subscript.extent;
  // In a called kernel, the advice must use the callee's names for the extent.
  const Expr& declared = source->shape[axis];
  const auto before_end = [&](Wide distance) {
    return prover.frame.context.empty()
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
  const bool is_store = subscript.span.offset == prover.span.offset;
  if (is_store) return "; shorten the range of the update";
  return fmt::format(
      ". To repeat the edge, use the subscript `clamp({0}, 0, {1})` (except where a scan reads "
      "itself); for zeros outside, write `select(0 <= {0} < {2}, {3}[{4}], 0)`; or make {3} "
      "large enough for every read",
      to_string(written[axis]), before_end(1),
      prover.frame.context.empty() ? before_end(0) : to_string(declared), source->name,
      to_string(written));
}

[[noreturn]] void report(const std::string& text, const Subscript& subscript, const Expr& index,
                         const ProofContext& context, const RangeProver& prover) {
  const Expr& written = subscript.written[subscript.axis];
  const Expr& extent = subscript.extent;
  const Span span = subscript.span;
  if (index->reads_memory || index->has_reduction) {
    fail(span,
         "{} may be out of range: {} comes from data, so it needs a clamp, a % or a guard "
         "that keeps it from 0 to {}, such as clamp(i64({}), 0, {})",
         text, to_string(written), to_string(simplify(extent - 1)), to_string(written),
         to_string(simplify(extent - 1)));
  }
  const Interval reach = interval_of(index, intervals_of(context.loops));
  if (!reach.low.defined() || !reach.high.defined()) {
    fail(span,
         "{} may be out of range: the range of {} could not be worked out; add a clamp or a guard",
         text, to_string(written));
  }
  const std::string advice = edge_advice(subscript, index, context.facts, prover);
  const auto show = [&](const Expr& end) { return to_string(simplify(end, context.facts)); };
  if (as_integer(index)) {
    fail(span, "{} is out of range: the extent of that axis is {}{}", text, to_string(extent),
         advice);
  }
  fail(span, "{} may be out of range: {} runs from {} to {}, but the extent of that axis is {}{}",
       text, to_string(written), show(reach.low), show(reach.high), to_string(extent), advice);
}

}  // namespace

Expr index_proved_by_loops(const Subscript& subscript, ProofContext& context,
                           const RangeProver& prover) {
  ProofContext& plain = *context.unguarded;
  const Expr index = plain.lifter->subscript(subscript.value);
  if (!plain.facts.proves(le(0, index) && lt(index, subscript.extent))) return {};
  return made_safe(index, subscript.extent, prover);
}

Expr checked_index(const Subscript& subscript, ProofContext& context, RangeProver& prover) {
  const Expr& extent = subscript.extent;
  auto [index, condition] = best_form(subscript, context, prover);
  auto test = is_true(condition) ? std::nullopt
                                 : test_of_each_point(index, extent, prover.site_of(context));
  if (const auto decided = test ? test->decided() : std::nullopt) {
    condition = make_bool(*decided);
    test.reset();
  }
  // Drop the run-time test, so that a subscript that is out of range in every call is a compile
  // error.
  if (is_false(condition) && !has_bit_operations(index)) test.reset();
  const std::string& name = subscript.tensor->name;
  const std::string text =
      fmt::format("{}{}[{}]", prover.frame.context, name, to_string(subscript.written));
  if (is_false(condition) && !test) report(text, subscript, index, context, prover);
  const Message message = {
      fmt::format("{} would leave axis {} of {}, whose extent is {{}}", text, subscript.axis, name),
      {extent}};
  prover.obligations.push_back(
      {condition, Status::bounds, with_values(message, {condition}), subscript.span, test});
  return made_safe(with_reversed_blocks_as_arithmetic(index, *context.unguarded->lifter), extent,
                   prover);
}

}  // namespace stridegen::lower
