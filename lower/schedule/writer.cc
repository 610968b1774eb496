#include "lower/schedule/writer.h"

#include <algorithm>
#include <span>

#include "tir/print.h"

namespace stridegen::lower {

LoopNames operator+(LoopNames first, const LoopNames& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

LoopNames operator+(LoopNames first, const std::string& last) {
  if (!last.empty()) first.push_back(last);
  return first;
}

LoopNames names_of(const Ranges& ranges) {
  LoopNames names;
  for (const Range& range : ranges) names.push_back(range.var->name);
  return names;
}

ScheduleWriter::ScheduleWriter(Stage& stage) : stage_(stage) {
  for (const Var& loop : loops_of(stage)) taken_.insert(loop->name);
  for (const te::Directive& directive : stage.schedule) {
    taken_.insert(directive.names.begin(), directive.names.end());
  }
}

std::string ScheduleWriter::fresh(std::string wanted) {
  while (!taken_.insert(wanted).second) wanted += "_";
  return wanted;
}

void ScheduleWriter::add(te::Primitive primitive, const LoopNames& names, int64_t number,
                         const Expr& at_run_time) {
  if (!names.empty() && names[0].empty()) return;
  stage_.schedule.push_back({primitive, stage_.name, names, number, {}, at_run_time});
}

ScheduleWriter::Split ScheduleWriter::split(const std::string& loop, int64_t factor) {
  Split parts = {fresh(loop + "o"), fresh(loop + "i")};
  add(te::Primitive::split, {loop, parts.outer, parts.inner}, factor);
  return parts;
}

ScheduleWriter::Split ScheduleWriter::split(const std::string& loop, int64_t usual,
                                            const Expr& factor) {
  Split parts = split(loop, usual);
  stage_.schedule.back().at_run_time = factor;
  return parts;
}

std::string ScheduleWriter::fuse(const LoopNames& loops) {
  std::string whole = loops.empty() ? "" : loops[0];
  for (size_t i = 1; i < loops.size(); ++i) {
    const std::string fused = fresh(fmt::format("{}_{}", whole, loops[i]));
    add(te::Primitive::fuse, {whole, loops[i], fused});
    whole = fused;
  }
  return whole;
}

void ScheduleWriter::reorder(const LoopNames& loops) {
  if (loops.size() > 1) add(te::Primitive::reorder, loops);
}

void ScheduleWriter::bind(const std::string& loop, LoopKind kind) {
  add(te::Primitive::bind, {loop, to_string(kind)});
}

void ScheduleWriter::prefetch(const Expr& element, int64_t rows, const Expr& condition) {
  if (!element.defined() || element->buffer->scope != Scope::global || is_false(condition)) return;
  const Exprs indices = indices_of(element);
  if (address_of(element->buffer, indices)->reads_memory) return;
  add(te::Primitive::prefetch, {element->buffer->name}, rows,
      load(element->buffer, indices, condition));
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
  return map_expressions(stage, [&](const Expr& expr) { return substitute(expr, renamed); });
}

int natural_lanes(const Stage& stage, const Capabilities& capabilities) {
  const Expr reduction = main_reduction(stage);
  int widest = reduction.defined() ? 1 : bytes(stage.target->element);
  walk(reduction.defined() ? reduction[0] : stage.value, [&](const Expr& node) {
    if (node.scalar() == Scalar::index) return false;
    widest = std::max(widest, bytes(node.scalar()));
    return node.op() != Op::load;
  });
  return std::max(1, capabilities.vector_bytes / widest);
}

int transpose_side(Scalar element, const Capabilities& capabilities) {
  return std::clamp(capabilities.vector_bytes / bytes(element), 2, 16);
}

Stage with_whole_blocks(Stage stage, int side) {
  Substitution moved;
  for (Range& axis : std::span(stage.axes).last(2)) {
    moved[axis.var] = min(axis.var / side * side, axis.extent - side) + axis.var % side;
    axis.extent = ceil_div(axis.extent, side) * side;
  }
  return map_expressions(stage, [&](const Expr& expr) { return substitute(expr, moved); });
}

}  // namespace stridegen::lower
