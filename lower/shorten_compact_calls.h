#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// Adds a fast path to the entry point. Most calls of a `strided` kernel pass compact tensors, so
// the checks and the choice of variant are partially evaluated for those. The fast path is taken
// only if every check passes, so all refusals come from the general path.
//
//   shape checks; stride checks; sort and merge axes; choose a variant
//   ->  shape checks; if compact && ...checks pass... { run k_Y_flat } else { ...as before... }
//
// Needs:  plan_memory has run.
// Leaves: where it acts, the entry point holds the bodies too.
[[nodiscard]] Lowered shorten_compact_calls(Lowered lowered, const CompactCall& call);

}  // namespace stridegen::lower
