// The schedule primitives that transform loops, each with its legality check.
#include "lower/schedule/loop_nest.h"

#include <algorithm>
#include <bit>

#include "tir/arith/interval.h"
#include "tir/arith/simplify.h"
#include "tir/limits.h"
#include "tir/print.h"

namespace stridegen::lower {
namespace {

class NestTransformer {
 public:
  NestTransformer(const Stage& stage, Facts facts, const Capabilities& capabilities)
      : stage_(stage), facts_(std::move(facts)), capabilities_(capabilities), span_(stage.span) {}

  LoopNest run() {
    add_loops(stage_.axes, false);
    const Expr reduction = main_reduction(stage_);
    if (reduction.defined()) add_loops(ranges_of(reduction), true);
    nest_.guards = conjuncts(substitute(stage_.predicate, nest_.values));
    const LoopList& roots = stage_.schedule.roots;
    for (size_t i = 0; i < std::min(roots.size(), nest_.loops.size()); ++i)
      nest_.loops[i].id = roots[i];
    for (const Transform& transform : stage_.schedule.transforms) {
      if (transform.span.length != 0) span_ = transform.span;
      std::visit([&](const auto& action) { apply(action); }, transform.action);
    }
    // A reduction that is not one of the stage's loops becomes a scalar loop inside the innermost
    // one, which then cannot be vectorized or unrolled.
    const bool has_scalar_code =
        reduction.defined() ? reduction[0]->has_reduction
                            : std::ranges::any_of(expressions_of(stage_),
                                                  [](const Expr& e) { return e->has_reduction; });
    for (Loop& loop : nest_.loops) {
      const bool is_texel = loop.kind == LoopKind::vectorized && stage_.target->channels > 1;
      if (has_scalar_code && loop.is_unrolled_or_vectorized() && !is_texel)
        loop.kind = LoopKind::serial;
    }
    sort_by_kind();
    make_nest_rectangular();
    check_sizes();
    renew_variables();
    return nest_;
  }

 private:
  // Renumbers the loop variables from outermost to innermost. Sums list older variables first, so
  // this lets LLVM hoist the invariant part of an address, and it is the order that the prover
  // eliminates in.
  void renew_variables() {
    Substitution renewed;
    for (Loop& loop : nest_.loops) {
      const Var fresh = make_var(loop.id.name());
      renewed[std::exchange(loop.var, fresh)] = fresh;
    }
    replace(renewed);
  }
  void add_loops(const Ranges& ranges, bool reduces) {
    for (const Range& range : ranges) {
      Loop loop = {make_var(range.var->name), substitute(range.extent, nest_.values)};
      loop.reduces = reduces;
      loop.id = range.var;
      if (is_among(range.var, stage_.ordered)) loop.order = {static_cast<int>(nest_.loops.size())};
      nest_.values[range.var] = loop.var;
      nest_.loops.push_back(loop);
    }
  }

  // The position of a loop that has no kind yet.
  size_t plain_loop(const LoopId& id) const {
    const size_t position = nest_.position_of(id);
    const LoopKind kind = nest_.loops[position].kind;
    if (kind != LoopKind::serial)
      fail(span_, "the loop {} is already {}", id.name(), tir::to_string(kind));
    if (nest_.loops[position].overlaps) fail(span_, "the loop {} is already overlapped", id.name());
    return position;
  }

  void replace(const Substitution& replacements) {
    for (auto& [var, value] : nest_.values) value = substitute(value, replacements);
    nest_.guards = substitute(nest_.guards, replacements);
    for (Loop& loop : nest_.loops) loop.extent = substitute(loop.extent, replacements);
  }

  Loop take(size_t position) {
    Loop loop = nest_.loops[position];
    nest_.loops.erase(nest_.loops.begin() + static_cast<ptrdiff_t>(position));
    return loop;
  }

  void put(size_t position, const Loop& loop) {
    nest_.loops.insert(nest_.loops.begin() + static_cast<ptrdiff_t>(position), loop);
  }

  void apply(const Split& split) {
    const Expr factor = simplify(split.factor, facts_);
    const size_t position = plain_loop(split.loop);
    const Loop whole = take(position);
    Loop outer = whole;
    Loop inner = whole;
    outer.id = split.outer;
    inner.id = split.inner;
    outer.var = make_var(outer.id.name());
    inner.var = make_var(inner.id.name());
    outer.extent = simplify(ceil_div(whole.extent, factor), facts_);
    inner.extent = factor;
    inner.starts_accumulator = false;
    if (!whole.order.empty()) {
      outer.order.push_back(0);
      inner.order.push_back(1);
    }
    put(position, outer);
    put(position + 1, inner);
    if (!facts_.proves(eq(whole.extent % factor, 0)))
      nest_.guards.push_back(lt(whole.var, whole.extent));
    replace({{whole.var, outer.var * factor + inner.var}});
  }

