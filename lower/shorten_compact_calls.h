#pragma once

#include "lower/loops/build_loops.h"

namespace stridegen::lower {

// Most calls of a `strided` kernel pass compact tensors. For those, the entry point gets a second
// way from the shape checks to the functions, on which all that strides decide is already folded.
// It is taken only where every check is seen to pass, so each refusal comes from the first way.
//
// Needs:  plan_memory has run.
// Leaves: where it acts, the entry point holds the bodies too.
[[nodiscard]] Lowered shorten_compact_calls(Lowered lowered, const CompactCall& call);

}  // namespace stridegen::lower
