// Separates the edges of a stencil's rows from their interior, for partition_loops.
#pragma once

#include "lower/loops/row_nest.h"

namespace stridegen::lower {

// Returns nothing unless boundary conditions or masks would make the vectors at the row's ends
// costly. `may_alias` has the parameters that can run in place.
//
//   for o { vectorized l < 8 { Y[8 * o + l] = X[max(8 * o + l - 2, 0)] } }
//   ->  for o < (n - 2) / 8 { vectorized l < 8 { Y[2 + 8 * o + l] = X[8 * o + l] } }
//       ...the rest of the interior...
//       for x < 2 { Y[x] = X[max(x - 2, 0)] }
[[nodiscard]] std::optional<Stmt> peel_borders(const RowNest& row, const Facts& facts,
                                               const Capabilities& capabilities,
                                               const Exprs& may_alias);

// Without mask registers, a masked tail costs as much as the rest of a short row. So such a row
// shifts its last register back, if computing an element twice does no harm.
//
// Returns `usual` with a branch to such a version, if the row suits one.
[[nodiscard]] Stmt with_short_rows_shifted(const Stmt& usual, const RowNest& row,
                                           const Facts& facts, const Capabilities& capabilities,
                                           const Exprs& may_alias);

}  // namespace stridegen::lower
