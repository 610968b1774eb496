// A parallel merge: a key's place in the merged run is its place in its own, plus the number of
// keys in the other run that come before it. Each thread finds that for one key, by a binary
// search.
#include "lower/workgroup/threads.h"

namespace stridegen::lower {

Stmt build_merge_pass(const MergePass& parameters, const Stage& stage) {
  const Buffer& work = stage.target;
  const Expr side = parameters.pass % 2;
  const auto element = [&](const Expr& at_side, int part, const Expr& position) {
    Exprs indices = {at_side, part};
    for (const Range& axis : stage.axes) indices.push_back(axis.var);
    indices.back() = cast(Scalar::index, position);
    return indices;
  };
  const auto as_i32 = [](const Expr& value) { return cast(Scalar::i32, value); };
  const Expr position = as_i32(stage.axes.back().var);
  const Expr run = as_i32(parameters.run);
  const Expr wanted = as_i32(parameters.wanted);
  const Expr offset = position & (run - 1);
  const Expr other_start = (position - offset) ^ run;
  const Expr other_length = min(min(run, wanted), as_i32(stage.axes.back().extent) - other_start);

  // Of two equal keys, that of the first run comes first, which makes the sort stable.
  const Var key = make_var("key", work->element);
  const Buffer before = make_registers(stage.name + "_before", Scalar::i32, {1});
  const Var step = make_var("step");
  const Var tried = make_var("tried", Scalar::i32);
  const Expr exists = le(tried, other_length);
  const Expr rival = load(work, element(side, 0, other_start + tried - 1), exists);
  const Expr comes_first = lt(rival, key) || (eq(rival, key) && lt(other_start, position));
  const Stmt search =
      loop(step, parameters.pass + 1, LoopKind::serial,
           block({Let{tried, load(before, {0}) + apply(Op::shr_in_range, {run, as_i32(step)})},
                  Store{before, {0}, select(exists && comes_first, tried, load(before, {0}))}}));

  const Expr place = min(other_start, position - offset) + offset + load(before, {0});
  Stmts stmts = {Allocate{before}, Let{key, load(work, element(side, 0, position))},
                 Store{before, {0}, as_i32(0)}, search,
                 Store{work, element(1 - side, 0, place), key}};
  if (is_integer(work->shape[1], 2))
    stmts.emplace_back(
        Store{work, element(1 - side, 1, place), load(work, element(side, 1, position))});

  const Var group = make_var("group");
  const Var thread = make_var("thread");
  const Expr point = group * parameters.group_threads + thread;
  const Stmt body =
      substitute(branch(lt(offset, wanted), block(stmts)), unflatten(stage.axes, point));
  const Expr points = count_of(stage.axes);
  return loop(
      group, ceil_div(points, parameters.group_threads), LoopKind::block_x,
      loop(thread, parameters.group_threads, LoopKind::thread_x, branch(lt(point, points), body)));
}

}  // namespace stridegen::lower
