// Which outputs may be the very same view as an input.
#pragma once

#include "lower/autoschedule/schedule.h"

namespace stridegen::lower {

// Accepts each candidate for which no element of the input is read after the output has replaced
// it, in any variant of any plan. The flow's signature, contract and `may_alias` then say so.
void allow_in_place(Flow& flow, const std::vector<Plan>& plans);

}  // namespace stridegen::lower
