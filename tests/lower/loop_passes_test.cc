// One behaviour of each pass on tir, read from the IR that it leaves. Most kernels have a schedule
// of their own, so that tuning the automatic ones changes nothing here.
#include "tests/lower/listing.h"

namespace stridegen::lower {
namespace {

TEST(BuildLoops, AProducerIsSizedToWhatOneIterationReads) {
  const Listing ir = after("build_loops", R"(
    kernel k(X: f32[n + 2], out Y: f32[n]) { let T[i < n + 2] = X[i]  Y[i] = T[i] + T[i + 2] }
    schedule k on cpu { Y.split(i, outer, inner, 30)  T.compute_at(Y, outer) })");
  EXPECT_TRUE(ir.inside("for outer").has(": f32[32]"));
}

TEST(BuildLoops, AResultIsStoredOnceAfterItsReduction) {
  const Listing ir = after("build_loops", R"(
    kernel k(X: f32[m, 4], out Y: f32[4]) { Y[j] = sum[i < m](X[i, j]) }
    schedule k on cpu { Y.reorder(i, j) })")
                         .functions();
  EXPECT_TRUE(ir.has("local Y_accumulator: f32[4]"));
  EXPECT_FALSE(ir.inside("for i <").has("Y["));
  EXPECT_EQ(ir.count("Y["), 1);
}

TEST(BuildLoops, ARangeFromDataBoundsALoopAroundAMaskedVector) {
  const Listing ir = after("build_loops", R"(
    kernel k(X: f32[n, d], Count: i32[m], out Y: f32[m, d]) {
      Y[i, j] = sum[t < Count[i]](X[clamp(t, 0, n - 1), j])
    }
    schedule k on cpu {
      Y.split(j, jo, ji, 8).split(t, to, ti, 4).reorder(i, jo, to, ti, ji).vectorize(ji)
    })");
  EXPECT_TRUE(ir.has("for ti < min(4, index(Count["));
}

TEST(BuildLoops, AStridedInputGetsADenseVariant) {
  const Listing ir = after("simplify", R"(
    kernel k(X: f32[n] strided, out Y: f32[n]) { Y[i] = X[i] }
    schedule k on cpu { Y.reorder(i) })");
  EXPECT_TRUE(ir.inside("function k_Y_dense(").has("Y[i] = X[i]"));
  EXPECT_TRUE(ir.inside("function k_Y(").has("stride"));
}

TEST(BuildLoops, APackedOperandIsReadFromItsTileBetweenBarriers) {
  const Listing ir = after("build_loops", R"(
    kernel k(X: f32[n], out Y: f32[m]) { Y[i] = sum[p < n](X[p] * f32(i)) }
    schedule k on gpu {
      Y.split(i, io, ii, 8).split(p, panel, term, 8).bind(io, block_x).bind(ii, thread_x)
       .pack(X, panel)
    })",
                           Device::opencl);
  EXPECT_TRUE(ir.inside("for panel").has("shared Y_X: f32[8]"));
  EXPECT_EQ(ir.inside("for panel").count("barrier"), 2);
  EXPECT_TRUE(ir.inside("for term").has("Y_X[term]"));
}

TEST(BuildLoops, APackedTileHasNoAxisForALoopThatADivisionCancels) {
  const Listing ir = after("build_loops", R"(
    kernel k(X: f32[4, 8], W: f32[4, 2], out Y: f32[16]) {
      Y[x] = sum[c < 4](X[c, x / 2] * W[c, x % 2])
    }
    schedule k on cpu { Y.split(x, xo, phase, 2).reorder(c, phase, xo).pack(X, c) })");
  EXPECT_TRUE(ir.has("local Y_X: f32[8]"));
}

TEST(BuildLoops, AllThreadsReachTheBarriersOfASharedReduction) {
  const Listing ir = after("simplify", R"(
    kernel k(X: f32[m, n], out Y: f32[m]) { Y[i] = sum[j < n](X[i, j]) }
    schedule k on gpu {
      Y.split(i, rows, team, 4).split(j, jo, member, 16).bind(team, thread_y).bind(member, thread_x)
    })",
                           Device::opencl);
  EXPECT_FALSE(Listing(ir.with("for rows").at(0)).has("team"));
  // One before the partial results are read, and one before the next iteration overwrites them.
  EXPECT_GE(ir.inside("for rows").count("barrier"), 2);
}

