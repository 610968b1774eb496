// Dependence analysis for calls in which an output is the very same view as an input.
#pragma once

#include "lower/schedule/plan.h"

namespace stridegen::lower {

// Whether running the steps one after another gives the right result in place: the first step that
// writes the output reads only the element that it is about to replace, and no later step reads the
// input at all.
bool steps_allow_in_place(const InPlaceCandidate& pair, const StageGraph& graph);

// Accepts each candidate for which no element of the input is read after the output has overwritten
// it, in any variant of any plan. The graph's signature, contract and `may_alias` then say so.
//
//   Y[i] = 2 * X[i]        check that X and Y are disjoint  ->  ...disjoint, or the same view
//   Y[i] = X[n - 1 - i]    unchanged
void allow_in_place(StageGraph& graph, const std::vector<Plan>& plans);

// After allow_in_place: the condition that a call passes no input as an output.
[[nodiscard]] Expr is_out_of_place(const StageGraph& graph);

}  // namespace stridegen::lower
