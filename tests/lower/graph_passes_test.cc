// One behaviour of each pass that runs before the loops are built, read from the IR that it leaves.
#include "lower/relax_offsets.h"
#include "tests/lower/listing.h"

namespace stridegen::lower {
namespace {

TEST(RelaxOffsets, AZeroOffsetBecomesAFactorThatKeepsTheAlignment) {
  const te::Module module =
      module_of("kernel k(X: f32[n] elem_offset(0) align(64), out Y: f32[n]) { Y[i] = X[i] }");
  const Result result = lower(relax_offsets(module), target_of(Device::cpu), {});
  const tir::Param& param = result.program.kernels[0].signature.params[0];
  EXPECT_FALSE(param.elem_offset.defined());
  EXPECT_EQ(param.offset_factor, 16);
  EXPECT_EQ(param.align_bytes, 64);
}

TEST(InferContract, AGuardedLoadGetsAPredicateAndAProvedOneDoesNot) {
  const Listing ir = after("infer_contract", R"(
    kernel k(X: f32[n], out Y: f32[n]) { Y[i] = X[i] + select(i > 0, X[i - 1], 0) })");
  EXPECT_TRUE(ir.has("= X[i] + "));
  EXPECT_TRUE(ir.has("X[i - 1 if 0 < i]"));
  EXPECT_FALSE(ir.has("SG_ERR_BOUNDS"));
}

TEST(InferContract, AnUnprovedSubscriptBecomesAnEntryCheck) {
  const std::string kernel = "kernel k(X: f32[m], out Y: f32[n]) { ";
  EXPECT_TRUE(after("infer_contract", kernel + "Y[i] = X[2 * i] }").has("SG_ERR_BOUNDS"));
  EXPECT_FALSE(
      after("infer_contract", kernel + "require 2 * n <= m  Y[i] = X[2 * i] }").has("_BOUNDS"));
}

TEST(InferContract, ACalleesStagesJoinTheCallers) {
  const Listing ir = after("infer_contract", R"(
    kernel twice(A: f32[m], out B: f32[m]) { B[i] = A[i] * 2 }
    kernel outer(X: f32[n], out Y: f32[n]) { call twice(X, Y) })");
  EXPECT_TRUE(ir.from("kernel outer").has("Y[i] = X[i] * 2.0"));
}

TEST(WidenHalves, ArithmeticIsDoneInF32) {
  const Listing ir = after("widen_halves", R"(
    kernel k(X: f16[n], out Y: f16[n]) { Y[i] = X[i] * X[i] })");
  EXPECT_TRUE(ir.has("Y[i] = f16(f32(X[i]) * f32(X[i]))"));
}

TEST(UnrollShortReductions, AFewTapsAreWrittenOutAndManyAreNot) {
  const auto with_taps = [](const std::string& taps) {
    return after("unroll_short_reductions",
                 "kernel k(X: f32[m], out Y: f32[n]) { Y[i] = sum[t < " + taps + "](X[i + t]) }");
  };
  EXPECT_FALSE(with_taps("3").has("sum["));
  EXPECT_TRUE(with_taps("3").has("X[i + 2]"));
  EXPECT_TRUE(with_taps("3000").has("sum["));
}

constexpr const char* column_sums = R"(
  kernel k(X: f32[m, n], out Y: f32[n]) {
    let T[j < n, i < m] = X[i, j]
    Y[j] = sum[i < m](T[j, i])
  })";

TEST(InlineStages, AReindexingStageIsNotStored) {
  const Listing ir = after("inline_stages", column_sums);
  EXPECT_FALSE(ir.has("T["));
  EXPECT_TRUE(ir.has("Y[j] = sum[i < m](X[i, j])"));
}

TEST(InlineStages, AStageThatTheScheduleStoresStays) {
  const std::string schedule = "schedule k on cpu { T.compute_root() }";
  EXPECT_TRUE(after("inline_stages", column_sums + schedule).has("T[j, i] = X[i, j]"));
}

TEST(InlineStages, AStageStaysWhereItsSourceIsOverwrittenFirst) {
  const Listing ir = after("inline_stages", R"(
    kernel k(inout X: f32[n]) { let T[i < n] = X[n - 1 - i]  X[i] = T[i] })");
  EXPECT_EQ(ir.count("T["), 2);
}

TEST(FuseMultiplyAdds, FusesAProductButNotADifferenceOfEqualOnes) {
  const std::string kernel = "kernel k(X: f32[n], W: f32[n], out Y: f32[n]) { Y[i] = X[i] * W[i]";
  EXPECT_TRUE(after("fuse_multiply_adds", kernel + " + 1 }").has("mul_add(X[i], W[i], 1.0)"));
  EXPECT_FALSE(after("fuse_multiply_adds", kernel + " - X[i] * W[i] }").has("mul_add("));
}

TEST(FuseMultiplyAdds, FusesEachStepOfABilinearInterpolation) {
  EXPECT_FALSE(after("fuse_multiply_adds", R"(
    def lerp(a, b, t) = a + (b - a) * t
    kernel k(s: f32, t: f32, X: f32[2, n + 1], out Y: f32[n]) {
      Y[i] = lerp(lerp(X[0, i], X[0, i + 1], s), lerp(X[1, i], X[1, i + 1], s), t)
    })")
                   .from("Y[i] = ")
                   .has(") * "));
}

TEST(UnrollShortReductions, AWholePlaneIsLeftToTheTiler) {
  const auto is_unrolled = [](const std::string& width) {
    return !after("unroll_short_reductions",
                  "kernel k(X: f32[n, 7, " + width + R"(], out Y: f32[n]) {
      Y[c] = sum[y < 7, x < 7](X[c, y, x]) })")
                .has("sum[");
  };
  EXPECT_FALSE(is_unrolled("7"));
  EXPECT_TRUE(is_unrolled("9"));
}