TEST(RowReduction, HasALastBarrierOnlyIfAResultReadsATensor) {
  const auto barriers_for = [](const std::string& addend) {
    const std::string source =
        "kernel k(X: f32[m, 101], out Y: f32[m, 101]) {\n"
        "let T[i < m] = sum[j < 101](X[i, j]) + " +
        addend + "\nY[i, j] = X[i, j] / T[i] }";
    return after("drop_idle_barriers", source, Device::vulkan)
        .inside("function k_Y_rows(")
        .count("barrier");
  };
  EXPECT_EQ(barriers_for("1"), 2);
  // In place, one thread could overwrite that element before another has read it.
  EXPECT_EQ(barriers_for("X[i, 0]"), 3);
}

TEST(BuildLoops, RefusesSchedulesThatWouldChangeAScan) {
  const auto refusal_of = [](const std::string& directives) {
    return Listing(refusal(R"(
      kernel k(X: f32[n], out Y: f32[n]) {
        let S[i < n] scan(i, f32) = select(i > 0, S[i - 1], 1) * X[i]
        Y[i] = S[i]
      }
      schedule k on cpu { S.split(i, io, ii, 4).)" +
                           directives + "}"));
  };
  EXPECT_TRUE(refusal_of("unroll(ii).pack(X, io)").has("accepted"));
  EXPECT_TRUE(refusal_of("parallel(io)").has("in order"));
  EXPECT_TRUE(refusal_of("vectorize(ii)").has("in order"));
  EXPECT_TRUE(refusal_of("reorder(ii, io)").has("must stay outside"));
  EXPECT_TRUE(refusal_of("pack(S, io)").has("cannot pack"));
  EXPECT_TRUE(refusal_of("pack(left, io)").has("cannot pack"));
}

TEST(Pack, ATensorNamedLeftIsThatTensorAndNotTheLeftFactor) {
  const Listing ir = after("simplify", R"(
    kernel k(W: f32[m, d], left: f32[d, n], out C: f32[m, n]) {
      C[i, j] = sum[p < d](W[i, p] * left[p, j])
    }
    schedule k on cpu { C.pack(left, i) })");
  const Listing multiply_adds = ir.functions().from("mul_add(");
  EXPECT_NE(multiply_adds.lines.at(0).find("W["), std::string::npos);
  EXPECT_NE(multiply_adds.lines.at(0).find("C_left["), std::string::npos);
}

TEST(FlattenBuffers, DeclaredStridesGiveOneAddress) {
  const Listing ir = after("simplify", R"(
    kernel k(X: f32[m, n] strides(lda, 1), out Y: f32[m, n]) { Y[i, j] = X[i, j] }
    schedule k on cpu { Y.reorder(i, j) })");
  EXPECT_TRUE(ir.has("Y[n * i + j] = X[lda * i + j]"));
}

TEST(FlattenBuffers, SeparatorsKeepPhysicalAxesForATexture) {
  const std::string source = R"(
    kernel k(out Y: f32[2, 3, 5] axis_separators(2) scope(texture)) { Y[a, b, c] = 1 }
    schedule k on gpu { Y.reorder(a, b, c) }
    schedule k on cpu { Y.reorder(a, b, c) })";
  EXPECT_TRUE(after("simplify", source, Device::opencl).has("Y[3 * a + b, c] = 1.0"));
  EXPECT_FALSE(after("simplify", source).inside("for c <").has(","));
}

TEST(BranchOnGuards, AThreadPastTheEndSkipsItsWork) {
  const Listing ir = after("simplify", R"(
    kernel k(X: f32[n], out Y: f32[n]) { Y[i] = X[i] }
    schedule k on gpu { Y.split(i, io, ii, 64).bind(io, block_x).bind(ii, thread_x) })",
                           Device::opencl);
  const Listing work = ir.inside("thread_x ii").inside("if 64 * io + ii < n");
  EXPECT_TRUE(work.has("Y["));
  EXPECT_FALSE(work.has(" if "));
}

TEST(Simplify, ABlockedLayoutHasNoDivisionInItsInnermostLoop) {
  const Listing ir = after("simplify", R"(
    kernel k(X: f32[4 * c, w] layout(k, x -> k / 4, x, k % 4),
             out Y: f32[4 * c, w] layout(k, x -> k / 4, x, k % 4)) { Y[k, x] = X[k, x] * 2 }
    schedule k on cpu { Y.reorder(s0, s1, s2) })");
  const Listing innermost = ir.inside("for s2 < 4");
  EXPECT_TRUE(innermost.has("X["));
  for (const char* cost : {"/", "%", " if ", "select"}) EXPECT_FALSE(innermost.has(cost)) << cost;
}

