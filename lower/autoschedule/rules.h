// The automatic schedules. A rule returns nothing where it does not match.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "lower/autoschedule/schedule.h"
#include "lower/autoschedule/writer.h"

namespace stridegen::lower {

struct RuleContext {
  const Flow& flow;
  const Capabilities& capabilities;
  // For a temporary, by buffer id: the position of the last step that reads or writes it.
  std::map<uint64_t, size_t> last_use;

  // The stages from `first` on, up to the first step that no rule may touch.
  [[nodiscard]] std::vector<Stage> stages_from(size_t first, size_t most) const;
  [[nodiscard]] bool outlives(const Stage& stage, size_t end) const;

  // Each `strided` parameter of these stages has unit stride on the axis so far from its last.
  [[nodiscard]] Expr unit_strides(std::span<const Stage> stages, size_t from_last) const;
  [[nodiscard]] bool is_free_stride(const Expr& stride) const {
    return is_among(stride, flow.free_strides);
  }
};

// A rule that takes several stages, from position `first` on.
struct Match {
  Group group;
  size_t stages = 1;
  bool is_partial = false;  // calls that meet no variant's condition take the stages one by one
};

// ---- Shared by the rules ----

// The loop along which most of the stage's accesses have unit stride; undefined if it has no loops.
Var best_vector_loop(const Stage& stage, const Facts& facts);
// Stages that share leading axes, where a row of each needs only the same row of the others.
struct Rows {
  std::vector<Stage> stages;
  size_t shared_axes = 0;
};
std::optional<Rows> find_rows(const RuleContext& context, size_t first);
// Computes the others at `loop` of the last stage.
void attach_rows(std::vector<Stage>& stages, size_t shared_axes, const std::string& loop);
// Reduces `chunks` chunks of the first reduction loop in a stage of their own, along a new first
// axis, or a new last one. Returns that stage and the one that combines its results.
std::vector<Stage> factor_reduction(const Stage& stage, const Expr& chunks, const Expr& chunk_size,
                                    bool chunks_lead);
// The loops of these ranges of the stage's reduction, outermost first. For an f32 sum, those that
// could add too many terms into one total are split, and each block gets a total of its own.
LoopNames in_summation_blocks(ScheduleWriter& write, const Stage& stage, const Ranges& ranges);
// The number of terms in a stage's reduction, at most; undefined if nothing bounds it.
Expr most_terms(const Stage& stage);
// The same elements by axes in which, at run time, the output's smallest stride is innermost and
// contiguous axes are merged. Nothing if the stage does more with an axis than index by it.
struct Canonical {
  Stage stage;
  Stmt prologue;
  Expr is_dense;                    // each inner stride is what a vector load or a splat needs
  Expr is_transposed;               // an input has its unit stride on the last axis but one
  std::vector<Buffer> free_inputs;  // those whose inner stride only a call decides
  // Variants are chosen before scratch memory, or what points into it, has an address.
  bool has_output_address = false;
};
std::optional<Canonical> canonicalize_axes(const Stage& stage, const RuleContext& context);

// ---- CPU ----

// Vector code for a stage inside another's loop.
void vectorize_alone(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                     size_t shared_axes = 0);
// Vectors run along this loop, which may be an axis or a reduction's.
void schedule_along(Stage& stage, const Var& along, const Capabilities& capabilities,
                    size_t shared_axes, bool on_threads);
void schedule_reduction(Stage& stage, const Facts& facts, const Capabilities& capabilities,
                        size_t shared_axes, bool on_threads);
int elementwise_lanes(const Stage& stage, const Capabilities& capabilities);

std::optional<Match> rows_on_cpu(const RuleContext& context, size_t first);
std::optional<Match> stencil_on_cpu(const RuleContext& context, size_t first);
// A scan along rows, then one down columns, in a single pass.
std::optional<Match> scans_on_cpu(const RuleContext& context, size_t first);
std::optional<Group> contraction_on_cpu(const Stage& stage, const RuleContext& context);
Group reduction_on_cpu(const Stage& stage, const RuleContext& context);
Group elementwise_on_cpu(const Stage& stage, const RuleContext& context);
Group ordered_on_cpu(const Stage& stage, const RuleContext& context);  // scans and updates

// ---- Devices ----

std::optional<Match> rows_on_gpu(const RuleContext& context, size_t first);
Group reduction_on_gpu(const Stage& stage, const RuleContext& context);
Group elementwise_on_gpu(const Stage& stage, const RuleContext& context);
Group ordered_on_gpu(const Stage& stage, const RuleContext& context);

}  // namespace stridegen::lower