TEST(InlineStages, EachPixelsWeightsAreNotStored) {
  for (const std::string taps : {"5", "60"}) {
    EXPECT_FALSE(after("inline_stages", "const R = " + taps + R"(
      kernel k(X: f32[n + R], out Y: f32[n]) {
        let Weight[x < n, t < R] = exp(-abs(X[x + t] - X[x]) * f32(t))
        Y[x] = sum[t < R](Weight[x, t] * X[x + t]) / sum[t < R](Weight[x, t])
      })")
                     .has("Weight["));
  }
}

TEST(InlineStages, APaddedQuantisedFactorKeepsItsNarrowType) {
  EXPECT_FALSE(after("inline_stages", R"(
    kernel k(zero: u8, X: u8[h, w, c], W: i8[o, 3, 3, c], out Y: i32[h, w, o]) {
      let P[y < h + 2, x < w + 2, p < c] =
          select(1 <= y <= h && 1 <= x <= w, i32(X[y - 1, x - 1, p]) - i32(zero), 0)
      Y[y, x, q] = sum[i < 3, j < 3, p < c](P[y + i, x + j, p] * i32(W[q, i, j, p]))
    })")
                   .has("P["));
}

TEST(SeparateReductions, AReductionThatARowSharesIsComputedOnce) {
  const Listing ir = after("separate_reductions", R"(
    kernel k(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = X[i, j] / sum[p < n](X[i, p]) })");
  EXPECT_TRUE(ir.has("X[i, j] / Y_sum[i]"));
  EXPECT_EQ(ir.count("= sum["), 1);
}

TEST(SeparateReductions, ArgmaxBecomesPlainReductions) {
  const Listing ir = after("separate_reductions", R"(
    kernel k(X: f32[m, n], out Y: i64[m]) { Y[i] = argmax[j < n](X[i, j]) })");
  EXPECT_FALSE(ir.has("argmax["));
  EXPECT_TRUE(ir.has("= max["));
}

TEST(ExpandConstantPowers, OnlySmallExponentsBecomeProductsAndRoots) {
  const auto expanded = [](const std::string& exponent) {
    return after("expand_constant_powers",
                 "kernel k(X: f64[n], out Y: f64[n]) { Y[i] = pow(X[i], " + exponent + ") }");
  };
  EXPECT_TRUE(expanded("3").has("= X[i] * X[i] * X[i]"));
  EXPECT_TRUE(expanded("1.5").has("sqrt("));
  EXPECT_TRUE(expanded("2.2").has("pow("));
  EXPECT_TRUE(expanded("9").has("pow("));
}

