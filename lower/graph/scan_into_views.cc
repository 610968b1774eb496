// Copy elision for exclusive scans. See passes.h.
#include <algorithm>

#include "lower/graph/automatic.h"
#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// By how much the stage shifts the scan along each axis, if it copies all of the scan to the far
// corner of its target, and computes the margins from something else.
std::optional<Exprs> shifts_of(const Stage& copy, const Stage& scan, const Facts& facts) {
  const Expr& value = copy.value;
  if (value.op() != Op::select || value->has_reduction || value[1].op() != Op::load ||
      value[1]->buffer != scan.target || value[2]->reads_memory ||
      copy.axes.size() != scan.axes.size() || copy.indices != variables_of(copy.axes))
    return std::nullopt;
  const Facts inside = facts.with(copy.axes);
  Exprs shifts;
  Expr is_past_margins = make_bool(true);
  for (size_t axis = 0; axis < copy.axes.size(); ++axis) {
    const auto& [var, extent] = copy.axes[axis];
    const Expr shift = shifts.emplace_back(simplify(var - value[1][axis]));
    if (as_integer(shift).value_or(-1) < 0 || !facts.proves(le(0, scan.axes[axis].extent)) ||
        !facts.proves(eq(extent, scan.axes[axis].extent + shift)) ||
        !inside.with(value[0]).proves(le(shift, var)))
      return std::nullopt;
    is_past_margins = is_past_margins && le(shift, var);
  }
  return inside.with(is_past_margins).proves(value[0]) ? std::optional(shifts) : std::nullopt;
}

// The scan in its part of the copy's target, and then the margins of that.
std::vector<Stage> in_view(Stage scan, const Stage& copy, const Exprs& shifts) {
  BufferInfo info = *copy.target;
  info.elem_offset = address_of(copy.target, shifts);
  info.shape = scan.target->shape;
  info.align_bytes = bytes(info.element);
  const Buffer view = make_buffer(info);
  scan.value = redirect_loads(scan.value, scan.target, view);
  scan.target = view;
  scan.is_temporary = false;
  scan.is_nameable = false;
  std::vector<Stage> stages = {scan};
  for (size_t axis = 0; axis < shifts.size(); ++axis) {
    if (is_integer(shifts[axis], 0)) continue;
    Stage& margin = stages.emplace_back(copy);
    margin.kind = Stage::Kind::assign;
    margin.axes[axis].extent = shifts[axis];
    margin.value = copy.value[2];
    margin.is_nameable = false;
  }
  return stages;
}

}  // namespace

StageGraph scan_into_views(StageGraph graph) {
  const std::set<std::string> attached = attached_stages(graph);
  std::vector<Step>& steps = graph.steps;
  for (size_t i = 0; i + 1 < steps.size(); ++i) {
    const auto* scan = std::get_if<Stage>(&steps[i]);
    const auto* copy = std::get_if<Stage>(&steps[i + 1]);
    if (scan == nullptr || scan->kind != Stage::Kind::scan || !scan->is_temporary ||
        scan->is_materialized || !scan->directives.empty() || attached.contains(scan->name) ||
        !is_automatic_definition(copy, attached) || copy->is_temporary ||
        !is_true(copy->condition) || copy->target->scope != Scope::global ||
        reads(steps[i], copy->target))
      continue;
    const auto may_be_in_place = [&](const InPlaceCandidate& pair) {
      return may_share_memory(pair.output, copy->target);
    };
    const auto uses_scan = [&](const Step& step) {
      return reads(step, scan->target) || writes(step, scan->target);
    };
    const auto position = steps.begin() + static_cast<ptrdiff_t>(i);
    const auto shifts = shifts_of(*copy, *scan, graph.facts);
    if (!shifts || std::ranges::any_of(graph.in_place_candidates, may_be_in_place) ||
        std::any_of(position + 2, steps.end(), uses_scan))
      continue;
    graph.notes.push_back(scan->name + " is not stored: it is computed in " + copy->name);
    const std::vector<Stage> stages = in_view(*scan, *copy, *shifts);
    steps.insert(steps.erase(position, position + 2), stages.begin(), stages.end());
  }
  return graph;
}

}  // namespace stridegen::lower
