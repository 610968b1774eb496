// The normal form of one stage's loops, in which different spellings of a computation look alike.
// Each function also records its change in the stage's schedule, for `explain` to print.
#pragma once

#include "lower/stage.h"

namespace stridegen::lower {

// Merges adjacent axes that every access runs through contiguously, such as the rows and columns of
// a compact picture. The inner index then runs past its own extent, which gives the right address.
//
//   [y < h, x < w] Y[y, x] = X[y, x]  ->  [x < h * w] Y[0, x] = X[0, x]
[[nodiscard]] Stage merge_axes(Stage stage, const Facts& facts);

// The same for the ranges of the stage's reduction. A range along which one of the `tiles` is read
// stays as it is, since those buffers will get another layout.
[[nodiscard]] Stage merge_reduction_ranges(Stage stage, const Facts& facts,
                                           const std::vector<Buffer>& tiles = {});

// Fuses an axis with the next one. An access that is not contiguous across them gets a division and
// a remainder.
//
//   [y < h, x < w] Y[y, x] = X[y + 1, x + 1]  ->  [x < h * w] Y[0, x] = X[x / w + 1, x % w + 1]
[[nodiscard]] Stage fuse_axes(Stage stage, size_t outer, const Facts& facts);

// Whether the access is contiguous from the end of the inner range into the outer one's next
// iteration, or has neither.
bool continues_across(const Expr& access, const Range& outer, const Range& inner,
                      const Facts& inside);

// What the expression divides one of the stage's loop variables by, that the loop could be split
// by.
Exprs divisors_of(const Var& var, const Expr& expr, const Stage& stage);

// Splits an axis by a positive factor of its extent. The axis's quotient and remainder by that
// factor become the two new axes.
[[nodiscard]] Stage split_axis(Stage stage, size_t axis, const Expr& divisor, const Facts& facts);

// Splits each axis from `first` on that a subscript divides by a factor of its extent, which shows
// the reuse that the division hid.
//
//   [x < 2 * w] Y[x] = sum[c](X[c, x / 2] * W[c, x % 2])
//   ->  [xo < w, xi < 2] Y[2 * xo + xi] = sum[c](X[c, xo] * W[c, xi])
[[nodiscard]] Stage split_divided_axes(Stage stage, const Facts& facts, size_t first = 0,
                                       int64_t max_divisor = INT64_MAX);

// Splits the reduction's last range by the run-time values that its subscripts divide it by. The
// result is for the calls that meet the condition, in which they divide its extent.
//
//   sum[p < k](W[p] * S[p / g])  ->  sum[po < k / g, pi < g](W[po * g + pi] * S[po])
struct SplitRanges {
  Stage stage;
  Expr condition;
};
[[nodiscard]] std::optional<SplitRanges> split_divided_range(Stage stage, const Facts& facts);

// Makes the fusions with which a user's schedule begins in the stage's ranges, as the functions
// above would. An access that is contiguous across them then needs no division.
[[nodiscard]] Stage absorb_leading_fusions(Stage stage, const Facts& facts);

// Makes 0 of each load's subscripts along the axes of stride 0, which shows what is invariant.
[[nodiscard]] Stage without_broadcast_subscripts(Stage stage, const Facts& facts);

// Makes constants of the extents that the facts fix.
[[nodiscard]] Stage with_known_extents(Stage stage, const Facts& facts);

}  // namespace stridegen::lower
