// Chooses the width of a shader's index arithmetic. GPUs emulate 64-bit integers, so each shader is
// built with 32-bit indices, and the host tests at each call whether that is safe.
//
//   Y[n * i + j] = ...  for i < m, j < n     is safe in 32 bits if |n| * |m| + |n| < 2^31
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// A shader's body with its index arithmetic given a width.
struct SizedBody {
  Stmt body;
  Stmts lets;    // for the host: the 64-bit copies of its variables that the body reads
  Expr is_safe;  // for the host: no value of type `index` in the body needs more than 32 bits
};

// Indices stay of type `index`, which is 32 bits in a shader, except those that depend on 64-bit
// data.
[[nodiscard]] SizedBody with_32_bit_indices(const Stmt& body);
// Every index becomes an i64, which is always safe.
[[nodiscard]] SizedBody with_64_bit_indices(const Stmt& body);

}  // namespace stridegen::lower
