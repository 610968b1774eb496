// Narrows the stages in order, so that each knows the ranges of the intermediates that it reads.
#include <algorithm>

#include "lower/graph/data_ranges.h"
#include "lower/graph/narrower.h"
#include "lower/graph/passes.h"

namespace stridegen::lower {
namespace {

bool packs_a_factor(const Stage& stage) {
  return std::ranges::any_of(stage.directives, [](const te::Directive& each) {
    return (each.primitive == te::Primitive::pack || each.primitive == te::Primitive::densify) &&
           (each.names[0] == "left" || each.names[0] == "right");
  });
}

// Whether this stage alone decides the tensor's values, and nothing depends on its element type.
bool is_private_definition(const Stage& stage, const std::map<uint64_t, int>& writers) {
  return stage.kind == Stage::Kind::define && stage.is_temporary && !stage.is_materialized &&
         is_true(stage.predicate) && writers.at(stage.target->id) == 1;
}

}  // namespace

StageGraph narrow_arithmetic(StageGraph graph) {
  std::map<uint64_t, int> writers;
  for (const Step& step : graph.steps) {
    if (const auto* stage = std::get_if<Stage>(&step)) ++writers[stage->target->id];
  }
  BufferRanges ranges;
  std::map<uint64_t, Buffer> narrowed;  // by the original's id
  Rewriter redirect([&](const Expr& expr, Rewriter& self) {
    if (!expr->reads_memory) return expr;
    Expr node = self.children(expr);
    const auto found = node.op() == Op::load ? narrowed.find(node->buffer->id) : narrowed.end();
    if (found == narrowed.end()) return node;
    return cast(node.scalar(),
                load(found->second, indices_of(node), predicate_of(node), node->span));
  });
  for (Step& step : graph.steps) {
    auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr) continue;
    *stage = map_expressions(*stage, std::ref(redirect));
    for (Range& axis : stage->axes) axis.extent = redirect(axis.extent);
    Narrower narrower(data_ranges(graph.facts.with(stage->condition), ranges),
                      packs_a_factor(*stage));
    if (!is_data_integer(stage->value)) {
      stage->value = narrower.rewrite(stage->value);
      continue;
    }
    const Expr value = narrower.narrowed_root(stage->value);
    if (is_private_definition(*stage, writers)) {
      if (bits(value.scalar()) < bits(stage->value.scalar())) {
        BufferInfo info = *stage->target;
        info.element = value.scalar();
        const Buffer narrow = narrowed[stage->target->id] = make_buffer(info);
        std::ranges::replace(graph.temporaries, std::exchange(stage->target, narrow), narrow);
      }
      ranges[stage->target->id] = narrower.range_of(stage->value);
    }
    stage->value = cast(stage->target->element, value);
  }
  return graph;
}

}  // namespace stridegen::lower
