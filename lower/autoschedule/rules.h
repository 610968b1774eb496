// The automatic schedules. Each rule matches a kind of stage, or a run of stages, and returns
// variants with their schedules. choose_schedules.cc tries them in order.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "lower/autoschedule/views.h"
#include "lower/schedule/plan.h"
#include "lower/schedule/writer.h"

namespace stridegen::lower {

struct RuleContext {
  const StageGraph& graph;
  const Capabilities& capabilities;
  bool lists_candidates = false;
  // For a temporary, by buffer id: the position of the last step that reads or writes it.
  std::map<uint64_t, size_t> last_use;
  Views views = Views(graph.free_strides);
  size_t end = SIZE_MAX;  // a rule takes no step from this position on

  [[nodiscard]] int group_threads() const { return capabilities.shaders.group_threads; }
  [[nodiscard]] bool is_portable() const { return capabilities.shaders.is_portable; }

  // Up to `limit` consecutive stages from `first` on, ending before any that the user has
  // scheduled, a general scan or a sort.
  [[nodiscard]] std::vector<Stage> stages_from(size_t first, size_t limit) const;
  // Whether the stage's result is still needed at this step or later.
  [[nodiscard]] bool outlives(const Stage& stage, size_t position) const;
};

// The result of a rule that takes several consecutive stages.
struct Match {
  Group group;
  size_t stages = 1;
  bool is_partial = false;  // a call that meets no variant's condition runs the later rules' groups
  // On a GPU: such a call is rare, and runs the portable level, so that it needs no more shaders.
  bool leaves_rest_to_portable = false;
};

// ---- Shared by the rules ----

// The loop along which most of the stage's accesses have unit stride; undefined if it has no loops.
Var best_vector_loop(const Stage& stage, const Facts& facts);
// Consecutive stages that can be fused along their leading axes, because each row of one depends
// only on the same row of the others.
struct Rows {
  std::vector<Stage> stages;
  size_t fused_axes = 0;
};
std::optional<Rows> find_rows(const RuleContext& context, size_t first);
// Computes all but the last stage at `loop` of the last one.
void attach_rows(std::vector<Stage>& stages, size_t fused_axes, const LoopId& loop);
// The condition that the stages may run interleaved. It is false for a call in place if a stage
// could then read input that has been overwritten. `comes_first` says whether a stage's load of an
// input comes before the store to the same element of an output.
Expr is_safe_to_interleave(std::span<const Stage> stages, const StageGraph& graph,
                           const std::function<bool(const Expr&, const Stage&)>& comes_first);
// Splits a reduction in two (rfactor). The first stage reduces `chunks` chunks of the first
// reduction loop independently, along a new first or last axis, and the second combines their
// results.
std::vector<Stage> factor_reduction(const Stage& stage, const Expr& chunks, const Expr& chunk_size,
                                    bool chunks_lead);
// Blocked summation: splits those of the ranges that could add too many f32 terms into one
// accumulator, and gives each block an accumulator of its own. Returns the loops, outermost first.
LoopList in_summation_blocks(ScheduleWriter& write, const Stage& stage, const Ranges& ranges);
// An upper bound on the number of terms in a stage's reduction; undefined if there is none.
Expr max_terms(const Stage& stage);
// An elementwise stage after its axes have been sorted and merged at run time (canonical_axes.cc).
struct Canonical {
  Stage stage;
  Stmt prologue;
  Expr is_dense;                    // each operand is contiguous or constant along the inner axis
  Expr is_transposed;               // an input has its unit stride on the last axis but one
  std::vector<Buffer> free_inputs;  // those whose inner stride is known only at run time
  // Whether a variant's condition may test the output's address. Scratch memory has none yet when
  // the variant is chosen.
  bool has_output_address = false;
};
// Nothing if the stage uses an axis other than linearly in subscripts.
std::optional<Canonical> canonicalize_axes(const Stage& stage, const RuleContext& context);

// The two ways to run a general scan (recurrences.cc). Where a step has little work, `serial` runs
// it all in one loop nest. Otherwise the entry point loops over the steps, and each is a stage
// graph that is scheduled like any other.
struct Recurrence {
  struct Part {
    Ranges steps;  // none for a first step that has been peeled
    StageGraph graph;
  };
  Expr is_serial;
  std::vector<Stage> serial;
  Expr has_parts;  // the condition for running those instead
  std::vector<Part> parts;
};
Recurrence analyse_recurrence(const Stage& stage, const RuleContext& context);
// An upper bound on the terms of the longest reduction in a stage's value, or a guess if data
// decides.
Expr longest_reduction(const Stage& stage);

// ---- CPU ----

// Vectorizes a stage that is computed inside another's loop, and so gets no threads.
void vectorize_attached(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                        size_t fused_axes = 0);
// The same by the tiler (tiler/tiler.cc).
// With `estimates`, the tiling is chosen for those values of the variables in its extents.
void tile_attached(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                   size_t fused_axes, const Substitution& estimates = {});
// The same for a contraction in one block of rows or one tile, which may also pack an operand.
// Returns the condition on a call for that schedule.
Expr tile_in_block(Stage& stage, const Facts& facts, const Exprs& free_strides,
                   const Capabilities& capabilities, const Substitution& estimates = {});
// Tiles a stage without a reduction or a dependence, which has threads of its own. A variant for
// rare calls gets little code.
enum class Calls : uint8_t { common, rare };
Stage tile_elementwise(const Stage& stage, const Facts& facts, const Capabilities& capabilities,
                       Calls calls = Calls::common);
// The best tilings of such a stage, for `explain` and `tune`.
std::vector<PricedSchedule> elementwise_candidates(const Stage& stage, const Facts& facts,
                                                   const RuleContext& context);
// The first of the stages, with those that join it (see Stage::joins_previous).
std::span<Stage> siblings_at(std::span<Stage> stages);
// tile_attached for reductions that share a loop nest.
void tile_attached_siblings(std::span<Stage> siblings, const Facts& facts,
                            const Capabilities& capabilities, size_t fused_axes);
// The most elements that one iteration of the inner loop computes: one register, or several
// interleaved.
int elementwise_lanes(const Stage& stage, const Capabilities& capabilities);

std::optional<Match> blocks_on_cpu(const RuleContext& context, size_t first);
std::optional<Match> rows_on_cpu(const RuleContext& context, size_t first);
std::optional<Match> siblings_on_cpu(const RuleContext& context, size_t first);
// Fuses by tiles if the cost model expects a gain. It must take more stages than another rule can,
// or as many with a sliding window, where that rule would store whole planes.
std::optional<Match> tiles_on_cpu(const RuleContext& context, size_t first, size_t rival_stages);
// The same for a run that has contractions, such as a chain of convolutions, in the calls that
// gain.
std::optional<Match> contraction_tiles_on_cpu(const RuleContext& context, size_t first);
std::optional<Match> pointwise_on_cpu(const RuleContext& context, size_t first);
// A scan of which only the last step is read, as in Horner's rule. Its storage is folded to one
// step, which stays in registers for a vector of rows.
std::optional<Match> folded_scan_on_cpu(const RuleContext& context, size_t first);
Group reduction_on_cpu(const Stage& stage, const RuleContext& context);
Group elementwise_on_cpu(const Stage& stage, const RuleContext& context);
Group ordered_on_cpu(const Stage& stage, const RuleContext& context);  // scans and updates

// ---- GPUs ----

std::optional<Match> attention_on_gpu(const RuleContext& context, size_t first);
std::optional<Match> tiles_on_gpu(const RuleContext& context, size_t first);
std::optional<Match> rows_on_gpu(const RuleContext& context, size_t first);
Group reduction_on_gpu(const Stage& stage, const RuleContext& context);
Group elementwise_on_gpu(const Stage& stage, const RuleContext& context);
Plan sort_on_gpu(const Stage& stage, const RuleContext& context);
Group ordered_on_gpu(const Stage& stage, const RuleContext& context);

}  // namespace stridegen::lower
