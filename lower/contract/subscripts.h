// Proves one subscript inside its axis, or finds the entry check under which it is. A subscript
// that no check can make safe is a compile error, which says how to mend it.
#pragma once

#include "lower/contract/range_prover.h"

namespace stridegen::lower {

// One subscript of a load or a store.
struct Subscript {
  Buffer tensor;  // of the source
  Exprs written;  // all the subscripts of the access, as in the source
  Span span;
  size_t axis = 0;
  Expr value;  // translated
  Expr extent;
};

// The subscript as an index, if the loops' ranges alone keep it inside its axis. Else undefined.
Expr index_proved_by_loops(const Subscript& subscript, ProofContext& context,
                           const RangeProver& prover);

// The subscript as an index that is inside its axis, under the context's guards and an obligation
// that is added to the prover's.
Expr checked_index(const Subscript& subscript, ProofContext& context, RangeProver& prover);

}  // namespace stridegen::lower