TEST(NarrowArithmetic, WhatFitsSixteenBitsIsDoneInThem) {
  const auto narrowed = [](const std::string& value) {
    return after("narrow_arithmetic",
                 "kernel k(X: u8[n + 1], out Y: u8[n]) { Y[i] = u8(" + value + ") }");
  };
  EXPECT_TRUE(narrowed("i32(X[i]) * 257 / 3").has("u8(u16(X[i]) * 257 / 3)"));
  EXPECT_TRUE(narrowed("i32(X[i]) * 258 / 3").has("f32(widening_mul(i16(X[i]), 258))"));
  EXPECT_TRUE(narrowed("(i32(X[i]) - i32(X[i + 1])) / 3").has("i16(X[i]) - i16(X[i + 1])"));
  EXPECT_TRUE(narrowed("(u32(X[i]) - u32(X[i + 1])) / 3").has("u32(X[i]) - u32(X[i + 1])"));
}

int cheap_exps(const std::string& statements) {
  return after("mark_nonpositive_exponents",
               "kernel k(inout X: f32[m, n], Z: f32[m, n], out Y: f32[m, n]) { " + statements +
                   " update[i < m, j < n] X[i, j] = 0" + "}")
      .count("exp_nonpositive(");
}

TEST(MarkNonpositiveExponents, AFormThatGivesTheSignIsMarked) {
  for (const std::string argument :
       {"-abs(X[i, j])", "min(X[i, j], 0)", "-max(0, X[i, j])", "-0.5 * X[i, j] * X[i, j]",
        "-(X[i, j] * X[i, j] + Z[i, j] * Z[i, j]) / 2"})
    EXPECT_EQ(cheap_exps("Y[i, j] = exp(" + argument + ")"), 1) << argument;
  for (const std::string argument :
       {"-X[i, j]", "min(X[i, j], 1)", "max(X[i, j], 0)", "-X[i, j] * Z[i, j]", "1 - abs(X[i, j])",
        "-X[i, j] * X[i, j] * X[i, j]", "-1 / max(X[i, j], 0)", "-abs(X[i, j]) / -2"})
    EXPECT_EQ(cheap_exps("Y[i, j] = exp(" + argument + ")"), 0) << argument;
}

TEST(MarkNonpositiveExponents, OnlyATermOfTheMaximumIsBelowIt) {
  const std::string top = "let Top[i < m] = max[j < n](X[i, j]) ";
  const std::string use = "Y[i, j] = exp(X[i, j] - Top[i])";
  EXPECT_EQ(cheap_exps(top + use), 1);
  EXPECT_EQ(cheap_exps("Y[i, j] = exp(X[i, j] * 3 - max[p < n](X[i, p] * 3))"), 1);
  EXPECT_EQ(cheap_exps("Y[i, j] = exp(X[i, j] - max[p < m, q < n](X[p, q]))"), 1);
  EXPECT_EQ(cheap_exps(top + "Y[i, j] = exp(Z[i, j] - Top[i])"), 0);
  EXPECT_EQ(cheap_exps(top + "Y[i, j] = exp(X[i, j] - Top[0])"), 0);
  EXPECT_EQ(cheap_exps(top + "X[i, j] = Z[i, j] " + use), 0);
  EXPECT_EQ(cheap_exps(top + "update[i < m] Top[i] = 0 " + use), 0);
  EXPECT_EQ(cheap_exps("let Top[i < m] = max[j < n - 1](X[i, j]) " + use), 0);
  const std::string part = "let Top[i < m] = max[j < n / 2](X[i, j]) ";
  EXPECT_EQ(cheap_exps(part + use + " + sum[p < n / 2 - j](Z[i, p])"), 0);
  EXPECT_EQ(cheap_exps(part + "Y[i, j] = sum[p < n / 2 - j](exp(X[i, p] - Top[i]))"), 1);
  EXPECT_EQ(cheap_exps("let Top[i < m] = min[j < n](X[i, j]) " + use), 0);
}

TEST(NormalizeReductions, NestedSumsAreMergedButNotASumOfMaxima) {
  const auto with_inner = [](const std::string& reducer) {
    return after("normalize_reductions",
                 "kernel k(X: f32[h, w], out Y: f32[]) { Y[] = sum[y < h](" + reducer +
                     "[x < w](X[y, x])) }");
  };
  EXPECT_TRUE(with_inner("sum").has("sum[y < h, x < w](X[y, x])"));
  EXPECT_TRUE(with_inner("max").has("sum[y < h](max[x < w]("));
}

TEST(NormalizeReductions, AnUpdateOfAWholeTensorBecomesASum) {
  const Listing ir = after("normalize_reductions", R"(
    kernel f(A: f32[m, k], B: f32[k, n], inout C: f32[m, n]) {
      update[i < m, j < n, p < k] C[i, j] += A[i, p] * B[p, j]
    })");
  EXPECT_TRUE(ir.has("sum[p < k](A[i, p] * B[p, j])"));
}

