// What the rules for devices share. They are meant for real GPUs: neighbouring threads touch
// neighbouring elements, workgroups share tiles and reductions, and no thread runs a long loop.
#pragma once

#include "lower/autoschedule/rules.h"

namespace stridegen::lower {

// What every Vulkan 1.1 device offers is 128; all that matter offer this.
constexpr int64_t group_threads = 256;
// The most terms for one thread. Longer loops stall a GPU's watchdog, and lose a sum's accuracy.
constexpr int64_t thread_terms = 2048;

// One thread for each element, or for each `lanes` of them.
Stage thread_for_each(Stage stage, int lanes = 1);

// A workgroup takes `group_threads` turns of the loop at a time, with `lanes` of them in a thread.
void share_loop(ScheduleWriter& write, std::string loop, int lanes);
void share_reduction(Stage& stage, int lanes);

// The condition under which the stage's accesses along this loop can move four 32-bit elements as
// one: they are dense, and every row of them starts on a multiple of four.
Expr moves_quads(const Stage& stage, const Range& along, const Facts& facts);
// The same for some of them.
Expr moves_quads(const Stage& stage, const Exprs& accesses, const Range& along, const Facts& facts);
Expr reduces_quads(const Stage& stage, const Facts& facts);

// For calls that are wide enough to share tiles. `terms` is the length of the sum.
std::vector<Variant> contraction_on_gpu(const Stage& stage, const Contraction& contraction,
                                        const Expr& terms, const RuleContext& context);

}  // namespace stridegen::lower
