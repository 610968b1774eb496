// What the rules for GPUs share. Adjacent threads access adjacent elements, so that accesses
// coalesce; a launch has enough threads to fill a large device; and no thread runs a long loop.
//
// The constants of these rules were tuned on an NVIDIA H100, with bench/gpu.
#pragma once

#include "lower/autoschedule/rules.h"
#include "lower/workgroup/algorithms.h"

namespace stridegen::lower {

// The most terms that one thread reduces. A longer loop risks the GPU's watchdog, and loses
// accuracy.
constexpr int64_t thread_terms = 2048;
// This many threads keep a large GPU's memory busy.
constexpr int64_t device_threads = 1 << 17;

// One thread for each element, or for each `lanes` of them.
Stage thread_for_each(Stage stage, const RuleContext& context, int lanes = 1);

template <class Parameters>
Stage with_algorithm(Stage stage, Parameters parameters) {
  stage.schedule.algorithm =
      std::make_shared<const WorkgroupAlgorithm>(WorkgroupAlgorithm{std::move(parameters)});
  return stage;
}

// Gives a value a name in the variant's prologue, unless it is a constant.
Expr named(Variant& variant, const char* name, const Expr& value, const Facts& facts);

// Vector accesses along one loop: of how many elements, and in which calls.
struct VectorAccesses {
  int lanes = 1;
  Expr condition = make_bool(false);
};
// The accesses must be contiguous along the loop, and each row must be a whole number of aligned
// vectors. The widest of them moves 16 bytes at a time, unless that takes over `max_lanes`.
VectorAccesses vector_accesses(const Exprs& accesses, const Range& along, const Ranges& loops,
                               const Facts& facts, int max_lanes = 16);

// Divides each workgroup among `rows` rows of up to `length` elements, so that a thread gets about
// `thread_elements` of them, or fewer if that leaves the device idle.
RowThreads divide_threads(Variant& variant, const Expr& rows, const Expr& length,
                          int thread_elements, RowThreads form, const Facts& facts);

// Whether the stage's reduction, if it has one, suits RowReduction: its terms can be numbered, and
// how many there are does not depend on data.
bool has_countable_terms(const Stage& stage);
// Schedules such a reduction as a RowReduction of its own.
Stage reducing_rows(Stage stage, Variant& variant, const RowThreads& form, const Facts& facts);
// Adds the stages as one RowReduction, in which the last has the others attached.
void add_fused_launch(Variant& variant, std::vector<Stage> stages, const RowReduction& parameters);

// The variants with tiles in shared memory, for a reduction whose term combines a value of its row
// with one of its column; none for any other.
std::vector<Variant> contraction_on_gpu(const Stage& stage, const RuleContext& context);
// The variants for a scan whose step is associative; none for any other.
std::vector<Variant> associative_scan_on_gpu(const Stage& stage, const RuleContext& context);

}  // namespace stridegen::lower