std::string vector_copy(const std::string& requirement = "") {
  return "kernel k(X: f32[n], out Y: f32[n]) { " + requirement + " Y[i] = X[i] }" +
         "schedule k on cpu { Y.split(i, step, lane, 8).vectorize(lane) }";
}

TEST(PartitionLoops, TheSteadyLoopHasNoMask) {
  EXPECT_TRUE(after("simplify", vector_copy()).functions().inside("for ").has(" if "));
  const Listing ir = after("partition_loops", vector_copy()).functions();
  EXPECT_TRUE(ir.inside("for ").has("Y[8 * step + lane] = X[8 * step + lane]"));
  EXPECT_FALSE(ir.inside("for ").has("if "));
  EXPECT_TRUE(ir.inside("if step_steady < ").has("< n]"));
  EXPECT_EQ(ir.count("for "), 1);
}

TEST(PartitionLoops, AnExtentKnownToDivideHasNoTail) {
  const Listing ir = after("partition_loops", vector_copy("require n % 8 == 0")).functions();
  EXPECT_EQ(ir.count("Y["), 1);
  EXPECT_FALSE(ir.has("if "));
}

TEST(UnrollLoops, EachIterationBecomesACopyWithAConstantIndex) {
  const Listing ir = after("unroll_loops", R"(
    kernel k(X: f32[3], out Y: f32[3]) { Y[i] = X[2 - i] }
    schedule k on cpu { Y.unroll(i) })");
  EXPECT_EQ(ir.functions().with("Y["), (Lines{"  Y[0] = X[2]", "  Y[1] = X[1]", "  Y[2] = X[0]"}));
}

TEST(ExpandAtomics, OnlyA32BitIntegerIsAddedDirectly) {
  const auto histogram = [](const std::string& type) {
    return after("expand_atomics",
                 "kernel k(K: u8[n], inout H: " + type + "[256]) { update[i < n] H[K[i]] += 1 }",
                 Device::vulkan);
  };
  EXPECT_TRUE(histogram("i32").has("atomic += 1"));
  EXPECT_TRUE(histogram("f32").has("atomic = "));
  EXPECT_FALSE(histogram("f32").has("atomic += "));
  EXPECT_FALSE(histogram("i64").has("atomic"));
}

TEST(StoreHalvesAsBits, ACopyConvertsNothing) {
  const std::string kernel = "kernel k(X: f16[n], out Y: f16[n]) { Y[i] = ";
  EXPECT_FALSE(after("store_halves_as_bits", kernel + "X[i] }").has("half_to_float"));
  EXPECT_TRUE(after("store_halves_as_bits", kernel + "X[i] + 1 }").has("half_to_float"));
}

TEST(UseMachineDivision, OnlyWhereTheDividendIsNotNegative) {
  const auto reading = [](const std::string& subscript) {
    return after("use_machine_division", "kernel k(X: f32[7], out Y: f32[n]) { Y[i] = X[" +
                                             subscript + "] } schedule k on cpu { Y.reorder(i) }");
  };
  EXPECT_TRUE(reading("i % 7").has("X[remainder(i, 7)]"));
  EXPECT_TRUE(reading("(i - 3) % 7").has("X[(i - 3) % 7]"));
}

TEST(Vectorize, IndicesBecomeRampsAndScalarsAreBroadcast) {
  const Listing ir = after("vectorize", R"(
    kernel k(a: f32, X: f32[16], out Y: f32[8]) { Y[i] = a * X[15 - 2 * i] }
    schedule k on cpu { Y.vectorize(i) })");
  EXPECT_TRUE(ir.has("Y[ramp(0, 1, 8)] = x8(a) * X[ramp(15, -2, 8)]"));
}

TEST(Vectorize, ATransposedBlockIsReadAndWrittenAsVectors) {
  const Listing ir = after("vectorize", R"(
    kernel k(X: f32[4, 4], out Y: f32[4, 4]) { Y[i, j] = X[j, i] }
    schedule k on cpu { Y.transpose(i).vectorize(j) })");
  EXPECT_TRUE(ir.has("shuffle("));
  EXPECT_EQ(ir.count("ramp("), 8);
  EXPECT_EQ(ir.count(", 1, 4)]"), 8);
}

