// A float `+=` whose points may collide adds into a wider copy of its target, which is rounded back
// at the end. An accumulator of the target's own type would stagnate: an f16 stops counting at
// 2048.
#include <algorithm>

#include "lower/graph/passes.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {
namespace {

// Whether a producer is computed inside the stage at this position. A compute_at names the first
// stage of that name after the producer.
bool has_attached_stages(size_t position, const std::vector<Step>& steps) {
  const std::string& name = std::get<Stage>(steps[position]).name;
  while (position-- > 0) {
    const auto* earlier = std::get_if<Stage>(&steps[position]);
    if (earlier == nullptr) continue;
    if (earlier->name == name) return false;
    const te::Directive* at = attachment_of(*earlier);
    if (at != nullptr && at->names[0] == name) return true;
  }
  return false;
}

Expr converted(const Buffer& from, const Buffer& to, const Exprs& indices) {
  return cast(to->element, load(from, indices));
}

// A stage that converts only the elements that the update names. Converting one twice is harmless.
Stage copy_named_elements(const Stage& update, const Buffer& from, const Buffer& to,
                          const Expr& condition, const Target& target) {
  Stage copy = {.name = to->name + "_named",
                .kind = Stage::Kind::assign,
                .target = to,
                .axes = fresh_ranges(update.axes),
                .condition = condition,
                .span = update.span};
  const Substitution renamed = pair_up(variables_of(update.axes), variables_of(copy.axes));
  copy.indices = map_each(substitute(update.indices, renamed), with_fresh_reductions);
  copy.value = converted(from, to, copy.indices);
  if (!target.is_gpu()) copy.ordered = substitute(update.ordered, renamed);
  return copy;
}

Stage copy_all_elements(const Stage& update, const Buffer& from, const Buffer& to,
                        const Expr& condition) {
  Stage copy = {
      .name = to->name + "_all", .target = to, .condition = condition, .span = update.span};
  for (const Expr& extent : update.target->shape)
    copy.axes.push_back({make_var(fmt::format("e{}", copy.axes.size())), extent});
  copy.indices = variables_of(copy.axes);
  copy.value = converted(from, to, copy.indices);
  // A NaN keeps its payload, since it may be an element that the update does not name.
  if (to == update.target) {
    const Expr old = load(to, copy.indices);
    copy.value = select(apply(Op::is_nan, {cast(from->element, old)}), old, copy.value);
  }
  return copy;
}

// The condition that more than max_sequential_terms iterations may add to one element.
Expr is_long(const Stage& update) {
  return all_positive(extents_of(update.axes)) &&
         lt(max_sequential_terms, colliding_points(update));
}

// Few GPUs have f64, so a long f32 `+=` is not widened there. It gets the automatic schedule, which
// adds in batches. The user's schedule runs only for short sums.
void add_batched(const Stage& update, StageGraph& graph) {
  const Expr is_batched = simplify(is_long(update), graph.facts);
  Stage direct = update;
  direct.condition = update.condition && !is_batched;
  graph.steps.emplace_back(direct);
  if (is_false(is_batched)) return;
  Stage batched = update;
  batched.name += "_long";
  batched.condition = update.condition && is_batched;
  batched.directives.clear();
  batched.is_user_scheduled = batched.is_nameable = false;
  graph.steps.emplace_back(batched);
}

void add_widened(const Stage& update, bool has_producers, const Target& target, StageGraph& graph) {
  const Buffer& own = update.target;
  // A short f32 sum needs no copy. But a stage can be computed inside only one other, so an update
  // that has such a producer cannot have both forms.
  const bool has_direct_form = !is_half(own->element) && !has_producers;
  const Expr is_wide = simplify(
      has_direct_form ? is_long(update) : all_positive(extents_of(update.axes)), graph.facts);
  if (has_direct_form) {
    Stage direct = update;
    direct.condition = update.condition && !is_wide;
    graph.steps.emplace_back(direct);
  }
  if (is_false(is_wide)) return;

  BufferInfo info = {.name = own->name + "_wide",
                     .element = target.is_gpu() ? Scalar::f32 : Scalar::f64,
                     .shape = own->shape,
                     .strides = compact_strides(own->shape),
                     .align_bytes = cache_line};
  if (info.rank() > 0) info.shape[0] = select(is_wide, info.shape[0], 0);
  const Buffer wide = graph.temporaries.emplace_back(make_buffer(info));
  const Expr runs = update.condition && is_wide;
  // The time must depend on the ranges alone, so a large target is converted only at the elements
  // that the update names. That needs the subscripts, which may read a producer that exists only
  // inside the update's loops; then the whole target is converted.
  const Expr converts_all =
      has_producers
          ? make_bool(true)
          : simplify(le(product(own->shape), product(extents_of(update.axes))), graph.facts);
  const auto add_copies = [&](const Buffer& from, const Buffer& to) {
    if (!is_false(converts_all))
      graph.steps.emplace_back(copy_all_elements(update, from, to, runs && converts_all));
    if (!is_true(converts_all))
      graph.steps.emplace_back(
          copy_named_elements(update, from, to, runs && !converts_all, target));
  };
  add_copies(own, wide);
  Stage adding = update;
  adding.target = wide;
  adding.value = cast(wide->element, update.value);
  adding.condition = runs;
  std::erase_if(adding.directives, [&](const te::Directive& each) {
    return each.primitive == te::Primitive::prefetch && each.names[0] == own->name;
  });
  graph.steps.emplace_back(adding);
  add_copies(wide, own);
}

}  // namespace

StageGraph widen_accumulators(StageGraph graph, const Target& target) {
  const std::vector<Step> steps = std::exchange(graph.steps, {});
  for (size_t position = 0; position < steps.size(); ++position) {
    const Step& step = steps[position];
    const auto* stage = std::get_if<Stage>(&step);
    if (stage == nullptr || stage->kind != Stage::Kind::accumulate || stage->ordered.empty() ||
        stage->reducer != Reducer::sum) {
      graph.steps.push_back(step);
      continue;
    }
    const bool has_producers =
        !target.is_gpu() && has_attached_stages(position, steps);  // GPUs ignore compute_at
    const Scalar element = stage->target->element;
    if (is_half(element) || (element == Scalar::f32 && !target.is_gpu())) {
      add_widened(*stage, has_producers, target, graph);
    } else if (element == Scalar::f32 && stage->is_user_scheduled) {
      add_batched(*stage, graph);
    } else {
      graph.steps.push_back(step);
    }
  }
  return graph;
}

}  // namespace stridegen::lower
