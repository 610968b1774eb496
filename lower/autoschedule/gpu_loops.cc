#include "lower/autoschedule/gpu_loops.h"

#include <algorithm>

#include "lower/workgroup/threads.h"
#include "tir/arith/simplify.h"

namespace stridegen::lower {

Stage thread_for_each(Stage stage, const RuleContext& context, int lanes) {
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
  auto groups = write.split(write.fuse(loops), context.group_threads());
  // A GPU starts only about one workgroup in a nanosecond. So in a large launch without vectors,
  // each thread takes several elements.
  if (!vector.exists() && serial.empty() && is_rectangular(stage.axes, {})) {
    constexpr int64_t max_steps = 8;
    const Expr steps = clamp(count_of(stage.axes) / (4 * device_threads), 1, max_steps);
    groups.outer = write.split(groups.outer, max_steps, steps).outer;
  }
  write.set_kind(groups.outer, LoopKind::block_x);
  write.set_kind(groups.inner, LoopKind::thread_x);
  return stage;
}

Expr named(Variant& variant, const char* name, const Expr& value, const Facts& facts) {
  Expr simplest = simplify(value, facts);
  if (as_integer(simplest)) return simplest;
  Var var = make_var(name);
  variant.prologue = block({variant.prologue, Let{var, simplest}});
  return var;
}

VectorAccesses vector_accesses(const Exprs& accesses, const Range& along, const Ranges& loops,
                               const Facts& facts, int max_lanes) try {
  if (!is_rectangular(loops, {})) return {};
  Exprs moving = accesses;
  std::erase_if(moving, [&](const Expr& access) { return !contains(access, along.var); });
  int widest = 1;
  for (const Expr& access : moving) widest = std::max(widest, bytes(access.scalar()));
  const int lanes = std::min(16 / widest, max_lanes);
  if (lanes < vec4_lanes || moving.empty()) return {};

  Expr all = eq(along.extent % lanes, 0);
  for (const Expr& access : moving) {
    const Expr address = simplify(address_of(access->buffer, indices_of(access)), facts);
    const auto stride = stride_along(address, along.var);
    if (!stride || !(is_integer(*stride, 1) || stride->op() == Op::variable) ||
        !is_known_before(*stride, variables_of(loops)) || address->reads_memory ||
        contains(predicate_of(access), along.var) || access.scalar() == Scalar::boolean ||
        access->buffer->scope != Scope::global) {
      return {};
    }
    all = all && eq(*stride, 1);
    const Polynomial start = Polynomial::of(substitute(address, {{along.var, 0}}));
    for (Polynomial::Term term : start.terms()) {
      std::erase_if(term.atoms,
                    [&](const Expr& atom) { return contains_any(atom, variables_of(loops)); });
      all = all && eq(Polynomial({term}).to_expr() % lanes, 0);
    }
  }
  all = simplify(all, facts);
  return {is_false(all) ? 1 : lanes, all};
} catch (const TooComplex&) {
  return {};
}

RowThreads divide_threads(Variant& variant, const Expr& rows, const Expr& length,
                          int thread_elements, RowThreads form, const Facts& facts) {
  // Adjacent threads should access adjacent memory: 32 to 64 bytes of a row, or 16 interleaved
  // rows. Very short rows are adjacent themselves. Where interleaved rows are few, it matters more
  // that there are enough workgroups.
  const int group_threads = form.group_threads;
  const Expr min_threads = form.interleaves_rows ? Expr(1)
                           : form.lanes > 1      ? 4
                                                 : select(le(length, 16), 1, 8);
  const Expr slots = known_positive(rows / form.lanes_across());
  const Expr max_threads =
      form.interleaves_rows ? group_threads / clamp(slots / 64, 2, 16) : group_threads;
  const Expr enough =
      max(max(ceil_div(length, thread_elements), min_threads), device_threads / slots);
  const Expr wanted = named(variant, "wanted_threads",
                            min(min(enough, max_threads), length / form.lanes_along()), facts);
  Expr threads = 1;
  for (int64_t power = 1; power < group_threads; power *= 2)
    threads = select(lt(power, wanted), 2 * power, threads);
  form.threads_per_row = named(variant, "threads_per_row", threads, facts);
  form.rows_per_group =
      named(variant, "rows_per_group", group_threads / form.threads_per_row, facts);
  return form;
}

bool has_countable_terms(const Stage& stage) {
  const Expr reduction = main_reduction(stage);
  if (stage.kind != Stage::Kind::define || !is_true(stage.predicate) || !stage.ordered.empty() ||
      !is_rectangular(stage.axes, {}) || stage.target->channels > 1)
    return false;
  if (!reduction.defined()) return !stage.value->has_reduction;
  const Ranges ranges = ranges_of(reduction);
  return !reduction[0]->has_reduction && max_terms(stage).defined() && is_rectangular(ranges, {}) &&
         is_rectangular({ranges.begin() + 1, ranges.end()}, variables_of(stage.axes));
}

Stage reducing_rows(Stage stage, Variant& variant, const RowThreads& form, const Facts& facts) {
  constexpr int thread_elements = 32;
  const Expr length = simplify(max_terms(stage), facts);
  const RowThreads threads =
      divide_threads(variant, count_of(stage.axes), length, thread_elements, form, facts);
  const RowReduction parameters = {threads, stage.axes.size(), length};
  return with_algorithm(std::move(stage), parameters);
}

void add_fused_launch(Variant& variant, std::vector<Stage> stages, const RowReduction& parameters) {
  stages.back() = with_algorithm(stages.back(), parameters);
  attach_rows(stages, parameters.row_axes, {});
  variant.stages.insert(variant.stages.end(), stages.begin(), stages.end());
}

}  // namespace stridegen::lower
