// The tail of a vectorized reduction without masked loads, for processors that lack them.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Shifts the last vector of terms back, so that it ends at the last term, and drops the terms that
// the vector before it has taken. A reduction may take its terms in any order, so any lane may add
// them.
//
//   vectorized l < 8 { S[l] += X[8 * o + l if 8 * o + l < n] }
//   ->  vectorized l < 8 { S[l] += select(l >= 8 * o + 8 - n, X[n - 8 + l], 0) }
//
// `nest` is the loop over vectors, and `steady` its body without predicates. `excess` is the number
// of lanes that are past the end in iteration `nest.var`, which must not be the loop's first, and
// `facts` include the steady state's other conditions. Nothing unless this is such a reduction,
// with a load that the processor cannot mask.
[[nodiscard]] std::optional<Stmt> shift_reduction_tail(const For& nest, const Stmt& steady,
                                                       const Expr& excess, const Facts& facts,
                                                       const Capabilities& capabilities);

}  // namespace stridegen::lower
