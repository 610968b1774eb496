// Chooses the width of a shader's index arithmetic. GPUs emulate 64-bit integers, so each shader is
// built with 32-bit indices, and the host tests at each call whether that is safe. The portable
// level has shaders with 64-bit indices for the other calls.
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

// Indices stay of type `index`, which is 32 bits in a shader, except those that have no bound. A
// portable shader avoids 64 bits in more calls, for a device that lacks them: its i64 values count
// as indices, and all its subscripts wrap.
[[nodiscard]] SizedBody with_32_bit_indices(const Stmt& body, bool is_portable);
// Every index becomes an i64, which is always safe.
[[nodiscard]] SizedBody with_64_bit_indices(const Stmt& body);

}  // namespace stridegen::lower