TEST(NormalizeReductions, ATriangularRangeBecomesAGuard) {
  const Listing ir = after("normalize_reductions", R"(
    kernel f(A: f32[m, m], B: f32[m, n], out C: f32[m, n]) {
      C[i, j] = sum[p < i + 1](A[i, p] * B[p, j])
    })");
  EXPECT_TRUE(ir.has("sum[p < m](select("));
}

TEST(AccumulateNestedReductions, TheSumsOfBlocksAreNotStored) {
  const std::string source = R"(
    kernel f(X: i8[m, b, 32], W: i8[n, b, 32], S: f32[n, b], out Y: f32[m, n]) {
      Y[i, j] = sum[q < b](S[j, q] * f32(sum[p < 32](i32(X[i, q, p]) * i32(W[j, q, p]))))
    })";
  EXPECT_TRUE(after("mark_nonpositive_exponents", source).has("Y_sum["));
  const Listing ir = after("accumulate_nested_reductions", source);
  EXPECT_FALSE(ir.has("Y_sum["));
  EXPECT_TRUE(ir.has("Y_blocks[i, j] = "));
}

TEST(AccumulateNestedReductions, AScaleIsDistributedIfNothingIsReused) {
  const Listing ir = after("accumulate_nested_reductions", R"(
    kernel f(X: f32[b, 32], W: i8[n, b, 32], S: f32[n, b], out Y: f32[n]) {
      Y[j] = sum[q < b](S[j, q] * sum[p < 32](f32(W[j, q, p]) * X[q, p]))
    })");
  EXPECT_FALSE(ir.has("Y_sum["));
  EXPECT_TRUE(ir.has("S[j, p / 32]"));
}

TEST(SeparateWindows, OnlyAWindowWithoutWeightsTakesTwoPasses) {
  const auto has_two_passes = [](const std::string& term) {
    return after("separate_windows",
                 "kernel f(X: i32[h + 4, w + 4], W: i32[5, 5], out Y: i32[h, w]) {\n"
                 "  Y[y, x] = max[i < 5, j < 5](" +
                     term + ")\n}")
        .has("Y_first_pass[");
  };
  EXPECT_TRUE(has_two_passes("X[y + i, x + j]"));
  EXPECT_FALSE(has_two_passes("X[y + i, x + j] + W[i, j]"));
}

TEST(PermuteAxes, OnlyAKernelThatDependsOnTheOrderOfItsViewsGetsASecondVersion) {
  const auto with_value = [](const std::string& value) {
    return after("build_loops",
                 "kernel f(X: f32[c, h, w] strided, out Y: f32[c, h, w] strided) { Y[k, y, x] = " +
                     value + " }");
  };
  EXPECT_TRUE(with_value("X[k, y, max(x - 1, 0)] - X[k, max(y - 1, 0), x]").has("_permuted"));
  EXPECT_FALSE(with_value("2 * X[k, y, x]").has("_permuted"));
}

TEST(TransposeWeights, ChannelsMoveLastOnlyIfTheInputHasThemLast) {
  EXPECT_TRUE(after("transpose_weights", R"(
    kernel f(X: f32[m + k, n], W: f32[n, k], out Y: f32[m, n]) {
      Y[t, c] = sum[r < k](X[t + r, c] * W[c, r])
    })")
                  .has("W_transposed[r, c]"));
  EXPECT_FALSE(after("transpose_weights", R"(
    kernel f(X: f32[n, m + k], W: f32[n, k], out Y: f32[n, m]) {
      Y[c, t] = sum[r < k](X[c, t + r] * W[c, r])
    })")
                   .has("W_transposed"));
}

TEST(PadWindows, AConvolutionReadsAPaddedCopyInItsInputsOrder) {
  const Listing ir = after("pad_windows", R"(
    def at(c, y, x) = select(0 <= y < h && 0 <= x < w, X[c, y, x], 0)
    kernel f(X: f32[k, h, w], W: f32[n, k, 3, 3], out Y: f32[n, h, w]) {
      Y[o, y, x] = sum[c < k, i < 3, j < 3](at(c, y + i - 1, x + j - 1) * W[o, c, i, j])
    })");
  EXPECT_TRUE(ir.has("Y_padded[c, y + i, x + j]"));
}