  void apply(const Fuse& fuse) {
    const size_t position = plain_loop(fuse.outer);
    if (plain_loop(fuse.inner) != position + 1) {
      fail(span_, "to fuse them, {} must lie directly inside {}; reorder them first",
           fuse.inner.name(), fuse.outer.name());
    }
    make_rectangular(position + 1, {nest_.loops[position].var});
    const Loop inner = take(position + 1);
    const Loop outer = take(position);
    if (inner.reduces != outer.reduces) {
      fail(span_, "{} and {} cannot be fused, as only one of them is a reduction's", outer.name(),
           inner.name());
    }
    Loop fused = outer;
    fused.id = fuse.fused;
    fused.var = make_var(fused.id.name());
    fused.extent = simplify(max(outer.extent, 0) * max(inner.extent, 0), facts_);
    has_fused_ = has_fused_ || !inner.order.empty() || !outer.order.empty();
    if (fused.order.empty()) fused.order = inner.order;
    put(position, fused);
    replace({{outer.var, fused.var / inner.extent}, {inner.var, fused.var % inner.extent}});
  }

  void apply(const Reorder& reorder) {
    std::vector<size_t> positions;
    std::vector<Loop> named;
    for (const LoopId& id : reorder.loops) {
      positions.push_back(nest_.position_of(id));
      named.push_back(nest_.loops[positions.back()]);
    }
    std::ranges::sort(positions);
    for (size_t i = 0; i < positions.size(); ++i) nest_.loops[positions[i]] = named[i];

    if (stage_.kind == Stage::Kind::accumulate) return;
    const Loop* previous = nullptr;
    for (const Loop& loop : nest_.loops) {
      if (loop.order.empty()) continue;
      if (previous != nullptr && loop.order < previous->order) {
        fail(span_, "{} must stay outside {}: the result of {} depends on their order", loop.name(),
             previous->name(), stage_.name);
      }
      previous = &loop;
    }
  }

  void set_kind(const LoopId& id, LoopKind kind) {
    const std::string& name = id.name();
    Loop& loop = nest_.loops[plain_loop(id)];
    // The lanes of a prefix sum must be a vector of their own.
    const bool may_join = kind == LoopKind::vectorized && !capabilities_.is_gpu() &&
                          loop.order.empty() &&
                          std::ranges::none_of(nest_.loops, [](const Loop& other) {
                            return other.kind == LoopKind::vectorized && !other.order.empty();
                          });
    const bool is_unique = kind != LoopKind::unrolled && kind != LoopKind::parallel && !may_join;
    if (is_unique && std::ranges::count(nest_.loops, kind, &Loop::kind) != 0) {
      fail(span_, "{} has a {} loop already, so {} cannot be one", stage_.name, to_string(kind),
           name);
    }
    loop.kind = kind;
    const bool is_innermost_part = std::ranges::none_of(
        nest_.loops, [&](const Loop& other) { return loop.order < other.order; });
    const bool sums_in_lanes = kind == LoopKind::vectorized && !capabilities_.is_gpu() &&
                               is_innermost_part && is_running_sum(stage_) && !has_fused_;
    if (kind != LoopKind::unrolled && !loop.order.empty() && !sums_in_lanes) {
      fail(span_, "the iterations of {} must run in order, so it cannot be {}", name,
           to_string(kind));
    }
    if (loop.reduces &&
        (kind == LoopKind::parallel || is_block(kind) || kind == LoopKind::transposed)) {
      fail(span_, "{} is a reduction's loop, so it cannot be {}; see factor", name,
           to_string(kind));
    }
    if ((loop.is_unrolled_or_vectorized() || is_thread(kind)) && !as_integer(loop.extent)) {
      fail(span_, "{} can be {} only with a constant extent, but it has {}; split it first", name,
           to_string(kind), to_string(loop.extent));
    }
  }

