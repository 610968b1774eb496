// Finds the axes along which a run of stages can be fused, wherever each stage has them. In
// attention they are the head and the query:
//
//   S[h, i, j] = sum[p](Q[i, h, p] * K[j, h, p])     axes 0 and 1
//   Y[i, h, p] = sum[j](S[h, i, j] * V[j, h, p])     axes 1 and 0
#pragma once

#include <span>

#include "lower/stage.h"

namespace stridegen::lower {

// For each of the stages, the position of the axis among its own.
using SharedAxis = std::vector<size_t>;

// The last stage's axes along which every dependence between the stages has distance 0. There are
// none unless each other stage is read by a later one.
std::vector<SharedAxis> shared_axes_of(std::span<const Stage> stages, const Facts& facts);

// Whether the load, which is in the stage at `reader`, has the subscripts along these axes that the
// stage at `writer` stores to.
bool stays_within(std::span<const Stage> stages, const std::vector<SharedAxis>& axes,
                  const Expr& access, size_t reader, size_t writer);

}  // namespace stridegen::lower