TEST(Vectorize, WhatChannelsShareIsComputedOncePerPixel) {
  const Listing ir = after("vectorize", R"(
    kernel k(X: f32[8, 3], A: f32[8], out Y: f32[8, 3]) { Y[i, c] = X[i, c] * sqrt(A[i]) }
    schedule k on cpu { Y.vectorize(i).vectorize(c) })");
  EXPECT_TRUE(ir.has(
      "Y[ramp(0, 1, 24)] = X[ramp(0, 1, 24)] * shuffle(sqrt(A[ramp(0, 1, 8)]); 0 0 0 1 1 1"));
}

TEST(GroupAccesses, ASelectOnTheChannelBecomesAnInterleave) {
  const Listing ir = after("group_accesses", R"(
    kernel k(X: f32[8, 2], out Y: f32[8, 2]) { Y[i, c] = select(c == 0, X[i, 1], -X[i, 0]) }
    schedule k on cpu { Y.vectorize(i).vectorize(c) })")
                         .functions();
  EXPECT_TRUE(
      ir.has("Y[ramp(0, 1, 16)] = interleave(deinterleave(X[ramp(0, 1, 16)], 1 of 2), "
             "-deinterleave(X[ramp(0, 1, 16)], 0 of 2))"));
}

TEST(GroupAccesses, ALoneStridedLoadEndsAtItsLastElement) {
  const Listing ir = after("group_accesses", R"(
    kernel k(X: f32[15], out Y: f32[8]) { Y[i] = X[2 * i] }
    schedule k on cpu { Y.vectorize(i) })");
  EXPECT_TRUE(ir.has("shuffle(X[ramp(0, 1, 8)], X[ramp(7, 1, 8)]; 0 2 4 6 9 11 13 15)"));
}

TEST(PartitionLoops, AnEdgeIsOneScalarLoopThatIsNotUnrolled) {
  const Listing ir = after("unroll_loops", R"(
    kernel k(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = X[i, max(j - 2, 0)] }
    schedule k on cpu { Y.split(i, io, ii, 4).split(j, jo, ji, 8).reorder(io, jo, ii).unroll(ii).vectorize(ji) })")
                         .functions();
  EXPECT_EQ(ir.inside("for interior").count("Y["), 4);
  EXPECT_FALSE(ir.inside("for interior").has("max("));
  EXPECT_EQ(ir.inside("for edge").count("Y["), 1);
  EXPECT_FALSE(ir.inside("for edge").has("vectorized"));
}

TEST(SplitHostDevice, AParallelLoopBecomesATask) {
  const Listing ir = after("split_host_device", R"(
    kernel k(X: f32[n], out Y: f32[n]) { Y[i] = X[i] }
    schedule k on cpu { Y.parallel(i) })");
  EXPECT_TRUE(ir.has("run k_Y over n, on threads if"));
  EXPECT_TRUE(ir.inside("task k_Y").has("for begin <= i < end"));
}

constexpr const char* chain = R"(
  kernel k(X: f32[n], out Y: f32[n]) {
    let A[i < n] = X[i]
    let B[i < n] = A[i]
    let C[i < n] = B[i]
    Y[i] = C[i]
  }
  schedule k on cpu { A.reorder(i)  B.reorder(i)  C.reorder(i) }
  schedule k on gpu { A.compute_root()  B.compute_root()  C.compute_root() })";

TEST(SplitHostDevice, AllThatCanFailComesBeforeTheFirstLaunch) {
  const Listing ir = after("plan_memory", chain, Device::vulkan);
  // The tuned shaders are tried before either level runs, and the portable ones are built only
  // then.
  const Listing levels = ir.from("shaders_fit == 1");
  EXPECT_FALSE(levels.has("try_prepare "));
  EXPECT_LT(levels.first("device_memory("), levels.first("launch "));
  EXPECT_LT(levels.first("launch k_Y("), levels.first("prepare "));
  const Listing portable = levels.from("launch k_A_portable");
  EXPECT_TRUE(portable.has("launch k_Y_portable_index64("));
  for (const char* step : {"check ", "prepare ", "device_memory("}) {
    EXPECT_FALSE(portable.has(step)) << step;
  }
}