  void vectorize(const LoopId& id) {
    const auto extent = as_integer(nest_.loops[plain_loop(id)].extent);
    int64_t lanes = std::max(2, capabilities_.vector_bytes / bytes(stage_.target->element));
    // LLVM keeps accumulators in vector registers only if their lane count is a power of two, so
    // any other extent becomes several unrolled vectors.
    const bool is_irregular = extent && *extent > 2 && *extent <= limits::vector_lanes &&
                              !std::has_single_bit(static_cast<uint64_t>(*extent)) &&
                              !capabilities_.is_gpu() && main_reduction(stage_).defined();
    if (extent && !is_irregular) return set_kind(id, LoopKind::vectorized);
    if (is_irregular)
      lanes = std::min<int64_t>(
          lanes, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*extent))));
    const LoopId lane = make_var(id.name() + ".lane");
    apply(Split{id, id, lane, lanes});
    if (is_irregular) set_kind(id, LoopKind::unrolled);
    set_kind(lane, LoopKind::vectorized);
  }

  void apply(const SetKind& each) {
    each.kind == LoopKind::vectorized ? vectorize(each.loop) : set_kind(each.loop, each.kind);
  }

  void apply(const Accumulate& each) {
    Loop& loop = nest_.loops[nest_.position_of(each.loop)];
    if (!loop.reduces) fail(span_, "{} is not a reduction's loop", loop.name());
    loop.starts_accumulator = true;
  }

  void apply(const Overlap& each) { nest_.loops[plain_loop(each.loop)].overlaps = true; }

  // Moves the GPU's loops outermost and the vector loops innermost. Their iterations are
  // independent, so the interchange is always legal.
  void sort_by_kind() {
    const bool reduces = std::ranges::any_of(nest_.loops, &Loop::reduces);
    const auto vector = std::ranges::find(nest_.loops, LoopKind::vectorized, &Loop::kind);
    for (const Loop& loop : nest_.loops) {
      if (loop.kind != LoopKind::transposed) continue;
      const auto side = static_cast<uint64_t>(*as_integer(loop.extent));
      if (reduces || capabilities_.is_gpu() || vector == nest_.loops.end() ||
          vector->extent != loop.extent || stage_.kind == Stage::Kind::scan ||
          !std::has_single_bit(side)) {
        fail(span_,
             "transpose({}) needs a cpu stage with no reduction or scan, and a vectorized loop of "
             "the same extent, a power of two",
             loop.name());
      }
    }
    // A GPU thread has no registers for the accumulators of many output elements. Past this many,
    // the reduction's loops move inside the output's, so that the elements are computed one at a
    // time.
    constexpr Wide max_accumulators = 256;
    Wide accumulators = 1;
    bool is_inside = false;
    for (const Loop& loop : nest_.loops) {
      is_inside = is_inside || (loop.reduces && !loop.is_on_grid());
      if (!is_inside || loop.reduces || loop.is_on_grid() || accumulators > max_accumulators)
        continue;
      accumulators *= as_integer(loop.extent).value_or(max_accumulators + 1);
    }
    const bool reduces_last = capabilities_.is_gpu() && accumulators > max_accumulators;
    const auto rank = [&](const Loop& loop) {
      if (loop.is_on_grid()) return is_block(loop.kind) ? 0 : 1;
      if (loop.kind == LoopKind::vectorized) return 4;
      return loop.kind == LoopKind::transposed || (reduces_last && loop.reduces) ? 3 : 2;
    };
    std::vector<Loop> sorted;
    for (int wanted = 0; wanted <= 4; ++wanted) {
      std::ranges::copy_if(nest_.loops, std::back_inserter(sorted),
                           [&](const Loop& loop) { return rank(loop) == wanted; });
    }
    nest_.loops = sorted;
  }

  // Makes a loop's extent independent of `others`: it runs to its largest extent, under a guard.
  void make_rectangular(size_t position, const Exprs& others) {
    Loop& loop = nest_.loops[position];
    if (!contains_any(loop.extent, others)) return;
    Intervals varying;
    for (size_t round = 0; round < nest_.loops.size(); ++round) {
      for (const Loop& other : nest_.loops) {
        if (!is_among(other.var, others)) continue;
        varying = intervals_of({{other.var, other.extent}}, varying);
      }
    }
    const Expr largest = interval_of(loop.extent, varying).high;
    if (!largest.defined() || contains_any(largest, others)) {
      fail(span_,
           "the range of {} depends on a loop that this schedule puts inside it, and has no "
           "known bound",
           loop.name());
    }
    nest_.guards.push_back(lt(loop.var, loop.extent));
    loop.extent = simplify(largest, facts_);
  }

  // After a reorder, an extent may depend on a loop that is now inside it, as in a triangular nest.
  // The extents of an accumulator tile must not depend on the reduction's loops either.
  void make_nest_rectangular() {
    const auto first_reducing = static_cast<size_t>(
        std::ranges::find_if(nest_.loops,
                             [](const Loop& loop) { return loop.reduces && !loop.is_on_grid(); }) -
        nest_.loops.begin());
    for (size_t position = nest_.loops.size(); position-- > 0;) {
      const bool is_in_tile = position > first_reducing && !nest_.loops[position].reduces;
      make_rectangular(position,
                       nest_.variables(is_in_tile ? first_reducing : position, nest_.loops.size()));
    }
  }

  void check_sizes() const {
    constexpr Wide max_threads = 1024;
    Wide unrolled = 1;
    Wide lanes = 1;
    Wide threads = 1;
    for (const Loop& loop : nest_.loops) {
      const Wide extent = std::max<Wide>(as_integer(loop.extent).value_or(1), 1);
      const bool is_vector = loop.kind == LoopKind::vectorized;
      if (is_vector) lanes *= extent;
      if (lanes > limits::vector_lanes) {
        fail(span_, "the vector loop {} has {} lanes{}, and the limit is {}", loop.name(),
             tir::to_string(lanes), lanes == extent ? "" : " together with those around it",
             limits::vector_lanes);
      }
      if (loop.is_unrolled_or_vectorized() && !is_vector) unrolled *= extent;
      const Wide copies = unrolled * (capabilities_.is_gpu() ? lanes : (lanes + 15) / 16);
      if (is_thread(loop.kind)) threads *= extent;
      if (copies > limits::unrolling) {
        fail(span_, "unrolling {} makes {} copies of the loop's body, and the limit is {}",
             loop.name(), tir::to_string(copies), limits::unrolling);
      }
      if (threads > max_threads) {
        fail(span_, "with {} a workgroup has {} threads, and the limit is {}", loop.name(),
             tir::to_string(threads), tir::to_string(max_threads));
      }
    }
  }

  const Stage& stage_;
  Facts facts_;
  const Capabilities& capabilities_;
  Span span_;
  LoopNest nest_;
  bool has_fused_ = false;  // a loop that carries a dependence was fused
};

}  // namespace

