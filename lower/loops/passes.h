// The passes over one function's loops. `facts` hold at its start.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Of an unrolled, vectorized or transposed loop.
inline int extent_of(const For& nest) { return static_cast<int>(as_integer(nest.end).value()); }

// Replaces each access by stored indices with one address, or for a texture or a page table with
// one index for each physical axis.
//
//   X[i, j]  ->  X[i * lda + j]      for X: f32[m, n] strides(lda, 1)
[[nodiscard]] Stmt flatten_buffers(const Stmt& body);

// Gives vector and unrolled code a second copy for where all its guards hold, which then has none.
//
//   for o { vectorized l < 8 { Y[8 * o + l if 8 * o + l < n] = 0 } }
//   ->  for o < n / 8 { ...no predicate... }  if n % 8 != 0 { ...as before, for o = n / 8... }
[[nodiscard]] Stmt partition_loops(const Stmt& body, const Facts& facts);

// The same for a device, where only a vector access gains from it.
[[nodiscard]] Stmt partition_vector_loops(const Stmt& body, const Facts& facts);

// Where a masked vector loop is several registers wide, does one register at a time, and only as
// many as hold an element. In a cheap body only the last of them keeps its mask.
[[nodiscard]] Stmt narrow_tails(const Stmt& body, const Capabilities& capabilities);

// On a device, lets a thread skip all its work where none of its stores would happen.
[[nodiscard]] Stmt branch_on_guards(const Stmt& body);

// Drops each barrier that another one or the shader's end follows at once.
[[nodiscard]] Stmt drop_idle_barriers(const Stmt& body);

// Where one thread would finish a workgroup's total and hand it to the others, each finishes it for
// itself, which saves a barrier.
//
//   thread t { ...barrier; if t < 1 { S[0] = P[0] + P[1] } }  barrier; let s = S[0]
//   ->  thread t { ...barrier }  let s = P[0] + P[1]
//
// Needs: drop_idle_barriers has run.
[[nodiscard]] Stmt share_totals(const Stmt& body);

[[nodiscard]] Stmt unroll_loops(const Stmt& body);

// Replaces floor division of indices with the machine's, where the facts make them agree.
[[nodiscard]] Stmt use_machine_division(const Stmt& body, const Facts& facts);

// Moves each machine division of scalars out to the outermost loop that can hold it. LLVM will not
// take one out from under a branch.
//
// Needs: no vectorized loops are left.
[[nodiscard]] Stmt hoist_divisions(const Stmt& body);

// Turns vectorized loops into vector types, and transposed ones into shuffles.
//
// Needs:  nothing but stores inside such loops.
// Leaves: a vector index is a ramp, a scalar plus constant lanes, or else arbitrary.
[[nodiscard]] Stmt vectorize(const Stmt& body);

// The same for a device: arithmetic is written out lane by lane, and only texels and aligned runs
// of elements move as vectors. OpenCL's own functions take four lanes at once.
[[nodiscard]] Stmt vectorize_accesses(const Stmt& body, const Facts& facts, Device device);

// Keeps a workgroup's buffer as vectors where it is only ever stored to four elements at a time,
// and loads each vector once for the statements that use its lanes. Other buffers get single
// stores.
//
// Needs: vectorize_accesses has run.
[[nodiscard]] Stmt share_quads(const Stmt& body);

}  // namespace stridegen::lower
