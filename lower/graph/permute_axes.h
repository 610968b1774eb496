// Versions a whole kernel for views whose axes lie in another order than it declares.
#pragma once

#include <optional>

#include "lower/stage.h"

namespace stridegen::lower {

// A second version of a kernel, and the calls that may run it.
struct PermutedGraph {
  StageGraph graph;
  Expr condition;
};

// Stencils, scans and chains of stages are vectorized along their last axis. So for `strided`
// tensors in the likeliest other order, this rewrites the kernel as if it had declared that order.
// It permutes the axes of those tensors, of the stages and of the intermediates.
//
//   [c, y, x] Y[c, y, x] = X[c, y, x] + X[c, y, x + 1]
//   ->  if the stride of c is 1:  [y, x, c] Y[y, x, c] = X[y, x, c] + X[y, x + 1, c]
//
// Gives nothing for a kernel whose own variants take any order, or that has a schedule. The second
// version cannot run in place.
[[nodiscard]] std::optional<PermutedGraph> permute_axes(const StageGraph& graph);

}  // namespace stridegen::lower
