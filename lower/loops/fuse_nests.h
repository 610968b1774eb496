#pragma once

#include "tir/stmt.h"

namespace stridegen::lower {

// How the second of two stages depends on the first.
enum class Dependence : uint8_t {
  none,
  same_element,  // it reads only what the first has written in the same iteration, or earlier
};

// Horizontal loop fusion, for two stages that have the same schedule. Loops and branches that match
// become one, down to the unrolled and vectorized loops. Each stage's statements keep their order.
// Only without a dependence may one of the second stage move ahead of one of the first.
//
//   for o { vectorized l { A[...] += ... } };  for p { vectorized l { B[...] += ... } }
//   ->  for o { vectorized l { A[...] += ... }  vectorized l { B[...] += ... } }
[[nodiscard]] tir::Stmt fuse_nests(const tir::Stmt& first, const tir::Stmt& second,
                                   Dependence dependence);

}  // namespace stridegen::lower