size_t LoopNest::position_of(const LoopId& loop) const {
  const auto found = std::ranges::find(loops, loop, &Loop::id);
  expect(found != loops.end(), "a schedule refers to a loop that its stage does not have");
  return found - loops.begin();
}

size_t LoopNest::first_vector_loop() const {
  return std::ranges::find(loops, LoopKind::vectorized, &Loop::kind) - loops.begin();
}

bool LoopNest::folds_last_loop() const {
  return first_vector_loop() + 1 < loops.size() && loops.back().reduces;
}

size_t LoopNest::depth_inside(size_t position) const {
  size_t depth = position + 1;
  const auto is_vector = [](const Loop& loop) {
    return loop.kind == LoopKind::vectorized || loop.kind == LoopKind::transposed;
  };
  while (depth > 0 && is_vector(loops[depth - 1])) --depth;
  while (depth < loops.size() && is_block(loops[depth].kind)) ++depth;
  return depth;
}

Exprs LoopNest::variables(size_t first, size_t end) const {
  Exprs found;
  for (size_t position = first; position < end; ++position) found.push_back(loops[position].var);
  return found;
}

LoopNest apply_schedule(const Stage& stage, const Facts& facts, const Capabilities& capabilities) {
  return NestTransformer(stage, facts, capabilities).run();
}

bool is_running_sum(const Stage& stage) {
  if (stage.kind != Stage::Kind::scan || stage.value.op() != Op::add ||
      !is_integer(stage.value.scalar()) || stage.ordered[0] != stage.axes.back().var ||
      stride_along(stage.indices.back(), stage.ordered[0]) != Expr(1) ||
      !is_integer(stage.target->strides.back(), 1) || stage.value->has_reduction) {
    return false;
  }
  const auto reads_itself = [&](const Expr& expr) {
    return std::ranges::any_of(find_all(expr, Op::load),
                               [&](const Expr& each) { return each->buffer == stage.target; });
  };
  const bool carries_first = reads_itself(stage.value[0]);
  const Var& along = stage.ordered[0];
  const Facts past_start = Facts().with(stage.condition).with(stage.axes).with(lt(0, along));
  const Exprs before = substitute(stage.indices, {{along, along - 1}});
  return !reads_itself(stage.value[carries_first ? 1 : 0]) &&
         simplify(stage.value[carries_first ? 0 : 1], past_start) ==
             simplify(load(stage.target, before), past_start);
}

Expr clipped_extent(const Loop& loop, const Exprs& guards, const Exprs& unknown) {
  Expr extent = loop.extent;
  for (const Expr& guard : guards) {
    if (guard.op() != Op::lt || guard[0].type() != Scalar::index || !contains(guard[0], loop.var) ||
        contains(guard[1], loop.var) || contains_any(guard[1], unknown)) {
      continue;
    }
    const auto step_along = [&](const Var& var) {
      const auto stride = stride_along(guard[0], var);
      return stride ? as_integer(*stride).value_or(-1) : -1;
    };
    const Wide step = step_along(loop.var);
    if (step <= 0 ||
        std::ranges::any_of(unknown, [&](const Var& var) { return step_along(var) < 0; })) {
      continue;
    }
    Substitution at_start = {{loop.var, 0}};
    for (const Var& var : unknown) at_start[var] = 0;
    const Expr remaining = guard[1] - substitute(guard[0], at_start);
    extent = min(extent, simplify(ceil_div(remaining, static_cast<int64_t>(step))));
  }
  return extent;
}

}  // namespace stridegen::lower