TEST(ShareFunctions, AnExponentialThatIsWrittenTwiceIsComputedOnce) {
  const Listing ir = after("share_functions", R"(
    kernel f(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = exp(X[i, j]) / sum[p < n](exp(X[i, p])) })");
  EXPECT_TRUE(ir.has("Y[i, j] = Y_sum_function[i, j] / Y_sum[i]"));
}

TEST(ShareFunctions, NothingIsStoredAcrossASumOfAllRows) {
  const Listing ir = after("share_functions", R"(
    kernel f(X: f32[m, n], out Y: f32[m, n]) {
      let S[i < m] = sum[j < n](exp(X[i, j]))
      let Total = sum[i < m](S[i] * S[m - 1 - i])
      Y[i, j] = exp(X[i, j]) / Total
    })");
  EXPECT_FALSE(ir.has("S_function"));
}

TEST(SkipMaskedTerms, OnlyFloatsAreTestedFirst) {
  const std::string product = R"(
    kernel f(A: T[m, m], B: T[m, n], out C: T[m, n]) {
      C[i, j] = sum[p < m](select(p <= i, A[i, p], 0) * B[p, j])
    })";
  EXPECT_TRUE(after("skip_masked_terms", "type T = f32" + product).has("(select(p <= i + reach, "));
  EXPECT_TRUE(after("skip_masked_terms", "type T = i32" + product).has("(select(p <= i, select("));
}

TEST(SkipMaskedTerms, AMaskIsFollowedThroughASoftmax) {
  const auto is_skipped = [](const std::string& outside) {
    return after("skip_masked_terms", R"(
      kernel f(X: f32[m, m], V: f32[m, n], out Y: f32[m, n]) {
        let S[i < m, j < m] = select(j <= i, X[i, j], )" +
                                          outside + R"()
        let Peak[i < m] = max[j < m](S[i, j])
        Y[i, p] = sum[j < m](exp(S[i, j] - Peak[i]) * V[j, p])
      })")
        .has("reach");
  };
  EXPECT_TRUE(is_skipped("-inf"));
  EXPECT_FALSE(is_skipped("-1000"));
}

TEST(SkipMaskedTerms, PaddingIsNoMask) {
  EXPECT_FALSE(after("skip_masked_terms", R"(
    kernel f(X: f32[c, n], W: f32[k, c, r], out Y: f32[k, n]) {
      let P[p < c, x < n + r] = select(1 <= x && x <= n, X[p, x - 1], 0)
      Y[o, x] = sum[p < c, t < r](P[p, x + t] * W[o, p, t])
    })")
                   .has("reach"));
}

TEST(GroupSiblingReductions, OnlyIndependentOnesThatShareALoadAreGrouped) {
  const auto are_grouped = [](const std::string& second_term) {
    return after("group_sibling_reductions", R"(
      kernel f(X: f32[m, n], W: f32[m, n], out A: f32[n], out B: f32[n]) {
        A[j] = sum[i < m](X[i, j])
        B[j] = max[i < m]()" + second_term + ")\n}")
        .has("B[j] = B.max[j]");
  };
  EXPECT_TRUE(are_grouped("X[i, j] * W[i, j]"));
  EXPECT_FALSE(are_grouped("W[i, j]"));
  EXPECT_FALSE(are_grouped("X[i, j] - A[j]"));
}

TEST(GroupSiblingReductions, TheRowsRuleDoesNotPartThem) {
  const Listing ir = after("build_loops", R"(
    kernel f(X: f32[m, n], U: f32[n, m], V: f32[n, m], out S: f32[m], out T: f32[m]) {
      let A[i < m] = sum[j < n](X[i, j])
      S[i] = sum[j < n](X[i, j] + A[i])
      T[i] = max[j < n](X[i, j] + U[j, i] * V[j, i])
    })")
                         .functions();
  EXPECT_TRUE(ir.inside("function f_T.max").has("S.sum_accumulator"));
}

TEST(ScanIntoViews, OnlyAShiftedCopyOfTheWholeScanIsElided) {
  const auto is_stored = [](const std::string& copy) {
    return after("scan_into_views", R"(
      kernel f(X: i32[n], out Y: i32[n + 1]) {
        let S[i < n] scan(i, i32) = X[i] + select(i > 0, S[i - 1], 0)
        Y[i] = )" + copy + "\n}")
        .has("S[i] = ");
  };
  EXPECT_FALSE(is_stored("select(i > 0, S[i - 1], 0)"));
  EXPECT_TRUE(is_stored("select(i > 1, S[i - 1], 0)"));
}

}  // namespace
}  // namespace stridegen::lower
