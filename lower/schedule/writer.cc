#include "lower/schedule/writer.h"

#include <algorithm>
#include <span>

#include "tir/print.h"

namespace stridegen::lower {

ScheduleWriter::ScheduleWriter(Stage& stage) : stage_(stage) {
  Schedule& schedule = stage.schedule;
  if (schedule.transforms.empty()) schedule.roots = ids_of(all_ranges(stage));
  LoopList loops = schedule.roots;
  for (const auto* list : {&schedule.applied, &schedule.transforms}) {
    for (const Transform& each : *list) {
      if (const auto* split = std::get_if<Split>(&each.action))
        loops = loops + split->loop + split->outer + split->inner;
      if (const auto* fuse = std::get_if<Fuse>(&each.action))
        loops = loops + fuse->outer + fuse->inner + fuse->fused;
    }
  }
  for (const LoopId& loop : loops) taken_.insert(loop.name());
}

Var ScheduleWriter::fresh(std::string wanted) {
  while (!taken_.insert(wanted).second) wanted += "_";
  return make_var(wanted);
}

ScheduleWriter::Parts ScheduleWriter::split(const LoopId& loop, int64_t factor) {
  return split(loop, factor, factor);
}

ScheduleWriter::Parts ScheduleWriter::split(const LoopId& loop, int64_t usual, const Expr& factor) {
  if (!loop.exists()) return {};
  Parts parts = {fresh(loop.name() + "o"), fresh(loop.name() + "i")};
  stage_.schedule.transforms.push_back({Split{loop, parts.outer, parts.inner, factor, usual}});
  return parts;
}

ScheduleWriter::Parts ScheduleWriter::split_unless_one(const LoopId& loop, int64_t factor) {
  return factor > 1 ? split(loop, factor) : Parts{loop, {}};
}

LoopId ScheduleWriter::split_off_blocks(const LoopId& loop, int64_t usual, const Expr& factor) {
  LoopId blocks = fresh(loop.name() + "_block");
  stage_.schedule.transforms.push_back({Split{loop, blocks, loop, factor, usual}});
  return blocks;
}

LoopId ScheduleWriter::fuse(const LoopList& loops) {
  LoopId whole = loops.empty() ? LoopId() : loops[0];
  for (size_t i = 1; i < loops.size(); ++i) {
    const LoopId fused = fresh(fmt::format("{}_{}", whole.name(), loops[i].name()));
    stage_.schedule.transforms.push_back({Fuse{whole, loops[i], fused}});
    whole = fused;
  }
  return whole;
}

void ScheduleWriter::reorder(const LoopList& loops) {
  if (loops.size() > 1) stage_.schedule.transforms.push_back({Reorder{loops}});
}

void ScheduleWriter::set_kind(const LoopId& loop, LoopKind kind) {
  if (loop.exists()) stage_.schedule.transforms.push_back({SetKind{loop, kind}});
}

LoopId ScheduleWriter::parallel(const LoopList& loops) {
  for (const LoopId& loop : loops) parallel(loop);
  return loops.empty() ? LoopId() : loops.back();
}

void ScheduleWriter::accumulate(const LoopId& loop) {
  if (loop.exists()) stage_.schedule.transforms.push_back({Accumulate{loop}});
}

void ScheduleWriter::overlap(const LoopId& loop) {
  stage_.schedule.transforms.push_back({Overlap{loop}});
}

void ScheduleWriter::pack(const Expr& operand, const LoopId& loop, const LoopList& first_axes) {
  const Expr term = innermost_value(stage_);
  const bool names_a_tensor = std::ranges::any_of(find_all(term, Op::load), [](const Expr& each) {
    return each->buffer->name == "left" || each->buffer->name == "right";
  });
  const bool is_factor = main_reduction(stage_).defined() && term.op() == Op::mul &&
                         is_among(operand, term->operands) && !names_a_tensor;
  const std::string label = !is_factor           ? find_all(operand, Op::load)[0]->buffer->name
                            : operand == term[0] ? "left"
                                                 : "right";
  stage_.schedule.packs.push_back({.operands = {operand},
                                   .label = label,
                                   .loop = loop,
                                   .first_axes = first_axes,
                                   .span = stage_.span});
}

void ScheduleWriter::densify(const Expr& operand, const LoopId& loop, const LoopList& first_axes) {
  pack(operand, loop, first_axes);
  stage_.schedule.packs.back().only_if_strided = true;
}

void ScheduleWriter::hoist(const LoopId& loop) {
  stage_.schedule.packs.push_back(
      {.label = "invariants", .loop = loop, .hoists = true, .span = stage_.span});
}

void ScheduleWriter::prefetch(const Expr& element, int64_t rows, const Expr& condition) {
  if (!element.defined() || element->buffer->scope != Scope::global || is_false(condition)) return;
  const Exprs indices = indices_of(element);
  if (address_of(element->buffer, indices)->reads_memory) return;
  stage_.schedule.prefetches.push_back({load(element->buffer, indices, condition), rows});
}

void ScheduleWriter::compute_at(const Stage& consumer, const LoopId& loop) {
  stage_.schedule.attachment = {consumer.name, loop, stage_.span};
}

Stage with_distinct_loop_names(Stage stage) {
  Names names;
  Substitution renamed;
  for (const Var& loop : loops_of(stage)) {
    const std::string name = names.fresh(loop->name);
    if (name != loop->name) renamed[loop] = make_var(name);
  }
  if (renamed.empty()) return stage;
  for (Range& axis : stage.axes) axis.var = substitute(axis.var, renamed);
  stage.ordered = substitute(stage.ordered, renamed);
  return with_substitution(stage, renamed);
}

int natural_lanes(const Stage& stage, const Capabilities& capabilities) {
  const Expr reduction = main_reduction(stage);
  int widest = reduction.defined() ? 1 : bytes(stage.target->element);
  walk(innermost_value(stage), [&](const Expr& node) {
    if (node.scalar() == Scalar::index) return false;
    widest = std::max(widest, bytes(node.scalar()));
    return node.op() != Op::load;
  });
  return std::max(1, capabilities.vector_bytes / widest);
}

int transpose_side(Scalar element, const Capabilities& capabilities) {
  return std::clamp(capabilities.vector_bytes / bytes(element), 2, 16);
}

Stage with_whole_blocks(Stage stage, size_t axis, int length) {
  const auto [var, extent] = stage.axes[axis];
  stage.axes[axis].extent = ceil_div(extent, length) * length;
  const Expr shifted = min(var / length * length, extent - length) + var % length;
  return with_substitution(stage, {{var, shifted}});
}

Stage with_whole_blocks(const Stage& stage, int side) {
  const size_t last = stage.axes.size() - 1;
  return with_whole_blocks(with_whole_blocks(stage, last - 1, side), last, side);
}

}  // namespace stridegen::lower
