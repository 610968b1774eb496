// The passes over the stage graph. They rewrite expressions, and decide which stages there are.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Does all f16 and bf16 arithmetic in f32, and gives a scan of those types an f32 carry.
//
//   Y[i] = X[i] * X[i] + 1  ->  Y[i] = f16(f32(X[i]) * f32(X[i]) + 1)
//
// Leaves: values of those types only in loads, constants, selects, casts and stored values.
[[nodiscard]] StageGraph widen_halves(StageGraph graph);

// Floating-point contraction. It is decided here, before any pass copies an expression, so that all
// copies round alike.
//
//   a * b + c  ->  mul_add(a, b, c)
[[nodiscard]] StageGraph fuse_multiply_adds(StageGraph graph);

// Computes pow with a small constant exponent by products and square roots. It is decided before
// any pass copies an expression, so that all copies round alike.
//
//   pow(x, 3)  ->  x * x * x          pow(x, 1.5)  ->  x * sqrt(x), with pow's special values
[[nodiscard]] StageGraph expand_constant_powers(StageGraph graph);

// Computes a float sum that is written several times once, in a stage of its own.
//
//   M[i] = max[j](sum[k](A[i, k] * B[j, k]));  Y[i, j] = sum[k](A[i, k] * B[j, k]) - M[i]
//   ->  S[i, j] = sum[k](A[i, k] * B[j, k]);  M[i] = max[j](S[i, j]);  Y[i, j] = S[i, j] - M[i]
[[nodiscard]] StageGraph share_equal_sums(StageGraph graph);

// Hoists the invariant factors out of each sum, and groups the rest as the two sides of a
// contraction.
//
//   sum[k](A[i, k] * B[k, j] * G[k] / 3)  ->  sum[k]((A[i, k] * G[k]) * B[k, j]) / 3
[[nodiscard]] StageGraph regroup_factors(StageGraph graph);

// Inlines an intermediate into its consumers where recomputing it is cheaper than storing it, or
// the user's schedule says so. Also removes the stages that nothing reads.
//
//   T[i] = 2 * X[i];  Y[i] = T[i] + 1  ->  Y[i] = 2 * X[i] + 1
[[nodiscard]] StageGraph inline_stages(StageGraph graph, const Target& target);

// Computes a window whose term has no weights, as in dilation or a box filter, in two passes. A
// window of k by k then takes 2 * k steps.
//
//   Y[y, x] = max[i < k, j < k](X[y + i, x + j])
//   ->  T[y, s] = max[i < k](X[y + i, s]);  Y[y, x] = max[j < k](T[y, x + j])
[[nodiscard]] StageGraph separate_windows(StageGraph graph);

// Computes an integer sum over a long or run-time window from a prefix sum, so that it costs the
// same for any radius.
//
//   Y[x] = sum[t < k](X[x + t])  ->  P[s] = X[s - 1] + P[s - 1];  Y[x] = P[x + k] - P[x]
[[nodiscard]] StageGraph sum_windows_by_prefixes(StageGraph graph);

constexpr Wide max_unrolled_terms = 49;  // a 7 x 7 filter

// Unrolls each reduction over a few terms, such as a filter's taps, which makes its stage
// elementwise.
//
//   sum[k < 3](X[i + k])  ->  X[i] + X[i + 1] + X[i + 2]
[[nodiscard]] StageGraph unroll_short_reductions(StageGraph graph);

// Brings reductions into the form that the tiler works on. Nested ones are merged, a `+=` into a
// whole tensor becomes a sum, and a triangular range becomes a guard. The loops' bounds are later
// narrowed by such guards, whether they were written as ranges or with `select`.
//
//   sum[y](sum[x](X[y, x]))              ->  sum[y, x](X[y, x])
//   [i, j, p] C[i, j] += A[i, p] * B[p, j]   ->  C[i, j] = C[i, j] + sum[p](A[i, p] * B[p, j])
//   sum[p < i + 1](A[i, p] * B[p, j])    ->  sum[p < m](select(p < i + 1, A[i, p] * B[p, j], 0))
[[nodiscard]] StageGraph normalize_reductions(StageGraph graph);

// Moves reductions into stages of their own, until each stage has one at most. An argmax or argmin
// becomes two plain reductions: the best value, then the first index that has it.
//
//   Y[i, j] = X[i, j] / sum[k](X[i, k])
//   ->  Y_sum[i] = sum[k](X[i, k]);  Y[i, j] = X[i, j] / Y_sum[i]
//
// Leaves: at most one outer reduction in a definition, and none in a scan or an update. A reduction
//         stays nested if it depends on a ragged range, on the scan that it is part of, or on a
//         producer that is computed inside its stage.
[[nodiscard]] StageGraph separate_reductions(StageGraph graph);

