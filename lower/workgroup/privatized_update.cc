// A histogram by privatization: atomic additions go to a workgroup's own copy of the target in
// shared memory, where they are fast and meet few others.
#include "lower/workgroup/threads.h"

namespace stridegen::lower {

Stmt build_privatized_update(const PrivatizedUpdate& parameters, const Stage& stage) {
  const Scalar type = stage.target->element;
  const int group_threads = parameters.group_threads;
  const Var group = make_var("group");
  const Var thread = make_var("thread");
  const Var step = make_var("step");
  // A float is added by compare-and-swap on its bits, so those are what the copy is declared as.
  const Buffer words =
      make_shared(stage.name + "_copy", is_float(type) ? Scalar::u32 : type, {parameters.capacity});
  const Buffer copy = view_as(words, type);

  Ranges target_axes;
  Expr bin = 0;  // the element that a point names, in row-major order
  for (size_t axis = 0; axis < stage.indices.size(); ++axis) {
    target_axes.push_back({make_var("axis"), stage.target->shape[axis]});
    bin = bin * stage.target->shape[axis] + stage.indices[axis];
  }
  const Expr element = step * group_threads + thread;
  const auto for_each_element = [&](const Stmt& body) {
    const Expr size = product(stage.target->shape);
    return loop(step, ceil_div(size, group_threads), LoopKind::serial,
                branch(lt(element, size), body));
  };

  const Expr steps = known_positive(parameters.points_per_thread);
  const Expr points = count_of(stage.axes);
  const Expr point = (group * steps + step) * group_threads + thread;
  const Stmt add =
      substitute(Store{copy, {bin}, stage.value, make_bool(true), StoreMode::atomic_add},
                 unflatten(stage.axes, point));

  // An element that no point names keeps its bits.
  const Expr added = load(words, {element});
  const Store merge = {
      stage.target, substitute(variables_of(target_axes), unflatten(target_axes, element)),
      is_float(type) ? bitcast(type, added) : added, ne(added, 0), StoreMode::atomic_add};
  const Stmt body = block(
      {Allocate{words}, for_each_element(Store{words, {element}, make_int(0, words->element)}),
       Barrier{}, loop(step, steps, LoopKind::serial, branch(lt(point, points), add)), Barrier{},
       for_each_element(merge)});
  return loop(group, ceil_div(points, steps * group_threads), LoopKind::block_x,
              loop(thread, group_threads, LoopKind::thread_x, body));
}

}  // namespace stridegen::lower
