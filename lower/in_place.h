// Which outputs may be the very same view as an input.
#pragma once

#include "lower/autoschedule/schedule.h"

namespace stridegen::lower {

// Whether running the steps one after another gives the right result in place: the first step that
// writes the output reads only the element that it is about to replace, and no later step reads the
// input at all.
bool steps_allow_in_place(const InPlaceCandidate& pair, const Flow& flow);

// Accepts each candidate for which no element of the input is read after the output has replaced
// it, in any variant of any plan. The flow's signature, contract and `may_alias` then say so.
void allow_in_place(Flow& flow, const std::vector<Plan>& plans);

}  // namespace stridegen::lower
