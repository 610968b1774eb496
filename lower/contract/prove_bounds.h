// Translates a statement's expressions, and proves each subscript in range or makes it so with an
// entry condition.
//
//   select(0 < i, X[i - 1], 0)  ->  select(0 < i, X[i - 1 if 0 < i], 0)
//
// Leaves: subscripts are stored indices of type `index`, and a load that is in range only under
//         its guards has them as its predicate.
#pragma once

#include "lower/contract/views.h"

namespace stridegen::lower {

struct Assignment {
  Ranges axes;
  Exprs indices;  // logical
  Expr value;
};

// `target` and `source.indices` are those of an update, or null and empty.
Assignment prove_bounds(const Assignment& source, const Buffer& target, Span span, Frame& frame,
                        FlowBuilder& builder);

// A table gets its place when it is first used.
const Place& place_of(const Buffer& source, Frame& frame);

}  // namespace stridegen::lower