TEST(PlanMemory, DisjointLifetimesShareScratchAndOthersDoNot) {
  const Listing ir = after("plan_memory", chain);
  const auto binding_of = [&](const std::string& name) {
    const std::string line = ir.with("let " + name + " = ").at(0);
    return line.substr(line.find('='));
  };
  EXPECT_EQ(binding_of("A"), binding_of("C"));
  EXPECT_NE(binding_of("A"), binding_of("B"));
  EXPECT_EQ(ir.count("scratch("), 1);
  EXPECT_LT(ir.first("scratch("), ir.first("run k_"));
}

TEST(ExpandFunctions, OpenClKeepsItsOwnAndVulkanOnlyExp) {
  const std::string source = "kernel k(X: f32[], out Y: f32[]) { Y[] = exp(X[]) + log(X[]) }";
  const Listing cpu = after("expand_functions", source);
  const Listing vulkan = after("expand_functions", source, Device::vulkan);
  const Listing opencl = after("expand_functions", source, Device::opencl);
  EXPECT_FALSE(cpu.has("exp(") || cpu.has("log("));
  EXPECT_TRUE(vulkan.has("exp(") && !vulkan.has("log("));
  EXPECT_TRUE(opencl.has("exp(") && opencl.has("log("));
}

TEST(ExpandFunctions, VulkanRefusesAnF64Function) {
  const std::string source = "kernel k(X: f64[], out Y: f64[]) { Y[] = exp(X[]) }";
  EXPECT_TRUE(Listing(refusal(source, Device::vulkan)).has("no exp for f64"));
  EXPECT_EQ(refusal(source), "accepted");
}

TEST(LegalizeArithmetic, LeavesNoOperationThatAMachineDefinesOtherwise) {
  const std::string source = R"(
    kernel k(a: i32, b: i32, x: f32, out Y: i32[]) { Y[] = a / b + a % b + (a << b) + i32(x) })";
  const Listing before = after("expand_functions", source).functions();
  const Listing legal = after("legalize_arithmetic", source).functions();
  for (const char* operation : {" / ", " % ", " << ", "i32(x)"}) {
    EXPECT_TRUE(before.has(operation)) << operation;
    EXPECT_FALSE(legal.has(operation)) << operation;
  }
}

TEST(Pipeline, EachNamedPassCanBeShown) {
  for (const Device device : {Device::cpu, Device::opencl, Device::vulkan}) {
    const std::vector<std::string> passes = pass_names(device);
    EXPECT_EQ(std::ranges::count(passes, "narrow_tails"), device == Device::cpu ? 1 : 0);
    for (const std::string& pass : passes)
      EXPECT_TRUE(after(pass, "kernel k(out Y: f32[]) { Y[] = 1 }", device).has("] = 1.0")) << pass;
  }
}

TEST(SoftwarePipeline, ARowIsFinishedWithinTheNextRowsLoop) {
  const auto loops = [](const std::string& value, int lanes) {
    return after("simplify",
                 "kernel k(X: f32[m, n], out Y: f32[m, n]) { "
                 "let E[i < m, j < n] = exp(X[i, j]) Y[i, j] = " +
                     value +
                     "} schedule k on cpu { Y.split(j, jo, ji, 8).vectorize(ji)"
                     ".overlap(i) E.compute_at(Y, i).split(j, jo, ji, " +
                     std::to_string(lanes) + ").vectorize(ji) }")
        .functions();
  };
  const Listing joined = loops("E[i, j] / 3", 8);
  EXPECT_TRUE(joined.has("for i < m + 1"));
  EXPECT_EQ(joined.count("for jo"), 1);
  EXPECT_LT(joined.first("/ 3.0"), joined.first("exp("));
  EXPECT_EQ(loops("E[i, j] / 3", 16).count("for jo"), 2);
  EXPECT_EQ(loops("E[i, j] / E[i, 0]", 8).count("for jo"), 2);
}

TEST(NarrowTails, AWideTailTakesOneRegisterAtATime) {
  const Listing ir = after("narrow_tails", R"(
    kernel k(out Y: f32[n]) { Y[i] = 1 }
    schedule k on cpu { Y.split(i, io, ii, 32).vectorize(ii) })")
                         .functions();
  EXPECT_EQ(ir.count(" < 32 {"), 1);
  EXPECT_TRUE(ir.has("min(4, "));
  EXPECT_TRUE(ir.inside("for ii_part < ").has(" < 8 {"));
  EXPECT_FALSE(ir.inside("for ii_part < ").has(" if "));
  EXPECT_TRUE(ir.inside("if ii_part_steady < ").has(" if "));
}

