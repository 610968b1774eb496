// A vectorized bitonic sort, for keys that have no indices to carry and that fit in the cache.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// From about here on, a radix sort is faster. Measured on Zen 3.
constexpr int max_bitonic_keys = 1 << 16;

// Sorts keys[0, 0] to keys[0, count - 1] in place. The row needs room for `lanes` more.
Stmt bitonic_sort(const Buffer& keys, const Expr& count, int lanes);

}  // namespace stridegen::lower
