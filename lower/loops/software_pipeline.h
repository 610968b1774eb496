#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Software pipelining, for the `overlap` primitive. In the loop over `var` among these statements,
// the consumer of iteration t runs inside the producer's loop of iteration t + 1. Work for
// different execution units then overlaps: in softmax, one row's division with the next row's exp.
//
//   for t < m { for j { E[j] = f(t, j) }  for j { Y[t, j] = g(E[j]) } }
//   ->  for t < m + 1 { for j { if 0 < t { Y[t - 1, j] = g(E[j]) }  if t < m { E[j] = f(t, j) } } }
//
// Changes nothing unless the two loop nests have the same shape and the dependences allow it.
[[nodiscard]] Stmt software_pipeline(const Stmt& stmts, const Var& var, const Facts& facts);

}  // namespace stridegen::lower
