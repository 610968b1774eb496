// The passes over one function's loops. `facts` are what holds when the function starts.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// The constant extent of an unrolled, vectorized or transposed loop.
inline int extent_of(const For& nest) { return static_cast<int>(as_integer(nest.end).value()); }

// Replaces each access by stored indices with one address, or for a texture or a page table with
// one index for each physical axis.
//
//   X[i, j]  ->  X[i * lda + j]      for X: f32[m, n] strides(lda, 1)
[[nodiscard]] Stmt flatten_buffers(const Stmt& body);

// Joins two loops around an unrolled one, if the inner is short and each address is linear across
// both. A filter's taps then cost no loop overhead.
//
//   for c < n { for t < 9 { ...W[9 * c + t]... } }  ->  for t < 9 * n { ...W[t]... }
[[nodiscard]] Stmt coalesce_loops(const Stmt& body);

// Loop peeling: gives vectorized and unrolled code a second version, without predicates or clamps,
// for the iterations in which none of them has an effect.
//
//   for o { vectorized l < 8 { Y[8 * o + l if 8 * o + l < n] = 0 } }
//   ->  for o < n / 8 { ...no predicate... }  if n % 8 != 0 { ...as before, for o = n / 8... }
//
// The first iterations are peeled likewise. Rows with a boundary condition are split to the element
// instead (peel_borders.h), and a row may get a version with aligned stores (align_stores.h).
[[nodiscard]] Stmt partition_loops(const Stmt& body, const Facts& facts,
                                   const Capabilities& capabilities, const Exprs& may_alias);

// Only the split into a steady loop and a tail, for one serial loop around a vectorized one.
[[nodiscard]] Stmt peel_tail(const Stmt& nest);

// partition_loops for a GPU, where only vectorized loops gain from it.
[[nodiscard]] Stmt partition_vector_loops(const Stmt& body, const Facts& facts);

// Strip-mines a masked vector loop that is several registers wide, so that a short tail costs only
// the registers that hold an element. Also copies a packed tile's partial blocks row by row, in
// place of a masked transpose.
//
//   vectorized l < 32 { Y[t + l if t + l < n] = ... }
//   ->  for part < min(4, ceil((n - t) / 8)) {
//         vectorized l < 8 { Y[t + 8 * part + l if ...] = ... } }
[[nodiscard]] Stmt narrow_tails(const Stmt& body, const Capabilities& capabilities);

// On a GPU, turns a predicate that all of a thread's stores share into an early exit.
//
//   thread_x t { ...work...; Y[t if t < n] = ... }  ->  thread_x t { if t < n { ... } }
[[nodiscard]] Stmt branch_on_guards(const Stmt& body);

// Removes each barrier that is directly followed by another one, or by the shader's end.
[[nodiscard]] Stmt drop_idle_barriers(const Stmt& body);

// Replaces each unrolled loop with a copy of its body for each iteration.
[[nodiscard]] Stmt unroll_loops(const Stmt& body);

// Unrolls the loop over a register tile's terms two or four times. Such a loop issues nearly as
// many instructions as a core can, so its own counting would show.
//
//   for p < k { step(p) }
//   ->  for q < k / 4 { step(4 * q) ... step(4 * q + 3) }  for p from k / 4 * 4 to k { step(p) }
//
// Needs: select_instructions has run.
[[nodiscard]] Stmt unroll_tile_loops(const Stmt& body, const Capabilities& capabilities);

// Replaces the floor division of indices with the machine's truncating one, where the operands are
// provably not negative.
//
//   f / n, f % n  ->  quotient(f, n), f - quotient(f, n) * n
//
// On a GPU the second is remainder(f, n), whose bound is plain to index_width.h.
[[nodiscard]] Stmt use_machine_division(const Stmt& body, const Facts& facts, Device device);

