#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// In the loop over `turn` among these statements, puts off each turn's last statement, and runs it
// within the next turn's loops that overwrite what it reads. Work for different units of the
// processor, such as a division and a polynomial, then goes on side by side.
//
//   for t < m { for j { E[j] = f(t, j) }  for j { Y[t, j] = g(E[j]) } }
//   ->  for t < m + 1 { for j { if 0 < t { Y[t - 1, j] = g(E[j]) }  if t < m { E[j] = f(t, j) } } }
//
// Changes nothing unless both are plain nests of one shape, and the result stays the same.
[[nodiscard]] Stmt overlap_turns(const Stmt& stmts, const Var& turn, const Facts& facts);

}  // namespace stridegen::lower
