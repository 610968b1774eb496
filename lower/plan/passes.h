// The passes that decide which stages there are.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Does all f16 and bf16 arithmetic in f32, and lets their scans carry f32.
//
// Leaves: values of those types only in loads, constants, selects, casts and stored values.
[[nodiscard]] Flow widen_halves(Flow flow);

// Turns a * b + c into mul_add here, once, so that every copy of an expression rounds alike.
[[nodiscard]] Flow fuse_multiply_adds(Flow flow);

// Computes a float sum that is written several times once, in a stage of its own.
[[nodiscard]] Flow share_equal_sums(Flow flow);

// Takes the factors that do not vary out of each sum, and groups the rest as a contraction.
[[nodiscard]] Flow regroup_factors(Flow flow);

// Folds a temporary into its readers where that costs less than storing it, or the user says so,
// and drops those that nothing reads.
[[nodiscard]] Flow inline_stages(Flow flow, const Target& target);

// Writes out reductions over a few constant terms, such as a filter's taps.
[[nodiscard]] Flow unroll_short_reductions(Flow flow);

// Gives reductions stages of their own, and rewrites argmax and argmin as two plain reductions.
//
// Leaves: at most one outer reduction in a definition and none in other stages, but for those that
//         depend on a ragged range, on the scan they are part of, or on a stage computed inside.
[[nodiscard]] Flow separate_reductions(Flow flow);

// Gives a float `+=` whose points may meet a wider total than its target.
[[nodiscard]] Flow widen_accumulators(Flow flow, const Target& target);

// Computes in 16 bits what is written in more, where it starts from bytes, ends in a narrow type
// and cannot overflow on the way. Vectors then hold twice as many.
[[nodiscard]] Flow narrow_integers(Flow flow);

// Gives a cheaper exp to the arguments that cannot be positive: a term less the largest of its
// kind, as in softmax, a negated square or size, and a minimum with 0.
[[nodiscard]] Flow mark_nonpositive_exponents(Flow flow);

// Takes the largest or smallest of f32 terms as integers in the same order, with NaN past the end
// that wins. A device's own min and max drop NaN, and each test for it costs several operations.
[[nodiscard]] Flow compare_floats_as_integers(Flow flow);

}  // namespace stridegen::lower
