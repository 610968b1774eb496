#include "lower/autoschedule/gpu_loops.h"

#include "tir/arith/simplify.h"

namespace stridegen::lower {

Stage thread_for_each(Stage stage, int lanes) {
  ScheduleWriter write(stage);
  LoopList loops;
  LoopList serial;
  for (const Range& axis : stage.axes)
    (is_among(axis.var, stage.ordered) ? serial : loops).push_back(axis.var);
  LoopId vector;
  if (stage.target->channels > 1) {
    vector = loops.back();
    loops.pop_back();
  } else if (lanes > 1) {
    const auto vectors = write.split(loops.back(), lanes);
    loops.back() = vectors.outer;
    vector = vectors.inner;
  }
  write.reorder(loops + serial + vector);
  write.vectorize(vector);
  if (loops.empty()) return stage;
  const auto groups = write.split(write.fuse(loops), group_threads);
  write.set_kind(groups.outer, LoopKind::block_x);
  write.set_kind(groups.inner, LoopKind::thread_x);
  return stage;
}

void distribute_loop(ScheduleWriter& write, LoopId loop, int lanes) {
  if (lanes > 1) {
    const auto vectors = write.split(loop, lanes);
    write.vectorize(vectors.inner);
    loop = vectors.outer;
  }
  write.set_kind(write.split(loop, group_threads / lanes).inner, LoopKind::thread_x);
}

void distribute_reduction(Stage& stage, int lanes) {
  ScheduleWriter write(stage);
  const Ranges reducing = ranges_of(main_reduction(stage));
  if (is_rectangular(reducing, {})) {
    distribute_loop(write, write.fuse(ids_of(reducing)), lanes);
    return;
  }
  // A ragged range is never split into chunks by another stage, so a long f32 sum is blocked here.
  const LoopId last = reducing.back().var;
  in_summation_blocks(write, stage, {reducing.begin(), reducing.end() - 1});
  const bool is_f32_sum = main_reduction(stage)->reducer == Reducer::sum &&
                          main_reduction(stage).scalar() == Scalar::f32;
  if (!is_f32_sum) {
    distribute_loop(write, last, lanes);
    return;
  }
  const auto blocks = write.split(last, thread_terms * group_threads);
  const auto steps = write.split(blocks.inner, group_threads);
  write.accumulate(steps.outer);
  write.set_kind(steps.inner, LoopKind::thread_x);
}

Expr reduces_vec4s(const Stage& stage, const Facts& facts) {
  const Ranges reducing = ranges_of(main_reduction(stage));
  return reducing.size() == 1 ? moves_vec4s(stage, reducing[0], facts) : make_bool(false);
}

Expr moves_vec4s(const Stage& stage, const Range& along, const Facts& facts) {
  return moves_vec4s(stage, accesses_of(stage), along, facts);
}

Expr moves_vec4s(const Stage& stage, const Exprs& accesses, const Range& along,
                 const Facts& facts) try {
  const Ranges loops = all_ranges(stage);
  if (!is_rectangular(loops, {}) || stage.kind != Stage::Kind::define) return make_bool(false);
  Expr all = eq(along.extent % vec4_lanes, 0);
  for (const Expr& access : accesses) {
    if (!contains(access, along.var)) continue;
    const Expr address = simplify(address_of(access->buffer, indices_of(access)), facts);
    const auto stride = stride_along(address, along.var);
    if (!stride || !(is_integer(*stride, 1) || stride->op() == Op::variable) ||
        !is_known_before(*stride, variables_of(loops)) || address->reads_memory ||
        bytes(access.scalar()) != 4 || access->buffer->scope != Scope::global) {
      return make_bool(false);
    }
    all = all && eq(*stride, 1);
    const Polynomial start = Polynomial::of(substitute(address, {{along.var, 0}}));
    for (Polynomial::Term term : start.terms()) {
      std::erase_if(term.atoms,
                    [&](const Expr& atom) { return contains_any(atom, variables_of(loops)); });
      all = all && eq(Polynomial({term}).to_expr() % vec4_lanes, 0);
    }
  }
  return simplify(all, facts);
} catch (const TooComplex&) {
  return make_bool(false);
}

}  // namespace stridegen::lower