// Stores a padded copy of the input of a filter or a convolution that is not unrolled, so that its
// loops have no boundary condition and get a register tile.
//
//   Y[y, x] = sum[i < a, j < b](K[i, j] * X[clamp(y + i), clamp(x + j)])
//   ->  P[s, t] = X[clamp(s), clamp(t)];  Y[y, x] = sum[i < a, j < b](K[i, j] * P[y + i, x + j])
//
// Needs: separate_reductions has run.
[[nodiscard]] StageGraph pad_windows(StageGraph graph);

// Stores a transposed copy of the weights of a reduction that is vectorized along their channels.
//
//   Y[x, c] = sum[r](X[x + r, c] * W[c, r])
//   ->  T[r, c] = W[c, r];  Y[x, c] = sum[r](X[x + r, c] * T[r, c])
[[nodiscard]] StageGraph transpose_weights(StageGraph graph);

// Picking every second or third pixel of three narrow channels takes many shuffles for each load.
// So a filter that shrinks such a picture runs at full width, and only its result is subsampled.
//
//   Y[x, c] = X[2 * x, c] + X[2 * x + 1, c] + ...
//   ->  T[u, c] = X[u, c] + X[u + 1, c] + ...;  Y[x, c] = T[2 * x, c]
//
// Needs: inline_stages has run.
[[nodiscard]] StageGraph subsample_last(StageGraph graph);

// Finds the maximum of a row that is too long for the cache, and the sum of its exponentials, in
// one pass. Each block is summed relative to its own maximum, and rescaled afterwards.
//
//   M[] = max[j](X[j]);  S[] = sum[j](exp(X[j] - M[]))
//   ->  Mb[b] = max[j in b](X[j]);  Sb[b] = sum[j in b](exp(X[j] - Mb[b]));
//       M[] = max[b](Mb[b]);  S[] = sum[b](exp(Mb[b] - M[]) * Sb[b])
//
// Needs: separate_reductions has run.
[[nodiscard]] StageGraph online_softmax(StageGraph graph);

// Stores a math function's values if a reduction's term and a later definition both have it.
//
//   S[i] = sum[j](exp(X[i, j]));  Y[i, j] = exp(X[i, j]) / S[i]
//   ->  T[i, j] = exp(X[i, j]);  S[i] = sum[j](T[i, j]);  Y[i, j] = T[i, j] / S[i]
//
// Needs: separate_reductions has run.
[[nodiscard]] StageGraph share_functions(StageGraph graph);

// Lets a contraction skip the terms in which a triangular or banded mask makes one factor 0. The
// mask may be in an earlier stage, as when a softmax turns masked scores of -inf into 0. Such a
// term is NaN if the other factor is not finite, so a first step tests that, and if so nothing is
// skipped. The softmax's own reductions skip those terms too.
//
//   sum[p](select(p <= i, A[i, p], 0) * B[p, j])
//   ->  let reach = select(B is finite, 0, huge);  sum[p](select(p <= i + reach, the same term, 0))
//
// Needs: separate_reductions has run.
[[nodiscard]] StageGraph skip_masked_terms(StageGraph graph);

// Makes a float `+=` whose points may collide accumulate in a wider type than its target's.
//
//   Y[At[i]] += X[i]
//   ->  Y_wide[e] = f64(Y[e]);  Y_wide[At[i]] += f64(X[i]);  Y[e] = f32(Y_wide[e])
[[nodiscard]] StageGraph widen_accumulators(StageGraph graph, const Target& target);

// Loop versioning for a convolution whose zero point is an i32 parameter: a copy of the stage for
// the calls in which it is a byte, and one for the others. Range analysis then narrows the first.
//
//   Y[i] = ...(i32(X[i]) - zero) * ...
//   ->  if 0 <= zero <= 255: Y[i] = ...;  if not: Y[i] = ...
[[nodiscard]] StageGraph version_zero_points(StageGraph graph);

// Takes the zero points out of an integer sum of products, so that its factors fit a dot-product
// instruction. That also changes a factor's signedness where the instruction needs it.
//
//   Y[i, j] = sum[k]((i32(X[i, k]) - zero) * i32(W[j, k]))
//   ->  Y.sums[j] = sum[k](i32(W[j, k]));
//       Y[i, j] = sum[k](i32(X[i, k]) * i32(W[j, k])) - zero * Y.sums[j]
//
// Needs: separate_reductions has run.
[[nodiscard]] StageGraph separate_zero_points(StageGraph graph, const Target& target);

