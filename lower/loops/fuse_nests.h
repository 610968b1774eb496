#pragma once

#include "tir/stmt.h"

namespace stridegen::lower {

// Horizontal loop fusion, for two stages that have the same schedule. Loops and branches that match
// become one, down to the unrolled and vectorized loops. Whatever does not match runs in turn.
//
//   for o { vectorized l { A[...] += ... } };  for p { vectorized l { B[...] += ... } }
//   ->  for o { vectorized l { A[...] += ... }  vectorized l { B[...] += ... } }
//
// Needs: the stages are independent, or the second depends on the first only element by element.
[[nodiscard]] tir::Stmt fuse_nests(const tir::Stmt& first, const tir::Stmt& second);

}  // namespace stridegen::lower
