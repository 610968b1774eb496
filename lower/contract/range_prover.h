// Proves that integer values lie in a range at each point of one statement. Where a proof holds
// only for some calls, the condition on the arguments is collected, to become an entry check.
#pragma once

#include <deque>
#include <set>

#include "lower/contract/exact.h"
#include "lower/contract/value_bounds.h"
#include "lower/contract/views.h"

namespace stridegen::lower {

// What is known at a point of an expression: the loops around it, and its path condition.
struct ProofContext {
  Facts facts;
  Expr guard = make_bool(true);
  ProofContext* parent = nullptr;     // with one guard fewer, or outside the innermost reduction
  ProofContext* unguarded = nullptr;  // the same loops with no guard; itself if there is none
  Ranges loops;
  Substitution translated;
  ExprMap<ProofContext*> children;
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

// Whether arithmetic on the caller's scalars may be assumed not to wrap. Each assumption costs an
// entry check, which refuses the calls in which it does.
struct Assumptions {
  bool are_allowed = false;
  int min_bits = 8;                // of the types that it may be assumed of
  std::set<std::string> excluded;  // as in RangeProver::narrow_assumptions
};

class RangeProver {
 public:
  RangeProver(const Frame& frame, const GraphBuilder& builder, Assumptions assumptions, Span span)
      : frame(frame),
        contract(builder.contract),
        span(span),
        steps_(builder.graph.steps),
        assumptions_(std::move(assumptions)) {}

  // The context outside all of the statement's loops.
  ProofContext& outermost() { return new_context(contract.facts(), nullptr); }
  // The context inside more loops, whose variables in the source are `source_variables`.
  ProofContext& inside(ProofContext& outer, const Exprs& source_variables, const Ranges& ranges);
  // The context under one more guard.
  ProofContext& under(ProofContext& outer, const Expr& given);

  [[nodiscard]] ProofSite site_of(const ProofContext& context) const {
    return {contract, context.facts, context.loops, context.guard};
  }

  // The entry condition under which the value lies from `low` to `high`. Each end is proved from
  // the index algebra alone, or with the ranges that value_bounds.h finds for the rest. With
  // `needs_value_bounds`, only those ranges may give rise to an entry check.
  Expr within(const Expr& value, const Expr& low, const Expr& high, ProofContext& context,
              bool needs_value_bounds);

  // Lifts a comparison or a division of indices to the index algebra, where later passes can reason
  // about it. Any other expression is returned as it is.
  Expr made_exact(const Expr& expr, ProofContext& context);

  // Tells of a reduction's extent. A scalar that decides it is then taken to be as small as a size.
  void note_length(const Expr& extent);

  // Whether some proof so far rests on a bound from float arithmetic.
  [[nodiscard]] bool is_approximate() const { return is_approximate_; }

  const Frame& frame;
  const Contract& contract;
  const Span span;  // of the statement
  std::vector<Obligation> obligations;
  // The arithmetic of under 64 bits that was assumed not to wrap. It is named by its message, as
  // each translation of the statement has loop variables of its own.
  std::set<std::string> narrow_assumptions;

 private:
  ProofContext& new_context(const Facts& facts, ProofContext* parent);
  [[nodiscard]] bool is_modest(const Polynomial& p, const Facts& facts) const;
  bool fits(const Expr& value, Scalar type, ProofContext& context);

  const std::vector<Step>& steps_;
  Assumptions assumptions_;
  std::deque<ProofContext> contexts_;
  Exprs lengths_;  // the scalars that decide the extents of the reductions so far
  bool may_check_ = true;
  bool is_approximate_ = false;
};

// Whether the index has &, |, ^ or a shift, of which the index algebra knows nothing.
bool has_bit_operations(const Expr& index);

}  // namespace stridegen::lower
