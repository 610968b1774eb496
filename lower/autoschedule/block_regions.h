// Bounds inference within one block of rows. A reduction's guard, such as a causal mask, may
// exclude some terms for all of the block's rows. Its producers then need not compute those.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Narrows the stages' loops to what the later ones need of the `tiles`, which keep their shapes. A
// bound is used only if it depends on `block`.
//
//   [j < n, i < 64] E[j, i] = ...
//   [i < 64] Total[i] = sum[j < n](select(j <= 64 * block + i, E[j, i], 0))
//   ->  [j < min(n, 64 * block + 64), i < 64] E[j, i] = ...
void narrow_to_needed_regions(std::vector<Stage>& stages, const std::vector<Buffer>& tiles,
                              const Var& block, const Facts& facts);

}  // namespace stridegen::lower
