#pragma once

#include "lower/stage.h"
#include "te/module.h"

namespace stridegen::lower {

// Throws CompileError for a kernel that makes too many calls, directly or not.
void check_call_counts(const te::Module& module);

// Translates a checked kernel to a stage graph, and infers the checks that make it safe. It binds
// the symbols, proves each subscript, view and call valid or makes that an entry check, inlines the
// stages of called kernels, and applies the layouts.
//
//   kernel k(X: f32[m], out Y: f32[n]) { Y[i] = X[i + 1] }
//   ->  let m = X_extent0  let n = Y_extent0  ...  check n <= 0 || n < m else SG_ERR_BOUNDS
//       [i < n] Y[i] = X[i + 1]
//
// Leaves: stages over stored indices, all of whose loads are in range once the checks have passed.
[[nodiscard]] StageGraph infer_contract(const te::Kernel& kernel, const Target& target);

}  // namespace stridegen::lower
