// Translates a statement's expressions, and proves each subscript in range or adds an entry check
// that makes it so.
//
//   select(0 < i, X[i - 1], 0)  ->  select(0 < i, X[i - 1 if 0 < i], 0)
//
// Leaves: subscripts are stored indices of type `index`. A load that is in range only under its
//         guards has them as its predicate, so later passes may evaluate any expression anywhere.
#pragma once

#include "lower/contract/scan_order.h"
#include "lower/contract/views.h"

namespace stridegen::lower {

struct Assignment {
  Ranges axes;
  Exprs indices;  // logical
  Expr value;
  ScanOrder scan;
};

// `target` and `source.indices` are those of an update, or null and empty.
Assignment prove_bounds(const Assignment& source, const Buffer& target, Span span, Frame& frame,
                        GraphBuilder& builder);

// The binding of a tensor of the source. A table is bound when it is first used.
const TensorBinding& binding_of(const Buffer& source, Frame& frame);

}  // namespace stridegen::lower
