// Several pointwise stages over one domain, such as an optimiser's step with its three outputs.
// They run in one loop, so that what they share is loaded or computed only once.
#include <algorithm>

#include "lower/autoschedule/cpu_loops.h"
#include "lower/autoschedule/normal_form.h"

namespace stridegen::lower {
namespace {

// One thread's task. An intermediate keeps this many elements, in L1.
constexpr int64_t chunk_elements = 512;

// Whether the stage is one contiguous row, and each load is of its own element, or of a scalar that
// no stage of the kernel can overwrite meanwhile.
bool is_pointwise(const Stage& stage, const RuleContext& context) {
  if (stage.kind != Stage::Kind::define || stage.value->has_reduction || stage.axes.empty() ||
      !is_true(stage.predicate && stage.condition) || stage.indices != variables_of(stage.axes) ||
      !is_true(context.views.dense({&stage, 1})))
    return false;
  const Stage merged = merge_axes(stage, context.graph.facts);
  return merged.axes.size() == 1 && std::ranges::all_of(accesses_of(stage), [&](const Expr& each) {
           return each->buffer->scope == Scope::global && each->buffer->aliases.empty() &&
                  (each->buffer->rank() == 0 || indices_of(each) == stage.indices);
         });
}

// Whether the stage reads something that an earlier one reads or writes. Nothing if it cannot share
// their loop, because it uses their memory through another view.
std::optional<bool> shares_data(const Stage& stage, const std::vector<Stage>& earlier) {
  bool shares = false;
  for (const Stage& other : earlier) {
    for (const Expr& own : accesses_of(stage)) {
      for (const Expr& theirs : accesses_of(other)) {
        if (!may_share_memory(own->buffer, theirs->buffer)) continue;
        if (own->buffer != theirs->buffer) return std::nullopt;
        shares = shares || own->buffer->rank() > 0;
      }
    }
  }
  return shares;
}

// Keeps only one chunk of the stage's tensor, which the later stages read.
Buffer keep_one_chunk(std::vector<Stage>& stages, size_t position) {
  const Buffer whole = stages[position].target;
  Buffer chunk = make_buffer({.name = whole->name,
                              .element = whole->element,
                              .shape = {chunk_elements},
                              .scope = Scope::local,
                              .align_bytes = cache_line});
  for (Stage& stage : stages) {
    stage.value = redirect_loads(stage.value, whole, chunk,
                                 [&](const Exprs&) { return variables_of(stage.axes); });
    if (stage.target != whole) continue;
    stage.target = chunk;
    stage.indices = variables_of(stage.axes);
  }
  return chunk;
}

}  // namespace

std::optional<Match> pointwise_on_cpu(const RuleContext& context, size_t first) {
  constexpr size_t max_stages = 8;
  std::vector<Stage> stages;
  for (const Stage& stage : context.stages_from(first, max_stages)) {
    if (!is_pointwise(stage, context) ||
        (!stages.empty() && (extents_of(stage.axes) != extents_of(stages[0].axes) ||
                             !shares_data(stage, stages).value_or(false))))
      break;
    stages.push_back(stage);
  }
  if (stages.size() < 2) return std::nullopt;

  const size_t end = first + stages.size();
  const Expr length = merge_axes(stages[0], context.graph.facts).axes[0].extent;
  const Range chunk = {make_var("chunk"), ceil_div(length, chunk_elements)};
  const Expr start = chunk.var * chunk_elements;
  Variant variant = {.name = "pointwise", .shared_loops = {chunk}, .parallel_loops = 1};
  for (const Stage& whole : stages) {
    Stage& stage = variant.stages.emplace_back(merge_axes(whole, context.graph.facts));
    const Range element = {make_var("element"), min(chunk_elements, length - start)};
    stage = with_substitution(stage, {{stage.axes[0].var, start + element.var}});
    stage.axes = {element};
    stage.schedule = {};
    stage.is_nameable = false;
  }
  Expr streams = make_bool(false);
  for (const Stage& stage : stages)
    streams = streams || is_worth_streaming(stage, min_streamed_bytes, context.capabilities);
  for (size_t i = 0; i < stages.size(); ++i) {
    const auto touches = [&](const Stage& each) { return reads(Step(each), stages[i].target); };
    // A tensor that is read before this stage defines it has values from an earlier step.
    const bool is_new = std::ranges::none_of(std::span(stages).first(i + 1), touches) &&
                        std::ranges::count(stages, stages[i].target, &Stage::target) == 1;
    if (is_new && !context.outlives(stages[i], end))
      variant.tiles.push_back(keep_one_chunk(variant.stages, i));
    if (!stages[i].is_temporary && std::ranges::none_of(stages, touches))
      ScheduleWriter(variant.stages[i]).stream(streams);
  }
  vectorize_together(variant.stages, context.graph.facts, context.capabilities);
  return Match{{.rule = Rule::rows, .variants = {variant}}, stages.size()};
}

}  // namespace stridegen::lower
