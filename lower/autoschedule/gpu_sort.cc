// The rule for a sort on a GPU: a merge sort, with one launch for each pass.
#include "lower/autoschedule/gpu_loops.h"

namespace stridegen::lower {

Plan sort_on_gpu(const Stage& stage, const RuleContext& context) {
  const Expr key = loads_of(stage)[0];
  const bool wants_indices = stage.kind == Stage::Kind::argsort;
  const Scalar word = bits(key.scalar()) == 64 ? Scalar::u64 : Scalar::u32;
  const auto [position, length] = stage.axes.back();
  const Expr wanted = stage.target->shape.back();
  const Expr runs = stage.condition && all_positive(extents_of(stage.axes));

  // Keys and indices share a buffer, since a shader may bind only four.
  const Range part = {make_var("part"), wants_indices ? 2 : 1};
  Exprs shape = extents_of(stage.axes);
  shape.insert(shape.begin(), {2, part.extent});
  const Buffer work = make_buffer(
      {.name = stage.name + "_runs", .element = word, .shape = shape, .align_bytes = cache_line});
  const auto in_work = [&](const Expr& side, const Expr& own_part) {
    Exprs indices = variables_of(stage.axes);
    indices.insert(indices.begin(), {side, own_part});
    return indices;
  };
  const auto group_of = [&](const Stage& each) {
    return Group{.rule = Rule::sort, .condition = runs, .variants = {{.stages = {each}}}};
  };

  Stage start = {.name = work->name,
                 .kind = Stage::Kind::assign,
                 .target = work,
                 .axes = stage.axes,
                 .indices = in_work(0, part.var),
                 .value = select(eq(part.var, 0), cast(word, key), cast(word, position)),
                 .is_temporary = true,
                 .span = stage.span};
  Stage merge = start;
  start.axes.insert(start.axes.begin(), part);

  Expr passes = 0;
  Expr run = 1;
  const Var pass = make_var("pass");
  for (int bit = 0; bit < 30; ++bit) {
    passes = select(lt(1 << bit, length), bit + 1, passes);
    run = select(eq(pass, bit), 1 << bit, run);
  }
  const Var pass_count = make_var("passes");
  const Var run_length = make_var("run");
  merge.name = stage.name + "_merge";
  merge.indices = in_work(1 - pass % 2, 0);
  merge.value = load(work, in_work(pass % 2, 0));

  Stage finish = {
      .name = stage.name,
      .kind = Stage::Kind::assign,
      .target = stage.target,
      .axes = stage.axes,
      .indices = variables_of(stage.axes),
      .value = cast(stage.target->element, load(work, in_work(pass_count % 2, part.extent - 1))),
      .is_temporary = true,
      .span = stage.span};
  finish.axes.back().extent = wanted;

  Plan plan = {
      {.prologue = Let{pass_count, passes}, .temporaries = {work}},
      group_of(thread_for_each(start, context)),
      group_of(with_algorithm(merge, MergePass{context.group_threads(), pass, run_length, wanted})),
      group_of(thread_for_each(finish, context))};
  plan[2].steps = {{pass, pass_count}};
  plan[2].prologue = Let{run_length, run};
  return plan;
}

}  // namespace stridegen::lower