// Unrolls the range of a sum that chooses among the bit fields of packed weights. Each number is
// then loaded once, and its shifts are by constants.
//
//   sum[p, h < 2]((W[p] >> 4 * h & 15) * X[h, p])
//   ->  sum[p]((W[p] & 15) * X[0, p] + (W[p] >> 4 & 15) * X[1, p])
[[nodiscard]] StageGraph unroll_bit_fields(StageGraph graph);

// Does integer arithmetic, and stores intermediates, in the narrowest types that range analysis
// allows, so that a vector holds more lanes. On the way it finds the fixed-point operations.
//
//   u8((i32(A[i]) + i32(B[i]) + 1) / 2)    ->  rounding_average(A[i], B[i])
//   u8(min(3 * i32(A[i]) + 10, 255))       ->  saturating_cast(u8, widening_mul(3, A[i]) + 10)
[[nodiscard]] StageGraph narrow_arithmetic(StageGraph graph);

// Joins a contraction with the reduction that reads it, as for weights that are quantised in
// blocks. The outer reduction's loops become ordered axes of the contraction, whose epilogue
// accumulates.
//
//   D[i, j, b] = sum[p](X[i, b, p] * W[j, b, p]);  Y[i, j] = sum[b](S[j, b] * D[i, j, b])
//   ->  [b, i, j] T[i, j] = select(b > 0, T[i, j], 0) + S[j, b] * sum[p](X[i, b, p] * W[j, b, p]);
//       Y[i, j] = T[i, j]
//
// If no operand is reused, the scale is distributed over the inner float sum's terms instead.
//
//   D[j, b] = sum[p < 32](X[b, p] * W[j, b, p]);  Y[j] = sum[b](S[j, b] * D[j, b])
//   ->  T[j] = sum[p](S[j, p / 32] * X[p / 32, p % 32] * W[j, p / 32, p % 32]);
//       Y[j] = T[j] if that is finite, and otherwise as before
//
// Needs: separate_reductions has run.
[[nodiscard]] StageGraph accumulate_nested_reductions(StageGraph graph);

// Gives each sort a stage for its keys, as unsigned integers of the same order, and one that sorts
// them. A sort of few keys becomes a sorting network in its expression instead.
//
//   Y[i, r] = sort[j < n](X[i, j])[r]
//   ->  K[i, j] = ordered(X[i, j]);  S[i, r] = the r-th smallest K[i, j]
//       Y[i, r] = unordered(S[i, r])
//
// Leaves: no `sort` or `argsort` in an expression.
[[nodiscard]] StageGraph expand_sorts(StageGraph graph);

// Computes a scan directly in an output that is a shifted copy of it, as for an exclusive prefix
// sum or a summed-area table.
//
//   S[i] = X[i] + S[i - 1];  Y[i] = select(i > 0, S[i - 1], 0)
//   ->  V[i] = X[i] + V[i - 1], where V is Y from its second element on;  Y[0] = 0
[[nodiscard]] StageGraph scan_into_views(StageGraph graph);

// Finds consecutive reductions over the same loops that read the same elements and are independent,
// such as a sum and a sum of squares. Each moves to a stage without an epilogue, and those are
// marked to run in one loop nest.
//
//   Mean[j] = sum[i](X[i, j]) / m;  Power[j] = sum[i](X[i, j] * X[i, j]) / m
//   ->  S[j] = sum[i](X[i, j]);  T[j] = sum[i](X[i, j] * X[i, j]), with joins_previous;
//       Mean[j] = S[j] / m;  Power[j] = T[j] / m
//
// Needs: separate_reductions has run.
[[nodiscard]] StageGraph group_sibling_reductions(StageGraph graph, const Target& target);

// Uses a cheaper exp, with the same results, where the argument cannot be positive: a term minus
// the maximum of such terms, as in softmax, a negated square or absolute value, or a minimum with
// 0.
//
//   exp(X[i, j] - Peak[i])  ->  exp_nonpositive(X[i, j] - Peak[i])
[[nodiscard]] StageGraph mark_nonpositive_exponents(StageGraph graph);

// Computes an f32 max or min reduction on integer keys that have the same order, and in which NaN
// wins. A GPU's own min and max drop NaN, and testing for it would cost several operations for each
// term.
//
//   max[j](X[j])  ->  from_key(max[j](to_key(X[j])))
[[nodiscard]] StageGraph compare_floats_as_integers(StageGraph graph);

}  // namespace stridegen::lower