// Makes one parallel loop of several that lie directly inside each other. It is done late, so that
// the passes before it see plain loop variables, and no divisions.
//
//   parallel i < m { parallel j < n { ... } }
//   ->  parallel task < m * n { let i = quotient(task, n)  let j = task - i * n  ... }
[[nodiscard]] Stmt collapse_parallel_loops(const Stmt& body);

// Loop-invariant code motion for the divisions of indices. LLVM does not hoist a division from
// under a branch, since it could trap.
//
//   for o { for i { ...quotient(o, n)... } }
//   ->  for o { let q = quotient(o, max(n, 1))  for i { ...q... } }
//
// Needs: no vectorized loops are left.
[[nodiscard]] Stmt hoist_divisions(const Stmt& body);

// Replaces each nest of vectorized loops with operations on vector types, and each transposed loop
// with loads, shuffles and stores.
//
//   vectorized l < 8 { Y[t + l] = 2 * X[t + 3 * l] }
//   ->  Y[ramp(t, 1, 8)] = x8(2) * X[ramp(t, 3, 8)]
//
//   vectorized j < 8 { vectorized p < 4 { S[j] = S[j] + X[4 * j + p] } }
//   ->  S[ramp(0, 1, 8)] = S[ramp(0, 1, 8)] + sum_of_lanes(X[ramp(0, 1, 32)], 4)
//
// Needs:  such a nest holds nothing but stores.
// Leaves: an affine vector index is a ramp. One whose lane offsets are constant is a broadcast plus
//         those constants.
[[nodiscard]] Stmt vectorize(const Stmt& body);

// Groups the strided vector accesses to one buffer into contiguous accesses and shuffles, and turns
// a gather from a small table into a lookup.
//
//   Y[ramp(t, 2, 8)] = X[ramp(t + 1, 2, 8)];  Y[ramp(t + 1, 2, 8)] = X[ramp(t, 2, 8)]
//   ->  Y[ramp(t, 1, 16)] = interleave(deinterleave(X[ramp(t, 1, 16)], 1 of 2),
//                                      deinterleave(X[ramp(t, 1, 16)], 0 of 2))
//
// Leaves: a vector access that is not contiguous is to be done lane by lane.
[[nodiscard]] Stmt group_accesses(const Stmt& body, const Capabilities& capabilities);

// Gives a store a fast path if it gathers at coordinates that come from data. Each vector tests
// that its indices fit in 32 bits, and that gathers which usually read neighbours do so. A vector
// of a loop's indices is likewise converted to floats from 32 bits.
//
//   Y[...] = X[clamp(i64(s), 0, w - 1)] + X[clamp(i64(s) + 1, 0, w - 1)]
//   ->  if the tests pass { Y[...] = both bytes from one load at clamp(i32(s), 0, w - 1) }
//       else { as before }
//
// Needs:  group_accesses has run.
// Leaves: a load of adjacent elements for each lane has the index interleave(a, a + 1, ...).
[[nodiscard]] Stmt narrow_gathers(const Stmt& body, const Capabilities& capabilities);

// Vectorization for a GPU, whose arithmetic is scalar. The loop is unrolled, and only texels and
// aligned runs of elements are loaded and stored as vectors. A run of 8- or 16-bit elements moves
// as 32-bit words. OpenCL's math functions take vectors too.
//
//   vectorized l < 4 { Y[4 * t + l] = 2 * X[4 * t + l] }
//   ->  let X4 = X[ramp(4 * t, 1, 4)]  Y[ramp(4 * t, 1, 4)] = (2 * X4.x, ..., 2 * X4.w)
[[nodiscard]] Stmt vectorize_accesses(const Stmt& body, const Facts& facts, Device device);

// Declares a buffer in shared memory as an array of vec4 if all stores to it are whole vec4s, and
// loads each vec4 once for the statements that use its lanes. Other shared buffers get scalar
// stores.
//
// Needs: vectorize_accesses has run.
[[nodiscard]] Stmt share_quads(const Stmt& body);

}  // namespace stridegen::lower
