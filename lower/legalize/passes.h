// Legalization: the passes that express the language's arithmetic in operations that machines have.
// All targets share them, which is why the language means the same on each.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Expands the atomic additions that GPUs lack into a compare-and-swap loop on the 32-bit word that
// holds the element.
//
//   Y[i] atomic += x  ->  Words[i] atomic = bits(float(Words[i]) + x), retried until it succeeds
[[nodiscard]] Stmt expand_atomics(const Stmt& body);

// For a level without 8- and 16-bit storage: loads such an element from its 32-bit word, and stores
// it by two atomic operations, which leave its neighbours to other threads.
//
//   Y[i] = x  ->  Words[i / 4] atomic &= ~(255 << s);  Words[i / 4] atomic |= x << s
//
// Needs: halves are bits, and no access of such elements is a vector.
[[nodiscard]] Stmt access_narrow_elements_in_words(const Stmt& body,
                                                   const Capabilities& capabilities);

// Replaces f16 and bf16 with u16, and the casts to and from them with explicit conversions.
//
//   f32(X[i])  ->  half_to_float(X[i]) for f16,  bitcast(f32, u32(X[i]) << 16) for bf16
[[nodiscard]] Stmt store_halves_as_bits(const Stmt& body, const Capabilities& capabilities);

// Replaces the math functions with range reduction and a polynomial. Most of OpenCL's built-ins are
// accurate enough, so they only get corrections for the values that the language makes exact.
// Throws CompileError, at `kernel`, for an f64 function on Vulkan.
[[nodiscard]] Stmt expand_functions(const Stmt& body, const Capabilities& capabilities,
                                    Span kernel);

// Turns horizontal sums of narrow products into dot products, and casts of floats into x86's
// conversions. Expands each fixed-point operation and lookup that the target has no instruction
// for.
//
//   u8(round(x))                          ->  saturating_cast(u8, round_or_lowest(min(x, 255)))
//   S + sum_of_lanes(i32(a) * i32(b), 4)  ->  dot_product(S, a, b)
//   average(a, b)                         ->  (a & b) + shr(a ^ b, 1)      on x86
[[nodiscard]] Stmt select_instructions(const Stmt& body, const Capabilities& capabilities);

// In a scalar loop around one store, as over a row of a sparse matrix: tests whether an index that
// is loaded from a tensor needs its clamp at all.
//
//   X[min(max(c, 0), n - 1)]  ->  X[select_rare(u64(n) <= u64(c), min(max(c, 0), n - 1), c)]
[[nodiscard]] Stmt branch_on_clamps(const Stmt& body);

// For 32-byte registers: computes on the fields of records in the order in which shuffles within
// 16 bytes leave them, and restores the order once, for the result.
//
//   deinterleave(X, 0 of 2) + deinterleave(X, 1 of 2)
//   ->  shuffle(shuffle(X, 0 2 8 10 4 6 12 14) + shuffle(X, 1 3 9 11 5 7 13 15), 0 1 4 5 2 3 6 7)
//
// Needs: group_accesses has run.
[[nodiscard]] Stmt defer_permutations(const Stmt& body, const Capabilities& capabilities);

// Expands each operation whose meaning differs between the language and a machine: integer
// division, shifts, float min and max, copysign, casts from a float to an integer or a bool,
// horizontal reductions, and on a GPU the bit counts.
//
//   a >> b  ->  select(b < 32, shr(a, b & 31), 0)      for a u32
[[nodiscard]] Stmt legalize_arithmetic(const Stmt& body, const Capabilities& capabilities);

// Whether OpenCL code calls this math function on four lanes at once.
bool opencl_takes_vectors(Op op);

// ---- Shared by these passes ----

// A cast of an f32 vector to an integer, by the conversions that x86 has. Undefined for any other
// node or target.
Expr by_x86_conversion(const Expr& node, const Capabilities& capabilities);

// Works around the drivers' bugs in one node, whose operands are legal already.
Expr avoid_driver_bugs(const Expr& node, Device device);

// popcount or clz of the 64-bit integer whose halves are these two u32s, as a u32.
Expr count_bits_of_words(Op op, const Expr& high, const Expr& low);

inline Expr shift_left(const Expr& value, int count) {
  return apply(Op::shl_in_range, {value, count});
}
inline Expr shift_right(const Expr& value, int count) {
  return apply(Op::shr_in_range, {value, count});
}
// A constant of the same type as `like`.
inline Expr real(const Expr& like, long double value) { return make_float(value, like.type()); }
inline Expr is_nan(const Expr& value) { return apply(Op::is_nan, {value}); }
Expr bits_of(const Expr& real_value);
// `magnitude` is not negative.
Expr with_sign_of(const Expr& magnitude, const Expr& sign);

}  // namespace stridegen::lower
