#include "lower/schedule/schedule.h"

#include <fmt/format.h>

#include <algorithm>

#include "tir/print.h"

namespace stridegen::lower {
namespace {

std::string names_text(const LoopList& loops) {
  std::string text;
  for (const LoopId& loop : loops) text += (text.empty() ? "" : ", ") + loop.name();
  return text;
}

std::string kind_text(const SetKind& each) {
  const std::string& loop = each.loop.name();
  switch (each.kind) {
    case LoopKind::parallel: return fmt::format(".parallel({})", loop);
    case LoopKind::vectorized: return fmt::format(".vectorize({})", loop);
    case LoopKind::unrolled: return fmt::format(".unroll({})", loop);
    case LoopKind::transposed: return fmt::format(".transpose({})", loop);
    default: return fmt::format(".bind({}, {})", loop, tir::to_string(each.kind));
  }
}

std::string transform_text(const Transform& transform) {
  return std::visit(
      Overloaded{
          [](const Split& each) {
            return fmt::format(".split({}, {})", names_text({each.loop, each.outer, each.inner}),
                               each.usual);
          },
          [](const Fuse& each) {
            return fmt::format(".fuse({})", names_text({each.outer, each.inner, each.fused}));
          },
          [](const Reorder& each) { return fmt::format(".reorder({})", names_text(each.loops)); },
          [](const SetKind& each) { return kind_text(each); },
          [](const Accumulate& each) { return fmt::format(".accumulate({})", each.loop.name()); },
          [](const Overlap& each) { return fmt::format(".overlap({})", each.loop.name()); }},
      transform.action);
}

}  // namespace

LoopList operator+(LoopList first, const LoopList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

LoopList operator+(LoopList first, const LoopId& last) {
  if (last.exists()) first.push_back(last);
  return first;
}

LoopList ids_of(const Ranges& ranges) {
  LoopList loops;
  for (const Range& range : ranges) loops.emplace_back(range.var);
  return loops;
}

std::string to_string(const Schedule& schedule, bool as_source) {
  std::string text;
  for (const Transform& each : schedule.applied) text += transform_text(each);
  for (const Transform& each : schedule.transforms) text += transform_text(each);
  // One directive covers all the loads of its tensor.
  const auto add_once = [&](const std::string& directive) {
    if (text.find(directive) == std::string::npos) text += directive;
  };
  for (const Pack& each : schedule.packs) {
    if (each.hoists) {
      add_once(fmt::format(".hoist({})", each.loop.name()));
      continue;
    }
    add_once(fmt::format(".{}({}, {})", each.only_if_strided ? "densify" : "pack", each.label,
                         names_text(LoopList{each.loop} + each.first_axes)));
  }
  if (as_source ? is_true(schedule.streams) : !is_false(schedule.streams)) text += ".stream()";
  for (const auto& [element, rows] : schedule.prefetches) {
    if (rows > 0 && (!as_source || is_true(predicate_of(element))))
      add_once(fmt::format(".prefetch({}, {})", element->buffer->name, rows));
  }
  // A stage inside a workgroup algorithm is attached to no loop, and no directive says that.
  if (const auto& at = schedule.attachment; at && at->loop.exists())
    text += fmt::format(".{}({}, {})", at->slides ? "slide_at" : "compute_at", at->consumer,
                        at->loop.name());
  return text;
}

}  // namespace stridegen::lower
