// The schedules that the rules for GPUs share. Adjacent threads access adjacent elements, so that
// accesses coalesce; a workgroup cooperates on tiles and reductions; and no thread runs a long
// loop.
#pragma once

#include "lower/autoschedule/rules.h"

namespace stridegen::lower {

// Threads in a workgroup. Vulkan 1.1 guarantees only 128, but the devices in use offer this many.
constexpr int64_t group_threads = 256;
// The most terms that one thread reduces. A longer loop risks the GPU's watchdog, and loses
// accuracy.
constexpr int64_t thread_terms = 2048;

// One thread for each element, or for each `lanes` of them.
Stage thread_for_each(Stage stage, int lanes = 1);

// Distributes a loop cyclically over a workgroup, `group_threads` iterations at a time, of which
// each thread takes `lanes` adjacent ones.
void distribute_loop(ScheduleWriter& write, LoopId loop, int lanes);
// The same for the loops of the stage's reduction.
void distribute_reduction(Stage& stage, int lanes);

// The condition under which the stage's accesses along this loop can be vec4 accesses: they are
// contiguous, of 32-bit elements, and every row starts at a multiple of four.
Expr moves_vec4s(const Stage& stage, const Range& along, const Facts& facts);
// The same for some of them.
Expr moves_vec4s(const Stage& stage, const Exprs& accesses, const Range& along, const Facts& facts);
Expr reduces_vec4s(const Stage& stage, const Facts& facts);

// The variants with tiles in shared memory, for outputs that are large enough. `terms` is the
// length of the sum.
std::vector<Variant> contraction_on_gpu(const Stage& stage, const Contraction& contraction,
                                        const Expr& terms, const RuleContext& context);

}  // namespace stridegen::lower