TEST(HoistDivisions, AFusedLoopIsTakenApartOnce) {
  const Listing ir = after("hoist_divisions", R"(
    kernel k(X: i32[m, n, d] strides(p, q, 1), out Y: i32[m, n]) { Y[i, j] = sum[r < d](X[i, j, r]) }
    schedule k on cpu { Y.fuse(i, j, f).split(r, ro, ri, 3) })")
                         .functions();
  EXPECT_EQ(ir.count("quotient(f"), 1);
  EXPECT_LT(ir.first("quotient(f"), ir.first("for ro"));
}

TEST(ShortenCompactCalls, TheShortWayHoldsNoCheckAndOnlyDenseVariants) {
  const std::string body = "out C: f32[m, n]) { C[i, j] = A[i, j] + 1 }";
  const Listing short_way = after("shorten_compact_calls", "kernel k(A: f32[m, n] strided, " + body)
                                .inside("A_tensor->strides[0] == n");
  EXPECT_TRUE(short_way.has("run k_C_flat"));
  EXPECT_FALSE(short_way.has("run k_C_any"));
  EXPECT_FALSE(short_way.has("check "));
  EXPECT_EQ(after("shorten_compact_calls", "kernel k(A: f32[m, n], " + body).lines,
            after("plan_memory", "kernel k(A: f32[m, n], " + body).lines);
}

TEST(PlanMemory, AVariantThatNeedsNoScratchAsksForNone) {
  const Listing ir = after("plan_memory", R"(
    kernel k(A: f32[m, n] strided, B: f32[m, n] strided, out C: f32[m, n]) { C[i, j] = A[i, j] + B[i, j] })");
  EXPECT_LT(ir.first("run k_C_dense"), ir.first("scratch"));
}

TEST(CoalesceLoops, TapsJoinTheChannelsOnlyIfEveryAddressIsLinearAcrossBoth) {
  const auto with_weights = [](const std::string& weights) {
    return after("coalesce_loops", "kernel k(X: f32[4, n, 9], W: f32[n, " + weights + R"(],
                                             out Y: f32[4]) {
        Y[i] = sum[c < n, t < 9](X[i, c, t] * W[c, t])
      }
      schedule k on cpu { Y.reorder(c, t, i).unroll(i) })");
  };
  EXPECT_FALSE(with_weights("9").has("for c <"));
  EXPECT_TRUE(with_weights("10").has("for c <"));
}

TEST(CollapseParallelLoops, TwoLoopsBecomeOne) {
  const Listing ir = after("collapse_parallel_loops", R"(
    kernel k(X: f32[m, n], out Y: f32[m, n]) { Y[i, j] = X[i, j] }
    schedule k on cpu { Y.parallel(i).parallel(j) })")
                         .functions();
  EXPECT_EQ(ir.count("parallel "), 1);
  EXPECT_TRUE(ir.has("quotient(task, n)"));
}

TEST(BuildLoops, PointwiseOutputsShareOneVectorLoop) {
  const Listing ir = after("build_loops", R"(
    kernel k(X: f32[n], out A: f32[n], out B: f32[n]) {
      A[i] = X[i] + 1
      B[i] = A[i] * X[i]
    })")
                         .functions()
                         .inside("for elemento");
  EXPECT_TRUE(ir.has("A["));
  EXPECT_TRUE(ir.has("B["));
}

TEST(UnrollTileLoops, AnOuterProductIsUnrolledAndAnInnerOneIsNot) {
  const auto is_unrolled = [](const std::string& schedule) {
    return after("unroll_tile_loops", R"(
      kernel k(A: f32[4, d], B: f32[d, 16], out C: f32[4, 16]) { C[i, j] = sum[p < d](A[i, p] * B[p, j]) }
      schedule k on cpu { C)" + schedule + " }")
        .has("_unrolled");
  };
  EXPECT_TRUE(is_unrolled(".reorder(p, i, j).unroll(i).vectorize(j)"));
  EXPECT_FALSE(is_unrolled(".split(p, po, pi, 32).vectorize(pi)"));
}

}  // namespace
}  // namespace stridegen::lower
