// The passes that express the language's arithmetic by what machines do. Every target shares them,
// which is why the language has one meaning on all.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Turns the atomic sums that devices lack into compare-and-exchange on 32-bit words.
[[nodiscard]] Stmt expand_atomics(const Stmt& body);

// Leaves no f16 or bf16: they are loaded, selected and stored as their bits.
[[nodiscard]] Stmt store_halves_as_bits(const Stmt& body, const Capabilities& capabilities);

// Replaces the f32 functions with polynomials, except on OpenCL, whose own meet the language's
// bounds and only get its exact values. Throws CompileError, at `kernel`, for an f64 function on
// Vulkan.
[[nodiscard]] Stmt expand_functions(const Stmt& body, const Capabilities& capabilities,
                                    Span kernel);

// Leaves no operation whose meaning differs between the language and a machine: no integer div or
// mod, shl, shr, float min or max, cast from a float to an integer or a bool, or fold_lanes.
[[nodiscard]] Stmt legalize_arithmetic(const Stmt& body, const Capabilities& capabilities);

// Whether OpenCL code calls this math function on four lanes at once.
bool opencl_takes_vectors(Op op);

// ---- Shared by these passes ----

// For one node, whose operands are legal already.
Expr avoid_driver_faults(const Expr& node, Device device);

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
